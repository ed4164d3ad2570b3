"""Making text fit to show: no terminal codes, no secrets, a bounded length."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from donegate._common.secrets import mask, secret_variables

_TERMINAL_CODES = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def scrub(text: str, env: Mapping[str, str] | None = None, *, from_files: bool = True) -> str:
    """Remove terminal codes and known secrets. All text that leaves the gate passes through it."""
    if not text.isprintable():
        text = re.sub(_TERMINAL_CODES, "", text).encode(errors="backslashreplace").decode()
    return mask(text, env, from_files=from_files)


def scrub_data(data: Any, scrubbed: Callable[[str], str] | None = None) -> Any:
    """Scrub every string in JSON data."""
    scrubbed = scrubbed or partial(scrub, env=secret_variables())  # slow to find for each string
    if isinstance(data, str):
        return scrubbed(data)
    if isinstance(data, dict):
        return {key: scrub_data(value, scrubbed) for key, value in data.items()}
    if isinstance(data, list):
        return [scrub_data(item, scrubbed) for item in data]
    return data


def clip(text: str, limit: int) -> str:
    """Shorten to ``limit`` characters, keeping the start and the end."""
    if len(text) <= limit:
        return text
    mark = " [...] "
    room = limit - len(mark)
    if room < 20:
        return text[: max(limit, 0)]
    head = room * 2 // 3
    return text[:head] + mark + text[head - room :]


def tail(text: str, limit: int) -> str:
    """The last ``limit`` characters or so, where a command says what went wrong."""
    text = text.strip()
    return text if len(text) <= limit else "[...] " + text[-limit:]


def listing(items: Iterable[str], limit: int = 5) -> str:
    """``a, b and 3 more``."""
    names = list(items)
    shown = ", ".join(clip(name, 160) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def decode(data: bytes) -> str:
    """Text as editors save it: UTF-8, UTF-16 with its mark or Windows-1252; any line ending."""
    from ftfy import guess_bytes  # slow to import

    text = guess_bytes(data)[0].removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
