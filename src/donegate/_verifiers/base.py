"""What the built-in verifiers share: declared settings, and checks of their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import attrs

from donegate._model.errors import ContractError
from donegate._model.text import is_secret_name

_T = TypeVar("_T")


class BuiltIn:
    """The base of a frozen attrs class whose fields are its settings."""

    __slots__ = ()

    @property
    def settings(self) -> dict[str, Any]:
        """The fields that are set. So a field that a later release adds breaks no journal."""
        found = {}
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if value not in (None, (), {}):
                found[field.name] = _declared(value)
        return found


def _declared(value: Any) -> Any:
    """A setting in a form that is the same in every process."""
    if isinstance(value, Mapping):
        return {k: "[secret]" if is_secret_name(str(k)) else _declared(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_declared(item) for item in value]
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    has_address = repr(value) == object.__repr__(value)
    return type(value).__qualname__ if has_address else value


def as_texts(given: str | Iterable[str], what: str) -> tuple[str, ...]:
    """Check one non-empty string or several. ``what`` names the argument in errors."""
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for text in texts:
        if not isinstance(text, str) or not text:
            raise ContractError(f"{what} takes non-empty strings, not {text!r}")
    return texts


def as_env(env: Mapping[str, str] | None, what: str) -> dict[str, str]:
    if env is None:
        return {}
    if not isinstance(env, Mapping) or not all(
        isinstance(s, str) for pair in env.items() for s in pair
    ):
        raise ContractError(f"{what}: env must map names to strings")
    return dict(env)


def as_sandbox(sandbox: _T, what: str) -> _T:
    if sandbox is not None and (isinstance(sandbox, type) or not hasattr(sandbox, "wrap")):
        raise ContractError(f"{what}: sandbox must be an object like Sandbox(), not {sandbox!r}")
    return sandbox


def as_flag(value: bool, what: str) -> bool:
    if not isinstance(value, bool):
        raise ContractError(f"{what} must be True or False, not {value!r}")
    return value
