"""The ignore rules that a run fixes at its start."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._patterns import compiled
from donegate._text import decode
from donegate._tree import chunks


@attrs.define
class Rules:
    """What is left out of the tree. Fixed at the baseline, so that later edits hide nothing."""

    gitignore: dict[str, list[str]] = attrs.Factory(dict)  # by folder, "" or "a/b/"
    environments: list[str] = attrs.Factory(list)
    watched: list[str] = attrs.Factory(list)  # patterns that may reach into skipped folders
    excluded: list[str] = attrs.Factory(list)  # the gate's own files

    def is_ignored(self, path: str) -> bool:
        """Whether git would have ignored this file at the start."""
        folders = [path[: n + 1] for n, character in enumerate(path) if character == "/"]
        return any(map(self.names, [*folders, path]))

    def names(self, path: str) -> bool:
        """Whether a rule ignores this very path, whatever its parents. A folder ends in a slash."""
        folder = path.rstrip("/")
        while folder:
            folder = folder.rpartition("/")[0]
            prefix = folder + "/" if folder else ""
            if lines := self.gitignore.get(prefix):
                answer = _git_ignores(tuple(lines), path[len(prefix) :])
                if answer is not None:
                    return answer
        return False


def _git_ignores(lines: tuple[str, ...], path: str) -> bool | None:
    """The last line that matches the path itself decides. None if no line does."""
    name = path.rstrip("/")
    for line in reversed(lines):
        if line.endswith("/") and not path.endswith("/"):
            continue
        for pattern in compiled((line.rstrip("/"),)).patterns:
            found = pattern.regex and pattern.regex.search(name)
            # A match that ends in a slash is one on a parent folder, which was already decided.
            if found and (line.endswith("/**") or not found.group().endswith("/")):
                return pattern.include
    return None


def ignore_lines(path: str) -> Iterator[str]:
    try:
        data = b"".join(chunks(path))
    except OSError:
        return
    for line in decode(data).splitlines():
        if line.strip() and not line.startswith("#"):
            with suppress(Exception):  # git passes over a malformed line too
                compiled((line,))
                yield line if line.endswith("\\ ") else line.rstrip()


def is_environment(folder: Path) -> bool:
    marked = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
    return marked and any(os.path.isdir(folder / name) for name in ("bin", "Scripts"))
