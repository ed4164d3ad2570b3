"""Building an answer as the type that its contract names."""

from __future__ import annotations

from enum import Enum
from typing import Any

from donegate._common.errors import ContractError
from donegate._data.faults import Fault
from donegate._data.parsing import from_answer
from donegate._data.paths import spelled
from donegate._data.schemas import Misfit, ModelSchema, Schema, as_data, violation
from donegate._data.values import fields_of, is_list, require_shallow
from donegate._gate.verdict import Refusal


def schema_of_type(kind: Any, what: str, also: str = "") -> Schema:
    """``what`` names the argument in an error, and ``also`` whatever else it takes."""
    if isinstance(kind, type) and hasattr(kind, "model_validate"):
        return ModelSchema(kind)
    from donegate._data.classes import ClassSchema, is_class  # cattrs is slow to import

    if is_class(kind):
        return ClassSchema(kind, what)
    kinds = "an attrs class, a dataclass, a TypedDict or a pydantic model"
    raise ContractError(f"{what} takes {kinds}{also and ',' + also}, not {kind!r}")


class AnswerType:
    """The ``answer=`` of a contract."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self.schema = schema_of_type(kind, "answer=")

    def build(self, given: Any) -> Any | Refusal:
        """The type's instance, from an object, a mapping or JSON text; or why there is none."""
        try:
            value = from_answer(given)
            require_shallow(value, "The answer")
            data = as_data(value)
            built = self.schema.build(data)
        except Fault as fault:
            return fault.refusal()
        except Misfit as misfit:
            return violation((spelled(at) or "the answer", said) for at, said in misfit.errors)
        # An instance has been through its class's converters, and a second time may change it.
        # Yet a constructor checks no types, so one that holds text for a number is replaced.
        return given if type(given) is self._kind and _has_types_of(built, given) else built

    def recorded(self, given: Any) -> Any:
        """An answer in a form that comes back whole from a journal, to be built again."""
        try:
            require_shallow(given, "The answer")
        except Fault:
            return given
        return _without_enums(as_data(given))


def _has_types_of(built: Any, given: Any) -> bool:
    if type(built) is not type(given):
        return False
    ours, theirs = fields_of(built), fields_of(given)
    if ours is not None and theirs is not None:
        return all(key in theirs and _has_types_of(ours[key], theirs[key]) for key in ours)
    return not is_list(built) or all(map(_has_types_of, built, given))


def _without_enums(data: Any) -> Any:
    if isinstance(data, dict):
        return {_without_enums(key): _without_enums(item) for key, item in data.items()}
    if isinstance(data, list | set | frozenset):
        return [_without_enums(item) for item in data]
    return data.value if isinstance(data, Enum) else data
