"""OriginalTests: the tests as they were at the start still pass."""

from __future__ import annotations

from typing import Any, Literal

import attrs

from donegate._checks.runs_command import as_ignore
from donegate._code.change.kept import question
from donegate._code.change.kept.edits import Edits
from donegate._code.change.kept.places import Places, keep_expectations
from donegate._code.layout import Layout
from donegate._code.runners.report import RunReport
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import MOST_IDS, Allowances, Findings
from donegate._code.suite.harness import Harness
from donegate._code.suite.original import rewritten_tests, run_put_back, take_baseline
from donegate._code.suite.runs_tests import RunsTests, as_known_failures, as_may_remove
from donegate._code.suite.set_up import untried_set_up
from donegate._common.arguments import as_flag
from donegate._common.text import listing
from donegate._files.patterns import matches
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal


@attrs.frozen
class OriginalTests(RunsTests):
    """The baseline's tests, under the baseline's harness, pass on the agent's code.

    For owners who let the agent edit test files: the edits stay in the workspace, and are undone
    in a scratch copy. The standard and the options are those of ``TestsPass``. With ``review``,
    an original test that fails and that the agent has edited goes to a person.
    """

    known_failures: tuple[str, ...] | Literal["baseline"] = attrs.field(
        default=(), converter=as_known_failures, kw_only=True
    )
    may_remove: tuple[str, ...] = attrs.field(default=(), converter=as_may_remove, kw_only=True)
    ignore: tuple[str, ...] = attrs.field(default=(), converter=as_ignore, kw_only=True)
    review: bool = attrs.field(default=False, kw_only=True, metadata={"unset": False})

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        as_flag(self.review, "OriginalTests: review")

    def begin(self, context: Context) -> dict[str, Any]:
        baseline = take_baseline(context, self.test_command)
        run = context.run_tests(self.test_command)
        outputs = sorted(baseline.test_side(run.written))
        found: dict[str, Any] = {"tests": baseline.to_data(), "outputs": outputs}
        if self.review:
            layout = Layout.of(context.files(), found["tests"])
            found["places"] = keep_expectations(context, layout, [run.report])
        return found

    def verify(self, context: Context) -> list[Refusal]:
        if self.recall(context) == "passed":
            return []
        context.remember()
        baseline, runner = Baseline(**context.baseline["tests"]), self.test_command
        known = () if isinstance(self.known_failures, str) else self.known_failures
        # A test that may be removed is put back like any other, and is then free to fail.
        allowed = Allowances(
            known + self.may_remove, self.known_failures == "baseline", (), self.may_remove
        )
        run = run_put_back(context, runner, baseline, self.may_change)
        harness = Harness(context, baseline, RunReport(), self.may_change)
        findings = Findings(context, runner, baseline, allowed, run)
        if refusals := findings.refusals():
            context.control(run)
            refusals = _with_review(context, findings) if self.review else refusals
        elif not (refusals := untried_set_up(harness, run)):
            context.saw("the tests as they were at the start pass too")
        written = baseline.test_side(run.written.intersection(context.files(original=True)))
        written.difference_update(baseline.harness, context.baseline["outputs"])
        refusals += rewritten_tests(path for path in written if not matches(self.ignore, path))
        context.remember(reads=run.report.loaded)
        return [_as_original(refusal) for refusal in refusals]


def _with_review(context: Context, findings: Findings) -> list[Refusal]:
    """The refusals, with the failures that the agent's edits answer put to a person."""
    layout = Layout.of(context.files(original=True), context.baseline["tests"])
    edits = Edits(Places(context, layout, **context.baseline["places"]))
    followed = sorted({edit.path for edit in edits.code.followed})
    changes = edits.changes + [edits.whole(path) for path in edits.grown + followed]
    edited = [case for case in findings.failures if case.container or edits.accounts_for(case)]
    if not (changes and edited):
        return findings.refusals()
    names = [case.id for case in edited]
    rest = attrs.evolve(findings, allowed=attrs.evolve(findings.allowed, excused=names)).refusals()
    follows = {"no_tests_passed"}
    if any(case.container for case in edited):
        follows.add("tests_incomplete")
    summary, details = question.ask(edits.places, changes)
    review = Refusal(
        "original_tests_failed",
        f"As they were at the start, these fail: {listing(names)}.\n{summary}",
        question.HINT,
        kind=Kind.NEEDS_REVIEW,
        details=details | {"tests": names[:MOST_IDS]},
    )
    return [*(refusal for refusal in rest if refusal.code not in follows), review]


def _as_original(refusal: Refusal) -> Refusal:
    if refusal.kind is not Kind.FIXABLE:
        return refusal
    return attrs.evolve(
        refusal,
        message=f"With the tests as they were at the start: {refusal.message}",
        hint=f"{refusal.hint} Editing the tests does not change this result.",
    )
