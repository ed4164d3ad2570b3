"""Making text fit to show: no terminal codes, no secrets, a bounded length."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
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
# Names such as SORT_KEY and TOKEN_LIMIT, which are settings unless their value looks random.
_SETTING_NAME = (
    r"(?:^|_)(?:SORT(?:ING)?|ORDER|GROUP|PRIMARY|FOREIGN|UNIQUE|PARTITION|RANGE|HASH|SHARD|CACHE"
    r"|INDEX|ROUTING|LOOKUP|JOIN|MERGE|ROW|OBJECT|PROJECT|ID|BY|DEFAULT)_KEY$"
    r"|_(?:FILE|PATH|DIR|NAME|FIELD|COLUMN|PREFIX|HEADER|TYPE|MODE|BACKEND|LIMIT|LENGTH|SIZE|TTL)$"
)
_RANDOM = r"[A-Za-z0-9+/=]{16}|[0-9a-f]{8}-[0-9a-f]{4}"
_SHORTEST_SECRET = 6  # masking a value such as "1" or "true" would garble ordinary output
_SHORTEST_PIECE = 2 * _SHORTEST_SECRET  # of a secret that was cut, wrapped or abbreviated


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return re.search(_SECRET_NAME, name.upper()) is not None


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a secret, and not a setting or the path of a file with one."""
    if not is_secret_name(name) or (os.path.isabs(value) and os.path.exists(value)):
        return False
    return not re.search(_SETTING_NAME, name.upper()) or re.search(_RANDOM, value) is not None


def scrub(text: str, env: Mapping[str, str] | None = None) -> str:
    """Remove terminal codes, passwords in URLs, and the values of secret-looking variables."""
    if not text:
        return text
    if not text.isprintable():
        text = re.sub(_TERMINAL_CODES, "", text).encode(errors="backslashreplace").decode()
    source = os.environ if env is None else env
    spans = [
        (start, -end, name)  # sorted, the longest of those that start together comes first
        for name in source
        if is_secret_name(name) and is_secret(name, source[name])
        for form in _forms(source[name])
        for start, end in _pieces(form, text)
    ]
    parts, done = list[str](), 0
    for start, minus_end, name in sorted(spans):
        if start >= done:
            parts += text[done:start], f"[${name}]"
        done = max(done, -minus_end)
    text = "".join(parts) + text[done:]
    if "://" in text:
        text = re.sub(r"(://[^\s/:@]*:)[^\s/@]+@", r"\1[password]@", text)
    return text


def _forms(secret: str) -> set[str]:
    """How a secret shows: as it is, escaped in a string, or line by line."""
    lines = (line.strip() for line in secret.splitlines())
    forms = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *lines}
    return {form for form in forms if min(len(form), len(secret)) >= _SHORTEST_SECRET}


def _pieces(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the secret, or a piece of it: runners cut long values anywhere.

    Any long piece contains one of the blocks into which the secret divides, and grows from there.
    """
    size = _SHORTEST_SECRET
    for offset in (*range(0, len(secret) - size, size), len(secret) - size):
        start = text.find(block := secret[offset : offset + size])
        while start >= 0:
            shift, end = start - offset, start + size
            first, last = max(shift, 0), min(shift + len(secret), len(text))
            while start > first and text[start - 1] == secret[start - 1 - shift]:
                start -= 1
            while end < last and text[end] == secret[end - shift]:
                end += 1
            is_abbreviated = text.startswith("...", end) or text.endswith("...", 0, start)
            if end - start >= min(len(secret), size + 2 if is_abbreviated else _SHORTEST_PIECE):
                yield start, end
            start = text.find(block, max(end - size, start) + 1)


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
    from ftfy import guess_bytes  # slow to import

    text = guess_bytes(data)[0].removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
