"""Running a command as the gate will, to see whether it is one that the gate can judge by."""

from __future__ import annotations

import filecmp
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from textwrap import indent
from typing import Any

import attrs

from donegate._code.runners.report import PASSED, UNRUN
from donegate._code.suite.obstacles import obstacle_in
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._code.syntax.parsing import language_of
from donegate._common.text import count, listing, tail
from donegate._exec.process import CommandResult, Confinement
from donegate._files.scratch import Scratch
from donegate._gate import hosting
from donegate._gate.context import Context
from donegate._gate.contract import StepContract
from donegate._turns.store import CONFIG
from donegate.cli._install import DEADLINE
from donegate.cli._suites.checks import Check
from donegate.cli._suites.folder import Folder, Way
from donegate.testing import passing

LONGEST_TRIAL = 900  # seconds
_NOT_INSTALLED = r"No module named|Cannot find (module|package)|Failed to resolve|not found"
_WRITE_REFUSED = r"(?i)read-only file system|operation not permitted"  # on Linux; on macOS


@attrs.frozen
class Trial:
    """A run of a suite."""

    way: Way
    run: TestRun
    obstacle: str  # why no work could be accepted while the suite stays as it is

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.status for case in self.run.report.cases if not case.container)

    @property
    def failing(self) -> list[str]:
        return [case.id for case in self.run.report.failures]

    def problem(self, *, is_named: bool = False) -> str:
        """Why no work could be judged by it. A command that the user named may lack tests yet."""
        result, report = self.run.result, self.run.report
        if result.timed_out:
            return f"it had not ended after {LONGEST_TRIAL} s"
        if result.not_found:
            return "a program that it needs was not found"
        if not report.runners:
            return self.run.problem or "it ran no test runner that donegate reads"
        if not report.cases:
            return "" if is_named else "it ran no test"
        if not (result.ok or self.failing):
            return f"it ended with status {result.returncode}, though no test failed"
        messages = "\n".join(case.message for case in report.failures)
        if not (is_named or self.counts[PASSED]) and re.search(_NOT_INSTALLED, messages):
            return "its tests import something that is not there"
        return ""

    @property
    def is_sound(self) -> bool:
        """Whether another command could do no better: all tests were loaded, and some passed."""
        unloaded = any(case.container for case in self.run.report.failures)
        return bool(self.counts[PASSED]) and not (unloaded or self.problem())

    def summary(self) -> str:
        counts, runners = self.counts, " and ".join(sorted(self.run.report.runners))
        parts = [f"{n} {'not run' if s == UNRUN else s}" for s, n in counts.most_common()]
        seen = f"{runners}: {count(counts.total(), 'test')} in {self.run.result.seconds:.1f} s"
        return f"{seen} ({', '.join(parts)})" if parts else seen

    def remarks(self) -> Iterator[str]:
        if self.obstacle:
            yield self.obstacle
        if failing := self.failing:
            yield (
                f"Failing already ({len(failing)}): {listing(failing)}. No work is accepted until "
                f'they pass. If that is not the task, set known_failures = "baseline" in {CONFIG}.'
            )
        elif not self.counts[PASSED]:
            yield "No test passed. No work is accepted until one does."
        if self.run.result.seconds > DEADLINE / 4:
            yield (
                f"A claim may run these tests more than once, and a hook has {DEADLINE} s by "
                "default: give --timeout with --hook."
            )

    def explanation(self) -> str:
        result, problem = self.run.result, self.problem().rstrip(".")
        lines = [f"`{self.way.command}` does not work: {problem}."]
        lines += [f"    {line}" for line in tail(result.output, 700).splitlines()]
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


def best_of(ways: list[Way], top: Folder) -> Trial | None:
    """The first that is sound, or else the one that got furthest. None if all would do harm."""
    context, trials = _context(top), []
    for way in ways:
        if way.build:
            with context.scratch() as copy:
                _, harm = _run_in(copy, way, context, top, confined=True)
            if harm:
                top.leave_out(way, harm)
                continue
        _announce(way.command)
        command = TestCommand(way.command, LONGEST_TRIAL, way.junit, cache=False)
        run = context.run_tests(command, control=False)
        obstacle = obstacle_in(run, context.files())
        trials.append(Trial(way.having_taken(run.result.seconds), run, obstacle))
        if trials[-1].is_sound or run.result.timed_out:
            break
    return max(trials, key=lambda trial: (not trial.problem(), trial.counts[PASSED]), default=None)


def sifted(checks: list[Check], top: Folder) -> list[Check]:
    """For each name the first check that passes, or else the first with its objection."""
    if all(check.objection for check in checks):
        return checks
    context = _context(top)
    found: dict[str, Check] = {}
    with context.scratch() as shared:
        for check in checks:
            if check.name not in found or found[check.name].objection:
                tried = check if check.objection else _tried(check, context, shared, top)
                if check.name not in found or not tried.objection:
                    found[check.name] = tried
    return list(found.values())


def _tried(check: Check, context: Context, shared: Scratch, top: Folder) -> Check:
    """Known tools only read, so they share a copy. They may use the network, as Alembic must."""
    way = check.way
    if not (check.is_known or context.can_confine):
        return attrs.evolve(check, objection="what it runs is unknown, and cannot be confined here")
    confined: Confinement = "writes" if check.is_known else True
    with nullcontext(shared) if check.is_known else context.scratch() as copy:
        result, harm = _run_in(copy, way, context, top, confined)
        if result.ok and not (harm or check.is_known):
            _untidy(copy, top)  # a formatter shows itself only where it has work to do
            _, harm = _run_in(copy, way, context, top, confined)
    if harm:
        return attrs.evolve(check, objection=harm)
    if result.timed_out:
        return attrs.evolve(check, objection=f"it had not ended after {way.timeout} s")
    if not result.ok:
        said = indent(tail(result.output, 300), "    ")
        return attrs.evolve(check, objection=f"it fails already\n{said}".rstrip())
    return attrs.evolve(check, way=way.having_taken(result.seconds))


def _run_in(
    copy: Scratch, way: Way, context: Context, top: Folder, confined: Confinement
) -> tuple[CommandResult, str]:
    """Run a check, or a suite's build. Gives the result, and what harm it would have done."""
    _announce(command := way.build or way.command)
    beside = "[!.]*"  # where a path that starts with .. leads; the hidden files are the gate's
    before, confined = set(copy.root.parent.glob(beside)), context.can_confine and confined
    copy.mark()
    result = context.run(command, timeout=way.timeout, scratch=copy, confined=confined)
    if set(copy.root.parent.glob(beside)) != before or re.search(_WRITE_REFUSED, result.output):
        return result, "it writes outside the project"
    written = copy.written().intersection(top.files)
    if way.build:  # the tests need it, and a project may well keep what it builds
        same, _, _ = filecmp.cmpfiles(top.root, copy.root, written, shallow=False)
        written.difference_update(same)
    return result, f"it rewrites {listing(sorted(written), 3)}" if written else ""


def _untidy(copy: Scratch, top: Folder) -> None:
    """Put stray white space at the end of one source file for each folder and language."""
    sources = (p for p in top.files if language_of(p) and (copy.root / p).is_file())
    for path in {(posixpath.dirname(path), language_of(path)): path for path in sources}.values():
        copy.write(path, (copy.root / path).read_bytes() + b"\n  \n\n\n")


def _context(top: Folder) -> Context:
    """A verifier's means to run commands, so that they run just as they will for the gate."""
    return hosting.context_of(StepContract([passing()]).begin(top.root))


def _announce(command: str) -> None:
    print(f"Running {command}", file=sys.stderr, flush=True)
