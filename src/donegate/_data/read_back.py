"""ReadBack: what the agent says it wrote can be read from the system it wrote to."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Any

import attrs

from donegate._common.arguments import as_seconds
from donegate._common.errors import ContractError, DoneGateError
from donegate._common.serial import fingerprint
from donegate._common.text import count
from donegate._data.documents import Document, Documents
from donegate._data.faults import Fault
from donegate._data.given import as_callback, as_given, is_from_the_answer, resolve
from donegate._data.inventory import (
    REMOVE,
    Snapshot,
    inventory,
    other_changes,
    snapshot,
    still_there,
    untouched,
)
from donegate._data.paths import locate
from donegate._data.polling import NOT_FOUND, Poll, read_failed
from donegate._data.reading import FLAG, Reading, as_names, as_tolerance, checked_by
from donegate._data.records import Key, Record, Records, key_listing
from donegate._data.stored import Expectation
from donegate._data.values import fields_of, is_list
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_WHAT = "what was read back"


def _as_expect(given: Any) -> Any:
    return as_given(given, "ReadBack: expect")


def _as_gone(given: Any) -> Any:
    return True if given is True else as_given(given, "ReadBack: gone")


@attrs.frozen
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

    read: Callable[..., Any] = attrs.field(validator=checked_by(as_callback))
    expect: Any = attrs.field(default=None, converter=_as_expect, hash=False, repr=False)
    timeout: float = attrs.field(default=10.0)
    key: tuple[str, ...] = attrs.field(default=(), converter=as_names, kw_only=True)
    interval: float = attrs.field(default=0.2, validator=checked_by(as_seconds), kw_only=True)
    tolerance: Decimal = attrs.field(default=Decimal(0), converter=as_tolerance, kw_only=True)
    exact: tuple[str, ...] = attrs.field(default=(), converter=as_names, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)
    gone: Any = attrs.field(default=None, converter=_as_gone, hash=False, repr=False, kw_only=True)
    nothing_else: bool = attrs.field(
        default=False, validator=FLAG, metadata={"unset": False}, kw_only=True
    )
    dayfirst: bool | None = attrs.field(default=None, validator=FLAG, kw_only=True)
    reveal: bool = attrs.field(default=False, validator=FLAG, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.timeout != 0:
            as_seconds(self.timeout, "ReadBack: timeout")
        if self.expect is None and self.gone is None and not self.nothing_else:
            raise ContractError("ReadBack needs expect, gone or nothing_else")
        if self.gone is True and (self.expect is not None or self.nothing_else):
            raise ContractError("ReadBack: with expect or nothing_else, gone must name the keys")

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
            if named := self._named(self.expect, documents, context):
                key = self._key if self.nothing_else else self.key
                expectation = Expectation(documents, *named, key, self.tolerance, self.exact)
            if self.gone is not True and (named := self._named(self.gone, documents, context)):
                gone = self._gone(*named)
        except Fault as fault:
            return self._worded([fault.refusal()])

        def judge(result: Any) -> list[Refusal]:
            try:
                return self._worded(self._judged(result, expectation, gone, context))
            except Fault as fault:
                return self._worded(read_failed(fault.veiled, fault.message))

        return Poll(self.read, context, judge, self.timeout, self.interval).run()

    def _named(
        self, given: Any, documents: Documents, context: Context
    ) -> tuple[Document, Any] | None:
        """The records that ``expect`` or ``gone`` names; None if it rightly names none."""
        if given is None:
            return None
        document, value = resolve(given, documents, context)
        if not (is_list(value) and not value and is_from_the_answer(given)):
            return document, value
        if self.nothing_else:  # which will show whether the answer is true
            context.saw("The answer names no record, so none was read back.")
            return None
        hint = "Name what you wrote. If you wrote nothing, give up and say why."
        raise Fault("no_rows", "The answer names no record, so nothing can be read back.", hint)

    def _gone(self, document: Document, value: Any) -> Records:
        rows = value if is_list(value) or fields_of(value) else [value]
        gone = inventory(rows, self._key, "the records to be gone", is_owners=document.is_owners)
        if not gone.by_key:
            fault = Fault("no_rows", "No record is named that must be gone, so nothing is checked.")
            raise fault.blame(document.is_owners)
        return gone

    def _judged(
        self, result: Any, expectation: Expectation | None, gone: Records | None, context: Context
    ) -> list[Refusal]:
        if result is NOT_FOUND and gone and len(gone.by_key) > 1:
            message = "A 404 does not say which records are gone: catch it for each, and give None."
            raise Fault("data_unreadable", message)
        result = None if result is NOT_FOUND else result
        refusals = expectation.refusals(result) if expectation else []
        if self.gone is True and result not in (None, False, [], (), {}, "[]"):
            refusals.append(Refusal("record_present", "The record is still there.", REMOVE))
        if not (gone or self.nothing_else):
            return refusals
        found = inventory(result, self._key, _WHAT)
        if gone:
            refusals += still_there(found, gone)
        if self.nothing_else:
            allowed: dict[Key, Record | None] = dict.fromkeys(gone.by_key if gone else ())
            allowed |= expectation.wanted if expectation else {}
            refusals += other_changes(context.baseline, found, allowed)
            if not refusals and (keys := untouched(context.baseline, found, allowed)):
                said = f"{count(len(keys), 'record')} already stood as expected at the start"
                context.saw(f"{said}: {key_listing(keys, 200)}", caveat=True)
        return refusals

    @property
    def _key(self) -> tuple[str, ...]:
        return self.key or ("id",)

    def _files(self) -> list[str | None]:
        paths = (given for given in (self.expect, self.gone) if isinstance(given, str))
        return [locate(path, whole_file=True).file for path in paths]
