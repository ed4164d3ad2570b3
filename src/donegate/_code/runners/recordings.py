"""What the probe's shell scripts leave behind: a folder of small files for each process."""

from __future__ import annotations

import os
import shlex
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import attrs

from donegate._code.runners import reach
from donegate._code.runners.runner import Launch
from donegate._exec.attach import PROBE
from donegate._files.reading import lines_of

_LONGEST_LINE = 1 << 16
LONGEST_MESSAGE = 2000


@attrs.frozen
class Recording:
    path: Path

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def lines(self, name: str) -> Iterator[str]:
        return (line.rstrip("\r") for line in lines_of(self.path / name, _LONGEST_LINE))

    def ending(self) -> str:
        """The last lines of the process's output."""
        return "\n".join(line[:300] for line in deque(self.lines("output"), 15))

    @property
    def folder(self) -> Path:
        """Where the process ran."""
        return Path(next(self.lines("folder"), "/"))

    @property
    def status(self) -> str:
        """The process's exit status; empty if it never ended."""
        return next(self.lines("status"), "")


def recordings(folder: Path, kind: str) -> list[Recording]:
    found = map(Recording, folder.glob(f"{kind}.*"))
    return sorted(found, key=lambda one: (one.folder, next(one.lines("sources"), "")))


def shims(launch: Launch, script: str, *names: str) -> dict[str, str]:
    """Put one of the probe's scripts first on the PATH, under these names."""
    (folder := launch.folder / "bin").mkdir(exist_ok=True)
    for name in names:
        (folder / name).symlink_to(PROBE / script)
    found = {"PATH": f"{folder}{os.pathsep}{launch.env.get('PATH', os.defpath)}"}
    if sys.platform == "darwin":  # its /bin/sh starts without these, so the scripts set them again
        lost = (f"{name}={value}" for name, value in launch.env.items() if name.startswith("DYLD_"))
        found["_DONEGATE_EXPORTS"] = shlex.join(["export", "_DONEGATE_EXPORTS", *lost])
    return found | reach.compiled_trials(launch)


def uses(launch: Launch, suffix: str) -> bool:
    """Whether the project has such source, and there is a shell for the probe's scripts."""
    return os.name == "posix" and any(path.endswith(suffix) for path in launch.files)
