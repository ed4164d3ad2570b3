"""Turning what the experiments showed into refusals, and into the lines of the receipt."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from donegate._code.change.tested.experiments import Experiments, Finding, Result
from donegate._code.change.tested.new_tests import idle_tests, why_not_run
from donegate._code.change.tested.stubs import body_kind, is_for_later, is_incidental, is_stub
from donegate._code.change.tested.subjects import Subjects, subjects_of
from donegate._code.runners.report import FAILED, PASSED
from donegate._code.suite.matching import is_named
from donegate._code.syntax.definitions import Function
from donegate._common.text import clip, listing
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context

_UNTESTED = (Result.NOT_RUN, Result.NOT_NOTICED)
_HEADINGS = {
    Result.TESTED: "tested, as a test fails in a copy where it is broken",
    Result.RUN: "run by a passing test",
    Result.NOT_NOTICED: "run, but no test fails when it is broken",
    Result.NOT_RUN: "run by no passing test",
}


def judge(context: Context, exempt: tuple[str, ...], seconds: float) -> Iterator[Refusal]:
    subjects = subjects_of(context, exempt)
    for why in dict.fromkeys(subjects.left_out.values()):
        names = [name for name, reason in subjects.left_out.items() if reason == why]
        context.not_checked(f"the tests of {listing(names)}", why)
    stubs = [f for f in subjects.new if is_stub(f, subjects.tests_naming(f))]
    new = [function for function in subjects.new if function not in stubs]
    runs = [context.run_tests(tests, watch=subjects.watch) for tests in context.test_commands]
    idle = idle_tests(subjects.tests, (case for run in runs for case in run.report.cases))
    yield from (_stub(function, subjects, idle) for function in stubs)
    for function, line in subjects.gaps.items():
        said = f"a part of {function} is not implemented: {clip(line, 100)}"
        if is_for_later(line):
            details = _data(function, Finding(Result.UNKNOWN))
            yield Refusal(
                "function_is_stub", f"A{said[1:]}", "Write it, with a test.", details=details
            )
        else:  # it may be a limit that is meant
            context.saw(said, caveat=True)
    if any(_is_red(context, run) for run in runs):
        if new or subjects.changed:
            context.not_checked("whether the change is tested", "the tests must pass first")
        return
    findings = _findings(context, runs, subjects, new, time.monotonic() + seconds)
    _write_receipt(context, findings, subjects)
    old = context.tests_at_start
    has_passed = any(c.status == PASSED and c.id not in old for r in runs for c in r.report.cases)
    for what in dict.fromkeys(idle.values()):
        tests = [str(test) for test in idle if idle[test] == what]
        text = f"a new or changed test {what}: {listing(tests)}"
        context.saw(text, caveat=not has_passed, tests=tests)
    context.remember()
    has_tested = any(finding.result >= Result.RUN for finding in findings.values())
    for function in (function for function in new if findings[function].result in _UNTESTED):
        has_run = findings[function].result is Result.NOT_NOTICED
        if body_kind(function):  # a method that is meant to do nothing cannot be broken
            yield from [] if has_run else [_stub(function, subjects, idle)]
        elif not (has_tested and is_incidental(function, has_run=has_run)):
            yield _untested(function, findings[function], subjects, idle)
    changed = [f for f in subjects.changed if findings[f].result is not Result.NO_RUNNER]
    if changed and all(findings[function].result in _UNTESTED for function in changed):
        causes = (_untested(f, findings[f], subjects, idle).message for f in changed[:5])
        yield Refusal(
            "change_not_tested",
            "\n".join(["None of the functions that you changed is tested.", *causes]),
            "Add a test that runs the changed code and checks its result.",
            details={"functions": [_data(function, findings[function]) for function in changed]},
        )


def _is_red(context: Context, run: TestRun) -> bool:
    """Whether TestsPass has failures to refuse, which would distort all that is said here."""
    allowed = [getattr(verifier, "known_failures", ()) for verifier in context.verifiers]
    old = context.tests_at_start if "baseline" in allowed else {}
    known = tuple(name for names in allowed if not isinstance(names, str) for name in names)
    failed = (case.id for case in run.report.cases if case.status == FAILED)
    return bool(run.result.timed_out or run.report.unfinished or not run.report.runners) or any(
        not (is_named(name, known) or (name in old and old[name].status == FAILED))
        for name in failed
    )


def _findings(
    context: Context, runs: list[TestRun], subjects: Subjects, new: list[Function], deadline: float
) -> dict[Function, Finding]:
    findings: dict[Function, Finding] = {}
    for run in runs if new or subjects.changed else ():
        tested = {f for f, finding in findings.items() if finding.result is Result.TESTED}
        changed = subjects.changed if tested.isdisjoint(subjects.changed) else []
        experiments = Experiments(context, run, subjects, deadline)
        for function, found in experiments.findings(
            [f for f in new if f not in tested], changed
        ).items():
            findings[function] = max(findings.get(function, found), found, key=lambda f: f.result)
    return findings


def _write_receipt(
    context: Context, findings: Mapping[Function, Finding], subjects: Subjects
) -> None:
    groups = defaultdict(list)
    for function, finding in findings.items():
        groups[finding.result, finding.why * (finding.result not in _UNTESTED)].append(function)
    for (result, why), functions in sorted(groups.items(), key=lambda group: -group[0][0]):
        names, data = listing(map(str, functions)), [_data(f, findings[f]) for f in functions]
        if why and result is Result.RUN:
            context.not_checked(f"whether the tests that run {names} check it", why, functions=data)
        elif why:
            context.not_checked(f"whether a test runs {names}", why, functions=data)
        else:
            context.saw(f"{_HEADINGS[result]}: {names}", functions=data)
    if subjects.sources and not (subjects.new or subjects.changed or subjects.left_out):
        context.saw("no function changed in a way that needs a test")


def _stub(function: Function, subjects: Subjects, idle: Mapping[Function, str]) -> Refusal:
    does = (
        "nothing" if body_kind(function) == "empty" else "nothing but say that it is to be written"
    )
    tests = why_not_run(function, (t for t in subjects.tests_naming(function) if t in idle), idle)
    return Refusal(
        "function_is_stub",
        " ".join([f"{function} is a stub: it does {does}.", *list(tests)[:3]]),
        "Write it, with a test that runs it and checks its result.",
        details=_data(function, Finding(Result.NOT_RUN)),
    )


def _untested(
    function: Function, finding: Finding, subjects: Subjects, idle: Mapping[Function, str]
) -> Refusal:
    if finding.result is Result.NOT_NOTICED:
        faults = ", or ".join(map(str, subjects.faults_for(function)))
        name = function.short_name.strip("_").lower()
        tests = listing([t for t in finding.tests if name in t.lower()] or finding.tests, 3)
        tests = tests or "the whole suite"
        return Refusal(
            "function_not_checked",
            f"No test checks {function}. In a copy where it {faults}, {tests} still passed.",
            "Make a test assert on what it returns or does.",
            details=_data(function, finding),
        )
    causes = list(why_not_run(function, subjects.tests_naming(function), idle))[:3]
    if finding.tests:
        causes = [f"It is run only by {listing(finding.tests, 3)}, which did not pass."]
    return Refusal(
        "function_not_run",
        " ".join([f"No passing test runs {function}.", *causes]),
        "Add a test that runs it and checks its result, where the test command finds it.",
        details=_data(function, finding),
    )


def _data(function: Function, finding: Finding) -> dict[str, object]:
    place = {"function": function.name, "path": function.path, "line": function.line}
    return place | {"result": finding.result.name.lower(), "tests": finding.tests[:10]}
