"""Path patterns, with gitignore's meaning."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from donegate._common.errors import ContractError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Patterns = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@lru_cache(maxsize=512)
def compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def matches(patterns: tuple[str, ...], path: str) -> bool:
    return bool(patterns) and compiled(patterns).match_file(path)


def select(patterns: tuple[str, ...], paths: Iterable[str]) -> list[str]:
    if not patterns:
        return []
    prefixes = tuple(literal_prefix(p) if "/" in p.rstrip("/") else "" for p in patterns)
    match = compiled(patterns).match_file
    return [path for path in paths if path.startswith(prefixes) and match(path)]


def literal(path: str) -> str:
    """The pattern that matches this one path, whatever characters it holds."""
    return "/" + re.sub(r"[*?\[\\]| $", r"\\\g<0>", path)


def literal_prefix(pattern: str) -> str:
    """The part of a pattern before its first wildcard."""
    return re.split(r"[*?\[\\]", pattern.lstrip("!/").rstrip(), maxsplit=1)[0]


def as_patterns(given: Patterns, what: str) -> tuple[str, ...]:
    """Check one pattern or several. ``what`` names the argument in errors."""
    single = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    found: list[str] = []
    for item in [given] if single else given:  # type: ignore[union-attr]
        if isinstance(item, list | tuple):  # Frozen(["a", "b"]) for Frozen("a", "b")
            found += as_patterns(item, what)
            continue
        text = os.fspath(item).replace(os.sep, "/") if isinstance(item, os.PathLike) else item
        if not isinstance(text, str) or not text.strip() or text.startswith("#") or "\n" in text:
            raise ContractError(f"{what}: {item!r} is not a path pattern")
        if ".." in text.split("/"):
            raise ContractError(f"{what}: {text!r} leaves the workspace")
        text = "**" if text in (".", "./") else re.sub(r"^(!?)\./", r"\1/", text)
        try:
            compiled((text,))
        except (ValueError, re.error) as error:
            raise ContractError(f"{what}: {text!r} is not a gitignore pattern") from error
        found.append(text)
    return tuple(found)
