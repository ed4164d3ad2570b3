"""Validates: the data fits a class, a model or a JSON Schema."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, get_args, get_origin

import attrs

from donegate._data.answers import schema_of_type
from donegate._data.documents import Document
from donegate._data.faults import Fault
from donegate._data.paths import Location, locate
from donegate._data.reading import MARK, PATH, Reading, as_workspace_file
from donegate._data.schemas import Error, JsonSchema, Misfit, Schema, as_data, columns_of, violation
from donegate._data.tables import Row, Table, fold
from donegate._data.values import MISSING
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal


@attrs.frozen
class Validates(Reading):
    """The answer (or ``file``), or each value at the path ``at``, fits ``schema``.

    That is an attrs class, a dataclass, a TypedDict, a pydantic model, or a JSON Schema as a dict,
    which needs the ``jsonschema`` extra. A table is validated row by row.
    """

    schema: type | Mapping[str, Any] = attrs.field(hash=False)
    at: str = attrs.field(default="$", validator=PATH, kw_only=True)
    decimal: str | None = attrs.field(default=None, validator=MARK, kw_only=True)
    file: str | None = attrs.field(default=None, converter=as_workspace_file, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)
    _validator: Schema = attrs.field(eq=False, repr=False, init=False)

    def __attrs_post_init__(self) -> None:
        if get_origin(self.schema) is list:  # list[Line]: each row is a Line
            object.__setattr__(self, "at", f"{self.at}[*]")
            object.__setattr__(self, "schema", get_args(self.schema)[0])
        if isinstance(self.schema, Mapping):
            validator: Schema = JsonSchema(self.schema)
        else:
            validator = schema_of_type(self.schema, "Validates", " or a JSON Schema")
        object.__setattr__(self, "_validator", validator)

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {n: getattr(self, n) for n in ("at", "decimal", "file", "name")}
        return partial(Validates, **options), (self.schema,)

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        """The shape of the answer as a JSON Schema, for the tools that a model is given."""
        is_answer = self.at == "$" and not self.file
        return self._validator.as_json_schema() if is_answer else None

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        may_be_a_table = self.needs_workspace or isinstance(context.answer, str | bytes)
        columns = columns_of(self._validator.as_json_schema() or {}) if may_be_a_table else {}
        document, found = self._documents(context, columns, strict=True).find(locate(self.at))
        errors: list[Error] = [] if found else [((self.at,), "has no rows")]
        for item in found:
            if item.value is MISSING:
                errors.append((item.trail, item.absence))
            else:
                inner = self._errors(document, item.value, columns)
                errors += [(item.trail + trail, said) for trail, said in inner]
        if errors:
            yield violation((document.place(trail), said) for trail, said in errors)

    def _errors(self, document: Document, value: Any, columns: dict[str, set[str]]) -> list[Error]:
        if isinstance(value, Row):
            value = _typed(document, value, columns)
        elif not isinstance(value, Table):
            value = as_data(value)
        elif isinstance(self.schema, Mapping) and "items" in self.schema:
            value = [_typed(document, value[n], columns) for n in value.data_rows()]
        elif not value:
            return [((), "has no rows")]
        else:
            rows = {n: self._errors(document, value[n], columns) for n in value.data_rows()}
            return [((n, *trail), said) for n, errors in rows.items() for trail, said in errors]
        try:
            self._validator.build(value)
        except Misfit as misfit:
            return misfit.errors
        return []

    def _locations(self) -> list[Location]:
        return [locate(self.at)]


def _typed(document: Document, row: Row, columns: dict[str, set[str]]) -> dict[str, Any]:
    """A row under the schema's names, each cell read as the type that its field has."""
    names = {fold(name): name for name in columns}
    record: dict[str, Any] = {}
    for heading, cell in row.items():
        name = names.get(fold(heading), heading)
        kinds = columns.get(name, set())
        if not cell:
            if "null" in kinds:
                record[name] = None
        elif "boolean" in kinds and cell.lower() in ("true", "false"):
            record[name] = cell.lower() == "true"
        elif kinds & {"number", "integer"}:
            record[name] = _number(document, row, heading)
        else:
            record[name] = cell
    return record


def _number(document: Document, row: Row, heading: str) -> Decimal | int | str:
    try:
        value = document.amount(row[heading], heading).value
    except Fault as fault:
        if fault.code != "amount_ambiguous":
            return row[heading]  # the schema will say what is wrong with it
        raise fault.at(f"{document.name} line {row.line} {heading}".lstrip()) from None
    return int(value) if value == int(value) else value
