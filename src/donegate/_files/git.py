"""What git knows of a checkout."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from donegate._common.errors import DoneGateError
from donegate._files.run_git import git_bytes
from donegate._files.tree import chunks


class Checkout(NamedTuple):
    """What a git checkout says about which files of a folder in it are ignored."""

    inside: PurePath  # the way from its top to that folder
    rules: list[bytes]  # the user's and the repository's; any .gitignore overrides them
    gitignores: list[bytes]  # of that folder, then of each above it
    tracked: list[str]  # in spite of a rule, or in node_modules
    ignore_case: bool
    worktrees: list[str]


def checkout(root: Path) -> Checkout | None:
    """Where git cannot be asked, its defaults hold and nothing is tracked."""
    if not (top := repository_top(root)):
        return None
    wanted = r"core\.(excludesfile|ignorecase)"
    found = _items(root, "config", "-z", "--path", "--get-regexp", wanted)
    config = dict(item.partition("\n")[::2] for item in found)
    default = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    users = top / config.get("core.excludesfile", f"{default}/git/ignore")
    inside = root.relative_to(top)
    return Checkout(
        inside,
        [_content(users), _content(git_folders(top)[1] / "info/exclude")],
        [gitignore(top / folder) for folder in (inside, *inside.parents)],
        _items(root, "ls-files", "-zci", "--exclude-standard", "--exclude=node_modules/"),
        config.get("core.ignorecase", "no").lower() in ("true", "yes", "on", "1", ""),
        worktrees(root),
    )


def gitignore(folder: Path) -> bytes:
    file = folder / ".gitignore"
    return b"" if os.path.islink(file) else _content(file)  # git follows no link here


def _content(file: Path) -> bytes:
    with suppress(OSError):
        return b"".join(chunks(file))
    return b""


def recent_contents(root: Path, paths: Iterable[str]) -> Iterator[bytes]:
    """The versions of these files in the index and in the last few commits."""
    revisions = ("", *(f"HEAD~{n}" for n in range(10)))
    names = [f"{revision}:./{path}" for path in paths if "\n" not in path for revision in revisions]
    listed = _output(root, "cat-file", "--batch-check", lines=names)
    blobs = dict(re.findall(r"(?m)^([0-9a-f]+) blob (\d{1,6})$", os.fsdecode(listed)))  # under 1 MB
    output = io.BytesIO(_output(root, "cat-file", "--batch", lines=blobs))
    for size in blobs.values():
        output.readline()
        yield output.read(int(size) + 1)[:-1]


def _items(root: Path, *arguments: str) -> list[str]:
    return os.fsdecode(_output(root, *arguments)).split("\0")[:-1]


def _output(root: Path, *arguments: str, lines: Iterable[str] = ()) -> bytes:
    with suppress(DoneGateError):
        return git_bytes(root, *arguments, lines=lines)
    return b""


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
    """The path that one of git's small files holds, if that file is there."""
    name = os.fsdecode(_content(file)).removeprefix("gitdir:").strip()
    return Path(os.path.realpath(file.parent / name)) if name and "\0" not in name else None
