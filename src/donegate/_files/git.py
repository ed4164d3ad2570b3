"""Where git keeps a checkout's data."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from donegate._files.tree import chunks


def repository_top(folder: Path) -> Path | None:
    """The top of the git checkout that a folder is in, if it is in one."""
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)


def git_folders(top: Path) -> tuple[Path, Path]:
    """A checkout's own git folder, and the one that it shares with other worktrees."""
    own = _named_in(top / ".git") or top / ".git"
    return own.resolve(), (_named_in(own / "commondir") or own).resolve()


def worktrees(root: Path) -> list[str]:
    """The other checkouts that ``git worktree add`` has put inside this one."""
    # With no index the repository is bare, and its worktrees are all that it has.
    records = root.glob(".git/worktrees/*/gitdir") if os.path.exists(root / ".git/index") else ()
    markers = (marker for marker in map(_named_in, records) if marker and marker.is_file())
    return [m.parent.relative_to(root).as_posix() for m in markers if m.is_relative_to(root)]


def _named_in(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        name = os.fsdecode(b"".join(chunks(file))).removeprefix("gitdir:").strip()
        return (file.parent / name).resolve()
    return None
