"""What a reader found in a system, against what should be there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

from donegate._common.text import count
from donegate._data.documents import Document, Documents
from donegate._data.faults import MOST_DETAILS, Fault, bulleted, shown
from donegate._data.parsing import from_text
from donegate._data.records import (
    Comparison,
    Key,
    Record,
    about_keys,
    described,
    index,
    key_listing,
    key_name,
    require_unique,
)
from donegate._data.tables import Table
from donegate._data.values import MISSING, field, fields_of, is_list, require_shallow
from donegate._gate.verdict import Refusal

_Difference: TypeAlias = tuple[str, Any, Any]
_WHAT = "What was read back"
_NOTHING: tuple[Any, ...] = (False, [], (), {})
_ABSENT = (
    "Look it up in the system first: a write may have been refused, or may still be on its way. "
    "Store only what you find is not there."
)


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
        self._as_keys = None
        if not key and _is_flat_tuple(value):  # a row, or some keys: what is read will tell
            with suppress(Fault):
                self._as_keys = Expectation(documents, document, [*value], key, tolerance, exact)
            value = [value]
        value = _by_key(value, key)
        if isinstance(value, Table):
            value = [value[n] for n in value.data_rows()]
        self._exact = exact
        self._documents = documents
        self._document = document
        self._tolerance = tolerance
        self._is_bulk = is_list(value)
        self._rows = list(value) if self._is_bulk else [value]
        self._is_positional = bool(self._rows) and all(map(is_list, self._rows))
        if self._is_positional:
            self._rows = list(map(_columns, self._rows))
        self._has_keys_only = self._is_bulk and all(fields_of(row) is None for row in self._rows)
        if not self._rows or value is None or fields_of(self._rows[0]) == {}:
            fault = Fault("no_rows", "Nothing is expected, so nothing can be read back.")
            raise fault.blame(document.is_owners)
        if self._has_keys_only:
            key = key[:1] or ("id",)
            self._rows = [{key[0]: row} for row in self._rows]
        self._key = key or (self._usual_key() if self._is_bulk else ())
        self.wanted: dict[Key, Any] = {"": value}
        if self._key:
            records = index(document, self._rows, self._key, "the expected records")
            require_unique(records)
            self.wanted = records.by_key

    def _usual_key(self) -> tuple[str]:
        first = fields_of(self._rows[0]) or {"id": None}
        if field(first, "id") is not MISSING:
            return ("id",)
        for name in first:
            values = {repr(field(fields_of(row) or {}, name)) for row in self._rows}
            if len(values) == len(self._rows):
                return (name,)
        return (next(iter(first)),)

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
        wants_records = fields_of(self._rows[0]) is not None
        if isinstance(result, str | bytes) and wants_records:
            result = from_text(result, _WHAT)
        require_shallow(result, _WHAT)
        record = fields_of(result)
        if result is None or record == {}:
            return []
        if self._is_positional and isinstance(result, list | tuple):
            is_one = bool(result) and not isinstance(result, list) and not is_list(result[0])
            found = [result] if is_one else result
            return [_columns(row) for row in found if row is not None]
        if self._is_positional:
            return [_columns(result)]
        is_row = isinstance(result, tuple) and not self._is_bulk and not wants_records
        rows = list(result) if is_list(result) and not is_row else [result]
        if self._is_bulk and record and field(record, self._key[0]) is MISSING:  # records by key
            inner = {key: fields_of(row) for key, row in record.items() if row is not None}
            if self._has_keys_only:  # as in {key: exists}, {key: count} and {key: rows}
                inner = {key: row for key, row in inner.items() if record[key] not in _NOTHING}
            if all(inner.values()) or self._has_keys_only:
                rows = [{self._key[0]: key, **(row or {})} for key, row in inner.items()]
        rows = [row for row in rows if row is not None]  # a look-up that found nothing
        if self._has_keys_only or not wants_records:
            rows = [row[0] if is_list(row) and len(row) == 1 else row for row in rows]
        if self._has_keys_only:
            return [row if fields_of(row) else {self._key[0]: row} for row in rows]
        if not wants_records and self._document.is_owners and any(map(fields_of, rows)):
            said = f"{_WHAT} is a record, but expect gives only"
            message = f"{said} {shown(self._rows[0])}."
            raise Fault("data_unreadable", message, veiled=f"{said} a value.").blame(True)
        if wants_records:
            rows = [_attributes(row, self._rows) for row in rows]
        if wants_records and any(fields_of(row) is None for row in rows):
            raise Fault("data_unreadable", f"{_WHAT} has no field names: return dicts or objects.")
        return rows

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
    return is_row and len(_columns(row)) == width


def _by_key(value: Any, key: tuple[str, ...]) -> Any:
    """The records of a mapping that holds them by key; any other value as it is."""
    record = fields_of(value)
    if record and len(key) == 1 and field(record, key[0]) is MISSING:
        inner = {name: fields_of(row) for name, row in record.items()}
        if all(inner.values()):
            return [{key[0]: name, **(row or {})} for name, row in inner.items()]
    return value


def _columns(row: Any) -> Record:
    record = fields_of(row)
    values = record.values() if record is not None else row if is_list(row) else [row]
    return {f"column {n}": value for n, value in enumerate(values, 1)}


def _attributes(row: Any, expected: list[Any]) -> Any:
    """An object with no declared fields, such as an ORM's, by the names that are expected."""
    if fields_of(row) is not None or not hasattr(row, "__dict__"):
        return row
    names = {name for wanted in expected[:MOST_DETAILS] for name in fields_of(wanted) or ()}
    return {name: getattr(row, name) for name in names if hasattr(row, str(name))} or row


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
        said = [f"it lacks {key_listing(absent, 900)}"] * bool(absent)
        said += [described(*one, reveal=reveal) for one in found if one[1] is not MISSING]
        lines.append(f"{key_name(key)}: " * bool(key) + "; ".join(said[:8]))
    body = lines[0] if "" in differing else bulleted(lines, 5, len(differing))
    return f"Stored with other values:\n{body}"
