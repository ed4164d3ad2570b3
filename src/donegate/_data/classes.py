"""Building an attrs class, a dataclass or a TypedDict, through cattrs with its coercions off.

Left to itself cattrs makes ``"None"`` of a null, 1 of 1.9 and true of ``"false"``.
"""

from __future__ import annotations

import dataclasses
import math
import re
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, Flag
from functools import partial
from typing import Any
from uuid import UUID

import attrs
from cattrs import Converter
from cattrs.errors import ClassValidationError, IterableValidationError
from cattrs.gen import make_dict_structure_fn, override, typeddicts
from typing_extensions import get_type_hints, is_typeddict

from donegate._common.errors import ContractError
from donegate._common.text import listing
from donegate._data.amounts import read_amount
from donegate._data.faults import Fault, shown
from donegate._data.schemas import Error, Misfit, ModelSchema, errors_of

_Hook = Callable[[Any, Any], Any]
_JSON_TYPES: dict[Any, str] = {
    **dict.fromkeys([str, date, datetime, time, UUID], "string"),
    **dict.fromkeys([float, Decimal], "number"),
    int: "integer",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


class ClassSchema:
    def __init__(self, cls: type, what: str) -> None:
        self._class = cls
        try:
            self._converter = _strict_converter()
            self._converter.get_structure_hook(cls)
        except Exception as error:
            raise ContractError(f"{what}: cattrs cannot read {cls.__name__}: {error}") from error

    def build(self, data: Any) -> Any:
        try:
            return self._converter.structure(data, self._class)
        except Exception as error:
            raise Misfit(_flattened(error, ())) from None

    def as_json_schema(self) -> dict[str, Any]:
        return _outline(self._class, ())


def _strict_converter() -> Converter:
    converter = Converter()
    for kind, read in _READERS.items():
        converter.register_structure_hook(kind, _scalar(read))
    converter.register_structure_hook_func(lambda hint: bool(_choices(hint)), _chosen)
    converter.register_structure_hook_func(
        lambda hint: hasattr(hint, "model_validate"), lambda v, hint: ModelSchema(hint).build(v)
    )
    converter.register_structure_hook_factory(_is_mapping, partial(_for_mapping, converter))
    converter.register_structure_hook_factory(_is_mixed_union, partial(_for_union, converter))
    converter.register_structure_hook_factory(is_class, partial(_for_class, converter))
    converter.register_structure_hook_factory(_is_list, partial(_for_list, converter))
    return converter


def _guarded(hook: _Hook, kinds: Any, name: str) -> _Hook:
    return lambda value, hint: hook(_expect(value, isinstance(value, kinds), name), hint)


def _for_class(converter: Converter, cls: type) -> _Hook:
    if attrs.has(cls):
        attrs.resolve_types(cls)
    checked: dict[str, Any] = {
        field.name: override(struct_hook=_validated(converter, field))
        for field in (attrs.fields(cls) if attrs.has(cls) else ())
        if field.validator and field.type and not field.converter
    }
    if dataclasses.is_dataclass(cls):  # cattrs leaves a name as it is in ``list["Node"]``
        checked = {
            field.name: override(struct_hook=_later(converter, _hints(cls)[field.name]))
            for field in dataclasses.fields(cls)
            if not isinstance(field.type, str) and _has_names(field.type)
        }
    make: Any = typeddicts.make_dict_structure_fn if is_typeddict(cls) else make_dict_structure_fn
    made: _Hook = make(cls, converter, **checked)
    return _guarded(made, Mapping, "an object")


def _for_list(converter: Converter, hint: Any) -> _Hook:
    def structure(value: Any, _: Any) -> Any:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        is_fixed = origin is tuple and arguments and arguments[-1] is not ...
        kinds = arguments if is_fixed else [arguments[0] if arguments else Any] * len(value)
        if len(kinds) != len(value):
            raise ValueError(f"has {len(value)} items, not {len(kinds)}")
        items, errors = [], list[Error]()
        for n, (item, kind) in enumerate(zip(value, kinds, strict=True)):
            try:
                items.append(converter.structure(item, kind))
            except Exception as error:
                errors += _flattened(error, (n,))
        if errors:
            raise Misfit(errors)
        return items if origin is Sequence else origin(items)

    return _guarded(structure, list | set | frozenset, "a list")


def _for_mapping(converter: Converter, hint: Any) -> _Hook:
    hook = converter.gen_structure_mapping(hint)
    has_number_keys = typing.get_args(hint)[:1] == (int,)  # which JSON can only write as text

    def structure(value: Any, _: Any) -> Any:
        return hook({_key(k): v for k, v in value.items()} if has_number_keys else value, hint)

    return _guarded(structure, Mapping, "an object")


def _for_union(converter: Converter, hint: Any) -> _Hook:
    hooks = {option: converter.get_structure_hook(option) for option in _options(hint)}

    def structure(value: Any, _: Any) -> Any:
        errors = []
        for option, hook in hooks.items():
            try:
                return hook(value, option)
            except Exception as error:
                errors.append(error)
        # An error that lies inside the value says more than that no option fits.
        inner = (error for error in errors if not isinstance(error, TypeError | ValueError))
        raise next(inner, TypeError(f"is {shown(value)}, not {hint}".replace("typing.", "")))

    return structure


def _later(converter: Converter, hint: Any) -> _Hook:
    return lambda value, _: converter.structure(value, hint)


def _has_names(hint: Any) -> bool:
    return isinstance(hint, str | typing.ForwardRef) or any(map(_has_names, typing.get_args(hint)))


def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, localns={cls.__name__: cls})


