"""One small syntax tree for all five languages: constants, calls, comparisons and branches.

| Kind | ``value`` | ``children`` |
|---|---|---|
| literal, name | the constant, the identifier | |
| member | the attribute | the object |
| call | | what is called, then the arguments |
| list, pair | | the items of any collection; a key and its value |
| equals, within, and, or | | the operands |
| unless | | what `!=` or `not in` denies: an equals or a within |
| branch | | the condition, what it selects, then the alternatives |
| loop | | what it goes through, then the rest |
| assign | | the target and the value |
| function | its name | the parameters, the body, then the decorators |
| method, test | | as function: one that may override another; code built only for tests |
| operation | "%" for a remainder | the operands |
| block, return, other | | the parts |
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import attrs


@attrs.define(eq=False)
class Node:
    kind: str
    children: list[Node] = attrs.Factory(list)
    value: Any = None
    start: int = 0  # in bytes of ``Outline.source``
    end: int = 0

    def walk(self, skip: tuple[str, ...] = ()) -> Iterator[Node]:
        """This node and those below it, in order, less the branches of the kinds in ``skip``."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += (child for child in reversed(node.children) if child.kind not in skip)

    def names(self) -> list[str]:
        return [node.value for node in self.walk() if node.kind in ("name", "member")]


@attrs.frozen
class Outline:
    path: str
    source: bytes  # as UTF-8
    root: Node

    def text(self, node: Node) -> str:
        return self.source[node.start : node.end].decode(errors="replace")

    def line(self, node: Node) -> int:
        return self.source.count(b"\n", 0, node.start) + 1


def arm(subject: Node, values: Iterable[Node], body: Node) -> Node:
    """An arm of a switch or match, as the branch that it is."""
    options = [Node("equals", [subject, value]) for value in values]
    return Node("branch", [Node("or", options), body])


_WORDS = {"true": True, "false": False, "null": None, "nil": None, "undefined": None, "None": None}


def word(name: str) -> Node:
    return Node("literal", value=_WORDS[name]) if name in _WORDS else Node("name", value=name)
