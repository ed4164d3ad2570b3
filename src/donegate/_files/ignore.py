"""The ignore rules that a run fixes at its start."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import attrs

from donegate._files.git import repository_top, worktrees
from donegate._files.patterns import compiled
from donegate._files.tree import chunks
from donegate._model.text import decode


@attrs.define
class Rules:
    """What is left out of the tree. Fixed at the baseline, so that later edits hide nothing."""

    gitignore: dict[str, list[str]] = attrs.Factory(dict)  # by folder, "" or "a/b/"
    outer: dict[str, list[str]] = attrs.Factory(dict)  # above the workspace, by the way down to it
    environments: list[str] = attrs.Factory(list)
    worktrees: list[str] = attrs.Factory(list)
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
        for way, lines in self.outer.items():
            if (answer := _git_ignores(tuple(lines), way + path)) is not None:
                return answer
        return False

    def learn(self, root: Path, folder: str) -> None:
        """Read a folder's rules; for the root, what its repository says too."""
        if lines := _lines(root / folder, is_top=not folder):
            self.gitignore[folder] = lines
        if not folder:
            self.worktrees = worktrees(root)
            self._learn_outer(root, repository_top(root) or root)

    def _learn_outer(self, root: Path, top: Path) -> None:
        around, inside = Rules(), root.relative_to(top)
        for parent in inside.parents:
            if lines := _lines(top / parent, is_top=not parent.parts):
                around.gitignore["".join(f"{part}/" for part in parent.parts)] = lines
                self.outer[f"{inside.relative_to(parent).as_posix()}/"] = lines
        # Rules such as "work/" or "work/*" say that the workspace is no part of that repository.
        if around.is_ignored(f"{inside.as_posix()}/\0/"):
            self.outer = {}


def _git_ignores(lines: tuple[str, ...], path: str) -> bool | None:
    """The last line that matches the path itself decides. None if no line does."""
    name = path.rstrip("/")
    for text, line in _last_first(lines):
        if text not in name or (line.endswith("/") and not path.endswith("/")):
            continue
        for pattern in compiled((line.rstrip("/"),)).patterns:
            found = pattern.regex and pattern.regex.search(name)
            # A match that ends in a slash is one on a parent folder, which was already decided.
            if found and (line.endswith("/**") or not found.group().endswith("/")):
                return pattern.include
    return None


@lru_cache(maxsize=512)
def _last_first(lines: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each line, after a text that all its matches contain: most paths then need no regex."""
    plain = (re.split(r"[\[\\]", line.lstrip("!"))[0] for line in lines)
    texts = (max(re.split(r"[*?/\s]", start), key=len) for start in plain)
    return list(zip(texts, lines, strict=True))[::-1]


def _lines(folder: Path, *, is_top: bool) -> list[str]:
    names = [".git/info/exclude", ".gitignore"] if is_top else [".gitignore"]
    return [line for name in names for line in _rules_in(folder / name)]


def _rules_in(path: Path) -> Iterator[str]:
    try:
        data = b"".join(chunks(path))
    except OSError:
        return
    for line in decode(data).splitlines():
        if line.strip() and not line.startswith("#"):
            with suppress(Exception):  # git passes over a malformed line too
                compiled((line,))
                yield line if line.endswith("\\ ") else line.rstrip()


def is_environment(folder: str | Path) -> bool:
    marked = any(os.access(f"{folder}/{name}", os.F_OK) for name in ("pyvenv.cfg", "conda-meta"))
    return marked and any(os.path.isdir(f"{folder}/{name}") for name in ("bin", "Scripts"))
