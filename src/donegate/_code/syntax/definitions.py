"""The functions of one source file. A nested function counts as part of the one around it."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from functools import cached_property

import attrs

from donegate._code.syntax.canonical import respelt
from donegate._code.syntax.nodes import Node, Tree
from donegate._code.syntax.parsing import language_of
from donegate._code.syntax.words import variables_of, without_idle_code, word_of

TOP_LEVEL = "the top-level code"  # the name under which that is treated as a function
_MODIFIERS = ("token", "decorator", "_modifier")
_NAMELESS = ("default", "module.exports")  # what these hold is known by its own name


@attrs.frozen(eq=False, slots=False)
class Function:
    tree: Tree = attrs.field(repr=False)
    name: str  # with its class: ``Cart.total``. A callback is named after the call that takes it
    node: Node = attrs.field(repr=False)
    body: Node = attrs.field(repr=False)
    parents: tuple[Node, ...] = attrs.field(default=(), repr=False)  # from the outermost
    is_callback: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.path}:{self.line})"

    @property
    def path(self) -> str:
        return self.tree.path

    @cached_property
    def language(self) -> str:
        return language_of(self.path)

    @property
    def short_name(self) -> str:
        return self.name if self.is_callback else self.name.rpartition(".")[2]

    @property
    def line(self) -> int:
        return self.tree.line(self.node.head)

    @cached_property
    def text(self) -> str:
        """With its decorators. In Python, a comment on its last line is its own too."""
        return (self.tree.lines_of if self.language == "python" else self.tree.text)(self.node)

    @property
    def signature(self) -> str:
        return self.tree.between(self.node.head, self.body.start)

    @cached_property
    def decorators(self) -> str:
        """In Rust, its attributes and those of the items around it."""
        owners = (*self.parents, self.node) if self.language == "rust" else (self.node,)
        parts = (part for owner in owners for part in owner.children[:1] + owner.children[-1:])
        return "".join(self.tree.text(part) for part in parts if part.kind == "decorators")

    @cached_property
    def around(self) -> str:
        """What opens the classes and conditions that hold it, and in Rust its impl or trait."""
        heads: list[str] = []
        for parent in self.parents:
            if parent.kind == "choice":
                arms = (arm for arm in parent.children if arm.kind == "branch")
                heads += (self.tree.text(arm.children[0]) for arm in arms)
            elif parent.kind in ("class", "catch", "type", "impl_item"):
                body = next((part for part in parent.children if part.kind == "block"), parent)
                heads.append(self.tree.between(parent.head, body.start))
        return "\n".join(heads)

    @property
    def is_test(self) -> bool:
        """Whether it is one of the tests, or their helpers, that Rust keeps inside source files."""
        return bool(re.search(r"#\[(?:cfg\((?:all\()?|\w+::)?(?:rs)?test\b", self.decorators))

    @cached_property
    def plain(self) -> Node:
        """Its code, in one spelling and without what does nothing."""
        node = _without_functions(self.node) if self.name == TOP_LEVEL else self.node
        node = without_idle_code(node, is_python=self.language == "python")
        if self.language == "typescript":  # whose type arguments only a test of types observes
            node = node.rewritten(
                lambda n: n.having(c for c in n.children if c.kind != "annotation")
            )
        owner = next((p.text for p in reversed(self.parents) if p.kind == "class"), "")
        in_its_class = Node("class", owner, [node])  # whose name may stand in a call of super()
        return respelt(in_its_class, self.language).children[0]

    @cached_property
    def local_names(self) -> frozenset[str]:
        """Only in Python does a plain assignment make one."""
        is_python = self.language == "python"
        nodes = (n for n in self.plain.walk() if is_python or n.kind != "assign" or n.value)
        return frozenset(name for node in nodes for name in variables_of(node))

    def words(self, renamed: Container[str] = ()) -> tuple[str, ...]:
        """Local names, and those in ``renamed``, are numbered in the order in which they appear."""
        numbers: dict[str, str] = {}

        def numbered(word: str) -> str:
            sign, name = word[0], word[1:]
            if (sign in "$." and name in renamed) or (sign == "$" and name in self.local_names):
                return numbers.setdefault(name, f"#{len(numbers)}")
            return word

        return tuple(map(numbered, self._words))

    @cached_property
    def _words(self) -> list[str]:
        return list(map(word_of, self.plain.walk()))


def functions_in(tree: Tree) -> list[Function]:
    # The tree holds the subject of a switch once for each case.
    return list({id(f.node): f for f in _functions(tree, (tree.root,), "")}.values())


def top_level_of(tree: Tree) -> Function:
    return Function(tree, TOP_LEVEL, tree.root, tree.root, is_callback=True)


def _functions(tree: Tree, parents: tuple[Node, ...], prefix: str) -> Iterator[Function]:
    parent = parents[-1]
    for node in filter(lambda node: node.children, parent.children):
        if node.kind != "function":
            owner = _owner(tree, node, parent)
            yield from _functions(tree, (*parents, node), f"{prefix}{owner}." if owner else prefix)
        elif name := node.text or _given_name(tree, parent):
            if node.children[2].value:  # Go may leave the body to assembly
                yield Function(tree, prefix + name, node, node.children[2], parents)
        else:
            inner = list(_functions(tree, (*parents, node), prefix))
            if all(function.is_callback for function in inner):
                name = prefix + _callback_name(tree, node, parent)
                inner = [Function(tree, name, node, node.children[2], parents, is_callback=True)]
            yield from inner  # a callback that holds named functions wraps a module


def _owner(tree: Tree, node: Node, parent: Node) -> str:
    """The name of a class or the like, which goes before those of its functions."""
    if node.kind == "impl_item":
        parts = [p for p in node.children if p.kind not in ("where_clause", "block", "decorators")]
        return tree.text(parts[-1]).partition("<")[0]
    if node.kind == "class":
        return "" if tree.path.endswith(".rs") else node.text  # there it is a module
    if node.kind == "type" or (node.kind, node.text) == ("list", "object"):
        name = (node.kind == "type" and node.text) or _given_name(tree, parent)
        return "" if name in _NAMELESS else name
    return ""


def _given_name(tree: Tree, parent: Node) -> str:
    """That to which it gives a value, if any."""
    if parent.kind == "export_statement":
        return "default"
    is_property = parent.kind == "pair" and not tree.path.endswith(".go")
    if not (is_property or parent.kind.endswith(("assign", "field_definition"))):
        return ""
    target = next(p for p in parent.children if not p.kind.endswith(_MODIFIERS))
    return re.sub(r"^(?:module\.)?exports\.|prototype\.|['\"]", "", tree.text(target))


def _callback_name(tree: Tree, node: Node, parent: Node) -> str:
    if parent.kind != "call" or (callee := parent.children[0]) is node:
        return "a callback"
    label = next((tree.text(n) for n in parent.children if n.kind == "string"), "")
    return f"{(callee.word or tree.text(callee))[:40]}({label})"


def _without_functions(node: Node) -> Node:
    if node.kind == "function":
        return Node("function")
    return node.having(map(_without_functions, node.children))
