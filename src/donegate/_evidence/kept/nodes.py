"""One kind of syntax tree for all languages, without what changes no demand: layout and comments.

Kinds that the comparison knows, with their children; any other keeps its parser's name:

    name, string        none; ``text`` is the name or the value
    member              the object; ``text`` is the member's name
    call                the callee, then the arguments
    assign              the target, then the value if there is one
    import              the module and the name in it; ``text`` is the name that it binds
    function, test      decorators, parameters, a block
    class, suite        decorators, bases or parameters, a block
    loop                what it assigns, what it goes through, a block
    block, list, jump   statements, elements, a returned value
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import attrs

DEFINITIONS = ("function", "class", "import", "type")  # each binds the name in its ``text``


def _tuple(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(nodes)


@attrs.frozen(cache_hash=True)
class Node:
    kind: str
    text: str = ""
    children: tuple[Node, ...] = attrs.field(default=(), converter=_tuple)
    # Not compared: where it stands (a slice of the lines), and the fixed parts of a test's title.
    lines: tuple[int, int] = attrs.field(default=(0, 0), eq=False)
    title: tuple[str, ...] = attrs.field(default=(), eq=False)

    def walk(self, enter: Callable[[Node], bool] | None = None) -> Iterator[Node]:
        """This node and all below it, but for what is inside those that ``enter`` declines."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            if enter is None or enter(node):
                waiting += reversed(node.children)

    @property
    def names(self) -> set[str]:
        """The variables that it mentions."""
        return {node.text for node in self.walk() if node.kind == "name"}

    @property
    def words(self) -> set[str]:
        """The variables and members that it mentions."""
        return {node.text for node in self.walk() if node.kind in ("name", "member")}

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
        if self.kind != "assign":
            return {self.text} if self.kind in DEFINITIONS else set()
        parts = self.children[0].walk(lambda node: node.kind not in ("member", "index"))
        return {node.text for node in parts if node.kind == "name"} - {"_"}

    @property
    def alters(self) -> list[Node]:
        """The members and elements that this statement assigns."""
        if self.kind != "assign":
            return []
        parts = self.children[0].walk(lambda node: node.kind not in ("member", "index"))
        return [node for node in parts if node.kind in ("member", "index")]


def imported(name: str, module: str, original: str = "") -> Node:
    return Node("import", name, [Node("string", module), Node("string", original)])


def callable_of(
    kind: str, name: str, decorators: Iterable[Node], parameters: Iterable[Node], body: Node
) -> Node:
    parts = [Node("decorators", "", decorators), Node("parameters", "", parameters), body]
    return Node(kind, name, parts, title=(name,))
