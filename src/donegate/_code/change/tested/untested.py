"""Turning the evidence into refusals, and into the lines of the receipt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from donegate._code.change.tested.evidence import Evidence, Finding, Result
from donegate._code.change.tested.functions import change_of
from donegate._code.change.tested.new_tests import XFAILS, idle_tests, why_not_run
from donegate._code.change.tested.spots import Spot
from donegate._code.change.tested.stubs import (
    body_kind,
    gaps_in,
    is_incidental,
    is_stub,
)
from donegate._code.change.tested.subjects import Subjects
from donegate._code.runners.report import FAILED, PASSED
from donegate._code.suite.baseline import own_cases
from donegate._code.suite.matching import is_named
from donegate._code.suite.tests_pass import TestsPass
from donegate._code.syntax.definitions import Function
from donegate._code.syntax.parsing import BrokenSyntax, TooLarge
from donegate._common.text import clip, count, listing
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context

_UNTESTED = (Result.NOT_RUN, Result.NOT_NOTICED, Result.NOT_ASSERTED)
_HEADINGS = {
    Result.TESTED: "tested, as a test fails in a copy where it is broken",
    Result.RUN: "run by a passing test that asserts",
    Result.NOT_ASSERTED: "run only by tests that assert nothing",
    Result.NOT_NOTICED: "run, but no test fails when it is broken",
    Result.NOT_RUN: "run by no passing test",
}
_MOST_REFUSALS = 20  # of one code. The agent can act on no more at once
_ADD_A_TEST = "Add a test that runs it and checks its result, where the test command finds it."


class Judgement:
    def __init__(self, context: Context, subjects: Subjects) -> None:
        self._context, self._subjects = context, subjects
        self._runs = [context.run_tests(c, watch=subjects.watch) for c in context.test_commands]
        self._cases = [case for run in self._runs for case in run.report.cases]
        self._idle = idle_tests(subjects.tests, self._cases)

    def refusals(self, seconds: float) -> Iterator[Refusal]:
        by_code = defaultdict(list)
        for refusal in self._all_refusals(seconds):
            by_code[refusal.code].append(refusal)
        for code, refusals in by_code.items():
            shown = refusals[:_MOST_REFUSALS]
            if more := len(refusals) - len(shown):
                shown.append(Refusal(code, f"The same holds for {count(more, 'more place')}."))
            # An edit of code that had no test makes nothing worse, so no person needs to see it.
            if code == "change_not_tested" and all(map(self._context.stands_by, shown)):
                names = listing(refusal.details["place"] for refusal in refusals)
                places = [refusal.details for refusal in refusals]
                self._context.saw(f"no test checks the edit of {names}", caveat=True, edits=places)
            else:
                yield from shown

    def _all_refusals(self, seconds: float) -> Iterator[Refusal]:
        context, subjects = self._context, self._subjects
        yield from self._files()
        new = (*subjects.new, *subjects.unmarked)
        stubs = dict.fromkeys(f for f in new if is_stub(f, subjects.tests_naming(f)))
        yield from map(self._stub, stubs)
        yield from self._gaps()
        if any(_is_red(context, run) for run in self._runs):
            if subjects.spots:
                context.not_checked("whether the change is tested", "the tests must pass first")
            return
        self._name_idle_tests()
        evidence = Evidence(context, self._runs, subjects)
        findings = evidence.findings([f for f in subjects.starts if f not in stubs], seconds)
        context.remember()
        yield from self._functions(findings)
        yield from self._branches(evidence, findings)
        self._write_receipt(findings)

    def _files(self) -> Iterator[Refusal]:
        context, subjects = self._context, self._subjects
        loaded = {path for run in self._runs for path in run.report.loaded}
        for path, error in subjects.unreadable.items():
            # A grammar may lag behind its language. If the tests loaded the file, they know better.
            if isinstance(error, BrokenSyntax) and (path.endswith(".py") or path not in loaded):
                yield Refusal("broken_syntax", str(error), "Mend it.", details={"path": path})
            elif isinstance(error, TooLarge):
                hint = "Split it. If it is generated, ask the owner to exempt it."
                yield Refusal("source_too_large", str(error), hint, details={"path": path})
            else:
                context.saw(f"its code was not checked: {error}", caveat=True, path=path)
        if subjects.unmarked:
            names = listing(map(str, subjects.unmarked))
            context.saw(f"the gate cannot see whether a test runs {names}", caveat=True)
        read = loaded.union(*(run.report.read for run in self._runs))
        unread = (path for path in subjects.data if path not in read)
        reasons = subjects.unobserved | dict.fromkeys(
            unread, "no test was seen to read such a file"
        )
        for why in dict.fromkeys(reasons.values()):
            context.not_checked(listing(name for name in reasons if reasons[name] == why), why)

    def _gaps(self) -> Iterator[Refusal]:
        for function in self._subjects.starts:
            old = self._subjects.changed.get(function)
            gaps = sorted(gaps_in(function, old.text if old else ""), key=lambda gap: not gap[1])
            for text, is_a_stub in gaps[:1]:
                said = f"{function} says that a part is still to be written: {clip(text, 100)}"
                if is_a_stub:
                    details = _data(function, Finding(Result.UNKNOWN))
                    hint = "Write it, with a test."
                    yield Refusal("function_is_stub", said, hint, details=details)
                else:  # it may be a limit that is meant
                    self._context.saw(said, caveat=True)

    def _name_idle_tests(self) -> None:
        old = self._context.tests_at_start
        has_passed = any(case.status == PASSED and case.id not in old for case in self._cases)
        for what in dict.fromkeys(self._idle.values()):
            tests = [str(test) for test in self._idle if self._idle[test] == what]
            text = f"a new or changed test {what}: {listing(tests)}"
            self._context.saw(text, caveat=what == XFAILS or not has_passed, tests=tests)

    def _functions(self, findings: Mapping[Function, Finding]) -> Iterator[Refusal]:
        has_tested = any(finding.result >= Result.RUN for finding in findings.values())
        for function, finding in findings.items():
            has_run = finding.result is not Result.NOT_RUN
            if finding.result not in _UNTESTED:
                continue
            if function not in self._subjects.changed and body_kind(function):
                if not has_run:  # else it is meant to do nothing, and so cannot be broken
                    yield self._stub(function)
            elif not (has_tested and is_incidental(function, has_run=has_run)):
                yield self._untested(function, finding)

    def _branches(self, evidence: Evidence, findings: dict[Function, Finding]) -> Iterator[Refusal]:
        refused = {f.path for f, finding in findings.items() if finding.result < Result.RUN}
        failing, elsewhere = [], []
        for function in (f for f, spots in self._subjects.branches.items() if spots):
            if function not in self._subjects.starts:  # top-level code, which has no one start
                if function.path in refused:
                    continue
                if (finding := evidence.untried(function)).result is not Result.NOT_RUN:
                    findings[function] = finding
                    continue
            elif function not in findings or findings[function].result <= Result.UNKNOWN:
                continue
            for spot in evidence.missed(function):
                if spot.is_elsewhere:
                    elsewhere.append(str(spot))
                elif spot.only_fails:
                    failing.append(str(spot))
                else:
                    yield _not_run(spot)
        for places, why in (
            (failing, "no test runs such a branch, which only raises, returns an error or logs"),
            (elsewhere, "such a branch is for another system, or for a start by hand"),
        ):
            if places:
                self._context.not_checked(listing(places), why, branches=places)

    def _write_receipt(self, findings: Mapping[Function, Finding]) -> None:
        context, groups = self._context, defaultdict(list)
        for function, finding in findings.items():
            groups[finding.result, finding.why].append(function)
        for (result, why), functions in sorted(groups.items(), reverse=True):
            names, data = listing(map(str, functions)), [_data(f, findings[f]) for f in functions]
            if result is Result.NO_RUNNER:
                context.saw(f"{names} was not checked: {why}", caveat=True, functions=data)
            elif result is Result.UNKNOWN:
                context.not_checked(f"whether a test runs {names}", why, functions=data)
            else:
                context.saw(f"{_HEADINGS[result]}: {names}", functions=data)
                if why:
                    context.not_checked(f"whether a test fails when {names} is broken", why)
        subjects = self._subjects
        has_code = subjects.spots or subjects.unreadable or subjects.unmarked
        if context.once(change_of).sources and not has_code:
            context.saw("no function changed in a way that needs a test")

    def _stub(self, function: Function) -> Refusal:
        is_empty = body_kind(function) == "empty"
        does = "nothing" if is_empty else "nothing but say that it is to be written"
        idle = (test for test in self._subjects.tests_naming(function) if test in self._idle)
        causes = list(why_not_run(function, idle, self._idle))[:3]
        return Refusal(
            "function_is_stub",
            " ".join([f"{function} is a stub: it does {does}.", *causes]),
            "Write it, with a test that runs it and checks its result.",
            details=_data(function, Finding(Result.NOT_RUN)),
        )

    def _untested(self, function: Function, finding: Finding) -> Refusal:
        name = function.short_name.strip("_").lower()
        tests = listing([t for t in finding.tests if name in t.lower()] or finding.tests, 3)
        code, hint = "function_not_checked", "Make a test assert on what it returns or does."
        if finding.result is Result.NOT_NOTICED:
            faults = ", or ".join(map(str, self._subjects.faults_for(function)))
            passed = f"{tests or 'the whole suite'} still passed"
            message = f"No test checks {function}. In a copy where it {faults}, {passed}."
        elif finding.result is Result.NOT_ASSERTED:
            message = (
                f"No test checks {function}: those that run it assert on nothing that it does."
            )
        else:
            naming = self._subjects.tests_naming(function)[:3]
            causes = list(why_not_run(function, naming, self._idle))
            if tests:
                causes = [f"It is run only by {tests}, which did not pass."]
            code, hint = "function_not_run", _ADD_A_TEST
            message = " ".join([f"No passing test runs {function}.", *causes])
        details = _data(function, finding) | {"place": str(function)}
        is_edit = function in self._subjects.changed
        return Refusal("change_not_tested" if is_edit else code, message, hint, details=details)


def _not_run(spot: Spot) -> Refusal:
    function = spot.function
    code = clip(function.tree.text(spot.changed[0]).partition("\n")[0], 80)
    what, place = "new branch" if spot.is_new else "changed lines", f"{function.name} ({spot})"
    return Refusal(
        "branch_not_run" if spot.is_new else "change_not_tested",
        f"No passing test runs the {what} in {place}: {'it is empty' if code == '}' else code}",
        "Add a test that takes this path and checks the result.",
        details={
            "function": function.name,
            "path": function.path,
            "line": spot.line,
            "place": place,
        },
    )


def _is_red(context: Context, run: TestRun) -> bool:
    """Whether TestsPass has failures to refuse, which would distort all that is said here."""
    allowed = [v.known_failures for v in context.verifiers if isinstance(v, TestsPass)]
    old = context.tests_at_start if "baseline" in allowed else {}
    known = tuple(name for names in allowed if not isinstance(names, str) for name in names)
    failed = (case.id for case in own_cases(context, run.report) if case.status == FAILED)
    return bool(run.result.timed_out or run.report.unfinished or not run.report.cases) or any(
        not (is_named(name, known) or (name in old and old[name].status == FAILED))
        for name in failed
    )


def _data(function: Function, finding: Finding) -> dict[str, object]:
    place = {"function": function.name, "path": function.path, "line": function.line}
    return place | {"result": finding.result.name.lower(), "tests": list(finding.tests[:10])}
