"""Finding out whether tests notice a broken function: in a copy, with the tests that reach it."""

from __future__ import annotations

import posixpath
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import TYPE_CHECKING

import attrs

from donegate._code.change.tested.marks import WRITTEN, Fault, edited_files, key_of
from donegate._code.change.tested.subjects import Subjects, excuse_of
from donegate._code.runners.registry import RUNNERS
from donegate._code.runners.report import FAILED, PASSED, UNRUN
from donegate._code.syntax.definitions import Function
from donegate._common.errors import CannotVerify
from donegate._files.variant import Variant

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context

_FIRST_TESTS = 8  # one that notices is enough, and it is nearly always among the first


class Result(IntEnum):
    """Of what several test commands showed about a function, the highest stands."""

    NO_RUNNER = 0
    NOT_RUN = 1
    NOT_NOTICED = 2
    UNKNOWN = 3  # whether a test runs it
    RUN = 4  # and whether the test would notice is unknown
    TESTED = 5


@attrs.frozen
class Finding:
    result: Result
    tests: list[str] = attrs.Factory(list)  # those that noticed, or else those that ran it
    why: str = ""  # it was not taken further


@attrs.define
class _Reach:
    tests: set[str] = attrs.Factory(set)  # that passed
    is_shared: bool = False  # it ran outside any test, as at import, so any may depend on it

    def __bool__(self) -> bool:
        return bool(self.tests) or self.is_shared


class _CannotRun(Exception):
    """Says why an experiment shows nothing."""


