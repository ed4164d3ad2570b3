"""Red: the declared test runs and fails for a good reason, on code that is still as it was."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._code.runners.report import FAILED, PASSED, Case
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import Allowances, Findings
from donegate._code.suite.original import run_watched
from donegate._code.suite.test_runs import TestRun
from donegate._code.suite.tests_pass import TestsPass
from donegate._code.syntax.parsing import Unreadable, parse_python
from donegate._common.errors import DoneGateError
from donegate._common.text import clip, listing
from donegate._files.tree import chunks
from donegate._files.variant import Variant
from donegate._files.workspace import CODE
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._altered import run_altered
from donegate.workflows._bare_harness import ADVICE, bare_harness
from donegate.workflows._stand_ins import stand_ins
from donegate.workflows._stubs import only_stubs
from donegate.workflows._test_plan import PlannedWork

_BROKEN = ("SyntaxError", "IndentationError", "TabError", "FixtureLookupError")
# What a test meets in its own lines when the code lacks a name, an argument or a result.
_SIGNS_OF_A_GAP = (
    *("AssertionError", "Failed", "AttributeError", "TypeError", "KeyError", "IndexError"),
    *("ValueError", "StopIteration", "FileNotFoundError"),
)
_SIGNS_OF_CONFINEMENT = ("OSError", "PermissionError", "ConnectionRefusedError", "ConnectionError")
# A run with a failing test may have no other, may stop early, and exits with an error.
_USUAL_WHEN_RED = ("no_tests_passed", "tests_incomplete", "tests_exit_status")


@attrs.frozen
class StubsOnly:
    """Since the run began, the code under test has gained stubs at most."""

    read_only: ClassVar[bool] = True

    def verify(self, context: Context) -> Iterator[Refusal]:
        if paths := self.restore(context):
            yield Refusal(
                "code_before_test",
                f"The code was changed before its test was seen to fail: {listing(paths, 10)}.",
                "Put it back as it was when the run began, or restart with a rollback. Until the "
                "test has failed, only new names that do nothing yet (stubs) may be added.",
                details={"paths": paths},
            )

    def restore(self, context: Context) -> list[str]:
        return touched(PlannedWork(context)) if context.whole_plan else []


def touched(project: PlannedWork) -> list[str]:
    """The files of the code under test that have changed by more than stubs."""
    paths = project.under_test(project.start.changes.paths)
    code = [path for path in paths if path.endswith(CODE) or project.is_planned(path)]
    return [path for path in code if not _has_only_stubs(project.start, path)]


def _has_only_stubs(start: Context, path: str) -> bool:
    try:
        return only_stubs(
            path, start.original(path) or b"", b"".join(chunks(start.workspace / path))
        )
    except (OSError, DoneGateError):  # deleted, or too large to have been kept
        return False


@attrs.frozen
class SuiteIntact:
    """The tests that passed when the run began still do."""

    tests: TestsPass

    def verify(self, context: Context) -> list[Refusal]:
        if self.tests.recall(context) == "passed":
            return []
        project = PlannedWork(context)
        return _old_tests(self.tests, project, _run(self.tests, project))


@attrs.frozen
class Red:
    """The declared test ran, and failed on an assertion or on the missing feature."""

    tests: TestsPass

    def verify(self, context: Context) -> list[Refusal]:
        if self.tests.recall(context) == "passed":
            return []
        project = PlannedWork(context)
        if project.test_file not in context.files():
            hint = "Write the test there. If it is in another file, amend the plan."
            return [Refusal("test_not_found", f"There is no file {project.test_file}.", hint)]
        run = seen = _run(self.tests, project)
        if _lacks_an_import(project, run) and (stubs := stand_ins(project)):
            # A file that does not load shows nothing, so the test is run with stubs in a copy.
            variant, watch = Variant(write=stubs), project.sources.watch
            run = run_altered(project.start, self.tests.test_command, variant, watch=watch)
        if run.result.timed_out or not run.report.runners:
            return _unparsable(project) or _old_tests(self.tests, project, run)
        if unloaded := _unloaded(project, run):
            return [_did_not_load(unloaded)]
        expected = context.plan.get("expected_failure", "")
        refusals = [*_not_red(project, run, expected), *_old_tests(self.tests, project, run)]
        refusals = refusals or list(self._planted(project))
        if not refusals:
            self._warn_of_the_harness(project, seen)
            failure = next(
                case for case in project.declared(run.report.cases) if case.status == FAILED
            )
            if expected and not _shows(failure, expected):
                context.note(f"The failure does not show {clip(expected, 60)!r}, as was planned.")
            context.note(f"{failure.id} failed: {clip(failure.message.strip(), 600)}")
        return refusals

    def _warn_of_the_harness(self, project: PlannedWork, run: TestRun) -> None:
        seen = Baseline.of(run.report, (), project.start.files())
        if paths := sorted(bare_harness(self.tests, project, seen)):
            project.start.note(
                f"The test must also pass without changes to {listing(paths)}. {ADVICE}"
            )

    def _planted(self, project: PlannedWork) -> Iterator[Refusal]:
        """The test must fail on the original code too, whatever the changes look like."""
        paths = project.start.changes.paths
        changed = [path for path in paths if project.is_harness(path) or not project.is_test(path)]
        if not changed:
            return
        run = run_altered(project.start, self.tests.test_command, Variant(revert=changed))
        if project.passes_in(run.report):
            yield Refusal(
                "failure_planted",
                f"{project.test_name} passes on the code as it was when the run began. "
                f"It fails only with your changes to {listing(changed)}.",
                "Undo those changes, and test something that the original code gets wrong.",
                details={"paths": changed},
            )


def _run(tests: TestsPass, project: PlannedWork) -> TestRun:
    run = run_watched(project.start, tests.test_command, project.baseline)
    project.start.remember(reads=run.report.loaded)
    return run


def _lacks_an_import(project: PlannedWork, run: TestRun) -> bool:
    if not project.test_file.endswith(".py") or project.declared(run.report.cases):
        return False
    said = [run.result.output, *(case.message for case in run.report.cases)]
    return any(re.search("cannot import name|No module named", text) for text in said)


def _unloaded(project: PlannedWork, run: TestRun) -> Case | None:
    """The file that kept the declared test from running, if the agent is the cause."""
    if any(case.status in (PASSED, FAILED) for case in project.declared(run.report.cases)):
        return None
    files = [case for case in run.report.cases if case.container and case.status == FAILED]
    failed_at_start = project.failed_at_start
    new = [case for case in files if case.id not in failed_at_start]
    return next(iter(project.in_test_file(files) or new), None)


def _old_tests(tests: TestsPass, project: PlannedWork, run: TestRun) -> list[Refusal]:
    """What is wrong with the run, apart from failures that are new tests' or were there before."""
    old = {case.id for case in project.baseline.cases}
    failed = [case for case in run.report.cases if case.status == FAILED]
    new = [c.id for c in failed if c.id not in old and not c.container]
    known = (*new, *(case.id for case in project.declared(failed)))
    allowed = Allowances(known, True, (), tests.may_remove)
    found = Findings(project.start, tests.test_command, project.baseline, allowed, run).refusals()
    hint = "Undo what broke them: only new tests may fail at this step."
    return [
        attrs.evolve(refusal, hint=hint) if refusal.code == "tests_failed" else refusal
        for refusal in found
        if refusal.code not in _USUAL_WHEN_RED
    ]


