"""Finding a workspace's secrets. Tests and agents read its files, and may repeat what they read."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from donegate._common import secrets
from donegate._common.text import decode
from donegate._files.git import repository_top
from donegate._files.ignore import Rules, is_environment
from donegate._files.tree import CACHES, TOOL_FOLDERS, chunks

# An ignored folder may hold a whole build or a data set. Settings lie near its top.
_MOST_FOLDERS = 40
_MOST_ENTRIES = 200
_MOST_READ = 512 << 10  # bytes of settings, which each hook reads anew; the smallest files first


def holds_secrets(path: str, rules: Rules) -> bool:
    """Whether this is a secret file by its name, or a file of settings that git ignores."""
    return secrets.is_secret_file(path) or (
        secrets.may_be_settings(path) and rules.is_ignored(path)
    )


def learn_secrets(
    root: Path, rules: Rules, paths: Iterable[str], skipped: Iterable[str] = ()
) -> list[str]:
    """Mask the workspace's secrets from now on, and name the files that hold them.

    They are sought among ``paths``, and where no scan looks: in the ``skipped`` folders, in the
    ignored ones at the top, and above the workspace in its repository.
    """
    at_top, folders = _listed(root, "")
    unscanned = {*skipped, *(folder for folder in folders if rules.is_ignored(f"{folder}/"))}
    inside = [path for folder in sorted(unscanned) for path in _near_the_top(root, folder)]
    candidates = dict.fromkeys([*inside, *paths, *at_top])
    found = [path for path in candidates if holds_secrets(path, rules)]
    found += filter(secrets.is_secret_file, _above(root))
    # Only so many secrets are remembered, the latest longest. A large file has the least likely.
    for path in reversed(list(_smallest(root, found))):
        with suppress(OSError, UnicodeError):
            secrets.learn(decode(next(chunks(root / path), b"")), path)
    return found


def _smallest(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Each secret file, and as many of the others as are quick to read."""
    sizes, total = {}, 0
    for path in paths:
        with suppress(OSError):
            sizes[path] = (root / path).stat().st_size
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if total <= _MOST_READ or secrets.is_secret_file(path):
            yield path


def _near_the_top(root: Path, top: str) -> Iterator[str]:
    """A folder's files, the shallowest first. Installed packages hold no secret of the owner's."""
    waiting, left = deque([top]), _MOST_FOLDERS
    while waiting and left:
        folder = waiting.popleft()
        is_tools = os.path.basename(folder) in TOOL_FOLDERS | CACHES
        if not (is_tools or is_environment(root / folder)):
            files, inner = _listed(root, f"{folder}/")
            yield from (path for path in files if not secrets.looks_built(path))
            waiting += inner
            left -= 1


def _above(root: Path) -> Iterator[str]:
    depth = len(root.relative_to(repository_top(root) or root).parts)
    for steps in range(1, depth + 1):
        yield from _listed(root, "../" * steps)[0]


def _listed(root: Path, prefix: str) -> tuple[list[str], list[str]]:
    """The paths of a folder's files, and of its folders."""
    files, folders = list[str](), list[str]()
    with suppress(OSError), os.scandir(root / prefix) as entries:
        for entry in islice(entries, _MOST_ENTRIES if prefix else None):
            (folders if entry.is_dir(follow_symlinks=False) else files).append(prefix + entry.name)
    return files, folders
