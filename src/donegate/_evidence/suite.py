"""Judging a project's tests: the agent's version, and the original harness if that changed."""

from __future__ import annotations

import time
from collections.abc import Container
from typing import TYPE_CHECKING

import attrs

from donegate._evidence.authorship import Sources
from donegate._evidence.baseline import Baseline, looks_like_a_test
from donegate._evidence.findings import Allowances, Findings
from donegate._evidence.harness import HARNESS_FILES, Harness
from donegate._evidence.matching import is_named
from donegate._evidence.rewrites import rewritten_tests, watching
from donegate._files.git import repository_top
from donegate._model.text import count, listing
from donegate._model.verdict import Refusal
from donegate._runners.report import FAILED, SKIPPED, XFAILED, Case
from donegate._runners.run import TestCommand, TestRun
from donegate._runners.settings import SHARED_FILES

if TYPE_CHECKING:
    from donegate._engine.context import Context
    from donegate._files.scratch import Scratch


def take_baseline(context: Context, runner: TestCommand) -> Baseline:
    """Run the tests once, and keep the files that a later run may have to go back to."""
    files, scripts = context.files(), runner.scripts(context.workspace).files
    context.keep([*scripts, *context.files(*HARNESS_FILES, *SHARED_FILES, "*.rs")])
    report = context.run_tests(runner).report
    baseline = Baseline.of(report, scripts, files)
    context.keep([*baseline.harness, *baseline.test_side(files), *report.loaded])
    return attrs.evolve(baseline, reads=sorted(report.loaded.difference(files)))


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
        self._suspects = Sources(context, self._baseline).suspects
        self._started = time.time_ns()
        self._rewritten: set[str] = set()  # tests and their data, in a copy only

    def refusals(self) -> list[Refusal]:
        context = self._context
        context.remember()
        own = self._run(None)
        context.remember(reads=own.report.loaded)
        findings = self._findings(own, self._allowed)
        harness = Harness(context, self._baseline, own.report, self._may_change)
        if refusals := findings.refusals():
            if harness.changed:
                context.note(
                    f"These changes bear on how the tests run: {listing(harness.changed)}."
                )
            return refusals
        if findings.tolerated:
            names = listing(case.id for case in findings.tolerated)
            context.note(f"{count(len(findings.tolerated), 'known failure')} remain: {names}.")
        if harness.edited_tests:
            context.note(f"Existing test files were changed: {listing(harness.edited_tests)}.")
        if self._has_original_tests() and (harness.changed or self._hides_tests(harness)):
            return self._under_original_harness(harness, findings)
        return []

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

    def _under_original_harness(self, harness: Harness, own: Findings) -> list[Refusal]:
        run = self._in_scratch(harness, tests_too=True)
        # What the baseline could not list, the original tests have now shown.
        if refusals := own.refusals(self._with_unreached(run.report.cases)):
            return refusals
        if not harness.changed:
            return []
        gone = self._allowed.known_failures + self._allowed.may_remove
        allowed = attrs.evolve(
            self._allowed, known_failures=gone, must_pass=self._old_must_pass(run)
        )
        refusals = self._findings(run, allowed).refusals()
        if not refusals or self._passes_with_own_tests(harness, allowed, refusals):
            return rewritten_tests(self._rewritten)
        names = (f"the tests in {p}" if p.endswith(".rs") else p for p in harness.changed)
        causes = "\n".join(refusal.message for refusal in refusals)
        hint = (
            "Make the code pass the original tests without those changes. "
            "If the task needs them, the owner can allow them with may_change=."
        )
        if repository_top(self._context.workspace) not in (None, self._context.workspace):
            hint += " If the tests need files outside the workspace, the owner must widen it."
        return [
            Refusal(
                "harness_changed",
                f"The tests pass only with your changes to {listing(names)}. "
                f"With those as they were:\n{causes}",
                hint,
                details={"paths": harness.changed[:200], "causes": [r.code for r in refusals]},
            )
        ]

    def _passes_with_own_tests(
        self, harness: Harness, allowed: Allowances, refusals: list[Refusal]
    ) -> bool:
        """Whether the original harness is content once it gets the agent's tests."""

        def faults(keep: set[str]) -> list[str]:
            if keep.issuperset(harness.changed):  # that is the run which has passed already
                return []
            run = self._in_scratch(harness, tests_too=False, keep=keep)
            return [refusal.code for refusal in self._findings(run, allowed).refusals()]

        codes = [refusal.code for refusal in refusals]
        if harness.edited_tests:  # whether tests may be edited is for Frozen to say
            codes = faults(harness.helpers)
        if codes == ["tests_exit_status"] and harness.new_tests:
            # The old tests pass. A demand on the whole suite, such as coverage, needs the new too.
            codes = faults(harness.new_tests)
            if codes == ["tests_failed"]:  # and these may need new fixtures
                conftests = {p for p in harness.changed if p.endswith("conftest.py")}
                codes = faults(harness.new_tests | conftests) if conftests else codes
        return not codes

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

    def _in_scratch(
        self, harness: Harness, *, tests_too: bool, keep: Container[str] = ()
    ) -> TestRun:
        with self._context.scratch() as scratch:
            harness.undo(scratch, tests_too=tests_too, keep=keep)
            tests = self._baseline.test_side(self._context.files(original=True))
            with watching(scratch.root, tests) as written:
                run = self._run(scratch)
        self._rewritten.update(path for path in written if not self._is_written_here_too(path))
        return run

    def _is_written_here_too(self, path: str) -> bool:
        """What the tests also write in the workspace, the gate judges there."""
        try:
            changed = (self._context.workspace / path).lstat().st_ctime_ns
        except OSError:
            return True
        tick = 10_000_000 if changed % 1_000_000_000 else 2_000_000_000  # of the file's clock
        return changed + tick >= self._started

    def _run(self, scratch: Scratch | None) -> TestRun:
        """Run the tests, and again while failures are all that is wrong and reruns are left."""
        run = first = self._context.run_tests(self._runner, scratch, self._suspects)
        failed: list[str] = []
        for _ in range(self._allowed.reruns):
            findings = self._findings(run, self._allowed)
            if [refusal.code for refusal in findings.refusals()] != ["tests_failed"]:
                break
            failed += [case.id for case in findings.failures if not case.container]
            run = self._context.run_tests(self._runner, scratch, self._suspects)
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
