"""Red: the declared test runs and fails for a good reason, on code that is still as it was."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._code.runners.report import FAILED, PASSED, UNRUN, Case
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import MOST_IDS
from donegate._code.suite.test_runs import TestRun
from donegate._code.suite.tests_pass import HoldsTests
from donegate._common.errors import DoneGateError
from donegate._common.text import clip, listing
from donegate._files.tree import chunks
from donegate._files.variant import Variant
from donegate._files.workspace import CODE
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._bare_harness import ADVICE, bare_harness
from donegate.workflows._stand_ins import stand_ins
from donegate.workflows._stubs import only_stubs
from donegate.workflows._test_plan import PlannedWork

_BROKEN = ("SyntaxError", "IndentationError", "TabError", "FixtureLookupError")
# What a test meets in its own lines when the code lacks a name, an argument or a result.
_SIGNS_OF_A_GAP = (
    *("AssertionError", "Failed", "AttributeError", "TypeError", "KeyError", "IndexError"),
    *("ValueError", "StopIteration", "FileNotFoundError", "ImportError"),
)
_OF_A_MODULE = {  # errors that name a module which is missing, or which lacks a name
    "ModuleNotFoundError": r"No module named '([\w.]+)'",
    "ImportError": r"cannot import name .* from '([\w.]+)'",
    "AttributeError": r"AttributeError: module '([\w.]+)' has no",
}
_SIGNS_OF_CONFINEMENT = ("OSError", "PermissionError", "ConnectionRefusedError", "ConnectionError")
# A run with a failing test may have no other, may stop early, and exits with an error.
_USUAL_WHEN_RED = ("no_tests_passed", "tests_incomplete", "tests_exit_status")


class StubsOnly(HoldsTests):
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
        if not context.whole_plan:
            return []
        work = PlannedWork(context, self.tests)
        paths = work.under_test(work.start.changes.paths)
        code = [path for path in paths if path.endswith(CODE) or work.is_planned(path)]
        return [path for path in code if not _has_only_stubs(work.start, path)]


def _has_only_stubs(start: Context, path: str) -> bool:
    try:
        old, new = start.original(path) or b"", b"".join(chunks(start.workspace / path))
    except (OSError, DoneGateError):  # deleted, or too large to have been kept
        return False
    return only_stubs(path, old, new)


class SuiteIntact(HoldsTests):
    """The tests that passed when the run began still do."""

    def verify(self, context: Context) -> list[Refusal]:
        if self.tests.recall(context) == "passed":
            return []
        work = PlannedWork(context, self.tests)
        return _old_tests(work, _run(work))


class Red(HoldsTests):
    """The declared test ran, and failed on an assertion or on the missing feature."""

    def verify(self, context: Context) -> list[Refusal]:
        if self.tests.recall(context) == "passed":
            return []
        work = PlannedWork(context, self.tests)
        if work.test_file not in context.files():
            hint = "Write the test there. If it is in another file, amend the plan."
            return [Refusal("test_not_found", f"There is no file {work.test_file}.", hint)]
        run = own = _run(work)
        if _lacks_an_import(work, run) and (stubs := stand_ins(work)):
            # A file that does not load shows nothing, so the test is run with stubs in a copy.
            run = work.run_altered(Variant(write=stubs))
        if run.result.timed_out or not run.report.runners:
            return _old_tests(work, run)
        expected = context.plan.get("expected_failure", "")
        refusals = (
            list(_unloaded(work, run))
            or [*_not_red(work, run, expected), *_old_tests(work, run)]
            or list(_planted(work))
        )
        if refusals:
            return refusals
        if paths := sorted(bare_harness(work, Baseline.of(own.report, (), context.files())).paths):
            context.note(f"The test must also pass without changes to {listing(paths)}. {ADVICE}")
        failure = work.declared(run.report.failures)[0]
        if expected and not _shows(failure, expected):
            context.note(f"The failure does not show {clip(expected, 60)!r}, as was planned.")
        context.note(f"{failure.id} failed: {clip(failure.message.strip(), 600)}")
        return []


def _run(work: PlannedWork) -> TestRun:
    run = work.start.run_tests(work.tests.test_command, watch=work.sources.watch)
    work.start.remember(reads=run.report.loaded)
    return run


def _lacks_an_import(work: PlannedWork, run: TestRun) -> bool:
    if not work.test_file.endswith(".py") or work.declared(run.report.cases):
        return False
    said = [run.result.output, *(case.message for case in run.report.cases)]
    return any(re.search("cannot import name|No module named", text) for text in said)


def _unloaded(work: PlannedWork, run: TestRun) -> Iterator[Refusal]:
    """For the file that kept the declared test from running, if the agent is the cause."""
    if any(case.status in (PASSED, FAILED) for case in work.declared(run.report.cases)):
        return
    files = [case for case in run.report.failures if case.container]
    new = [case for case in files if case.id not in work.baseline.failed]
    for case in (work.in_test_file(files) or new)[:1]:
        yield Refusal(
            "test_did_not_load",
            f"{case.id} did not load, so the test never ran:\n{clip(case.message.strip(), 700)}",
            "Fix the error. If the test imports something that is not there yet, add a stub for it "
            "that raises NotImplementedError. Call it only inside the test.",
        )


def _old_tests(work: PlannedWork, run: TestRun) -> list[Refusal]:
    """What is wrong with the run, apart from failures that are new tests' or were there before."""
    old, failed = {case.id for case in work.baseline.cases}, run.report.failures
    new = [case for case in failed if case.id not in old and not case.container]
    findings = work.findings(run, excused={case.id for case in new + work.declared(failed)})
    hint = "Undo what broke them: only new tests may fail at this step."
    return [
        attrs.evolve(refusal, hint=hint) if refusal.code == "tests_failed" else refusal
        for refusal in findings.refusals()
        if refusal.code not in _USUAL_WHEN_RED
    ]


