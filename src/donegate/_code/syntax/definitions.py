"""The functions of one source file. A nested function counts as part of the one around it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.syntax.parsing import language_of, parse, parse_python, text_of, walk
from donegate._common.text import decode

if TYPE_CHECKING:
    from tree_sitter import Node

LANGUAGES = ("python", "javascript", "typescript", "go")
FUNCTION_NODES = frozenset(
    "function_declaration function_expression generator_function generator_function_declaration "
    "arrow_function method_definition method_declaration func_literal".split()
)
_ONLY_FOR_READERS = frozenset(
    "comment type_annotation type_parameters type_arguments type_predicate_annotation "
    "asserts_annotation accessibility_modifier override_modifier ; , ( ) ' \"".split()
)
# The field in which each kind of node holds the name that it binds.
_BINDS = {
    **dict.fromkeys(FUNCTION_NODES, "name"),
    **dict.fromkeys("variable_declarator class_declaration class type_spec".split(), "name"),
    **dict.fromkeys("const_spec var_spec public_field_definition".split(), "name"),
    **dict.fromkeys("parameter_declaration field_declaration".split(), "name"),
    **dict.fromkeys("assignment_expression short_var_declaration range_clause".split(), "left"),
    **dict.fromkeys("required_parameter optional_parameter".split(), "pattern"),
    "field_definition": "property",
    "pair": "key",
}


@attrs.frozen(eq=False)
class Function:
    """``node`` is an ``ast`` node for Python, and a tree-sitter node for the other languages."""

    path: str
    name: str  # with its class: ``Cart.total``. A callback is named after the call that takes it
    line: int
    end_line: int
    text: str = attrs.field(repr=False)
    node: Any = attrs.field(repr=False)
    owner: ast.ClassDef | None = attrs.field(default=None, repr=False)  # of a Python method
    is_callback: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.path}:{self.line})"

    @property
    def language(self) -> str:
        return language_of(self.path)

    @property
    def short_name(self) -> str:
        return self.name if self.is_callback else self.name.rpartition(".")[2]

    def words(self, renamed: frozenset[str] = frozenset()) -> tuple[str, ...]:
        """What the code does, without its own name, layout, comments, docstrings and types.

        Local names, and those in ``renamed``, are numbered in the order in which they appear.
        """
        blank = renamed | bound_names(self.node, attributes=False)
        numbers: dict[str, str] = {}
        read = _python_words if self.language == "python" else _words
        return tuple(
            numbers.setdefault(word[1:], f"#{len(numbers)}")
            if word[0] in "$." and word[1:] in (blank if word[0] == "$" else renamed)
            else word
            for word in read(self.node)
        )


@attrs.frozen(eq=False)
class Source:
    """``root`` is the syntax tree of ``text``, which has Unix line endings."""

    text: str
    root: Any
    functions: tuple[Function, ...]


@lru_cache(maxsize=64)
def read_source(path: str, content: bytes) -> Source:
    """Raises ``Unreadable``. The tree is shared between callers: copy it to change it."""
    if language_of(path) != "python":
        root = parse(path, content)
        return Source(decode(content), root, tuple(_functions(path, root)))
    from importlib.util import decode_source

    module, text = parse_python(path, content), decode_source(content)
    return Source(text, module, tuple(_python_functions(path, text.split("\n"), module, "", None)))


def bound_names(root: Any, *, attributes: bool = True) -> frozenset[str]:
    """The names that the code itself defines or assigns to."""
    names: set[str] = set()
    if isinstance(root, ast.AST):
        for node in ast.walk(root):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.add(node.name)
            elif isinstance(node, ast.arg):
                names.add(node.arg)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                names.add(getattr(node, "id", getattr(node, "attr", "") if attributes else ""))
        return frozenset(names)
    for part in walk(root):
        field = "parameter" if part.type == "arrow_function" else _BINDS.get(part.type, "parameter")
        targets = part.children_by_field_name(field)
        for target in part.children if part.type == "formal_parameters" else targets:
            target = target.child_by_field_name("property") or target
            for leaf in target.children if target.type == "expression_list" else [target]:
                if leaf.type == "identifier" or (attributes and leaf.type.endswith("identifier")):
                    names.add(text_of(leaf))
    return frozenset(names)


def _python_functions(
    path: str, lines: list[str], parent: ast.AST, prefix: str, owner: ast.ClassDef | None
) -> Iterator[Function]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first, last = [*node.decorator_list, node][0].lineno, node.end_lineno or node.lineno
            text = "\n".join(lines[first - 1 : last])
            yield Function(path, prefix + node.name, node.lineno, last, text, node, owner)
        elif isinstance(node, ast.ClassDef):
            yield from _python_functions(path, lines, node, f"{prefix}{node.name}.", node)
        elif not isinstance(node, ast.expr):
            yield from _python_functions(path, lines, node, prefix, owner)


def _python_words(function: ast.AST) -> Iterator[str]:
    """A variable starts with ``$`` and an attribute with ``.``."""
    waiting: list[Any] = [function]
    while waiting:
        match node := waiting.pop():
            case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None) | ast.Pass():
                pass
            case ast.AnnAssign(target, _, ast.expr() as value):
                waiting.append(ast.Assign([target], value))
            case ast.Name(name) | ast.arg(name):
                yield f"${name}"
            case ast.Constant(constant):
                yield f"={hex(constant) if type(constant) is int else repr(constant)}"
            case ast.AST():
                yield type(node).__name__
                skipped = ("returns", "type_params", "type_comment", "name" * (node is function))
                waiting += [getattr(node, f, None) for f in node._fields if f not in skipped]
            case list():
                waiting += [None, *node]  # None marks where the list ends
            case _:
                yield f".{node}"


def _functions(path: str, root: Node) -> Iterator[Function]:
    waiting = [(root, "")]
    while waiting:
        node, prefix = waiting.pop()
        if node.type in FUNCTION_NODES and node.child_by_field_name("body"):
            name, is_callback = _name_of(node)
            # A callback that holds named functions is a wrapper around a module.
            inner = (n for n in walk(node) if n != node and n.type in FUNCTION_NODES)
            if not is_callback or all(_name_of(n)[1] for n in inner):
                lines = node.start_point.row + 1, node.end_point.row + 1
                yield Function(path, prefix + name, *lines, text_of(node), node, None, is_callback)
                continue
        elif node.type in ("class", "class_declaration", "abstract_class_declaration", "object"):
            name, is_anonymous = _name_of(node)
            prefix += "" if is_anonymous or name in ("default", "module.exports") else f"{name}."
        waiting += [(child, prefix) for child in reversed(node.named_children)]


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
    if above and is_value and (target := above.child_by_field_name(_BINDS.get(above.type, "name"))):
        return re.sub(r"^(?:module\.)?exports\.|prototype\.|['\"]", "", text_of(target)), False
    if above and above.type == "arguments" and above.parent:
        callee = above.parent.named_children[0]
        label = next((text_of(n) for n in above.named_children if n.type == "string"), "")
        return f"{text_of(callee.child_by_field_name('property') or callee)[:40]}({label})", True
    return "a callback", True


def _words(function: Node) -> Iterator[str]:
    waiting: list[Node | None] = [
        n for n in function.children if n != function.child_by_field_name("name")
    ]
    while waiting:
        node = waiting.pop()
        if node is None:
            yield "end"
        elif node.type in ("as_expression", "satisfies_expression", "non_null_expression"):
            waiting.append(node.children[0])
        elif node.type in _ONLY_FOR_READERS or not text_of(node).strip("\n"):
            continue
        elif node.type in ("parenthesized_expression", "formal_parameters", "required_parameter"):
            waiting += node.children
        elif node.children:
            yield node.type
            waiting += [None, *node.children]
        else:
            sign = "$" if node.type == "identifier" else "." if "identifier" in node.type else "="
            yield sign + text_of(node)
