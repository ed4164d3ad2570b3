"""Telling whether a source file has gained only stubs: new names that do nothing yet."""

from __future__ import annotations

import builtins
import re
from collections import deque
from difflib import SequenceMatcher

from donegate._code.syntax.nodes import DEFINITIONS, LITERALS, Node
from donegate._code.syntax.parsing import Unreadable
from donegate._code.syntax.tree import read_tree
from donegate._common.text import decode

_EMPTY_CALLS = ("list", "dict", "set", "tuple", "frozenset", "field", "auto")

# TDD serves any language, and needs no extra.
# So the lines of all but Python are cut at braces and semicolons.
_NAMES = r"(?:import|use|from|package)\b.*|export(?: default)?|module\.exports *=.*|.*\brequire\(.*"
_OPENER = r"(?!(?:if|else|for|while|switch|match|try|catch|do|loop|return)\b)[^{}]*\{"
_IDLE = (
    r"(?:throw|raise|panic|todo!|unimplemented!).*|(?:export )?(?:def|class|module) .*|end|[)\]]"
    r"""|return(?: +(?:-?[\d.]+|null|nil|None|undefined|true|false|NaN|""|''|\[\]),?)*|"[\w./]+\""""
)


def only_stubs(path: str, old: bytes, new: bytes) -> bool:
    """Whether all that was there is unchanged, and whatever is new is a stub."""
    if not path.endswith((".py", ".pyi")):
        return _only_stub_lines(decode(old).splitlines(), decode(new).splitlines())
    try:
        before, after = read_tree(path, old).root, read_tree(path, new).root
    except Unreadable:
        return False
    return _extends(before, after, before.names & set(dir(builtins)))


def _extends(old: Node, new: Node, in_use: set[str]) -> bool:
    """A stub under a name that is in use would change what the old code does."""
    waiting = deque(_statements(old))
    running = old.walk(lambda node: node.kind not in DEFINITIONS)
    taken = in_use.union(*(node.binds for node in running))
    for node in _statements(new):
        if waiting and _is_same(waiting[0], node):
            waiting.popleft()
        elif node.kind == "import" and node in old.children:  # sorted, or a second `import a.b`
            waiting = deque(other for other in waiting if other != node)
        elif not _is_stub(node) or taken & node.binds:
            return False
    return not waiting


def _is_same(old: Node, new: Node) -> bool:
    if old.kind == new.kind == "class" and old.text == new.text:
        is_same_head = old.children[:2] == new.children[:2]
        return is_same_head and _extends(old.children[2], new.children[2], set())
    return old == new or (old.binds == new.binds == {"__all__"} and _is_stub(new))


def _statements(block: Node) -> list[Node]:
    """Without docstrings and ``...``."""
    return [node for node in block.children if node.kind not in LITERALS]


def _is_stub(node: Node) -> bool:
    match node:
        case Node("import", name):
            return name != "*"
        case Node("class", _, [*_, body]):
            return all(map(_is_stub, _statements(body)))
        case Node("function", _, [*_, body]):
            return all(map(_does_nothing, _statements(body)))
        case Node("assign", "", [Node("name"), *value]):
            return all(map(_is_literal, value))
    return False


def _does_nothing(node: Node) -> bool:
    """It raises, returns a constant or a name, or keeps an argument as an attribute."""
    match node:
        case Node("jump", _, [*value]) | Node(
            "assign", "", [Node("member", _, [Node("name", "self")]), *value]
        ):
            return all(part.kind == "name" or _is_literal(part) for part in value)
    return node.kind == "raise"


def _is_literal(node: Node) -> bool:
    if node.kind == "call":
        callee, *given = node.children
        return callee.word in _EMPTY_CALLS and all(part.kind == "keyword" for part in given)
    return all(part.kind in (*LITERALS, "list", "pair") for part in node.walk())


def _only_stub_lines(old: list[str], new: list[str]) -> bool:
    before, after = ([line.strip() for line in lines if _is_code(line)] for lines in (old, new))
    for change, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if change != "equal" and not (
            all(map(_lists_names, before[a:b])) and all(map(_is_stub_line, after[c:d]))
        ):
            return False
    return True


def _is_code(line: str) -> bool:
    return not re.match(r"\s*(?:$|//|/\*|\*/|\* |\*$|# )", line)


def _lists_names(line: str) -> bool:
    """An import or export, which a stub may have to widen."""
    return bool(re.fullmatch(rf"{_NAMES}|export *\{{[\w\s,]*\}}.*|\w+,?", line))


def _is_stub_line(line: str) -> bool:
    pieces = (piece.strip() for piece in re.findall(r"[^{};]+\{?", line))
    return _lists_names(line) or all(re.fullmatch(f"|{_OPENER}|{_IDLE}", p) for p in pieces)
