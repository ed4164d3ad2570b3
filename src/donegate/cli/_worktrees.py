"""Telling a repository's git worktrees apart. Agents make them inside the project, too."""

from __future__ import annotations

from pathlib import Path

from donegate._files.git import git_folders, repository_top


def other_worktree(place: Path, root: Path) -> Path | None:
    """The checkout that ``place`` is in, if it is another of the repository that holds ``root``."""
    theirs, ours = repository_top(place), repository_top(root)
    if theirs and ours and theirs != ours and git_folders(theirs)[1] == git_folders(ours)[1]:
        return theirs
    return None
