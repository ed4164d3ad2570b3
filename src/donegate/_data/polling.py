"""Reading a system again and again, until what is read will do or the time is up."""

from __future__ import annotations

import inspect
import time
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, TypeVar

import attrs

from donegate._common.text import clip
from donegate._data.faults import Fault, discreet
from donegate._data.given import call, drained
from donegate._data.values import MISSING
from donegate._exec.control import Control, OutOfTime
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

_T = TypeVar("_T")
_GRACE = 2.0  # seconds past the deadline for the last read to answer


@attrs.define
class Poll:
    """The reads of one check. ``judge`` gives the refusals for each, and the last one decides."""

    _reader: Callable[..., Any]
    _context: Context
    _judge: Callable[[Any], list[Refusal]]
    _timeout: float
    _interval: float
    _seeks_several: bool = False  # so a 404 cannot mean that each of them is not there
    _started: float = attrs.Factory(time.monotonic)
    _refusals: list[Refusal] = attrs.Factory(list)
    _was_last: bool = False
    _needs_this_thread: bool = False

    def run(self, finish: Callable[[list[Refusal]], _T]) -> _T | Awaitable[_T]:
        """What ``finish`` makes of the last refusals. An async reader makes that an awaitable."""
        while not _is_pending(result := self._read()):
            if self._is_over(result):
                return finish(self._refusals)
            time.sleep(min(self._interval, self._left))
        return self._go_on(result, finish)  # on the caller's event loop, if it has one

    def glance(self) -> None:
        """Show ``judge`` one read, if it succeeds.

        An async reader is left alone: its client may belong to a loop that does not run yet.
        """
        result = self._read()
        if inspect.iscoroutine(result):
            result.close()
        elif not _is_pending(result):
            self._is_over(result)

    async def _go_on(self, pending: Any, finish: Callable[[list[Refusal]], _T]) -> _T:
        import asyncio

        while True:
            try:
                async with asyncio.timeout(self._left + _GRACE):
                    if pending is MISSING:
                        self._was_last = not self._left
                        pending = self._call()
                    result = await pending if inspect.isawaitable(pending) else pending
                    if isinstance(result, AsyncIterable):
                        result = [row async for row in result]
                    result = _body(result)
            except Exception as error:
                result = error
            if self._is_over(result):
                return finish(self._refusals)
            pending = MISSING
            await asyncio.sleep(min(self._interval, self._left))

    @property
    def _left(self) -> float:
        return max(self._started + self._timeout - time.monotonic(), 0)

    def _read(self) -> Any:
        """What the reader gives or raises; ``MISSING`` if only the event loop's thread may ask.

        It runs in a thread that can be left behind, unless it is bound to this one.
        """
        self._was_last = not self._left
        try:
            if self._needs_this_thread:
                return self._call()
            return Control(self._left + _GRACE).call(self._call)
        except (Exception, OutOfTime) as error:
            if "same thread" not in str(error):  # as sqlite3 and Django say it
                return error
        if self._needs_this_thread:
            return MISSING
        self._needs_this_thread = True
        return self._read()

    def _call(self) -> Any:
        return _body(call(self._reader, self._context))

    def _is_over(self, result: Any) -> bool:
        try:
            self._refusals = self._judge(self._data_in(result))
        except Fault as fault:
            self._refusals = [_read_failed(fault)]
        is_final = any(refusal.code == "record_duplicated" for refusal in self._refusals)
        overdue = time.monotonic() - self._started - self._timeout
        is_late = overdue > _GRACE / 2 or self._context.time_left < 0
        return not self._refusals or is_final or is_late or self._was_last

    def _data_in(self, result: Any) -> Any:
        """None if a server says that it is not there. Any other error is a ``Fault``."""
        if not isinstance(result, BaseException):
            return result
        if isinstance(result, OutOfTime | TimeoutError) and not str(result):
            cause = "The reader did not answer in time."
        elif _status(result) not in (404, 410):
            cause = f"The reader raised {type(result).__name__}: {clip(str(result), 300)}"
        elif self._seeks_several:
            cause = "A 404 does not say which records are gone: catch it for each, and give None."
        else:
            return None
        raise Fault("read_failed", cause)


def _is_pending(result: Any) -> bool:
    return result is MISSING or isinstance(result, Awaitable | AsyncIterable)


def _body(result: Any) -> Any:
    """The data in a response of requests or httpx, or in a cursor."""
    if not hasattr(result, "raise_for_status"):
        return drained(result)
    result.raise_for_status()
    return result.text


def _status(error: BaseException) -> Any:
    """The HTTP status, where urllib, aiohttp, requests, httpx and most API clients keep it."""
    holders = error, getattr(error, "response", None)
    found = (getattr(one, name, None) for one in holders for name in ("status_code", "status"))
    return next(filter(None, found), None)


def _read_failed(fault: Fault) -> Refusal:
    head = "Whether the write was stored is not known. "
    hint = "It may well be stored, so leave it as it is. Tell the operator that the read failed."
    told, revealed = head + fault.veiled, head + fault.message
    return discreet("read_failed", told, revealed, hint, kind=Kind.UNVERIFIED)
