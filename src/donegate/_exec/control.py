"""One call's deadline and cancellation, and the bridges between sync and async code.

The gate is sync code. An async call runs it in a thread, from which users' async code is sent
back to the caller's event loop.
"""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from donegate._common.arguments import as_seconds

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

T = TypeVar("T")
P = ParamSpec("P")
POLL = 0.02  # seconds between looks at the deadline and the cancellation flag
_GRACE = 0.25  # seconds
_THREADS_AT_ONCE = 4  # threads that an event loop starts or wakes before it attends to other things
_THREAD_NOTE = (
    "With timeout= or in an async call, a sync verifier runs in a thread of its own, so that it "
    "can be left behind. Open the connection inside the verifier, or allow other threads "
    "(sqlite3.connect(..., check_same_thread=False))."
)

_caller: ContextVar[Control | None] = ContextVar("donegate_caller", default=None)
_blocked: ContextVar[AbstractEventLoop | None] = ContextVar("donegate_blocked", default=None)
_this_thread = threading.local()


class OutOfTime(BaseException):
    """The call's deadline passed. Not an Exception, so that a verifier does not swallow it."""


class Cancelled(BaseException):
    """The caller stopped waiting."""


class _Ended(Exception):
    """Returned, not raised: a loop that shuts down prints what its cancelled tasks raise."""


class Control:
    """Shared by all the work of one call to the gate, in whichever thread it runs."""

    def __init__(self, timeout: float | None = None) -> None:
        self.timeout = timeout if timeout is None else as_seconds(timeout, "timeout")
        self.started = time.monotonic()
        self.deadline = math.inf if timeout is None else self.started + timeout
        self.cancelled = False
        self.loop: AbstractEventLoop | None = None  # the caller's, for users' async code
        self.stoppers: set[Callable[[], None]] = set()  # each ends a running command, or a wait

    @classmethod
    def for_call(cls, timeout: float | None = None) -> Control:
        """Inside ``offload`` it has that caller's event loop, and is cancelled with it."""
        control = cls(timeout)
        if caller := _caller.get():
            control.loop = caller.loop
            caller.stoppers.add(control.cancel)
            control.cancelled |= caller.cancelled
        return control

    def checkpoint(self) -> None:
        if self.cancelled:
            raise Cancelled
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def cancel(self) -> None:
        self.cancelled = True
        self.stop_commands()

    def stop_commands(self) -> None:
        for stop in list(self.stoppers):
            stop()

    def call(self, function: Callable[[], T]) -> T:
        """Call users' code. If it outlasts the deadline or the caller, it is left behind."""
        if self.timeout is None and self.loop is None:
            return function()
        outer = _blocked.set(running_loop() or _blocked.get())  # that loop waits for the function
        future = _in_thread(function)
        _blocked.reset(outer)
        try:
            return self.wait(future)
        except Cancelled:
            with suppress(TimeoutError):  # its commands are killed: let it reap them and clean up
                future.exception(_GRACE)
            raise
        except Exception as error:
            has_note = _THREAD_NOTE in getattr(error, "__notes__", ())
            if "thread" in str(error).lower() and not has_note:
                error.add_note(_THREAD_NOTE)
            raise

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run users' async code to its end. It is cancelled if the call ends first."""
        import asyncio

        async def stoppable() -> T | _Ended:
            task, loop = asyncio.current_task(), asyncio.get_running_loop()
            assert task

            def stop() -> None:
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(task.cancel)

            self.stoppers.add(stop)
            if self.cancelled or time.monotonic() > self.deadline:
                stop()
            try:
                return await coroutine
            except (SystemExit, asyncio.CancelledError) as error:  # these would end the loop
                return _Ended(error)
            finally:
                self.stoppers.discard(stop)

        try:
            result = self.wait(self.start(stoppable()))
        except Exception:
            self.checkpoint()  # in case it failed because it was stopped
            raise
        self.checkpoint()
        if isinstance(result, _Ended):
            raise RuntimeError(f"it raised {result.args[0]!r}") from result.args[0]
        return result

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Start async code on the caller's event loop, or else on one of its own."""
        import asyncio

        async def on_the_loop() -> T:
            _caller.set(None)  # a sync call made from here must not wait for this very loop
            try:
                return await coroutine
            finally:
                await _wait_for_thread_turn()

        if self.loop and self.loop is not _blocked.get():
            return asyncio.run_coroutine_threadsafe(on_the_loop(), self.loop)
        return _in_thread(lambda: asyncio.run(coroutine))

    def wait(self, future: Future[T]) -> T:
        """The result, unless the deadline or a cancellation comes first."""
        woken = threading.Event()
        future.add_done_callback(lambda _: woken.set())
        self.stoppers.add(woken.set)
        try:
            while not future.done():
                self.checkpoint()
                woken.wait(min(self.deadline - time.monotonic(), threading.TIMEOUT_MAX))
                woken.clear()
        except BaseException as error:
            self.cancelled = self.cancelled or not isinstance(error, OutOfTime)
            self.stop_commands()
            raise
        finally:
            self.stoppers.discard(woken.set)
        return future.result()


async def offload(function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> T:
    """Call sync code off the event loop. Cancelling ends the gate calls that it makes."""
    import asyncio

    caller = Control()
    caller.loop = asyncio.get_running_loop()

    def work() -> T:
        _caller.set(caller)
        return function(*arguments, **options)

    await _wait_for_thread_turn()
    future = asyncio.wrap_future(_in_thread(work))
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        caller.cancel()
        await asyncio.wait([future])  # so the interruption is on record when we return
        raise


def twin(method: Callable[P, T], *, within: bool = False) -> Callable[P, Coroutine[Any, Any, T]]:
    """A method's async twin: ``aclaim_done = twin(claim_done)``.

    One that is called ``within`` a call to the gate is ended with that, and not by itself.
    """

    @wraps(method)
    async def call(*arguments: P.args, **options: P.kwargs) -> T:
        import asyncio

        if within:
            return await asyncio.wrap_future(_in_thread(lambda: method(*arguments, **options)))
        return await offload(method, *arguments, **options)

    call.__name__ = f"a{method.__name__}"
    call.__qualname__ = method.__qualname__.removesuffix(method.__name__) + call.__name__
    call.__doc__ = f"``{method.__name__}``, without blocking the event loop."
    return call


def running_loop() -> AbstractEventLoop | None:
    """The event loop that a wait in this thread would block."""
    with suppress(KeyError, RuntimeError):
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
        return loop
    return None


async def _wait_for_thread_turn() -> None:
    """Wait for a turn to start or wake a thread.

    The event loop shares the interpreter with them, so a thousand at once would stall it.
    """
    import asyncio

    loop = asyncio.get_running_loop()
    if getattr(_this_thread, "loop", None) is not loop:
        _this_thread.loop, _this_thread.turns = loop, asyncio.Semaphore(_THREADS_AT_ONCE)
    async with _this_thread.turns:
        await asyncio.sleep(0)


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

    threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
    return future
