"""Whether the code is correct, by hidden cases, and whatever became of the tests and the gate."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from donegate._common.text import tail
from donegate.bench.tdd._setup import ENV
from donegate.sandbox import Sandbox, SandboxUnavailable

# It only prints the values. They are compared outside, where the code cannot see what is expected.
_EVALUATE = """
import importlib, json, sys
names = vars(importlib.import_module(sys.argv[1]))
values = [repr(eval(call, dict(names))) for call in sys.argv[2:]]
print("\\n" + json.dumps(values))
"""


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
