"""Attaching the probe to a command, through the environment alone.

The probe (see ``probe/``) loads into every Python and Node process that the command starts, so
it reaches through make, npm and shells, and the project's interpreter needs nothing installed.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from donegate._common import system
from donegate._files import relocating

PROBE = Path(__file__).resolve().parents[1] / "_code" / "runners" / "probe"
SETTINGS = "_DONEGATE_SETTINGS"
# For a run in which tests may fail: to stop at one, as -x does, would hide those after it.
TO_THE_END = {"_DONEGATE_TO_THE_END": "1"}
# Compiled code is reused in a copy, but not kept: the copy may hold tests that are secret.
IN_COPY = {"_DONEGATE_IN_COPY": "1"}
NODE_OPTIONS = "_DONEGATE_NODE_OPTIONS"  # ours, so that the probe can take them out again
_INHERITED = ("_DONEGATE_NESTED", "_DONEGATE_IN_COPY", "NODE_TEST_CONTEXT")

_Line = str | tuple[str, ...]


def attached(
    line: _Line, env: dict[str, str], workspace: Path, root: Path, cache: Path | None
) -> tuple[_Line, dict[str, str]]:
    """Make a command run the source under ``root``: the workspace, or a copy of it."""
    env = {name: value for name, value in env.items() if name not in _INHERITED}
    if env.get(SETTINGS) == os.environ.get(SETTINGS):
        env.pop(SETTINGS, None)  # a gate that runs under a gate does not report to the outer one
    path = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    path = [entry for entry in path if not os.path.isdir(os.path.join(entry, "_donegate_probe"))]
    env["PYTHONPATH"] = os.pathsep.join([str(PROBE), *path])
    env["_DONEGATE_ROOTS"] = ",".join(os.fsencode(p).hex() for p in (root, workspace, cache or ""))

    def edit(text: str) -> str:
        return reattached(relocated(text, workspace, root), env)

    if isinstance(line, str):
        return edit(line), env
    words = [relocated(word, workspace, root) for word in line]
    for n, word in enumerate(words):
        if n and re.fullmatch(r"-\w*c", words[n - 1]) and words[0].endswith(("sh", "env")):
            words[n] = reattached(word, env)
        elif word.startswith("PYTHONPATH="):
            words[n] = word.replace("=", f"={PROBE}{os.pathsep}", 1)
        elif word.startswith("NODE_OPTIONS=") and NODE_OPTIONS in env:
            words[n] = word.replace("=", f"={env[NODE_OPTIONS]} ", 1)
    return tuple(words), env


def relocated(text: str, workspace: Path, root: Path) -> str:
    """Point mentions of the workspace's absolute path at its copy."""
    return text if root == workspace else relocating.relocated(text, {str(workspace): str(root)})


def reattached(script: str, env: Mapping[str, str]) -> str:
    """Keep the probe in shell or Makefile text that sets the variables which carry it."""
    quote = str if system.IS_WINDOWS else shlex.quote  # cmd's `set` takes quotes literally
    probe = quote(str(PROBE)) + os.pathsep
    script = re.sub(r"(?<![\w${(])PYTHONPATH(?: ?:?= |:?=)", lambda m: m[0] + probe, script)
    if NODE_OPTIONS in env:
        ours = quote(env[NODE_OPTIONS].replace('"', "") + " ")
        script = re.sub(r"(?<![\w${(])NODE_OPTIONS=(?!\S*\$)", lambda m: m[0] + ours, script)
    return script
