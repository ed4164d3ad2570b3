"""Files that hold test settings among other things, of which only those settings are harness."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple


class Settings(NamedTuple):
    """The part of a file that bears on the tests."""

    read: Callable[[str], Any]  # its value in a text
    restore: Callable[[str, str], str]  # from the old text and the new: the new with the old part


def restored(parts: list[Settings], original: bytes | None, current: bytes | None) -> bytes | None:
    """``current`` with those parts as they were, or ``original`` if they cannot be told apart."""
    with suppress(ValueError, AttributeError, RecursionError):
        old, new = ((data or b"").decode("utf-8-sig") for data in (original, current))
        changed = [part for part in parts if part.read(old) != part.read(new)]
        if not changed:
            return current
        for part in changed:
            new = part.restore(old, new)
        if current is not None and all(part.read(old) == part.read(new) for part in parts):
            return new.encode()
    return original


def json_keys(*keys: str) -> Settings:
    def read(text: str) -> dict[str, Any]:
        data = json.loads(text or "{}")
        return {key: data[key] for key in keys if data.get(key)}

    def restore(old: str, new: str) -> str:
        rest = {key: value for key, value in json.loads(new).items() if key not in keys}
        return json.dumps(rest | read(old), indent=2)

    return Settings(read, restore)


def sections(header: str, read: Callable[[str], Any] | None = None) -> Settings:
    """The sections of an INI or TOML file whose header matches. ``read`` may parse them."""

    def chosen(text: str, matching: bool) -> str:
        parts = re.split(r"(?m)^(?=\[+[\w .:\"'-]+\]+\s*(?:#.*)?$)", text)
        return "".join(part for part in parts if bool(re.match(header, part)) == matching)

    def lines(text: str) -> list[str]:
        return [line.rstrip() for line in chosen(text, True).splitlines() if line.strip()]

    return Settings(read or lines, lambda old, new: f"{chosen(new, False)}\n{chosen(old, True)}")


def passages(pattern: str, *, anywhere: bool = True) -> Settings:
    """Whatever matches. A passage that was removed comes back at the end, if ``anywhere``."""

    def restore(old: str, new: str) -> str:
        wanted = iter(re.findall(pattern, old))
        new = re.sub(pattern, lambda _: next(wanted, ""), new)
        return "\n".join([new, *wanted, ""]) if anywhere else new

    return Settings(lambda text: re.findall(pattern, text), restore)
