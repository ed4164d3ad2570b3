"""Telling the host's ``on_event`` what happened. An observer has no say in the run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

from donegate._common.errors import ContractError
from donegate._exec.control import Cancelled, Control, OutOfTime, running_loop
from donegate._gate.events import Event
from donegate._gate.telemetry import log_crash

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

# Set inside an async observer. Events that it causes are told in the same place as its own.
_observing: ContextVar[Control | None] = ContextVar("donegate_observing", default=None)


class Observer:
    """A sync function is called at once. An async one gets one event after another, in order.

    The run does not wait for that until the call's end, when the observer may use the gate too.
    """

    def __init__(self, on_event: Callable[[Event], object]) -> None:
        if not callable(on_event):
            raise ContractError(f"on_event must be a function of the event, not {on_event!r}")
        self._on_event = on_event
        self._last: tuple[Future[None], AbstractEventLoop | None] | None = None

    def tell(self, event: Event) -> None:
        try:
            result = self._on_event(event)
            if isinstance(result, Awaitable):
                control = _observing.get() or Control.for_call()
                told = _await_in_order(self._pending(), result, event, control)
                self._last = control.start(told), control.loop
        except Exception as error:
            _log_crash(event, error)

    def finish(self, control: Control) -> None:
        """Wait until all has been told. What the call has no time for goes on without it."""
        while not _observing.get() and (pending := self._pending()):
            try:
                control.wait(pending)
            except (OutOfTime, Cancelled):
                return

    def _pending(self) -> Future[None] | None:
        """The last event in line, unless its loop cannot go on while this thread waits."""
        if self._last is None:
            return None
        future, loop = self._last
        is_stuck = loop is not None and (loop is running_loop() or not loop.is_running())
        return None if future.done() or is_stuck else future


async def _await_in_order(
    earlier: Future[None] | None, result: Awaitable[object], event: Event, control: Control
) -> None:
    import asyncio

    _observing.set(control)
    with suppress(asyncio.CancelledError):
        if earlier:
            await asyncio.wait([asyncio.wrap_future(earlier)])
        try:
            await result
        except Exception as error:
            _log_crash(event, error)


def _log_crash(event: Event, error: Exception) -> None:
    given = [event.data.get("answer"), event.data.get("inputs")]
    log_crash(f"on_event, on {event.type},", error, event.run_id, given)
