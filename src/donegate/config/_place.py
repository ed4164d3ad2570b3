"""Errors that say where in the file a mistake is, and what was probably meant."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from typing import Any

import attrs

from donegate._common.errors import ContractError

_MOST_LINES_SEARCHED = 1000  # the search is quadratic


class ConfigError(ContractError):
    """A config file is missing or wrong. The message gives the place and the repair."""


@attrs.frozen
class Place:
    """A value in a file: the keys and indices that lead to it."""

    file: str
    text: str
    keys: tuple[str | int, ...] = ()

    def __truediv__(self, key: str | int) -> Place:
        return Place(self.file, self.text, (*self.keys, key))

    def error(self, message: str) -> ConfigError:
        line = self._line()
        path = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in self.keys)[1:]
        where = ", ".join(filter(None, [self.file, f"line {line}" if line else "", path]))
        return ConfigError(f"{where}: {message}")

    def _line(self) -> int | None:
        """tomllib keeps no positions, so find the shortest start of the file that has the key."""
        lines, start = self.text.split("\n")[:_MOST_LINES_SEARCHED], 1
        for end in range(1, len(lines) + 1) if self.keys else ():
            try:
                value: Any = tomllib.loads("\n".join(lines[:end]))
            except tomllib.TOMLDecodeError:
                continue  # inside a value of several lines
            try:
                for key in self.keys:
                    value = value[key]
            except LookupError:
                start = end + 1
            else:
                return start
        return None


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """``unknown key 'comand'. Did you mean 'command'?``, and then all the right names."""
    from difflib import get_close_matches

    def folded(text: str) -> str:
        return text.lower().replace("_", "").replace("-", "")

    names = {folded(right): right for right in known}
    close = get_close_matches(folded(name), names, 1)
    guess = f" Did you mean {names[close[0]]!r}?" if close else ""
    return f"unknown {what} {name!r}.{guess} Known: {', '.join(sorted(names.values())) or 'none'}."
