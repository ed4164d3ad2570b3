"""The built-in workflows: test-driven development, and the repair of a failing test."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import ParamSpec

from donegate._code.suite.tests_pass import TestsPass
from donegate._common.arguments import as_env
from donegate._common.errors import ContractError
from donegate._common.text import listing
from donegate._exec.attach import TO_THE_END
from donegate._exec.process import DEFAULT_TIMEOUT, Command, Launcher
from donegate._files.patterns import Patterns
from donegate._gate.contract import StepContract
from donegate._gate.verifier import Verifier
from donegate._gate.workflow import Invariant, Workflow
from donegate.workflows._green import FrozenTests, Green
from donegate.workflows._plan import Plan
from donegate.workflows._red import Red, StubsOnly, SuiteIntact
from donegate.workflows._test_plan import FIELDS, Summary, TestPlan, TestsAtStart

_ONBOARDING = "Read the project. Answer with a summary of what the task needs. Change nothing yet."
_PLAN = "Plan one new test that will show the change, and the files that will make it pass."
_BUG_PLAN = "Name the test that fails, and the files that you will change to make it pass."
_SCAFFOLDING = "Add stubs for whatever {test_name} must import. Write no working code yet."
_RED = (
    "Write the test {test_name} in {test_file}. It must run, and fail. Do not write the code yet: "
    "if the test must import something new, add only a stub that raises NotImplementedError."
)
_GREEN = (
    "Change {implementation} so that {test_name} passes and the other tests still do. "
    "The tests are frozen: do not edit them."
)
_THE_TEST = ("test_file", "test_name")
_P = ParamSpec("_P")


@dataclass
class _Options:
    """What both workflows take."""

    command: Command
    _: KW_ONLY
    allowed_tools: Mapping[str, Iterable[str]] | None = None
    block_tools: bool = True
    max_claims: int = 5
    idle_timeout: float | None = None
    verifiers: Iterable[Verifier] = ()
    timeout: float = DEFAULT_TIMEOUT
    junit: str | os.PathLike[str] | None = None
    may_remove: str | Iterable[str] = ()
    may_change: Patterns = ()
    ignore: Patterns = ()
    env: Mapping[str, str] | None = None
    sandbox: Launcher | None = None

    def __post_init__(self) -> None:
        if isinstance(self.verifiers, str) or not isinstance(self.verifiers, Iterable):
            raise ContractError(f"verifiers takes a list of verifiers, not {self.verifiers!r}")
        if not isinstance(self.allowed_tools, Mapping | None):
            raise ContractError(f"allowed_tools maps steps to tools, unlike {self.allowed_tools!r}")
        self.tests = TestsPass(
            self.command,
            timeout=self.timeout,
            junit=self.junit,
            may_remove=self.may_remove,
            may_change=self.may_change,
            ignore=self.ignore,
            env=as_env(self.env, "env") | TO_THE_END,
            sandbox=self.sandbox,
        )

    def step(
        self, name: str, text: str, verifiers: Sequence[Verifier], uses: Sequence[str] | None = None
    ) -> StepContract:
        tools, most = (self.allowed_tools or {}).get(name), self.max_claims
        return StepContract(
            verifiers, name=name, instructions=text, uses=uses, allowed_tools=tools, max_claims=most
        )

    def steps(self) -> tuple[list[StepContract], Verifier | Invariant]:
        """The workflow's steps, and its invariant."""
        raise NotImplementedError


@dataclass(kw_only=True)
class _Tdd(_Options):
    """The steps plan, red and green: declare a test, see it fail, then make it pass.

    With ``full`` they are onboarding, planning, scaffolding, red and green. ``allowed_tools`` is
    by step name, ``verifiers`` are added to the last step, and ``command`` and the options from
    ``timeout`` to ``sandbox`` are those of ``TestsPass``. The start's failures may remain.
    """

    full: bool = False

    def steps(self) -> tuple[list[StepContract], Invariant]:
        tests, step = self.tests, self.step
        plan: list[Verifier] = [Plan(FIELDS), TestPlan(tests)]
        steps = [step("plan", _PLAN, [TestsAtStart(tests), *plan])]
        if self.full:
            steps = [
                step("onboarding", _ONBOARDING, [TestsAtStart(tests), Summary()]),
                step("planning", _PLAN, plan),
                step("scaffolding", _SCAFFOLDING, [SuiteIntact(tests)], _THE_TEST),
            ]
        red = step("red", _RED, [Red(tests)], (*_THE_TEST, "expected_failure"))
        green = step("green", _GREEN, [FrozenTests(tests), Green(tests), *self.verifiers])
        return [*steps, red, green], Invariant(StubsOnly(tests), last="red")


class _Bugfix(_Options):
    """The steps plan and fix: name a test that failed at the start, then make it pass.

    The tests are frozen from the start. The plan and the options are those of ``tdd``.
    """

    def steps(self) -> tuple[list[StepContract], Verifier]:
        tests, step = self.tests, self.step
        named = TestPlan(tests, failing=True)
        plan = step("plan", _BUG_PLAN, [TestsAtStart(tests), Plan(FIELDS), named])
        fix = step("fix", _GREEN, [Green(tests, after_red=False), *self.verifiers])
        return [plan, fix], FrozenTests(tests)


def _function(name: str, kind: Callable[_P, _Options]) -> Callable[_P, Workflow]:
    """A function with that class's parameters, for type checkers and for donegate.toml alike."""

    @wraps(kind, updated=())
    def make(*arguments: _P.args, **keywords: _P.kwargs) -> Workflow:
        options = kind(*arguments, **keywords)
        steps, invariant = options.steps()
        names = [step.name for step in steps]
        if odd := [repr(key) for key in options.allowed_tools or () if key not in names]:
            raise ContractError(f"allowed_tools names {listing(odd)}. The steps: {listing(names)}")
        return Workflow(
            steps,
            name=name,
            invariants=[invariant],
            block_tools=options.block_tools,
            idle_timeout=options.idle_timeout,
        )

    make.__name__ = make.__qualname__ = name
    return make


tdd, bugfix = _function("tdd", _Tdd), _function("bugfix", _Bugfix)