def _unparsable(project: PlannedWork) -> list[Refusal]:
    """A test file that the command names can crash the runner before it reports anything."""
    if project.test_file.endswith(".py"):
        try:
            parse_python(project.test_file, project.sources.text(project.test_file), project.start)
        except Unreadable as error:
            return [_did_not_load(Case(project.test_file, message=f"SyntaxError: {error}"))]
    return []


def _did_not_load(case: Case) -> Refusal:
    hint = (
        "Fix the error. If the test imports something that is not there yet, add a stub for it "
        "that raises NotImplementedError. Call it only inside the test."
    )
    message = f"{case.id} did not load, so the test never ran:\n{clip(case.message.strip(), 700)}"
    return Refusal("test_did_not_load", message, hint)


def _planned_file(module: str, project: PlannedWork) -> str:
    """The file of the implementation that is this module, or lies in this package."""
    inside = f"/{module.replace('.', '/')}/"
    return next((p for p in project.implementation if inside in f"/{p.removesuffix('.py')}/"), "")


def _not_red(project: PlannedWork, run: TestRun, expected: str) -> Iterator[Refusal]:
    name, declared = project.test_name, project.declared(run.report.cases)
    failed = [case for case in declared if case.status == FAILED]
    if not declared:
        ids = [case.id for case in project.in_test_file(run.report.cases) if not case.container]
        seen = f"It found: {listing(ids, 8)}." if ids else "It found no test in that file."
        yield Refusal(
            "test_not_found",
            f"The runner found no test {name} in {project.test_file}. {seen}",
            "Write a test of that name where the runner finds it, or amend the plan.",
            details={"tests": ids[:200]},
        )
    elif not failed:
        status = declared[0].status
        hint = "It must run and fail: remove what skips it or stops the run before it."
        if status == PASSED:
            hint = "Assert the behaviour that is missing. If nothing is, give up and say so."
        said = {PASSED: "passed", "unrun": "never ran"}.get(status, f"was {status}")
        yield Refusal("test_not_failing", f"{declared[0].id} {said}, and must fail first.", hint)
    if run.confined:  # where a test meets no network and cannot write, through no fault of its own
        failed = [case for case in failed if case.exception not in _SIGNS_OF_CONFINEMENT]
    if case := next((case for case in failed if _is_broken(case, project, expected)), None):
        yield Refusal(
            "test_broken",
            f"{case.id} failed on an error of its own, and not on an assertion or the missing "
            f"feature:\n{clip(case.message.strip(), 700)}",
            "Fix the test, so that it fails on what it checks. If the missing feature is the "
            "cause, assert on the result, or amend the plan to name the file that will have it.",
        )