class Experiments:
    """The experiments with one test command, whose run in the workspace was ``run``."""

    def __init__(self, context: Context, run: TestRun, subjects: Subjects, deadline: float) -> None:
        self._context, self._run, self._subjects, self._deadline = context, run, subjects, deadline
        self._cases = run.tests
        old, changed = context.tests_at_start, set(context.changes.paths)
        passed = [c for c in self._cases.values() if c.status == PASSED and not c.container]
        passed.sort(key=lambda case: (case.id in old, case.file not in changed))
        self._passed = [case.id for case in passed]  # those likeliest to be about the change first
        self._new = {case.id for case in passed if case.id not in old}
        self._near = [case.id for case in passed if case.id not in old or case.file in changed]
        self._groups: defaultdict[str, set[str]] = defaultdict(set)  # by what a probe calls them
        for case in passed:
            for name in (case.id, case.file, (posixpath.dirname(case.file) or ".") + "/"):
                self._groups[name].add(case.id)
        self._reach: defaultdict[Function, _Reach] = defaultdict(_Reach)
        self._findings: dict[Function, Finding] = {}
        self._one_of: Collection[Function] = ()

    def findings(
        self, each: Collection[Function], one_of: Collection[Function]
    ) -> dict[Function, Finding]:
        """Try all of ``each``, and those of ``one_of`` until one of them is tested."""
        self._one_of, functions = one_of, [*each, *one_of]
        self._note_reach(self._run, functions)
        self._break([f for f in functions if self._reach[f]])
        unseen = [f for f in functions if not self._reach[f] and self._has_runner(f)]
        self._break(self._look_again([f for f in unseen if self._is_open(f)]))
        self._try_the_old_code()
        return {f: self._findings.get(f) or self._untried(f) for f in functions}

    def _try_the_old_code(self) -> None:
        """A test of a crash may assert nothing, yet it fails where the fix is taken back."""
        found = {f: self._findings[f] for f in self._one_of if f in self._findings}
        results = {finding.result for finding in found.values()}
        if self._subjects.adds_interface or results != {Result.NOT_NOTICED}:
            return
        tests = self._in_order({test for finding in found.values() for test in finding.tests})
        variant = Variant(revert=sorted({function.path for function in self._one_of}))
        with suppress(_CannotRun):
            after = self._in_copy(variant, tests, {}).tests
            for function, finding in found.items():
                if lost := [t for t in finding.tests if t in after and after[t].status == FAILED]:
                    self._findings[function] = Finding(Result.TESTED, lost)

    def _is_open(self, function: Function) -> bool:
        if function in self._findings:
            return False
        results = (self._findings[f].result for f in self._one_of if f in self._findings)
        return function not in self._one_of or Result.TESTED not in results

    def _has_runner(self, function: Function) -> bool:
        report = self._run.report
        runners = {runner.name for runner in RUNNERS if function.language in runner.languages}
        return bool(runners & report.runners) or function.path in report.marked

    def _untried(self, function: Function) -> Finding:
        if self._reach[function]:
            return Finding(Result.RUN, self._in_order(self._reach[function].tests))
        if not self._has_runner(function):
            why = f"the test command runs no {function.language} tests that donegate can observe"
            return Finding(Result.NO_RUNNER, why=why)
        ran_it = self._run.report.reached.get(key_of(function), ())
        if not ran_it and (why := excuse_of(function, self._subjects.sources[function.path])):
            return Finding(Result.UNKNOWN, why=why)
        return Finding(Result.NOT_RUN, sorted(self._cases.keys() & ran_it))

    def _in_order(self, tests: Collection[str]) -> list[str]:
        return [test for test in self._passed if test in tests]

    def _note_reach(self, run: TestRun, functions: Iterable[Function]) -> None:
        for function in functions:
            reach = self._reach[function]
            for name in _runners_of(function, run):
                # Python imports a test file, and all that it needs, once for all tests.
                is_test = name in self._cases or (name in self._groups and name[-3:] != ".py")
                reach.tests |= self._groups.get(name, set()) if name else set()
                reach.is_shared |= not is_test and bool(self._passed)

    def _look_again(self, unseen: list[Function]) -> list[Function]:
        """Those that run after all, once marked on disk: compiled first, or run with no probe."""
        marked = self._run.report.marked
        try:
            if unseen and self._near:
                self._note_reach(self._try(dict.fromkeys(unseen), self._near), unseen)
            hidden = [f for f in unseen if not self._reach[f] and f.path not in marked]
            if hidden and self._near != self._passed and not any(map(self._is_served, unseen)):
                self._note_reach(self._try(dict.fromkeys(hidden), self._passed), hidden)
        except _CannotRun as error:
            for function in unseen:
                if not (self._reach[function] or self._would_be_seen(function)):
                    self._findings[function] = Finding(Result.UNKNOWN, why=str(error))
        return [function for function in unseen if self._reach[function]]

    def _is_served(self, function: Function) -> bool:
        """Whether it is one of those of which one is enough, and has been seen to run."""
        return function in self._one_of and bool(self._reach[function])

    def _would_be_seen(self, function: Function) -> bool:
        """Whether the probe had it in view, or the runner loads such files and not this one."""
        report, suffix = self._run.report, posixpath.splitext(function.path)[1]
        if function.path in report.marked or function.path in report.loaded:
            return function.path in report.marked
        return suffix == ".py" or any(p.endswith(suffix) for p in report.loaded - report.test_files)

    def _break(self, functions: list[Function]) -> None:
        plans = {function: self._plan(function) for function in functions}
        survived: defaultdict[Function, dict[Fault, set[str]]] = defaultdict(dict)
        while waiting := [f for f in plans if self._is_open(f)]:
            waiting.sort(
                key=lambda f: (len(survived[f]), self._reach[f].tests.isdisjoint(self._near))
            )
            batch = self._batch({function: plans[function][0][1] for function in waiting})
            faults = {function: plans[function].pop(0)[0] for function in batch}
            why = "the tests did not run it in a copy"
            try:
                run = self._try(faults, self._in_order(set().union(*batch.values())))
            except _CannotRun as error:
                why = str(error)
                for function in batch:
                    plans[function].clear()
            else:
                after = run.tests
                for function, tests in batch.items():
                    if not _runners_of(function, run):  # nor would they with another fault
                        plans[function] = [step for step in plans[function] if step[1] != tests]
                        continue
                    survived[function][faults[function]] = set(tests)
                    lost = [
                        t for t in tests if t not in after or after[t].status in (FAILED, UNRUN)
                    ]
                    if lost:
                        self._findings[function] = Finding(Result.TESTED, lost)
            for function in (f for f in batch if not plans[f] and f not in self._findings):
                reach, tried = self._reach[function], survived[function]
                needed = set(self._passed) if reach.is_shared else reach.tests
                planned = self._subjects.faults_for(function)
                is_dead = all(needed <= tried.get(fault, set()) for fault in planned)
                result = Result.NOT_NOTICED if is_dead else Result.RUN
                self._findings[function] = Finding(result, self._in_order(reach.tests), why)

    def _plan(self, function: Function) -> list[tuple[Fault, list[str]]]:
        """A few tests first. Then their neighbours and all new ones, which may share a fixture."""
        reach, name = self._reach[function], function.short_name.strip("_").lower()
        files = {self._cases[test].file for test in reach.tests} - {""}
        wide = self._in_order(reach.tests.union(self._new, *(self._groups[f] for f in files)))
        first = self._in_order({*reach.tests, *(self._near if reach.is_shared else ())})
        first = [test for test in first if test in self._new] or first
        first.sort(key=lambda test: name not in test.lower())
        rounds = [first[:_FIRST_TESTS], wide, self._passed if reach.is_shared else []]
        rounds = [r for n, r in enumerate(rounds) if r and set(r) not in map(set, rounds[:n])]
        return [(fault, tests) for tests in rounds for fault in self._subjects.faults_for(function)]

    def _batch(self, waiting: dict[Function, list[str]]) -> dict[Function, list[str]]:
        """Functions share a run if no test that is to judge one of them also runs another."""
        batch: dict[Function, list[str]] = {}
        for function, tests in waiting.items():
            own = self._reach[function]
            if all(
                not (own.is_shared or self._reach[other].is_shared)
                and not (function in self._one_of and other in self._one_of)
                and own.tests.isdisjoint(theirs)
                and self._reach[other].tests.isdisjoint(tests)
                for other, theirs in batch.items()
            ):
                batch[function] = tests
        return batch

    def _try(self, faults: Mapping[Function, Fault | None], tests: list[str]) -> TestRun:
        files = edited_files(faults, self._subjects.sources)
        run = self._in_copy(Variant(write=files), tests, {"reach": {path: [] for path in files}})
        if not (any(faults.values()) or any(c.status == PASSED for c in run.report.cases)):
            raise _CannotRun("the tests fail in a copy of the workspace")
        return run

    def _in_copy(self, variant: Variant, tests: list[str], watch: Mapping[str, object]) -> TestRun:
        left = min(self._deadline - time.monotonic(), self._context.time_left - 2)
        is_whole = len(tests) == len(self._passed)
        if left <= (self._run.result.seconds if is_whole else 0):
            raise _CannotRun("the time for experiments ran out")
        try:
            run = self._context.run_tests(
                self._run.command,
                variant,
                only=() if is_whole else tests,
                timeout=min(left, 3 * self._run.result.seconds + 20),  # a broken loop may not end
                watch=watch,
                control=False,
            )
        except CannotVerify as error:
            raise _CannotRun(str(error)) from error
        if run.result.timed_out:
            raise _CannotRun("the experiment did not end in time")
        return run


def _runners_of(function: Function, run: TestRun) -> set[str]:
    """What was running when the function did. "" stands for no test in particular."""
    key = key_of(function)
    left_a_file = run.variant and any(path.endswith(WRITTEN + key) for path in run.written)
    return run.report.reached.get(key, set()) | ({""} if left_a_file else set())
