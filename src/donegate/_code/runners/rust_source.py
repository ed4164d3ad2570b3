"""Rust keeps unit tests inside source files, where freezing a file cannot protect them."""

from __future__ import annotations

import posixpath
import re

_NOT_CODE = (
    r"""(?s)//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']{0,8}|[^'\\])'"""
)
_ATTRIBUTES = r"(?:#\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*)+"
_ITEM = r"(?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?(mod|fn)\s+(\w+)[^{;]*[{;]"


def with_original_tests(original: str, current: str) -> str:
    """``current`` with the test modules and test functions that ``original`` had."""
    old, new = _tests(original), _tests(current)
    for name, (start, end) in reversed(new.items()):
        if name in old:
            current = current[:start] + original[slice(*old[name])] + current[end:]
    gone = (original[slice(*place)] for name, place in old.items() if name not in new)
    return "\n".join([current, *gone])


def modules_for_tests(path: str, source: str) -> set[str]:
    """Where the files may lie that this one declares with ``#[cfg(test)] mod name;``."""
    folder, name = posixpath.split(path.removesuffix(".rs"))
    if name not in ("main", "lib", "mod"):
        folder = posixpath.join(folder, name)
    names = [name for (name, _), (_, end) in _tests(source).items() if source[end - 1] == ";"]
    return {posixpath.join(folder, name + end) for name in names for end in (".rs", "/mod.rs")}


def _tests(source: str) -> dict[tuple[str, int], tuple[int, int]]:
    """Where each outermost test item starts and ends, by its name and its turn under that name."""
    code = re.sub(_NOT_CODE, lambda found: " " * len(found[0]), source)
    found: dict[tuple[str, int], tuple[int, int]] = {}
    end = 0
    for item in re.finditer(f"({_ATTRIBUTES})(?:{_ITEM})?", code):
        marker = r"cfg\((?:all\()?test\b" if item[2] == "mod" else r"#\[(?:\w+::)*test\b"
        if item.start() < end or not item[2] or not re.search(marker, item[1]):
            continue
        end, depth = item.end(), int(item[0].endswith("{"))
        while depth and (brace := re.compile("[{}]").search(code, end)):
            end, depth = brace.end(), depth + (1 if brace[0] == "{" else -1)
        found[item[3], sum(name == item[3] for name, _ in found)] = item.start(), end
    return found
