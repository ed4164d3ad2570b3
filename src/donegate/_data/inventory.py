"""All that a reader found in a system, by key: what is gone from it, and what else has changed."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from donegate._common.serial import fingerprint
from donegate._common.text import listing
from donegate._data.documents import Document
from donegate._data.faults import Fault, bulleted
from donegate._data.parsing import from_text
from donegate._data.records import Key, Record, Records, about_keys, index, key_name
from donegate._data.stored import READ_BACK, cells, held_by_key, keyed, only_cell, rows_of
from donegate._data.values import fields_of, is_list, require_shallow
from donegate._gate.verdict import Refusal

# For each key, as JSON, a digest of each field. The values may be personal, so no journal has them.
Snapshot: TypeAlias = dict[str, dict[str, str]]
_MOST_DIGESTS = 10_000  # rows; the journal gets a digest of each


def parsed(value: Any) -> Any:
    """JSON text as data; any other value as it is."""
    is_json = isinstance(value, str | bytes) and value.lstrip()[:1] in ("[", "{", b"[", b"{")
    return from_text(value, READ_BACK) if is_json else value


def of(
    value: Any, key: tuple[str, ...], what: str = READ_BACK, *, is_owners: bool = True
) -> Records:
    """Records, keys, or records held by key. Any other form is a ``Fault``.

    It may be the body of an error, in which a record is not to be found either.
    """
    value = parsed(value)
    require_shallow(value, what)
    value = held_by_key(value, key)
    rows = [only_cell(row) for row in rows_of(value)]
    if any(map(is_list, rows)):
        message = f"The rows of {what} have no field names, so their keys are not known."
        raise Fault("data_unreadable", f"{message} Give dicts, or set row_factory = sqlite3.Row.")
    if is_list(value):
        rows = [keyed(row, key) for row in rows]
    return index(Document(rows, what, is_owners=is_owners), rows, key, what)


def snapshot(found: Records) -> Snapshot:
    return {
        json.dumps(key): {name: fingerprint(value)[:16] for name, value in _flat(record)}
        | {"its number of copies": str(found.repeated.get(key, 1))}
        for key, record in found.by_key.items()
    }


def digests(value: Any, key: tuple[str, ...]) -> list[str] | None:
    """One for each row that a reader gave, in whatever form; None if they are too many."""
    with suppress(Fault):
        value = parsed(value)
    rows = rows_of(held_by_key(value, key))
    return list(map(digest, rows)) if len(rows) <= _MOST_DIGESTS else None


def digest(row: Any) -> str:
    return fingerprint(cells(fields_of(row) or getattr(row, "__dict__", row)))[:12]


def untouched(before: Snapshot, now: Snapshot, keys: Iterable[Key]) -> list[Key]:
    """Those of the keys whose record is as it was at the start, or was not there then either."""
    return [key for key in keys if before.get(json.dumps(key)) == now.get(json.dumps(key))]


def other_changes(
    before: Snapshot, now: Snapshot, allowed: Mapping[Key, Record | None]
) -> Iterator[Refusal]:
    """``allowed`` has the fields that may have changed in a record, or None if it may be gone."""
    changes: dict[Key, str] = {}
    for text in before | now:
        key = tuple(name) if isinstance(name := json.loads(text), list) else name
        old, new = before.get(text), now.get(text)
        if old is None or new is None:
            if key not in allowed:
                changes[key] = "was added" if old is None else "was removed"
        elif old != new:
            free = dict(_flat(allowed.get(key) or {}))
            if names := [n for n in old | new if old.get(n) != new.get(n) and n not in free]:
                changes[key] = f"has changed in {listing(names)}"
    if changes:
        lines = bulleted([f"{key_name(key)} {what}" for key, what in changes.items()])
        hint = "Undo what you did beyond the task. If you cannot, or it was not you, report that."
        yield about_keys("others_changed", [*changes], hint, f"Something else changed:\n{lines}")


def _flat(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if inner := fields_of(value):
            yield from _flat(inner, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
