"""The tdd suite's flags, tasks and sandbox."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from donegate.bench._options import CodeOptions, add_flags, require_sandbox
from donegate.bench._suite import Task
from donegate.bench.tdd._bugs import BUGS, unittest_module
from donegate.sandbox import Sandbox

TURNS = 12
ENV = {"PYTHONHASHSEED": "0"}  # the order of a set would change the feedback


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(turns=TURNS)
    add_flags(CodeOptions, parser)


def sandbox_of(options: Mapping[str, Any]) -> Sandbox:
    return Sandbox(
        isolate=not options.get("no_sandbox"),
        memory_mb=512,
        processes=32,
        file_mb=16,
        cpu_seconds=5,
        seconds=60,
        hidden=Path(__file__).parent,  # the fixes and the hidden cases
        pass_env=ENV,
    )


def tasks(options: dict[str, Any]) -> Iterator[Task]:
    require_sandbox(sandbox_of(options))
    for bug in BUGS:
        known = {f"test_known_{n}": case for n, case in enumerate(bug.known, 1)}
        data = {
            "module": bug.module,
            "report": bug.report,
            "files": {
                f"{bug.module}.py": bug.source,
                f"test_{bug.module}.py": unittest_module(bug.module, bug.function, known),
            },
            "cases": {call: repr(value) for call, value in bug.known + bug.hidden},
        }
        yield Task(bug.function, data)
