"""Comparing two sets of records by key, in time linear in their number."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize
from uuid import UUID

from donegate._data.amounts import EXACT, read_amount
from donegate._data.documents import Document
from donegate._data.faults import MOST_DETAILS, Fault, shown
from donegate._data.paths import Found
from donegate._data.tables import Row
from donegate._data.values import MISSING, field, fields_of, is_blank, is_list
from donegate._model.text import clip

Record: TypeAlias = Mapping[Any, Any]
Key: TypeAlias = str | tuple[str, ...]

# Texts that could be read as amounts, and are far more often codes: 007, R100, 12E3, +4915112345.
_CODE = re.compile(r"\+?0[0-9].*|[A-Za-z]+-?[0-9]+|[0-9]+[Ee][0-9]+|\+[0-9 ]{9,}", re.DOTALL)


class Records(NamedTuple):
    """Records by key. ``repeated`` counts the keys that more than one has."""

    document: Document
    by_key: dict[Key, Record]
    repeated: dict[Key, int]


def rows_at(document: Document, found: list[Found], *, is_spread: bool) -> Sequence[Any]:
    """The list that a path leads to, or with a wildcard the values that it leads to."""
    for item in found:
        if item.value is MISSING or not (is_spread or is_list(item.value)):
            what = item.absence if item.value is MISSING else "is not a list of records"
            fault = Fault("data_unreadable", f"{document.place(item.trail)} {what}.")
            raise fault.blame(document.is_owners)
    return [item.value for item in found] if is_spread else found[0].value if found else []


def index(document: Document, rows: Sequence[Any], key: Sequence[str], what: str) -> Records:
    by_key: dict[Key, Record] = {}
    repeated: dict[Key, int] = {}
    for n, row in enumerate(rows):
        record = fields_of(row)
        values = [] if record is None else [_key_text(field(record, name)) for name in key]
        if record is None or not all(values):
            where = f"Line {row.line}" if type(row) is Row else f"Row {n + 1}"
            lacks = "is not a record" if record is None else f"has no {key[values.index('')]!r}"
            fault = Fault("record_invalid", f"{where} of {what} {lacks}: {shown(record or row)}.")
            raise fault.blame(document.is_owners)
        name = values[0] if len(values) == 1 else tuple(values)
        if name in by_key:
            repeated[name] = repeated.get(name, 1) + 1
        else:
            by_key[name] = record
    return Records(document, by_key, repeated)


def _key_text(value: Any) -> str:
    """Keys are text, so 7 is "7" and not "007". Empty if the value cannot be a key."""
    if type(value) is str:
        text = (value if value.isascii() else _plain(value)).strip()
        is_whole = text.endswith(".0") and text[:-2].isdigit()  # as data frames write integers
        return text[:-2] if is_whole else text
    if type(value) is int:
        return str(value) if value.bit_length() < 4096 else ""
    if isinstance(value, Enum):
        return _key_text(value.value)
    if isinstance(value, float | Decimal):
        with suppress(Fault):
            return f"{read_amount(value).value.normalize(EXACT):f}"
        return ""
    if is_blank(value) or is_list(value) or fields_of(value) is not None:
        return ""
    return value.isoformat() if isinstance(value, date) else str(value)


def key_name(key: Key) -> str:
    return clip(key if isinstance(key, str) else f"({', '.join(key)})", 80)


def key_listing(keys: Sequence[Key], room: int = 600) -> str:
    """As many keys as fit, and the number of the rest."""
    names = []
    for key in keys[:MOST_DETAILS]:
        room -= len(key_name(key)) + 2
        if room < 0:
            break
        names.append(key_name(key))
    return ", ".join(names) + (f" and {len(keys) - len(names)} more" if keys[len(names) :] else "")


class Comparison(NamedTuple):
    """How the values of two documents are compared."""

    actual: Document
    expected: Document
    tolerance: Decimal = Decimal(0)
    exact: Collection[str] = ()  # fields whose text is never read as an amount
    is_stored: bool = False  # a store adds fields of its own, and may keep true as 1

    def differences(
        self, record: Record, wanted: Record, names: Collection[str] = (), prefix: str = ""
    ) -> Iterator[tuple[str, Any, Any]]:
        """The name and both values of each field that differs: of ``names``, or ``wanted``."""
        is_text = type(record) is Row or type(wanted) is Row
        for name in names or wanted:
            want = field(wanted, name)
            got = field(record, name, loosely=is_text)
            if type(got) is type(want) and type(got) in (str, int) and got == want:
                continue
            if is_text and got is not MISSING and got in ("", None) and want in ("", None):
                continue  # a table has no null but the empty cell
            inner, wanted_inner = fields_of(got), fields_of(want)
            if self.is_stored and inner is not None and wanted_inner:
                yield from self.differences(inner, wanted_inner, prefix=f"{prefix}{name}.")
            elif not self.same(got, want, str(name)):
                yield f"{prefix}{name}", got, want

    def same(self, got: Any, want: Any, name: str) -> bool:
        got, want = _plain(got), _plain(want)
        if got is MISSING or want is MISSING or got is None or want is None:
            return got is want
        if isinstance(got, bool) or isinstance(want, bool):
            return self._truth(got) is self._truth(want)
        if is_list(got) and is_list(want):
            pairs = zip(got, want, strict=False)
            return len(got) == len(want) and all(self.same(a, b, name) for a, b in pairs)
        ours, theirs = fields_of(got), fields_of(want)
        if ours is not None and theirs is not None:
            has_more = len(ours) > len(theirs) and not (self.is_stored and theirs)
            return not has_more and not any(self.differences(ours, theirs))
        if isinstance(got, date | time) or isinstance(want, date | time):
            return bool(_moment(got, want) == _moment(want, got))
        return bool(got == want) or (name not in self.exact and self._same_amount(got, want, name))

    def _truth(self, value: Any) -> bool | None:
        if isinstance(value, str):
            return {"true": True, "false": False}.get(value.strip().lower())
        is_bit = self.is_stored and type(value) is int and value in (0, 1)
        return bool(value) if is_bit or isinstance(value, bool) else None

    def _same_amount(self, got: Any, want: Any, name: str) -> bool:
        amounts = []
        ambiguous = None
        for value, document in ((got, self.actual), (want, self.expected)):
            if isinstance(value, str) and _CODE.fullmatch(value.strip()):
                return False
            try:
                amounts.append(document.amount(value, name))
            except Fault as fault:
                if fault.code != "amount_ambiguous":
                    return False
                fault.message = f"{name} in {document.name or 'the answer'} {fault.message}."
                ambiguous = fault.blame(document.is_owners)
        if ambiguous:
            raise ambiguous
        ours, theirs = amounts
        if ours.currency and theirs.currency and not ours.currency & theirs.currency:
            return False
        gap = EXACT.subtract(ours.value, theirs.value).copy_abs()
        return ours.is_percent == theirs.is_percent and gap <= self.tolerance


def described(name: str, got: Any, want: Any) -> str:
    if want is MISSING:
        return f"{name} is {shown(got)}, and should be absent"
    return f"{name} is {'missing' if got is MISSING else shown(got)}, expected {shown(want)}"


def _plain(value: Any) -> Any:
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, UUID):
        return str(value)
    return normalize("NFC", value).replace("\u00a0", " ") if isinstance(value, str) else value


def _moment(value: Any, like: Any) -> Any:
    """A date or time from its ISO text, if it is to be compared with one."""
    if isinstance(value, str):
        with suppress(ValueError):
            return type(like).fromisoformat(value)
    return value
