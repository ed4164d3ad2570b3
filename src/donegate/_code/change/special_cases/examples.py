"""The examples in tests: inputs, and the values expected of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from donegate._code.change.special_cases.constants import JSON, Scope, Words, words_of
from donegate._code.syntax.nodes import Node, Tree

_FEEDERS = (
    "parametrize fixture expand each zip enumerate items entries forEach iter into_iter".split()
)
_CHECKS = re.compile(  # their arguments are what is expected, and no input
    r"assert\w*|expect|to(Be|Equal|Strict|Match|Contain|Have|Throw)\w*|(deep|not|strict|Deep|Not)\w*Equal"
    r"|[eE]qual|raises|approx|(Error|Fatal|Log)f?|test|it|describe|Run"
)
_LOOK_AHEAD = 3  # what `result = f(1)` should give is said in the next statements


@attrs.frozen(eq=False)
class Example:
    """A call in a test with constant arguments, or a row in a table of cases."""

    file: str
    test: str  # the function or title around it, or ""
    calls: set[str]  # the names of the functions that may be given these inputs
    inputs: list[Words]  # each way to read the whole input
    sizes: Words  # the lengths of its parts
    expected: frozenset[Words]


def examples_in(tree: Tree) -> Iterator[Example]:
    """Of a Rust file outside ``tests/``, only those in the parts that are built for tests."""
    roots = [tree.root]
    if has_inline_tests(tree.path):
        outermost = tree.root.walk(lambda node: not node.is_built_for_tests)
        roots = [node for node in outermost if node.is_built_for_tests]
    tables = {id(table) for table in _tables_of_cases(tree)}
    for root in roots:
        yield from _Place(tree.path, tables, Scope(root), "", root.words).visit(root, [])


def has_inline_tests(path: str) -> bool:
    return path.endswith(".rs") and "/tests/" not in f"/{path}"


@attrs.frozen
class _Place:
    """One function of a test file, or the file's top."""

    file: str
    tables: set[int]  # the ``id`` of each
    scope: Scope
    test: str
    words: set[str]  # all that it mentions

    def visit(self, node: Node, near: Sequence[Node]) -> Iterator[Example]:
        """``near`` are the statements that may say what a call in ``node`` should give."""
        place = self
        if node.kind == "function":
            test = self.test or node.text.rpartition(".")[2]
            place = attrs.evolve(self, scope=Scope(node, self.scope), test=test, words=node.words)
        elif node.kind == "call":
            callee, *cells = node.children
            if callee.word in ("test", "it") and cells and cells[0].kind == "string":
                place = attrs.evolve(self, test=cells[0].text)
            elif not _CHECKS.fullmatch(callee.word) and (given := self._values(cells)):
                expected = (part for statement in near for part in statement.walk())
                yield self._example({callee.word}, [given], cells, expected)
        for n, child in enumerate(node.children):
            if node.kind == "block":
                near = node.children[n : n + (_LOOK_AHEAD if child.kind == "assign" else 1)]
            if id(node) in self.tables and child.kind in ("list", "pair", "call"):
                yield from self._row(child)
            yield from place.visit(child, near)

    def _row(self, row: Node) -> Iterator[Example]:
        """Its last cell is what is expected. Any title, id or second expected value is no input."""
        parts = row.children[1:] if row.kind == "call" else row.children
        cells = [part.children[-1] if part.kind == "pair" else part for part in parts]
        readings = [cells[:-1]]
        if row.kind == "call" or len(cells) > 3:
            readings.append(cells[:-2])
        if cells and cells[0].kind == "string":
            readings.append(cells[1:-1])
        if inputs := list(filter(None, map(self._values, readings))):
            yield self._example(self.words, inputs, cells, cells)

    def _example(
        self, calls: set[str], inputs: list[Words], cells: list[Node], expected: Iterable[Node]
    ) -> Example:
        parts = map(self.scope.resolve, cells)
        sizes = (len(p.value if isinstance(p.value, str) else p.children) for p in parts)
        wanted = frozenset(self._values([part]) for part in expected)
        return Example(self.file, self.test, calls, inputs, frozenset(map(str, sizes)), wanted)

    def _values(self, nodes: list[Node]) -> Words:
        return words_of(literal for node in nodes for literal in self.scope.constant(node) or ())


def _tables_of_cases(tree: Tree) -> list[Node]:
    """The collections that tests go through. Any other may be just an expected value."""
    if tree.path.endswith(JSON):
        return [tree.root, *(node for node in tree.root.find("list") if node.text != "Dict")]
    fed = [source for node in tree.root.walk() for source in _gone_through(node)]
    names = {node.word for node in fed} - {""}
    for target, value in (node.children for node in tree.root.find("assign")):
        if target.word in names or "case" in target.word.lower():
            fed.append(value)
    return [node for node in fed if node.kind == "list"]


def _gone_through(node: Node) -> Sequence[Node]:
    if node.kind == "loop":
        return node.children[1:2]
    if node.kind == "member" and node.text in _FEEDERS:
        return node.children[:1]
    return node.children[1:] if node.kind == "call" and node.children[0].word in _FEEDERS else ()
