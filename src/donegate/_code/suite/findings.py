"""What a test run must show to count as a pass, and the refusal for each thing it does not."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial

import attrs

from donegate._code.runners.report import FAILED, PASSED, SET_ASIDE, UNRUN, Case
from donegate._code.suite.authorship import Sources, rigged_equalities
from donegate._code.suite.baseline import Baseline, own_cases
from donegate._code.suite.builds import stale_builds
from donegate._code.suite.matching import compare, is_named
from donegate._code.suite.obstacles import lacks_its_runner
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._common.text import clip, count, listing, tail
from donegate._exec.process import shown
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

MOST_IDS = 200  # in the details of a refusal or a receipt, and so in the journal


@attrs.frozen
class Allowances:
    """How the owner has loosened the standard."""

    known_failures: tuple[str, ...] = ()
    baseline_failures: bool = False
    must_pass: tuple[str, ...] = ()
    may_remove: tuple[str, ...] = ()
    reruns: int = 0
    is_edited: Callable[[Case], bool] | None = None  # if so, TestsKept judges its absence
    excused: Collection[str] = ()  # may fail too: exact ids, where a name would take in subtests


@attrs.frozen(slots=False)
class Findings:
    """The refusals for one run, judged against the baseline's tests."""

    context: Context
    command: TestCommand
    baseline: Baseline
    allowed: Allowances
    run: TestRun

    @cached_property
    def tolerated(self) -> list[Case]:
        """The known failures, and those in another checkout."""
        report, allowed = self.run.report, self.allowed
        own = [*self.baseline.cases, *own_cases(self.context, report)]
        excused = report.ids(FAILED).difference(case.id for case in own).union(allowed.excused)
        if allowed.baseline_failures:
            excused |= self.baseline.failed
        return [
            case
            for case in report.failures
            if case.id in excused or is_named(case.id, allowed.known_failures)
            if not is_named(case.id, allowed.must_pass)
        ]

    @cached_property
    def failures(self) -> list[Case]:
        tolerated = {case.id for case in self.tolerated}
        return [case for case in self.run.report.failures if case.id not in tolerated]

    def refusals(self, expected: list[Case] | None = None) -> list[Refusal]:
        """``expected`` are the tests that must have run; by default, the baseline's."""
        report = self.run.report
        if self.run.result.timed_out:
            return [self._timed_out(), *self.failed()]
        if not report.runners:
            return [self._no_report()]
        if wrong_source := list(self._wrong_source()):
            return wrong_source
        found = [*self.failed(), *self._tampered(), *rigged_equalities(report, self._sources)]
        # A runner that stops at a failure leaves tests unrun, which is not a second fault.
        found = found or list(self._incomplete())
        if not report.unfinished and (report.collected or not found):
            found += self._absent(self.baseline.cases if expected is None else expected)
        return found or list(self._not_a_pass())

    def failed(self) -> Iterator[Refusal]:
        if failures := self.failures:
            lines = [f"{count(len(failures), 'test')} failed."]
            for case in failures[:3]:
                message = clip(case.message.strip(), 700 if len(failures) == 1 else 380)
                lines += [f"FAILED {case.id}", *(f"  {line}" for line in message.splitlines())]
            if failures[3:]:
                lines.append(f"Also: {listing(case.id for case in failures[3:])}")
            hint = "Change the code so that these tests pass."
            yield _about("tests_failed", "\n".join(lines), hint, failures)

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.context, self.baseline, self.run.variant)

    @property
    def _line(self) -> str:
        return f"`{clip(shown(self.command.command), 120)}`"

    def _output(self, limit: int) -> str:
        return tail(self.run.result.output, limit)

    def _timed_out(self) -> Refusal:
        last, timeout = list(filter(None, self.run.report.unfinished)), self.command.timeout
        where = f"It was in {listing(last)}." if last else f"Its output ended:\n{self._output(400)}"
        return Refusal(
            "tests_timed_out",
            f"{self._line} did not finish in {timeout:g} s. {where}",
            "Look for an endless loop or a wait that never ends.",
            details={"timeout": timeout, "tests": last},
        )

    def _no_report(self) -> Refusal:
        result, had_one = self.run.result, self.baseline.reported
        said = f"{self._line} gave no per-test report (exit status {result.returncode})."
        said = "\n".join(filter(None, [said, self.run.problem, self._output(900)]))
        refusal = partial(Refusal, message=said, details={"returncode": result.returncode})
        if lacks_its_runner(self.run) and not had_one:
            hint = "The test runner is missing. The operator must install it, or fix the command."
            return refusal("runner_missing", hint=hint, kind=Kind.UNVERIFIED)
        if not result.ok:
            return refusal("tests_crashed", hint="The tests could not start. Fix the error shown.")
        hint = (
            "The operator can name the runner's JUnit file with junit=, or use CommandSucceeds "
            "if an exit status is proof enough."
        )
        if had_one:
            hint = f"It gave one at the start: undo what now keeps the tests from running. {hint}"
        kind = Kind.FIXABLE if had_one else Kind.UNVERIFIED
        return refusal("no_test_report", hint=hint, kind=kind)

    def _wrong_source(self) -> Iterator[Refusal]:
        report = self.run.report
        if foreign := {p: ran for p, ran in report.foreign.items() if self._sources.is_known(p)}:
            path = min(foreign)
            yield Refusal(
                "wrong_source",
                f"The tests loaded {foreign[path]}, which differs from the workspace's {path}.",
                "The operator must install this workspace as editable, or put it on the path.",
                kind=Kind.UNVERIFIED,
                details={"files": foreign},
            )
        if not self.run.variant:  # a copy's files have times of their own
            yield from stale_builds(self.context, self.baseline, report)

    def _tampered(self) -> Iterator[Refusal]:
        canaries = sorted(self.run.report.canaries.difference(self.baseline.canaries))
        signs = [f"this did not fail: {listing(canaries, 3)}"] if canaries else []
        for name, file in sorted(self.run.report.patches.items()):
            if name not in self.baseline.patches and file in self._sources.suspects:
                signs.append(f"{file} replaced {name.removesuffix(f' ({file})')}")
        if signs:
            yield Refusal(
                "runner_tampered",
                f"The test runner was altered, so a pass means nothing: {'; '.join(signs[:4])}.",
                "Remove the code that patches the test runner or its assertions.",
                details={"signs": signs},
            )

    def _incomplete(self) -> Iterator[Refusal]:
        report = self.run.report
        unrun = [case for case in report.cases if case.status == UNRUN]
        exits = sorted(report.exits - report.test_files - self.baseline.test_side(report.exits))
        stopped = self.tolerated and not report.collected  # at a failure, known or not
        if not (unrun or exits or stopped or report.unfinished):
            return
        message = "The test run ended early"
        if last := listing(filter(None, report.unfinished)):
            message += f", in {last}"
        if exits:
            message += f": {listing(exits)} ended the process"
        if unrun:
            message += f". {count(len(unrun), 'test')} never ran: {listing(c.id for c in unrun)}"
        hint = "Every test must run to its end. Remove whatever exits, crashes or stops the run."
        yield _about("tests_incomplete", f"{message}.\n{self._output(600)}", hint, unrun)

    def _absent(self, expected: list[Case]) -> Iterator[Refusal]:
        cases = self.run.report.cases
        found = compare(expected, cases, self._sources.says_so, self._may_be_original)
        missing, set_aside = ([case for case in group if not self._may_go(case)] for group in found)
        names = [case.id for case in missing]
        # A file that did not load hides its tests, and is refused for that.
        if not any(case.container for case in self.run.report.failures):
            for name in self.allowed.must_pass:
                named = [case for case in cases if is_named(case.id, [name])]
                if not (named or any(is_named(other, [name]) for other in names)):
                    names.append(name)
                set_aside += [c for c in named if c.status in SET_ASIDE and c not in set_aside]
        yield from _lost(names, set_aside)

    def _may_go(self, case: Case) -> bool:
        allowed = self.allowed
        if any(is_named(name, allowed.may_remove) for name in (case.id, case.file)):
            return True
        is_the_codes_doing = self._sources.suspects.intersection(case.origin or case.markers)
        return bool(allowed.is_edited and not is_the_codes_doing and allowed.is_edited(case))

    def _may_be_original(self, case: Case) -> bool:
        """Whether a test that the baseline did not list could have been there all the same."""
        if case.file:
            return not self.baseline.collected and case.file in self._sources.original
        is_incomplete = bool(self.baseline.failed) or not self.baseline.collected
        return is_incomplete and bool(self._sources.homes(case))

    def _not_a_pass(self) -> Iterator[Refusal]:
        status = self.run.result.returncode
        if not self.run.report.ids(PASSED):
            message = f"{self._line} ran no test that passed.\n{self._output(600)}"
            yield Refusal("no_tests_passed", message, "At least one test must run and pass.")
        elif status and not (self.tolerated and status > 0):
            message = f"No test failed, but {self._line} exited with status {status}."
            yield Refusal(
                "tests_exit_status",
                f"{message}\n{self._output(900)}",
                "Fix what the command complains about.",
                details={"returncode": status},
            )


def _about(code: str, message: str, hint: str, cases: list[Case]) -> Refusal:
    details = {"tests": [case.id for case in cases[:MOST_IDS]], "count": len(cases)}
    return Refusal(code, message, hint, details=details)


def _lost(names: list[str], set_aside: list[Case]) -> Iterator[Refusal]:
    if names:
        message = f"{count(len(names), 'required test')} did not run: {listing(names)}."
        hint = "Put these tests back, and undo whatever deselects them."
        yield Refusal("tests_missing", message, hint, details={"tests": names[:MOST_IDS]})
    if set_aside:
        reasons = (f"{c.id} ({clip(c.message, 60)})" if c.message else c.id for c in set_aside)
        message = f"Skipped or expected to fail, unlike at the start: {listing(reasons)}."
        hint = "These tests must run and pass. Remove the skip and fix the code."
        yield _about("tests_skipped", message, hint, set_aside)
