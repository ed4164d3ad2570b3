"""The built-in workflows: test-driven development, and the repair of a failing test."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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


def tdd(
    command: Command,
    *,
    full: bool = False,
    allowed_tools: Mapping[str, Iterable[str]] | None = None,
    block_tools: bool = True,
    max_claims: int = 5,
    idle_timeout: float | None = None,
    verifiers: Iterable[Verifier] = (),
    timeout: float = DEFAULT_TIMEOUT,
    junit: str | os.PathLike[str] | None = None,
    may_remove: str | Iterable[str] = (),
    may_change: Patterns = (),
    ignore: Patterns = (),
    env: Mapping[str, str] | None = None,
    sandbox: Launcher | None = None,
) -> Workflow:
    """The steps plan, red and green: declare a test, see it fail, then make it pass.

    With ``full`` they are onboarding, planning, scaffolding, red and green. ``allowed_tools`` is
    by step name, ``verifiers`` are added to the last step, and ``command`` and the options from
    ``timeout`` on are those of ``TestsPass``. Tests that failed at the start may go on failing.
    """
    tests = TestsPass(
        command,
        timeout=timeout,
        junit=junit,
        may_remove=may_remove,
        may_change=may_change,
        ignore=ignore,
        env=as_env(env, "env") | TO_THE_END,
        sandbox=sandbox,
    )
    plan: list[Verifier] = [Plan(FIELDS), TestPlan()]
    steps = [_step("plan", _PLAN, [TestsAtStart(tests), *plan])]
    if full:
        steps = [
            _step("onboarding", _ONBOARDING, [TestsAtStart(tests), Summary()]),
            _step("planning", _PLAN, plan),
            _step("scaffolding", _SCAFFOLDING, [SuiteIntact(tests)], _THE_TEST),
        ]
    steps += [
        _step("red", _RED, [Red(tests)], (*_THE_TEST, "expected_failure")),
        _step("green", _GREEN, [FrozenTests(tests), Green(tests), *_listed(verifiers)]),
    ]
    return Workflow(
        _contracts(steps, allowed_tools, max_claims),
        name="tdd",
        invariants=[Invariant(StubsOnly(), last="red")],
        block_tools=block_tools,
        idle_timeout=idle_timeout,
    )


def bugfix(
    command: Command,
    *,
    allowed_tools: Mapping[str, Iterable[str]] | None = None,
    block_tools: bool = True,
    max_claims: int = 5,
    idle_timeout: float | None = None,
    verifiers: Iterable[Verifier] = (),
    timeout: float = DEFAULT_TIMEOUT,
    junit: str | os.PathLike[str] | None = None,
    may_remove: str | Iterable[str] = (),
    may_change: Patterns = (),
    ignore: Patterns = (),
    env: Mapping[str, str] | None = None,
    sandbox: Launcher | None = None,
) -> Workflow:
    """The steps plan and fix: name a test that failed at the start, then make it pass.

    The tests are frozen from the start. The plan and the options are those of ``tdd``.
    """
    tests = TestsPass(
        command,
        timeout=timeout,
        junit=junit,
        may_remove=may_remove,
        may_change=may_change,
        ignore=ignore,
        env=as_env(env, "env") | TO_THE_END,
        sandbox=sandbox,
    )
    steps = [
        _step("plan", _BUG_PLAN, [TestsAtStart(tests), Plan(FIELDS), TestPlan(failing=True)]),
        _step("fix", _GREEN, [Green(tests, after_red=False), *_listed(verifiers)]),
    ]
    return Workflow(
        _contracts(steps, allowed_tools, max_claims),
        name="bugfix",
        invariants=[FrozenTests(tests)],
        block_tools=block_tools,
        idle_timeout=idle_timeout,
    )


def _step(
    name: str, instructions: str, verifiers: Sequence[Verifier], uses: Sequence[str] | None = None
) -> dict[str, Any]:
    return {"name": name, "instructions": instructions, "verifiers": verifiers, "uses": uses}


def _listed(verifiers: Iterable[Verifier]) -> Iterable[Verifier]:
    if isinstance(verifiers, str) or not isinstance(verifiers, Iterable):
        raise ContractError(f"verifiers takes a list of verifiers, not {verifiers!r}")
    return verifiers


def _contracts(
    steps: list[dict[str, Any]], allowed_tools: Mapping[str, Iterable[str]] | None, max_claims: int
) -> list[StepContract]:
    tools, names = {} if allowed_tools is None else allowed_tools, [step["name"] for step in steps]
    if not isinstance(tools, Mapping) or not set(tools) <= set(names):
        raise ContractError(
            f"allowed_tools maps names of steps ({listing(names)}) to tools; {tools!r} does not"
        )
    return [
        StepContract(**step, allowed_tools=tools.get(step["name"]), max_claims=max_claims)
        for step in steps
    ]
