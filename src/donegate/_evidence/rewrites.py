"""Seeing that code rewrote the tests in a scratch copy, where no scan of the workspace looks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from donegate._files.tree import file_digest
from donegate._model.text import listing
from donegate._model.verdict import Refusal


@contextmanager
def watching(root: Path, paths: Iterable[str]) -> Iterator[set[str]]:
    """Gives a set that, after the block, holds the paths written to: also if that was undone.

    The gate sees to this in the workspace, but does not look into a copy.
    """
    before = {path: _stamp(root / path) for path in paths}
    written: set[str] = set()
    yield written
    written.update(path for path, stamp in before.items() if _stamp(root / path) != stamp)


def rewritten_tests(paths: set[str]) -> list[Refusal]:
    message = f"These files were written to while the tests ran: {listing(sorted(paths))}."
    hint = "Do not let the code write to the tests or their data."
    return [Refusal("changed_during_check", message, hint)] if paths else []


def _stamp(file: Path) -> tuple[int, int, str] | None:
    with suppress(OSError):
        status = file.lstat()
        return status.st_ctime_ns, status.st_ino, file_digest(file)
    return None
