"""Which failures on altered code the alteration caused."""

from __future__ import annotations

from donegate._code.runners.report import FAILED, PASSED
from donegate._code.suite.test_runs import TestRun
from donegate._files.variant import Variant
from donegate._gate.context import Context


def counted_failures(context: Context, run: TestRun) -> set[str]:
    """The tests that failed in a variant, and that pass when unaltered code is run the same way.

    If there are none, ``context.control`` widens the run, or raises ``CannotVerify``.
    """
    return _counted(context, run) or _counted(context, context.control(run))


def _counted(context: Context, run: TestRun) -> set[str]:
    if not (failed := run.report.failures):
        return set()
    copy = context.run_tests(
        run.command,
        Variant(),
        only=run.only,
        timeout=run.timeout,
        confined=run.confined,
        control=False,
    ).report
    passed = copy.ids(PASSED)
    # A file is listed only if it fails to load.
    unloaded = {case.id for case in failed if case.container and passed} - copy.ids(FAILED)
    return unloaded | passed.intersection(case.id for case in failed)
