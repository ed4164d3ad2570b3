"""ReadBack: what the agent says it wrote can be read from the system it wrote to."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

import attrs

from donegate._common.arguments import as_flag, as_seconds, as_texts
from donegate._common.errors import ContractError, DoneGateError
from donegate._common.serial import fingerprint
from donegate._data.amounts import as_decimal
from donegate._data.callbacks import as_callback, call
from donegate._data.documents import Document, Documents
from donegate._data.faults import Fault
from donegate._data.inventory import (
    REMOVE,
    Snapshot,
    inventory,
    other_changes,
    snapshot,
    still_there,
)
from donegate._data.paths import as_path, locate
from donegate._data.polling import NOT_FOUND, Poll, drained, read_failed
from donegate._data.reading import Reading, as_dayfirst
from donegate._data.records import Records, values_at
from donegate._data.stored import Expectation
from donegate._data.values import fields_of, is_list
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_WHAT = "what was read back"


@attrs.frozen(init=False)
class ReadBack(Reading):
    """``read`` returns a record with the values in ``expect``, within ``timeout`` seconds.

    ``read`` is sync or async, and is called every ``interval`` seconds. It returns a record, a
    list of them, or None. ``expect`` is a record, a list of records told apart by ``key``, a path
    such as ``"inputs.order"``, or a function. Functions take nothing, the context, or parameters
    named ``answer`` and ``inputs``. Fields named in ``exact`` are never read as amounts.

    ``gone`` gives, in the same forms, the keys or records that must not be there; True means that
    ``read`` must find nothing. With ``nothing_else``, all other records and fields must be as
    ``read`` gave them at the start. With ``reveal``, a refusal shows the values.
    """

    read: Callable[..., Any]
    expect: Any = attrs.field(hash=False, repr=False)
    timeout: float
    key: tuple[str, ...]
    interval: float
    tolerance: Decimal
    exact: tuple[str, ...]
    name: str | None
    gone: Any = attrs.field(hash=False, repr=False)
    nothing_else: bool = attrs.field(metadata={"unset": False})
    dayfirst: bool | None
    reveal: bool

    def __init__(
        self,
        read: Callable[..., Any],
        expect: Any = None,
        timeout: float = 10.0,
        *,
        key: str | tuple[str, ...] | list[str] = (),
        interval: float = 0.2,
        tolerance: Decimal | float | str = 0,
        exact: str | Iterable[str] = (),
        name: str | None = None,
        gone: Any = None,
        nothing_else: bool = False,
        dayfirst: bool | None = None,
        reveal: bool = False,
    ) -> None:
        if expect is None and gone is None and not nothing_else:
            raise ContractError("ReadBack needs expect, gone or nothing_else")
        if gone is True and (expect is not None or nothing_else):
            raise ContractError("ReadBack: with expect or nothing_else, gone must name the keys")
        self.__attrs_init__(
            as_callback(read, "ReadBack: read"),
            _as_records(expect, "ReadBack: expect"),
            0 if timeout == 0 else as_seconds(timeout, "ReadBack: timeout"),
            as_texts(key, "ReadBack: key"),
            as_seconds(interval, "ReadBack: interval"),
            as_decimal(tolerance, "ReadBack: tolerance"),
            as_texts(exact, "ReadBack: exact"),
            name,
            gone if gone is True else _as_records(gone, "ReadBack: gone"),
            as_flag(nothing_else, "ReadBack: nothing_else"),
            as_dayfirst(dayfirst, "ReadBack"),
            as_flag(reveal, "ReadBack: reveal"),
        )

    @property
    def settings(self) -> dict[str, Any]:
        found = super().settings
        for name, value in (("expect", self.expect), ("gone", self.gone)):
            if not (isinstance(value, str | bool | None) or callable(value)):
                found[name] = fingerprint(value)  # it may be long, or personal
        return found

    def begin(self, context: Context) -> Snapshot | Awaitable[Snapshot] | None:
        before: Snapshot = {}

        def keep(result: Any) -> list[Refusal]:
            before.update(
                snapshot(inventory(None if result is NOT_FOUND else result, self._key, _WHAT))
            )
            return []

        def kept(refusals: list[Refusal]) -> Snapshot:
            if refusals:
                raise DoneGateError(
                    f"The records could not be read at the start. {refusals[0].message}"
                )
            return before

        async def once_read(pending: Awaitable[list[Refusal]]) -> Snapshot:
            return kept(await pending)

        if not self.nothing_else:
            return None
        polled = Poll(self.read, context, keep, self.timeout, self.interval).run()
        return kept(polled) if isinstance(polled, list) else once_read(polled)

    def verify(self, context: Context) -> list[Refusal] | Awaitable[list[Refusal]]:
        documents = Documents(context, dayfirst=self.dayfirst, names=self.key)
        expectation = gone = None
        try:
            if self.expect is not None:
                document, value = _given(self.expect, documents, context)
                key = self._key if self.nothing_else else self.key
                expectation = Expectation(
                    documents, document, value, key, self.tolerance, self.exact
                )
            if self.gone is not None and self.gone is not True:
                gone = self._gone(*_given(self.gone, documents, context))
        except Fault as fault:
            return self._worded([fault.refusal()])

        def judge(result: Any) -> list[Refusal]:
            try:
                return self._worded(self._judged(result, expectation, gone, context.baseline))
            except Fault as fault:
                return self._worded(read_failed(fault.veiled, fault.message))

        return Poll(self.read, context, judge, self.timeout, self.interval).run()

    def _gone(self, document: Document, value: Any) -> Records:
        rows = value if is_list(value) or fields_of(value) else [value]
        gone = inventory(rows, self._key, "the records to be gone", is_owners=document.is_owners)
        if not gone.by_key:
            fault = Fault("no_rows", "No record is named that must be gone, so nothing is checked.")
            raise fault.blame(document.is_owners)
        return gone

    def _judged(
        self, result: Any, expectation: Expectation | None, gone: Records | None, before: Snapshot
    ) -> Iterator[Refusal]:
        if result is NOT_FOUND and gone and len(gone.by_key) > 1:
            message = "A 404 does not say which records are gone: catch it for each, and give None."
            raise Fault("data_unreadable", message)
        result = None if result is NOT_FOUND else result
        if expectation:
            yield from expectation.refusals(result)
        if self.gone is True and result not in (None, False, [], (), {}, "[]"):
            yield Refusal("record_present", "The record is still there.", REMOVE)
        if gone or self.nothing_else:
            found = inventory(result, self._key, _WHAT)
            if gone:
                yield from still_there(found, gone)
            if self.nothing_else:
                allowed = dict.fromkeys(gone.by_key if gone else ())
                yield from other_changes(
                    before, found, allowed | (expectation.wanted if expectation else {})
                )

    @property
    def _key(self) -> tuple[str, ...]:
        return self.key or ("id",)

    def _files(self) -> list[str | None]:
        paths = (given for given in (self.expect, self.gone) if isinstance(given, str))
        return [locate(path, whole_file=True).file for path in paths]


def _as_records(given: Any, what: str) -> Any:
    given = drained(given)
    if isinstance(given, str):
        as_path(given, what, whole_file=True)
    elif callable(given):
        as_callback(given, what)
    elif given is not None and not (given if is_list(given) else fields_of(given)):
        raise ContractError(f"{what} must name some values, and {given!r} does not")
    return given


def _given(given: Any, documents: Documents, context: Context) -> tuple[Document, Any]:
    """What a path leads to or a function returns; records as they are."""
    if not isinstance(given, str):
        value = _expected_by(given, context) if callable(given) else given
        return documents.wrap(value, "the expected values", is_owners=True), value
    location = locate(given, whole_file=True)
    document, found = documents.find(location)
    values = values_at(document, found)
    return document, values[0] if len(values) == 1 and not location.rows else values


def _expected_by(expect: Callable[..., Any], context: Context) -> Any:
    usage = "expect must return the expected values. It is no predicate, and gets no record"
    try:
        value = drained(call(expect, context))
    except (TypeError, AttributeError) as error:
        if "Context" in str(error):  # it took the context for the record
            raise TypeError(f"{usage}: {error}") from error
        raise
    if isinstance(value, bool | Awaitable | Context):
        raise TypeError(f"{usage}: it gave {type(value).__name__}")
    return value
