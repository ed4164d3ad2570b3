"""One call's deadline and cancellation, and the bridges between sync and async code."""

from __future__ import annotations

import contextvars
import math
import threading
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from donegate._model.arguments import as_seconds

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

T = TypeVar("T")
POLL = 0.02  # seconds between looks at the deadline and the cancellation flag


class OutOfTime(BaseException):
    """The call's deadline passed. Not an Exception, so that a verifier does not swallow it."""


class Cancelled(BaseException):
    """The caller stopped waiting."""


class Control:
    """Shared by all the work of one call to the gate, in whichever thread it runs."""

    def __init__(self, timeout: float | None = None) -> None:
        self.timeout = timeout if timeout is None else as_seconds(timeout, "timeout")
        self.deadline = math.inf if timeout is None else time.monotonic() + timeout
        self.cancelled = False
        self.loop: AbstractEventLoop | None = None  # the caller's, for async verifiers
        self.stoppers: set[Callable[[], None]] = set()  # each ends a running command

    def checkpoint(self) -> None:
        if self.cancelled:
            raise Cancelled
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def stop_commands(self) -> None:
        for stop in list(self.stoppers):
            stop()

    def call(self, function: Callable[[], T]) -> T:
        """Call users' code. If it outlasts the deadline or the caller, it is left behind."""
        if self.timeout is None and self.loop is None:
            return function()
        return self._wait(_in_thread(function))

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run users' async code: on the caller's event loop, or else on one of its own."""
        import asyncio

        async def watched() -> tuple[T | None, BaseException | None]:
            async def guarded() -> tuple[T | None, BaseException | None]:
                try:
                    return await coroutine, None
                except (SystemExit, asyncio.CancelledError) as error:  # these would end the loop
                    return None, RuntimeError(f"it raised {error!r}")

            task = asyncio.ensure_future(guarded())
            while not task.done():
                await asyncio.wait([task], timeout=POLL)
                if self.cancelled or time.monotonic() > self.deadline:
                    task.cancel()
            return task.result()

        if self.loop:
            value, error = self._wait(asyncio.run_coroutine_threadsafe(watched(), self.loop))
        else:
            value, error = self._wait(_in_thread(lambda: asyncio.run(watched())))
        self.checkpoint()
        if error:
            raise error
        return value  # type: ignore[return-value]

    def _wait(self, future: Future[T]) -> T:
        from concurrent.futures import wait

        try:
            while not wait([future], POLL).done:
                self.checkpoint()
        except BaseException as error:
            self.cancelled = self.cancelled or not isinstance(error, OutOfTime)
            self.stop_commands()
            raise
        return future.result()

    async def offload(self, function: Callable[[], T]) -> T:
        """Run the gate's blocking work off the event loop. Cancelling ends its commands."""
        import asyncio

        self.loop = self.loop or asyncio.get_running_loop()
        future = asyncio.wrap_future(_in_thread(function))
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            self.cancelled = True
            self.stop_commands()
            await asyncio.wait([future])  # so the interruption is on record when we return
            raise


def _in_thread(function: Callable[[], T]) -> Future[T]:
    """A thread each, not a pool: gates that wait on each other's workers would deadlock."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return future
