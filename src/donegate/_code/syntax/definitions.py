"""The functions of one source file. A nested function counts as part of the one around it.

They keep their parser's own nodes, which say exactly where text may be put between statements.
What they do is read from the one tree, through ``words``.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.syntax.nodes import Tree, line_starts
from donegate._code.syntax.parsing import (
    language_of,
    once_per_claim,
    parse,
    parse_python,
    text_of,
    walk,
)
from donegate._code.syntax.tree import read_tree
from donegate._code.syntax.words import Span, Words

if TYPE_CHECKING:
    from tree_sitter import Node

    from donegate._gate.context import Context

TOP_LEVEL = "the top-level code"  # the name under which that is treated as a function
FUNCTION_NODES = frozenset(
    "function_declaration function_expression generator_function generator_function_declaration "
    "arrow_function method_definition method_declaration func_literal function_item".split()
)
_CLASSES = ("class", "class_declaration", "abstract_class_declaration", "object")
# The field that holds the name to which a node gives a value, where it is not "name".
_TARGETS = {
    **dict.fromkeys(("assignment_expression", "short_var_declaration"), "left"),
    "field_definition": "property",
    "pair": "key",
}


@attrs.frozen(eq=False, slots=False)
class Function:
    """``node`` is an ``ast`` node for Python, and a tree-sitter node for the other languages."""

    source: Source = attrs.field(repr=False)
    name: str  # with its class: ``Cart.total``. A callback is named after the call that takes it
    node: Any = attrs.field(repr=False)
    decorators: str = ""  # in Rust, its attributes and those of the modules around it
    around: str = ""  # in Python, the first lines of the classes and conditions that hold it
    is_callback: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.path}:{self.line})"

    @property
    def path(self) -> str:
        return self.source.tree.path

    @property
    def language(self) -> str:
        return language_of(self.path)

    @property
    def short_name(self) -> str:
        return self.name if self.is_callback else self.name.rpartition(".")[2]

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 0) or self.source.line_of(self.node)

    @property
    def end_line(self) -> int:
        return self.source.tree.line(self.source.span(self.node)[1])

    @cached_property
    def text(self) -> str:
        if self.language != "python":
            return self.source.text_of(self.node)
        (start, end), data = self.source.span(self.node), self.source.tree.source
        line_end = data.find(b"\n", end)  # a comment there is the function's too
        return data[start : line_end if line_end >= 0 else None].decode()

    @property
    def is_test(self) -> bool:
        """Whether it is one of the tests, or their helpers, that Rust keeps inside source files."""
        return bool(re.search(r"#\[(?:cfg\((?:all\()?|\w+::)?(?:rs)?test\b", self.decorators))

    @cached_property
    def local_names(self) -> frozenset[str]:
        return frozenset(word[1:] for word in self.source.words_of(self.node) if word[0] == "+")

    def words(self, renamed: Container[str] = ()) -> tuple[str, ...]:
        """Local names, and those in ``renamed``, are numbered in the order in which they appear."""
        numbers: dict[str, str] = {}
        words = []
        for word in self.source.words_of(self.node):
            sign, name = word[0], word[1:]
            if (sign in "$." and name in renamed) or (sign == "$" and name in self.local_names):
                words.append(numbers.setdefault(name, f"#{len(numbers)}"))
            elif sign not in "+@":
                words.append(word)
        return tuple(words)


@attrs.frozen(eq=False, slots=False)
class Source:
    tree: Tree
    root: Any  # the parser's own node

    @cached_property
    def text(self) -> str:
        return self.tree.source.decode()

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        if isinstance(self.root, ast.AST):
            return tuple(_python_functions(self, self.text.split("\n"), self.root))
        return tuple(_functions(self))

    @cached_property
    def top_level(self) -> Function:
        return Function(self, TOP_LEVEL, self.root, is_callback=True)

    @cached_property
    def words(self) -> Words:
        return Words(self.tree)

    def words_of(self, node: Any, skip: Iterable[Any] = ()) -> list[str]:
        return self.words.within(self.span(node), map(self.span, skip))

    def text_of(self, node: Any) -> str:
        return self.tree.source[slice(*self.span(node))].decode()

    def line_of(self, node: Any) -> int:
        return self.tree.line(self.span(node)[0])

    def span(self, node: Any) -> Span:
        if node is self.root:
            return 0, len(self.tree.source)
        if not isinstance(node, ast.stmt | ast.expr | ast.pattern):
            return node.start_byte, node.end_byte
        line = [*getattr(node, "decorator_list", ()), node][0].lineno
        end = self._starts[(node.end_lineno or line) - 1] + (node.end_col_offset or 0)
        return self._starts[line - 1] + node.col_offset, end

    @cached_property
    def _starts(self) -> list[int]:
        return line_starts(self.tree.source)


def read_source(path: str, content: bytes, context: Context | None = None) -> Source:
    """Raises ``Unreadable``. Code that the grammar cannot read stays in the tree as an error."""

    def read() -> Source:
        tree = read_tree(path, content, context)
        if language_of(path) == "python":
            return Source(tree, parse_python(path, content, context))
        return Source(tree, parse(path, content, context, partly=True))

    return once_per_claim(context, (Source, path, content), read)


def _python_functions(
    source: Source, lines: list[str], parent: ast.AST, prefix: str = "", around: str = ""
) -> Iterator[Function]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = [*node.decorator_list, node][0].lineno
            decorators = "\n".join(lines[first - 1 : node.lineno - 1])
            yield Function(source, prefix + node.name, node, decorators, around)
        elif isinstance(node, ast.ClassDef | ast.If | ast.ExceptHandler):
            head = " ".join(lines[node.lineno - 1 : max(node.body[0].lineno - 1, node.lineno)])
            inner = f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
            yield from _python_functions(source, lines, node, inner, f"{around}{head.strip()}\n")
        elif not isinstance(node, ast.expr):
            yield from _python_functions(source, lines, node, prefix, around)


def _functions(source: Source) -> Iterator[Function]:
    waiting = [(source.root, "", "")]
    while waiting:
        node, prefix, attributes = waiting.pop()
        if node.type in FUNCTION_NODES and node.child_by_field_name("body"):
            name, is_callback = _name_of(node)
            # A callback that holds named functions is a wrapper around a module.
            inner = (n for n in walk(node) if n != node and n.type in FUNCTION_NODES)
            if not is_callback or all(_name_of(n)[1] for n in inner):
                yield Function(source, prefix + name, node, attributes, is_callback=is_callback)
                continue
        elif node.type in _CLASSES:
            name, is_anonymous = _name_of(node)
            prefix += "" if is_anonymous or name in ("default", "module.exports") else f"{name}."
        elif node.type in ("impl_item", "trait_item"):
            owner = node.child_by_field_name("type") or node.child_by_field_name("name")
            prefix += text_of(owner).partition("<")[0] + "."
        children, own = [], ""
        for child in node.named_children:  # Rust's attributes stand before what they are for
            if child.type == "attribute_item":
                own += text_of(child)
            elif "comment" not in child.type:
                children.append((child, prefix, attributes + own))
                own = ""
        waiting += reversed(children)


def _name_of(node: Node) -> tuple[str, bool]:
    """Its own name, or that of what it is assigned to. True if it has neither."""
    if own := node.child_by_field_name("name"):
        receiver = re.search(
            r"(\w+)(?:\[.*\])?\s*\)$", text_of(node.child_by_field_name("receiver"))
        )
        return (f"{receiver[1]}." if receiver else "") + text_of(own), False
    above = node.parent
    while above and above.type.endswith(("parenthesized_expression", "as_expression", "_list")):
        above = above.parent
    if above and above.type == "export_statement":
        return "default", False
    is_value = above and above.type not in FUNCTION_NODES
    if (
        above
        and is_value
        and (target := above.child_by_field_name(_TARGETS.get(above.type, "name")))
    ):
        return re.sub(r"^(?:module\.)?exports\.|prototype\.|['\"]", "", text_of(target)), False
    if above and above.type == "arguments" and above.parent:
        callee = above.parent.named_children[0]
        label = next((text_of(n) for n in above.named_children if n.type == "string"), "")
        return f"{text_of(callee.child_by_field_name('property') or callee)[:40]}({label})", True
    return "a callback", True
