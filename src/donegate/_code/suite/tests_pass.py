"""TestsPass: the project's tests really ran, and really passed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import attrs

from donegate._checks.runs_command import as_ignore
from donegate._code.suite.runs_tests import RunsTests, as_known_failures, as_may_remove
from donegate._common.arguments import as_flag, as_texts
from donegate._common.errors import ContractError
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.runners.report import Case
    from donegate._code.suite.baseline import Baseline

_MOST_RERUNS = 10
_NO_PASS = {
    "never": ("tests_not_run", "The tests have not been run.", "Run the tests, then say done."),
    "stale": (
        "tests_stale",
        "The tests were last run before your latest change.",
        "Run the tests again, then say done.",
    ),
    "failed": (
        "tests_last_run_failed",
        "The last test run failed, and nothing has changed since.",
        "Fix the failures, run the tests again, then say done.",
    ),
}


def _must_pass(given: str | Iterable[str]) -> tuple[str, ...]:
    return as_texts(given, "must_pass")


@attrs.frozen
class TestsPass(RunsTests):
    """The tests pass: all of the baseline's, under the original harness, on the source on disk.

    pytest, unittest, ``node --test``, Vitest, Jest, Mocha, ``go test`` and ``cargo test`` are
    read directly, also through make, npm or a shell. For any other runner, ``junit`` names the
    report that the command writes.

    With ``run=False`` a claim only demands that ``gate.check()`` passed on the same content.
    ``known_failures`` are test ids, or ``"baseline"`` for whatever failed at the start except
    those in ``must_pass``. ``may_remove`` names tests that may go or be skipped, and
    ``may_change`` harness files whose new version is trusted. ``reruns`` (at most 10) is how often
    the command may run again after tests failed; one whole run must pass.

    An earlier pass serves a claim only if the gate saw that nothing happened since. With
    ``cache=True`` the same files are enough, and with ``cache=False`` no run is ever reused.
    """

    __test__: ClassVar[bool] = False
    provides_tests: ClassVar[bool] = True

    run: bool = attrs.field(default=True, kw_only=True)
    known_failures: tuple[str, ...] | Literal["baseline"] = attrs.field(
        default=(), converter=as_known_failures, kw_only=True
    )
    must_pass: tuple[str, ...] = attrs.field(default=(), converter=_must_pass, kw_only=True)
    may_remove: tuple[str, ...] = attrs.field(default=(), converter=as_may_remove, kw_only=True)
    reruns: int = attrs.field(default=0, kw_only=True)
    ignore: tuple[str, ...] = attrs.field(default=(), converter=as_ignore, kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if type(self.reruns) is not int or not 0 <= self.reruns <= _MOST_RERUNS:
            raise ContractError(f"reruns must be 0 to {_MOST_RERUNS}, not {self.reruns!r}")
        if not as_flag(self.run, "TestsPass: run"):
            if self.cache is False:
                raise ContractError("TestsPass: run=False needs a remembered pass, so cache=True")
            object.__setattr__(self, "cache", True)

    def begin(self, context: Context) -> dict[str, Any]:
        from donegate._code.suite.obstacles import obstacle_in
        from donegate._code.suite.original import take_baseline

        baseline = take_baseline(context, self.test_command)
        if obstacle := obstacle_in(context.run_tests(self.test_command), context.files()):
            context.note(obstacle)
        return baseline.to_data()

    def tests_at_start(self, context: Context) -> list[Case]:
        return _baseline(context).cases

    def test_files(self, context: Context) -> set[str]:
        return _baseline(context).test_side([*context.files(original=True), *context.changes.added])

    def verify(self, context: Context) -> list[Refusal]:
        last = self.recall(context)
        if last == "passed":
            return []
        if context.is_claim and not (self.run or context.fresh):
            return [Refusal(*_NO_PASS[last])]
        from donegate._code.suite.findings import Allowances  # a remembered pass needs none of this
        from donegate._code.suite.suite import Suite

        allowed = Allowances(
            known_failures=() if self.known_failures == "baseline" else self.known_failures,
            baseline_failures=self.known_failures == "baseline",
            must_pass=self.must_pass,
            may_remove=self.may_remove,
            reruns=self.reruns,
        )
        suite = Suite(context, self.test_command, _baseline(context), allowed, self.may_change)
        return suite.refusals()


@attrs.frozen
class HoldsTests:
    """The base of a workflow's verifier that works through a ``TestsPass``."""

    tests: TestsPass


def _baseline(context: Context) -> Baseline:
    from donegate._code.suite.baseline import Baseline  # slow to import

    return Baseline(**context.baseline)
