"""The suite's settings, and their flags."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import attrs

from donegate.bench._options import add_flags_for_code
from donegate.bench._suite import BenchError
from donegate.sandbox import Sandbox

PYTEST = (sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider")
# Plugins that happen to be installed would slow every run, and hash order would change feedback.
PYTEST_ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0"}


@attrs.frozen(kw_only=True)
class Options:
    tasks: str | None = None
    holdout: float = 0.0
    seed: int = 0
    turns: int = 8
    token_budget: int | None = None
    time_budget: float | None = None
    actions: str = "auto"
    test_seconds: float = 10.0
    no_sandbox: bool = False

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise BenchError(f"--holdout must be from 0 to below 1, not {self.holdout:g}.")
        for name in ("turns", "token_budget", "time_budget", "test_seconds"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise BenchError(f"--{name.replace('_', '-')} must be above 0, not {value:g}.")

    @property
    def sandbox(self) -> Sandbox:
        return Sandbox(
            isolate=not self.no_sandbox,
            memory_mb=1024,
            processes=32,
            file_mb=16,
            cpu_seconds=self.test_seconds,
            seconds=30 + 3 * self.test_seconds,  # a busy machine must not look like a hang
            hidden=[Path(__file__).parent, *filter(None, [self.tasks])],
            pass_env=PYTEST_ENV,
        )


def configure(parser: argparse.ArgumentParser) -> None:
    add, default = parser.add_argument, Options()
    add(
        "--tasks",
        metavar="CHECKOUT",
        type=os.path.abspath,
        help="a checkout of QuixBugs (default: the tasks that come with donegate)",
    )
    add(
        "--holdout",
        metavar="FRACTION",
        type=float,
        default=default.holdout,
        help="hide this part of each task's cases from agent and gate",
    )
    add("--token-budget", metavar="N", type=int, help="tokens for one trial")
    add("--time-budget", metavar="SECONDS", type=float, help="time for one trial")
    add(
        "--test-seconds",
        metavar="SECONDS",
        type=float,
        default=default.test_seconds,
        help="processor time for one test run (default: %(default)g)",
    )
    add_flags_for_code(parser)
