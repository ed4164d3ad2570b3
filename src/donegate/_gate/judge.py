"""One pass over a step's verifiers: their baselines, their refusals, and what they wrote."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import attrs

from donegate._common.errors import CannotVerify, ContractError
from donegate._common.text import clip, listing, scrub, scrub_data
from donegate._exec.control import Control, OutOfTime
from donegate._files.store import CannotKeep
from donegate._files.tree import Tree, difference
from donegate._gate import events, telemetry
from donegate._gate.calling import call, crashed, describe, refusals_of
from donegate._gate.context import Context
from donegate._gate.disputes import settled
from donegate._gate.verdict import Kind, Observation, Refusal, Verdict
from donegate._gate.verifier import Verifier
from donegate._gate.view import RunView, Trace

_MESSAGE_LIMIT = 4000


def take_baselines(step: int, verifiers: Mapping[str, Verifier], view: RunView) -> events.Opened:
    """Call each verifier's ``begin``. One that crashes is recorded, and can never pass."""
    import json

    baselines: dict[str, object] = {}
    errors, outputs = {}, {}
    traces: list[Trace] = []
    view.verifiers, view.baselines, view.test_runs = verifiers, baselines, []
    for name in _tests_first(verifiers):
        verifier = verifiers[name]
        if not hasattr(verifier, "begin"):
            continue
        context = Context(view, name)
        traces.append(context._trace)
        try:
            baseline = call(verifier.begin, context, view.control)
        except (ContractError, CannotKeep, CannotVerify):
            raise
        except (Exception, SystemExit) as error:
            telemetry.log_crash(f"{name}.begin", error, view.run_id)
            errors[name] = describe(error)
            continue
        try:
            baselines[name] = json.loads(json.dumps(baseline, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise ContractError(f"{name}.begin() must return JSON data: {error}") from error
    if view.workspace and not all(each.read_only for trace in traces for each in trace.all()):
        after = view.workspace.scan()
        written = {path for run in view.test_runs if not run.variant for path in run.written}
        outputs = view.workspace.baseline_outputs(view.scan, after, written)
        writes = view.workspace.writes(view.scan, after, view.scan.tree, {}, {})
        if not (writes.disturbed or writes.doubtful):  # or the tests ran on other content
            _remember_test_runs(view, after.tree)
    notes = [scrub(n) for t in traces if t.name in baselines for e in t.all() for n in e.notes]
    planned = [trace.name for trace in traces if trace.any("planned")]
    tree = difference(view.start, view.stages[-1].tree)
    return events.Opened(step, tree, baselines, errors, notes, outputs, planned)


class Judgement:
    """One pass over a step's verifiers. It finds refusals; the gate decides what they mean."""

    def __init__(self, verifiers: Mapping[str, Verifier], view: RunView) -> None:
        self._verifiers = verifiers
        self._view = view
        self._outputs = view.outputs  # as they were before
        self._traces: dict[str, Trace] = {}
        self.durations: dict[str, float] = {}  # seconds, by verifier
        self._disturbed: set[str] = set()
        self._outdated: set[str] = set()  # verifiers that looked before a command wrote
        view.verifiers, view.baselines, view.test_runs = verifiers, None, []

        final = [name for name, verifier in verifiers.items() if getattr(verifier, "final", False)]
        self._evaluate_all([name for name in _tests_first(verifiers) if name not in final])
        if view.is_claim and all(r.kind is Kind.NEEDS_REVIEW for r in self._found()):
            self._evaluate_all(final)
        self.refusals = tuple(self._found())
        if view.workspace and not os.access(view.workspace.root, os.R_OK | os.X_OK):
            self.refusals = (_signed(_no_workspace(view.workspace.root), "gate"),)
        self._shown = [each for trace in self._traces.values() for each in trace.shown()]
        notes = [note for trace in self._shown for note in trace.notes]
        if final and not view.is_claim:
            notes.append(f"Only a claim of done runs {listing(final)}.")
        self.notes = tuple(dict.fromkeys([*view.stages[-1].opened.notes, *map(scrub, notes)]))
        self.digest = view.digest()
        if not self._disturbed:
            _remember_test_runs(view, view.scan.tree)

    def with_receipt(self, verdict: Verdict) -> Verdict:
        """The verdict, with what the verifiers saw and what they did not check."""
        seen = _scrubbed(each for trace in self._shown for each in trace.seen)
        left = _scrubbed(each for trace in self._shown for each in trace.not_checked)
        return attrs.evolve(verdict, seen=seen, not_checked=left) if seen or left else verdict

    def evidence(self) -> list[events.Record]:
        """What is worth remembering: the files that checks wrote, and how commands fared."""
        records: list[events.Record] = []
        if self._view.outputs is not self._outputs:
            records.append(events.Wrote(difference(self._outputs, self._view.outputs)))
        for trace in (each for outer in self._traces.values() for each in outer.all()):
            name, passed = trace.name, not trace.refusals
            is_known = self.digest in self._view.runs.get(name, ())
            if trace.reads is None or (trace.recalled and is_known and passed):
                continue
            if not self._disturbed:
                notes, data = [scrub(note) for note in trace.notes], scrub_data(trace.data)
                receipt = _scrubbed(trace.seen), _scrubbed(trace.not_checked)
                ran = events.Ran(name, self.digest, passed, notes, trace.reads, *receipt, data)
                records.append(ran)
            elif is_known and not passed:
                records.append(events.Ran(name, self.digest, False, [], {}))
        return records

    def _evaluate_all(self, names: list[str]) -> None:
        for name in names:
            self._evaluate(name)
            if self._traces[name].any("ran") and self._settle():
                self._repeat_passes()
        if self._view.workspace and not all(map(self._is_accounted_for, names)) and self._settle():
            self._repeat_passes()
        for name in list(self._traces):
            if name in self._outdated:
                self._evaluate(name)

    def _repeat_passes(self) -> None:
        """What a check wrote may be input, so every command that passed must pass on that too."""
        view, fresh = self._view, self._view.fresh
        view.fresh = True  # the digest leaves that file out, so no remembered pass speaks for it
        view.test_runs = []
        for name, trace in list(self._traces.items()):
            if trace.any("ran", "recalled") and not (trace.refusals or self._disturbed):
                self._evaluate(name)
                self._settle()
        view.fresh = fresh

    def _is_accounted_for(self, name: str) -> bool:
        """Whether another scan could not show anything that this verifier did."""
        trace = self._traces[name]
        return trace.any("ran") or all(each.recalled or each.read_only for each in trace.all())

    def _evaluate(self, name: str) -> None:
        view, started = self._view, time.monotonic()
        with telemetry.span("verify", view.run_id, view.stages[-1].name, name) as span:
            self._call(name)
            seconds = time.monotonic() - started
            telemetry.report_refusals(span, self._traces[name].refusals, seconds)
        self.durations[name] = self.durations.get(name, 0) + seconds

    def _call(self, name: str) -> None:
        errors, control = self._view.stage_of(name).opened.errors, self._view.control
        verifier, context = self._verifiers[name], Context(self._view, name)
        trace = self._traces[name] = context._trace
        self._outdated.discard(name)
        try:
            control.checkpoint()
            if name in errors:
                trace.refusals = [crashed(name, f"could not take its baseline: {errors[name]}")]
            elif getattr(verifier, "needs_tests", False) and not self._have_tests_run():
                context.not_checked(name, "the tests did not run whole")
            else:
                trace.refusals = refusals_of(name, verifier, context, control)
        except OutOfTime:
            for each in trace.all():
                each.reads = None
            trace.refusals = [out_of_time(control, f"{name} had not finished")]

    def _have_tests_run(self) -> bool:
        """False only beside a refusal, so a verifier that is skipped lets nothing through."""
        whole = [run.command for run in self._view.test_runs if run.is_whole]
        return all(
            not self._traces[name].refusals or verifier.test_command in whole  # type: ignore[attr-defined]
            for name, verifier in self._verifiers.items()
            if getattr(verifier, "provides_tests", False) and name in self._traces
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
        self._disturbed.update(writes.disturbed)
        if view.scan.tree != before.tree:
            for name, trace in self._traces.items():
                if trace.any("looked") and not trace.any("ran", "recalled"):
                    self._outdated.add(name)
        return writes.doubtful

    def _found(self) -> list[Refusal]:
        traces = (self._traces[name] for name in self._verifiers if name in self._traces)
        found = [_signed(refusal, trace.name) for trace in traces for refusal in trace.refusals]
        if self._disturbed:
            paths = sorted(self._disturbed)
            refusal = Refusal(
                "changed_during_check",
                f"These files were written to while the checks ran: {listing(paths)}. "
                "What was checked may not be what is there now.",
                "Finish editing first, and do not let the code or the tests write to source files. "
                "If these are outputs, the owner can name them in ignore=.",
                details={"paths": paths[:100]},
            )
            found.append(_signed(refusal, "gate"))
        view = self._view
        return settled(found, self._verifiers, view.told, view.answer) if view.is_claim else found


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


def _tests_first(verifiers: Mapping[str, Verifier]) -> list[str]:
    return sorted(verifiers, key=lambda name: bool(getattr(verifiers[name], "needs_tests", False)))


def _remember_test_runs(view: RunView, tree: Tree) -> None:
    if view.workspace and view.test_runs:
        from donegate._code.suite.run_cache import remember  # slow to import, and seldom needed

        remember(view.workspace, tree, view.control, view.test_runs)


def _scrubbed(observations: Iterable[Observation]) -> tuple[Observation, ...]:
    return tuple(
        attrs.evolve(each, text=clip(scrub(each.text), 1000), details=scrub_data(each.details))
        for each in observations
    )


def _signed(refusal: Refusal, name: str) -> Refusal:
    message, hint = scrub_data([refusal.message, refusal.hint])
    return attrs.evolve(
        refusal,
        message=clip(message, _MESSAGE_LIMIT),
        hint=hint,
        verifier=refusal.verifier or name,
        details=scrub_data(refusal.details),
    )
