"""What code does, as a row of words that layout, comments, types and lint fixes leave alone.

A variable starts with ``$``, a member with ``.`` and a constant with ``=``. Where one is
bound, a variable also stands with ``+`` and a member with ``@``. Any other word names a kind of
node, with its number of parts.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

from donegate._code.syntax.nodes import DEFINITIONS, LITERALS, Node, Tree

Span = tuple[int, int]  # in bytes
_SIGNS = {"name": "$", "member": "."}
# To set a member of these defines it. Another object's, such as `innerHTML`, has a meaning already.
_OWNERS = ("self", "cls", "this", "exports", "prototype")
_SAME_FOR_NONE = {"==": "is", "!=": "is not"}
_NEGATED = {"in": "not in", "is": "is not"}


class Words:
    """Those of one file, by where they stand."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._is_python = tree, tree.path.endswith(".py")
        placed = sorted(self._of(tree.root, 0, None), key=lambda one: one[0])
        self._offsets = [offset for offset, _ in placed]
        self.all = [word for _, word in placed]

    def within(self, span: Span, skip: Iterable[Span] = ()) -> list[str]:
        edges = [span[0], *(edge for hole in sorted(skip) for edge in hole), span[1]]
        cuts = [bisect_left(self._offsets, edge) for edge in edges]
        return [word for n in range(0, len(cuts), 2) for word in self.all[cuts[n] : cuts[n + 1]]]

    def _of(self, node: Node, start: int, unused: set[str] | None) -> list[tuple[int, str]]:
        """``unused`` is None outside functions, where other files may use any name."""
        if node.kind == "class":  # its variables are members, also inside a function
            unused = None
        elif node.kind == "function" and unused is None:
            unused = self._unused_in(node)
        node = _plain(node)
        parts = list(node.children)
        if node.kind == "block":
            effects = (_effects(part, unused or set(), is_python=self._is_python) for part in parts)
            parts = [kept for some in effects for kept in some]
        start = node.start if node.end else start
        inner = [word for part in parts for word in self._of(part, start, unused)]
        if node.kind == "block" and len(parts) == 1:  # with braces or without
            return inner
        own = [_word(node, len(parts)), *_bindings(node)]
        # A node that the reader made up stands where its first part does.
        return [(start if node.end or not inner else inner[0][0], word) for word in own] + inner

    def _unused_in(self, function: Node) -> set[str]:
        """The variables that it declares or imports, and never mentions again."""
        # Python's `global x` is a token.
        mentions = Counter(n.text.strip("'") for n in function.find("name", "import", "token"))
        if "locals" in mentions:  # which hands on all of them
            return set()
        declarations = [
            node
            for node in function.find("assign", "import")
            if self._is_python or re.match(r"(let|const|var) ", self._tree.text(node))
        ]
        return {name for node in declarations for name in node.binds if mentions[name] == 1}


def _word(node: Node, parts: int) -> str:
    if node.kind in _SIGNS:
        return _SIGNS[node.kind] + node.text
    if node.kind in LITERALS:
        return f"={node.kind} {node.text}"
    text = "" if node.kind in (*DEFINITIONS, "catch") else " ".join(node.text.split())
    return f"{node.kind} {text} {parts}"


def _bindings(node: Node) -> list[str]:
    names = node.binds
    if node.kind == "parameters":  # without their defaults and types
        firsts = (part.children[0] if part.children else part for part in node.children)
        names = {name for first in firsts for name in first.names}
    members = [p.text for p in node.alters if p.kind == "member" and p.children[0].word in _OWNERS]
    if node.kind.endswith(("field_declaration", "field_definition")):
        members = [first.text for first in node.children[:1]]
    variables = [name.rpartition(".")[2] for name in sorted(names) if name]
    return [f"+{name}" for name in variables] + [f"@{name}" for name in members]


def _effects(statement: Node, unused: set[str], *, is_python: bool) -> list[Node]:
    """What is left of a statement without what nothing uses."""
    match statement:
        case Node("string" | "constant") if is_python:  # in Rust it is the block's value
            return []
        case Node("import", name) if name in unused:
            return []
        case Node("assign", "", [Node("name", name), value]) if name in unused:
            return [value] if value.find("call", "await") else []
    return [statement]


def _plain(node: Node) -> Node:
    """The spelling that linters ask for."""
    match node:
        case Node("operation", "==" | "!=" as sign, [_, Node("constant", "None")] as operands):
            return Node("operation", _SAME_FOR_NONE[sign], operands).at(node.start, node.end)
        case Node("unary", "not", [Node("operation", "in" | "is" as sign, operands)]):
            return Node("operation", _NEGATED[sign], operands).at(node.start, node.end)
        case Node("catch", _, [token, Node("name", name), body]) if token.kind == "token":
            return node if name in body.names else node.having([token, body])
    return node
