"""One view of dicts, rows, and attrs, dataclass and pydantic objects."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from donegate._data.faults import DEEPEST, too_deep
from donegate._data.tables import Row, Table, fold

MISSING: Any = object()
_SCALARS = frozenset([str, int, float, bool, type(None)])
_FILLER = re.compile(
    r"(?:none|null|nil|nan|undefined|empty|blank|[nk] ?a|not (?:applicable|available)|false|[0 ]*"
    r"|nothing|keine?|entfällt|aucune?|néant|ningun[ao]|nessun[ao]|geen"
    r"|(?:there (?:is|are|was|were) )?no(?: (?:(?:discrepanc|inconsistenc|anomal)(?:y|ies)"
    r"|(?:issue|problem|difference|error|mismatch|note|comment|remark)e?s?))?)"
    r"(?: (?:was |were )?(?:found|noted|detected|reported|identified|to report))?"
    r"|(?:(?:all|the|everything|(?:total|amount|figure|sum)s?|is|are|looks?) )*"
    r"(?:ok(?:ay)?|good|fine|correct|match(?:es)?|adds? up)"
)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """A record's fields, or None if the value is no record."""
    if isinstance(value, dict):
        return value
    kind = type(value)
    if kind in _SCALARS or kind is list:
        return None
    if isinstance(value, Mapping):
        return value
    if attrs.has(kind):
        return attrs.asdict(value, recurse=False)
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(kind, "model_dump"):
        return dict(value) | {name: getattr(value, name) for name in kind.model_computed_fields}
    if hasattr(kind, "_asdict"):  # a named tuple
        return dict(value._asdict())
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):  # such as sqlite3.Row
        return dict(value)
    return None


def is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, tuple) and not hasattr(value, "_asdict"))


def is_blank(value: Any) -> bool:
    """Null, white space or an empty container. Zero and false are values."""
    if isinstance(value, str):
        return not value.strip().strip("\u200b\u200c\u200d\u2060\ufeff").strip()
    if isinstance(value, bytes | list | tuple | set | frozenset | Mapping):
        return not value
    return value is None or value is MISSING


def is_filler(value: Any) -> bool:
    """What is written in a field that has nothing to say: ``none``, ``N/A``, a dash."""
    if isinstance(value, str):
        readings = [value], re.split(r"[,;.(\u2013\u2014-]", value)  # as one phrase, or several
        return any(all(map(_says_nothing, phrases)) for phrases in readings)
    return is_blank(value) or not value or value != value


def _says_nothing(phrase: str) -> bool:
    return bool(_FILLER.fullmatch(" ".join(re.findall(r"\w+", phrase.casefold()))))


def field(record: Mapping[Any, Any], name: str, *, loosely: bool = False) -> Any:
    """A field's value, or ``MISSING``. In a table's row, case and spacing make no difference."""
    value = record.get(name, MISSING)
    if value is not MISSING:
        return value
    if type(record) is Row:
        return record.get(record.headings.get(fold(name), ""), MISSING)
    if loosely:
        return next((record[key] for key in record if fold(str(key)) == fold(name)), MISSING)
    return MISSING


def levels(value: Any, what: str) -> Iterator[list[Any]]:
    """The records and lists at each depth. Raises past the limit, so a cycle ends too."""
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = [
            found
            for item in level
            if (found := item if is_list(item) else fields_of(item)) is not None
        ]
        if not containers:
            return
        yield containers
        level = list(
            {
                id(child): child
                for container in containers
                for child in (container if is_list(container) else container.values())
                if type(child) not in _SCALARS
            }.values()
        )
    raise too_deep(what)


def require_shallow(value: Any, what: str) -> None:
    if not isinstance(value, Table):
        for _ in levels(value, what):
            pass
