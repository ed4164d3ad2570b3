"""What a baseline's files would be if other people's changes had been there from the start."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._files.run_git import git_bytes
from donegate._files.temporary import temporary_folder
from donegate._files.tree import chunks
from donegate._turns.history import Change

Contents = dict[str, bytes | None]  # by path; None for a file that is gone


def merged(
    root: Path,
    changes: list[Change],
    original: Callable[[str], bytes | None],
    is_test: Callable[[str], bool],
) -> Contents:
    """The new content of each file that ``changes`` touch."""
    files: Contents = {}

    def content(path: str) -> bytes | None:
        return files[path] if path in files else original(path)

    for _, old, new, source, path in changes:
        ours = content(path)
        if source and ours is None:  # our edits follow the file
            ours, files[source] = content(source), None
        base, theirs = (_blob(root, path, blob, ours) for blob in (old, new))
        if ours in (base, theirs):
            files[path] = theirs
        elif ours is None or theirs is None:  # the agent chose between an edit and a deletion
            files[path] = theirs if ours is None else ours
        else:
            files[path] = _three_way(ours, base or b"", theirs, is_test(path))
    return files


def on_disk(path: Path) -> bytes | None:
    """A file's content as git holds it: for a link, its target's name."""
    with suppress(OSError):
        return os.fsencode(os.readlink(path)) if path.is_symlink() else b"".join(chunks(path))
    return None


def _blob(root: Path, path: str, blob: str, ours: bytes | None) -> bytes | None:
    if not blob.strip("0"):
        return None
    for known in (ours, on_disk(root / path)):  # most are at hand, and need no process each
        if (
            known is not None
            and hashlib.sha1(b"blob %d\0%b" % (len(known), known)).hexdigest() == blob
        ):
            return known
    folder = next((up for up in (root / path).parents if (up / ".git").exists()), root)
    return git_bytes(folder, "cat-file", "--filters", f"--path={root / path}", blob)


def _three_way(ours: bytes, base: bytes, theirs: bytes, is_test: bool) -> bytes:
    """How a conflict is resolved is the agent's work, so the baseline takes no side of its own.

    A test keeps both sides, and dropping either goes to review. Code keeps what it had.
    """
    with temporary_folder() as folder:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in versions.items():
            (folder / name).write_bytes(content)
        side = "--union" if is_test else "--ours"
        with suppress(DoneGateError):  # it is no text, and stays as it was
            git_bytes(folder, "merge-file", side, *versions)
        return (folder / "ours").read_bytes()
