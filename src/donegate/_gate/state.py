"""A run's state, as a fold over its events."""

from __future__ import annotations

from typing import Any, assert_never

import attrs

from donegate._common.errors import JournalError
from donegate._common.serial import Payload
from donegate._files.tree import Tree, patched
from donegate._gate import events
from donegate._gate.disputes import finding_of
from donegate._gate.events import Call
from donegate._gate.verdict import Kind, Outcome, Verdict

_GOING_ON = (events.Claimed, events.Opened, events.Reopened, events.Restarted, events.Resumed)
_CALLS = (events.ToolCalled, events.ToolReturned, events.ToolFailed)
_ACTIONS = (*_CALLS, events.Tasked, events.Reopened, events.Resumed, events.Reviewed)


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
            ok = isinstance(record, events.ToolReturned)
            kept = Call(record.tool, record.arguments, record.result, ok, record.is_whole)
            self.calls.append(attrs.evolve(record.call or kept, step=record.step))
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
