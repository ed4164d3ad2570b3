"""Running last time's failures first, so that a claim on unmended work is refused cheaply.

A test may fail alone that passes after the others. So such a run refuses only a test that fails
just as it did in the last whole run, and the run after it is whole again.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from donegate._code.runners.report import FAILED, Case
from donegate._common.serial import fingerprint

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun

_MOST_TRIED = 20
_VARYING = r"0x[0-9a-f]+|(?<=\w):\d+|line \d+|pytest-\d+|\d+(?:\.\d+)? ?m?s\b"


def worth_trying(run: TestRun, failures: list[Case]) -> dict[str, str]:
    """A whole run's failures by id, each with a digest of how it failed."""
    tests = [case for case in failures if not case.container][:_MOST_TRIED]
    if run.result.timed_out or len(tests) == len(run.report.cases):
        return {}
    return {case.id: _manner(case) for case in tests}


def failing_as_before(run: TestRun, before: dict[str, str]) -> list[Case]:
    return [c for c in run.report.cases if c.status == FAILED and before.get(c.id) == _manner(c)]


def _manner(case: Case) -> str:
    return fingerprint([case.exception, re.sub(_VARYING, "", case.message)])[:16]
