"""Telling a function that was never written from one that has code, or is meant to have none."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from donegate._code.change.tested.branches import body_of
from donegate._code.syntax.definitions import Function, functions_in
from donegate._code.syntax.nodes import LITERALS, Tree

_NOT_IMPLEMENTED = r"(?i:not.?(?:yet.?)?implemented|unimplemented)"
_LEFT_FOR_LATER = (
    r"(?:#|//|/\*|[\"'`])\s*(?:TODO|FIXME)\b|(?i:(?:#|//)\s*(?:todo|stub|placeholder)\b)"
    r"|\btodo!\("
)
_ON_PURPOSE = r"(?i)(?<![a-z])no[_ -]?op|nothing"
_NO_VALUE = (
    r"None|nil|null|undefined|[Ff]alse|[Tt]rue|0|0\.0|''|\"\"|(?:vec!)?\[\]|\(\)"
    r"|(?:(?:map)?\[\w*\][\w.*]+)?\{\}|(?:Vec|String|Hash\w+|BTree\w+)::new\(\)"  # Go's and Rust's
)
LOGS = (
    r"(?i:(?:\w+\.)*_?(?:log|logger|logging|slog|console|warnings)"
    r"\.(?:log|debug|trace|info|warn|error|exception|critical|print|fatal)\w*\()|print\(.*stderr"
    r"|(?:\w+::)?(?:eprintln|error|warn|info|debug|trace)!|fmt\.Fprint\w*\(os\.Stderr"
    r"|(?:\w+\.)*(?:stderr\.write|print_help|print_usage)\("
)
_RAISES = r"\b(?:raise\b|throw\b|panic\b|todo!|unimplemented!)"
_NOTE = r"(?://|/\*|#) *(?:TODO|FIXME)\b"
_PART_WITHOUT_CODE = (
    rf"(?m)(?={_RAISES}).*(?:{_NOT_IMPLEMENTED}|TODO|todo!).*|\bpass +# *TODO.*"
    rf"|:\s*{_NOTE}.*\n\s*pass$"
    rf"|(?:[\w)]|=>) \{{\s*{_NOTE}[^{{}}*\n]*(?:\*/)?(?:\n\s*console\.log\(.*)?\s*\}}"
)
_PART_WITH_A_NOTE = rf"{_NOTE}.*|(?://|#) *{_NOT_IMPLEMENTED}.*"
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
    while is_noted and statements[1:] and re.match(rf"{LOGS}|print\(|fmt\.Print", statements[0]):
        del statements[0]
    if len(statements) > 1:
        return ""
    only = "".join(statements)
    fails = re.match(rf"{_RAISES}|return .*(?:errors\.New|Errorf)\(", only)
    values = "|".join([_NO_VALUE, *map(re.escape, function.local_names)])
    values = rf"{values}|Ok\((?:{values})\)"
    if is_noted and (
        fails or re.fullmatch(rf"return(?:[\s,(]+(?:{values}))*\)?;?|{values}|", only)
    ):
        return "unwritten"
    return "raises" if fails and re.search(_NOT_IMPLEMENTED, only) else "" if only else "empty"


def gaps_in(function: Function, before: str) -> Iterator[tuple[str, bool]]:
    """The new passages that say that a part is not written, each with whether it is a stub."""
    if body_kind(function):
        return
    old = " ".join(before.split())
    for pattern, may_be_stub in ((_PART_WITHOUT_CODE, True), (_PART_WITH_A_NOTE, False)):
        for found in re.finditer(pattern, function.text):
            if (text := " ".join(found[0].split())) not in old:
                yield text, may_be_stub and is_for_later(text)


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
    plain = _PLAIN.get(function.short_name, f"{LOGS}|{_WAITS}")
    return has_run and all(re.match(plain, statement) for statement in _statements(function))


class Declarations:
    """Tells the functions that are meant to have no code, by what the changed files say."""

    def __init__(self, trees: Collection[Tree]) -> None:
        text = "\n".join(tree.code for tree in trees)
        heads = re.findall(r"class \w+\((.*)|extends (\w+)", text)
        self._bases = set(re.findall(r"\w+", " ".join(map(" ".join, heads))))
        # In JavaScript a function is also a constructor, whose methods lie on its prototype.
        self._constructors = set(re.findall(r"\b(\w+)\.prototype\b", text))
        self._namesakes: dict[str, list[Function]] = {}
        for function in (function for tree in trees for function in functions_in(tree)):
            self._namesakes.setdefault(function.short_name, []).append(function)

    def __contains__(self, function: Function) -> bool:
        if _is_decorated(function, "abstract|overload"):
            return True
        kind = body_kind(function)
        if kind and re.search(r"\b(?:Protocol|ABC|ABCMeta)\b", function.around):
            return True
        if kind in ("", "unwritten"):
            return False
        # A group of commands, a plugin's hook, a generic function.
        if _is_decorated(function, "group|callback|hookspec|dispatch"):
            return True
        if kind == "empty" and (re.search(_ON_PURPOSE, function.name) or _is_idiom(function)):
            return True
        if not _is_method(function):
            return kind == "empty" and function.name in self._constructors
        has_code_elsewhere = not all(map(body_kind, self._namesakes[function.short_name]))
        if kind == "empty":
            is_a_hook = re.search(r"(?is)(?:#|//|\"\"\").*(?:subclass|overrid)", function.text)
            return has_code_elsewhere or bool(is_a_hook)
        says_why = re.search(r"(?i)subclass|overrid|abstract|support", function.text)
        return bool(says_why) or (
            has_code_elsewhere and function.name.split(".")[-2] in self._bases
        )


def _is_decorated(function: Function, words: str) -> bool:
    """Only the decorator's own name counts: ``@app.get("/groups")`` is no group."""
    return bool(re.search(rf"@[\w.]*(?:{words})\w*(?![\w.])", function.decorators))


def _is_idiom(function: Function) -> bool:
    """Go seals an interface with an empty method. JavaScript has empty defaults for options."""
    if function.language == "go":
        return bool(re.match(r"func \(.*\) [a-z]\w*\(\) \{\}", function.text))
    if function.language == "rust":  # a trait's default
        return any(parent.kind == "type" for parent in function.parents)
    return function.short_name == "constructor" or function.parents[-1].kind == "pair"


def _is_method(function: Function) -> bool:
    return function.name != function.short_name


def _statements(function: Function) -> list[str]:
    """Without those that do nothing."""
    idle = {"python": LITERALS, "rust": ()}.get(function.language, ("string",))
    statements = body_of(function).statements
    code = (s for s in statements if any(part.kind not in idle for part in s.children))
    return [" ".join(function.tree.text(statement).split()) for statement in code]
