"""A stamp is a number from a file's status that differs after any write, even an undone one."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from donegate._files.tree import CACHES, file_digest, stamped


class Stamps:
    """Some files at one moment, to tell later which of them were written."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self._root = root
        self.stamps: dict[str, int] = {}
        self.recent: dict[str, str] = {}  # the digests of files too new for a stamp to be enough
        now = time.time_ns()
        for path in paths:
            statuses = _statuses(f"{root}/{path}")
            self.stamps[path] = hash(tuple(map(stamped, statuses)))
            if not all(is_settled(status, now) for status in statuses):
                self.recent[path] = file_digest(root / path)

    def written(self, paths: Iterable[str] | None = None) -> set[str]:
        """The files that were written since. ``paths`` lists them anew, to see new ones too."""
        now = Stamps(self._root, self.stamps if paths is None else paths)
        found = {path for path, _ in self.stamps.items() ^ now.stamps.items()}
        return found | {p for p, old in self.recent.items() if file_digest(self._root / p) != old}


def _statuses(path: str) -> list[os.stat_result]:
    """A file's status; for a link, that of the file behind it too; none for a missing file."""
    found = []
    with suppress(OSError):
        found.append(os.lstat(path))
        if stat.S_ISLNK(found[0].st_mode) and not os.path.isdir(path):
            found.append(os.stat(path))
    return found


def walk(root: Path, skipped: Container[str] = (), start: str = "") -> Iterator[str]:
    """The path of all but folders, at or under ``start``, less caches and ``skipped`` folders."""
    if start and (os.path.islink(root / start) or not os.path.isdir(root / start)):
        yield from [start] if os.path.lexists(root / start) else []
        return
    folders = [start]
    while folders:
        if (folder := folders.pop()) in skipped:
            continue
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}" if folder else entry.name
                if entry.name in CACHES:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(path)
                else:
                    yield path


def is_settled(status: os.stat_result, now: int) -> bool:
    """A second edit within one tick of the file system's clock would leave the same stamp."""
    changed = status.st_ctime_ns
    tick = 100_000_000 if changed % 1_000_000_000 else 2_100_000_000
    return changed + tick < now and os.name == "posix"  # elsewhere ctime is the creation time
