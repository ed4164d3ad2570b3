"""Making an agent's text and data fit to display."""

from __future__ import annotations

import json
import math
import os
import re
from functools import partial
from itertools import islice
from typing import Any

from donegate._common.secrets import hidden, is_secret_field, is_secret_name, mask_literals
from donegate._common.serial import plain
from donegate._common.text import clip, scrub, scrub_data
from donegate._files.workspace import CODE

_LONGEST_TEXT = 50_000
_MOST_ITEMS = 200
_DEEPEST = 20
_REORDERS = re.compile("[\u202a-\u202e\u2066-\u2069\u2028\u2029]")
_LARGEST_EXACT = 2**53  # JavaScript rounds a larger integer
_SETTINGS_FILES = (".sh", ".bash", ".toml", ".ini", ".cfg")


class Display:
    """Scrubs and bounds values. It reads the environment once, as a run has many strings."""

    def __init__(self) -> None:
        self._secrets = {name: value for name, value in os.environ.items() if is_secret_name(name)}
        self._hidden: set[str] = set()

    def text(self, value: Any) -> str:
        """Any value as text. Characters that would reorder or split a line are spelled out."""
        if not isinstance(value, str):
            value = json.dumps(self.data(value), indent=2, ensure_ascii=False)
        text = clip(mask_literals(scrub(value, self._secrets), hide=self._hide), _LONGEST_TEXT)
        return _REORDERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

    def file_text(self, text: str, path: str) -> str:
        """A piece of a file. Outside source code, a value needs no quotes to be a literal."""
        is_code = path.endswith(CODE) and not path.endswith(_SETTINGS_FILES)
        return self.text(text if is_code else mask_literals(text, bare=True, hide=self._hide))

    def line(self, value: Any, limit: int = 160) -> str:
        """The start of a value, on one line."""
        if not isinstance(value, str):
            value = json.dumps(self.data(value), ensure_ascii=False)
        text = " ".join(self.text(value).split())
        return text if len(text) <= limit else text[: limit - 1] + "…"

    def data(self, value: Any, depth: int = 0, *, name: str = "", for_page: bool = False) -> Any:
        """JSON data with its secrets hidden, and long collections cut short."""
        if isinstance(value, dict | list | tuple):
            if depth > _DEEPEST:
                return "[nested too deeply]"
            inner = partial(self.data, depth=depth + 1, for_page=for_page)
            rest = f"{len(value) - _MOST_ITEMS} more" if len(value) > _MOST_ITEMS else ""
            if isinstance(value, dict):
                pairs = islice(value.items(), _MOST_ITEMS)
                kept = {self.text(key): inner(item, name=str(key)) for key, item in pairs}
                return kept | {"…": rest} if rest else kept
            items = [inner(item, name=name) for item in value[:_MOST_ITEMS]]
            return [*items, f"… {rest}"] if rest else items
        if type(value) in (str, int) and value and is_secret_field(name, str(value)):
            return value if str(value).startswith(("[secret", "[$")) else self._hide(str(value))
        if for_page and type(value) is int and abs(value) > _LARGEST_EXACT:
            return f"\0{value}"  # base.js prints it bare. No scrubbed text holds that character
        is_json = not isinstance(value, float) or math.isfinite(value)
        return value if is_json and not isinstance(value, str) else self.text(str(value))

    def without_hidden(self, data: Any) -> Any:
        """What was hidden under a secret's name is removed wherever else it stands."""
        # A short word such as "password" is a sample setting, and masking it would hide work.
        values = [v for v in self._hidden if len(v) > 5 and not re.fullmatch(r"[a-z]{,8}", v)]
        forms = {form: value for value in values for form in (value, json.dumps(value)[1:-1])}
        if not forms:
            return data
        pattern = re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))))
        return scrub_data(plain(data), partial(pattern.sub, lambda match: hidden(forms[match[0]])))

    def _hide(self, value: str) -> str:
        self._hidden.add(value)
        return hidden(value)
