"""Running a command as the gate will, to see whether it is one that the gate can judge by."""

from __future__ import annotations

import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

import attrs

from donegate._code.runners.report import FAILED, PASSED, UNRUN
from donegate._code.suite.obstacles import obstacle_in
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._code.syntax.parsing import language_of
from donegate._common.text import count, listing, tail
from donegate._files.scratch import Scratch
from donegate._gate.context import Context
from donegate.cli._suites.checks import Check
from donegate.cli._suites.folder import Folder, Way
from donegate.testing._borrow import with_context

LONGEST_TRIAL = 900  # seconds
_NOT_INSTALLED = r"No module named|Cannot find (module|package)|Failed to resolve|not found"


@attrs.frozen
class Trial:
    way: Way
    run: TestRun
    obstacle: str  # why no work could be accepted while the suite stays as it is

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.status for case in self.run.report.cases if not case.container)

    @property
    def failing(self) -> list[str]:
        return [case.id for case in self.run.report.cases if case.status == FAILED]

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


def best_of(ways: list[Way], root: Path) -> Trial:
    """The first that is sound; else the one that got furthest, or the first."""

    def try_them(context: Context) -> list[Trial]:
        trials = []
        for way in ways:
            _announce(way)
            command = TestCommand(way.command, LONGEST_TRIAL, way.junit, cache=False)
            run = context.run_tests(command, control=False)
            trials.append(Trial(way, run, obstacle_in(run, context.files())))
            if trials[-1].is_sound or trials[-1].run.result.timed_out:
                break
        return trials

    trials = with_context(try_them, lambda contract: contract.begin(root))
    return max(trials, key=lambda trial: (not trial.problem(), trial.counts[PASSED]))


def sifted(checks: list[Check], top: Folder) -> list[Check]:
    """For each name the first check that passes, or else the first with its objection."""

    def try_them(context: Context) -> list[Check]:
        found: dict[str, Check] = {}
        with context.scratch() as copy:
            for check in checks:
                if check.name not in found or found[check.name].objection:
                    tried = check if check.objection else _tried(check, context, copy, top)
                    if check.name not in found or not tried.objection:
                        found[check.name] = tried
        return list(found.values())

    if all(check.objection for check in checks):
        return checks
    return with_context(try_them, lambda contract: contract.begin(top.root))


def _tried(check: Check, context: Context, copy: Scratch, top: Folder) -> Check:
    if not (check.is_known or context.can_confine):
        return attrs.evolve(check, objection="what it runs is unknown, and cannot be confined here")
    _announce(check.way)
    way, confined = check.way, not check.is_known
    run = partial(context.run, way.command, timeout=way.timeout, scratch=copy, confined=confined)
    copy.mark()
    result = run()
    rewritten = sorted(copy.written().intersection(top.files))
    if result.ok and not (rewritten or check.is_known):
        with _untidy(copy, top):  # a formatter shows itself only where it has work to do
            copy.mark()
            run()
            rewritten = sorted(copy.written().intersection(top.files))
    if rewritten:
        return attrs.evolve(check, objection=f"it rewrites {listing(rewritten, 3)}")
    if result.timed_out:
        return attrs.evolve(check, objection=f"it had not ended after {way.timeout} s")
    if not result.ok:
        said = indent(tail(result.output, 300), "    ")
        return attrs.evolve(check, objection=f"it fails already\n{said}".rstrip())
    return attrs.evolve(check, way=way.having_taken(result.seconds))


@contextmanager
def _untidy(copy: Scratch, top: Folder) -> Iterator[None]:
    """Stray white space at the end of one source file for each folder and language."""
    sources = (p for p in top.files if language_of(p) and (copy.root / p).is_file())
    sample = {(posixpath.dirname(path), language_of(path)): path for path in sources}
    originals = {path: (copy.root / path).read_bytes() for path in sample.values()}
    for path, content in originals.items():
        copy.write(path, content + b"\n  \n\n\n")
    yield
    for path, content in originals.items():
        copy.write(path, content)


def _announce(way: Way) -> None:
    print(f"Running {way.command}", file=sys.stderr, flush=True)
