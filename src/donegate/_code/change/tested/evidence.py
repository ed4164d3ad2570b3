"""What the runs show of each function that needs a test."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

import attrs

from donegate._code.change.tested.coverage import Coverage
from donegate._code.change.tested.experiments import Experiments
from donegate._code.change.tested.floor import Floor
from donegate._code.change.tested.new_tests import is_test
from donegate._code.change.tested.spots import Spot
from donegate._code.change.tested.subjects import Subjects, excuse_of
from donegate._code.syntax.definitions import Function

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context


class Result(IntEnum):
    """Of what several test commands show about a function, the highest stands."""

    NO_RUNNER = 0
    NOT_RUN = 1
    UNKNOWN = 2  # no test runs it, and none has to
    NOT_NOTICED = 3  # its tests pass when it is broken
    NOT_ASSERTED = 4  # it was not broken, and its tests assert nothing
    RUN = 5  # the floor: it was not broken, and a test that runs it asserts something
    TESTED = 6


@attrs.frozen
class Finding:
    result: Result
    tests: Sequence[str] = ()  # those that noticed, or else those that ran it
    why: str = ""  # it was not taken further


class Evidence:
    def __init__(self, context: Context, runs: list[TestRun], subjects: Subjects) -> None:
        self._context, self._subjects, self._floor = context, subjects, Floor(context)
        self._coverages = [Coverage(context, run, subjects) for run in runs]
        for coverage in self._coverages:
            coverage.look_again([spot for spot in subjects.spots if not self._has_run(spot)])

    def findings(self, functions: list[Function], seconds: float) -> dict[Function, Finding]:
        """Experiments are for new code, and for edits that no older test runs and asserts on."""
        deadline = time.monotonic() + seconds
        found = {function: self.untried(function) for function in functions}
        for coverage in self._coverages:
            reaches = {f: coverage.reach(self._subjects.starts[f]) for f in functions}
            doubtful = []
            for function in (f for f in functions if reaches[f] and found[f].result < Result.RUN):
                reach = reaches[function]
                asserts = self._asserts(function, coverage)
                result = Result.RUN if asserts else Result.NOT_ASSERTED
                found[function] = Finding(result, reach.tests)
                was_run = reach.is_shared or not coverage.new.issuperset(reach.tests)
                if not (asserts and was_run and self._subjects.changed.get(function)):
                    doubtful.append(function)
            experiments = Experiments(self._context, coverage, self._subjects, deadline)
            experiments.run(doubtful)
            for function in doubtful:
                if function in experiments.noticed:
                    found[function] = Finding(Result.TESTED, sorted(experiments.noticed[function]))
                elif function in experiments.unnoticed:
                    found[function] = Finding(Result.NOT_NOTICED, reaches[function].tests)
                elif self._subjects.faults_for(function):
                    found[function] = attrs.evolve(found[function], why=experiments.why)
                else:
                    why = "the gate cannot make up a wrong result of its type"
                    found[function] = attrs.evolve(found[function], why=why)
        return found

    def untried(self, function: Function) -> Finding:
        """What to say of it if no passing test runs it."""
        if not any(coverage.observes(function.path) for coverage in self._coverages):
            why = f"the test command runs no {function.language} tests that donegate can observe"
            return Finding(Result.NO_RUNNER, why=why)
        start = self._subjects.starts.get(function)
        failing = [test for c in self._coverages for test in c.failing_in(start)] if start else []
        if not failing and (why := excuse_of(function)):
            return Finding(Result.UNKNOWN, why=why)
        return Finding(Result.NOT_RUN, failing)

    def missed(self, function: Function) -> Iterator[Spot]:
        """Its outermost changed branches that no passing test runs."""
        for spot in self._subjects.branches[function]:
            if not self._has_run(spot) and (spot.parent is None or self._has_run(spot.parent)):
                yield spot

    def _has_run(self, spot: Spot) -> bool:
        return any(coverage.reach(spot) for coverage in self._coverages)

    def _asserts(self, function: Function, coverage: Coverage) -> bool:
        reach = coverage.reach(self._subjects.starts[function])
        own = list(filter(is_test, self._subjects.tests_naming(function)))
        if own and not (reach.is_exact or self._subjects.changed.get(function)):
            # The probe knows only the file or package. In it, these are the new function's tests.
            return any(map(self._floor.asserts, own))
        tests = coverage.passed if reach.is_shared else reach.tests
        return self._floor.holds_for(coverage.cases[test] for test in tests)
