"""TestsPass: the project's tests really ran, and really passed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import attrs

from donegate._code.suite.runs_tests import RunsTests, as_known_failures
from donegate._common.arguments import as_flag, as_texts
from donegate._common.errors import ContractError
from donegate._exec.process import DEFAULT_TIMEOUT, Command, Launcher
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.runners.report import Case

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


@attrs.frozen(init=False)
class TestsPass(RunsTests):
    """The tests pass: all of the baseline's, under the original harness, on the source on disk.

    pytest, unittest, ``node --test``, Vitest, Jest, Mocha, ``go test`` and ``cargo test`` are
    read directly, also through make, npm or a shell. For any other runner, ``junit`` names the
    report that the command writes.

    With ``run=False`` a claim only demands that ``gate.check()`` passed on the same content.
    ``known_failures`` are test ids, or ``"baseline"`` for whatever failed at the start except
    those in ``must_pass``. ``may_remove`` names tests that may go or be skipped, and
    ``may_change`` harness files whose new version is trusted. ``reruns`` (at most 10) is how often
    the command may run again after tests failed; one whole run must pass. With ``cache=False``
    no run is reused, which is for tests whose subject is not in the workspace.
    """

    __test__: ClassVar[bool] = False
    provides_tests: ClassVar[bool] = True

    run: bool
    known_failures: tuple[str, ...] | Literal["baseline"]
    must_pass: tuple[str, ...]
    may_remove: tuple[str, ...]
    reruns: int
    ignore: tuple[str, ...]
    cache: bool = attrs.field(metadata={"unset": True})

    def __init__(
        self,
        command: Command,
        *,
        run: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        junit: str | os.PathLike[str] | None = None,
        known_failures: Iterable[str] | Literal["baseline"] | bool = (),
        must_pass: str | Iterable[str] = (),
        may_remove: str | Iterable[str] = (),
        may_change: Patterns = (),
        reruns: int = 0,
        cache: bool = True,
        ignore: Patterns = (),
        env: Mapping[str, str] | None = None,
        sandbox: Launcher | None = None,
        name: str | None = None,
    ) -> None:
        if type(reruns) is not int or not 0 <= reruns <= _MOST_RERUNS:
            raise ContractError(f"TestsPass: reruns must be 0 to {_MOST_RERUNS}, not {reruns!r}")
        if run is False and cache is False:
            raise ContractError("TestsPass: run=False needs a remembered pass, so cache=True")
        self.__attrs_init__(
            *self._checked(command, timeout, junit, may_change, env, sandbox, name),
            run=as_flag(run, "TestsPass: run"),
            known_failures=as_known_failures(known_failures),
            must_pass=as_texts(must_pass, "must_pass"),
            may_remove=as_texts(may_remove, "may_remove"),
            reruns=reruns,
            cache=as_flag(cache, "TestsPass: cache"),
            ignore=as_patterns(ignore, "ignore"),
        )

    def begin(self, context: Context) -> dict[str, Any]:
        from donegate._code.suite.suite import take_baseline

        return take_baseline(context, self.test_command).to_data()

    def tests_at_start(self, context: Context) -> list[Case]:
        from donegate._code.suite.baseline import Baseline

        return Baseline(**context.baseline).cases

    def test_files(self, context: Context) -> set[str]:
        from donegate._code.suite.baseline import Baseline

        paths = (*context.files(original=True), *context.changes.added)
        return Baseline(**context.baseline).test_side(paths)

    def verify(self, context: Context) -> Iterator[Refusal]:
        last = context.recall() if self.cache else "never"
        if last == "passed":
            return
        if context.is_claim and not (self.run or context.fresh):
            yield Refusal(*_NO_PASS[last])
            return
        from donegate._code.suite.findings import Allowances  # a remembered pass needs none of this
        from donegate._code.suite.suite import Suite

        by_baseline = self.known_failures == "baseline"
        known = () if isinstance(self.known_failures, str) else self.known_failures
        allowed = Allowances(known, by_baseline, self.must_pass, self.may_remove, self.reruns)
        yield from Suite(context, self.test_command, allowed, self.may_change).refusals()
