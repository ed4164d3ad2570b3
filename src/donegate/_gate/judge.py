"""One pass over a step's verifiers: their baselines, their refusals, and what they wrote."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._common.errors import CannotVerify, ContractError, JournalError
from donegate._common.text import clip, listing, scrub, scrub_data
from donegate._exec.control import Control, OutOfTime
from donegate._files.tree import Tree, difference
from donegate._gate import events, telemetry
from donegate._gate.calling import call, crashed, describe, refusals_of
from donegate._gate.context import Context
from donegate._gate.disputes import settled
from donegate._gate.members import Members
from donegate._gate.refusals import signed
from donegate._gate.verdict import Kind, Observation, Refusal
from donegate._gate.view import RunView, Trace

_LONGEST_DIFF = 2400  # characters: with the task and the agent's reason, about one screen
_LONGEST_TASK = 500
_TASK_UNCHECKED = Observation(
    "whether the work does what the task asks: no challenge or held-out tests", "gate"
)


def take_baselines(step: int, verifiers: Mapping[str, Members], view: RunView) -> events.Opened:
    """Call each verifier's ``begin``. One that crashes is recorded, and can never pass."""
    baselines: dict[str, object] = {}
    errors = {}
    traces: list[Trace] = []
    view.start_pass(verifiers, baselines)
    for name in _tests_first(verifiers):
        begin = verifiers[name].begin
        if not begin:
            continue
        context = Context(view, name)
        traces.append(context._trace)
        try:
            baseline = call(begin, context, view.control)
        except (ContractError, JournalError, CannotVerify):
            raise
        except (Exception, SystemExit) as error:
            telemetry.log_crash(f"{name}.begin", error, view.run_id)
            errors[name] = describe(error)
            continue
        try:
            baselines[name] = json.loads(json.dumps(baseline, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise ContractError(f"{name}.begin() must return JSON data: {error}") from error
    is_read_only = all(each.read_only for trace in traces for each in trace.all())
    outputs = {} if is_read_only else _baseline_outputs(view)
    notes = [scrub(n) for t in traces if t.name in baselines for e in t.all() for n in e.notes]
    planned = [trace.name for trace in traces if trace.any("planned")]
    tree = difference(view.start, view.stages[-1].tree)
    return events.Opened(step, tree, baselines, errors, notes, outputs, planned)


def _baseline_outputs(view: RunView) -> Tree:
    """What taking the baselines wrote."""
    if not view.workspace:
        return {}
    after = view.workspace.scan()
    written = {path for run in view.test_runs if not run.variant for path in run.written}
    writes = view.workspace.writes(view.scan, after, view.scan.tree, {}, {})
    if not (writes.disturbed or writes.doubtful):  # or the tests ran on other content
        _remember_test_runs(view, after.tree)
    return view.workspace.baseline_outputs(view.scan, after, written)


@attrs.frozen(kw_only=True)
class Judgement:
    """What one pass found. The gate decides what it means."""

    refusals: tuple[Refusal, ...]
    notes: tuple[str, ...]
    seen: tuple[Observation, ...]
    not_checked: tuple[Observation, ...]
    durations: dict[str, float]  # seconds, by verifier
    digest: str  # of the content that was judged
    evidence: list[events.Record]  # the files that checks wrote, and how commands fared


def judge(verifiers: Mapping[str, Members], view: RunView) -> Judgement:
    """Call each verifier. A ``final`` one is called only on a claim that passed the others."""
    view.start_pass(verifiers)
    one = _Pass(view)
    final = [name for name, each in verifiers.items() if each.final]
    one.evaluate_all([name for name in _tests_first(verifiers) if name not in final])
    if view.is_claim and all(refusal.kind is Kind.NEEDS_REVIEW for refusal in one.refusals()):
        one.evaluate_all(final)
    shown = [each for trace in one.traces.values() for each in trace.shown()]
    notes, seen, not_checked = list(view.stages[-1].opened.notes), [], []
    for trace in shown:
        notes += trace.notes
        seen += trace.seen
        not_checked += trace.not_checked
    if final and not view.is_claim:
        notes.append(f"Only a claim of done runs {listing(final)}.")
    refusals, digest = _with_the_change(one.refusals(), view), view.digest()
    if not refusals and _leaves_task_unchecked(view):
        not_checked.append(_TASK_UNCHECKED)
    if not one.disturbed:
        _remember_test_runs(view, view.scan.tree)
    return Judgement(
        refusals=tuple(refusals),
        notes=tuple(dict.fromkeys(map(scrub, notes))),
        seen=_scrubbed(seen),
        not_checked=_scrubbed(not_checked),
        durations=one.durations,
        digest=digest,
        evidence=one.evidence(digest),
    )


def _leaves_task_unchecked(view: RunView) -> bool:
    """Tests that the agent could read, or wrote, do not show that code does what was asked."""
    members = view.verifiers.values()
    is_on_code = any(each.provides_tests for each in members) or bool(view.task and view.workspace)
    return view.is_claim and is_on_code and not any(each.checks_task for each in members)


def _with_the_change(refusals: list[Refusal], view: RunView) -> list[Refusal]:
    """A person who is to settle a dispute needs the task and the change."""
    if not refusals or refusals[0].code != "disputed":
        return refusals
    from donegate._gate.diffs import shown_changes  # seldom needed

    diff = shown_changes(Context(view, ""), limit=_LONGEST_DIFF) if view.workspace else ""
    task = f"The task: {clip(view.task, _LONGEST_TASK)}" if view.task else ""
    message = "\n".join(filter(None, [refusals[0].message, task, diff]))
    return [attrs.evolve(refusals[0], message=message), *refusals[1:]]


class _Pass:
    """The calls of one pass, and the scans between them that tell what commands wrote."""

    def __init__(self, view: RunView) -> None:
        self._verifiers = view.verifiers
        self._view = view
        self._outputs = view.outputs  # as they were before
        self._outdated: set[str] = set()  # verifiers that looked before a command wrote
        self.traces: dict[str, Trace] = {}
        self.durations: dict[str, float] = {}
        self.disturbed: set[str] = set()  # source files that were written to meanwhile

    def evidence(self, digest: str) -> list[events.Record]:
        records: list[events.Record] = []
        if self._view.outputs is not self._outputs:
            records.append(events.Wrote(difference(self._outputs, self._view.outputs)))
        for name, outer in self.traces.items():
            for trace in outer.all():
                ran = self._remembered(trace, digest, is_final=self._verifiers[name].final)
                if ran:
                    records.append(ran)
        return records

    def _remembered(self, trace: Trace, digest: str, *, is_final: bool) -> events.Ran | None:
        """What there is to record of a call that asked to be remembered."""
        name, passed = trace.name, not trace.refusals
        is_known = digest in self._view.runs.get(name, ())
        if trace.recalled and is_known and passed:
            return None
        data = scrub_data(trace.data)
        if trace.reads is not None and not self.disturbed:
            notes = [scrub(note) for note in trace.notes]
            receipt = _scrubbed(trace.seen), _scrubbed(trace.not_checked)
            return events.Ran(name, digest, passed, notes, trace.reads, *receipt, data)
        # The result is void. But what a final verifier drew, such as a challenge's tests, stands:
        # the agent could otherwise run out of time until it is lucky.
        if is_final and data is not None:
            return events.Ran(name, "", False, [], {}, data=data)
        if trace.reads is not None and is_known and not passed:
            return events.Ran(name, digest, False, [], {})
        return None

    def evaluate_all(self, names: list[str]) -> None:
        if not self.traces:
            self._gather_wishes()
        for name in names:
            self._evaluate(name)
            if self.traces[name].any("ran") and self._settle():
                self._repeat_passes()
        if self._view.workspace and not all(map(self._is_accounted_for, names)) and self._settle():
            self._repeat_passes()
        for name in list(self.traces):
            if name in self._outdated:
                self._evaluate(name)

    def _gather_wishes(self) -> None:
        """Ask what the one test run is to observe, before anything makes it."""
        view, watch = self._view, dict[str, object]()
        for name, each in self._verifiers.items():
            if each.observes:
                with suppress(Exception, OutOfTime):  # its verify meets the same trouble, and tells
                    watch |= call(each.observes, Context(view, name), view.control)
        view.watch = watch

    def _repeat_passes(self) -> None:
        """What a check wrote may be input, so every command that passed must pass on that too."""
        view, fresh = self._view, self._view.fresh
        view.fresh = True  # the digest leaves that file out, so no remembered pass speaks for it
        view.test_runs, view.computed = [], {}
        self._gather_wishes()
        for name, trace in list(self.traces.items()):
            if trace.any("ran", "recalled") and not (trace.refusals or self.disturbed):
                self._evaluate(name)
                self._settle()
        view.fresh = fresh

    def _is_accounted_for(self, name: str) -> bool:
        """Whether another scan could not show anything that this verifier did."""
        trace = self.traces[name]
        return trace.any("ran") or all(each.recalled or each.read_only for each in trace.all())

    def _evaluate(self, name: str) -> None:
        view, started = self._view, time.monotonic()
        with telemetry.span("verify", view.run_id, view.stages[-1].name, name) as span:
            self._call(name)
            seconds = time.monotonic() - started
            telemetry.report_refusals(span, self.traces[name].refusals, seconds)
        self.durations[name] = self.durations.get(name, 0) + seconds

    def _call(self, name: str) -> None:
        errors, control = self._view.stage_of(name).opened.errors, self._view.control
        members, context = self._verifiers[name], Context(self._view, name)
        trace = self.traces[name] = context._trace
        self._outdated.discard(name)
        try:
            control.checkpoint()
            if name in errors:
                trace.refusals = [crashed(name, f"could not take its baseline: {errors[name]}")]
            elif members.needs_tests and not self._have_tests_run():
                context.not_checked(name, "the tests did not run whole")
            else:
                trace.refusals = refusals_of(name, members.verifier.verify, context, control)
        except OutOfTime:
            for each in trace.all():
                each.reads = None
            trace.refusals = [out_of_time(control, f"{name} had not finished")]

    def _have_tests_run(self) -> bool:
        """False only beside a refusal, so a verifier that is skipped lets nothing through."""
        whole = [run.command for run in self._view.test_runs if run.is_whole]
        return all(
            not self.traces[name].refusals or each.verifier.test_command in whole
            for name, each in self._verifiers.items()
            if each.provides_tests and name in self.traces
        )

    def _settle(self) -> bool:
        """Scan again, and sort out what was written. True if a second run is called for."""
        view = self._view
        if not view.workspace:
            return False
        before, view.scan = view.scan, view.workspace.scan()
        usual: Tree = {}
        for stage in view.stages:
            usual |= stage.opened.outputs
        baseline = view.stages[-1].tree
        writes = view.workspace.writes(before, view.scan, baseline, view.outputs, usual)
        if writes.outputs:
            view.outputs = view.outputs | writes.outputs
        self.disturbed.update(writes.disturbed)
        if writes.disturbed:
            view.computed = {}
        if view.scan.tree != before.tree:
            for name, trace in self.traces.items():
                if trace.any("looked") and not trace.any("ran", "recalled"):
                    self._outdated.add(name)
        return writes.doubtful

    def refusals(self) -> list[Refusal]:
        view = self._view
        if view.workspace and not os.access(view.workspace.root, os.R_OK | os.X_OK):
            return [signed(_no_workspace(view.workspace.root), "gate")]
        traces = (self.traces[name] for name in self._verifiers if name in self.traces)
        found = [signed(refusal, trace.name) for trace in traces for refusal in trace.refusals]
        if self.disturbed:
            paths = sorted(self.disturbed)
            refusal = Refusal(
                "changed_during_check",
                f"These files were written to while the checks ran: {listing(paths)}. "
                "What was checked may not be what is there now.",
                "Finish editing first, and do not let the code or the tests write to source files. "
                "If these are outputs, the owner can name them in ignore=.",
                details={"paths": paths[:100]},
            )
            found.append(signed(refusal, "gate"))
        disputable = [name for name, each in self._verifiers.items() if each.disputable]
        return settled(found, disputable, view.told, view.answer) if view.is_claim else found


def out_of_time(control: Control, what: str) -> Refusal:
    return Refusal(
        "timeout",
        f"{what} when the time limit of {control.timeout:g} s ran out.",
        "Look for something that hangs. If the checks are only slow, the operator must allow "
        "more time.",
        kind=Kind.UNVERIFIED,
    )


def _no_workspace(root: Path) -> Refusal:
    message = f"The workspace {root} is gone, or cannot be read."
    return Refusal("workspace_missing", message, "Tell the operator.", kind=Kind.UNVERIFIED)


def _tests_first(verifiers: Mapping[str, Members]) -> list[str]:
    return sorted(verifiers, key=lambda name: bool(verifiers[name].needs_tests))


def _remember_test_runs(view: RunView, tree: Tree) -> None:
    for run in view.test_runs:
        run.remember(view, tree)


def _scrubbed(observations: Iterable[Observation]) -> tuple[Observation, ...]:
    return tuple(
        attrs.evolve(each, text=clip(scrub(each.text), 1000), details=scrub_data(each.details))
        for each in observations
    )
