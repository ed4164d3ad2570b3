"""Asking the probes which tests run certain functions, and reading their answer.

The setting ``reach`` maps files to what their probe needs: for Python, pairs of a line and the key
of the function that starts there; for the others, the file's text without and with marks. That
part is empty if the marks are on disk. Each runner hands its files on to its probe.

A test session and the processes that it starts append to one log. A line is ``>`` and the test,
file or Go folder that runs from now on, ``+`` and a file that was loaded with its marks, or a key.
"""

from __future__ import annotations

from pathlib import Path

from donegate._code.runners.recordings import inside
from donegate._code.runners.report import RunReport
from donegate._code.runners.runner import Launch
from donegate._files.reading import lines_of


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
