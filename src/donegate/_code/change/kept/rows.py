"""Files of data that only gained rows: entries of JSON, or else lines."""

from __future__ import annotations

import json
import re
from typing import Any


def with_wrong_rows(path: str, old: str, new: str) -> str | None:
    """The new text with a wrong last value in each added row, or "" if no row was added.

    None if the file has not only grown. Tests fail on that text if they check the added rows, and
    pass if those are exceptions or allowed values.
    """
    try:
        if path.endswith(".json"):
            then, now = json.loads(old), json.loads(new)
            wrong = _spoil_added(then, now)
            return "" if then == now else json.dumps(wrong)
        then, now = ([line for line in text.splitlines() if line] for text in (old, new))
        return "" if then == now else "\n".join(_spoil_added(then, now)) + "\n"
    except (ValueError, RecursionError):
        return None


def _spoil_added(old: Any, new: Any) -> Any:
    """Raises ``ValueError`` if anything of ``old`` is gone."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        return {k: _spoil_added(old[k], v) if k in old else _spoil(v) for k, v in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        waiting, rows = [repr(row) for row in reversed(old)], []
        for row in new:
            is_old = waiting[-1:] == [repr(row)] and waiting.pop()
            rows.append(row if is_old else _spoil(row))
        if not waiting:
            return rows
    elif repr(old) == repr(new):
        return new
    raise ValueError("a row is gone")


def _spoil(value: Any) -> Any:
    match value:
        case [*rest, last]:
            return [*rest, _spoil(last)]
        case dict() if value:
            key, last = [*value.items()][-1]
            return value | {key: _spoil(last)}
        case bool():
            return not value
        case int() | float():
            return value + 1
        case str():  # after the last letter or digit, so that a line keeps its syntax
            return re.sub(r"(?s)^(.*\w|)", r"\g<1>1", value, count=1)
    return "spoilt"
