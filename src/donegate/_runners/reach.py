"""Asking the probes which tests run certain functions, and reading their answer.

The setting ``reach`` maps files to what their probe needs: for Python, pairs of a line and the key
of the function that starts there; for the others, the file's text without and with marks.

A test session and the processes that it starts append to one log. A line is ``>`` and the test,
file or Go folder that runs from now on, ``+`` and a file that was loaded with its marks, or a key.
"""

from __future__ import annotations

import json
import marshal
from pathlib import Path

from donegate._files.reading import lines_of
from donegate._runners.attach import PROBE, SETTINGS
from donegate._runners.recordings import inside
from donegate._runners.report import RunReport
from donegate._runners.runner import Launch


def attach(launch: Launch) -> dict[str, str]:
    """Write each probe's part beside the settings. An empty part is for marks that are on disk."""
    reach, settings = launch.watch.get("reach", {}), launch.env[SETTINGS]
    python = {path: dict(part) for path, part in reach.items() if path.endswith(".py")}
    go = {path: part for path, part in reach.items() if path.endswith(".go") and part}
    node = {path: part for path, part in reach.items() if not path.endswith((".py", ".go"))}
    if python:  # marshal, as Python has it loaded anyway; every version reads format 2
        Path(f"{settings}.python").write_bytes(marshal.dumps(python, 2))
    if go:
        overlay = {str(launch.workspace / path): f"{settings}.{n}.go" for n, path in enumerate(go)}
        for marked, (_, text) in zip(overlay.values(), go.values(), strict=True):
            Path(marked).write_text(text, "utf-8")
        Path(f"{settings}.overlay").write_text(json.dumps({"Replace": overlay}))
        Path(f"{settings}.marked").write_text("".join(f"+{path}\n" for path in go), "utf-8")
    if not node:
        return {}
    Path(f"{settings}.node").write_text(json.dumps({p: part for p, part in node.items() if part}))
    # Unlike the runners' preload, this one stays for the processes that tests start.
    preload = json.dumps(str(PROBE / "node_reach.cjs"), ensure_ascii=False)
    return {"NODE_OPTIONS": f"{launch.env.get('NODE_OPTIONS', '')} --require={preload}".strip()}


def read(launch: Launch, report: RunReport) -> None:
    for log in launch.folder.glob("*.reached*"):
        running = ""
        for line in lines_of(log, 1 << 16):
            if line.startswith(">/"):
                running = (inside(launch, Path(line[1:])) or ".") + "/"
            elif line.startswith(">"):
                running = line[1:]
            elif line.startswith("+"):
                report.marked.add(line[1:])
            elif line:
                report.reached.setdefault(line, set()).add(running)
