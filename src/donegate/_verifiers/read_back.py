"""ReadBack: what the agent says it wrote can be read from the system it wrote to."""

from __future__ import annotations

import inspect
import time
from collections.abc import (
    AsyncIterable,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    KeysView,
    ValuesView,
)
from decimal import Decimal
from typing import Any

import attrs

from donegate._data.amounts import as_decimal
from donegate._data.documents import Documents
from donegate._data.faults import Fault
from donegate._data.paths import as_path, locate
from donegate._data.stored import Expectation
from donegate._data.values import MISSING, fields_of, is_list
from donegate._engine.context import Context
from donegate._exec.control import Control, OutOfTime
from donegate._model.arguments import as_seconds, as_texts
from donegate._model.errors import ContractError
from donegate._model.serial import fingerprint
from donegate._model.text import clip
from donegate._model.verdict import Kind, Refusal
from donegate._verifiers.callbacks import as_callback, call
from donegate._verifiers.reading import Reading

_GRACE = 2.0  # seconds past the deadline for the last read to answer


@attrs.frozen(init=False)
class ReadBack(Reading):
    """``read`` returns a record with the values in ``expect``, within ``timeout`` seconds.

    ``read`` is sync or async, and is called every ``interval`` seconds. It returns a record, a
    list of them, or None. ``expect`` is a record, a list of records told apart by ``key``, a path
    such as ``"inputs.order"``, or a function. Functions take nothing, the context, or parameters
    named ``answer`` and ``inputs``. Fields named in ``exact`` are never read as amounts.
    """

    read: Callable[..., Any]
    expect: Any = attrs.field(hash=False, repr=False)
    timeout: float
    key: tuple[str, ...]
    interval: float
    tolerance: Decimal
    exact: tuple[str, ...]
    name: str | None

    def __init__(
        self,
        read: Callable[..., Any],
        expect: Any,
        timeout: float = 10.0,
        *,
        key: str | tuple[str, ...] | list[str] = (),
        interval: float = 0.2,
        tolerance: Decimal | float | str = 0,
        exact: str | Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        expect = _drained(expect)
        if isinstance(expect, str):
            as_path(expect, "ReadBack: expect", whole_file=True)
        elif callable(expect):
            as_callback(expect, "ReadBack: expect")
        elif not (expect if is_list(expect) else fields_of(expect)):
            raise ContractError(f"ReadBack: expect must name some values, and {expect!r} does not")
        self.__attrs_init__(
            as_callback(read, "ReadBack: read"),
            expect,
            0 if timeout == 0 else as_seconds(timeout, "ReadBack: timeout"),
            as_texts(key, "ReadBack: key"),
            as_seconds(interval, "ReadBack: interval"),
            as_decimal(tolerance, "ReadBack: tolerance"),
            as_texts(exact, "ReadBack: exact"),
            name,
        )

    @property
    def settings(self) -> dict[str, Any]:
        found = super().settings
        if not (isinstance(self.expect, str) or callable(self.expect)):
            found["expect"] = fingerprint(self.expect)  # it may be long, or personal
        return found

    def verify(self, context: Context) -> list[Refusal] | Awaitable[list[Refusal]]:
        try:
            watch = _Watch(self, context, self._expectation(context))
        except Fault as fault:
            return [fault.refusal()]
        while True:
            try:
                result = watch.read()
            except (Exception, OutOfTime) as error:
                if _is_bound_to_a_thread(error):  # perhaps to that of the caller's event loop
                    return watch.go_on(MISSING)
                watch.failed(error)
            else:
                if isinstance(result, Awaitable | AsyncIterable):
                    return watch.go_on(result)  # on the caller's event loop, if it has one
                watch.saw(result)
            if watch.is_over:
                return watch.refusals
            time.sleep(watch.pause)

    def _expectation(self, context: Context) -> Expectation:
        documents = Documents(context, names=self.key)
        if isinstance(self.expect, str):
            location = locate(self.expect, whole_file=True)
            document, found = documents.find(location)
            for item in found:
                if item.value is MISSING:
                    fault = Fault(
                        "data_unreadable", f"{document.place(item.trail)} {item.absence}."
                    )
                    raise fault.blame(document.is_owners)
            is_one = len(found) == 1 and not location.rows
            value = found[0].value if is_one else [item.value for item in found]
        else:
            value = _expected_by(self.expect, context) if callable(self.expect) else self.expect
            document = documents.wrap(value, "the expected values", is_owners=True)
        return Expectation(documents, document, value, self.key, self.tolerance, self.exact)

    def _files(self) -> list[str | None]:
        return [locate(self.expect, whole_file=True).file] if isinstance(self.expect, str) else []


def _expected_by(expect: Callable[..., Any], context: Context) -> Any:
    usage = "expect must return the expected values. It is no predicate, and gets no record"
    try:
        value = _drained(call(expect, context))
    except (TypeError, AttributeError) as error:
        if "Context" in str(error):  # it took the context for the record
            raise TypeError(f"{usage}: {error}") from error
        raise
    if isinstance(value, bool | Awaitable | Context):
        raise TypeError(f"{usage}: it gave {type(value).__name__}")
    return value


class _Watch:
    """The reads of one check. The last one decides."""

    def __init__(self, verifier: ReadBack, context: Context, expectation: Expectation) -> None:
        self.refusals: list[Refusal] = []
        self._verifier = verifier
        self._context = context
        self._expectation = expectation
        self._deadline = time.monotonic() + verifier.timeout
        self._was_last = False
        self._needs_this_thread = False

    @property
    def is_over(self) -> bool:
        is_final = any(refusal.code == "record_duplicated" for refusal in self.refusals)
        is_late = self._was_last or self._left < -_GRACE / 2 or self._context.time_left < 0
        return not self.refusals or is_final or is_late

    @property
    def pause(self) -> float:
        return max(min(self._verifier.interval, self._left), 0)

    @property
    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def read(self) -> Any:
        """In a thread that can be left behind, unless the reader is bound to this one."""
        self._was_last = self._left <= 0
        if not self._needs_this_thread:
            try:
                return Control(max(self._left, 0) + _GRACE).call(self._call)
            except Exception as error:
                if not _is_bound_to_a_thread(error):
                    raise
                self._needs_this_thread = True
        return self._call()

    def _call(self) -> Any:
        return _drained(call(self._verifier.read, self._context))

    async def go_on(self, pending: Any) -> list[Refusal]:
        import asyncio

        while True:
            try:
                async with asyncio.timeout(max(self._left, 0) + _GRACE):
                    if pending is MISSING:
                        self._was_last = self._left <= 0
                        pending = self._call()
                    result = await pending if inspect.isawaitable(pending) else pending
                    if isinstance(result, AsyncIterable):
                        result = [row async for row in result]
                    result = _drained(result)
            except Exception as error:
                self.failed(error)
            else:
                self.saw(result)
            if self.is_over:
                return self.refusals
            pending = MISSING
            await asyncio.sleep(self.pause)

    def saw(self, result: Any) -> None:
        try:
            self.refusals = self._expectation.refusals(result)
        except Fault as fault:
            self._unverified(fault.message)

    def failed(self, error: BaseException) -> None:
        if isinstance(error, OutOfTime | TimeoutError) and not str(error):
            self._unverified("The reader did not answer in time.")
        else:
            self._unverified(f"The reader raised {type(error).__name__}: {clip(str(error), 300)}")

    def _unverified(self, cause: str) -> None:
        message = f"Whether the write was stored is not known. {cause}"
        hint = (
            "It may well be stored, so leave it as it is. Tell the operator that the read failed."
        )
        self.refusals = [Refusal("read_failed", message, hint, kind=Kind.UNVERIFIED)]


def _is_bound_to_a_thread(error: BaseException) -> bool:
    return "same thread" in str(error)  # as sqlite3 and Django say it


def _drained(result: Any) -> Any:
    """A cursor, a generator or a set as a list."""
    if isinstance(result, set | frozenset):
        return sorted(result, key=repr)  # the same in every process
    is_stream = isinstance(result, Iterator | range | KeysView | ValuesView)
    return list(result) if is_stream else result
