"""Green: the test that failed now passes unchanged, and so do those that were there before."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import attrs

from donegate._checks.frozen import Frozen
from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import FAILED, Case
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import Allowances, Findings
from donegate._code.suite.original import run_original
from donegate._code.suite.tests_pass import TestsPass
from donegate._common.text import listing
from donegate._files.patterns import literal, matches
from donegate._files.variant import Variant
from donegate._files.workspace import CODE
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._bare_harness import harness_causes
from donegate.workflows._cause import other_causes
from donegate.workflows._test_plan import PlannedWork

_HINT = (
    "Put the tests back exactly as they were (restore does that), and change the code instead. "
    "More tests can go in a new file. If the test itself is wrong, restart with a rollback."
)


@attrs.frozen
class FrozenTests:
    """No test file changes. New ones may be added, and the harness is for ``Green`` to judge."""

    read_only: ClassVar[bool] = True

    tests: TestsPass

    def verify(self, context: Context) -> Iterator[Refusal]:
        if paths := self.restore(context):
            for refusal in Frozen(*map(literal, paths), allow_new=True).verify(context):
                yield attrs.evolve(refusal, hint=_HINT)

    def restore(self, context: Context) -> list[str]:
        project, changes = PlannedWork(context), context.changes
        return [
            path
            for path in changes.modified + changes.deleted
            if path == project.test_file
            or (
                project.is_test(path)
                and not project.is_harness(path)
                and not matches(self.tests.may_change, path)
                and (path.endswith(CODE) or path not in context.outputs)
            )
        ]


@attrs.frozen
class Green:
    """``TestsPass``, with the declared test required and the start's other failures tolerated.

    ``after_red`` says that the step before could write tests. The suite is then judged both as
    it was at that moment and as it was when the run began.
    """

    tests: TestsPass
    after_red: bool = True

    def begin(self, context: Context) -> dict[str, Any] | None:
        return self.tests.begin(context) if self.after_red else None

    def verify(self, context: Context) -> list[Refusal]:
        if self.tests.recall(context) == "passed":
            return []
        project = PlannedWork(context)
        since = context if self.after_red else project.start
        tests = self._requiring(project, Baseline(**since.baseline).cases)
        if refusals := list(tests.verify(since)) or list(other_causes(self.tests, project, since)):
            return refusals
        changed = project.under_test(since.changes.paths)
        if unplanned := [path for path in changed if not project.is_planned(path)]:
            context.note(f"Changed, and not in the plan: {listing(unplanned)}.")
        if not self.after_red:
            return []
        return list(harness_causes(self.tests, project, since)) or self._original_tests(project)

    def _requiring(self, project: PlannedWork, cases: list[Case]) -> TestsPass:
        """``cases`` are those of the step's baseline."""
        required = [runner_of(case).without_parameters(case) for case in project.declared(cases)]
        failed = {case.id for case in cases if case.status == FAILED} & project.failed_at_start
        unloaded = {case.id for case in cases if case.container and case.file == project.test_file}
        if unloaded:  # and so the old failures in that file were not seen again
            old = project.in_test_file(project.baseline.cases)
            failed |= {case.id for case in old if case.status == FAILED and not case.container}
        return attrs.evolve(
            self.tests,
            must_pass=sorted(set(required)) or project.name_parts[-1],
            known_failures=sorted(failed - unloaded),
        )

    def _original_tests(self, project: PlannedWork) -> list[Refusal]:
        """Red may have weakened an old test or added a file that rigs it: run the originals."""
        start, baseline, runner = project.start, project.baseline, self.tests.test_command
        if not any(not case.container for case in baseline.cases):
            return []
        may_change = self.tests.may_change
        new = (p for p in start.changes.added if project.is_test(p) and not matches(may_change, p))
        run = run_original(start, runner, baseline, may_change, Variant(delete=new))
        gone = self.tests.may_remove
        findings = Findings(start, runner, baseline, Allowances(gone, True, (), gone), run)
        if findings.failures:
            start.control(run)
        hint = "The tests that were there when the run began must still pass, as they were then."
        return [
            attrs.evolve(r, message=f"With the original tests: {r.message}", hint=hint)
            if r.code == "tests_failed"
            else r
            for r in findings.refusals()
            if r.code != "no_tests_passed"  # all may have failed or skipped from the start
        ]
