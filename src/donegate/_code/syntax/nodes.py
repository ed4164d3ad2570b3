"""One syntax tree for all five languages. Layout, comments and type annotations are not in it.

| Kind | ``text`` | ``children`` |
|---|---|---|
| name | the identifier | |
| string, constant | the literal; its ``value`` is the Python value | |
| member | the member's name | the object |
| index | | the object, the index |
| call | "new" or "?."; "!" for a macro | the callee, then the arguments |
| keyword | the argument's name | its value |
| list, pair | the type of collection | the elements; a key and its value |
| operation, unary | the operator: ``and`` and ``or`` in any language | the operands |
| assign | the operator of ``+=`` | the target, then the value if there is one |
| import | the name that it binds | two strings: the module, and the name there |
| function, class | its name | decorators, parameters or bases, a block |
| type | the name of any other definition | its parts |
| choice, branch | | the branches, then the default; a condition and what it selects |
| loop | | what it assigns, what it goes through, a block |
| with, try, catch | | the items, a block; a block, the handlers; the error, a block |
| jump | return, break, continue or goto | the value |
| typed, annotation | | an annotation and a value; a type that is no mere hint |
| unread | source that the parser could not read | the names in it |
| token | a keyword or sign of a node with no kind here | |

``block``, ``while``, ``assert``, ``raise``, ``await``, ``yield``, ``spread``, ``lambda`` and
``template`` hold their parts. Any other node keeps its parser's name.

A block's children span their whole statement, and several may come from one. How code is written
does not count when nodes are compared, and stands in ``value``: the ``Form`` of a block that runs,
a function's declared result types, "local" or "static" for an assignment that declares, and
"optional" for such a parameter of TypeScript.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cached_property
from itertools import accumulate
from typing import Any

import attrs

LITERALS = ("string", "constant")
DEFINITIONS = ("function", "class", "import", "type")  # each binds the name in its ``text``
WORDS = {"true": True, "false": False, "null": None, "nil": None, "undefined": None}
_PLACES = ("member", "index", "unary")  # the last is what a pointer leads to


Span = tuple[int, int]  # in bytes of ``Tree.source``


class Form(Enum):
    """How some code is written, which decides how more can be put before it."""

    BLOCK = "statements, before any of which another may stand"
    BARE = "one statement without braces, or an arm of Rust's match"
    EXPRESSION = "an arm of a conditional expression, or all of a lambda"


def _tuple(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(nodes)


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Node:
    """Nodes are equal if their kind, text and children are, wherever they stand."""

    kind: str
    text: str = ""
    children: tuple[Node, ...] = attrs.field(default=(), converter=_tuple)
    value: Any = None
    start: int = 0
    end: int = 0
    _hash: int = attrs.field(default=0, init=False, repr=False)

    def __hash__(self) -> int:
        self._hash = self._hash or hash((self.kind, self.text, self.children))
        return self._hash

    def __eq__(self, other: object) -> bool:
        """The hashes come first: a test of a thousand like assertions differs only deep down."""
        return (
            isinstance(other, Node)
            and hash(self) == hash(other)
            and (self.kind, self.text, self.children) == (other.kind, other.text, other.children)
        )

    def walk(self, enter: Callable[[Node], bool] | None = None) -> Iterator[Node]:
        """This node and all below it, but for what is inside those that ``enter`` declines."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            if enter is None or enter(node):
                waiting += reversed(node.children)

    def find(self, *kinds: str) -> list[Node]:
        return [node for node in self.walk() if node.kind in kinds]

    def having(self, children: Iterable[Node]) -> Node:
        return Node(self.kind, self.text, children, self.value, self.start, self.end)

    def replacing(self, other: Node) -> Node:
        """A copy with the other's span."""
        return self.having(self.children).at(*other.span)

    def rewritten(self, change: Callable[[Node], Node]) -> Node:
        """The tree with ``change`` applied to each node, from the leaves up."""
        node = self
        if self.children:
            node = self.having([child.rewritten(change) for child in self.children])
        changed = change(node)
        return changed if changed.end else changed.at(self.start, self.end)

    def at(self, start: int, end: int) -> Node:
        """For a node that is being built: this changes it."""
        self.start, self.end = start, end
        return self

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def head(self) -> int:
        """Where it starts, past the decorators of a function or class."""
        return (self.kind in ("function", "class") and self.children[0].end) or self.start

    @property
    def names(self) -> set[str]:
        """The variables that it mentions."""
        return {node.text for node in self.find("name")}

    @property
    def words(self) -> set[str]:
        """The variables and members that it mentions."""
        return {node.text for node in self.find("name", "member")}

    @property
    def word(self) -> str:
        """The last part of ``a.b``, or a variable's name; "" for any other node."""
        return self.text if self.kind in ("name", "member") else ""

    @property
    def chain(self) -> list[str]:
        """For ``a.b(c).d``: a, b and d."""
        if self.kind == "name":
            return [self.text]
        start = self.children[0].chain if self.children else []
        return [*start, self.text] if self.kind == "member" else start

    @property
    def binds(self) -> set[str]:
        """The variables that this statement gives a value."""
        if self.kind in DEFINITIONS:
            return {self.text}
        return {node.text for node in self._targets() if node.kind == "name"} - {"_"}

    @property
    def alters(self) -> list[Node]:
        """The members and elements that this statement assigns."""
        return [node for node in self._targets() if node.kind in _PLACES]

    @property
    def is_built_for_tests(self) -> bool:
        """Whether it is an item with Rust's ``#[test]`` or ``#[cfg(test)]``."""
        marks = (m for part in self.children if part.kind == "decorators" for m in part.children)
        return any(m.kind == "attribute" and {"test", "not"} & m.words == {"test"} for m in marks)

    def _targets(self) -> Iterable[Node]:
        return (
            self.children[0].walk(lambda n: n.kind not in _PLACES) if self.kind == "assign" else ()
        )


