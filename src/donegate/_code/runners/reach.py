"""Asking the probes which tests run certain spots of the source, and reading their answer.

The setting ``reach`` maps files to what their probe needs: for Python, the line and column of each
spot, whether it is an expression, and its key; for the others, the file's text without and with
marks. That part is empty if the marks are on disk. Each runner hands its files on to its probe.

The setting ``trials`` lists pairs of some faults' names and some tests. The probe runs those tests
with each name in ``_DONEGATE_FAULT``, until they fail. If they pass without one, it logs that name.

A test session and the processes that it starts append to one log. A line is ``>`` and the test,
file or Go folder that runs from now on, ``+`` and a file that was loaded with its marks, or a key.
"""

from __future__ import annotations

from pathlib import Path

from donegate._code.runners.report import RunReport
from donegate._code.runners.runner import Launch
from donegate._exec.attach import PROBE
from donegate._files.reading import lines_of


def compiled_trials(launch: Launch) -> dict[str, str]:
    """The variables with which ``probe/reach_trials.sh`` tries the faults of a test binary."""
    lines = []
    for faults, tests in launch.watch.get("trials", ()):
        names = {test.split("::", 1)[-1].partition("/")[0] for test in tests if " " not in test}
        if names:  # one with a space is a doc test, which is in no binary
            lines.append(f"{','.join(faults)} {' '.join(sorted(names))}\n")
    if not lines:
        return {}
    launch.settings_file(".trials").write_text("".join(lines), "utf-8")
    return {"_DONEGATE_TRIALS": str(PROBE / "reach_trials.sh")}


def mirror(launch: Launch, suffixes: tuple[str, ...]) -> dict[str, str]:
    """For a compiler that takes no overlay: the marked files, among links to all the others."""
    texts = {path: part[1] for path, part in launch.marked(suffixes).items() if part}
    mirrored = {"_DONEGATE_MIRRORED": str(launch.workspace)}
    if not texts:
        return mirrored
    top, folders = launch.folder / "mirror", {f for path in texts for f in Path(path).parents}
    for folder in sorted(folders):
        (top / folder).mkdir()
        for name in (entry.name for entry in (launch.root / folder).iterdir()):
            if (path := (folder / name).as_posix()) in texts:
                (top / path).write_text(texts[path], "utf-8")
            elif folder / name not in folders:
                (top / path).symlink_to(launch.workspace / path)
    return mirrored | {"_DONEGATE_MIRROR": str(top)}


def read(launch: Launch, report: RunReport) -> None:
    for log in launch.folder.glob("*.reached*"):
        running = ""
        for line in lines_of(log, 1 << 16):
            if line.startswith(">/"):
                running = (launch.inside(Path(line[1:])) or ".") + "/"
            elif line.startswith(">"):
                running = line[1:]
            elif line.startswith("+"):
                report.marked.add(line[1:])
            elif line:
                report.reached.setdefault(line, set()).add(running)
