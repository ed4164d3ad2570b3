"""Green: the test that failed now passes unchanged, and so do those that were there before."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import attrs

from donegate._checks.frozen import Frozen
from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import FAILED
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import Allowances
from donegate._code.suite.original import run_confined, run_original
from donegate._code.suite.suite import Suite
from donegate._code.suite.tests_pass import HoldsTests
from donegate._common.text import listing
from donegate._files.patterns import literal, matches
from donegate._files.variant import Variant
from donegate._files.workspace import CODE
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._cause import harness_causes, other_causes
from donegate.workflows._test_plan import PlannedWork

_HINT = (
    "Put the tests back exactly as they were (restore does that), and change the code instead. "
    "More tests can go in a new file. If the test itself is wrong, restart with a rollback."
)


class FrozenTests(HoldsTests):
    """No test file changes. New ones may be added, and the harness is for ``Green`` to judge."""

    read_only: ClassVar[bool] = True

    def verify(self, context: Context) -> Iterator[Refusal]:
        if paths := self.restore(context):
            for refusal in Frozen(*map(literal, paths), allow_new=True).verify(context):
                yield attrs.evolve(refusal, hint=_HINT)

    def restore(self, context: Context) -> list[str]:
        work, changes = PlannedWork(context, self.tests), context.changes

        def is_frozen(path: str) -> bool:
            is_output = path in context.outputs and not path.endswith(CODE)
            is_free = is_output or work.is_harness(path) or matches(self.tests.may_change, path)
            return path == work.test_file or (work.is_test(path) and not is_free)

        return list(filter(is_frozen, changes.modified + changes.deleted))


@attrs.frozen
class Green(HoldsTests):
    """``TestsPass``, with the declared test required and the start's other failures tolerated.

    ``after_red`` says that the step before could write tests. The suite is then judged both as
    it was at that moment and as it was when the run began.
    """

    after_red: bool = True

    def begin(self, context: Context) -> dict[str, Any] | None:
        return self.tests.begin(context) if self.after_red else None

    def verify(self, context: Context) -> list[Refusal]:
        if self.tests.recall(context) == "passed":
            return []
        work = PlannedWork(context, self.tests)
        since = context if self.after_red else work.start
        baseline = Baseline(**since.baseline)
        allowed = _allowances(work, baseline)
        suite = Suite(since, self.tests.test_command, baseline, allowed, self.tests.may_change)
        if refusals := suite.refusals() or list(other_causes(work, since)):
            return refusals
        changed = work.under_test(since.changes.paths)
        if unplanned := [path for path in changed if not work.is_planned(path)]:
            context.note(f"Changed, and not in the plan: {listing(unplanned)}.")
        if not self.after_red:
            return []
        return list(harness_causes(work, since)) or list(_original_tests(work))


def _allowances(work: PlannedWork, step: Baseline) -> Allowances:
    """What has failed both at the start and as the ``step`` opened may go on failing."""
    required = {runner_of(case).without_parameters(case) for case in work.declared(step.cases)}
    # If the test's file did not load, its old failures could not be seen again.
    unloaded = {case.id for case in step.cases if case.container and case.file == work.test_file}
    old = [case for case in work.baseline.cases if case.status == FAILED]
    hidden = work.in_test_file(old) if unloaded else []
    failed = [c for c in old if c.id not in unloaded and (c.id in step.failed or c in hidden)]
    return Allowances(
        known_failures=tuple(case.id for case in failed if case.container),  # with their tests
        excused={case.id for case in failed},
        must_pass=tuple(sorted(required) or work.name_parts[-1:]),
        may_remove=work.tests.may_remove,
    )


def _original_tests(work: PlannedWork) -> Iterator[Refusal]:
    """Red may have weakened an old test or added a file that rigs it: run the originals."""
    start, tests = work.start, work.tests
    if all(case.container for case in work.baseline.cases):
        return
    new = (p for p in start.changes.added if work.is_test(p) and not matches(tests.may_change, p))
    without = Variant(delete=new)
    given = (start, tests.test_command, work.baseline, tests.may_change, without)
    run = run_confined(start, partial(run_original, *given), work.baseline.passing)
    findings = work.findings(run, known_failures=tests.may_remove)
    if findings.failures:
        start.control(run)
    hint = "The tests that were there when the run began must still pass, as they were then."
    for refusal in findings.refusals():
        if refusal.code == "tests_failed":
            message = f"With the original tests: {refusal.message}"
            yield attrs.evolve(refusal, message=message, hint=hint)
        elif refusal.code != "no_tests_passed":  # all may have failed or skipped from the start
            yield refusal
