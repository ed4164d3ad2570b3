"""The plan of a test-driven change, and what it makes of the project's files and tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import attrs

from donegate._code.layout import Role
from donegate._code.runners.registry import SHARED_FILES, runner_of
from donegate._code.runners.report import FAILED, PASSED, Case, RunReport
from donegate._code.suite.authorship import Sources
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.tests_pass import TestsPass
from donegate._common.text import listing
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._plan import Field, read_values

FIELDS = {
    "test_file": Field("path", "The file that holds the test, relative to the project."),
    "test_name": Field("text", "The test's name, such as test_empty_list."),
    "implementation": Field("paths", "The source files that will change to make it pass."),
    "expected_failure": Field("text", "Text that its failure will show, if known.", required=False),
}


@attrs.frozen
class TestsAtStart:
    """Runs the tests once when the run begins, for the later steps to compare with."""

    __test__: ClassVar[bool] = False
    name: ClassVar[str] = "tests"
    needs_workspace: ClassVar[bool] = True

    tests: TestsPass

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

    def __init__(self, context: Context, plan: Mapping[str, Any] | None = None) -> None:
        # The whole plan, whatever the step uses: that a test was seen to fail stays true when
        # more implementation files are named, so such an amendment must not reopen red.
        plan = context.whole_plan if plan is None else plan
        self.test_file: str = plan.get("test_file", "")
        self.test_name: str = plan.get("test_name", "")
        self.implementation: list[str] = plan.get("implementation", [])
        self.start = context.since(verifier=TestsAtStart.name)
        self.baseline = Baseline(**self.start.baseline)
        self.sources = Sources(self.start, self.baseline)

    def is_planned(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{planned}/") for planned in self.implementation)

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

    def passes_in(self, report: RunReport) -> bool:
        cases = self.declared(report.cases)
        return bool(cases) and all(case.status == PASSED for case in cases)

    @property
    def name_parts(self) -> list[str]:
        """The declared name without its file, however it was spelt."""
        name = self.test_name.strip()
        if shown := re.fullmatch(r"(test\w*) \((\w+(?:\.\w+)+)\)", name):  # as unittest prints it
            name = f"{shown[2].removesuffix('.' + shown[1])}.{shown[1]}"
        file, found, rest = name.partition("::")
        return _parts(rest if found and posixpath.normpath(file) == self.test_file else name)

    @property
    def failed_at_start(self) -> set[str]:
        return {case.id for case in self.baseline.cases if case.status == FAILED}


def _parts(name: str) -> list[str]:
    """``a/b.py::C::d`` and ``a.b.C.d`` are two runners' names for one test."""
    return re.split(r"(?:\.py)?::|[./]| > ", name.strip().removesuffix("()"))


@attrs.frozen
class TestPlan(BuiltIn):
    """The plan keeps tests and code apart. With ``failing``, its test failed at the start."""

    __test__: ClassVar[bool] = False
    read_only: ClassVar[bool] = True

    failing: bool = False

    def verify(self, context: Context) -> Iterator[Refusal]:
        sound, _ = read_values(FIELDS, context)  # Plan refuses the other values
        project = PlannedWork(context, sound)
        file = project.test_file
        is_source = file in project.sources.original and not project.sources.is_test_side(file)
        if file and (is_source or (context.workspace / file).is_dir()):
            message = f"test_file is {file}, which is not a file of tests."
            yield Refusal(
                "plan_invalid", message, "Name a test file.", details={"field": "test_file"}
            )
        tests = [
            path
            for path in project.implementation
            if project.is_test(path) or f"{path}/" in project.baseline.test_folders
        ]
        if tests:
            yield Refusal(
                "plan_invalid",
                f"implementation has {listing(tests)}, which belongs to the tests.",
                "Name only the code under test there.",
                details={"field": "implementation"},
            )
        if self.failing and file and project.test_name:
            failed = [case for case in project.baseline.cases if case.status == FAILED]
            unloaded = any(case.container and case.file == file for case in failed)
            if not (unloaded or project.declared(failed)):
                names = listing((case.id for case in failed), 10) or "none"
                yield Refusal(
                    "test_not_failing",
                    f"No {project.test_name} in {file} failed at the start. These did: {names}.",
                    "Name a test that failed. If there is none, give up and say so.",
                )


@attrs.frozen
class Summary:
    """The agent says what it has learnt about the project."""

    read_only: ClassVar[bool] = True
    answer_schema: ClassVar[dict[str, str]] = {"type": "string"}

    def verify(self, context: Context) -> Iterator[Refusal]:
        if not context.answer or not str(context.answer).strip():
            hint = "Answer with a few sentences on the project and the task."
            yield Refusal("summary_missing", "The step was completed with no summary.", hint)
