"""The log of a run's events, in memory or in a journal, and whose turn it is to add to it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from donegate._common.errors import DoneGateError, JournalError
from donegate._common.serial import converter, unstructure
from donegate._exec.control import POLL, Control, running_loop
from donegate._gate import events
from donegate._gate.calling import verifying
from donegate._gate.state import State

if TYPE_CHECKING:
    from donegate._gate.journal import Journal
    from donegate._gate.observer import Observer

_PATIENCE = 0.25  # seconds for which a sync call may block the loop of the call that it waits for
_turns: dict[object, Control] = {}  # by run: the call of this process whose turn it is


class WouldBlock(DoneGateError):
    """A call cannot wait for the one that has the turn, since that one may be waiting for it."""


class Log:
    """The events of one run, in memory or in a journal that other processes may share."""

    def __init__(
        self, journal: Journal | None, on_event: Callable[[events.Event], object] | None
    ) -> None:
        self.journal = journal
        self.state = State()
        self.run_id = os.urandom(16).hex()  # unless the journal has one
        self.observer: Observer | None = None
        if on_event is not None:
            from donegate._gate import observer

            self.observer = observer.Observer(on_event)
        self._turn = threading.RLock()  # held for a whole check or claim
        self._fold = threading.RLock()  # held only while events are read or written
        self._failure: JournalError | None = None
        self._has_lock = False  # whether a turn of this process holds the journal's

    def refresh(self) -> State:
        """Fold in what other processes have recorded. Never waits for their claims."""
        if self.journal:
            with self._fold:
                if self._failure:
                    raise self._failure
                for event in self.journal.read():
                    self.replay(event, self.journal)
        return self.state

    def replay(self, event: events.Event, journal: Journal) -> None:
        data = event.data
        if event.type == "begun" and isinstance(data.get("tree"), str):
            try:
                data = data | {"tree": journal.tree(data)}
            except JournalError as error:
                data, self.state.lost_tree = data | {"tree": {}}, error
                if self.journal:  # a log without one only shows the events
                    self._failure = error
                    raise
        try:
            record: events.Record = converter().structure(data, events.TYPES[event.type])
            self.state.apply(record, event.time)
            self.run_id = event.run_id if event.seq == 0 else self.run_id
        except Exception as error:
            self._failure = JournalError(
                f"The journal {journal.path} has an event that this donegate cannot read: "
                f"{event.type!r} on line {event.seq + 1}."
            )
            raise self._failure from error

    @contextmanager
    def turn(self, control: Control) -> Iterator[State]:
        """The sole right to record events, among all threads and processes."""
        run, since = self.journal.path if self.journal else self, time.monotonic()
        if _turns.get(run, self) is verifying.get():
            raise WouldBlock("A verifier cannot move the run that it judges. Yield a Refusal.")

        def waiting() -> None:
            control.checkpoint()
            holder = _turns.get(run)
            if not (holder and holder.loop) or time.monotonic() - since < _PATIENCE:
                return
            if holder.loop.is_closed():  # nobody is left to hear its verdict
                holder.cancel()
            elif holder.loop is running_loop() or not holder.loop.is_running():
                raise WouldBlock(
                    "An async call has this run's turn, and its event loop cannot run while this "
                    "one waits. Await this call's async twin instead, such as gate.agive_up()."
                )

        while not self._turn.acquire(timeout=POLL):
            waiting()
        try:
            with self.journal.locked(waiting) if self.journal else nullcontext():
                is_outermost, self._has_lock = not self._has_lock, True
                if is_outermost:
                    _turns[run] = control
                try:
                    yield self.refresh()
                finally:
                    if is_outermost:
                        _turns.pop(run, None)
                        with self._fold:
                            self._has_lock = False
        finally:
            self._turn.release()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """The right to record events that decide nothing, even during another thread's turn."""
        while True:
            with self._fold:
                if self._has_lock or not self.journal:
                    self.refresh()
                    yield
                    return
            if self._turn.acquire(timeout=POLL):
                try:
                    with self.turn(Control.for_call()):
                        yield
                    return
                finally:
                    self._turn.release()

    def record(self, *records: events.Record) -> None:
        """Make events durable, then apply them, then tell the host."""
        published, now = [], time.time()
        with self._fold:
            if self.journal or self.observer:
                for seq, record in enumerate(records, self.state.count):
                    name = events.NAMES[type(record)]
                    published.append(events.Event(seq, now, name, unstructure(record), self.run_id))
            if self.journal:
                self.journal.append(published)
            for record in records:
                self.state.apply(record, now)
        if self.observer:
            for event in published:
                self.observer.tell(event)

    def wait_for_observer(self, control: Control) -> None:
        """Wait for an async observer. Call it outside the turn, which the observer may want."""
        if self.observer:
            self.observer.finish(control)
