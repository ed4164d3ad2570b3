"""The tdd suite's tasks, and the sandbox in which hidden cases grade them."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from donegate._common.text import tail
from donegate.bench._options import CodeOptions, add_flags, require_sandbox
from donegate.bench._suite import Task
from donegate.bench.tdd._bugs import BUGS, unittest_module
from donegate.sandbox import Sandbox, SandboxUnavailable

TURNS = 12
ENV = {"PYTHONHASHSEED": "0"}  # the order of a set would change the feedback
# It only prints the values. They are compared outside, where the code cannot see what is expected.
_EVALUATE = """
import importlib, json, sys
names = vars(importlib.import_module(sys.argv[1]))
values = [repr(eval(call, dict(names))) for call in sys.argv[2:]]
print("\\n" + json.dumps(values))
"""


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


def is_correct(workspace: Path, module: str, cases: Mapping[str, str], sandbox: Sandbox) -> bool:
    """``cases`` maps an expression to the ``repr`` of its value."""
    with tempfile.TemporaryDirectory(prefix="donegate-", ignore_cleanup_errors=True) as folder:
        for file in workspace.glob("*.py"):
            if file.is_file() and not file.is_symlink():
                Path(folder, file.name).write_bytes(file.read_bytes())
        command = [sys.executable, "-c", _EVALUATE, module, *cases]
        result = sandbox.run(command, cwd=folder, env=ENV)
    if result.output.startswith("bwrap:"):
        raise SandboxUnavailable(f"The grader did not start: {tail(result.output, 300)}")
    return result.ok and json.dumps(list(cases.values())) in result.output.splitlines()
