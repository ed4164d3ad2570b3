"""Validation by pydantic or JSON Schema, and what all kinds of schema share."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal, localcontext
from enum import Enum
from typing import Any, Protocol, TypeAlias
from uuid import UUID

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._common.text import clip
from donegate._data.amounts import EXACT, float_digits
from donegate._data.faults import MOST_DETAILS, bulleted
from donegate._data.values import fields_of, is_list
from donegate._gate.verdict import Refusal

Error: TypeAlias = tuple[tuple[Any, ...], str]  # the way to a value, and what is wrong with it
_CHOICE_TYPES = {bool: "boolean", int: "integer", float: "number", type(None): "null"}
_WIDEST = 400  # digits of a number: more than any float has


class Misfit(Exception):
    """Data does not fit a schema."""

    def __init__(self, errors: Iterable[Error]) -> None:
        self.errors = list(errors)


def errors_of(error: BaseException) -> list[Error]:
    """What a constructor's exception says, and about which fields."""
    if isinstance(error, Misfit):
        return error.errors
    if type(error).__module__.startswith("pydantic") and hasattr(error, "errors"):
        return [(found["loc"], found["msg"]) for found in error.errors()]
    return [((), str(error.args[0]) if error.args else type(error).__name__)]


class Schema(Protocol):
    def build(self, data: Any) -> Any:
        """The data as the schema's type. Raises ``Misfit``."""

    def as_json_schema(self) -> dict[str, Any] | None: ...


def violation(errors: Iterable[tuple[str, str]]) -> Refusal:
    """The refusal for these places, each with what is wrong there."""
    pairs = list(dict.fromkeys((place, clip(said, 200)) for place, said in errors))
    listed = [{"path": path, "message": said} for path, said in pairs[:MOST_DETAILS]]
    message = bulleted([f"{path}: {said}" for path, said in pairs[:20]], 20, len(pairs))
    hint = "Correct these fields from the source. Do not invent a value that it does not have."
    details = {"errors": listed, "count": len(pairs)}
    return Refusal("schema_violated", message, hint, details=details)


def as_data(value: Any) -> Any:
    """Objects as dicts, so that one that was built without validation is validated too."""
    if is_list(value):
        return [as_data(item) for item in value]
    record = fields_of(value)
    if record is None:
        return value
    model = type(value)
    if getattr(model, "__pydantic_root_model__", False):
        return as_data(value.root)
    declared = getattr(model, "model_fields", {})
    aliases = {name: field.validation_alias for name, field in declared.items()}
    return {
        alias if isinstance(alias := aliases.get(key), str) else key: as_data(item)
        for key, item in record.items()
        if key not in getattr(model, "model_computed_fields", ())
    }


class ModelSchema:
    def __init__(self, model: Any) -> None:
        self._model = model

    def build(self, data: Any) -> Any:
        from pydantic import ValidationError

        try:
            try:
                return self._model.model_validate(data)
            except ValidationError as error:
                try:  # a strict model takes a date as text only from JSON
                    text = json.dumps(data)
                except (TypeError, ValueError):
                    raise error from None
                return self._model.model_validate_json(text)
        except ValidationError as error:
            raise Misfit(errors_of(error)) from None

    def as_json_schema(self) -> dict[str, Any] | None:
        with suppress(Exception):  # a model may hold types that JSON has not
            return dict(self._model.model_json_schema())
        return None


class _Number(Decimal):
    """Exact, so that 19.99 is a multiple of 0.01; and printed as JSON has it."""

    def __repr__(self) -> str:
        return str(self)


class JsonSchema:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        with needs_extra("jsonschema"):
            from jsonschema import Draft202012Validator, SchemaError, validators
            from referencing import Registry

        if not schema:
            raise ContractError("Validates: the JSON Schema is empty, so nothing is checked")
        self._schema = dict(schema)
        kind = validators.validator_for(self._schema, default=Draft202012Validator)
        exact = _as_json(self._schema, (), [])
        try:
            kind.check_schema(exact)
        except SchemaError as error:
            raise ContractError(f"Validates: not a JSON Schema: {error.message}") from None
        if not self._schema.keys() & kind.VALIDATORS.keys():
            raise ContractError("Validates: the JSON Schema has no keyword that checks anything")
        # With a registry of its own, a "$ref" to a URL is an error and never a download.
        self._validator = kind(exact, format_checker=kind.FORMAT_CHECKER, registry=Registry())

    def build(self, data: Any) -> Any:
        if errors := list(self._errors(data)):
            raise Misfit(errors)
        return data

    def _errors(self, data: Any) -> Iterator[Error]:
        found: list[Error] = []
        document = _as_json(data, (), found)
        if found:
            yield from found
            return
        with localcontext(EXACT):
            errors: list[Any] = list(self._validator.iter_errors(document))
        for error in errors:
            trail = tuple(error.absolute_path)
            if error.validator == "required" and isinstance(error.validator_value, list):
                absent = (name for name in error.validator_value if name not in error.instance)
                yield from (((*trail, name), "is required") for name in absent)
            else:
                yield trail, error.message

    def as_json_schema(self) -> dict[str, Any]:
        return self._schema


def _as_json(value: Any, trail: tuple[Any, ...], errors: list[Error]) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, (*trail, key), errors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, (*trail, n), errors) for n, item in enumerate(value)]
    if isinstance(value, Enum):
        return _as_json(value.value, trail, errors)
    if isinstance(value, int) and value.bit_length() > 3 * _WIDEST:
        errors.append((trail, "is too large a number"))
    if isinstance(value, float | Decimal):
        number = float_digits(value) if isinstance(value, float) else value
        if not number.is_finite() or abs(number.adjusted()) > _WIDEST:
            errors.append((trail, "is not a number that JSON can hold"))
            return None
        return int(number) if number == int(number) else _Number(number)
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, UUID | os.PathLike) else value


def columns_of(schema: Mapping[str, Any]) -> dict[str, set[str]]:
    """Each field's JSON types, by which the cells of a table are read."""
    if isinstance(schema.get("items"), Mapping):
        schema = schema["items"]
    properties = schema.get("properties", {})
    return {name: set() for name in schema.get("required", ())} | {
        name: set(_types(field)) for name, field in properties.items()
    }


def _types(schema: Any) -> Iterator[str]:
    if isinstance(schema, Mapping):
        named = schema.get("type", [])
        yield from [named] if isinstance(named, str) else named
        yield from (_CHOICE_TYPES.get(type(one), "string") for one in schema.get("enum", ()))
        for option in [*schema.get("anyOf", ()), *schema.get("oneOf", ())]:
            yield from _types(option)
