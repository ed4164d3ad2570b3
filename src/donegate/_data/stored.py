"""What a reader found in a system, in whatever form, against what should be there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import attrs

from donegate._common.text import count
from donegate._data import records
from donegate._data.documents import Document
from donegate._data.faults import MOST_DETAILS, Fault
from donegate._data.parsing import from_text
from donegate._data.records import Comparison, Key, Record, about_keys, key_listing
from donegate._data.tables import Table
from donegate._data.values import MISSING, field, fields_of, is_list, require_shallow
from donegate._gate.verdict import Refusal

READ_BACK = "what was read back"
NOT_THERE: tuple[Any, ...] = (None, False, [], (), {})
_ERROR_FIELDS = ("error", "errors", "detail")  # an error's body looks like one record held by key
_ABSENT = (
    "Look it up in the system first: a write may have been refused, or may still be on its way. "
    "Store only what you find is not there."
)


class Expectation:
    """One record, or several that are told apart by ``key``.

    The owner may also expect a value, keys or tuples. Both sides then become records, by the same
    one of the ``_from`` methods.
    """

    def __init__(self, document: Document, value: Any, key: tuple[str, ...]) -> None:
        self._as_keys = None
        if not key and _is_flat_tuple(value):  # a row, or some keys: what is read will tell
            with suppress(Fault):
                self._as_keys = Expectation(document, [*value], key)
            value = [value]
        value = held_by_key(value, key)
        self._is_bulk, self._rows = is_list(value), rows_of(value)
        if not self._rows:
            fault = Fault("no_rows", "Nothing is expected, so nothing can be read back.")
            raise fault.blame(document.is_owners)
        self._document, self._key = document, key
        if any(map(fields_of, self._rows)):
            self._as_records = self._from_records
        elif not self._is_bulk:
            self._as_records, self._rows = self._from_value, [{"the value": value}]
        elif all(map(is_list, value)):
            self._as_records, self._rows = self._from_tuples, self._from_tuples(self._rows)
        else:
            self._key = key[:1] or ("id",)
            self._as_records, self._rows = self._from_keys, self._from_keys(self._rows)
        if self._is_bulk and not self._key:
            self._key = _usual_key(self._rows)
        self.wanted = records.index(document, self._rows, self._key, "the expected records")
        records.require_unique(self.wanted)
        self.found: Mapping[Key, Record] = {}  # by the last read

    def refusals(self, result: Any, tolerance: Decimal, exact: Sequence[str]) -> Iterator[Refusal]:
        """Raises ``Fault`` if the result has a form that cannot be compared."""
        if self._as_keys and not _has_rows(result, len(self._rows[0])):
            yield from self._as_keys.refusals(result, tolerance, exact)
            return
        if isinstance(result, str | bytes) and self._as_records != self._from_value:
            result = from_text(result, READ_BACK.capitalize())
        require_shallow(result, READ_BACK.capitalize())
        rows = self._as_records(result)
        document = attrs.evolve(self._document, value=rows, name=READ_BACK, is_owners=True)
        comparison = Comparison(document, self._document, tolerance, exact, is_stored=True)
        if not self._key:
            rows = [row for row in rows if not _is_another(comparison, row, self._rows[0])]
        found, wanted = records.index(document, rows, self._key, READ_BACK), self.wanted.by_key
        self.found = found.by_key
        if missing := [key for key in wanted if key not in found.by_key]:
            stored = f"Found {len(wanted) - len(missing)} of {count(len(wanted), 'record')}."
            said = f"{stored} Missing: {key_listing(missing, 900)}."
            said = said if self._key else "The record is not there."
            yield about_keys("record_absent", missing, _ABSENT, said)
        if twice := [key for key in found.repeated if key in wanted]:
            said = f"Stored more than once: {key_listing(twice) or 'the record'}."
            hint = "Remove the copies that you made, or report them. Do not repeat the write."
            yield about_keys("record_duplicated", twice, hint, said)
        if differing := comparison.between(found, self.wanted):
            head = "Stored with other values"
            hint = "Correct the record that is there. Do not add a second one."
            yield records.about_differences("record_differs", head, differing, hint)

    def _from_value(self, result: Any) -> list[Record]:
        values = list(map(only_cell, [result] if type(result) is tuple else rows_of(result)))
        if self._document.is_owners and any(map(fields_of, values)):
            raise Fault("read_failed", "A record was read back, but expect gives only a value.")
        return [{"the value": value} for value in values]

    def _from_keys(self, result: Any) -> list[Record]:
        rows = rows_of(held_by_key(result, self._key, or_flags=True))
        return [keyed(row, self._key) for row in rows]

    def _from_tuples(self, result: Any) -> list[Record]:
        is_one = isinstance(result, tuple) and result and not is_list(result[0])
        rows = map(cells, [result] if is_one else rows_of(result))
        return [{f"column {n}": cell for n, cell in enumerate(row, 1)} for row in rows]

    def _from_records(self, result: Any) -> list[Record]:
        rows = rows_of(held_by_key(result, self._key) if self._is_bulk else result)
        return [self._from_object(row) if fields_of(row) is None else row for row in rows]

    def _from_object(self, row: Any) -> Record:
        """An object with no declared fields, such as an ORM's, is read by the expected names."""
        names = {name for wanted in self._rows[:MOST_DETAILS] for name in fields_of(wanted) or ()}
        record = {name: getattr(row, name) for name in names if hasattr(row, str(name))}
        if not (record and hasattr(row, "__dict__")):
            message = "What was read back has no field names: return dicts or objects."
            raise Fault("read_failed", message)
        return record


