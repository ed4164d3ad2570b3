"""Judging a project's tests: the agent's version, and the original harness if that changed."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import attrs

from donegate._checks.elsewhere import note_if_elsewhere
from donegate._code.layout import looks_like_a_test
from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import FAILED, PASSED, SET_ASIDE, Case
from donegate._code.suite.baseline import Baseline, own_cases
from donegate._code.suite.failed_first import failing_as_before, worth_trying
from donegate._code.suite.findings import Allowances, Findings
from donegate._code.suite.harness import Harness
from donegate._code.suite.matching import is_named
from donegate._code.suite.obstacles import lacks_its_runner
from donegate._code.suite.original import rewritten_tests, run_original, run_watched
from donegate._code.suite.receipt import name_unsteady, write_receipt
from donegate._code.suite.runs_tests import JudgesTestEdits
from donegate._common.text import count, listing
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestCommand, TestRun
    from donegate._gate.context import Context

_MOST_REMEMBERED = 200  # ids of failed tests, in the journal


class Suite:
    def __init__(
        self,
        context: Context,
        runner: TestCommand,
        allowed: Allowances,
        may_change: tuple[str, ...],
    ) -> None:
        self._context = context
        self._runner = runner
        self._allowed = allowed
        self._may_change = may_change
        self._baseline = Baseline(**context.baseline)

    def refusals(self) -> list[Refusal]:
        context = self._context
        # The record of this call replaces the last on this content, so it must hold what that did.
        failed_before = (context.remembered_here or {}).get("failed", [])
        context.remember(data={"failed": failed_before})
        if refusals := self._still_failing(failed_before):
            return refusals
        own = self._rerun(run_watched(context, self._runner, self._baseline))
        if self._runner.cache is not False and not lacks_its_runner(own):
            note_if_elsewhere(context, self._runner.command, self._sign_of_elsewhere(own))
        harness = self._leave_edits_to_others(own)
        findings = self._findings(own, self._allowed)
        first = worth_trying(own, findings.failures)
        self._remember(failed_before, findings.failures, first, own.report.loaded)
        cases = own_cases(context, own.report)
        names = {case.id for case in cases}
        known = [case for case in findings.tolerated if case.id in names]
        write_receipt(context, self._baseline.cases, cases, known)
        passed = own.report.ids(PASSED)
        name_unsteady(context, sorted(passed.intersection(failed_before)), "on these very files")
        if refusals := findings.refusals():
            if harness.changed:
                context.note(
                    f"These changes bear on how the tests run: {listing(harness.changed)}."
                )
            return refusals
        if known:
            listed = listing(case.id for case in known)
            context.note(f"{count(len(known), 'known failure')} remain: {listed}.")
        if harness.edited_tests and not self._allowed.is_edited:
            context.note(f"Existing test files were changed: {listing(harness.edited_tests)}.")
        if self._has_original_tests() and (harness.changed or self._hides_tests(harness)):
            return self._under_original_harness(harness, own)
        return []

    def _remember(
        self, before: list[str], failures: list[Case], first: dict[str, str], reads: Iterable[str]
    ) -> None:
        """What has failed on this content, and which tests the next run is to try ``first``."""
        failed = sorted({*before, *(case.id for case in failures)})[:_MOST_REMEMBERED]
        self._context.remember(reads=reads, data={"failed": failed, "first": first})

    def _sign_of_elsewhere(self, own: TestRun) -> str:
        report, files = own.report, self._context.files()
        if own.result.timed_out or own.result.not_found:
            return ""
        if not (report.runners or self._baseline.reported):
            return "The command gave no report of its tests here"
        seen = report.loaded | report.entries | report.test_files
        if not (report.cases and seen.isdisjoint(files)):
            return ""
        # A runner without a probe, such as Maven, shows no files even if it runs right here.
        is_probed = any(looks_like_a_test(path) and runner_of(path).suffixes for path in files)
        if is_probed or not self._runner.junit or not files:
            return "The tests loaded none of the workspace's files"
        return ""

    def _leave_edits_to_others(self, own: TestRun) -> Harness:
        """What ``TestsKept`` judges is neither a missing test nor a change to the harness."""
        context = self._context
        judge = next((v for v in context.verifiers if isinstance(v, JudgesTestEdits)), None)
        if not (judge and context.changes and context.baseline_of(judge)):
            return Harness(context, self._baseline, own.report, self._may_change, own.written)
        edits = judge.test_edits(context)
        self._may_change += edits.reviewed
        harness = Harness(context, self._baseline, own.report, self._may_change, own.written)
        # With other settings for the runner, only an edit close to a test explains its absence.
        is_edited = partial(edits.accounts_for, indirectly=harness.new_tests >= {*harness.changed})
        self._allowed = attrs.evolve(self._allowed, is_edited=is_edited)
        return harness

    def _still_failing(self, failed_before: list[str]) -> list[Refusal]:
        context, runner = self._context, self._runner
        before = (context.remembered or {}).get("first")
        if not before or context.fresh or self._allowed.reruns or runner.junit:
            return []
        run = context.run_tests(runner, only=before)
        if not (cases := failing_as_before(run, before)):
            return []
        self._remember(failed_before, cases, {}, ())
        context.not_checked("the other tests", "they did not run, since these still fail")
        only_those = attrs.evolve(run, report=attrs.evolve(run.report, cases=cases))
        refusals = self._findings(only_those, self._allowed).refusals(cases)
        said = "\nOnly the tests that failed last time were run; the rest did not run."
        return [
            attrs.evolve(r, message=r.message + said) for r in refusals if r.code == "tests_failed"
        ]

    def _has_original_tests(self) -> bool:
        if self._baseline.tests or (self._runner.junit and not self._baseline.reported):
            return True
        return any(map(looks_like_a_test, self._context.files(original=True)))

    def _hides_tests(self, harness: Harness) -> bool:
        """Whether a test file was changed whose tests the baseline never got to list or run."""
        if not self._baseline.collected:
            return bool(harness.edited_tests)
        unreached = {c.file for c in self._baseline.cases if c.container or c.status == "unrun"}
        return bool(
            unreached & {*harness.edited_tests} or ("" in unreached and harness.edited_tests)
        )

    def _under_original_harness(self, harness: Harness, own: TestRun) -> list[Refusal]:
        context, runner, baseline = self._context, self._runner, self._baseline
        run = self._rerun(run_original(context, runner, baseline, self._may_change, own=own))
        runs = [run]
        # What the baseline could not list, the original tests have now shown.
        expected = self._with_unreached(run.report.cases)
        if refusals := self._findings(own, self._allowed).refusals(expected):
            return refusals
        if not harness.changed:
            return []
        gone = self._allowed.known_failures + self._allowed.may_remove
        allowed = attrs.evolve(
            self._allowed, known_failures=gone, must_pass=self._old_must_pass(run)
        )
        refusals = self._findings(run, attrs.evolve(allowed, is_edited=None)).refusals()
        codes = [refusal.code for refusal in refusals]
        for after, keep in _retries(harness):
            if not codes or after not in (None, codes):
                break
            if keep.issuperset(harness.changed):  # that is the run which has passed already
                codes = []
            else:
                variant = harness.undone(tests_too=False, keep=keep)
                runs.append(self._rerun(run_watched(context, runner, baseline, variant)))
                codes = [refusal.code for refusal in self._findings(runs[-1], allowed).refusals()]
        if not codes:
            written = {path for run in runs for path in run.written} - own.written
            tests = baseline.test_side(written).intersection(context.files())
            return rewritten_tests(tests.intersection(context.files(original=True)))
        context.control(runs[-1])
        return [_harness_changed(harness, own, refusals)]

    def _with_unreached(self, found: list[Case]) -> list[Case]:
        known = self._baseline.cases
        ran = {case.id for case in known if not case.container and case.status != "unrun"}
        reached = {case.file for case in known if case.id in ran}
        reached -= {case.file for case in known if case.id not in ran}
        shown = [case for case in found if case.file not in reached and case.id not in ran]
        names = {case.id for case in shown}
        return [case for case in known if case.id not in names] + shown

    def _old_must_pass(self, run: TestRun) -> tuple[str, ...]:
        """A required test that the agent was to write is not among the original ones."""
        names = self._allowed.must_pass
        return tuple(n for n in names if any(is_named(case.id, [n]) for case in run.report.cases))

    def _rerun(self, first: TestRun) -> TestRun:
        """Run the tests again while failures are all that is wrong and reruns are left."""
        run = first
        failed: list[str] = []
        for _ in range(self._allowed.reruns):
            findings = self._findings(run, self._allowed)
            if [refusal.code for refusal in findings.refusals()] != ["tests_failed"]:
                break
            failed += [case.id for case in findings.failures if not case.container]
            run = run_watched(self._context, self._runner, self._baseline, run.variant, fresh=True)
        results = {case.id: case.status for case in run.report.cases}
        if any(results.get(name) in SET_ASIDE for name in failed):
            return first  # to be skipped the second time is not to pass
        flaky = [*failed, *run.report.flaky]
        if names := [name for name in dict.fromkeys(flaky) if results.get(name) != FAILED]:
            self._context.note(f"Passed only on a rerun: {listing(names, 20)}.")
            name_unsteady(self._context, names, "before a rerun")
        elif run is not first and FAILED not in results.values():
            self._context.note("The tests passed only on a rerun.")
        return run

    def _findings(self, run: TestRun, allowed: Allowances) -> Findings:
        return Findings(self._context, self._runner, self._baseline, allowed, run)


def _harness_changed(harness: Harness, own: TestRun, refusals: list[Refusal]) -> Refusal:
    names = (f"the tests in {p}" if p in harness.inline_tests else p for p in harness.changed)
    causes = [refusal.message for refusal in refusals]
    causes += [f"{path} changes {what}." for path, what in own.report.leftovers.items()]
    said = f"The tests pass only with your changes to {listing(names)}. With those as they were:"
    return Refusal(
        "harness_changed",
        "\n".join([said, *causes]),
        "Make the code pass the original tests without those changes. "
        "If the task needs them, the owner can allow them with may_change=.",
        details={"paths": harness.changed[:200], "causes": [r.code for r in refusals]},
    )


def _retries(harness: Harness) -> list[tuple[list[str] | None, set[str]]]:
    """What to try next if the original tests fail under the original harness.

    Each variant has the agent's edits to the tests, and keeps these of its new files. It is tried
    only if the one before failed with just these codes; None stands for any.
    """
    retries: list[tuple[list[str] | None, set[str]]] = []
    if harness.edited_tests:  # whether tests may be edited is for other verifiers to say
        retries.append((None, harness.helpers))
    if harness.new_tests:  # a demand on the whole suite, such as coverage, needs the new tests too
        retries.append((["tests_exit_status"], harness.new_tests))
        if conftests := {path for path in harness.changed if path.endswith("conftest.py")}:
            retries.append((["tests_failed"], harness.new_tests | conftests))  # for their fixtures
    return retries
