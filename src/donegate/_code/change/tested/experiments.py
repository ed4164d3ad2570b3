"""Whether tests notice a broken function: in a confined copy, with the tests that reach it."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from donegate._code.change.tested.coverage import Coverage, runners_in
from donegate._code.change.tested.marks import edited_files
from donegate._code.change.tested.rounds import Rounds
from donegate._code.change.tested.subjects import Subjects
from donegate._code.runners.report import PASSED, SKIPPED
from donegate._code.suite.control import counted_failures
from donegate._code.syntax.definitions import Function
from donegate._common.errors import CannotVerify
from donegate._files.variant import Variant

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context

_FIRST_TESTS = 8  # one that notices is enough, and it is nearly always among the first
_WITH_TRIALS = ("python", "go", "rust")  # their probes can run a test again with another fault
_Plan = Mapping[Function, tuple[str, ...]]  # the tests that are to judge each function


class _Stop(Exception):
    """Says why no more experiments can be made."""


class Experiments:
    """Those with one test command. A function that ends up in neither result is undecided."""

    def __init__(
        self, context: Context, coverage: Coverage, subjects: Subjects, deadline: float
    ) -> None:
        self._context, self._coverage, self._subjects = context, coverage, subjects
        self._deadline = deadline
        self.noticed: dict[Function, Collection[str]] = {}  # with the tests that did
        self.unnoticed: set[Function] = set()
        self.why = "its tests do not run it in a confined copy"  # if it is undecided

    def run(self, functions: Iterable[Function]) -> None:
        self._faults = {f: faults for f in functions if (faults := self._subjects.faults_for(f))}
        if not self._faults:
            return
        try:
            if not self._context.can_confine:
                raise _Stop("broken code runs only confined, and nothing can confine it here")
            first = self._plan(self._first_tests)
            self._try_in_the_probe({f: t for f, t in first.items() if f.language in _WITH_TRIALS})
            self._try_in_rounds({f: t for f, t in first.items() if f.language not in _WITH_TRIALS})
            self._try_thoroughly()
            self._try_the_old_code()
        except _Stop as reason:
            self.why = str(reason)
        except CannotVerify as error:
            needs_more = error.code == "copy_differs"
            self.why = "its tests need more than a confined copy has" if needs_more else str(error)

    def _plan(self, choose: Callable[[Function], tuple[str, ...]]) -> _Plan:
        return {f: choose(f) for f in self._faults if f not in self.noticed}

    def _first_tests(self, function: Function) -> tuple[str, ...]:
        coverage, name = self._coverage, function.short_name.strip("_").lower()
        reach = coverage.reach(self._subjects.starts[function])
        tests = coverage.in_order(coverage.passed) if reach.is_shared else reach.tests
        tests = tuple(t for t in tests if t in coverage.new) or tests
        if not reach.is_exact:
            return tuple(t for t in tests if t in coverage.near) or tests
        return tuple(sorted(tests, key=lambda test: name not in test.lower())[:_FIRST_TESTS])

    def _all_tests(self, function: Function) -> tuple[str, ...]:
        """With their neighbours, which may look at what a shared fixture or a cache kept."""
        coverage = self._coverage
        reach = coverage.reach(self._subjects.starts[function])
        if reach.is_shared:
            return tuple(coverage.passed)
        files = {coverage.cases[test].file for test in reach.tests} - {""}
        return coverage.in_order(set(reach.tests).union(*(coverage.groups[f] for f in files)))

    def _try_in_the_probe(self, plan: _Plan) -> None:
        """The probe switches each fault on in turn. That settles the usual case: it is noticed."""
        if not plan:
            return
        starts = self._subjects.starts
        faults = {
            starts[f]: {f"{starts[f].key}-{n}": fault for n, fault in enumerate(self._faults[f])}
            for f in plan
        }
        trials = [[list(faults[starts[function]]), tests] for function, tests in plan.items()]
        files = edited_files(faults, faults)
        run = self._in_copy(Variant(write=files), plan, trials=trials)
        for function, tests in plan.items():
            failed = {
                t for name in faults[starts[function]] for t in run.report.reached.get(name, ())
            }
            if failed:
                self.noticed[function] = failed.intersection(tests) or tests

    def _try_in_rounds(self, plan: _Plan) -> None:
        """The same for JavaScript. A test that cannot be repeated costs a run of its own."""
        rounds, starts = Rounds(plan, self._subjects.tests), self._subjects.starts
        if faults := {starts[f]: {rounds.names[f]: self._faults[f][0]} for f in rounds.names}:
            files = edited_files(faults, faults) | rounds.files()
            self.noticed |= rounds.noticed(self._in_copy(Variant(write=files), rounds.plan).tests)
        for batch in self._apart({f: tests for f, tests in plan.items() if f not in rounds.names}):
            self._try(batch, fault=0)

    def _try_thoroughly(self) -> None:
        """Those that are left will most likely go unnoticed, which one run shows for them all."""
        survivors = {function for function in self._faults if function not in self.noticed}
        for fault in (0, 1):
            plan = self._plan(self._all_tests)
            plan = {f: t for f, t in plan.items() if f in survivors and self._faults[f][fault:]}
            survived = self._try(plan, fault, can_blame=len(plan) == 1) if plan else set()
            rest = {f: tests for f, tests in plan.items() if f not in survived and len(plan) > 1}
            for batch in self._apart(rest):
                survived |= self._try(batch, fault)
            survivors -= plan.keys() - survived
            self.unnoticed |= {f for f in survived if not self._faults[f][fault + 1 :]}

    def _apart(self, plan: _Plan) -> Iterator[_Plan]:
        """Batches in which no test that is to judge one function also runs another."""
        while plan:
            batch, taken = {}, set[str]()
            for function, tests in plan.items():
                reach = self._coverage.reach(self._subjects.starts[function])
                runs_it = self._coverage.passed if reach.is_shared else reach.tests
                if taken.isdisjoint(tests) and taken.isdisjoint(runs_it):
                    batch[function] = tests
                    taken.update(tests, runs_it)
            yield batch
            plan = {function: tests for function, tests in plan.items() if function not in batch}

    def _try(self, plan: _Plan, fault: int, can_blame: bool = True) -> set[Function]:
        """Break them all at once. Returns those that ran, and that no test noticed."""
        starts = self._subjects.starts
        faults = {starts[f]: {"": self._faults[f][fault]} for f in plan}
        run = self._in_copy(Variant(write=edited_files(faults, faults)), plan)
        ran, after = runners_in(run), run.tests
        lost = self._lost(run, plan) if can_blame else set()
        survived = set()
        for function in (function for function in plan if starts[function].key in ran):
            statuses = {after[test].status if test in after else SKIPPED for test in plan[function]}
            if failed := lost.intersection(plan[function]):
                self.noticed[function] = failed
            elif statuses == {PASSED} or (can_blame and SKIPPED not in statuses):
                survived.add(function)
        return survived

    def _lost(self, run: TestRun, plan: _Plan) -> set[str]:
        """The tests that pass no longer: they fail, or a crash keeps them from running."""
        after, wanted = run.tests, {test for tests in plan.values() for test in tests}
        unfinished = {
            t for t in wanted if t not in after or after[t].status not in (PASSED, SKIPPED)
        }
        if not unfinished:
            return set()
        copy = self._in_copy(Variant(), plan).tests
        passing = {test for test in unfinished if test in copy and copy[test].status == PASSED}
        return passing or counted_failures(self._context, run)

    def _try_the_old_code(self) -> None:
        """A test of a crash may assert nothing, yet it fails where the fix is taken back."""
        subjects = self._subjects
        fixes = {f: old for f in self.unnoticed if (old := subjects.changed.get(f))}
        # Without a new function or parameter, new tests would fail merely in calling it.
        if (
            fixes
            and not subjects.new
            and all(f.local_names <= old.local_names for f, old in fixes.items())
        ):
            plan = {f: self._coverage.reach(subjects.starts[f]).tests for f in fixes}
            run = self._in_copy(Variant(revert={function.path for function in fixes}), plan)
            lost = self._lost(run, plan)
            self.noticed |= {f: failed for f in fixes if (failed := lost.intersection(plan[f]))}

    def _in_copy(self, variant: Variant, plan: _Plan, **watch: object) -> TestRun:
        whole, tests = self._coverage.run, {test for tests in plan.values() for test in tests}
        left = min(self._deadline - time.monotonic(), self._context.time_left - 2)
        is_whole = tests == self._coverage.passed.keys()
        if left <= (whole.result.seconds if is_whole else 0):
            raise _Stop("the time for experiments ran out")
        run = self._context.run_tests(
            whole.command,
            variant,
            only=() if is_whole else tests,
            timeout=min(left, 3 * whole.result.seconds + 20),  # a broken loop may never end
            watch={"reach": {path: [] for path in variant.write}, **watch} if variant.write else {},
            control=False,
            confined=True,
        )
        if run.result.timed_out:
            raise _Stop("an experiment did not end in time")
        return run
