"""The forms in which readers and owners give records, brought to one list of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from donegate._data.parsing import from_text
from donegate._data.records import Record
from donegate._data.tables import Table
from donegate._data.values import MISSING, field, fields_of, is_list

_NOT_THERE: tuple[Any, ...] = (False, [], (), {})
_ERROR_FIELDS = ("error", "errors", "detail")  # an error's body looks like one record held by key


def parsed(value: Any, what: str) -> Any:
    """JSON text as data; any other value as it is."""
    is_json = isinstance(value, str | bytes) and value.lstrip()[:1] in ("[", "{", b"[", b"{")
    return from_text(value, what) if is_json else value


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
    if not (held and key) or field(held, key[0]) is not MISSING:
        return value
    if any(name in held for name in _ERROR_FIELDS):
        return value
    rows = {name: row for name, row in held.items() if row is not None}
    if or_flags:
        rows = {name: row for name, row in rows.items() if row not in _NOT_THERE}
    elif not all(map(fields_of, rows.values())):
        return value
    return [{key[0]: name, **(fields_of(row) or {})} for name, row in rows.items()]


def only_cell(row: Any) -> Any:
    """The value in a database's row of one column; any other row as it is."""
    return row[0] if is_list(row) and len(row) == 1 else row


def keyed(row: Any, key: Sequence[str]) -> Any:
    """A bare key as a record that has only that key."""
    return {key[0]: only_cell(row)} if fields_of(row) is None else row


def columns(row: Any) -> Record:
    """A row whose fields are known by their position."""
    if (record := fields_of(row)) is not None:
        row = list(record.values())
    return {f"column {n}": value for n, value in enumerate(row if is_list(row) else [row], 1)}
