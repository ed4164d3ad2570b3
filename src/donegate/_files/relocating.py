"""Pointing the absolute paths in a command, a variable or a script at a copy."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from donegate._common.system import IS_WINDOWS

# Where an absolute path can start in a command: after "-I", but not as the end of another path.
_START = r"(?:(?<![\w.})~-])|(?<=\s-\w)|(?<=^-\w))"
_END = r"(?![\w.-])"
_TOP = r"[A-Za-z]:[/\\]" if IS_WINDOWS else "/"
_LONGEST_NAME = 255  # of one folder


def replaced(text: str, moved: Mapping[str, str]) -> str:
    """The text with each mention of a folder in ``moved``, as it is spelled there, replaced."""
    found = sorted((path for path in moved if path in text), key=len, reverse=True)
    if not found:
        return text
    pattern = f"{_START}(?:{'|'.join(map(re.escape, found))}){_END}"
    return re.sub(pattern, lambda mention: moved[mention[0]], text)


def relocated(text: str, moved: Mapping[str, str]) -> str:
    """The same for folders of this machine, which the text may also name through a link.

    On macOS every temporary path does: /var is a link to /private/var.
    """
    spellings = dict(moved)
    for start in re.finditer(rf"{_START}{_TOP}(?=[\w.])", text):
        for folder in _folders_named(text, start.start(), start.end()):
            if real := _spelled_as_in(moved, folder):
                spellings.setdefault(folder, replaced(real, moved))
                break
    return replaced(text, spellings)


def _folders_named(text: str, start: int, position: int) -> Iterator[str]:
    """The folders on a path from ``start``. It may hold spaces, so only the disk knows its end."""
    while True:
        name = re.split(rf"[/{re.escape(os.sep)}\n]", text[position : position + _LONGEST_NAME])[0]
        ends = [position + end.start() for end in re.finditer(rf"(?<=\S){_END}", name)]
        end = next((end for end in reversed(ends) if os.path.isdir(text[start:end])), None)
        if end is None:
            return
        yield text[start:end]
        if text[end : end + 1] not in ("/", os.sep):
            return
        position = end + 1


def _spelled_as_in(moved: Mapping[str, str], folder: str) -> str | None:
    """The folder's path, starting with the one in ``moved`` that it is or lies in."""
    real = os.path.realpath(folder)
    for known in moved:
        with suppress(OSError):
            if real.startswith(known + os.sep):
                return real
            if os.path.samefile(real, known):  # also in another letter case
                return known
    return None
