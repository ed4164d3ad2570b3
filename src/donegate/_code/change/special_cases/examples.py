"""The constants in code, and the examples in tests: inputs, and the values expected of them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs

from donegate._code.change.special_cases.outline import Node, Outline

Words = frozenset[str]
FUNCTIONS = ("function", "method")
_BUILDERS = {"stringify", "from", "array", "of", "param", "new"}  # as in JSON.stringify([1, 2])
_FEEDERS = {
    *"parametrize fixture expand each zip enumerate".split(),
    *"items entries forEach iter into_iter".split(),
}
_CHECKS = re.compile(  # their arguments are what is expected, and no input
    r"assert\w*|expect|to(Be|Equal|Strict|Match|Contain|Have|Throw)\w*|(deep|not|strict|Deep|Not)\w*Equal"
    r"|[eE]qual|raises|approx|(Error|Fatal|Log)f?|test|it|describe|Run"
)


def words_of(literals: Iterable[Node]) -> Words:
    """What is left of a value when it is sorted, joined, made a tuple or put in lower case."""
    found = []
    for literal in literals:
        value = literal.value
        if isinstance(value, str):
            found += re.findall(r"(?<!\w)-?\d+(?:\.\d+)?|\d+|[^\W\d_]+", value.lower()) or [value]
        elif isinstance(value, float):
            found.append(repr(value).removesuffix(".0"))
        elif isinstance(value, int):
            found.append(str(value).lower() if value.bit_length() < 4000 else hex(value))
    return frozenset(filter(None, found))


class Scope:
    """The names that a module or function binds once, so that a named constant is seen as one."""

    def __init__(self, node: Node, outer: Scope | None = None) -> None:
        own = [part for part in node.walk(skip=FUNCTIONS) if part.kind == "assign"]
        bound = Counter(name for part in own for name in part.children[0].names())
        if node.kind in FUNCTIONS:
            bound.update(node.children[0].names())
        values = {k: v for k, v in (outer.values if outer else {}).items() if k not in bound}
        self.values: dict[str, list[Node]] = values
        self.nodes: dict[str, Node] = dict(outer.nodes) if outer else {}
        for target, value in (part.children for part in own):
            if (
                target.kind == "name"
                and bound[target.value] == 1
                and (held := self.constant(value))
            ):
                self.values[target.value], self.nodes[target.value] = held, self.resolve(value)

    def resolve(self, node: Node) -> Node:
        return self.nodes[node.value] if node.kind == "name" and node.value in self.values else node

    def constant(self, node: Node) -> list[Node] | None:
        """The literals that an expression is made of, or None if it depends on anything else."""
        parts = node.children
        if node.kind == "literal":
            return [node]
        if node.kind == "name":
            return self.values.get(node.value)
        if node.kind == "pair" and parts[0].kind == "name":  # a struct's field
            parts = parts[1:]
        elif node.kind == "call":
            callee, *parts = parts
            if callee.kind != "name" and callee.value not in _BUILDERS:
                parts = [*(callee.children or [callee]), *parts]
            if not parts:
                return None
        elif node.kind not in ("list", "pair", "operation"):
            return None
        found = []
        for part in parts:
            if (literals := self.constant(part)) is None:
                return None
            found += literals
        return found


@attrs.frozen
class Example:
    """A call in a test with constant arguments, or a row in a table of cases."""

    file: str
    test: str  # the function or title around it, or ""
    calls: frozenset[str]  # the names of the functions that may be given these inputs
    inputs: frozenset[Words]  # each way to read the whole input
    sizes: Words  # the lengths of its parts
    expected: frozenset[Words]


def examples_in(outline: Outline, *, inline: bool = False) -> Iterator[Example]:
    """With ``inline``, only those in the parts of a source file that are built for tests."""

    def visit(
        node: Node, scope: Scope, test: str, owner: Node, near: list[Node]
    ) -> Iterator[Example]:
        if node.kind in FUNCTIONS:
            scope, test, owner = Scope(node, scope), test or node.value, node
        cells = node.children[1:]
        if node.kind == "call":
            callee = str(node.children[0].value)
            if callee in ("test", "it") and cells and isinstance(cells[0].value, str):
                test = cells[0].value
            elif not _CHECKS.fullmatch(callee) and (given := _words(cells, scope)):
                expected = (part for statement in near for part in statement.walk())
                yield example(test, [callee], [given], cells, expected, scope)
        for n, child in enumerate(node.children):
            if node.kind == "block":
                # What `result = f(1)` should give is said in the next statements.
                near = node.children[n : n + (3 if _assigns(child) else 1)]
            if node in tables:
                yield from rows(child, scope, test, owner)
            yield from visit(child, scope, test, owner, near)

    def rows(row: Node, scope: Scope, test: str, owner: Node) -> Iterator[Example]:
        cells = row.children[row.kind == "call" :]
        if row.kind in ("list", "pair", "call") and len(cells) > 1:
            cells = [cell.children[1] if cell.kind == "pair" else cell for cell in cells]
            has_id = row.kind == "call" or len(cells) > 3  # or a second expected value
            is_titled = isinstance(cells[0].value, str)
            readings = [cells[:-1], cells[:-2] * has_id, cells[1:-1] * is_titled]
            if inputs := [words for part in readings if (words := _words(part, scope))]:
                if owner not in called:
                    called[owner] = frozenset(owner.names())
                yield example(test, called[owner], inputs, cells, cells, scope)

    def example(
        test: str,
        calls: Iterable[str],
        inputs: list[Words],
        cells: list[Node],
        expected: Iterable[Node],
        scope: Scope,
    ) -> Example:
        parts = map(scope.resolve, cells)
        sizes = (len(p.value if isinstance(p.value, str) else p.children) for p in parts)
        return Example(
            outline.path,
            test,
            frozenset(calls),
            frozenset(inputs),
            frozenset(map(str, sizes)),
            frozenset(_words([part], scope) for part in expected),
        )

    tables = _tables_of_cases(outline)
    called: dict[Node, frozenset[str]] = {}
    roots = [node for node in outline.root.walk() if node.kind == "test"]
    for root in roots if inline else [outline.root]:
        yield from visit(root, Scope(root), "", root, [])


def _tables_of_cases(outline: Outline) -> set[Node]:
    """The collections that tests go through. Any other may be just an expected value."""
    nodes = list(outline.root.walk())
    if outline.path.endswith((".json", ".jsonl")):
        is_record = {node: any(part.kind == "pair" for part in node.children) for node in nodes}
        return {outline.root, *(n for n in nodes if n.kind == "list" and not is_record[n])}
    fed = []
    for node in nodes:
        if node.kind == "loop" or (node.kind == "member" and node.value in _FEEDERS):
            fed += node.children[:1]
        elif node.kind == "call" and node.children[0].value in _FEEDERS:
            fed += node.children[1:]
    names = {node.value for node in fed if node.kind in ("name", "member")}
    for target, value in (node.children for node in nodes if node.kind == "assign"):
        if target.value in names or "case" in str(target.value).lower():
            fed.append(value)
    return {node for node in fed if node.kind == "list"}


def _words(nodes: list[Node], scope: Scope) -> Words:
    return words_of(literal for node in nodes for literal in scope.constant(node) or ())


def _assigns(statement: Node) -> bool:
    return any(node.kind == "assign" for node in [statement, *statement.children[:1]])
