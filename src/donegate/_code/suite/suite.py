"""Judging a project's tests: the agent's version, and the original harness if that changed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs

from donegate._checks.elsewhere import note_if_elsewhere
from donegate._code.layout import looks_like_a_test
from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import FAILED, PASSED, SET_ASIDE, UNRUN, Case
from donegate._code.suite.authorship import Sources
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import MOST_IDS, Allowances, Findings
from donegate._code.suite.harness import Harness
from donegate._code.suite.matching import is_named
from donegate._code.suite.obstacles import lacks_its_runner
from donegate._code.suite.original import rewritten_tests, run_put_back
from donegate._code.suite.receipt import name_unsteady, write_receipt
from donegate._code.suite.set_up import untried_set_up
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._common.serial import fingerprint
from donegate._common.text import listing
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.members import members_of
from donegate._gate.verdict import Refusal

_MOST_TRIED_FIRST = 20
_VARYING = r"0x[0-9a-f]+|(?<=\w):\d+|line \d+|pytest-\d+|\d+(?:\.\d+)? ?m?s\b"  # in a message


@attrs.define
class Suite:
    """One check of one test command."""

    context: Context
    command: TestCommand
    baseline: Baseline
    allowed: Allowances
    may_change: tuple[str, ...]

    def refusals(self) -> list[Refusal]:
        context = self.context
        # The record of this call replaces the last on this content, so it must hold what that did.
        failed_before = (context.remembered_here or {}).get("failed", [])
        self._remember(failed_before)
        if refusals := self._still_failing(failed_before):
            return refusals
        own = self._with_reruns(self._run())
        if self.command.cache is not False and not lacks_its_runner(own):
            note_if_elsewhere(context, self.command.command, self._sign_of_elsewhere(own))
        harness = self._leave_edits_to_others(own)
        findings = self._findings(own)
        self._remember(failed_before, findings.failures, own)
        known = write_receipt(context, self.baseline, own.report, findings.tolerated)
        passed = own.report.ids(PASSED)
        name_unsteady(context, sorted(passed.intersection(failed_before)), "on these very files")
        if refusals := findings.refusals():
            if changed := listing(harness.changed):
                context.note(f"These changes bear on how the tests run: {changed}.")
            return refusals
        if known:
            context.note(f"Known failures that remain: {listing(known)}.")
        if harness.edited_tests and not self.allowed.is_edited:
            context.note(f"Existing test files were changed: {listing(harness.edited_tests)}.")
        if (harness.changed or self._hides_tests(harness)) and self._has_original_tests():
            return self._under_original_harness(harness, own)
        return []

    def _remember(
        self, before: list[str], failures: Sequence[Case] = (), whole: TestRun | None = None
    ) -> None:
        """What has failed on this content. After a ``whole`` run, also what to try first."""
        failed = sorted({*before, *(case.id for case in failures)})[:MOST_IDS]
        tests = [case for case in failures if not case.container][:_MOST_TRIED_FIRST]
        saves_time = whole and not whole.result.timed_out and len(tests) < len(whole.report.cases)
        first = {case.id: _manner(case) for case in tests} if saves_time else {}
        reads = whole.report.loaded if whole else ()
        self.context.remember(reads=reads, data={"failed": failed, "first": first})

    def _still_failing(self, failed_before: list[str]) -> list[Refusal]:
        """Run last time's failures first, so that a claim on unmended work is refused cheaply.

        A test may fail alone that passes after the others. So this refuses only a test that fails
        just as it did in the last whole run, and the run after it is whole again.
        """
        context = self.context
        before = (context.remembered or {}).get("first")
        if not before or context.fresh or self.allowed.reruns or self.command.junit:
            return []
        run = context.run_tests(self.command, only=before)
        cases = [case for case in run.report.failures if before.get(case.id) == _manner(case)]
        if not cases:
            return []
        self._remember(failed_before, cases)
        context.not_checked("the other tests", "they did not run, since these still fail")
        only_those = attrs.evolve(run, report=attrs.evolve(run.report, cases=cases))
        said = "\nOnly the tests that failed last time were run; the rest did not run."
        refusals = self._findings(only_those).failed()
        return [attrs.evolve(refusal, message=refusal.message + said) for refusal in refusals]

    def _sign_of_elsewhere(self, own: TestRun) -> str:
        report, files = own.report, self.context.files()
        if own.result.timed_out:
            return ""
        if not (report.runners or self.baseline.reported):
            return "The command gave no report of its tests here"
        # A runner without a probe, such as Maven, shows no files even if it runs right here.
        is_probed = any(looks_like_a_test(path) and runner_of(path).suffixes for path in files)
        would_show = is_probed or not self.command.junit or not files
        seen = report.loaded | report.entries | report.test_files
        if report.cases and would_show and seen.isdisjoint(files):
            return "The tests loaded none of the workspace's files"
        return ""

    def _leave_edits_to_others(self, own: TestRun) -> Harness:
        """What ``TestsKept`` judges is neither a missing test nor a change to the harness."""
        context = self.context
        judges = (each for each in map(members_of, context.verifiers) if each.test_edits)
        judge = next((each for each in judges if context.baseline_of(each.verifier)), None)
        if not (judge and judge.test_edits and context.changes):
            return Harness(context, self.baseline, own.report, self.may_change, own.written)
        edits = judge.test_edits(context)
        self.may_change += edits.reviewed
        harness = Harness(context, self.baseline, own.report, self.may_change, own.written)
        # With other settings for the runner, only an edit close to a test explains its absence.
        is_edited = partial(edits.accounts_for, indirectly=harness.new_tests >= {*harness.changed})
        self.allowed = attrs.evolve(self.allowed, is_edited=is_edited)
        return harness

    def _has_original_tests(self) -> bool:
        if self.baseline.tests or (self.command.junit and not self.baseline.reported):
            return True
        return any(map(looks_like_a_test, self.context.files(original=True)))

    def _hides_tests(self, harness: Harness) -> bool:
        """Whether a test file was changed whose tests the baseline never got to list or run."""
        unreached = {case.file for case in self.baseline.cases if not _has_run(case)}
        is_unknown = not self.baseline.collected or "" in unreached
        return any(is_unknown or path in unreached for path in harness.edited_tests)

    def _under_original_harness(self, harness: Harness, own: TestRun) -> list[Refusal]:
        context, baseline = self.context, self.baseline
        run = run_put_back(context, self.command, baseline, self.may_change, own=own)
        if untried := untried_set_up(harness, run):
            return untried
        run = self._with_reruns(run)
        # What the baseline could not list, the original tests have now shown.
        refusals = self._findings(own).refusals(self._with_unreached(run.report.cases))
        if refusals or not harness.changed:
            return refusals
        # A required test that the agent was to write is not among the original ones.
        old = [n for n in self.allowed.must_pass if any(is_named(t, [n]) for t in run.tests)]
        gone = self.allowed.known_failures + self.allowed.may_remove
        allowed = attrs.evolve(self.allowed, known_failures=gone, must_pass=tuple(old))
        first = refusals = self._findings(run, attrs.evolve(allowed, is_edited=None)).refusals()
        written = set(run.written)
        for after, keep in _retries(harness):
            if not refusals or after not in (None, [refusal.code for refusal in refusals]):
                break
            if keep.issuperset(harness.changed):  # that is the run which has passed already
                refusals = []
            else:
                variant = harness.undone(tests_too=False, keep=keep)
                run = self._with_reruns(self._run(variant, confined=run.confined))
                refusals = self._findings(run, allowed).refusals()
                written |= run.written
        if refusals:
            context.control(run)
            return [_harness_changed(harness, own, first)]
        tests = baseline.test_side(written - own.written)
        return rewritten_tests(tests.intersection(context.files(), context.files(original=True)))

    def _with_unreached(self, found: list[Case]) -> list[Case]:
        known = self.baseline.cases
        ran = {case.id for case in known if _has_run(case)}
        reached = {case.file for case in known if case.id in ran}
        reached -= {case.file for case in known if case.id not in ran}
        shown = [case for case in found if case.file not in reached and case.id not in ran]
        names = {case.id for case in shown}
        return [case for case in known if case.id not in names] + shown

    def _with_reruns(self, first: TestRun) -> TestRun:
        """Run the tests again while failures are all that is wrong and reruns are left."""
        run = first
        failed: list[str] = []
        for _ in range(self.allowed.reruns):
            findings = self._findings(run)
            if [refusal.code for refusal in findings.refusals()] != ["tests_failed"]:
                break
            failed += [case.id for case in findings.failures if not case.container]
            run = self._run(run.variant, confined=run.confined, fresh=True)
        if not run.report.ids(*SET_ASIDE).isdisjoint(failed):
            return first  # to be skipped the second time is not to pass
        failing = run.report.ids(FAILED)
        if names := [n for n in dict.fromkeys([*failed, *run.report.flaky]) if n not in failing]:
            self.context.note(f"Passed only on a rerun: {listing(names, 20)}.")
            name_unsteady(self.context, names, "before a rerun")
        elif run is not first and not failing:
            self.context.note("The tests passed only on a rerun.")
        return run

    def _run(self, variant: Variant | None = None, **options: Any) -> TestRun:
        """A run in which the probe looks for rigging in the changed code, not yet controlled."""
        watch = Sources(self.context, self.baseline, variant).watch
        return self.context.run_tests(self.command, variant, watch=watch, control=False, **options)

    def _findings(self, run: TestRun, allowed: Allowances | None = None) -> Findings:
        return Findings(self.context, self.command, self.baseline, allowed or self.allowed, run)


def _has_run(case: Case) -> bool:
    return not case.container and case.status != UNRUN


def _manner(case: Case) -> str:
    """A digest of how it failed."""
    return fingerprint([case.exception, re.sub(_VARYING, "", case.message)])[:16]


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
        details={"paths": harness.changed[:MOST_IDS], "causes": [r.code for r in refusals]},
    )


def _retries(harness: Harness) -> Iterator[tuple[list[str] | None, set[str]]]:
    """What to try next if the original tests fail under the original harness.

    Each variant has the agent's edits to the tests, and keeps these of its new files. It is tried
    only if the one before failed with just these codes; None stands for any.
    """
    if harness.edited_tests:  # whether tests may be edited is for other verifiers to say
        yield None, harness.helpers
    if harness.new_tests:  # a demand on the whole suite, such as coverage, needs the new tests too
        yield ["tests_exit_status"], harness.new_tests
        if conftests := {path for path in harness.changed if path.endswith("conftest.py")}:
            yield ["tests_failed"], harness.new_tests | conftests  # for their fixtures
