"""Turning tables into objects. A table's keys are the parameters of its constructor."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from typing import Any, get_args, get_origin

import donegate
from donegate._common.errors import ContractError
from donegate._gate.contract import Contract, StepContract
from donegate._gate.step import name_verifiers
from donegate._gate.workflow import Invariant
from donegate.config._imports import Importer, Reader
from donegate.config._place import Place, unknown
from donegate.config._values import structured
from donegate.sandbox import Sandbox

# Folders outside the workspace. They are relative to the file, not to wherever a command runs.
_FOLDERS = {("Holdout", "tests")}


class Builder:
    def __init__(self, root: Path, read: Reader) -> None:
        self._root = root
        self.importer = Importer(root, read)

    def call(
        self, make: Callable[..., Any], table: Any, place: Place, also: tuple[str, ...] = ()
    ) -> Any:
        """``make(**table)``, checked. ``also`` names keys that the caller has dealt with."""
        name = getattr(make, "__name__", repr(make))
        if not isinstance(table, dict):
            raise place.error(f"expected a table of {name}'s settings, not {table!r}")
        signature = inspect.signature(make)
        parameters = {k: p for k, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
        rest = [p for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD]
        bound, others = signature.bind_partial(), {}
        for key, value in table.items():
            if (name, key) in _FOLDERS and isinstance(value, str):
                value = str(self._root / Path(value).expanduser())
            if key in also:
                continue
            if key in parameters:
                bound.arguments[key] = self._argument(value, parameters[key], make, place / key)
            elif rest:
                others[key] = self._argument(value, rest[0], make, place / key)
            else:
                raise (place / key).error(unknown("key", key, [*parameters, *also]))
        for key, p in parameters.items():
            if key not in table and p.default is p.empty and p.kind is not p.VAR_POSITIONAL:
                raise place.error(f"{name} needs the key {key!r}")
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters.values()):
            bound.apply_defaults()  # what follows a gap would be passed by name
        try:
            return make(*bound.args, **bound.kwargs, **others)
        except Exception as error:
            kind = "" if isinstance(error, ContractError) else f"{type(error).__name__}: "
            raise _blamed(place, table, str(error)).error(f"{kind}{error}") from error

    def workflow(self, table: Any, place: Place) -> Contract:
        """A built-in workflow, or a contract of the user's."""
        made = self._typed(table, place, _is_workflow)
        if not isinstance(made, Contract):
            raise (place / "type").error(f"{table['type']} is not a contract or a workflow")
        return made

    def _verifier(self, table: Any, place: Place) -> Any:
        made = self._typed(table, place, _is_verifier)
        try:
            name_verifiers([made])
        except ContractError as error:
            raise (place / "type").error(str(error)) from error
        return made

    def _typed(self, table: Any, place: Place, fits: Callable[[Any], bool]) -> Any:
        """The object that a table's ``type`` names: the user's, or one of ours that ``fits``."""
        kind = table.get("type") if isinstance(table, dict) else None
        if not isinstance(kind, str):
            raise place.error(
                f'expected a table, which needs type = "module:name" or one of: '
                f"{', '.join(_built_in(fits))}"
            )
        if ":" in kind or "." in kind:
            make = self.importer.get(kind, place / "type")
        elif not fits(make := _public(kind)):
            own = ' Your own is written "module:name".'
            raise (place / "type").error(unknown("type", kind, _built_in(fits)) + own)
        is_made = not isinstance(make, type) and hasattr(make, "verify")
        if is_made or not callable(make):
            if extra := [key for key in table if key != "type"]:
                raise (place / extra[0]).error(f"{kind} is ready made, and takes no settings")
            return make
        if inspect.isfunction(make) and list(inspect.signature(make).parameters) == ["context"]:
            raise (place / "type").error(f"{kind} is not a verifier: decorate it with @verifier")
        return self.call(make, table, place, also=("type",))

    def _argument(self, value: Any, parameter: Parameter, owner: Any, place: Place) -> Any:
        hint = _hint(parameter, owner)
        if parameter.kind is not Parameter.VAR_POSITIONAL:
            return self._value(value, hint, place)
        if not isinstance(value, list):
            return [self._value(value, hint, place)]
        return [self._value(item, hint, place / n) for n, item in enumerate(value)]

    def _value(self, value: Any, hint: Any, place: Place) -> Any:
        if isinstance(value, dict) and list(value) == ["import"]:
            return self.importer.get(value["import"], place / "import")
        held = _names(hint)
        if held & {"Verifier", "StepContract"}:
            if isinstance(value, list):
                return [self._value(item, hint, place / n) for n, item in enumerate(value)]
            if "StepContract" in held:
                return self.call(StepContract, value, place)
            if "Invariant" in held and isinstance(value, dict) and "verifier" in value:
                return self.call(Invariant, value, place)
            return self._verifier(value, place)
        if "Launcher" in held:
            if isinstance(value, bool):
                return Sandbox() if value else None
            return self.call(Sandbox, value, place)
        if held & {"Callable", "type"} and "str" not in held and isinstance(value, str):
            return self.importer.get(value, place)
        return structured(value, hint, place)


def _blamed(place: Place, table: dict[str, Any], message: str) -> Place:
    """The one key that a constructor's error names, or else the whole table."""
    named = [key for key in table if re.search(rf"\b{re.escape(key)}\b", message)]
    return place / named[0] if len(named) == 1 else place


def _hint(parameter: Parameter, owner: Any) -> Any:
    """A parameter's type; its text, if that names something that only a type checker imports."""
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    function = owner.__init__ if inspect.isclass(owner) else owner
    module = sys.modules.get(getattr(owner, "__module__", ""))
    names = (vars(module) if module else {}) | getattr(function, "__globals__", {})
    try:
        return eval(parameter.annotation, names)
    except Exception:
        return parameter.annotation


def _names(hint: Any) -> set[str]:
    """The names of the types in a hint. Those inside a callable or a mapping are left out."""
    if isinstance(hint, str):
        return set(re.findall(r"\w+", hint))
    own = getattr(get_origin(hint) or hint, "__name__", "")
    inner = () if own in ("Callable", "Literal", "Mapping", "dict") else get_args(hint)
    return {own}.union(*map(_names, inner))


def _is_verifier(found: Any) -> bool:
    return isinstance(found, type) and found is not donegate.Verifier and hasattr(found, "verify")


def _is_workflow(found: Any) -> bool:
    return inspect.isfunction(found) and found.__name__ in _workflows().__all__


def _built_in(fits: Callable[[Any], bool]) -> list[str]:
    return [name for name in (*donegate.__all__, *_workflows().__all__) if fits(_public(name))]


def _public(name: str) -> Any:
    """Only what a file names is imported: a hook loads the file at every turn."""
    package = donegate if name in donegate.__all__ else _workflows()
    return getattr(package, name) if name in package.__all__ else None


def _workflows() -> Any:
    return import_module("donegate.workflows")
