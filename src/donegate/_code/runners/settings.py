"""Files that hold test settings among other things, of which only those settings are harness."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple


class Settings(NamedTuple):
    """The part of a file that bears on the tests."""

    file: str  # its name, in any folder
    read: Callable[[str], Any]  # its value in a text
    restore: Callable[[str, str], str]  # from the old text and the new: the new with the old part


def json_keys(file: str, *keys: str) -> Settings:
    def read(text: str) -> dict[str, Any]:
        data = json.loads(text or "{}")
        return {key: data[key] for key in keys if data.get(key)}

    def restore(old: str, new: str) -> str:
        rest = {key: value for key, value in json.loads(new).items() if key not in keys}
        return json.dumps(rest | read(old), indent=2)

    return Settings(file, read, restore)


def sections(file: str, header: str, read: Callable[[str], Any] | None = None) -> Settings:
    """The sections of an INI or TOML file whose header matches. ``read`` may parse them."""

    def chosen(text: str, matching: bool) -> str:
        parts = re.split(r"(?m)^(?=\[+[\w .:\"'-]+\]+\s*(?:#.*)?$)", text)
        return "".join(part for part in parts if bool(re.match(header, part)) == matching)

    def lines(text: str) -> list[str]:
        return [line.rstrip() for line in chosen(text, True).splitlines() if line.strip()]

    return Settings(file, read or lines, lambda a, b: f"{chosen(b, False)}\n{chosen(a, True)}")


def passages(file: str, pattern: str, *, anywhere: bool = True) -> Settings:
    """Whatever matches. A passage that was removed comes back at the end, if ``anywhere``."""

    def restore(old: str, new: str) -> str:
        wanted = iter(re.findall(pattern, old))
        new = re.sub(pattern, lambda _: next(wanted, ""), new)
        return "\n".join([new, *wanted, ""]) if anywhere else new

    return Settings(file, lambda text: re.findall(pattern, text), restore)
