"""A file's outline. Python is read here, and the other languages in ``from_tree_sitter``."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import decode_source
from typing import Any

from donegate._code.change.special_cases.from_tree_sitter import Reader
from donegate._code.change.special_cases.outline import Node, Outline, arm, word
from donegate._code.syntax import parsing as syntax

_CODING = r"\A((?:.*\n)?[ \t]*#.*?coding[:=][ \t]*)[-\w.]+"


def outline_of(path: str, content: bytes, other: bytes = b"") -> Outline:
    """Raises ``syntax.Unreadable``. JSON and JSON Lines are read as the Python that they are.

    A function that stands just so in ``other``, another version of the file, is left empty.
    """
    source, known = _as_utf8(path, content), _as_utf8(path, other)
    text = source.decode()
    try:
        if path.endswith((".py", ".json", ".jsonl")):
            root = _from_python(syntax.parse_python(path, text), source, known)
        else:
            root = Reader(known).convert(syntax.parse(path, text))
    except RecursionError:
        raise syntax.Unreadable(f"{path} is nested too deeply") from None
    return Outline(path, source, root)


def _as_utf8(path: str, content: bytes) -> bytes:
    """Python reads a file by its coding line, and the other languages read UTF-8."""
    with suppress(SyntaxError, UnicodeError, LookupError):
        if path.endswith(".py"):
            return re.sub(_CODING, r"\1utf-8", decode_source(content), count=1).encode()
    return content.decode("utf-8-sig", "replace").encode()


def _from_python(tree: ast.AST, source: bytes, known: bytes) -> Node:
    starts = [0, 0, *itertools.accumulate(map(len, source.splitlines(keepends=True)))]

    def block(statements: list[ast.stmt]) -> Node:
        return Node("block", each(statements))

    def each(trees: Iterable[ast.AST | None]) -> list[Node]:
        return [convert(tree) for tree in trees if tree is not None]

    def convert(tree: Any) -> Node:
        node = shape(tree)
        if hasattr(tree, "end_lineno") and not node.end:
            node.start = starts[tree.lineno] + tree.col_offset
            node.end = starts[tree.end_lineno] + tree.end_col_offset
        return node

    def shape(tree: ast.AST) -> Node:
        match tree:
            case ast.Constant(bytes(data)):
                return Node("literal", value=data.decode("latin-1"))
            case ast.Constant(value) | ast.MatchSingleton(value):
                return Node("literal", value=value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return Node("literal", value=-number)
            case ast.Name(name) | ast.arg(name):
                return word(name)
            case ast.Attribute(owner, name):
                return Node("member", [convert(owner)], name)
            case ast.Expr(inner) | ast.MatchValue(inner) | ast.keyword(_, inner) | ast.Await(inner):
                return convert(inner)
            case ast.Call(callee, arguments, keywords):
                return Node("call", each([callee, *arguments, *keywords]))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return Node("list", each(items))
            case ast.MatchSequence(patterns):
                return Node("list", each(patterns))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return Node("list", [Node("pair" if p[0] else "other", each(p)) for p in pairs])
            case ast.Compare(left, [ast.Eq() | ast.Is() | ast.In() as operator], [right]):
                kind = "within" if isinstance(operator, ast.In) else "equals"
                return Node(kind, each([left, right]))
            case ast.Compare(left, [ast.NotEq() | ast.NotIn() as operator], [right]):
                kind = "within" if isinstance(operator, ast.NotIn) else "equals"
                return Node("unless", [Node(kind, each([left, right]))])
            case ast.BoolOp(join, operands):
                return Node("and" if isinstance(join, ast.And) else "or", each(operands))
            case ast.BinOp(left, sign, right):
                return Node("operation", each([left, right]), "%" * isinstance(sign, ast.Mod))
            case ast.If(test, body, otherwise):
                return Node("branch", [convert(test), block(body), block(otherwise)])
            case ast.IfExp(test, chosen, other):
                return Node("branch", each([test, chosen, other]))
            case ast.Match(subject, cases):
                arms = []
                for case in cases:
                    pattern = case.pattern
                    options = pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]
                    arms.append(arm(convert(subject), each(options), block(case.body)))
                return Node("block", arms)
            case ast.Assign([target], assigned) | ast.AnnAssign(target, _, ast.expr() as assigned):
                return Node("assign", each([target, assigned]))
            case ast.AugAssign(target, _, added):
                return Node("assign", [convert(target), Node("other", [convert(added)])])
            case ast.For(target, items, body, rest):
                bound = Node("assign", [convert(target), Node("other")])
                return Node("loop", [convert(items), bound, block(body), block(rest)])
            case ast.Return(returned):
                return Node("return", each([returned]))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                if source[starts[tree.lineno] : starts[(tree.end_lineno or 0) + 1]] in known:
                    return Node("function", [Node("other"), Node("block")], tree.name)
                given = [n for n in ast.iter_child_nodes(tree.args) if isinstance(n, ast.arg)]
                parts = [Node("other", each(given)), block(tree.body), *each(tree.decorator_list)]
                return Node("function", parts, tree.name)
            case ast.ClassDef(bases=bases, body=body):
                members = block(body)
                for member in members.children:
                    if bases and member.kind == "function":
                        member.kind = "method"
                return Node("other", [members, *each(tree.decorator_list)])
            case ast.Module(body):
                return block(body)
            case ast.With(items, body):
                return Node("other", [*each(items), block(body)])
        return Node("other", each(ast.iter_child_nodes(tree)))

    return convert(tree)
