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
from donegate._data import records
from donegate._data.documents import Documents
from donegate._data.faults import Fault
from donegate._data.given import as_callback, call, location_of
from donegate._data.paths import EVERY, Location, as_file, as_path, follow
from donegate._data.reading import (
    FLAG,
    MARK,
    NO_TOLERANCE,
    Reading,
    as_names,
    as_tolerance,
    as_workspace_file,
)
from donegate._data.records import Comparison, Records, about_keys, key_listing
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
        if (location := location_of(self.expected)) and location.file:
            context.keep([location.file])
        if self._is_source_first(context):
            context.keep(self._files())

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        documents = self._documents(context, self.key + self.fields)
        ours, theirs = self.actual, self.expected
        if self._is_source_first(context):
            ours, theirs = theirs, ours
        expected = self._records(context, documents, theirs, is_expected=True)
        self._require_usable(expected)
        actual = self._records(context, documents, ours, is_expected=False)
        found, wanted = actual.by_key.keys(), expected.by_key.keys()
        if not (found <= wanted or wanted <= found) and set(self.key).isdisjoint(self.exact):
            actual = records.with_iso_dates(actual, but=wanted)
            expected = records.with_iso_dates(expected, but=found)
            records.require_unique(expected)
        return self._compared(actual, expected)

    def _is_source_first(self, context: Context) -> bool:
        """Whether the first side is a file from the start, and the second one yet to be written.

        The agent's own records must not say which fields are compared, or it could drop them all.
        """
        first, second = self._locations()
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
        if location := location_of(side):
            document, found = documents.find(location, original=is_expected)
            rows = document.values(found) if location.rows or not found else found[0].value
            if type(rows) is not list:  # a table, which has totals to leave out, or one record
                rows = document.values(follow(found[0], (EVERY,)))
            if is_expected and location.file and not document.is_owners:
                context.note(f"{location.file} did not exist at the start, so it is not a source.")
        else:
            rows = list(call(side, context) if callable(side) else side)
            require_shallow(rows, what)
            document = documents.wrap(rows, what, is_owners=is_expected)
        return records.index(document, rows, self.key, document.name or what)

    def _require_usable(self, expected: Records) -> None:
        records.require_unique(expected)
        rows, is_owners = expected.by_key.values(), expected.document.is_owners
        if not rows and not self.allow_empty:
            message = "No records are expected, so nothing is checked (see allow_empty=)."
            raise Fault("no_rows", message).blame(is_owners)
        for name in self.fields:
            if rows and all(field(row, name) is MISSING for row in rows):
                message = f"No expected record has the field {name!r}."
                raise Fault("record_invalid", message).blame(is_owners)

    def _compared(self, actual: Records, expected: Records) -> Iterator[Refusal]:
        total = count(len(expected.by_key), "record")
        # A key is a value to be found too, so the agent is only told where to look.
        missing = {
            key: f"line {row.line}" if type(row) is Row else f"row {n}"
            for n, (key, row) in enumerate(expected.by_key.items(), 1)
            if key not in actual.by_key
        }
        if missing:
            head, source = f"Missing, {len(missing)} of {total}", expected.document.name
            told = f"{head}: {listing(missing.values(), 20)} of {source or 'the answer'}."
            revealed = f"{head}: {key_listing([*missing], 300)}."
            yield about_keys("records_missing", [*missing], _HINT, told, revealed)
        if extra := [key for key in actual.by_key if key not in expected.by_key]:
            told = f"Not expected, {count(len(extra), 'record')}: {key_listing(extra, 300)}."
            yield about_keys("records_extra", extra, _HINT, told)
        if repeated := list(actual.repeated):
            told = f"Present more than once: {key_listing(repeated, 300)}."
            yield about_keys("records_duplicated", repeated, _HINT, told)
        comparison = Comparison(actual.document, expected.document, self.tolerance, self.exact)
        if differing := comparison.between(actual, expected, self.fields):
            head = f"Different, {len(differing)} of {total}"
            yield records.about_differences("records_differ", head, differing, _HINT)

    def _locations(self) -> list[Location | None]:
        return [location_of(self.actual), location_of(self.expected)]


def _is_given(side: _Side) -> bool:
    """Whether the owner supplies it, so that it cannot be the agent's work."""
    location = location_of(side)
    return location.root == "inputs" if location else isinstance(side, tuple)
