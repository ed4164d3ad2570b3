"""What a reader found in a system, against what should be there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum, auto
from typing import Any, TypeAlias

from donegate._common.text import count
from donegate._data.documents import Document, Documents
from donegate._data.faults import MOST_DETAILS, Fault, bulleted, shown
from donegate._data.parsing import from_text
from donegate._data.records import (
    Comparison,
    Key,
    about_keys,
    described,
    index,
    key_listing,
    key_name,
    require_unique,
)
from donegate._data.rows import columns, held_by_key, keyed, only_cell, rows_of
from donegate._data.values import MISSING, field, fields_of, is_list, require_shallow
from donegate._gate.verdict import Refusal

_Difference: TypeAlias = tuple[str, Any, Any]
_WHAT = "What was read back"
_ABSENT = (
    "Look it up in the system first: a write may have been refused, or may still be on its way. "
    "Store only what you find is not there."
)


class _Form(Enum):
    """What the owner expects. It says how to take what the reader gives."""

    VALUE = auto()
    KEYS = auto()
    TUPLES = auto()
    RECORDS = auto()

    @classmethod
    def of(cls, value: Any) -> _Form:
        if not is_list(value):
            return cls.RECORDS if fields_of(value) else cls.VALUE
        if all(map(is_list, value)):
            return cls.TUPLES
        return cls.RECORDS if any(map(fields_of, value)) else cls.KEYS


class Expectation:
    """One record, or several that are told apart by ``key``."""

    def __init__(
        self,
        documents: Documents,
        document: Document,
        value: Any,
        key: tuple[str, ...],
        tolerance: Decimal,
        exact: tuple[str, ...],
    ) -> None:
        self._documents, self._document = documents, document
        self._tolerance, self._exact = tolerance, exact
        self._as_keys = None
        self.found: Mapping[Key, Any] = {}  # by the last read
        if not key and _is_flat_tuple(value):  # a row, or some keys: what is read will tell
            with suppress(Fault):
                self._as_keys = Expectation(documents, document, [*value], key, tolerance, exact)
            value = [value]
        value = held_by_key(value, key)
        self._form, self._is_bulk, self._rows = _Form.of(value), is_list(value), rows_of(value)
        if not self._rows:
            fault = Fault("no_rows", "Nothing is expected, so nothing can be read back.")
            raise fault.blame(document.is_owners)
        if self._form is _Form.TUPLES:
            self._rows = list(map(columns, self._rows))
        elif self._form is _Form.KEYS:
            key = key[:1] or ("id",)
            self._rows = [keyed(row, key) for row in self._rows]
        self._key = key or (_usual_key(self._rows) if self._is_bulk else ())
        self.wanted: dict[Key, Any] = {"": value}
        if self._key:
            records = index(document, self._rows, self._key, "the expected records")
            require_unique(records)
            self.wanted = records.by_key

    def refusals(self, result: Any) -> list[Refusal]:
        """Raises ``Fault`` if the result has a form that cannot be compared."""
        if self._as_keys and not _has_rows(result, len(self._rows[0])):
            return self._as_keys.refusals(result)
        rows = self._as_rows(result)
        document = self._documents.wrap(rows, _WHAT.lower(), is_owners=True)
        comparison = Comparison(document, self._document, self._tolerance, self._exact, True)
        if self._key:
            _, found, repeated = index(document, rows, self._key, _WHAT.lower())
        else:
            rows = [row for row in rows if not _is_another(comparison, row, self._rows[0])]
            found = {"": rows[0]} if rows else {}
            repeated = {"": len(rows)} if rows[1:] else {}
        self.found = found
        missing = [key for key in self.wanted if key not in found]
        twice = [key for key in repeated if key in self.wanted]
        differing = {
            key: differences
            for key, wanted in self.wanted.items()
            if key in found
            and key not in repeated
            and (differences := _differences(comparison, found[key], wanted))
        }
        return list(self._told(missing, twice, differing))

    def _as_rows(self, result: Any) -> list[Any]:
        if isinstance(result, str | bytes) and self._form is not _Form.VALUE:
            result = from_text(result, _WHAT)
        require_shallow(result, _WHAT)
        match self._form:
            case _Form.VALUE:
                return self._as_values([result] if type(result) is tuple else rows_of(result))
            case _Form.KEYS:
                rows = rows_of(held_by_key(result, self._key, or_flags=True))
                return [keyed(row, self._key) for row in rows]
            case _Form.TUPLES:
                is_one = isinstance(result, tuple) and result and not is_list(result[0])
                return list(map(columns, [result] if is_one else rows_of(result)))
            case _Form.RECORDS:
                rows = rows_of(held_by_key(result, self._key) if self._is_bulk else result)
                return [_as_record(row, self._rows) for row in rows]

    def _as_values(self, rows: list[Any]) -> list[Any]:
        values = list(map(only_cell, rows))
        if self._document.is_owners and any(map(fields_of, values)):
            said = f"{_WHAT} is a record, but expect gives only"
            message = f"{said} {shown(self._rows[0])}."
            raise Fault("data_unreadable", message, veiled=f"{said} a value.").blame(True)
        return values

    def _told(
        self, missing: list[Key], twice: list[Key], differing: Mapping[Key, list[_Difference]]
    ) -> Iterator[Refusal]:
        total = count(len(self.wanted), "record")
        if missing:
            stored = f"Found {len(self.wanted) - len(missing)} of {total}."
            said = f"{stored} Missing: {key_listing(missing, 900)}."
            said = said if self._key else "The record is not there."
            yield about_keys("record_absent", missing, _ABSENT, said)
        if twice:
            said = "The record is there more than once."
            said = f"Stored more than once: {key_listing(twice)}." if self._key else said
            hint = "Remove the copies that you made, or report them. Do not repeat the write."
            yield about_keys("record_duplicated", twice, hint, said)
        if differing:
            hint = "Correct the record that is there. Do not add a second one."
            texts = (_worded(differing, reveal=reveal) for reveal in (False, True))
            yield about_keys("record_differs", list(differing), hint, *texts)


def _is_flat_tuple(value: Any) -> bool:
    is_filled = type(value) is tuple and bool(value)
    return is_filled and not any(is_list(item) or fields_of(item) for item in value)


def _has_rows(result: Any, width: int) -> bool:
    """Whether a reader gave a database's row of this width, or a list of them."""
    row = result[0] if isinstance(result, list) and result else result
    is_row = is_list(row) or (fields_of(row) is not None and not isinstance(row, Mapping))
    return is_row and len(columns(row)) == width


