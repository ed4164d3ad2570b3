"""Running the tests on files that the gate altered, which may then do harm."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import attrs

from donegate._code.runners.report import PASSED
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._common.errors import CannotVerify
from donegate._exec.process import Confinement
from donegate._files.variant import Variant
from donegate._gate.context import Context

# Each is tried if unaltered tests fail under the one before, and has its words for the receipt.
_CONFINEMENTS: dict[Confinement, str] = {
    True: "",
    "writes": "tests on altered code could reach the network, since they fail without it",
}


def run_altered(
    context: Context,
    command: TestCommand,
    variant: Variant,
    *,
    env: Mapping[str, str] | None = None,
    watch: Mapping[str, Any] | None = None,
) -> TestRun:
    """A run that is confined as far as the system and the tests allow."""
    passing = context.run_tests(command).report.ids(PASSED)
    command = attrs.evolve(command, env={**command.env, **(env or {})})
    for confined, said in _CONFINEMENTS.items() if context.can_confine else ():
        with suppress(CannotVerify):
            run = context.run_tests(command, variant, watch=watch, control=False, confined=confined)
            if not (run.report.runners and passing <= run.report.ids(PASSED)):
                context.control(run)
            if said:
                context.saw(said)
            return run
    why = "they fail when they are" if context.can_confine else "this system cannot confine them"
    context.saw(f"tests on altered code were not confined, since {why}")
    return context.run_tests(command, variant, watch=watch, control=False)
