"""Running a command as the gate will, to see whether it is one that the gate can judge by."""

from __future__ import annotations

import math
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import attrs

from donegate._code.runners.report import FAILED, PASSED, UNRUN
from donegate._code.runners.run import TestCommand
from donegate._code.suite.test_runs import TestRun
from donegate._common.errors import DoneGateError
from donegate._common.text import count, listing, tail
from donegate._gate.context import Context
from donegate._gate.contract import StepContract
from donegate.cli._suites.folder import Way

LONGEST_TRIAL = 900  # seconds
_NOT_INSTALLED = r"No module named|Cannot find (module|package)|Failed to resolve|not found"


@attrs.frozen
class Trial:
    way: Way
    run: TestRun

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.status for case in self.run.report.cases if not case.container)

    @property
    def failing(self) -> list[str]:
        return [case.id for case in self.run.report.cases if case.status == FAILED]

    @property
    def timed(self) -> Way:
        """The way, with a timeout in whole minutes. A busy machine takes several times as long."""
        needed = 60 * math.ceil(4 * self.run.result.seconds / 60)
        return attrs.evolve(self.way, timeout=max(self.way.timeout, needed))

    def problem(self, *, is_chosen: bool = False) -> str:
        """Why no work could be judged by it. A command that ``is_chosen`` may have no tests yet."""
        result, report = self.run.result, self.run.report
        if result.timed_out:
            return f"it had not ended after {LONGEST_TRIAL} s"
        if result.not_found:
            return "a program that it needs was not found"
        if not report.runners:
            if result.ok or self.run.problem:
                return self.run.problem or "it ran no test runner that donegate reads"
            return "it failed, and no test runner that donegate reads gave a report"
        if is_chosen and (self.failing or not report.cases):
            return ""
        if not report.cases:
            return "it ran no test"
        if not (result.ok or self.failing):
            return f"it ended with status {result.returncode}, though no test failed"
        messages = (case.message for case in report.cases if case.status == FAILED)
        if not self.counts[PASSED] and any(re.search(_NOT_INSTALLED, m) for m in messages):
            return "its tests import something that is not there"
        return ""

    @property
    def is_sound(self) -> bool:
        """Whether another command could do no better: all tests were loaded, and some passed."""
        unloaded = any(c.container and c.status == FAILED for c in self.run.report.cases)
        return bool(self.counts[PASSED]) and not (unloaded or self.problem())

    def summary(self) -> str:
        counts, runners = self.counts, " and ".join(sorted(self.run.report.runners))
        parts = [f"{n} {'not run' if s == UNRUN else s}" for s, n in counts.most_common()]
        seen = f"{runners}: {count(counts.total(), 'test')} in {self.run.result.seconds:.1f} s"
        return f"{seen} ({', '.join(parts)})" if parts else seen

    def explanation(self) -> str:
        result, problem = self.run.result, self.problem().rstrip(".")
        lines = [f"`{self.way.command}` does not work: {problem}."]
        lines += [f"    {line}" for line in tail(result.output.strip(), 700).splitlines()]
        if result.timed_out:
            lines.append("If it watches for changes, name one that ends; else a part of the suite.")
        elif result.not_found or re.search(_NOT_INSTALLED, result.output):
            how = f": `{self.way.setup}`" if self.way.setup else ""
            lines.append(f"Install what the tests need{how}.")
        elif not self.run.report.runners and not self.way.junit:
            lines.append("A runner that donegate does not read must write JUnit XML: see --junit.")
        return "\n".join(lines)

    def to_data(self) -> dict[str, Any]:
        return {
            "runners": sorted(self.run.report.runners),
            "tests": self.counts.total(),
            "seconds": round(self.run.result.seconds, 2),
            "failing": self.failing,
        }


@attrs.define
class _Runs:
    """A verifier that only runs the command, so that it is run just as a baseline would be."""

    needs_workspace = True
    name = "init"

    way: Way
    run: TestRun | None = None

    def begin(self, context: Context) -> None:
        command = TestCommand(self.way.command, LONGEST_TRIAL, self.way.junit, cache=False)
        self.run = context.run_tests(command, control=False)

    def verify(self, context: Context) -> None:
        raise DoneGateError("A trial judges no work.")


def best_of(ways: list[Way], root: Path) -> Trial:
    """The first that is sound; else the one that got furthest, or the first."""
    trials = []
    for way in ways:
        print(f"Running {way.command}", file=sys.stderr, flush=True)
        gate = StepContract([runs := _Runs(way)]).begin(root)
        if runs.run is None:
            errors = gate._state.stages[-1].opened.errors.values()
            raise DoneGateError(f"`{way.command}` could not be run: {listing(errors)}")
        trials.append(Trial(way, runs.run))
        if trials[-1].is_sound or runs.run.result.timed_out:
            break
    return max(trials, key=lambda trial: (not trial.problem(), trial.counts[PASSED]))
