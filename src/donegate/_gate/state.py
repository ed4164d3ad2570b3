"""A run's state, as a fold over its events."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, assert_never

import attrs

from donegate._common.errors import DoneGateError, JournalError
from donegate._common.serial import Payload, converter, unstructure
from donegate._exec.control import POLL, Control, running_loop
from donegate._files.tree import Tree, patched
from donegate._gate import events
from donegate._gate.calling import verifying
from donegate._gate.disputes import finding_of
from donegate._gate.observer import Observer
from donegate._gate.tools import Call, call_of
from donegate._gate.verdict import Kind, Outcome, Verdict

if TYPE_CHECKING:
    from donegate._gate.journal import Journal

_GOING_ON = (events.Claimed, events.Opened, events.Reopened, events.Restarted, events.Resumed)
_CALLS = (events.ToolCalled, events.ToolReturned, events.ToolFailed)
_ACTIONS = (*_CALLS, events.Tasked, events.Reopened, events.Resumed, events.Reviewed)
_PATIENCE = 0.25  # seconds for which a sync call may block the loop of the call that it waits for
_turns: dict[object, Control] = {}  # by run: the call of this process whose turn it is


class WouldBlock(DoneGateError):
    """A call cannot wait for the one that has the turn, since that one may be waiting for it."""


@attrs.frozen(slots=False, eq=False, repr=False)
class Stage:
    """A step that has opened: its name, the files as they were then, and its baselines."""

    name: str
    tree: Tree
    opened: events.Opened = events.Opened(0, {}, {}, {}, [], {})  # noqa: RUF009


class State:
    """Changed by ``apply`` and by nothing else."""

    begun: events.Begun
    inputs: Payload

    def __init__(self) -> None:
        self.count = 0
        self.active_at = 0.0  # the time of the last event
        self.outcome = Outcome.OPEN
        self.timed_out = False
        self.held_up = False  # the last claim's refusals are none that the agent can mend
        self.stages: tuple[Stage, ...] = ()  # the finished steps, then the open one
        self.results: tuple[Any, ...] = ()  # the finished steps' answers
        self.plan: events.Planned | None = None
        self.spent: dict[int, int] = {}  # claims, by step
        self.restarts = 0
        self.judging = False  # a claim is on record, and its verdict is not
        self.answer = Payload(None)  # the last claim's
        self.verdict: Verdict | None = None  # the last one that moved the run
        self.digest = ""  # of the content that the last claim was judged on
        self.answer_digest = ""  # as it was judged, if a person is to approve it
        self.review = ""  # what a person is asked to approve
        self.approved: set[str] = set()
        self.told: set[object] = set()  # the findings with which claims were refused
        self.runs: dict[str, dict[str, events.Ran]] = {}  # by verifier, then by digest
        self.outputs: Tree = {}
        self.task = ""
        self.calls: list[Call] = []
        self.call_ids: set[str] = set()
        self.actions = 0  # tool calls and new turns: all that may have changed what tests see
        self.has_called_since_claim = False
        self.lost_tree: JournalError | None = None  # why the baseline's tree is empty here

    @property
    def step(self) -> int:
        return len(self.stages) - 1

    def apply(self, record: events.Record, time: float) -> None:
        self.count, self.active_at = self.count + 1, time
        if isinstance(record, _GOING_ON):
            self.held_up = False
        if isinstance(record, _ACTIONS):
            self.actions += 1
        match record:
            case events.Claimed():
                self.outcome, self.judging, self.answer = Outcome.OPEN, True, record.answer
                self.has_called_since_claim = False
            case events.Judged():
                self.judging, self.digest, self.review = False, record.digest, record.review
                self.answer_digest = record.answer
                self.told.update(map(finding_of, record.verdict.refusals))
                self._conclude(record.verdict)
            case events.Reviewed():
                if record.verdict.accepted:
                    self.approved.add(self.review)
                self._conclude(record.verdict)
            case events.GaveUp() | events.TimedOut():
                self.timed_out = isinstance(record, events.TimedOut)
                self._conclude(record.verdict)
            case events.Resumed():
                self.outcome, self.timed_out = Outcome.OPEN, False
            case events.Reopened():
                self._reopen(record)
            case events.Ran():
                runs = self.runs.setdefault(record.verifier, {})
                runs.pop(record.digest, None)  # so that the latest stands last
                runs[record.digest] = record
            case events.Wrote():
                self.outputs = self.outputs | record.outputs
            case events.Begun():
                self.begun, self.inputs, self.task = record, record.inputs, record.task
            case events.Tasked():
                self.task = record.task
            case events.Opened():
                self._open(record)
            case events.Planned() | events.Amended():
                self._plan(record)
            case events.Restarted():
                self.stages, self.results, self.plan, self.runs = self.stages[:1], (), None, {}
                self.outcome, self.timed_out = Outcome.OPEN, False
                self.restarts += 1
            case events.Checked() | events.Restored() | events.Declined():
                pass
            case events.ToolCalled() | events.ToolReturned() | events.ToolFailed():
                self._note_call(record)
            case _:
                assert_never(record)

    def _plan(self, record: events.Planned | events.Amended) -> None:
        self.plan = events.Planned(record.values, record.digest)
        if isinstance(record, events.Amended) and record.reopened:
            self.runs = {}

    def _note_call(
        self, record: events.ToolCalled | events.ToolReturned | events.ToolFailed
    ) -> None:
        if isinstance(record, events.ToolCalled):
            self.has_called_since_claim |= not record.blocked
        else:
            self.has_called_since_claim = True
            self.calls.append(call_of(record))
            self.call_ids.update(filter(None, [record.id]))

    def _reopen(self, record: events.Reopened) -> None:
        self.timed_out, self.spent = False, {self.step: record.spent}
        if record.is_other_agent:  # which has heard no finding, and so disputes none
            self.told = set()
        if self.outcome not in (Outcome.ACCEPTED, Outcome.NEEDS_REVIEW):
            self.outcome = Outcome.OPEN
        if record.inputs:
            self.inputs, self.runs, self.approved = record.inputs, {}, set()

    def _open(self, opened: events.Opened) -> None:
        """The next step; or, after an amendment, one that had opened before."""
        step = self.begun.steps[opened.step]
        stage = Stage(step["name"], patched(self.begun.tree, opened.tree), opened)
        if opened.step > self.step:
            self.results += (self.answer.value,)
            self.outputs = self.outputs | opened.outputs
        self.results = self.results[: opened.step]
        self.stages = (*self.stages[: opened.step], stage)
        self.outcome = Outcome.OPEN
        held = step.get("held", {})
        earlier = {name for name, began in held.items() if began < opened.step}
        self.runs = {n: r for n, r in self.runs.items() if {n, n.partition("/")[0]} & earlier}

    def _conclude(self, verdict: Verdict) -> None:
        self.outcome, self.verdict = verdict.outcome, verdict
        kinds = {refusal.kind for refusal in verdict.refusals if refusal.code != "interrupted"}
        self.held_up = Kind.UNVERIFIED in kinds and Kind.FIXABLE not in kinds
        self.spent[self.step] = self.begun.steps[self.step]["max_claims"] - verdict.claims_left


def test_runs_among(baselines: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The test runs among a step's baselines. ``OriginalTests`` holds its run under ``tests``."""
    runs = {}
    for name, baseline in baselines.items():
        for found in (baseline, baseline.get("tests")) if isinstance(baseline, dict) else ():
            if isinstance(found, dict) and {"tests", "test_files", "reported"} <= found.keys():
                runs[name] = found
    return runs


class Log:
    """The events of one run, in memory or in a journal that other processes may share."""

    def __init__(
        self, journal: Journal | None, on_event: Callable[[events.Event], object] | None
    ) -> None:
        self.journal = journal
        self.state = State()
        self.run_id = os.urandom(16).hex()  # unless the journal has one
        self.observer = None if on_event is None else Observer(on_event)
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
