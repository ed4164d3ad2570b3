"""Plan: the agent declares typed values, which are then frozen."""

from __future__ import annotations

import json
import math
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import attrs

from donegate._common.arguments import as_flag
from donegate._common.errors import ContractError
from donegate._common.text import clip, listing
from donegate._data.faults import shown
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_JSON_TYPES = {
    "text": "string",
    "path": "string",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
}
_LISTS = {"texts": "text", "paths": "path"}
_LONGEST_TEXT, _LONGEST_LIST = 4000, 200
# What a shell, a pattern or a command line would read as more than a name.
_NOT_A_NAME = r"""[\x00-\x1f\x7f*?;&|<>`"]|\$[({]|^[-!#~]|\s$"""


def _choices(given: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ContractError(f"A field's choices must be a list, not {given!r}")
    return tuple(given)


@attrs.frozen
class Field:
    """One value of a plan: text, texts, path, paths, integer, number or boolean.

    A path is relative and stays inside the workspace. ``choices`` are the only values allowed.
    """

    type: str
    description: str = ""
    required: bool = attrs.field(default=True, kw_only=True)
    choices: tuple[Any, ...] = attrs.field(default=(), converter=_choices, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.type, str) or self.type not in _JSON_TYPES | _LISTS:
            raise ContractError(f"{self.type!r} is none of {listing(_JSON_TYPES | _LISTS, 10)}")
        if not isinstance(self.description, str):
            raise ContractError(f"A field's description must be text, not {self.description!r}")
        as_flag(self.required, "required")

    def _schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": _JSON_TYPES[_LISTS.get(self.type, self.type)]}
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.type in _LISTS:
            schema = {"type": "array", "items": schema, "minItems": int(self.required)}
        return schema | ({"description": self.description} if self.description else {})


class _Wrong(Exception):
    """A value is not what its field asks for."""

    def __init__(self, why: str, code: str = "plan_invalid") -> None:
        self.why, self.code = why, code


def _fields(given: Mapping[str, Field | str | Mapping[str, Any]]) -> dict[str, Field]:
    if not (isinstance(given, Mapping) and given):
        raise ContractError(f"Plan takes a mapping of names to fields, not {given!r}")
    return {key: _as_field(key, field) for key, field in given.items()}


@attrs.frozen
class Plan:
    """Makes its step the plan step: the answer must have these fields, and no others.

    When the step is finished the values are frozen, and later steps read ``context.plan``.
    A field is a ``Field``, the name of its type, or a mapping of ``Field``'s arguments.
    """

    read_only: ClassVar[bool] = True

    fields: Mapping[str, Field] = attrs.field(converter=_fields, hash=False)
    name: str | None = attrs.field(default=None, kw_only=True)

    @property
    def settings(self) -> dict[str, Any]:
        return {"fields": self.fields}

    @property
    def answer_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {key: field._schema() for key, field in self.fields.items()},
            "required": [key for key, field in self.fields.items() if field.required],
            "additionalProperties": False,
        }

    def verify(self, context: Context) -> list[Refusal]:
        return read_values(self.fields, context)[1]

    def freeze(self, context: Context) -> dict[str, Any]:
        """The values of an answer that passed, as they are frozen: paths are normalised."""
        return read_values(self.fields, context)[0]


def _as_field(key: str, given: Field | str | Mapping[str, Any]) -> Field:
    if not (isinstance(key, str) and key.isidentifier()):
        raise ContractError(f"Plan: {key!r} is not a name for a field, such as test_file")
    try:
        if isinstance(given, Mapping):
            return Field(**given)
        return given if isinstance(given, Field) else Field(given)
    except (ContractError, TypeError) as error:
        raise ContractError(f"Plan: the field {key}: {error}") from error


def read_values(
    fields: Mapping[str, Field], context: Context
) -> tuple[dict[str, Any], list[Refusal]]:
    """The answer's sound values, and a refusal for each that is not."""
    required = ", ".join(key for key, field in fields.items() if field.required)
    hint = f"Answer with an object that has: {required}."
    answer = _as_object(context.answer)
    if answer is None:
        message = f"The answer must be an object, not {shown(context.answer)}."
        return {}, [Refusal("plan_invalid", message, hint)]
    values, refusals = {}, []
    for key in [*fields, *(key for key in answer if key not in fields)]:
        field, value = fields.get(key), answer.get(key)
        try:
            if field is None:
                raise _Wrong(f"is not a field. The fields: {listing(fields, 20)}")
            if value is not None and value != "" and value != []:
                values[key] = _value(field, value, context)
            elif field.required:
                about = f": {field.description.rstrip('.')}" if field.description else ""
                raise _Wrong(f"({field.type}) is missing{about}", "plan_incomplete")
        except _Wrong as wrong:
            message = f"{clip(str(key), 80)} {wrong.why}."
            refusals.append(Refusal(wrong.code, message, hint, details={"field": key}))
    return values, refusals


def _as_object(answer: Any) -> Mapping[str, Any] | None:
    if isinstance(answer, str):  # a model's JSON, perhaps in a code fence
        try:
            answer = json.loads(re.sub(r"\A```\w*|```\Z", "", answer.strip().lstrip("\ufeff")))
        except (ValueError, RecursionError):
            return None
    return {} if answer is None else answer if isinstance(answer, Mapping) else None


def _value(field: Field, value: Any, context: Context) -> Any:
    if field.type not in _LISTS:
        return _item(field.type, field.choices, value, context)
    if not isinstance(value, list | tuple) or not 0 < len(value) <= _LONGEST_LIST:
        raise _Wrong(f"must be a list of at most {_LONGEST_LIST} {field.type}, not {shown(value)}")
    items, faults = [], []
    for item in value:
        try:
            items.append(_item(_LISTS[field.type], field.choices, item, context))
        except _Wrong as wrong:
            faults.append(wrong)
    if faults:
        raise _Wrong("; ".join(fault.why for fault in faults[:10]), faults[0].code)
    return list(dict.fromkeys(items))


def _item(kind: str, choices: tuple[Any, ...], value: Any, context: Context) -> Any:
    if kind == "path" and isinstance(value, os.PathLike):
        value = os.fspath(value)
    fits = {
        "string": isinstance(value, str) and bool(value.strip()) and len(value) <= _LONGEST_TEXT,
        "integer": type(value) is int,
        "number": type(value) is int or (type(value) is float and math.isfinite(value)),
        "boolean": type(value) is bool,
    }
    if not fits[_JSON_TYPES[kind]]:
        raise _Wrong(f"must be of type {kind}, not {shown(value)}")
    value = _path(value, context) if kind == "path" else value
    if choices and value not in choices:
        raise _Wrong(f"must be one of {listing(map(repr, choices), 20)}, not {shown(value)}")
    return value


def _path(given: str, context: Context) -> str:
    """A path as the tree spells it. An absolute one is fine if it leads into the workspace."""
    path = posixpath.normpath(given.replace("\\", "/"))
    has_drive = path[1:2] == ":"
    if context.has_workspace and path.isprintable() and not has_drive:
        real = os.path.realpath(context.workspace / path)
        path = os.path.relpath(real, context.workspace).replace(os.sep, "/")
    if has_drive or path.partition("/")[0] in ("", ".", ".."):
        why = "which is not inside the workspace"
    elif re.search(_NOT_A_NAME, path) or not path.isprintable():
        why = "which is not, or does not lead to, the plain path of a file"
    elif context.has_workspace and not context.sees(path):
        why = "whose changes the gate would not see"
    else:
        return path
    raise _Wrong(f"has {shown(given)}, {why}", "plan_path")
