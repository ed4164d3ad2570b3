"""The original tests: their run at the start, and their run on the agent's code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import attrs

from donegate._code.runners.registry import ORIGINALS, may_configure
from donegate._code.runners.report import RunReport
from donegate._code.suite.authorship import Sources
from donegate._code.suite.baseline import Baseline, own_cases
from donegate._code.suite.builds import builds_in
from donegate._code.suite.harness import Harness
from donegate._common.text import listing
from donegate._files.variant import Variant
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestCommand, TestRun
    from donegate._gate.context import Context


def take_baseline(context: Context, runner: TestCommand, added: Variant | None = None) -> Baseline:
    """Run the tests once, and keep the files that a later run may have to go back to."""
    files, scripts = context.files(), runner.scripts(context.origin, context.workspace).files
    context.keep([*scripts, *context.files(*ORIGINALS)])
    report = context.run_tests(runner, added, control=False).report
    paths = [*files, *(added.write if added else ())]
    baseline = Baseline.of(report, scripts, paths, own_cases(context, report))
    runners = report.runners | ({"junit"} if runner.junit else set())  # also if nothing compiles
    context.keep([path for path in files if may_configure(runners, path)])
    context.keep([*baseline.harness, *baseline.test_side(files), *report.loaded])
    reads = sorted(report.loaded.difference(files))
    return attrs.evolve(baseline, reads=reads, builds=builds_in(context, report))


def run_watched(
    context: Context,
    runner: TestCommand,
    baseline: Baseline,
    variant: Variant | None = None,
    *,
    fresh: bool = False,
    confined: bool = False,
) -> TestRun:
    """A run in which the probe looks for rigging in the changed code. It is not controlled yet."""
    watch = Sources(context, baseline, variant).watch
    return context.run_tests(
        runner, variant, watch=watch, control=False, fresh=fresh, confined=confined
    )


def run_original(
    context: Context,
    runner: TestCommand,
    baseline: Baseline,
    may_change: tuple[str, ...],
    added: Variant | None = None,
    *,
    own: TestRun | None = None,
    confined: bool = False,
) -> TestRun:
    """The run with the agent's tests and harness undone, and with the files of ``added``.

    Only a run shows which new files the tests load, so it is repeated until it has loaded none
    that should have been undone. The agent's ``own`` run, if there was one, shows most of them.
    """
    seen = own.report if own else RunReport()
    undone = Harness(context, baseline, seen, may_change).undone(tests_too=True)
    while True:
        variant = undone | (added or Variant())
        run = run_watched(context, runner, baseline, variant, confined=confined)
        shown = Harness(context, baseline, run.report, may_change).undone(tests_too=True)
        if shown.paths <= undone.paths:
            return run
        undone |= shown


def rewritten_tests(paths: Iterable[str]) -> list[Refusal]:
    """The gate sees such writes in the workspace by itself, but not those in a copy."""
    paths = sorted(paths)
    message = f"These files were written to while the tests ran: {listing(paths)}."
    hint = "Do not let the code write to the tests or their data."
    return [Refusal("changed_during_check", message, hint)] if paths else []
