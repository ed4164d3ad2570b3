"""The lists whose elements are cases, so that one more element demands more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from donegate._code.change.kept.effects import is_assertion
from donegate._code.syntax.nodes import Node

_ONE_BY_ONE = frozenset(
    "items values keys entries enumerate iter into_iter sorted list tuple product Object"
    " itertools".split()
)


def tables_in(root: Node) -> Iterator[Node]:
    """Lists that tests go through one by one: where they stand, or by a name used for no more."""
    users = root.find("list", "assign", "loop", "call")
    sources = [part for node in users for rows in _gone_through(node) for part in _bare(rows)]
    yield from (part for part in sources if part.kind == "list")
    looped = {id(part) for part in sources}
    names = {part.text for part in sources if part.kind == "name"}
    for block in root.find("block"):
        own = [
            n for n in block.children if n.kind == "assign" and n.children[1:] and n.binds & names
        ]
        uses = _uses_in(block, looped) if own else {}
        for target, value, *_ in (node.children for node in own):
            if uses.get(target.word) == {"looped"}:
                yield from (part for part in _bare(value) if part.kind == "list")


def _uses_in(block: Node, looped: set[int]) -> dict[str, set[str]]:
    """For each name, whether it is "looped" through, and whether it has any "other" use."""
    visited = {id(part) for node in block.walk() for part in _visited(node)}
    uses = defaultdict(set)
    for name in block.find("name"):
        if id(name) in looped or id(name) not in visited:
            uses[name.text].add("looped" if id(name) in looped else "other")
    return uses


def _visited(node: Node) -> Iterator[Node]:
    """The uses of a table that say nothing about it as a whole."""
    if node.kind == "assign":
        yield node.children[0]
        rows = (
            row for value in node.children[1:] if value.kind == "list" for row in value.children
        )
        yield from (row.children[-1] for row in rows if row.kind == "spread")
    elif node.kind == "index" and node.children[-1].kind in ("name", "operation"):
        yield node.children[0]
    elif node.kind == "loop":
        yield from _bare(node.children[1])
    elif node.kind == "call" and node.chain == ["len"]:
        yield node.children[-1]


def _gone_through(node: Node) -> Iterator[Node]:
    match node:
        case Node("list", "field_declaration_list" | "export_clause"):
            yield node
        case Node("assign", _, [target, value]) if target.chain == ["module", "exports"]:
            yield value
        case Node("loop", _, [_, rows, body, *_]) if _checks(body):
            yield rows
        case Node("call", _, [callee, *given]) if callee.word in ("parametrize", "fixture"):
            yield from (argument for argument in given[1:2] if argument.kind != "keyword")
            named = (argument for argument in given if argument.kind == "keyword")
            yield from (k.children[0] for k in named if k.text in ("argvalues", "params", "ids"))
        case Node("call", _, [callee, rows, *_]) if callee.word in ("each", "for", "expand"):
            yield rows
        case Node("call", _, [Node("member", "forEach", [rows, *_]), *_]) if _checks(node):
            yield rows
        case Node("call", _, [Node("member", _, [rows]), Node("name", "t")]):
            yield rows  # Go's cases{...}.check(t)


def _checks(body: Node) -> bool:
    """Whether each turn of a loop is a check, not set-up. In Go, whatever gets ``t`` checks."""
    return "t" in body.names or any(is_assertion(n) or n.kind == "test" for n in body.walk())


def _bare(rows: Node) -> Iterator[Node]:
    """What is left of an expression without the wrappers that pass on every element."""
    match rows:
        case Node("typed") | Node("unary", "&" | "&mut"):
            inner = rows.children[-1:]
        case Node("call", _, [callee, *given]) if callee.word in _ONE_BY_ONE:
            inner = tuple(given) or callee.children[:1]
        case Node("operation", "+", inner):
            pass
        case _:
            yield rows
            inner = tuple(row.children[-1] for row in rows.children if row.kind == "spread")
    for part in inner:
        yield from _bare(part)
