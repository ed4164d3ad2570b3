"""Telling a function that was never written from one that has code."""

from __future__ import annotations

import ast
import re
from typing import Literal

from donegate._evidence.definitions import Function
from donegate._evidence.syntax import text_of

_NOT_IMPLEMENTED = r"(?i)not.?(?:yet.?)?implemented|unimplemented"
_LEFT_FOR_LATER = (
    r"(?:#|//|/\*|[\"'`])\s*(?:TODO|FIXME)\b|(?i:(?:#|//)\s*(?:todo|stub|placeholder)\b)"
)
_NO_VALUE = r"None|nil|null|undefined|[Ff]alse|[Tt]rue|0|0\.0|''|\"\"|\[\]|\{\}|\(\)"
_RETURNS_NO_VALUE = rf"return(?:[\s,(]*(?:{_NO_VALUE}))*\)?;?"


def body_kind(function: Function) -> Literal["", "empty", "raises", "unwritten"]:
    """ "raises" if it only says that it is not implemented, and "" if it has code.

    It is "unwritten" if it has no code to speak of, and a note says that some is still to come.
    """
    statements = _statements(function)
    if len(statements) > 1:
        return ""
    only = "".join(statements)
    fails = re.match(r"(?:raise|throw|panic)\b|return .*(?:errors\.New|Errorf)\(", only)
    is_trivial = fails or not only or re.fullmatch(_RETURNS_NO_VALUE, only)
    if is_trivial and re.search(_LEFT_FOR_LATER, function.text):
        return "unwritten"
    return "raises" if fails and re.search(_NOT_IMPLEMENTED, only) else "" if only else "empty"


def is_method(function: Function) -> bool:
    return function.name != function.short_name


def decorators_of(function: Function) -> str:
    return " ".join(map(ast.unparse, getattr(function.node, "decorator_list", [])))


def _statements(function: Function) -> list[str]:
    """Without those that do nothing."""
    if function.language == "python":
        return [
            ast.unparse(s) if isinstance(s, ast.Raise | ast.Return) else type(s).__name__
            for s in function.node.body
            if not isinstance(s, ast.Pass)
            and not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
        ]
    body = function.node.child_by_field_name("body")
    if body.type not in ("statement_block", "block"):
        return [text_of(body)]
    holder = next((n for n in body.named_children if n.type == "statement_list"), body)
    return [text_of(node) for node in holder.named_children if node.type != "comment"]
