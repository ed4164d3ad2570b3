"""A quick test of whether a workspace is untouched since a mark was made.

It errs one way only: when in doubt it says "touched", and the gate then compares contents.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._files.stamps import Stamps, walk
from donegate._files.tree import file_digest


def take(root: Path, skipped: Iterable[str], extra: Iterable[str]) -> dict[str, Any]:
    """Stamp every file outside the ``skipped`` folders, and the ``extra`` files and folders."""
    skipped, extra = sorted(skipped), sorted(extra)
    more = [path for start in extra for path in walk(root, start=start)]
    found = Stamps(root, sorted([*walk(root, set(skipped)), *more]))
    digest = blake3(ascii(found.stamps).encode()).hexdigest()
    return {"skipped": skipped, "extra": extra, "digest": digest, "recent": found.recent}


def still_hold(root: Path, stamps: dict[str, Any]) -> bool:
    return take(root, stamps["skipped"], stamps["extra"])["digest"] == stamps["digest"] and all(
        file_digest(root / path) == digest for path, digest in stamps["recent"].items()
    )
