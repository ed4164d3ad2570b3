"""What a Python file's code says, as opposed to its comments and prose."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from donegate._code.syntax.parsing import Unreadable, parse_python

if TYPE_CHECKING:
    from donegate._gate.context import Context


def names_in(source: str, context: Context | None = None) -> set[str]:
    """The names that the code uses, also those in a string that is one dotted name."""
    found: set[str] = set()
    for node in _nodes(source, context):
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and re.fullmatch(r"[\w.]+", value):
                found.update(value.split("."))
    return found


def imports_in(source: str, context: Context | None = None) -> Iterator[str]:
    """The dotted names of what the code imports. Any of them may be a module."""
    for node in _nodes(source, context):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = f"{node.module}." if node.module else ""
            yield from filter(None, [node.module, *(package + alias.name for alias in node.names)])


def statement_at(source: str, line: int, context: Context | None = None) -> str:
    """The text of the innermost statement that holds a line."""
    nodes = [node for node in _nodes(source, context) if isinstance(node, ast.stmt)]
    if not nodes:
        return "".join(source.splitlines()[line - 1 : line])
    around = [n for n in nodes if n.lineno <= line <= (n.end_lineno or n.lineno)]
    if not around:
        return ""
    return ast.get_source_segment(source, max(around, key=lambda n: n.lineno)) or ""


def _nodes(source: str, context: Context | None = None) -> list[ast.AST]:
    try:
        return list(ast.walk(parse_python("", source, context)))
    except Unreadable:
        return []
