"""What a first run of the tests shows that no work, however good, could get past."""

from __future__ import annotations

import re
from collections.abc import Collection

from donegate._code.layout import looks_like_a_test
from donegate._code.runners.report import FAILED, PASSED, UNRUN
from donegate._code.suite.test_runs import TestRun
from donegate._common.text import listing, tail
from donegate._gate.verdict import HOPELESS


def obstacle_in(run: TestRun, files: Collection[str]) -> str:
    """A sentence for the owner, or "". Failing tests are no obstacle: they may be the task."""
    cause = _cause(run, files)
    return f"{HOPELESS} while, as at the start, {cause}" if cause else ""


def lacks_its_runner(run: TestRun) -> bool:
    is_missing = re.search(r"(?m): No module named \w+\r?$|\] Error 127$", run.result.output[-900:])
    return not run.report.runners and bool(run.result.not_found or is_missing)


def _cause(run: TestRun, files: Collection[str]) -> str:
    result, report = run.result, run.report
    running = listing(filter(None, report.unfinished))
    if lacks_its_runner(run):
        return f"the test runner is missing: {tail(result.output.strip(), 160)}"
    if result.timed_out:
        return f"the tests outlast their timeout, in {running or 'an unknown test'}."
    if not report.runners:
        if result.ok and any(map(looks_like_a_test, files)):
            return "the test command gives no report of its tests. Name its JUnit file with junit=."
        return ""  # code that does not compile, or no tests yet
    if foreign := sorted(report.foreign.keys() & files):
        return f"the tests load {report.foreign[foreign[0]]} in place of {foreign[0]}."
    if report.unfinished or (report.ids(UNRUN) and not report.ids(FAILED)):
        where = running or listing(sorted(report.ids(UNRUN))) or "an unknown test"
        return f"the test process ends early, in {where}. Every test must run to its end."
    if result.returncode and report.ids(PASSED) and not report.ids(FAILED):
        return f"the test command exits with status {result.returncode} though no test fails."
    return ""