def _validated(converter: Converter, field: Any) -> _Hook:
    """Run a field's validator here too: the constructor stops at the first, and names no path."""

    def structure(value: Any, _: Any) -> Any:
        result = converter.structure(value, field.type)
        with suppress(AttributeError):  # it looks at other fields, so it is the constructor's
            field.validator(None, field, result)
        return result

    return structure


def _flattened(error: BaseException, trail: tuple[Any, ...]) -> Iterator[Error]:
    if isinstance(error, ClassValidationError | IterableValidationError):
        placed, unplaced = error.group_exceptions()
        for inner, note in placed:
            step = note.name if isinstance(error, ClassValidationError) else note.index  # type: ignore[union-attr]
            if isinstance(inner, KeyError):
                yield (*trail, step), "is required"
            else:
                yield from _flattened(inner, (*trail, step))
        for inner in unplaced:
            yield from _flattened(inner, trail)
    else:
        yield from (((*trail, *inner), said) for inner, said in errors_of(error))


def _scalar(read: Callable[[Any], Any]) -> _Hook:
    """The hook also serves subclasses, such as an enum of texts."""
    return lambda value, hint: read(value) if hint in _READERS else hint(read(value))


def _choices(hint: Any) -> tuple[Any, ...]:
    """The values of a ``Literal`` or an enum. Flags combine, so they are left to cattrs."""
    if isinstance(hint, type) and issubclass(hint, Enum) and not issubclass(hint, Flag):
        return tuple(hint)
    return typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else ()


def _chosen(value: Any, hint: Any) -> Any:
    """To Python, true is 1 and false is 0."""
    written = [choice.value if isinstance(choice, Enum) else choice for choice in _choices(hint)]
    for choice, plain in zip(_choices(hint), written, strict=True):
        if value is choice or (value == plain and (type(value) is bool) == (type(plain) is bool)):
            return choice
    if isinstance(hint, type) and not any(value == plain for plain in written):
        with suppress(ValueError):
            return hint(value)  # an enum may know other spellings
    raise ValueError(f"is {shown(value)}, not one of {listing(map(shown, written), 12)}")


def _key(key: Any) -> Any:
    return int(key) if isinstance(key, str) and re.fullmatch(r"-?[0-9]{1,40}", key) else key


