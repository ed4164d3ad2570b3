"""The lists whose elements are cases, so that one more element demands more."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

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
        own = [n for n in block.children if n.kind == "assign" and n.binds & names]
        free = _only_gone_through(block, looped) if own else set()
        for target, *values in (node.children for node in own):
            if values and target.word in free:
                yield from (part for part in _bare(values[0]) if part.kind == "list")


def columns_in(tables: Iterable[Node]) -> set[str]:
    """The fields that their cases name."""
    rows = (row for table in tables for row in table.children)
    cases = (row.children[-1] if row.kind == "pair" and row.children else row for row in rows)
    cells = (cell for case in cases for cell in case.walk(lambda node: node.kind != "pair"))
    return {key.text for cell in cells if cell.kind == "pair" for key in cell.children[:1]}


def _only_gone_through(block: Node, looped: set[int]) -> set[str]:
    visited = looped | {id(part) for node in block.walk() for part in _visited(node)}
    names = block.find("name")
    used_otherwise = {name.text for name in names if id(name) not in visited}
    return {name.text for name in names if id(name) in looped} - used_otherwise


def _visited(node: Node) -> Iterator[Node]:
    """The uses of a table that say nothing about it as a whole."""
    match node:
        case Node("assign", _, [target, *values]):
            rows = (row for value in values if value.kind == "list" for row in value.children)
            yield from (target, *(row.children[-1] for row in rows if row.kind == "spread"))
        case Node("index", _, [table, *_, Node("name" | "operation")]):
            yield table
        case Node("loop", _, [_, table, *_]):
            yield from _bare(table)
        case Node("call", _, [Node("name", "len"), table]):
            yield table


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
