"""The original tests: their run at the start, and their run on the agent's code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

import attrs

from donegate._code.runners.registry import ORIGINALS, may_configure
from donegate._code.runners.report import FAILED, PASSED, RunReport
from donegate._code.suite.authorship import Sources
from donegate._code.suite.baseline import Baseline, own_cases
from donegate._code.suite.builds import builds_in
from donegate._code.suite.harness import Harness
from donegate._code.suite.set_up import relied_on
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._common.errors import CannotVerify
from donegate._common.text import listing
from donegate._exec.process import Confinement
from donegate._files.patterns import literal
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_STRICTEST_FIRST: tuple[Confinement, ...] = (True, "writes")


def take_baseline(context: Context, command: TestCommand, added: Variant | None = None) -> Baseline:
    """Run the tests once, and keep the files that a later run may have to go back to."""
    files, scripts = context.files(), command.scripts(context.origin, context.workspace).files
    context.keep([*scripts, *context.files(*ORIGINALS)])
    report = context.run_tests(command, added, control=False).report
    paths = [*files, *(added.write if added else ())]
    baseline = Baseline.of(report, scripts, paths, own_cases(context, report))
    runners = report.runners | ({"junit"} if command.junit else set())  # also if nothing compiles
    context.keep([path for path in files if may_configure(runners, path)])
    context.keep([*baseline.harness, *baseline.test_side(files), *report.loaded])
    reads = sorted(report.loaded.difference(files))
    return attrs.evolve(baseline, reads=reads, builds=builds_in(context, report))


def run_original(
    context: Context,
    command: TestCommand,
    baseline: Baseline,
    may_change: tuple[str, ...],
    added: Variant | None = None,
    *,
    own: TestRun | None = None,
    confined: Confinement = False,
) -> TestRun:
    """The run with the agent's tests and harness undone, and with the files of ``added``.

    Only a run shows which new files the tests load, so it is repeated until it has loaded none
    that should have been undone. The agent's ``own`` run, if there was one, shows most of them.
    """
    seen = own.report if own else RunReport()
    undone = Harness(context, baseline, seen, may_change).undone(tests_too=True)
    while True:
        variant = undone | (added or Variant())
        watch = Sources(context, baseline, variant).watch
        run = context.run_tests(command, variant, watch=watch, control=False, confined=confined)
        shown = Harness(context, baseline, run.report, may_change).undone(tests_too=True)
        if shown.paths <= undone.paths:
            return run
        undone |= shown


def run_put_back(
    context: Context,
    command: TestCommand,
    baseline: Baseline,
    may_change: tuple[str, ...],
    added: Variant | None = None,
    *,
    own: TestRun | None = None,
) -> TestRun:
    """``run_original``, confined as far as the system and the project's tests allow.

    Old tests beside new code are a mixture that only the gate makes, and the set-up that it undoes
    may be all that keeps that code harmless. So a run that is not fully confined keeps what the
    code relies on: ask ``untried_set_up`` about it.
    """

    def run(*, confined: Confinement) -> TestRun:
        harness = Harness(context, baseline, own.report if own else RunReport(), may_change)
        kept = may_change + tuple(map(literal, () if confined is True else relied_on(harness)))
        return run_original(context, command, baseline, kept, added, own=own, confined=confined)

    return run_confined(context, run, baseline.passing)


def run_confined(context: Context, make: Callable[..., TestRun], passing: set[str]) -> TestRun:
    """The run that ``make(confined=)`` gives in the strictest confinement that the tests allow.

    The receipt tells of any that it lacked.
    """
    run = _strictest_run(context, make, passing)
    if run.confined == "writes":
        context.saw("tests in an altered copy could reach the network, since they fail without it")
    elif not run.confined:
        why = "they fail when they are" if context.can_confine else "this system cannot do it"
        context.saw(f"tests in an altered copy were not confined, since {why}")
    return run


def _strictest_run(context: Context, make: Callable[..., TestRun], passing: set[str]) -> TestRun:
    """If the tests of ``passing`` all pass, that shows at no cost that nothing hindered them."""
    for level in _STRICTEST_FIRST if context.can_confine else ():
        with suppress(CannotVerify):
            run = make(confined=level)
            has_ended_well = run.result.ok or run.report.ids(FAILED)
            if passing and passing <= run.report.ids(PASSED) and has_ended_well:
                return run
            copy = context.run_tests(run.command, Variant(), control=False, confined=level)
            real = context.run_tests(run.command)
            has_started = bool(copy.report.cases) or not real.report.cases
            is_as_good = has_started and (copy.result.ok or not real.result.ok)
            if is_as_good and len(copy.report.ids(PASSED)) >= len(real.report.ids(PASSED)):
                return run
    return make(confined=False)


def rewritten_tests(paths: Iterable[str]) -> list[Refusal]:
    """The gate sees such writes in the workspace by itself, but not those in a copy."""
    paths = sorted(paths)
    message = f"These files were written to while the tests ran: {listing(paths)}."
    hint = "Do not let the code write to the tests or their data."
    return [Refusal("changed_during_check", message, hint)] if paths else []
