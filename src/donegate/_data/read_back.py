"""ReadBack: what the agent says it wrote can be read from the system it wrote to."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import attrs

from donegate._common.arguments import as_seconds
from donegate._common.errors import ContractError, DoneGateError
from donegate._common.serial import fingerprint
from donegate._common.text import count
from donegate._data import given, inventory
from donegate._data.documents import Document, Documents
from donegate._data.faults import Fault
from donegate._data.paths import Location
from donegate._data.polling import Poll
from donegate._data.reading import FLAG, NO_TOLERANCE, Reading, as_names, as_tolerance, checked_by
from donegate._data.records import Key, Record, about_keys, key_listing
from donegate._data.stored import NOT_THERE, Expectation
from donegate._data.values import fields_of, is_list
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_REMOVE = "Look it up in the system first: the removal may have been refused."


def _as_expect(value: Any) -> Any:
    return given.as_given(value, "ReadBack: expect")


def _as_gone(value: Any) -> Any:
    return True if value is True else given.as_given(value, "ReadBack: gone")


@attrs.frozen
class ReadBack(Reading):
    """``read`` returns a record with the values in ``expect``, within ``timeout`` seconds.

    ``read`` is sync or async, and is called every ``interval`` seconds. It returns a record, a
    list of them, or None. ``expect`` is a record, a list of records told apart by ``key``, a path
    such as ``"inputs.order"``, or a function. Functions take nothing, the context, or parameters
    named ``answer`` and ``inputs``. Fields named in ``exact`` are never read as amounts.
    A sync ``read`` that needs no answer is also tried at the start, to tell what was already so.

    ``gone`` gives, in the same forms, the keys or records that must not be there; True means that
    ``read`` must find nothing. With ``nothing_else``, all other records and fields must be as
    ``read`` gave them at the start. With ``reveal``, a refusal shows the values.
    """

    read: Callable[..., Any] = attrs.field(validator=checked_by(given.as_callback))
    expect: Any = attrs.field(default=None, converter=_as_expect, hash=False, repr=False)
    timeout: float = attrs.field(default=10.0)
    key: tuple[str, ...] = attrs.field(default=(), converter=as_names, kw_only=True)
    interval: float = attrs.field(default=0.2, validator=checked_by(as_seconds), kw_only=True)
    tolerance: Decimal = attrs.field(default=NO_TOLERANCE, converter=as_tolerance, kw_only=True)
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

    def begin(self, context: Context) -> Any:
        return self._snapshot(context) if self.nothing_else else self._glance(context)

    def _glance(self, context: Context) -> list[str] | None:
        """The rows at the start, or None. A reader need not work yet, so a failure is no fault."""
        before = None

        def keep(result: Any) -> list[Refusal]:
            nonlocal before
            with suppress(Exception):
                before = inventory.digests(result, self.key)
            return []

        if not given.is_from_the_answer(self.read):
            Poll(self.read, context, keep, 0, self.interval).glance()
        return before

    def _snapshot(self, context: Context) -> inventory.Snapshot | Awaitable[inventory.Snapshot]:
        before: inventory.Snapshot = {}

        def keep(result: Any) -> list[Refusal]:
            before.update(inventory.snapshot(inventory.of(result, self._key)))
            return []

        def kept(refusals: list[Refusal]) -> inventory.Snapshot:
            if refusals:
                cause = refusals[0].message
                raise DoneGateError(f"The records could not be read at the start. {cause}")
            return before

        return Poll(self.read, context, keep, self.timeout, self.interval).run(kept)

    def verify(self, context: Context) -> list[Refusal] | Awaitable[list[Refusal]]:
        documents = self._documents(context, self.key)
        expectation, gone = None, list[Key]()
        try:
            if named := self._named(self.expect, documents, context):
                expectation = Expectation(*named, self._key if self.nothing_else else self.key)
            if self.gone is not True and (named := self._named(self.gone, documents, context)):
                gone = self._gone(*named)
        except Fault as fault:
            return self._worded([fault.refusal()])
        judge = partial(self._judged, expectation=expectation, gone=gone, context=context)
        poll = Poll(self.read, context, judge, self.timeout, self.interval, len(gone) > 1)
        return poll.run(self._worded)

    def _named(
        self, option: Any, documents: Documents, context: Context
    ) -> tuple[Document, Any] | None:
        """The records that ``expect`` or ``gone`` names; None if it rightly names none."""
        if option is None:
            return None
        document, value = given.resolve(option, documents, context)
        if not (is_list(value) and not value and given.is_from_the_answer(option)):
            return document, value
        if context.baseline is None:  # else the rows at the start will show whether it is true
            raise _no_record_named()
        context.saw("The answer names no record to read back", caveat=not self.nothing_else)
        return None

    def _gone(self, document: Document, value: Any) -> list[Key]:
        rows = value if is_list(value) or fields_of(value) else [value]
        gone = inventory.of(rows, self._key, "the records to be gone", is_owners=document.is_owners)
        if not gone.by_key:
            fault = Fault("no_rows", "No record is named that must be gone, so nothing is checked.")
            raise fault.blame(document.is_owners)
        return list(gone.by_key)

    def _judged(
        self, result: Any, expectation: Expectation | None, gone: list[Key], context: Context
    ) -> list[Refusal]:
        refusals: list[Refusal] = []
        allowed: dict[Key, Record | None] = dict.fromkeys([""] if self.gone is True else gone)
        if expectation:
            refusals += expectation.refusals(result, self.tolerance, self.exact)
            allowed |= expectation.wanted.by_key
        if self.gone is True and inventory.parsed(result) not in NOT_THERE:
            refusals.append(Refusal("record_present", "The record is still there.", _REMOVE))
        if gone or self.nothing_else:
            found = inventory.of(result, self._key)
            if left := [key for key in gone if key in found.by_key]:
                message = f"Still there, {len(left)} of {len(gone)}: {key_listing(left)}."
                refusals.append(about_keys("record_present", left, _REMOVE, message))
            if self.nothing_else:
                before, now = context.baseline, inventory.snapshot(found)
                refusals += inventory.other_changes(before, now, allowed)
                return refusals or _already_so(inventory.untouched(before, now, allowed), context)
        return refusals or self._against_the_start(result, list(allowed), expectation, context)

    def _against_the_start(
        self, result: Any, keys: list[Key], expectation: Expectation | None, context: Context
    ) -> list[Refusal]:
        """Name the records that are not the agent's doing. If it names none, none may differ."""
        if context.baseline is None:
            context.not_checked("whether it was so before the run", "nothing was read then")
            return []
        if context.baseline == inventory.digests(result, self.key):
            return _already_so(keys, context)
        if not keys:
            return [_no_record_named().refusal()]
        rows, old = expectation.found if expectation else {}, set(context.baseline)
        stood = [key for key in keys if key in rows and inventory.digest(rows[key]) in old]
        return _already_so(stood, context)

    @property
    def _key(self) -> tuple[str, ...]:
        return self.key or ("id",)

    def _locations(self) -> list[Location | None]:
        return [given.location_of(self.expect), given.location_of(self.gone)]


def _no_record_named() -> Fault:
    hint = "Name what you wrote. If you wrote nothing, give up and say why."
    return Fault("no_rows", "The answer names no record, so nothing can be read back.", hint)


def _already_so(keys: list[Key], context: Context) -> list[Refusal]:
    """A caveat, and no refusal: a task may be done before it is begun."""
    if keys:
        said = f"{count(len(keys), 'record')} already stood as expected at the start"
        context.saw(f"{said}: {key_listing(keys, 200)}".removesuffix(": "), caveat=True)
    return []