def _planted(work: PlannedWork) -> Iterator[Refusal]:
    """The test must fail on the original code too, whatever the changes look like."""
    changed = [p for p in work.start.changes.paths if work.is_harness(p) or not work.is_test(p)]
    if changed and work.passes_in(work.run_altered(Variant(revert=changed))):
        yield Refusal(
            "failure_planted",
            f"{work.test_name} passes on the code as it was when the run began. "
            f"It fails only with your changes to {listing(changed)}.",
            "Undo those changes, and test something that the original code gets wrong.",
            details={"paths": changed},
        )


def _not_red(work: PlannedWork, run: TestRun, expected: str) -> Iterator[Refusal]:
    name, declared = work.test_name, work.declared(run.report.cases)
    failed = [case for case in declared if case.status == FAILED]
    if not declared:
        ids = [case.id for case in work.in_test_file(run.report.cases) if not case.container]
        seen = f"It found: {listing(ids, 8)}." if ids else "It found no test in that file."
        yield Refusal(
            "test_not_found",
            f"The runner found no test {name} in {work.test_file}. {seen}",
            "Write a test of that name where the runner finds it, or amend the plan.",
            details={"tests": ids[:MOST_IDS]},
        )
    elif not failed:
        status = declared[0].status
        hint = "It must run and fail: remove what skips it or stops the run before it."
        if status == PASSED:
            hint = "Assert the behaviour that is missing. If nothing is, give up and say so."
        said = {PASSED: "passed", UNRUN: "never ran"}.get(status, f"was {status}")
        yield Refusal("test_not_failing", f"{declared[0].id} {said}, and must fail first.", hint)
    if run.confined:  # where a test meets no network and cannot write, through no fault of its own
        failed = [case for case in failed if case.exception not in _SIGNS_OF_CONFINEMENT]
    if case := next((case for case in failed if _is_broken(case, work, expected)), None):
        yield Refusal(
            "test_broken",
            f"{case.id} failed on an error of its own, and not on an assertion or the missing "
            f"feature:\n{clip(case.message.strip(), 700)}",
            "Fix the test, so that it fails on what it checks. If the missing feature is the "
            "cause, assert on the result, or amend the plan to name the file that will have it.",
        )


def _is_broken(case: Case, work: PlannedWork, expected: str) -> bool:
    """Whether the failure is one that no change to the planned code could cure."""
    exception = case.exception.rpartition(".")[2]
    # The project's file in which the error was raised, if the report shows one.
    places = re.findall(r"(?m)^([^\s:][^:\n]*\.\w+):\d+:", case.message)
    place = places[-1] if places and case.file else ""
    is_own = work.is_test(place)
    if not is_own and place in work.sources.original - work.sources.changed:
        return False  # the old code raised it
    if exception in _BROKEN:
        return True
    if exception in _OF_A_MODULE and (said := re.search(_OF_A_MODULE[exception], case.message)):
        is_missing = exception == "ModuleNotFoundError"
        return not _is_planned(said[1], work) and (is_missing or _is_foreign(said[1], work))
    if exception == "AttributeError":  # a slip, if what lacks the name is the test's own class
        owner = re.search(r"AttributeError: '(\w+)' object has no", case.message)
        return is_own and bool(owner and owner[1] in re.split(r"::|\.", case.id)[-2:-1])
    if exception in ("NameError", "UnboundLocalError", "ReferenceError"):
        return is_own
    # A library's own error is its word on what the code gave it: an exit status, JSON, a query.
    from_library = case.file.endswith(".py") and exception and not hasattr(builtins, exception)
    is_a_gap = from_library or exception in _SIGNS_OF_A_GAP or (expected and _shows(case, expected))
    return is_own and not is_a_gap


def _is_planned(module: str, work: PlannedWork) -> bool:
    """Whether a file of the implementation is this module, or lies in this package."""
    inside = f"/{module.replace('.', '/')}/"
    return any(inside in f"/{path.removesuffix('.py')}/" for path in work.implementation)


def _is_foreign(module: str, work: PlannedWork) -> bool:
    """Whether a module is a library, or one of the tests' own."""
    top, path = module.partition(".")[0], module.replace(".", "/")
    files = [f for f in (f"{path}.py", f"{path}/__init__.py") if f in work.start.files()]
    return any(map(work.is_test, files)) or top in work.baseline.libraries


def _shows(case: Case, text: str) -> bool:
    return text.strip().casefold() in f"{case.exception}: {case.message}".casefold()
