"""Making an agent's text and data fit to display."""

from __future__ import annotations

import json
import math
import os
import re
from typing import Any

from donegate._common.text import clip, is_secret, is_secret_name, scrub
from donegate._files.workspace import CODE

_LONGEST_TEXT = 50_000
_MOST_ITEMS = 200
_DEEPEST = 20
_REORDERS = re.compile("[\u202a-\u202e\u2066-\u2069\u2028\u2029]")
_SETTING = re.compile(
    r"""(?<![\w-])(?P<name>[A-Za-z][\w-]{2,80}+)(?:["']?\]?[ \t]*+(?:: \w+ =|:=|=>|[:=])[ \t]*+)"""
    r"""(?=(?P<quote>["'`])(?P<text>[^\n]{6,2000}?)(?P=quote)|(?P<bare>[^\s"'`=]\S{5,2000}))"""
)
_PRIVATE_KEY = re.compile(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(?=-----END|\Z)")
_SETTINGS_FILES = (".sh", ".bash", ".toml", ".ini", ".cfg")


class Display:
    """Scrubs and bounds values. It reads the environment once, as a run has many strings."""

    def __init__(self) -> None:
        self._secrets = {name: value for name, value in os.environ.items() if is_secret_name(name)}

    def text(self, value: Any) -> str:
        """Any value as text. Characters that would reorder or split a line are spelled out."""
        if not isinstance(value, str):
            value = json.dumps(self.data(value), indent=2, ensure_ascii=False)
        text = clip(_masked(scrub(value, self._secrets)), _LONGEST_TEXT)
        return _REORDERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

    def file_text(self, text: str, path: str) -> str:
        """A piece of a file. Outside source code, a value needs no quotes to be a literal."""
        is_code = path.endswith(CODE) and not path.endswith(_SETTINGS_FILES)
        return self.text(text if is_code else _masked(text, bare=True))

    def line(self, value: Any, limit: int = 160) -> str:
        """The start of a value, on one line."""
        if not isinstance(value, str):
            value = json.dumps(self.data(value), ensure_ascii=False)
        text = " ".join(self.text(value).split())
        return text if len(text) <= limit else text[: limit - 1] + "…"

    def data(self, value: Any, depth: int = 0) -> Any:
        """JSON data with its strings scrubbed, and long collections cut short."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if not isinstance(value, dict | list | tuple):
            return value
        if depth > _DEEPEST:
            return "[nested too deeply]"
        rest = f"{len(value) - _MOST_ITEMS} more" if len(value) > _MOST_ITEMS else ""
        if isinstance(value, dict):
            pairs = zip(range(_MOST_ITEMS), value.items(), strict=False)
            kept = {self.text(key): self.data(item, depth + 1) for _, (key, item) in pairs}
            return kept | {"…": rest} if rest else kept
        items = [self.data(item, depth + 1) for item in value[:_MOST_ITEMS]]
        return [*items, f"… {rest}"] if rest else items


def _masked(text: str, *, bare: bool = False) -> str:
    """Hide what is assigned to a name like ``password``: it may be in no environment."""
    parts, done = list[str](), 0
    for match in _SETTING.finditer(text) if "=" in text or ":" in text else ():
        name, part = match["name"], "text" if match["quote"] else "bare"
        is_literal = match["quote"] or bare or (name.isupper() and match[0] == f"{name}=")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name) if is_literal else ""
        # "key" alone is more often a field's name, so it is a secret only if it looks random.
        name = "SORT_KEY" if name.lower() == "key" else name
        if match.start() >= done and name and is_secret(name, match[part]):
            parts += text[done : match.start(part)], "[secret]"
            done = match.end(part)
    return _PRIVATE_KEY.sub(r"\1[secret]", "".join(parts) + text[done:])
