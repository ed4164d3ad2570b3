"""Python source as nodes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

import attrs

from donegate._code.change.kept.nodes import Node, callable_of, imported, without_message
from donegate._code.syntax.parsing import parse_python

_NO_DEMAND = ("ctx", "annotation", "returns", "type_comment", "kind")
_PROSE = {"parametrize": "ids", "param": "id", "skipif": "reason", "xfail": "reason"}


def read_python(path: str, source: bytes | str) -> Node:
    return _Reader(path).block(parse_python(path, source).body)


def _table(names: Node, rows: Node) -> list[Node]:
    """The arguments of ``parametrize``, whichever brackets a linter prefers."""
    if names.kind == "string" and "," in names.text.strip(", "):
        names = Node("list", "", [Node("string", n.strip()) for n in names.text.split(",")])
    if names.kind == "list":
        names = attrs.evolve(names, text="")
    if rows.kind == "list" and rows.text in ("List", "Tuple"):
        is_spread = names.kind == "list"  # only then is a row not itself an argument
        cells = (
            attrs.evolve(r, text="") if is_spread and r.kind == "list" else r for r in rows.children
        )
        rows = Node("list", "List", cells)
    return [names, rows]


@attrs.frozen
class _Reader:
    path: str

    def block(self, statements: Iterable[ast.stmt]) -> Node:
        found = []
        for statement in statements:
            first = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
            lines = (first - 1, statement.end_lineno or first)
            found += [attrs.evolve(node, lines=lines) for node in self._statement(statement)]
        return Node("block", "", found)

    def _statement(self, node: ast.stmt) -> Iterator[Node]:
        match node:
            case ast.Import():
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield imported(alias.asname or module, module.replace(".", "/"))
            case ast.ImportFrom(module=module) if module != "__future__":
                folder = self.path.split("/")[: -node.level] if node.level else []
                source = "/".join([*folder, *filter(None, (module or "").split("."))])
                yield from (imported(a.asname or a.name, source, a.name) for a in node.names)
            case ast.Expr(value=ast.Constant(value=value)) if ">>>" not in str(value):
                pass
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()]), orelse=[]):
                if "'__main__'" not in ast.dump(node.test):
                    yield self._node(node)
            case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
                pass
            case ast.Assert(ast.BoolOp(ast.And(), parts)):
                yield from (self._node(ast.Assert(part)) for part in parts)
            case ast.Pass() | ast.ImportFrom():
                pass
            case _:
                yield self._node(node)

    def _all(self, nodes: Iterable[ast.AST | None]) -> list[Node]:
        return [self._node(node) for node in nodes if node]

    def _node(self, node: ast.AST) -> Node:
        match node:
            case ast.Name(id=name) | ast.arg(arg=name):
                return Node("name", name)
            case ast.Constant(value=str(value)):
                return Node("string", value)
            case ast.Constant(value=value):
                return Node("constant", hex(value) if type(value) is int else repr(value))
            case ast.Attribute():
                return Node("member", node.attr, self._all([node.value]))
            case ast.Subscript():
                return Node("index", "", self._all([node.value, node.slice]))
            case ast.Call():
                return self._call(node)
            case ast.keyword():
                return Node("keyword", node.arg or "", self._all([node.value]))
            case ast.Expr():
                return self._node(node.value)
            case ast.Assert():
                return Node("assert", "", self._all([node.test]))
            case ast.List() | ast.Tuple() | ast.Set():
                return Node("list", type(node).__name__, self._all(node.elts))
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return Node("list", "Dict", [Node("pair", "", self._all(p)) for p in pairs])
            case ast.Assign(targets=[ast.Name(id="_")]):
                return self._node(node.value)
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                return Node("assign", "", self._all([target, node.value]))
            case ast.NamedExpr(target=target):
                return Node("assign", "", self._all([target, node.value]))
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                given = self._all([getattr(node, "value", None)])
                return Node("assign", "", [Node("targets", "", self._all(targets)), *given])
            case ast.AugAssign():
                return Node("assign", type(node.op).__name__, self._all([node.target, node.value]))
            case ast.withitem(optional_vars=ast.expr() as target):
                return Node("assign", "", self._all([target, node.context_expr]))
            case ast.Return() | ast.Break() | ast.Continue():
                return Node("jump", type(node).__name__, self._all([getattr(node, "value", None)]))
            case ast.For():
                head = [Node("assign", "", self._all([node.target])), self._node(node.iter)]
                return Node("loop", "", [*head, self.block(node.body), self.block(node.orelse)])
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                marks = self._all(node.decorator_list)
                marks += [Node("async")] * isinstance(node, ast.AsyncFunctionDef)
                plain = node.args.args
                rest = self._node(ast.arguments(**{**vars(node.args), "args": []}))
                parameters = [*self._all(plain), rest]
                return callable_of("function", node.name, marks, parameters, self.block(node.body))
            case ast.ClassDef():
                marks, bases = self._all(node.decorator_list), self._all(node.bases + node.keywords)
                bases = [base for base in bases if base != Node("name", "object")]
                return callable_of("class", node.name, marks, bases, self.block(node.body))
        fields = [(name, v) for name, v in ast.iter_fields(node) if name not in _NO_DEMAND]
        return Node(type(node).__name__, "", [self._field(name, v) for name, v in fields])

    def _call(self, node: ast.Call) -> Node:
        callee, *arguments = self._all([node.func, *node.args, *node.keywords])
        name = "".join(callee.chain[-1:])
        arguments = [a for a in arguments if (a.kind, a.text) != ("keyword", _PROSE.get(name))]
        if name == "usefixtures":
            arguments = [Node("name", a.text) if a.kind == "string" else a for a in arguments]
        if name == "parametrize" and len(node.args) == 2:
            arguments[:2] = _table(*arguments[:2])
        if callee.chain == ["pytest", "param"] and len(arguments) == len(node.args):
            return arguments[0] if len(arguments) == 1 else Node("list", "Tuple", arguments)
        return Node("call", "", [callee, *without_message(callee.chain, arguments)])

    def _field(self, name: str, value: object) -> Node:
        if isinstance(value, ast.AST):
            return self._node(value)
        if not isinstance(value, list):
            return Node(name, repr(value))
        if name in ("body", "orelse", "finalbody"):
            return self.block(value)
        return Node(name, "", [self._field(name, item) for item in value])
