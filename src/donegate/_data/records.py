"""Comparing two sets of records by key, in time linear in their number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize
from uuid import UUID

from donegate._common.text import clip
from donegate._data.amounts import EXACT, is_code, read_amount
from donegate._data.dates import read_moment, same_moment
from donegate._data.documents import Document
from donegate._data.faults import MOST_DETAILS, Fault, bulleted, discreet, shown
from donegate._data.tables import Row, Table
from donegate._data.values import MISSING, field, fields_of, is_blank, is_list
from donegate._gate.verdict import Refusal

Record: TypeAlias = Mapping[Any, Any]
Key: TypeAlias = str | tuple[str, ...]
Difference: TypeAlias = tuple[str, Any, Any]  # a field, its value, and the expected one

_SERIAL_ZERO = date(1899, 12, 30)  # spreadsheets count days from here


class Records(NamedTuple):
    """Records by key. ``repeated`` counts the keys that more than one has."""

    document: Document
    by_key: dict[Key, Record]
    repeated: dict[Key, int]


def index(document: Document, rows: Sequence[Any], key: Sequence[str], what: str) -> Records:
    """With no ``key``, every row is the one record, under the key ""."""
    by_key: dict[Key, Record] = {}
    repeated: dict[Key, int] = {}
    for n, row in enumerate(rows):
        record = fields_of(row)
        values = [] if record is None else [_key_text(field(record, name)) for name in key]
        if record is None or not all(values):
            where = f"Line {row.line}" if type(row) is Row else f"Row {n + 1}"
            lacks = "is not a record" if record is None else f"has no {key[values.index('')]!r}"
            said = f"{where} of {what} {lacks}"
            fault = Fault("record_invalid", f"{said}: {shown(record or row)}.", veiled=f"{said}.")
            raise fault.blame(document.is_owners)
        name = tuple(values) if values[1:] else "".join(values)
        if name in by_key:
            repeated[name] = repeated.get(name, 1) + 1
        else:
            by_key[name] = record
    return Records(document, by_key, repeated)


def require_unique(records: Records) -> None:
    if records.repeated:
        said = "The expected records repeat"
        message = f"{said} these keys: {key_listing(list(records.repeated))}."
        fault = Fault("record_invalid", message, veiled=f"{said} a key.")
        raise fault.blame(records.document.is_owners)


def with_iso_dates(records: Records, *, but: Collection[Key]) -> Records:
    """Dates in the keys are respelled, so that both sides may meet."""

    def iso(key: Key) -> Any:
        if isinstance(key, tuple):
            return tuple(map(iso, key))
        moment = _reading(records.document, records.document.moment, key, "A key")
        return key if moment is None else moment.isoformat()

    by_key, repeated = dict[Key, Record](), dict[Key, int]()
    for key, record in records.by_key.items():
        name = key if key in but else iso(key)
        if name in by_key or key in records.repeated:
            repeated[name] = records.repeated.get(key, 2)
        by_key[name] = record
    return Records(records.document, by_key, repeated)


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


def about_keys(code: str, keys: Sequence[Key], hint: str, told: str, revealed: str = "") -> Refusal:
    names = [key_name(key) for key in keys[:MOST_DETAILS] if key]
    return discreet(code, told, revealed or told, hint, keys=names, count=len(keys))


class Comparison(NamedTuple):
    """How the values of two documents are compared."""

    actual: Document
    expected: Document
    tolerance: Decimal = Decimal(0)
    exact: Collection[str] = ()  # fields whose text is never read as an amount
    is_stored: bool = False  # a store adds fields of its own, and may keep true as 1

    def between(
        self, actual: Records, expected: Records, names: Collection[str] = ()
    ) -> dict[Key, list[Difference]]:
        """A repeated key is left out: which record to compare would depend on their order."""
        return {
            key: differences
            for key, wanted in expected.by_key.items()
            if key in actual.by_key and key not in actual.repeated
            if (differences := list(self.differences(actual.by_key[key], wanted, names)))
        }

    def differences(
        self, record: Record, wanted: Record, names: Collection[str] = (), prefix: str = ""
    ) -> Iterator[Difference]:
        """In the fields of ``names``, or else in all that ``wanted`` has."""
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
        return got == want or self._same_meaning(got, want, name)

    def _same_meaning(self, got: Any, want: Any, name: str) -> bool:
        if isinstance(got, str) and isinstance(want, str):
            if name in self.exact:
                return False
            if got.strip() == want.strip():
                return True
        is_amount = name not in self.exact and self._same_amount(got, want, name)
        return is_amount or self._same_moment(got, want, name)

    def _same_moment(self, got: Any, want: Any, name: str) -> bool:
        sides = [(got, self.actual), (want, self.expected)]
        if not all(_may_be_a_moment(*side) for side in sides):
            return False
        ours, theirs = (_reading(doc, doc.moment, value, name) for value, doc in sides)
        if ours is None and theirs is None:
            return False
        return same_moment(ours or _serial(got), theirs or _serial(want))

    def _truth(self, value: Any) -> bool | None:
        if isinstance(value, str):
            return {"true": True, "false": False}.get(value.strip().lower())
        is_bit = self.is_stored and type(value) is int and value in (0, 1)
        return bool(value) if is_bit or isinstance(value, bool) else None

    def _same_amount(self, got: Any, want: Any, name: str) -> bool:
        if not (_may_be_an_amount(got) and _may_be_an_amount(want)):
            return False
        ours, theirs = (
            _reading(document, partial(document.amount, name=name), value, name)
            for value, document in ((got, self.actual), (want, self.expected))
        )
        if ours.currency and theirs.currency and not ours.currency & theirs.currency:
            return False
        gap = EXACT.subtract(ours.value, theirs.value).copy_abs()
        return ours.is_percent == theirs.is_percent and gap <= self.tolerance


def about_differences(
    code: str, head: str, differing: Mapping[Key, list[Difference]], hint: str
) -> Refusal:
    def worded(*, reveal: bool) -> str:
        if "" in differing:  # the one record, which has room for all its fields
            return f"{head}:\n{described(differing[''], reveal=reveal)}"
        first = islice(differing.items(), 5)
        lines = [f"{key_name(key)}: {described(found, reveal=reveal)}" for key, found in first]
        return f"{head}:\n{bulleted(lines, total=len(differing))}"

    return about_keys(code, list(differing), hint, worded(reveal=False), worded(reveal=True))


def described(differences: Sequence[Difference], *, reveal: bool) -> str:
    """Either side may hold what the agent was to find, so only ``reveal`` shows a value."""
    said = []
    if absent := [name for name, got, _ in differences if got is MISSING]:
        said.append(f"{key_listing(absent, 900)} {'are' if absent[1:] else 'is'} missing")
    for name, got, want in (one for one in differences if one[1] is not MISSING):
        expected = "and should be absent" if want is MISSING else f"expected {shown(want)}"
        said.append(f"{name} is {shown(got)}, {expected}" if reveal else f"{name} differs")
    return "; ".join(said[:8])


def _reading(document: Document, read: Callable[[Any], Any], value: Any, name: str) -> Any:
    try:
        return read(value)
    except Fault as fault:
        place = f"{name} in {document.name or 'the answer'}"
        raise fault.at(place).blame(document.is_owners) from None


def _may_be_an_amount(value: Any) -> bool:
    with suppress(Fault):
        return not is_code(value) and bool(read_amount(value, lambda: "."))
    return False


def _may_be_a_moment(value: Any, document: Document) -> bool:
    is_serial = _serial(value) and (isinstance(document.value, Table) or len(str(value)) == 8)
    return bool(is_serial) or read_moment(value, lambda: True) is not None


def _serial(cell: Any) -> date | None:
    """The day that a number stands for beside a date: a spreadsheet's 46106, or 20260325."""
    if type(cell) in (str, int):
        with suppress(ValueError):
            if (text := str(cell)).isdecimal() and len(text) in (5, 8):
                is_count = len(text) == 5
                return _SERIAL_ZERO + timedelta(int(text)) if is_count else date.fromisoformat(text)
    return None


def _plain(value: Any) -> Any:
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, UUID):
        return str(value)
    return normalize("NFC", value).replace("\u00a0", " ") if isinstance(value, str) else value
