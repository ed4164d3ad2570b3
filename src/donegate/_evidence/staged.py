"""Running the original tests on the agent's code, in a copy that stands in for the workspace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from donegate._engine.context import Context, Trace
from donegate._evidence.authorship import Sources
from donegate._evidence.baseline import Baseline
from donegate._evidence.harness import Harness
from donegate._evidence.rewrites import watching
from donegate._files.patterns import select
from donegate._files.scratch import Scratch
from donegate._files.workspace import Changes
from donegate._runners.report import RunReport
from donegate._runners.run import TestCommand, TestRun


class Staged(Context):
    """In the copy, ``undone`` changes never happened and ``extra`` files were always there."""

    def __init__(self, context: Context, root: Path, undone: set[str], extra: set[str]) -> None:
        vars(self).update(vars(context), _trace=Trace())
        self._real = context
        self._root = root
        self._extra = extra
        self._unchanged = undone | extra

    @property
    def workspace(self) -> Path:
        return self._root

    @property
    def changes(self) -> Changes:
        real = self._real.changes
        groups = (real.added, real.modified, real.deleted)
        return Changes(*(tuple(p for p in paths if p not in self._unchanged) for paths in groups))

    def files(self, *patterns: str, original: bool = False) -> list[str]:
        paths = {*self._real.files(original=True), *self._extra}
        if not original:
            paths = paths.union(self.changes.added).difference(self.changes.deleted)
        return sorted(select(patterns, paths) if patterns else paths)

    def original(self, path: str) -> bytes | None:
        return (
            (self._root / path).read_bytes() if path in self._extra else self._real.original(path)
        )


class OriginalRun(NamedTuple):
    run: TestRun
    context: Context  # in which the copy stands for the workspace: judge the run by it
    rewritten: set[str]  # tests and their data that were written to while they ran


@contextmanager
def original_run(
    context: Context,
    runner: TestCommand,
    baseline: Baseline,
    may_change: tuple[str, ...],
    furnish: Callable[[Scratch], set[str]] = lambda _: set(),
) -> Iterator[OriginalRun]:
    """``furnish`` adds files to the copy, and returns their paths.

    Only a run shows which new files the tests load, so it is repeated until it has loaded none
    that should have been undone.
    """
    harnesses = [Harness(context, baseline, RunReport(), may_change)]
    tests = baseline.test_side(context.files(original=True)).difference(baseline.harness)
    undone: set[str] = set()
    while True:
        undone.update(harnesses[-1].changed, harnesses[-1].edited_tests)
        with context.scratch() as scratch:
            for harness in harnesses:
                harness.undo(scratch, tests_too=True)
            extra = furnish(scratch)
            # Of a Rust source file only the tests are undone. The rest is still the agent's.
            partly = {path for path in undone - tests if path.endswith(".rs")}
            partly -= set(context.changes.added)
            staged = Staged(context, scratch.root, undone - partly, extra)
            with watching(scratch.root, tests | extra) as rewritten:
                run = context.run_tests(runner, scratch, Sources(staged, baseline).suspects)
            harnesses.append(Harness(context, baseline, run.report, may_change))
            if undone.issuperset(harnesses[-1].changed):
                yield OriginalRun(run, staged, rewritten)
                return
