"""Running the baseline's tests and harness on the agent's code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from donegate._code.runners.report import RunReport
from donegate._code.suite.authorship import Sources
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.harness import Harness
from donegate._common.text import listing
from donegate._files.variant import Variant
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.runners.run import TestCommand
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context


def run_watched(
    context: Context,
    runner: TestCommand,
    baseline: Baseline,
    variant: Variant | None = None,
    *,
    fresh: bool = False,
) -> TestRun:
    """A run in which the probe looks for rigging in the changed code. It is not controlled yet."""
    watch = Sources(context, baseline, variant).watch
    return context.run_tests(runner, variant, watch=watch, control=False, fresh=fresh)


def run_original(
    context: Context,
    runner: TestCommand,
    baseline: Baseline,
    may_change: tuple[str, ...],
    added: Variant | None = None,
) -> TestRun:
    """The run with the agent's tests and harness undone, and with the files of ``added``.

    Only a run shows which new files the tests load, so it is repeated until it has loaded none
    that should have been undone.
    """
    undone = Harness(context, baseline, RunReport(), may_change).undone(tests_too=True)
    while True:
        run = run_watched(context, runner, baseline, undone | (added or Variant()))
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
