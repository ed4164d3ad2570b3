"""What the probe's shell scripts leave behind: a folder of small files for each process."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import attrs

from donegate._files.reading import lines_of
from donegate._runners.attach import PROBE

_LONGEST_LINE = 1 << 16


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


def link(folder: Path, script: str, *names: str) -> Path:
    """Give one of the probe's scripts these names, in a folder that is fit for the PATH."""
    (folder / "bin").mkdir(exist_ok=True)
    for name in names:
        (folder / "bin" / name).symlink_to(PROBE / script)
    return folder / "bin"


def inside(root: Path, path: Path) -> str:
    """A path as the project knows it: "" for the root, and with ".." if it lies outside."""
    relative = Path(os.path.relpath(path, root)).as_posix()
    return "" if relative == "." else relative
