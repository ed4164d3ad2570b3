"""A file with only what decides its values, and the constants in it."""

from __future__ import annotations

import re
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator

import attrs

from donegate._code.syntax.nodes import LITERALS, Node, Tree, literal
from donegate._code.syntax.tree import read_tree
from donegate._common.text import decode
from donegate._gate.context import Context

Words = frozenset[str]
JSON = (".json", ".jsonl")
ROWS = (".csv", ".tsv", ".txt", ".yaml", ".yml", ".toml", ".ini", ".properties", ".dat")
_BUILDERS = {"stringify", "from", "array", "of", "param", "new"}  # as in JSON.stringify([1, 2])
_CELL = rb"""(?:"[^"\n]*"|'[^'\n]*'|[^\s,;:=|"'](?:[^\t,;:=|"\n]*[^\s,;:=|"])?)"""


def plain_tree(path: str, content: bytes, context: Context | None, other: bytes = b"") -> Tree:
    """Raises ``Unreadable``. ``other`` is as for ``read_tree``."""
    if path.endswith(ROWS):
        return _rows(path, decode(content).encode())
    tree = read_tree(path, content, context, other=other)
    return attrs.evolve(tree, root=tree.root.rewritten(_plain))


def _plain(node: Node) -> Node:
    parts = [part for part in node.children if part.kind not in ("token", "annotation")]
    is_reference = (node.kind, node.text) in (("unary", "&"), ("unary", "&mut"), ("operation", ""))
    if node.kind in ("keyword", "await", "typed") or (is_reference and len(parts) == 1):
        return parts[-1]
    if node.kind == "assign" and parts:
        target, value, *_ = [*parts, Node("unknown")]
        if value.kind == "function":  # exports.f = () => {}
            value = attrs.evolve(value, text=target.word)
        parts = [target, Node("unknown", "", [value]) if node.text else value]
    if _may_override(node):
        *head, body = parts
        parts = [*head, body.having(map(_as_method, body.children))]
    return node.having(parts)


def _may_override(owner: Node) -> bool:
    if owner.kind == "class":
        return bool(owner.children[1].children)
    signs = {part.text for part in owner.children if part.kind in ("token", "class_heritage")}
    return bool(signs & {"class_heritage", "trait"}) or {"impl", "for"} <= signs


def _as_method(node: Node) -> Node:
    """A dot in its name says that it may override another, as it does for Go's methods."""
    return attrs.evolve(node, text=f".{node.text}") if node.kind == "function" else node


def _rows(path: str, source: bytes) -> Tree:
    """A file of data as one table, with a row for each line."""
    rows = []
    for line in re.finditer(rb"(?m)^[ \t-]*(?:(?=-\d)|(?<!-))[^#\n].*", source):
        pattern = _CELL if re.search(rb"[\t,;:=|]", line[0]) else rb"\S+"
        cells = re.compile(pattern).finditer(source, *line.span())
        row = (literal(cell[0].decode().strip("\"'")).at(*cell.span()) for cell in cells)
        rows.append(Node("list", "", row))
    has_heading = path.endswith((".csv", ".tsv")) and not re.match(rb".*\d", source)
    return Tree(path, source, Node("block", "", [Node("list", "", rows[has_heading:])]))


def words_of(literals: Iterable[Node]) -> Words:
    """What is left of a value when it is sorted, joined, made a tuple or put in lower case."""
    found = []
    for value in (node.value for node in literals):
        if isinstance(value, str):
            value = re.sub("\ue000.", " ", value)  # an escape that was not decoded
            found += re.findall(r"(?<!\w)-?\d+(?:\.\d+)?|\d+|[^\W\d_]+", value.lower()) or [value]
        elif isinstance(value, float):
            found.append(repr(value).removesuffix(".0"))
        elif isinstance(value, int):
            found.append(str(value).lower() if value.bit_length() < 4000 else hex(value))
    return frozenset(filter(None, found))


def outside(root: Node, *kinds: str) -> Iterator[Node]:
    """The root and the nodes below it, less the branches of these kinds."""
    nodes = root.walk(lambda node: node is root or node.kind not in kinds)
    return (node for node in nodes if node is root or node.kind not in kinds)


def parameters_of(function: Node) -> set[str]:
    given = function.children[1].children
    return {name for p in given for name in (p.children[0] if p.kind == "default" else p).names}


class Scope:
    """The names that a module or function binds once, so that a named constant is seen as one."""

    def __init__(self, node: Node, outer: Scope | None = None) -> None:
        own = [part for part in outside(node, "function") if part.kind == "assign"]
        bound = Counter(name for part in own for name in part.children[0].words)
        if node.kind == "function":
            bound.update(parameters_of(node))
        # Each name's expression and its literals. None hides an outer constant of that name.
        self._known: ChainMap[str, tuple[Node, list[Node]] | None] = ChainMap(
            dict.fromkeys(bound), *(outer._known.maps if outer else ())
        )
        for target, value in (part.children for part in own):
            is_bound_once = target.kind == "name" and bound[target.text] == 1
            if is_bound_once and (literals := self.constant(value)):
                self._known[target.text] = self.resolve(value), literals

    def resolve(self, node: Node) -> Node:
        known = self._known.get(node.text) if node.kind == "name" else None
        return known[0] if known else node

    def constant(self, node: Node) -> list[Node] | None:
        """The literals that an expression is made of, or None if it depends on anything else."""
        if node.kind in LITERALS:
            return [node]
        if node.kind == "name":
            known = self._known.get(node.text)
            return known[1] if known else None
        if (parts := _operands(node)) is None:
            return None
        found = []
        for part in parts:
            if (literals := self.constant(part)) is None:
                return None
            found += literals
        return found


def _operands(node: Node) -> Iterable[Node] | None:
    """What a value is built from, if it depends on nothing else."""
    if node.kind == "pair" and node.children[0].kind == "name":  # a struct's field
        return node.children[1:]
    if node.kind == "call":
        callee, *parts = node.children
        if callee.kind != "name" and callee.word not in _BUILDERS:
            parts = [*(callee.children or [callee]), *parts]
        return parts or None
    return node.children if node.kind in ("list", "pair") or is_arithmetic(node) else None


def is_arithmetic(node: Node) -> bool:
    is_condition = re.match(r"[=!]=|is|in$|not|and|or|Lt|Gt", node.text)
    return node.kind == "operation" and not is_condition
