"""Making text fit to show: no terminal codes, no secrets, a bounded length."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

_TERMINAL_CODES = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_SECRET_NAME = (
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)KEY|TOKEN(?!IZER|S)"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|DSN|COOKIE)(?:_ID|_BASE)?$|._PWD$|_KEY_"
)
_SHORTEST_SECRET = 6  # masking a value such as "1" or "true" would garble ordinary output


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return re.search(_SECRET_NAME, name.upper()) is not None


def scrub(text: str, env: Mapping[str, str] | None = None) -> str:
    """Remove terminal codes, passwords in URLs, and the values of secret-looking variables."""
    if not text:
        return text
    if not text.isprintable():
        text = re.sub(_TERMINAL_CODES, "", text).encode(errors="backslashreplace").decode()
    source = os.environ if env is None else env
    secrets = [(source[name], name) for name in source if is_secret_name(name)]
    for value, name in sorted(secrets, key=lambda secret: -len(secret[0])):
        if len(value) >= _SHORTEST_SECRET:
            for form in (value, repr(value)[1:-1]):
                text = text.replace(form, f"[${name}]")
            if "..." in text:
                text = _mask_abbreviated(text, value, f"[${name}]")
    if "://" in text:
        text = re.sub(r"(://[^\s/:@]*:)[^\s/@]+@", r"\1[password]@", text)
    return text


def _mask_abbreviated(text: str, secret: str, mask: str) -> str:
    """Test runners shorten long values to ``start...end``; neither half may show."""
    for size in range(min(len(secret) - 1, 256), _SHORTEST_SECRET + 1, -1):
        text = text.replace(secret[:size] + "...", mask + "...")
        text = text.replace("..." + secret[-size:], "..." + mask)
    return text


def scrub_data(data: Any) -> Any:
    """Scrub every string in JSON data."""
    if isinstance(data, str):
        return scrub(data)
    if isinstance(data, dict):
        return {key: scrub_data(value) for key, value in data.items()}
    if isinstance(data, list):
        return [scrub_data(item) for item in data]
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
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
