"""The suite's settings, and their flags."""

from __future__ import annotations

import sys
from functools import partial
from os.path import abspath
from pathlib import Path

import attrs

from donegate.bench._options import CodeOptions, add_flags, setting
from donegate.bench._suite import BenchError
from donegate.sandbox import Sandbox

PYTEST = (sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider")
# Plugins that happen to be installed would slow every run, and hash order would change feedback.
PYTEST_ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0"}


@attrs.frozen(kw_only=True)
class Options(CodeOptions):
    seed: int = 0
    turns: int = 8
    tasks: str | None = setting(
        None, "a checkout of QuixBugs, in place of our own", metavar="CHECKOUT", type=abspath
    )
    holdout: float = setting(
        0.0, "hide this part of the cases from agent and gate", metavar="FRACTION", type=float
    )
    token_budget: int | None = setting(None, "tokens for one trial", metavar="N", type=int)
    time_budget: float | None = setting(None, "time for one trial", metavar="SECONDS", type=float)
    test_seconds: float = setting(10.0, "CPU time for one test run", metavar="SECONDS", type=float)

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


configure = partial(add_flags, Options)
