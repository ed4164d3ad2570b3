"""Reading the other side's listings. Every name in them is data, and is checked here."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

_LINE = re.compile(
    rb"(\S+ \S+) \S+ ([=>]) ([0-9a-f]{1,6}) (\d{1,20}) \d+ \S+ \S+ \S+ \./(.+)", re.S
)
_NOT_PLAIN = re.compile(r"(?:^|/)\.{0,2}(?:/|\Z)|\0")


class Entry(NamedTuple):
    path: str
    is_behind: bool  # it describes the file behind the link at ``path``
    mode: int
    size: int
    changed: str  # the time, in UTC
    line: bytes  # differs after any write


def entry_of(line: bytes) -> Entry:
    """Raises ``ValueError`` unless the line describes a path inside the listed folder."""
    found = _LINE.fullmatch(line if b" " in line else base64.b64decode(line)[:-1])
    if not found or not is_plain(path := os.fsdecode(found[5])):
        raise ValueError(f"it listed {line[-200:]!r}, which is no file of its own")
    mode, size = int(found[3], 16), int(found[4])
    return Entry(path, found[2] == b">", mode, size, found[1].decode(), line)


def entries_of(lines: Iterable[bytes]) -> list[Entry]:
    return [entry_of(line) for line in lines if line]


def is_plain(path: str) -> bool:
    """Whether a path is relative, and has no empty, ``.`` or ``..`` part."""
    return not _NOT_PLAIN.search(path)
