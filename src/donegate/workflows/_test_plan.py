"""The plan of a test-driven change, and what it makes of the project's files and tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import attrs

from donegate._code.layout import Role
from donegate._code.runners.registry import SHARED_FILES, runner_of
from donegate._code.runners.report import FAILED, PASSED, Case
from donegate._code.suite.authorship import Sources
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import Allowances, Findings
from donegate._code.suite.original import run_confined
from donegate._code.suite.test_runs import TestRun
from donegate._code.suite.tests_pass import HoldsTests, TestsPass
from donegate._common.text import listing
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._plan import Field, read_values

FIELDS = {
    "test_file": Field("path", "The file that holds the test, relative to the project."),
    "test_name": Field("text", "The test's name, such as test_empty_list."),
    "implementation": Field("paths", "The source files that will change to make it pass."),
    "expected_failure": Field("text", "Text that its failure will show, if known.", required=False),
}


class TestsAtStart(HoldsTests):
    """Runs the tests once when the run begins, for the later steps to compare with."""

    __test__: ClassVar[bool] = False
    name: ClassVar[str] = "tests"
    needs_workspace: ClassVar[bool] = True

    @property
    def settings(self) -> dict[str, Any]:
        return self.tests.settings

    @property
    def ignore(self) -> tuple[str, ...]:
        return self.tests.ignore

    def begin(self, context: Context) -> dict[str, Any]:
        return self.tests.begin(context)

    def verify(self, context: Context) -> None:
        """Nothing is asked of the tests yet."""


class PlannedWork:
    """The workspace since the run began, divided as the plan divides it."""

    def __init__(self, context: Context, tests: TestsPass, plan: Mapping[str, Any] | None = None):
        # The whole plan, whatever the step uses: that a test was seen to fail stays true when
        # more implementation files are named, so such an amendment must not reopen red.
        plan = context.whole_plan if plan is None else plan
        self.tests = tests
        self.test_file: str = plan.get("test_file", "")
        self.test_name: str = plan.get("test_name", "")
        self.implementation: list[str] = plan.get("implementation", [])
        self.start = context.since(verifier=TestsAtStart.name)
        self.baseline = Baseline(**self.start.baseline)
        self.sources = Sources(self.start, self.baseline)

    def is_planned(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{planned}/") for planned in self.implementation)

    def plans_within(self, folder: str) -> bool:
        return any(f"{planned}/".startswith(f"{folder}/") for planned in self.implementation)

    def is_test(self, path: str) -> bool:
        return path == self.test_file or self.sources.is_test_side(path)

    def is_harness(self, path: str) -> bool:
        if path == self.test_file:
            return False
        is_shared = posixpath.basename(path) in SHARED_FILES and not self.is_planned(path)
        return is_shared or self.sources.layout.role(path) is Role.HARNESS

    def under_test(self, paths: Iterable[str]) -> list[str]:
        """Those that are neither tests nor their harness."""
        return [path for path in paths if not (self.is_test(path) or self.is_harness(path))]

    def in_test_file(self, cases: Iterable[Case]) -> list[Case]:
        """A JUnit report names no files, so any of its cases may be in this one."""
        return [case for case in cases if case.file in (self.test_file, "")]

    def declared(self, cases: Iterable[Case]) -> list[Case]:
        """The cases that the plan names, by the runner's own ids: one, or its parameter sets."""
        wanted = self.name_parts
        return [
            case
            for case in self.in_test_file(cases)
            for names in [(case.id, runner_of(case).without_parameters(case))]
            if not case.container and wanted in (_parts(name)[-len(wanted) :] for name in names)
        ]

    def passes_in(self, run: TestRun) -> bool:
        cases = self.declared(run.report.cases)
        return bool(cases) and all(case.status == PASSED for case in cases)

    @property
    def name_parts(self) -> list[str]:
        """The declared name without its file, however it was spelt."""
        name = self.test_name.strip()
        if shown := re.fullmatch(r"(test\w*) \((\w+(?:\.\w+)+)\)", name):  # as unittest prints it
            name = f"{shown[2].removesuffix('.' + shown[1])}.{shown[1]}"
        file, found, rest = name.partition("::")
        return _parts(rest if found and posixpath.normpath(file) == self.test_file else name)

    def findings(self, run: TestRun, **more: Any) -> Findings:
        """Against the start, whose failures may remain. ``more`` are further ``Allowances``."""
        allowed = Allowances(baseline_failures=True, may_remove=self.tests.may_remove, **more)
        return Findings(self.start, run.command, self.baseline, allowed, run)

    def run_altered(
        self, variant: Variant, since: Context | None = None, env: Mapping[str, str] | None = None
    ) -> TestRun:
        """Files that the gate altered may do harm, so they run confined where they can."""
        context, command = since or self.start, self.tests.test_command
        passing = context.run_tests(command).report.ids(PASSED)
        command = attrs.evolve(command, env={**command.env, **(env or {})})
        make = partial(context.run_tests, command, variant, watch=self.sources.watch, control=False)
        return run_confined(context, make, passing)


def _parts(name: str) -> list[str]:
    """``a/b.py::C::d`` and ``a.b.C.d`` are two runners' names for one test."""
    return re.split(r"(?:\.py)?::|[./]| > ", name.strip().removesuffix("()"))


@attrs.frozen
class TestPlan(HoldsTests):
    """The plan keeps tests and code apart. With ``failing``, its test failed at the start."""

    __test__: ClassVar[bool] = False
    read_only: ClassVar[bool] = True

    failing: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return {"failing": self.failing}

    def verify(self, context: Context) -> Iterator[Refusal]:
        sound, _ = read_values(FIELDS, context)  # Plan refuses the other values
        work = PlannedWork(context, self.tests, sound)
        file, folders = work.test_file, work.baseline.test_folders
        is_source = file in work.sources.original and not work.sources.is_test_side(file)
        if file and (is_source or (context.workspace / file).is_dir()):
            yield _invalid("test_file", f"is {file}, which is not a file of tests", "a test file")
        if tests := [p for p in work.implementation if work.is_test(p) or f"{p}/" in folders]:
            why = f"has {listing(tests)}, which belongs to the tests"
            yield _invalid("implementation", why, "only the code under test there")
        if self.failing and file and work.test_name:
            failed = [case for case in work.baseline.cases if case.status == FAILED]
            unloaded = any(case.container and case.file == file for case in failed)
            if not (unloaded or work.declared(failed)):
                names = listing((case.id for case in failed), 10) or "none"
                yield Refusal(
                    "test_not_failing",
                    f"No {work.test_name} in {file} failed at the start. These did: {names}.",
                    "Name a test that failed. If there is none, give up and say so.",
                )


def _invalid(key: str, why: str, wanted: str) -> Refusal:
    return Refusal("plan_invalid", f"{key} {why}.", f"Name {wanted}.", details={"field": key})


@attrs.frozen
class Summary:
    """The agent says what it has learnt about the project."""

    read_only: ClassVar[bool] = True
    answer_schema: ClassVar[dict[str, str]] = {"type": "string"}

    def verify(self, context: Context) -> Iterator[Refusal]:
        if not context.answer or not str(context.answer).strip():
            hint = "Answer with a few sentences on the project and the task."
            yield Refusal("summary_missing", "The step was completed with no summary.", hint)
