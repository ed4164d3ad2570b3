"""Compiling a test module so that ``equality`` sees what its assertions compare.

A function that another tool may compile, pickle or take apart keeps the code that it has without
the probe. So only a test's own statements change, and on request those of plain helpers.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from copy import deepcopy
from types import CodeType
from typing import Any

from . import equality

_OPERATORS = {ast.Eq: "==", ast.NotEq: "!=", ast.In: "in"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def compile_test(
    source: bytes, path: str, rewrite: Callable[[ast.Module, bytes], None] | None
) -> CodeType:
    """``rewrite`` is pytest's, and goes first so that its messages stay."""
    try:
        tree = ast.parse(source, path)
        watcher = _Watcher(tree) if b"assert" in source else None
        if rewrite:
            rewrite(tree, source)
        if watcher:
            watcher.visit(tree, is_nested=False)
        return compile(tree, path, "exec", dont_inherit=True)
    except RecursionError:  # a sum of some hundred terms is as many levels deep: leave it unwatched
        if not rewrite:
            return compile(source, path, "exec", dont_inherit=True)
        tree = ast.parse(source, path)
        rewrite(tree, source)
        return compile(tree, path, "exec", dont_inherit=True)


class _Watcher:
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        called = {n.func for n in nodes if isinstance(n, ast.Call)}
        self._handed_on = {n.id for n in nodes if isinstance(n, ast.Name) and n not in called}
        self._others = {n for n in nodes if isinstance(n, ast.Compare)}  # in no assertion
        self._deciding: set[int] = set()  # lines where only the truth of one comparison matters
        for assertion, condition in _assertions(nodes):
            inside = [n for n in ast.walk(assertion) if isinstance(n, ast.Compare)]
            self._others.difference_update(inside)
            if inside == [condition]:
                self._deciding.update([assertion.lineno, condition.lineno])
        consumers = (n for n in nodes if getattr(getattr(n, "func", 0), "id", 0) in ("all", "any"))
        self._consumed = {argument for n in consumers for argument in getattr(n, "args", ())}

    def _is_left_alone(self, node: Any, is_nested: bool) -> bool:
        if isinstance(node, _FUNCTIONS):
            is_test = node.name.startswith("test") and not is_nested
            is_helper = equality.is_close() and not node.decorator_list
            return node.name in self._handed_on or not (is_test or is_helper)
        if isinstance(node, ast.GeneratorExp):  # some libraries read one as a query
            return node not in self._consumed
        is_a_class = isinstance(node, ast.ClassDef) and "test" not in node.name.lower()
        return isinstance(node, (ast.Name, ast.Constant, ast.Lambda)) or (
            is_a_class and bool(node.decorator_list)
        )

    def visit(self, node: Any, is_nested: bool) -> Any:
        if not isinstance(node, ast.AST) or self._is_left_alone(node, is_nested):
            return node
        is_nested = is_nested or isinstance(node, _FUNCTIONS)
        for name, child in ast.iter_fields(node):
            if type(child) is list:
                child[:] = [self.visit(part, is_nested) for part in child]
            else:
                setattr(node, name, self.visit(child, is_nested))
        if type(node) is not ast.Compare or node in self._others or len(node.ops) > 1:
            return node
        operator, right = _OPERATORS.get(type(node.ops[0])), node.comparators[0]
        is_pytests = getattr(getattr(right, "func", None), "attr", "") == "locals"
        if operator is None or is_pytests:
            return node
        # The comparison stays in the test's own frame, for tracebacks, warnings and inspection.
        take = f"{equality.TAKE}()"
        result = f"{take} {operator} {take}"
        if node.lineno in self._deciding:
            result = f"not not {result}"
        seen = f"{equality.SEEN}({equality.HOLD}(), {operator!r}, {result})"
        choice: Any = ast.parse(f"{seen} if {equality.IS_ON} else 0", mode="eval").body
        for part in ast.walk(choice):
            ast.copy_location(part, node)
        choice.body.args[0].args, choice.orelse = [_copy(node.left), _copy(right)], node
        return choice


def _copy(node: Any) -> Any:
    return node if isinstance(node, (ast.Name, ast.Constant)) else deepcopy(node)


def _assertions(nodes: list[Any]) -> Iterator[tuple[Any, Any]]:
    for node in nodes:
        if isinstance(node, ast.Assert):
            yield node, node.test
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "assertTrue":
            yield from ((node, condition) for condition in node.args[:1])
