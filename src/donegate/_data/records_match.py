"""RecordsMatch: two sets of records agree, key by key."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, ValuesView
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import attrs

from donegate._common.errors import ContractError
from donegate._common.serial import fingerprint
from donegate._common.text import count, listing
from donegate._data.documents import Documents
from donegate._data.faults import Fault, bulleted
from donegate._data.given import as_callback, call
from donegate._data.paths import Location, as_file, as_path, locate
from donegate._data.reading import (
    FLAG,
    MARK,
    NO_TOLERANCE,
    Reading,
    as_names,
    as_tolerance,
    as_workspace_file,
)
from donegate._data.records import (
    Comparison,
    Key,
    Records,
    about_keys,
    described,
    index,
    key_listing,
    key_name,
    require_unique,
    rows_at,
    with_iso_dates,
)
from donegate._data.tables import Row
from donegate._data.values import MISSING, field, is_list, require_shallow
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_Side: TypeAlias = str | Sequence[Any] | Callable[..., Iterable[Any]]
_HINT = "Go back to the source, and give each of its records once, as it is there."


def _as_side(side: _Side | os.PathLike[str]) -> _Side:
    what = "RecordsMatch: a side"
    if isinstance(side, os.PathLike):
        side = as_file(side, what) + ":"
    if callable(side):
        return as_callback(side, what)
    is_records = is_list(side) or isinstance(side, Iterator | ValuesView)
    return tuple(side) if is_records else as_path(side, what, whole_file=True)  # type: ignore[arg-type]


@attrs.frozen
class RecordsMatch(Reading):
    """``actual`` has the records of ``expected``, each once and no others, in any order.

    A side is a path (``"$"`` is the whole answer), a file of the workspace, a list of records or
    a function that returns one. ``key`` names the fields that identify a record, and ``fields``
    those to compare: by default, all that the expected record has. Dates, and amounts within
    ``tolerance``, are compared by meaning, except in the fields named in ``exact``. A side that is
    plainly the source, such as the run's inputs, is the expected one wherever it stands. With
    ``reveal``, a refusal shows the expected values, and so the agent can copy them.
    """

    actual: _Side = attrs.field(converter=_as_side, hash=False)
    expected: _Side = attrs.field(converter=_as_side, hash=False, repr=False)
    key: tuple[str, ...] = attrs.field(default="id", converter=as_names)
    fields: tuple[str, ...] = attrs.field(default=(), converter=as_names, kw_only=True)
    exact: tuple[str, ...] = attrs.field(default=(), converter=as_names, kw_only=True)
    tolerance: Decimal = attrs.field(default=NO_TOLERANCE, converter=as_tolerance, kw_only=True)
    decimal: Literal[".", ","] | None = attrs.field(default=None, validator=MARK, kw_only=True)
    allow_empty: bool = attrs.field(default=False, validator=FLAG, kw_only=True)
    file: str | None = attrs.field(default=None, converter=as_workspace_file, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)
    dayfirst: bool | None = attrs.field(default=None, validator=FLAG, kw_only=True)
    reveal: bool = attrs.field(default=False, validator=FLAG, kw_only=True)

    def __attrs_post_init__(self) -> None:
        first, second = self.actual, self.expected
        if _is_given(first) and not _is_given(second):
            object.__setattr__(self, "actual", second)
            object.__setattr__(self, "expected", first)
        if not self.key:
            raise ContractError("RecordsMatch: key must name at least one field")
        if isinstance(self.actual, tuple) and isinstance(self.expected, tuple):
            raise ContractError("RecordsMatch: both sides are fixed, so no work is checked")
        if self.actual == self.expected:
            raise ContractError("RecordsMatch: both sides are the same, so nothing is checked")

    @property
    def settings(self) -> dict[str, Any]:
        found = super().settings
        if isinstance(self.expected, tuple):  # too many to journal, and not the agent's to read
            found["expected"] = fingerprint(self.expected)
        return found

    def begin(self, context: Context) -> None:
        if (location := _location(self.expected)) and location.file:
            context.keep([location.file])
        if self._is_source_first(context):
            context.keep(filter(None, self._files()))

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        names = self.key + self.fields
        documents = Documents(
            context, file=self.file, decimal=self.decimal, dayfirst=self.dayfirst, names=names
        )
        ours, theirs = self.actual, self.expected
        if self._is_source_first(context):
            ours, theirs = theirs, ours
        expected = self._records(context, documents, theirs, is_expected=True)
        self._require_usable(expected)
        actual = self._records(context, documents, ours, is_expected=False)
        found, wanted = actual.by_key.keys(), expected.by_key.keys()
        if not (found <= wanted or wanted <= found) and set(self.key).isdisjoint(self.exact):
            actual, expected = with_iso_dates(actual, expected), with_iso_dates(expected, actual)
            require_unique(expected)
        return self._compared(actual, expected)

    def _is_source_first(self, context: Context) -> bool:
        """Whether the first side is a file from the start, and the second one yet to be written.

        The agent's own records must not say which fields are compared, or it could drop them all.
        """
        first, second = _location(self.actual), _location(self.expected)
        if not (first and first.file and second) or second.root == "inputs":
            return False
        files = context.files(original=True)
        if not second.file:  # the answer may well report on a file that the agent wrote
            return first.file in files and first.file not in context.changes.paths
        return first.file in files and second.file not in files

    def _records(
        self, context: Context, documents: Documents, side: _Side, *, is_expected: bool
    ) -> Records:
        what = "the expected records" if is_expected else "the records"
        if location := _location(side):
            document, found = documents.find(location, original=is_expected)
            rows = rows_at(document, found, is_spread=location.rows is not None)
            if is_expected and location.file and not document.is_owners:
                context.note(f"{location.file} did not exist at the start, so it is not a source.")
        else:
            rows = list(call(side, context) if callable(side) else side)
            require_shallow(rows, what)
            document = documents.wrap(rows, what, is_owners=is_expected)
        return index(document, rows, self.key, document.name or what)

    def _require_usable(self, expected: Records) -> None:
        records, fault = expected.by_key.values(), None
        unknown = [n for n in self.fields if all(field(r, n) is MISSING for r in records)]
        require_unique(expected)
        if not records and not self.allow_empty:
            message = "No records are expected, so nothing is checked (see allow_empty=)."
            fault = Fault("no_rows", message)
        elif records and unknown:
            fault = Fault("record_invalid", f"No expected record has the field {unknown[0]!r}.")
        if fault:
            raise fault.blame(expected.document.is_owners)

    def _compared(self, actual: Records, expected: Records) -> Iterator[Refusal]:
        comparison = Comparison(actual.document, expected.document, self.tolerance, self.exact)
        missing: list[Key] = []
        differing: list[Key] = []
        places: list[str] = []
        lines: dict[bool, list[str]] = {False: [], True: []}  # without and with the expected values
        for n, (key, wanted) in enumerate(expected.by_key.items(), 1):
            record = actual.by_key.get(key)
            if record is None:
                missing.append(key)
                places.append(f"line {wanted.line}" if type(wanted) is Row else f"row {n}")
            elif key in actual.repeated:
                continue  # which of them to compare would depend on their order
            elif found := list(comparison.differences(record, wanted, self.fields)):
                differing.append(key)
                for reveal, said in lines.items() if len(differing) <= 5 else ():
                    fields = "; ".join(described(*one, reveal=reveal) for one in found[:3])
                    said.append(f"{key_name(key)}: {fields}")
        total = count(len(expected.by_key), "record")
        if missing:  # a key is a value to be found too, so the agent is told where to look
            head = f"Missing, {len(missing)} of {total}"
            told = f"{head}: {listing(places, 20)} of {expected.document.name or 'the answer'}."
            revealed = f"{head}: {key_listing(missing, 300)}."
            yield about_keys("records_missing", missing, _HINT, told, revealed)
        extra = [key for key in actual.by_key if key not in expected.by_key]
        for code, keys, head in (
            ("records_extra", extra, f"Not expected, {count(len(extra), 'record')}"),
            ("records_duplicated", list(actual.repeated), "Present more than once"),
        ):
            if keys:
                yield about_keys(code, keys, _HINT, f"{head}: {key_listing(keys, 300)}.")
        if differing:
            head = f"Different, {len(differing)} of {total}:\n"
            texts = (head + bulleted(said, 5, len(differing)) for said in lines.values())
            yield about_keys("records_differ", differing, _HINT, *texts)

    def _files(self) -> list[str | None]:
        places = map(_location, (self.actual, self.expected))
        return [self.file, *(place.file for place in places if place)]


def _is_given(side: _Side) -> bool:
    """Whether the owner supplies it, so that it cannot be the agent's work."""
    location = _location(side)
    return location.root == "inputs" if location else isinstance(side, tuple)


def _location(side: _Side) -> Location | None:
    return locate(side, whole_file=True) if isinstance(side, str) else None