@attrs.frozen(eq=False, slots=False)
class Tree:
    path: str
    source: bytes  # as UTF-8, with Unix line endings
    root: Node
    comments: list[Node] = attrs.Factory(list)  # in their order; not Python's

    def text(self, node: Node) -> str:
        return self.between(node.start, node.end)

    def between(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")

    def line(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def lines_of(self, node: Node) -> str:
        """The whole lines on which it stands."""
        first, last = self.line(node.start), self.line(max(node.start, node.end - 1))
        return self.between(self._starts[first - 1], self._starts[last] - 1)

    def margin(self, offset: int) -> bytes:
        """What stands before it on its line."""
        return self.source[self._starts[self.line(offset) - 1] : offset]

    @cached_property
    def code(self) -> str:
        return self.source.decode()

    @cached_property
    def _starts(self) -> list[int]:
        return line_starts(self.source)


def line_starts(source: bytes) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]


def literal(value: object) -> Node:
    if isinstance(value, str):
        return Node("string", value, value=value)
    # repr() refuses a very long integer.
    return Node("constant", hex(value) if type(value) is int else repr(value), value=value)


def imported(name: str, module: str, original: str = "") -> Node:
    return Node("import", name, [literal(module), literal(original)])


def callable_of(
    kind: str, name: str, decorators: Iterable[Node], parameters: Iterable[Node], body: Node
) -> Node:
    parts = [Node("decorators", "", decorators), Node("parameters", "", parameters), body]
    return Node(kind, name, parts)


def arm(subject: Node, values: Iterable[Node], body: Node) -> Node:
    """An arm of a switch or match, as the branch that it is."""
    options = [Node("operation", "==", [subject, value]) for value in values]
    return Node("branch", "", [Node("operation", "or", options), body])


def continues(operator: str, earlier: str) -> bool:
    """Whether ``a <earlier> b <operator> c`` is one operation, so that a long sum is not deep."""
    is_sum = {operator, earlier} <= {"+", "-"}
    return is_sum or (operator == earlier and operator not in ("==", "===", "!=", "!=="))


def operation(operators: list[str], operands: Iterable[Node]) -> Node:
    return Node(
        "operation", "".join(operators) if len({*operators}) > 1 else operators[0], operands
    )
