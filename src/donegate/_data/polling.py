"""Reading a system again and again, until what is read will do or the time is up."""

from __future__ import annotations

import inspect
import time
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any

import attrs

from donegate._common.text import clip
from donegate._data.faults import discreet
from donegate._data.given import call, drained
from donegate._data.values import MISSING
from donegate._exec.control import Control, OutOfTime
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

NOT_FOUND: Any = object()  # what a reader gave if its server answered 404 or 410
_GRACE = 2.0  # seconds past the deadline for the last read to answer


@attrs.define
class Poll:
    """The reads of one check. ``judge`` gives the refusals for each, and the last one decides."""

    _reader: Callable[..., Any]
    _context: Context
    _judge: Callable[[Any], list[Refusal]]
    _timeout: float
    _interval: float
    _started: float = attrs.Factory(time.monotonic)
    _refusals: list[Refusal] = attrs.Factory(list)
    _was_last: bool = False
    _needs_this_thread: bool = False

    def run(self) -> list[Refusal] | Awaitable[list[Refusal]]:
        while True:
            try:
                result = self._read()
                if isinstance(result, Awaitable | AsyncIterable):
                    return self._go_on(result)  # on the caller's event loop, if it has one
                result = _body(result)
            except (Exception, OutOfTime) as error:
                if _is_bound_to_a_thread(error):  # perhaps to that of the caller's event loop
                    return self._go_on(MISSING)
                result = error
            if self._is_over(result):
                return self._refusals
            time.sleep(min(self._interval, self._left))

    def glance(self) -> None:
        """Show ``judge`` one read, if it succeeds.

        An async reader is left alone: its client may belong to a loop that does not run yet.
        """
        try:
            result = _body(self._read())
        except (Exception, OutOfTime) as error:
            result = error
        if inspect.iscoroutine(result):
            result.close()
        elif not isinstance(result, Awaitable | AsyncIterable):
            self._judged(result)

    async def _go_on(self, pending: Any) -> list[Refusal]:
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
                    result = _body(drained(result))
            except Exception as error:
                result = error
            if self._is_over(result):
                return self._refusals
            pending = MISSING
            await asyncio.sleep(min(self._interval, self._left))

    @property
    def _left(self) -> float:
        return max(self._started + self._timeout - time.monotonic(), 0)

    def _read(self) -> Any:
        """In a thread that can be left behind, unless the reader is bound to this one."""
        self._was_last = not self._left
        if not self._needs_this_thread:
            try:
                return Control(self._left + _GRACE).call(self._call)
            except Exception as error:
                if not _is_bound_to_a_thread(error):
                    raise
                self._needs_this_thread = True
        return self._call()

    def _call(self) -> Any:
        return drained(call(self._reader, self._context))

    def _is_over(self, result: Any) -> bool:
        self._refusals = self._judged(result)
        is_final = any(refusal.code == "record_duplicated" for refusal in self._refusals)
        overdue = time.monotonic() - self._started - self._timeout
        is_late = overdue > _GRACE / 2 or self._context.time_left < 0
        return not self._refusals or is_final or is_late or self._was_last

    def _judged(self, result: Any) -> list[Refusal]:
        if isinstance(result, BaseException) and _status(result) not in (404, 410):
            if isinstance(result, OutOfTime | TimeoutError) and not str(result):
                return read_failed("The reader did not answer in time.")
            cause = f"{type(result).__name__}: {clip(str(result), 300)}"
            return read_failed(f"The reader raised {cause}")
        return self._judge(NOT_FOUND if isinstance(result, BaseException) else result)


def _body(result: Any) -> Any:
    """The data in a response of requests or httpx; any other result as it is."""
    if not hasattr(result, "raise_for_status"):
        return result
    result.raise_for_status()
    return result.text


def _status(error: BaseException) -> Any:
    """The HTTP status, where urllib, aiohttp, requests, httpx and most API clients keep it."""
    holders = error, getattr(error, "response", None)
    found = (
        getattr(holder, name, None) for holder in holders for name in ("status_code", "status")
    )
    return next(filter(None, found), None)


def read_failed(cause: str, revealed: str = "") -> list[Refusal]:
    head = "Whether the write was stored is not known. "
    hint = "It may well be stored, so leave it as it is. Tell the operator that the read failed."
    full = head + (revealed or cause)
    return [discreet("read_failed", head + cause, full, hint, kind=Kind.UNVERIFIED)]


def _is_bound_to_a_thread(error: BaseException) -> bool:
    return "same thread" in str(error)  # as sqlite3 and Django say it
