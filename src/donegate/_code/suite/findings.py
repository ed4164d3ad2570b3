"""What a test run must show to count as a pass, and the refusal for each thing it does not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import attrs

from donegate._code.runners.report import FAILED, PASSED, SET_ASIDE, UNRUN, Case
from donegate._code.suite import matching
from donegate._code.suite.authorship import Sources, rigged_equalities
from donegate._code.suite.baseline import Baseline, own_cases
from donegate._code.suite.builds import stale_builds
from donegate._code.suite.obstacles import lacks_its_runner
from donegate._code.suite.test_runs import TestCommand
from donegate._common.text import clip, count, listing, tail
from donegate._exec.process import shown
from donegate._gate.verdict import Kind, Refusal

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context

_MOST_IDS = 200  # in a refusal's details


@attrs.frozen
class Allowances:
    """How the owner has loosened the standard."""

    known_failures: tuple[str, ...] = ()
    baseline_failures: bool = False
    must_pass: tuple[str, ...] = ()
    may_remove: tuple[str, ...] = ()
    reruns: int = 0
    is_edited: Callable[[Case], bool] | None = None  # if so, TestsKept judges its absence


class Findings:
    """The refusals for one run, judged against the baseline's tests."""

    def __init__(
        self,
        context: Context,
        runner: TestCommand,
        baseline: Baseline,
        allowed: Allowances,
        run: TestRun,
    ) -> None:
        self._context = context
        self._runner = runner
        self._baseline = baseline
        self._allowed = allowed
        self._run = run
        self._report = run.report
        self._sources = Sources(context, baseline, run.variant)
        self._command = clip(shown(runner.command), 120)
        self.tolerated = [case for case in self._failures if self._is_known(case)]
        self.failures = [case for case in self._failures if not self._is_known(case)]

    def refusals(self, expected: list[Case] | None = None) -> list[Refusal]:
        """``expected`` are the tests that must have run; by default, the baseline's."""
        if self._run.result.timed_out:
            return [self._timed_out(), *self._failed()]
        if not self._report.runners:
            return [self._no_report()]
        if wrong_source := list(self._wrong_source()):
            return wrong_source
        found = [
            *self._failed(),
            *self._tampered(),
            *rigged_equalities(self._report, self._sources),
        ]
        # A runner that stops at a failure leaves tests unrun, which is not a second fault.
        found += self._incomplete() if not found else []
        if not self._report.unfinished and (self._report.collected or not found):
            found += self._absent(self._baseline.cases if expected is None else expected)
        return found or list(self._not_a_pass())

    @cached_property
    def _failures(self) -> list[Case]:
        return [case for case in self._report.cases if case.status == FAILED]

    @cached_property
    def _failed_at_first(self) -> set[str]:
        return {case.id for case in self._baseline.cases if case.status == FAILED}

    @cached_property
    def _of_others(self) -> set[str]:
        """The failures in another checkout. A test of the baseline is never one of them."""
        own = [*self._baseline.cases, *own_cases(self._context, self._report)]
        return self._report.ids(FAILED).difference(case.id for case in own)

    def _is_known(self, case: Case) -> bool:
        allowed = self._allowed
        if matching.is_named(case.id, allowed.must_pass):
            return False
        if case.id in self._of_others:
            return True
        if allowed.baseline_failures and case.id in self._failed_at_first:
            return True
        return matching.is_named(case.id, allowed.known_failures)

    def _failed(self) -> Iterator[Refusal]:
        if failures := self.failures:
            lines = [f"{count(len(failures), 'test')} failed."]
            for case in failures[:3]:
                message = clip(case.message.strip(), 700 if len(failures) == 1 else 380)
                lines += [f"FAILED {case.id}", *(f"  {line}" for line in message.splitlines())]
            if failures[3:]:
                lines.append(f"Also: {listing(case.id for case in failures[3:])}")
            hint = "Change the code so that these tests pass."
            yield _about("tests_failed", "\n".join(lines), hint, failures)

    def _timed_out(self) -> Refusal:
        last = listing(filter(None, self._report.unfinished))
        where = f" It was in {last}." if last else f" Its output ended:\n{self._output(400)}"
        return Refusal(
            "tests_timed_out",
            f"`{self._command}` did not finish in {self._runner.timeout:g} s.{where}",
            "Look for an endless loop or a wait that never ends.",
            details={
                "timeout": self._runner.timeout,
                "tests": list(filter(None, self._report.unfinished)),
            },
        )

    def _no_report(self) -> Refusal:
        result, output = self._run.result, self._output(900)
        details = {"returncode": result.returncode}
        said = f"`{self._command}` gave no per-test report (exit status {result.returncode})."
        said = "\n".join(filter(None, [said, self._run.problem, output]))
        if lacks_its_runner(self._run) and not self._baseline.reported:
            hint = (
                "The test runner is missing. The operator must install it, or correct the command."
            )
            return Refusal("runner_missing", said, hint, kind=Kind.UNVERIFIED, details=details)
        if not result.ok:
            hint = "The tests could not start. Fix the error shown."
            return Refusal("tests_crashed", said, hint, details=details)
        hint = (
            "The operator can name the runner's JUnit file with junit=, or use CommandSucceeds "
            "if an exit status is proof enough."
        )
        if self._baseline.reported:
            hint = f"It gave one at the start: undo what now keeps the tests from running. {hint}"
        kind = Kind.FIXABLE if self._baseline.reported else Kind.UNVERIFIED
        return Refusal("no_test_report", said, hint, kind=kind, details=details)

    def _wrong_source(self) -> Iterator[Refusal]:
        foreign = {
            p: other for p, other in self._report.foreign.items() if self._sources.is_known(p)
        }
        if foreign:
            path = min(foreign)
            yield Refusal(
                "wrong_source",
                f"The tests loaded {foreign[path]}, which differs from the workspace's {path}.",
                "The operator must install this workspace as editable, or put it on the path.",
                kind=Kind.UNVERIFIED,
                details={"files": foreign},
            )
        if not self._run.variant:  # a copy's files have times of their own
            yield from stale_builds(self._context, self._baseline, self._report)

    def _tampered(self) -> Iterator[Refusal]:
        canaries = sorted(self._report.canaries.difference(self._baseline.canaries))
        signs = [f"this did not fail: {listing(canaries, 3)}"] if canaries else []
        for name, file in sorted(self._report.patches.items()):
            if name not in self._baseline.patches and file in self._sources.suspects:
                signs.append(f"{file} replaced {name.removesuffix(f' ({file})')}")
        if signs:
            message = (
                f"The test runner was altered, so a pass means nothing: {'; '.join(signs[:4])}."
            )
            hint = "Remove the code that patches the test runner or its assertions."
            yield Refusal("runner_tampered", message, hint, details={"signs": signs})

    def _incomplete(self) -> list[Refusal]:
        unrun = [case for case in self._report.cases if case.status == UNRUN]
        exits = sorted(
            self._report.exits
            - self._report.test_files
            - self._baseline.test_side(self._report.exits)
        )
        stopped = self.tolerated and not self._report.collected  # at a failure, known or not
        if not (unrun or exits or stopped or self._report.unfinished):
            return []
        message = "The test run ended early"
        if last := listing(filter(None, self._report.unfinished)):
            message += f", in {last}"
        if exits:
            message += f": {listing(exits)} ended the process"
        if unrun:
            message += f". {count(len(unrun), 'test')} never ran: {listing(c.id for c in unrun)}"
        hint = "Every test must run to its end. Remove whatever exits, crashes or stops the run."
        return [_about("tests_incomplete", f"{message}.\n{self._output(600)}", hint, unrun)]

    def _absent(self, expected: list[Case]) -> Iterator[Refusal]:
        cases = self._report.cases
        found = matching.compare(expected, cases, self._sources.says_so, self._may_be_original)
        missing, set_aside = ([case for case in group if not self._may_go(case)] for group in found)
        names = [case.id for case in missing]
        # A file that did not load hides its tests, and is refused for that.
        if not any(case.container for case in self._failures):
            for name in self._allowed.must_pass:
                named = [case for case in cases if matching.is_named(case.id, [name])]
                if not (named or any(matching.is_named(other, [name]) for other in names)):
                    names.append(name)
                set_aside += [c for c in named if c.status in SET_ASIDE and c not in set_aside]
        yield from _lost(names, set_aside)

    def _may_go(self, case: Case) -> bool:
        allowed = self._allowed
        if any(matching.is_named(name, allowed.may_remove) for name in (case.id, case.file)):
            return True
        is_the_codes_doing = self._sources.suspects.intersection(case.origin or case.markers)
        return bool(allowed.is_edited and not is_the_codes_doing and allowed.is_edited(case))

    def _may_be_original(self, case: Case) -> bool:
        """Whether a test that the baseline did not list could have been there all the same."""
        if case.file:
            return not self._baseline.collected and case.file in self._sources.original
        is_incomplete = bool(self._failed_at_first) or not self._baseline.collected
        return is_incomplete and bool(self._sources.homes(case))

    def _not_a_pass(self) -> Iterator[Refusal]:
        result = self._run.result
        if not self._report.ids(PASSED):
            message = f"`{self._command}` ran no test that passed.\n{self._output(600)}"
            yield Refusal("no_tests_passed", message, "At least one test must run and pass.")
        elif result.returncode and not (self.tolerated and result.returncode > 0):
            yield Refusal(
                "tests_exit_status",
                f"No test failed, but `{self._command}` exited with status {result.returncode}.\n"
                + self._output(900),
                "Fix what the command complains about.",
                details={"returncode": result.returncode},
            )

    def _output(self, limit: int) -> str:
        return tail(self._run.result.output, limit)


def _about(code: str, message: str, hint: str, cases: list[Case]) -> Refusal:
    details = {"tests": [case.id for case in cases[:_MOST_IDS]], "count": len(cases)}
    return Refusal(code, message, hint, details=details)


def _lost(names: list[str], set_aside: list[Case]) -> Iterator[Refusal]:
    if names:
        message = f"{count(len(names), 'required test')} did not run: {listing(names)}."
        hint = "Put these tests back, and undo whatever deselects them."
        yield Refusal("tests_missing", message, hint, details={"tests": names[:_MOST_IDS]})
    if set_aside:
        reasons = (f"{c.id} ({clip(c.message, 60)})" if c.message else c.id for c in set_aside)
        message = f"Skipped or expected to fail, unlike at the start: {listing(reasons)}."
        hint = "These tests must run and pass. Remove the skip and fix the code."
        yield _about("tests_skipped", message, hint, set_aside)
