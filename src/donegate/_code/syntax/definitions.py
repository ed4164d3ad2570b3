"""The functions of one source file. A nested function counts as part of the one around it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Container, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.syntax.parsing import (
    language_of,
    once_per_claim,
    parse,
    parse_python,
    text_of,
    walk,
)
from donegate._common.text import decode

if TYPE_CHECKING:
    from tree_sitter import Node

    from donegate._gate.context import Context

TOP_LEVEL = "the top-level code"  # the name under which that is treated as a function
FUNCTION_NODES = frozenset(
    "function_declaration function_expression generator_function generator_function_declaration "
    "arrow_function method_definition method_declaration func_literal function_item".split()
)
_CLASSES = ("class", "class_declaration", "abstract_class_declaration", "object")
_ONLY_FOR_READERS = frozenset(
    "comment type_annotation type_parameters type_arguments type_predicate_annotation "
    "asserts_annotation accessibility_modifier override_modifier line_comment block_comment "
    "visibility_modifier mutable_specifier use_declaration let const var ; , ( ) ' \"".split()
) | {"\n"}
_WRAPPERS = frozenset(
    "parenthesized_expression formal_parameters required_parameter expression_statement "
    "lexical_declaration variable_declaration".split()
)
# The field in which each kind of node holds the name that it binds.
_BINDS = {
    **dict.fromkeys(FUNCTION_NODES, "name"),
    **dict.fromkeys("variable_declarator class_declaration class type_spec".split(), "name"),
    **dict.fromkeys("const_spec var_spec public_field_definition".split(), "name"),
    **dict.fromkeys("parameter_declaration field_declaration".split(), "name"),
    **dict.fromkeys("const_item static_item struct_item enum_item".split(), "name"),
    **dict.fromkeys("assignment_expression short_var_declaration range_clause".split(), "left"),
    **dict.fromkeys("required_parameter optional_parameter".split(), "pattern"),
    **dict.fromkeys("parameter let_declaration for_expression".split(), "pattern"),
    "field_definition": "property",
    "pair": "key",
}


@attrs.frozen(eq=False, slots=False)
class Function:
    """``node`` is an ``ast`` node for Python, and a tree-sitter node for the other languages."""

    path: str
    name: str  # with its class: ``Cart.total``. A callback is named after the call that takes it
    line: int
    end_line: int
    text: str = attrs.field(repr=False)
    node: Any = attrs.field(repr=False)
    decorators: str = ""  # in Rust, its attributes and those of the modules around it
    around: str = ""  # in Python, the first lines of the classes and conditions that hold it
    is_callback: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.path}:{self.line})"

    @property
    def language(self) -> str:
        return language_of(self.path)

    @property
    def short_name(self) -> str:
        return self.name if self.is_callback else self.name.rpartition(".")[2]

    @property
    def is_test(self) -> bool:
        """Whether it is one of the tests, or their helpers, that Rust keeps inside source files."""
        return bool(re.search(r"#\[(?:cfg\((?:all\()?|\w+::)?(?:rs)?test\b", self.decorators))

    def text_of(self, part: Any) -> str:
        """That of one of its nodes, on one line."""
        if not isinstance(part, ast.stmt | ast.expr | ast.pattern | ast.ExceptHandler):
            return " ".join(text_of(part).split())
        top = self.end_line - len(self._lines) + 1
        lines = self._lines[part.lineno - top : (part.end_lineno or 0) - top + 1]
        lines[-1] = lines[-1][: part.end_col_offset]
        return " ".join(b" ".join(lines)[part.col_offset :].decode(errors="replace").split())

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.text.encode(errors="replace").split(b"\n")  # Python counts columns in bytes

    @cached_property
    def local_names(self) -> frozenset[str]:
        return bound_names(self.node, attributes=False)

    @cached_property
    def unused_names(self) -> frozenset[str]:
        """Those that it binds or imports, and never mentions again."""
        counts = Counter(word[1:] for word in words_of(self.node) if word[0] in "$.")
        if "locals" in counts or self.name == TOP_LEVEL:  # other code may use any of them
            return frozenset()
        return frozenset(name for name in self.local_names if counts[name] == 1)

    @cached_property
    def _words(self) -> tuple[str, ...]:
        return tuple(words_of(self.node, unused=self.unused_names))

    def words(self, renamed: Container[str] = ()) -> tuple[str, ...]:
        """What the code does, without its own name, layout, comments, docstrings and types.

        Local names, and those in ``renamed``, are numbered in the order in which they appear.
        """
        numbers: dict[str, str] = {}
        words = []
        for word in self._words:
            sign, name = word[0], word[1:]
            is_blank = (sign in "$." and name in renamed) or (
                sign == "$" and name in self.local_names
            )
            words.append(numbers.setdefault(name, f"#{len(numbers)}") if is_blank else word)
        return tuple(words)


@attrs.frozen(eq=False)
class Source:
    """``root`` is the syntax tree of ``text``, which has Unix line endings."""

    text: str
    root: Any
    functions: tuple[Function, ...]


def read_source(path: str, content: bytes, context: Context | None = None) -> Source:
    """Raises ``Unreadable``. Code that the grammar cannot read stays in the tree as an error."""

    def read() -> Source:
        if language_of(path) != "python":
            root = parse(path, content, context, partly=True)
            return Source(decode(content), root, tuple(_functions(path, root)))
        from importlib.util import decode_source

        module, text = parse_python(path, content, context), decode_source(content)
        return Source(text, module, tuple(_python_functions(path, text.split("\n"), module)))

    return once_per_claim(context, (Source, path, content), read)


def bound_names(root: Any, *, attributes: bool = True) -> frozenset[str]:
    """The names that the code itself defines or assigns to."""
    if isinstance(root, ast.AST):
        return frozenset(_python_bound_names(root, attributes))
    names: set[str] = set()
    for part in walk(root):
        field = "parameter" if part.type == "arrow_function" else _BINDS.get(part.type, "parameter")
        targets = part.children_by_field_name(field)
        for target in part.children if part.type == "formal_parameters" else targets:
            target = target.child_by_field_name("property") or target
            for leaf in target.children if target.type == "expression_list" else [target]:
                if leaf.type == "identifier" or (attributes and leaf.type.endswith("identifier")):
                    names.add(text_of(leaf))
    return frozenset(names)


def _python_bound_names(root: ast.AST, attributes: bool) -> Iterator[str]:
    for node in ast.walk(root):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.arg(name) | ast.Name(name, ast.Store()) | ast.ExceptHandler(_, str(name)):
                yield name
            case ast.Attribute(_, name, ast.Store()) if attributes:
                yield name
            case ast.alias() if not attributes:
                yield _imported_as(node)


def top_level_names(source: Source) -> frozenset[str]:
    """The functions, classes, types and variables that a file defines for others to use."""
    if isinstance(source.root, ast.AST):
        statements = source.root.body  # type: ignore[attr-defined]
        assigned = (s for s in statements if isinstance(s, ast.Assign | ast.AnnAssign))
        names = frozenset(s.name for s in statements if isinstance(s, ast.ClassDef)).union(
            *(bound_names(statement, attributes=False) for statement in assigned)
        )
        return names.union(f.name for f in source.functions if f.name == f.short_name)
    found, waiting = set[str](), list(source.root.named_children)
    while waiting:
        node = waiting.pop()
        if own := node.children_by_field_name("name"):
            found.update(text_of(name) for name in own if name.type.endswith("identifier"))
        elif node.type.endswith(("export_statement", "_declaration", "_spec_list")):
            waiting += [part for part in node.named_children if "import" not in part.type]
    return frozenset(found)


def words_of(node: Any, skip: Container[Any] = (), unused: Container[str] = ()) -> Iterator[str]:
    """A variable starts with ``$``, an attribute with ``.`` and a constant with ``=``.

    The nodes in ``skip`` are left out, and so is what only binds one of the ``unused`` names.
    """
    return (_python_words if isinstance(node, ast.AST) else _words)(node, skip, unused)


def _python_functions(
    path: str, lines: list[str], parent: ast.AST, prefix: str = "", around: str = ""
) -> Iterator[Function]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first, last = [*node.decorator_list, node][0].lineno, node.end_lineno or node.lineno
            yield Function(
                path,
                prefix + node.name,
                line=node.lineno,
                end_line=last,
                text="\n".join(lines[first - 1 : last]),
                node=node,
                decorators="\n".join(lines[first - 1 : node.lineno - 1]),
                around=around,
            )
        elif isinstance(node, ast.ClassDef | ast.If | ast.ExceptHandler):
            head = " ".join(lines[node.lineno - 1 : max(node.body[0].lineno - 1, node.lineno)])
            inner = f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
            yield from _python_functions(path, lines, node, inner, f"{around}{head.strip()}\n")
        elif not isinstance(node, ast.expr):
            yield from _python_functions(path, lines, node, prefix, around)


def _python_words(root: ast.AST, skip: Container[Any], unused: Container[str]) -> Iterator[str]:
    waiting: list[Any] = [root]
    while waiting:
        match node := waiting.pop():
            case list():
                waiting += [None, *(part for part in node if part not in skip)]  # None ends it
            case ast.Name(name) | ast.arg(name):
                yield f"${name}"
            case ast.Constant(constant):
                yield f"={hex(constant) if type(constant) is int else repr(constant)}"
            case ast.AST() if node in skip:
                pass
            case ast.AST() if (plainer := _linted(node, unused)) is not None:
                waiting += plainer
            case ast.AST():
                yield type(node).__name__
                for_readers = {"returns", "type_params", "type_comment"}
                if node is root and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    for_readers.add("name")
                waiting += [getattr(node, f, None) for f in node._fields if f not in for_readers]
            case _:
                yield f".{node}"


def _linted(node: ast.AST, unused: Container[str]) -> list[Any] | None:
    """What stands for a node that has a plainer spelling, as linters ask for. Else None."""
    match node:
        case ast.Expr(ast.Constant() | ast.Name()) | ast.AnnAssign(value=None) | ast.Pass():
            return []
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            module = getattr(node, "module", None)
            used = [alias for alias in aliases if _imported_as(alias) not in unused]
            return [f"{module}.{alias.name}" for alias in used] + [*map(_imported_as, used)]
        case ast.AnnAssign(target, _, ast.expr() as value):
            return [ast.Assign([target], value)]
        case ast.Assign([ast.Name(name)], value) if name in unused:
            return [ast.Expr(value)] if any(type(n) is ast.Call for n in ast.walk(value)) else []
        case ast.ExceptHandler(kind, name, body):
            return [
                "except",
                kind,
                body,
                *([ast.Name(name)] if name and name not in unused else []),
            ]
        case ast.withitem(manager, ast.Name(name)) if name in unused:
            return [ast.withitem(manager, None)]
        case ast.JoinedStr([ast.Constant() as text]):
            return [text]
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [ast.Constant(None) as none]):
            return [ast.Compare(left, [ast.Is() if type(test) is ast.Eq else ast.IsNot()], [none])]
        case ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.In() | ast.Is() as test], right)):
            return [
                ast.Compare(left, [ast.NotIn() if type(test) is ast.In else ast.IsNot()], right)
            ]
    return None


def _imported_as(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _functions(path: str, root: Node) -> Iterator[Function]:
    waiting = [(root, "", "")]
    while waiting:
        node, prefix, attributes = waiting.pop()
        if node.type in FUNCTION_NODES and node.child_by_field_name("body"):
            name, is_callback = _name_of(node)
            # A callback that holds named functions is a wrapper around a module.
            inner = (n for n in walk(node) if n != node and n.type in FUNCTION_NODES)
            if not is_callback or all(_name_of(n)[1] for n in inner):
                yield Function(
                    path,
                    prefix + name,
                    line=node.start_point.row + 1,
                    end_line=node.end_point.row + 1,
                    text=text_of(node),
                    node=node,
                    decorators=attributes,
                    is_callback=is_callback,
                )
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
    if above and is_value and (target := above.child_by_field_name(_BINDS.get(above.type, "name"))):
        return re.sub(r"^(?:module\.)?exports\.|prototype\.|['\"]", "", text_of(target)), False
    if above and above.type == "arguments" and above.parent:
        callee = above.parent.named_children[0]
        label = next((text_of(n) for n in above.named_children if n.type == "string"), "")
        return f"{text_of(callee.child_by_field_name('property') or callee)[:40]}({label})", True
    return "a callback", True


def _words(root: Node, skip: Container[Any], unused: Container[str]) -> Iterator[str]:
    waiting: list[Node | None] = [root]
    if root.type in FUNCTION_NODES:
        waiting = [n for n in root.children if n != root.child_by_field_name("name")]
    while waiting:
        node = waiting.pop()
        if node is None:
            yield "end"
        elif node.type in _ONLY_FOR_READERS or node in skip:
            continue
        elif (plainer := _unwrapped(node, unused)) is not None:
            waiting += plainer
        elif node.children:
            yield node.type
            waiting += [None, *node.children]
        elif node.type == "jsx_text":
            yield from (f"={word}" for word in reversed(text_of(node).split()))
        else:
            sign = "$" if node.type == "identifier" else "." if "identifier" in node.type else "="
            yield sign + text_of(node)


def _unwrapped(node: Node, unused: Container[str]) -> list[Node] | None:
    """The parts that matter of a node which adds nothing to them. None for any other node."""
    match node.type:
        case "as_expression" | "satisfies_expression" | "non_null_expression":
            return node.children[:1]
        case "statement_block" if node.parent and node.parent.type not in FUNCTION_NODES:
            return node.named_children
        case "variable_declarator" if text_of(node.children[0]) in unused:
            values = node.children_by_field_name("value")
            return [value for value in values if "(" in text_of(value)]  # a call may have effects
        case "identifier" if text_of(node) in unused and node.parent:
            return [] if node.parent.type == "catch_clause" else None
    return node.children if node.type in _WRAPPERS else None
