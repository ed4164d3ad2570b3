"""A quick test of whether a workspace is untouched since a mark was made.

It errs one way only: when in doubt it says "touched", and the gate then compares contents.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._files.tree import CACHES, file_digest


def take(root: Path, skipped: Iterable[str], extra: Iterable[str]) -> dict[str, Any]:
    """Stamp every file outside the ``skipped`` folders, and the ``extra`` files within them."""
    places = {"skipped": sorted(skipped), "extra": sorted(extra)}
    digest, recent = _sweep(root, places)
    return places | {"digest": digest, "recent": {p: file_digest(root / p) for p in recent}}


def still_hold(root: Path, stamps: dict[str, Any]) -> bool:
    return _sweep(root, stamps)[0] == stamps["digest"] and all(
        file_digest(root / path) == digest for path, digest in stamps["recent"].items()
    )


def _sweep(root: Path, places: dict[str, Any]) -> tuple[str, list[str]]:
    """A digest of all stamps, and the files so new that another edit could leave the same one."""
    now, skipped = time.time_ns(), set(places["skipped"])
    hasher, recent = blake3(), []
    paths: list[str] = ["", *places["extra"]]
    while paths:
        path = paths.pop()
        try:
            found = [os.lstat(f"{root}/{path}")]
            if stat.S_ISDIR(found[0].st_mode):
                if path not in skipped:
                    names = sorted(set(os.listdir(f"{root}/{path}")) - CACHES)
                    paths += [f"{path}/{name}" for name in names] if path else names
                continue
        except OSError:
            found = []
        if found and stat.S_ISLNK(found[0].st_mode):
            with suppress(OSError):
                found.append(os.stat(f"{root}/{path}"))
        stamps = [(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino, s.st_mode) for s in found]
        hasher.update(ascii((path, stamps)).encode())
        if any(_is_recent(s.st_ctime_ns, now) for s in found):
            recent.append(path)
    return hasher.hexdigest(), recent


def _is_recent(changed: int, now: int) -> bool:
    tick = (
        100_000_000 if changed % 1_000_000_000 else 2_100_000_000
    )  # whole seconds: a coarse clock
    return os.name != "posix" or changed + tick >= now  # elsewhere ctime is the creation
