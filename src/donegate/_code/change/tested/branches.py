"""Splitting a function into branches: statements of which the last runs only if all do."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum
from typing import Any

import attrs

from donegate._code.syntax.definitions import FUNCTION_NODES, TOP_LEVEL, Function
from donegate._code.syntax.parsing import text_of, walk

_BLOCKS = ("statement_block", "block", "statement_list")
_NO_STATEMENTS = ("comment", "attribute_item", "empty_statement", "label", "hash_bang_line")
_AT_COMPILE_TIME = ("const_item", "static_item", "const_block")
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")


class Form(Enum):
    """How a branch is written, which decides how a mark gets into it."""

    BLOCK = "statements, before any of which another may stand"
    BARE = "one statement without braces, or an arm of Rust's match"
    EXPRESSION = "an arm of a conditional expression, or all of a lambda"


@attrs.frozen
class Block:
    form: Form
    statements: list[Any]
    opening: str = ""  # the words that lead into it, such as its condition


@attrs.frozen(eq=False)
class Branch:
    """A block, or what remains of one after a statement that has blocks, as they may leave it."""

    form: Form
    statements: dict[Any, list[Any]]  # each with those in its blocks, which are other branches
    opening: str
    parent: Branch | None  # this one runs only if that one does
    is_flat: bool  # it has no blocks but expressions


def branches_of(function: Function) -> list[Branch]:
    """Each comes after its parent."""
    found: list[Branch] = []
    waiting: list[tuple[Block, Branch | None]] = [(body_of(function), None)]
    while waiting:
        block, parent = waiting.pop()
        opening, inner = block.opening, {}
        for end, statement in enumerate(block.statements, 1):
            own = inner[statement] = list(_blocks_in(function, statement))
            is_flat = all(part.form is Form.EXPRESSION for part in own)
            if is_flat and end < len(block.statements):
                continue
            members = {s: [m for b in blocks for m in b.statements] for s, blocks in inner.items()}
            parent = Branch(block.form, members, opening, parent, is_flat)
            found.append(parent)
            waiting += [(part, parent) for blocks in inner.values() for part in blocks]
            opening, inner = f"after {_first_words(function, statement)}", {}
    return found


def body_of(function: Function) -> Block:
    node = function.node
    if isinstance(node, ast.AST):
        return Block(Form.BLOCK, _without_docstrings(node.body) or node.body)  # type: ignore[attr-defined]
    body = node.child_by_field_name("body") or node  # a whole file has none
    if body.type not in (*_BLOCKS, "program"):
        return Block(Form.EXPRESSION, [body])
    return Block(Form.BLOCK, _statements(body) or body.children[-1:])  # if empty, its last brace


def _blocks_in(function: Function, statement: Any) -> Iterator[Block]:
    """The outermost ones."""
    is_python, waiting, head = isinstance(statement, ast.AST), [statement], ""
    taken: set[Any] = set()
    while waiting:
        node = waiting.pop()
        if function.name == TOP_LEVEL and _is_function(node):
            continue
        if not is_python and node.type in _AT_COMPILE_TIME:
            continue
        blocks = list(_python_blocks(node) if is_python else _blocks(node))
        for block in blocks:
            head = head or _first_words(function, statement)
            own = "" if node is statement else _first_words(function, node)
            yield attrs.evolve(block, opening=f"{head} {own} {block.opening}")
        taken.update(member for block in blocks for member in block.statements)
        children = ast.iter_child_nodes(node) if is_python else node.named_children
        waiting += [child for child in children if child not in taken]


def _is_function(node: Any) -> bool:
    is_pythons = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    return is_pythons or getattr(node, "type", None) in FUNCTION_NODES


def _first_words(function: Function, node: Any) -> str:
    """Up to its first block, or the end of its first line. Rust's attribute may be a condition."""
    if not isinstance(node, ast.AST):
        above = node.prev_sibling
        attribute = text_of(above) if above and above.type == "attribute_item" else ""
        return attribute + text_of(node).partition("\n")[0].partition("{")[0].strip()
    for field in ("test", "iter", "type", "pattern"):
        if head := getattr(node, field, None):
            return function.source.text_of(head)
    return type(node).__name__


def _python_blocks(node: ast.AST) -> Iterator[Block]:
    if isinstance(node, ast.ClassDef):  # its body runs with it
        return
    for field in ("body", "orelse", "finalbody"):
        match getattr(node, field, None):
            case [ast.If(col_offset=column)] if column == getattr(node, "col_offset", None):
                pass  # an elif, which has blocks of its own
            case [_, *_] as statements:
                yield Block(Form.BLOCK, _without_docstrings(statements), field)
            case ast.expr() as arm if any(isinstance(part, ast.Call) for part in ast.walk(arm)):
                yield Block(Form.EXPRESSION, [arm], field)


def _without_docstrings(statements: list[ast.stmt]) -> list[ast.stmt]:
    texts = (s for s in statements if isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
    docstrings = {s for s in texts if isinstance(s.value.value, str)}  # type: ignore[attr-defined]
    return [statement for statement in statements if statement not in docstrings]


def _blocks(node: Any) -> Iterator[Block]:
    """Those that are parts of this very node. An arm that is a plain value is not worth a test."""
    for number, child in enumerate(node.children):
        field = node.field_name_for_child(number) or ""
        if child.type in _BLOCKS and node.type != "block":
            swallows = node.type == "catch_clause" or text_of(node).startswith("Err(")
            empty = child.children[-1:] if swallows else []
            yield Block(Form.BLOCK, _statements(child) or empty, field)
        elif _is_bare(node, field, child):
            yield Block(Form.BARE, [child], field)
        elif _is_arm(node, field, child) and any(map(_does_something, walk(child))):
            yield Block(Form.EXPRESSION, [child], field)
    if node.type in ("switch_case", "switch_default"):
        statements = node.children_by_field_name("body")
        if not any(statement.type in _BLOCKS for statement in statements):
            yield Block(Form.BLOCK, statements)


def _is_bare(node: Any, field: str, child: Any) -> bool:
    if node.type == "match_arm":
        return field == "value" and child.type != "unit_expression"
    if node.type == "else_clause":
        return bool(child.type.endswith("_statement") and child.type != "if_statement")
    is_body = field == "body" if node.type in _LOOPS else field == "consequence"
    return is_body and bool(child.type.endswith("_statement")) and child.type != "empty_statement"


def _is_arm(node: Any, field: str, child: Any) -> bool:
    if node.type == "binary_expression":  # as in {isOpen && <Dialog />}
        return field == "right" and text_of(child).lstrip("( \t\n").startswith("<")
    if node.type == "ternary_expression":
        return field in ("consequence", "alternative")
    return bool(node.type == "arrow_function" and field == "body")


def _does_something(node: Any) -> bool:
    return bool(node.type in ("call_expression", "new_expression") or node.type.startswith("jsx_"))


def _statements(block: Any) -> list[Any]:
    holder = next((n for n in block.named_children if n.type == "statement_list"), block)
    return [
        node
        for node in holder.named_children
        if not node.type.endswith(_NO_STATEMENTS)
        and not (node.type == "expression_statement" and node.children[0].type == "string")
    ]