def _expect(value: Any, is_right: bool, name: str) -> Any:
    if not is_right:
        raise TypeError(f"is {shown(value)}, not {name}")
    return value


def _is_number(value: Any) -> bool:
    if isinstance(value, float | Decimal):
        return Decimal(value).is_finite() and math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool)


def _amount(value: Any) -> Decimal:
    try:
        return read_amount(value, lambda: ".").value
    except Fault as fault:
        raise ValueError(fault.message) from None


def _from_text(kind: type, parse: Callable[[str], Any], name: str) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if isinstance(value, str):
            with suppress(ValueError):
                return parse(value)
        return _expect(value, isinstance(value, kind), name)

    return read


_READERS: dict[type, Callable[[Any], Any]] = {
    str: lambda v: _expect(v, isinstance(v, str), "text"),
    bool: lambda v: _expect(v, isinstance(v, bool), "true or false"),
    int: lambda v: int(_expect(v, _is_number(v) and v == int(v), "a whole number")),
    float: lambda v: float(_expect(v, _is_number(v), "a number")),
    bytes: lambda v: _expect(v, isinstance(v, bytes), "bytes"),
    type(None): lambda v: _expect(v, v is None, "null"),
    Decimal: _amount,
    date: _from_text(date, date.fromisoformat, "an ISO date"),
    datetime: _from_text(datetime, datetime.fromisoformat, "an ISO date and time"),
    time: _from_text(time, time.fromisoformat, "an ISO time"),
    UUID: _from_text(UUID, UUID, "a UUID"),
}


def is_class(hint: Any) -> bool:
    kinds = (attrs.has, dataclasses.is_dataclass, is_typeddict)
    return isinstance(hint, type) and any(is_kind(hint) for is_kind in kinds)


def _is_list(hint: Any) -> bool:
    return (typing.get_origin(hint) or hint) in (list, tuple, set, frozenset, Sequence)


def _is_mapping(hint: Any) -> bool:
    return (typing.get_origin(hint) or hint) in (dict, Mapping)


def _is_mixed_union(hint: Any) -> bool:
    """cattrs itself reads an optional value, and tells classes apart by their fields."""
    options = [option for option in _options(hint) if option is not type(None)]
    return len(options) > 1 and (not all(map(is_class, options)) or any(map(is_typeddict, options)))


def _options(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def _fields(cls: Any) -> dict[str, tuple[Any, bool]]:
    """Each field's type, and whether it is required."""
    hints = _hints(cls)
    if is_typeddict(cls):
        return {name: (hint, name in cls.__required_keys__) for name, hint in hints.items()}
    if attrs.has(cls):
        given = [(f, f.default is attrs.NOTHING) for f in attrs.fields(cls)]
    else:
        fields = dataclasses.fields(cls)
        given = [(f, f.default is f.default_factory is dataclasses.MISSING) for f in fields]
    return {f.name: (hints.get(f.name, f.type), needed) for f, needed in given if f.init}


def _outline(hint: Any, within: tuple[Any, ...]) -> dict[str, Any]:
    """A JSON Schema that tells a model the shape. What it cannot say, it leaves open."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hasattr(hint, "__supertype__"):  # a NewType
        return _outline(hint.__supertype__, within)
    if is_class(hint) and hint not in within:
        fields = _fields(hint)
        return {
            "type": "object",
            "properties": {name: _outline(f[0], (*within, hint)) for name, f in fields.items()},
            "required": [name for name, (_, needed) in fields.items() if needed],
        }
    if len(_options(hint)) > 1:
        return {"anyOf": [_outline(option, within) for option in arguments]}
    if choices := _choices(hint):
        return {"enum": [c.value if isinstance(c, Enum) else c for c in choices]}
    if origin is list and arguments:
        return {"type": "array", "items": _outline(arguments[0], within)}
    return {"type": _JSON_TYPES[origin]} if origin in _JSON_TYPES else {}