def _is_broken(case: Case, project: PlannedWork, expected: str) -> bool:
    """Whether the failure is one that no change to the planned code could cure."""
    exception = case.exception.rpartition(".")[2]
    if exception in _BROKEN and not _raised_by_code(case, project):
        return True
    if missing := re.search(r"ModuleNotFoundError: No module named '([\w.]+)'", case.message):
        return exception == "ModuleNotFoundError" and not (
            _planned_file(missing[1], project) or _raised_by_code(case, project)
        )
    if exception == "ImportError":  # of a name: it is missing if the module is the project's
        module = re.search(r"cannot import name .* from '([\w.]+)'", case.message)
        return bool(module and _is_not_the_code(module[1], project))
    if module := re.search(r"AttributeError: module '([\w.]+)' has no", case.message):
        is_slip = _is_not_the_code(module[1], project) and not _raised_by_code(case, project)
        return exception == "AttributeError" and is_slip
    is_own = project.is_test(_last_place(case))
    if exception in ("NameError", "UnboundLocalError", "ReferenceError"):
        return is_own
    if not is_own:
        return False
    if exception == "AttributeError":  # a slip, if what lacks the name is the test's own class
        owner = re.search(r"AttributeError: '(\w+)' object has no", case.message)
        return bool(owner and owner[1] in re.split(r"::|\.", case.id)[-2:-1])
    # A library's own error is its word on what the code gave it: an exit status, JSON, a query.
    from_library = case.file.endswith(".py") and exception and not hasattr(builtins, exception)
    return not (
        from_library or exception in _SIGNS_OF_A_GAP or (expected and _shows(case, expected))
    )


def _is_not_the_code(module: str, project: PlannedWork) -> bool:
    """Whether a module is a library, or one of the tests' own."""
    if _planned_file(module, project):
        return False
    top, path = module.partition(".")[0], module.replace(".", "/")
    files = [f for f in (f"{path}.py", f"{path}/__init__.py") if f in project.start.files()]
    return any(map(project.is_test, files)) or top in project.baseline.libraries


def _last_place(case: Case) -> str:
    """The project's file in which the error was raised, if the report shows one."""
    places: list[str] = re.findall(r"(?m)^([^\s:][^:\n]*\.\w+):\d+:", case.message)
    return places[-1] if places and case.file else ""


def _raised_by_code(case: Case, project: PlannedWork) -> bool:
    """Whether it came from code that was there at the start, and is unchanged."""
    place = _last_place(case)
    is_old = place in project.sources.original and place not in project.sources.changed
    return is_old and not project.is_test(place)


def _shows(case: Case, text: str) -> bool:
    return text.strip().casefold() in f"{case.exception}: {case.message}".casefold()
