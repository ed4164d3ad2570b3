"""Telling a repository's git worktrees apart. Agents make them inside the project, too."""

from __future__ import annotations

import os
from pathlib import Path

from donegate._files.git import repository_top


def other_worktree(place: Path, root: Path) -> Path | None:
    """The checkout that ``place`` is in, if it is another of the repository that holds ``root``."""
    theirs, ours = repository_top(place), repository_top(root)
    if theirs and ours and theirs != ours and _repository(theirs) == _repository(ours):
        return theirs
    return None


def _repository(checkout: Path) -> str:
    """The git folder that worktrees share. A submodule has its own."""
    git = checkout / _path_in(checkout / ".git", ".git").removeprefix("gitdir: ")
    return os.path.realpath(git / _path_in(git / "commondir", "."))


def _path_in(file: Path, default: str) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.is_file() else default
