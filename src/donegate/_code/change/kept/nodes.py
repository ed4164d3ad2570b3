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
    unread              the names in it; ``text`` is its source, which the parser could not read
    block, list, jump   statements, elements, a returned value
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

import attrs

DEFINITIONS = ("function", "class", "import", "type")  # each binds the name in its ``text``
_PLACES = ("member", "index", "unary_expression")  # the last is what a pointer leads to
_ONE_VALUE = re.compile(r"self\.assert(?:True|False|Is(?:Not)?None)|assert(?:\.ok|!)?")
_TWO_VALUES = re.compile(
    r"self\.assert(?:(?:Not|Dict|List|Set|Count)?Equal|(?:Not)?(?:In|IsInstance)|Is(?:Not)?"
    r"|(?:Greater|Less)(?:Equal)?)|assert\.(?=[a-z])(?i:(?:not)?(?:deep)?(?:strict)?equal)"
    r"|assert_(?:eq|ne)!"
)


def _tuple(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(nodes)


@attrs.frozen(eq=False)
class Node:
    kind: str
    text: str = ""
    children: tuple[Node, ...] = attrs.field(default=(), converter=_tuple)
    # Not compared: where it stands (a slice of the lines), and the fixed parts of a test's title.
    lines: tuple[int, int] = (0, 0)
    title: tuple[str, ...] = ()
    heading: Node | None = None  # the expression that gives the title
    _hash: int = attrs.field(init=False, repr=False)

    @_hash.default
    def _hash_of_parts(self) -> int:
        return hash((self.kind, self.text, self.children))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        """The hashes come first: a test of a thousand like assertions differs only deep down."""
        return (
            isinstance(other, Node)
            and self._hash == other._hash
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
        parts = self.children[0].walk(lambda node: node.kind not in _PLACES)
        return {node.text for node in parts if node.kind == "name"} - {"_"}

    @property
    def alters(self) -> list[Node]:
        """The members and elements that this statement assigns."""
        if self.kind != "assign":
            return []
        parts = self.children[0].walk(lambda node: node.kind not in _PLACES)
        return [node for node in parts if node.kind in _PLACES]


def without_message(chain: list[str], arguments: list[Node]) -> list[Node]:
    """The arguments of a framework's own assertion, less the words that explain a failure."""
    name = ".".join(chain)
    needed = 1 if _ONE_VALUE.fullmatch(name) else 2 if _TWO_VALUES.fullmatch(name) else 0
    if not needed or len(arguments) <= needed:
        return arguments
    extra = arguments[needed]
    first = extra.children[0] if extra.kind == "tokens" else extra
    is_prose = first.kind in ("string", "JoinedStr", "template_string") or extra.text == "msg"
    return arguments[:needed] if is_prose else arguments


def imported(name: str, module: str, original: str = "") -> Node:
    return Node("import", name, [Node("string", module), Node("string", original)])


def callable_of(
    kind: str, name: str, decorators: Iterable[Node], parameters: Iterable[Node], body: Node
) -> Node:
    parts = [Node("decorators", "", decorators), Node("parameters", "", parameters), body]
    return Node(kind, name, parts, title=(name,))
