"""Telling a function that was never written from one that has code, or is meant to have none."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable
from typing import Literal

from donegate._code.syntax.definitions import Function, Source, bound_names
from donegate._code.syntax.parsing import text_of

_NOT_IMPLEMENTED = r"(?i)not.?(?:yet.?)?implemented|unimplemented"
_LEFT_FOR_LATER = (
    r"(?:#|//|/\*|[\"'`])\s*(?:TODO|FIXME)\b|(?i:(?:#|//)\s*(?:todo|stub|placeholder)\b)"
)
_ON_PURPOSE = r"(?i)(?<![a-z])no[_ -]?op|nothing"
_NO_VALUE = r"None|nil|null|undefined|[Ff]alse|[Tt]rue|0|0\.0|''|\"\"|\[\]|\{\}|\(\)"
_LOGS = r"(?i)(?:\w+\.)?_?(?:log|logger|logging|slog|console)\.\w+\("
_WAITS = r"(?:await )?(?:\w+\.)?sleep\("
# Methods that the language's conventions call for, and those that need no check if this plain.
_BY_CONVENTION = ("__repr__", "__hash__", "GoString", "Error")
_PLAIN = {
    **dict.fromkeys(("__init__", "constructor"), r"(?:self|this)\.[#\w]+(?::[^=]+)? = |super\b"),
    **dict.fromkeys(("__exit__", "__aexit__"), r"return (?:False|None)$"),
}


def body_kind(function: Function) -> Literal["", "empty", "raises", "unwritten"]:
    """ "raises" if it only says that it is not implemented, and "" if it has code.

    It is "unwritten" if it has no code to speak of, and a note says that some is still to come.
    """
    statements, is_noted = _statements(function), is_for_later(function.text)
    while is_noted and statements[1:] and re.match(rf"{_LOGS}|print\(|fmt\.Print", statements[0]):
        del statements[0]
    if len(statements) > 1:
        return ""
    only = "".join(statements)
    fails = re.match(r"(?:raise|throw|panic)\b|return .*(?:errors\.New|Errorf)\(", only)
    values = "|".join([_NO_VALUE, *map(re.escape, bound_names(function.node, attributes=False))])
    if is_noted and (fails or re.fullmatch(rf"return(?:[\s,(]+(?:{values}))*\)?;?|", only)):
        return "unwritten"
    return "raises" if fails and re.search(_NOT_IMPLEMENTED, only) else "" if only else "empty"


def gap_in(function: Function, before: str) -> str:
    """A line, new since ``before``, that says that a part of the function is not implemented."""
    if body_kind(function):
        return ""
    old = {line.strip() for line in before.split("\n")}
    lines = (line.strip() for line in function.text.split("\n"))
    pattern = r"\b(?:raise|throw|panic)\b.*(?:(?i:not.?(?:yet.?)?implemented)|TODO)|^pass +# *TODO"
    return next((line for line in lines if line not in old and re.search(pattern, line)), "")


def is_for_later(text: str) -> bool:
    return bool(re.search(_LEFT_FOR_LATER, text))


def is_stub(function: Function, tests: Iterable[Function]) -> bool:
    """``tests`` are the new ones that name it.

    An empty method may only be there because its callers expect one, as ``flush`` often is.
    """
    kind = body_kind(function)
    if kind != "empty" or not _is_method(function):
        return bool(kind)
    texts = [test.text for test in tests]
    return bool(texts) and not re.search(_ON_PURPOSE, " ".join([function.text, *texts]))


def is_incidental(function: Function, *, has_run: bool) -> bool:
    """Whether it comes along with other work, and has nothing in it that a test would check."""
    if _is_method(function) and function.short_name in _BY_CONVENTION:
        return True
    plain = _PLAIN.get(function.short_name, f"{_LOGS}|{_WAITS}")
    return has_run and all(re.match(plain, statement) for statement in _statements(function))


def is_declaration(function: Function, sources: Collection[Source]) -> bool:
    """An abstract method, an overload, or another function that is meant to have no code."""
    kind, decorators = body_kind(function), decorators_of(function)
    if re.search(r"abstract|overload", decorators):
        return True
    header = [*function.owner.bases, *function.owner.keywords] if function.owner else []
    if kind and any(re.search(r"\b(?:Protocol|ABC|ABCMeta)\b", ast.unparse(n)) for n in header):
        return True
    if kind in ("", "unwritten"):
        return False
    # A group of commands, a plugin's hook, a generic function.
    if re.search(r"group|callback|hookspec|dispatch", decorators):
        return True
    if kind == "empty" and (re.search(_ON_PURPOSE, function.name) or _is_idiom(function)):
        return True
    if not _is_method(function):
        # In JavaScript a function is also a constructor, whose methods lie on its prototype.
        used = re.compile(rf"\b{re.escape(function.name)}\.prototype\b")
        return kind == "empty" and any(used.search(source.text) for source in sources)
    owner = re.escape(function.name.split(".")[-2])
    is_base = any(re.search(rf"(?:class \w+\(.*|extends )\b{owner}\b", s.text) for s in sources)
    namesakes = (f for s in sources for f in s.functions if f.short_name == function.short_name)
    has_code_elsewhere = not all(map(body_kind, namesakes))
    if kind == "empty":
        return has_code_elsewhere or bool(
            re.search(r"(?is)(?:#|//|\"\"\").*(?:subclass|overrid)", function.text)
        )
    says_why = re.search(r"(?i)subclass|overrid|abstract|support", function.text)
    return bool(says_why) or (is_base and has_code_elsewhere)


def _is_idiom(function: Function) -> bool:
    """Go seals an interface with an empty method. JavaScript has empty defaults for options."""
    if function.language == "go":
        return bool(re.match(r"func \(.*\) [a-z]\w*\(\) \{\}", function.text))
    if function.language == "python":
        return False
    return function.short_name == "constructor" or function.node.parent.type == "pair"


def _is_method(function: Function) -> bool:
    return function.name != function.short_name


def decorators_of(function: Function) -> str:
    return " ".join(map(ast.unparse, getattr(function.node, "decorator_list", [])))


def _statements(function: Function) -> list[str]:
    """Without those that do nothing."""
    if function.language == "python":
        return [
            type(s).__name__ if hasattr(s, "body") else ast.unparse(s)
            for s in function.node.body
            if not isinstance(s, ast.Pass)
            and not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
        ]
    body = function.node.child_by_field_name("body")
    if body.type not in ("statement_block", "block"):
        return [text_of(body)]
    holder = next((n for n in body.named_children if n.type == "statement_list"), body)
    return [text_of(node) for node in holder.named_children if node.type != "comment"]
