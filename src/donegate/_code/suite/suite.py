"""Judging a project's tests: the agent's version, and the original harness if that changed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import attrs

from donegate._checks.elsewhere import note_if_elsewhere
from donegate._code.runners.registry import ORIGINALS, may_configure, runner_of
from donegate._code.runners.report import FAILED, SKIPPED, XFAILED, Case
from donegate._code.suite.baseline import Baseline, looks_like_a_test
from donegate._code.suite.builds import builds_in
from donegate._code.suite.failed_first import failing_as_before, worth_trying
from donegate._code.suite.findings import Allowances, Findings
from donegate._code.suite.harness import Harness
from donegate._code.suite.matching import is_named
from donegate._code.suite.original import rewritten_tests, run_watched
from donegate._code.suite.receipt import write_receipt
from donegate._common.text import count, listing
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.runners.run import TestCommand
    from donegate._code.suite.test_runs import TestRun
    from donegate._files.variant import Variant
    from donegate._gate.context import Context


def take_baseline(context: Context, runner: TestCommand, added: Variant | None = None) -> Baseline:
    """Run the tests once, and keep the files that a later run may have to go back to."""
    files, scripts = context.files(), runner.scripts(context.origin, context.workspace).files
    context.keep([*scripts, *context.files(*ORIGINALS)])
    report = context.run_tests(runner, added, control=False).report
    baseline = Baseline.of(report, scripts, [*files, *(added.write if added else ())])
    runners = report.runners | ({"junit"} if runner.junit else set())  # also if nothing compiles
    context.keep([path for path in files if may_configure(runners, path)])
    context.keep([*baseline.harness, *baseline.test_side(files), *report.loaded])
    reads = sorted(report.loaded.difference(files))
    return attrs.evolve(baseline, reads=reads, builds=builds_in(context, report))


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
        context.remember()
        if refusals := self._still_failing():
            return refusals
        own = self._run(None)
        if self._runner.cache:
            note_if_elsewhere(context, self._runner.command, self._sign_of_elsewhere(own))
        harness = self._leave_edits_to_others(own)
        findings = self._findings(own, self._allowed)
        context.remember(reads=own.report.loaded, data=worth_trying(own, findings.failures))
        write_receipt(context, self._baseline.cases, own.report.cases, findings.tolerated)
        if refusals := findings.refusals():
            if harness.changed:
                context.note(
                    f"These changes bear on how the tests run: {listing(harness.changed)}."
                )
            return refusals
        if findings.tolerated:
            names = listing(case.id for case in findings.tolerated)
            context.note(f"{count(len(findings.tolerated), 'known failure')} remain: {names}.")
        if harness.edited_tests and not self._allowed.is_edited:
            context.note(f"Existing test files were changed: {listing(harness.edited_tests)}.")
        if self._has_original_tests() and (harness.changed or self._hides_tests(harness)):
            return self._under_original_harness(harness, own)
        return []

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
        judge = next((v for v in context.verifiers if hasattr(v, "test_edits")), None)
        if not (judge and context.changes and context.baseline_of(judge)):
            return Harness(context, self._baseline, own.report, self._may_change, own.written)
        edits = judge.test_edits(context)
        may_change = self._may_change + edits.reviewed
        harness = Harness(context, self._baseline, own.report, may_change, own.written)
        # With other settings for the runner, only an edit close to a test explains its absence.
        is_edited = partial(edits.accounts_for, indirectly=harness.new_tests >= {*harness.changed})
        self._allowed = attrs.evolve(self._allowed, is_edited=is_edited)
        return harness

    def _still_failing(self) -> list[Refusal]:
        context, runner = self._context, self._runner
        before = context.remembered
        if not before or context.fresh or self._allowed.reruns or runner.junit:
            return []
        run = context.run_tests(runner, only=before)
        if not (cases := failing_as_before(run, before)):
            return []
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
        runs = [run := self._run(harness.undone(tests_too=True))]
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
                runs.append(self._run(harness.undone(tests_too=False, keep=keep)))
                codes = [refusal.code for refusal in self._findings(runs[-1], allowed).refusals()]
        if not codes:
            written = {path for run in runs for path in run.written} - own.written
            tests = self._baseline.test_side(written).intersection(self._context.files())
            return rewritten_tests(tests.intersection(self._context.files(original=True)))
        self._context.control(runs[-1])
        names = (f"the tests in {p}" if p in harness.inline_tests else p for p in harness.changed)
        causes = "\n".join(refusal.message for refusal in refusals)
        causes += "".join(f"\n{p} changes {what}." for p, what in own.report.leftovers.items())
        hint = (
            "Make the code pass the original tests without those changes. "
            "If the task needs them, the owner can allow them with may_change=."
        )
        return [
            Refusal(
                "harness_changed",
                f"The tests pass only with your changes to {listing(names)}. "
                f"With those as they were:\n{causes}",
                hint,
                details={"paths": harness.changed[:200], "causes": [r.code for r in refusals]},
            )
        ]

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

    def _run(self, variant: Variant | None) -> TestRun:
        """Run the tests, and again while failures are all that is wrong and reruns are left."""
        run = first = run_watched(self._context, self._runner, self._baseline, variant)
        failed: list[str] = []
        for _ in range(self._allowed.reruns):
            findings = self._findings(run, self._allowed)
            if [refusal.code for refusal in findings.refusals()] != ["tests_failed"]:
                break
            failed += [case.id for case in findings.failures if not case.container]
            run = run_watched(self._context, self._runner, self._baseline, variant, fresh=True)
        results = {case.id: case.status for case in run.report.cases}
        if any(results.get(name) in (SKIPPED, XFAILED) for name in failed):
            return first  # to be skipped the second time is not to pass
        flaky = [*failed, *run.report.flaky]
        if names := [name for name in dict.fromkeys(flaky) if results.get(name) != FAILED]:
            self._context.note(f"Passed only on a rerun: {listing(names, 20)}.")
        elif run is not first and FAILED not in results.values():
            self._context.note("The tests passed only on a rerun.")
        return run

    def _findings(self, run: TestRun, allowed: Allowances) -> Findings:
        return Findings(self._context, self._runner, self._baseline, allowed, run)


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