def rows_of(value: Any) -> list[Any]:
    """A list's items, or the value alone. A look-up that found nothing is no row."""
    if isinstance(value, Table):
        return [value[n] for n in value.data_rows()]
    if fields_of(value) == {}:
        return []
    return [row for row in (value if is_list(value) else [value]) if row is not None]


def held_by_key(value: Any, key: Sequence[str], *, or_flags: bool = False) -> Any:
    """The records of a mapping that holds them by key; any other value as it is.

    With ``or_flags`` it may only say whether each is there, as in ``{key: count}``.
    """
    held = fields_of(value)
    if not (held and key) or field(held, key[0]) is not MISSING or held.keys() & _ERROR_FIELDS:
        return value
    absent = NOT_THERE if or_flags else (None,)
    rows = {name: row for name, row in held.items() if row not in absent}
    if not (or_flags or all(map(fields_of, rows.values()))):
        return value
    return [{key[0]: name, **(fields_of(row) or {})} for name, row in rows.items()]


def only_cell(row: Any) -> Any:
    """The value in a database's row of one column; any other row as it is."""
    return row[0] if is_list(row) and len(row) == 1 else row


def keyed(row: Any, key: Sequence[str]) -> Any:
    """A bare key as a record that has only that key."""
    return {key[0]: only_cell(row)} if fields_of(row) is None else row


def cells(row: Any) -> list[Any]:
    if (record := fields_of(row)) is not None:
        return list(record.values())
    return list(row) if is_list(row) else [row]


def _is_flat_tuple(value: Any) -> bool:
    is_filled = type(value) is tuple and bool(value)
    return is_filled and not any(is_list(item) or fields_of(item) for item in value)


def _has_rows(result: Any, width: int) -> bool:
    """Whether a reader gave a database's row of this width, or a list of them."""
    row = result[0] if isinstance(result, list) and result else result
    is_row = is_list(row) or (fields_of(row) is not None and not isinstance(row, Mapping))
    return is_row and len(cells(row)) == width


def _usual_key(rows: list[Any]) -> tuple[str]:
    """``id``, or else the first field that is unique."""
    first = fields_of(rows[0]) or {"id": None}
    if field(first, "id") is not MISSING:
        return ("id",)
    for name in first:
        if len({repr(field(fields_of(row) or {}, name)) for row in rows}) == len(rows):
            return (name,)
    return (next(iter(first)),)


def _is_another(comparison: Comparison, row: Any, wanted: Any) -> bool:
    """Whether it has another id and other values. With the same values it may be a copy."""
    record, expected = fields_of(row) or {}, fields_of(wanted) or {}
    if "id" not in expected or "id" not in record:
        return False
    differing = [name for name, _, _ in comparison.differences(record, expected)]
    return "id" in differing and len(differing) >= min(len(expected), 2)