def _usual_key(rows: list[Any]) -> tuple[str]:
    """``id``, or else the first field that is unique."""
    first = fields_of(rows[0]) or {"id": None}
    if field(first, "id") is not MISSING:
        return ("id",)
    for name in first:
        if len({repr(field(fields_of(row) or {}, name)) for row in rows}) == len(rows):
            return (name,)
    return (next(iter(first)),)


def _as_record(row: Any, expected: list[Any]) -> Any:
    """An object with no declared fields, such as an ORM's, is read by the expected names."""
    if fields_of(row) is not None:
        return row
    names = {name for wanted in expected[:MOST_DETAILS] for name in fields_of(wanted) or ()}
    record = {name: getattr(row, name) for name in names if hasattr(row, str(name))}
    if not (record and hasattr(row, "__dict__")):
        raise Fault("data_unreadable", f"{_WHAT} has no field names: return dicts or objects.")
    return record


def _is_another(comparison: Comparison, row: Any, wanted: Any) -> bool:
    """Whether it has another id and other values. With the same values it may be a copy."""
    record, expected = fields_of(row), fields_of(wanted)
    if not (record and expected and "id" in expected and "id" in record):
        return False
    differing = [name for name, _, _ in comparison.differences(record, expected)]
    return "id" in differing and len(differing) >= min(len(expected), 2)


def _differences(comparison: Comparison, found: Any, wanted: Any) -> list[_Difference]:
    if expected := fields_of(wanted):
        return list(comparison.differences(fields_of(found) or {}, expected))
    return [] if comparison.same(found, wanted, "the value") else [("the value", found, wanted)]


def _worded(differing: Mapping[Key, list[_Difference]], *, reveal: bool) -> str:
    lines = []
    for key, found in list(differing.items())[:5]:
        absent: list[Key] = [name for name, got, _ in found if got is MISSING]
        said = [f"it lacks {key_listing(absent, 900)}"] if absent else []
        said += [described(*one, reveal=reveal) for one in found if one[1] is not MISSING]
        line = "; ".join(said[:8])
        lines.append(f"{key_name(key)}: {line}" if key else line)
    body = lines[0] if "" in differing else bulleted(lines, 5, len(differing))
    return f"Stored with other values:\n{body}"
