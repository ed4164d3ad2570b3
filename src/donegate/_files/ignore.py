"""The ignore rules that a run fixes at its start."""

from __future__ import annotations

import os
import re
import unicodedata
from bisect import bisect_left
from codecs import BOM_UTF8
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    from donegate._files.git import Checkout

_CLASSES = {
    **{"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "blank": r" \t", "cntrl": r"\x00-\x1f\x7f"},
    **{"digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~", "upper": "A-Z"},
    **{"punct": r"!-/:-@\[-`{-~", "space": r" \t\n\r", "xdigit": "0-9a-fA-F"},
}
_MEMBER = r"\[:(\w*):\]|(\\.|[^\\])(?:-(\\.|[^\]\\]))?"  # of a set: a class, a range or one byte
_TOKEN = rf"(?<![^/])\*\*+/|\*+|\[[!^]?+(?>{_MEMBER})(?:(?!\])(?>{_MEMBER}))*\]|\\?."


@attrs.define
class Rules:
    """What is left out of the tree. Fixed at the baseline, so that later edits hide nothing."""

    gitignore: dict[str, list[str]] = attrs.Factory(dict)  # by folder, "" or "a/b/"
    outer: dict[str, list[str]] = attrs.Factory(dict)  # above the workspace, by the way down to it
    environments: list[str] = attrs.Factory(list)
    worktrees: list[str] = attrs.Factory(list)
    watched: list[str] = attrs.Factory(list)  # patterns that may reach into skipped folders
    excluded: list[str] = attrs.Factory(list)  # the gate's own files
    tracked: list[str] = attrs.Factory(list)  # files that git tracks in spite of a rule
    ignore_case: bool = False

    def is_ignored(self, path: str) -> bool:
        """Whether git would have ignored this path at the start. A folder ends in a slash."""
        folders = [path[: n + 1] for n, character in enumerate(path) if character == "/"]
        return any(map(self.names, [*folders, path])) and not self.holds_tracked(path)

    def holds_tracked(self, path: str) -> bool:
        """Whether this is one of the ``tracked`` files, or a folder with one in it."""
        for name in {path, self._folded(path)}:  # runs of 0.2.0 recorded them unfolded
            at = bisect_left(self.tracked, name)
            found = self.tracked[at] if at < len(self.tracked) else ""
            if found == name or (name.endswith("/") and found.startswith(name)):
                return True
        return False

    def _folded(self, path: str) -> str:
        """Where git ignores case, as on macOS, it and the disk may spell one name differently."""
        return unicodedata.normalize("NFC", path).lower() if self.ignore_case else path

    def names(self, path: str) -> bool:
        """Whether a rule ignores this very path, whatever its parents."""
        folder, asked = path.rstrip("/"), []
        while folder:
            folder = folder.rpartition("/")[0]
            prefix = folder + "/" if folder else ""
            if lines := self.gitignore.get(prefix):
                asked.append((lines, path[len(prefix) :]))
        for lines, inner in (*asked, *((lines, way + path) for way, lines in self.outer.items())):
            pattern, ignores = _compiled(tuple(lines), self.ignore_case)
            if found := pattern.fullmatch(_as_bytes(inner)):
                return ignores[found.lastindex or 0]
        return False

    def learn(self, root: Path, folder: str) -> None:
        """Read a folder's own rules."""
        from donegate._files.git import gitignore  # a run with no workspace needs no git

        if lines := _lines(gitignore(root / folder)):
            self.gitignore[folder] = lines

    def learn_checkout(self, checkout: Checkout) -> None:
        """Take over what the repository says. Its rules for the root include the root's own."""
        inside, around = checkout.inside, Rules(ignore_case=checkout.ignore_case)
        for folder, text in zip((inside, *inside.parents), checkout.gitignores, strict=True):
            texts = [text] if folder.parts else [*checkout.rules, text]
            is_own = folder.parts and folder == inside
            if not is_own and (lines := [line for each in texts for line in _lines(each)]):
                around.gitignore["".join(f"{part}/" for part in folder.parts)] = lines
        if not inside.parts:
            self.gitignore |= around.gitignore
        # Rules such as "work/" or "work/*" say that the workspace is no part of that repository.
        elif not around.is_ignored(f"{inside.as_posix()}/\0any\0/"):
            way = f"{inside.as_posix()}/"
            self.outer = {way[len(up) :]: lines for up, lines in around.gitignore.items()}
        self.worktrees = checkout.worktrees
        self.ignore_case = checkout.ignore_case
        self.tracked = sorted(map(self._folded, checkout.tracked))


@lru_cache(maxsize=512)
def _compiled(lines: tuple[str, ...], ignore_case: bool) -> tuple[re.Pattern[str], list[bool]]:
    """One group for each line, the last line first, and whether each group's line ignores.

    pathspec will not do here: it departs from git on sets, on ``!/`` and on parent folders.
    """
    groups = []
    for line in reversed(lines):
        glob = _as_bytes(line.removeprefix("!").removesuffix("/"))
        # A last "**" after a slash is everything below. Elsewhere, but for "**/", it is a "*".
        rest, below = re.subn(r"(?<![^/])\*\*+$", "", glob.removeprefix("/"))
        body = "".join(_regex(token[0]) for token in re.finditer(_TOKEN, rest))
        if below:
            body += ".+"
        start = "" if "/" in glob else "(?:[^/]++/(?!\\Z))*+"
        groups.append(f"({start}{body}(?<=[^/]){'/' if line.endswith('/') else '/?'})")
    ignores = [False, *(not line.startswith("!") for line in reversed(lines))]
    return re.compile("|".join(groups), re.S | re.A | (re.I if ignore_case else 0)), ignores


def _regex(token: str) -> str:
    if token in ("[", "\\"):
        return "(?!)"  # unfinished, and git matches nothing with such a line
    if token[0] == "*":
        return "(?:.*/)?" if token[-1] == "/" else "[^/]*"
    if token[0] != "[":
        return "[^/]" if token == "?" else re.escape(token[-1])
    negated, members = token[1] in "!^", ""
    for member in re.finditer(_MEMBER, token[1 + negated : -1]):
        name, low, high = member.groups()
        if name is not None and name not in _CLASSES:
            return "(?!)"
        members += _CLASSES[name] if name else re.escape(low[-1])
        members += f"-{re.escape(high[-1])}" if high and high[-1] >= low[-1] else ""
    return f"(?!/)[^{members}]" if negated else f"(?!/)[{members}]"


def _as_bytes(text: str) -> str:
    """One character for each byte, since that is what git's ``?`` and sets match."""
    return text if text.isascii() else os.fsencode(text).decode("latin-1")


def _lines(text: bytes) -> list[str]:
    lines = os.fsdecode(text.removeprefix(BOM_UTF8)).split("\n")
    lines = [line.removesuffix("\r").partition("\0")[0] for line in lines]
    rules = (re.sub(r"(\\.)| +$", r"\1", line) for line in lines)
    return [rule for rule in rules if rule and not rule.startswith("#")]


def is_environment(folder: str | Path) -> bool:
    marked = any(os.access(f"{folder}/{name}", os.F_OK) for name in ("pyvenv.cfg", "conda-meta"))
    return marked and any(os.path.isdir(f"{folder}/{name}") for name in ("bin", "Scripts"))
