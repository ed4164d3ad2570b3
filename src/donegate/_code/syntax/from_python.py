"""Python's ``ast`` as nodes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

import attrs

from donegate._code.syntax import nodes
from donegate._code.syntax.nodes import Form, Node, Span, callable_of, imported, literal

# For each plain kind of node: our kind, its text, and the fields that hold its children.
_SHAPES = {
    "Subscript": ("index", "", "value slice"),
    "Call": ("call", "", "func args keywords"),
    "List": ("list", "List", "elts"),
    "Tuple": ("list", "Tuple", "elts"),
    "Set": ("list", "Set", "elts"),
    "MatchSequence": ("list", "patterns", "patterns"),
    "Starred": ("spread", "", "value"),
    "AnnAssign": ("assign", "", "target value"),
    "NamedExpr": ("assign", "", "target value"),
    "Return": ("jump", "return", "value"),
    "Break": ("jump", "break", ""),
    "Continue": ("jump", "continue", ""),
    "While": ("while", "", "test body orelse"),
    "Try": ("try", "", "body handlers orelse finalbody"),
    "TryStar": ("try", "*", "body handlers orelse finalbody"),
    "Assert": ("assert", "", "test"),
    "Raise": ("raise", "", "exc cause"),
    "Await": ("await", "", "value"),
    "Yield": ("yield", "", "value"),
    "YieldFrom": ("yield", "from", "value"),
}
_OPERATORS = {
    **{"Eq": "==", "NotEq": "!=", "Is": "is", "IsNot": "is not", "In": "in", "NotIn": "not in"},
    **{"Add": "+", "Sub": "-", "Mod": "%", "And": "and", "Or": "or", "Not": "not"},
}
_BLOCKS = ("body", "orelse", "finalbody")
_HINTS = ("ctx", "annotation", "returns", "type_comment", "kind", "type_params")


def _sign(operator: ast.AST) -> str:
    return _OPERATORS.get(type(operator).__name__, type(operator).__name__)


@attrs.frozen
class PythonReader:
    path: str
    source: bytes
    starts: list[int]  # the offset of each line

    def block(self, statements: list[ast.stmt], form: Form | None = Form.BLOCK) -> Node:
        if not statements:
            return Node("block")
        found = [node.at(*self._span(s)) for s in statements for node in self._statement(s)]
        start, end = self._span(statements[0])[0], self._span(statements[-1])[1]
        return Node("block", "", found, form, start, end)

    def _span(self, tree: Any) -> Span:
        line = [*getattr(tree, "decorator_list", ()), tree][0].lineno
        end = self.starts[tree.end_lineno - 1] + tree.end_col_offset
        return self.starts[line - 1] + tree.col_offset, end

    def _statement(self, tree: ast.stmt) -> Iterator[Node]:
        match tree:
            case ast.Import(names):
                for alias in names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield imported(alias.asname or module, module.replace(".", "/"))
            case ast.ImportFrom(relative, names, level):
                folder = self.path.split("/")[:-level] if level else []
                module = "/".join([*folder, *filter(None, (relative or "").split("."))])
                yield from (imported(a.asname or a.name, module, a.name) for a in names)
            case ast.Pass():
                pass
            case _:
                yield self._node(tree)

    def _all(self, *trees: ast.AST | None) -> list[Node]:
        return [self._node(tree) for tree in trees if tree]

    def _node(self, tree: Any) -> Node:
        node = self._leaf(tree) or self._shaped(tree) or self._expression(tree)
        node = node or self._compound(tree) or self._generic(tree)
        return node.at(*self._span(tree)) if hasattr(tree, "lineno") and not node.end else node

    def _leaf(self, tree: ast.AST) -> Node | None:
        match tree:
            case ast.Name(name) if name in nodes.WORDS and not self.path.endswith(".py"):
                return literal(nodes.WORDS[name])  # JSON
            case ast.Name(name) | ast.arg(name):
                return Node("name", name)
            case ast.Constant(bytes(data)):
                return Node("constant", repr(data), value=data.decode("latin-1"))
            case ast.Constant(value) | ast.MatchSingleton(value):
                return literal(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return literal(-number)
            case ast.JoinedStr([ast.Constant(value)]):
                return literal(value)
        return None

    def _shaped(self, tree: ast.AST) -> Node | None:
        if type(tree).__name__ not in _SHAPES:
            return None
        kind, text, fields = _SHAPES[type(tree).__name__]
        children = []
        for field in fields.split():
            value = getattr(tree, field)
            if field in _BLOCKS:
                children.append(self.block(value))
            else:
                children += self._all(*value) if isinstance(value, list) else self._all(value)
        return Node(kind, text, children)

    def _expression(self, tree: ast.AST) -> Node | None:
        match tree:
            case ast.Attribute(owner, name):
                return Node("member", name, self._all(owner))
            case ast.Expr(inner) | ast.MatchValue(inner) | ast.withitem(inner, None):
                return self._node(inner)
            case ast.keyword(name, value):
                return Node("keyword", name or "", self._all(value))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                rows = (Node("pair" if k else "spread", "", self._all(k, v)) for k, v in pairs)
                return Node("list", "Dict", rows)
            case ast.JoinedStr(parts):
                return Node("template", "", self._all(*parts))
            case ast.UnaryOp(operator, operand):
                return Node("unary", _sign(operator), self._all(operand))
            case ast.BoolOp(join, operands):
                return Node("operation", _sign(join), self._all(*operands))
            case ast.Compare(left, signs, others):
                return Node("operation", " ".join(map(_sign, signs)), self._all(left, *others))
            case ast.BinOp():
                return self._operation(tree)
            case ast.IfExp(test, chosen, other):
                branch = Node("branch", "", self._all(test, chosen))
                return Node("choice", "", [branch, self._node(other)])
            case ast.Lambda(parameters, body):
                return Node("lambda", "", [*self._parameters(parameters), self._node(body)])
        return None

    def _operation(self, last: ast.BinOp) -> Node:
        chain = [last]
        while isinstance(left := chain[-1].left, ast.BinOp):
            if not nodes.continues(_sign(last.op), _sign(left.op)):
                break
            chain.append(left)
        chain.reverse()
        operands = self._all(chain[0].left, *(step.right for step in chain))
        return nodes.operation([_sign(step.op) for step in chain], operands)

    def _compound(self, tree: ast.AST) -> Node | None:
        match tree:
            case ast.Assign([ast.Name("_")], value):
                return self._node(value)
            case ast.Assign([target], value) | ast.withitem(value, ast.expr() as target):
                return Node("assign", "", self._all(target, value))
            case ast.Assign(targets) | ast.Delete(targets):
                given = self._all(getattr(tree, "value", None))
                return Node("assign", "", [Node("targets", "", self._all(*targets)), *given])
            case ast.AugAssign(target, operator, value):
                return Node("assign", _sign(operator), self._all(target, value))
            case ast.For(target, rows, body, rest):
                head = [Node("assign", "", self._all(target)), self._node(rows)]
                return Node("loop", "", [*head, self.block(body), self.block(rest)])
            case ast.With(items, body) | ast.AsyncWith(items, body):
                parts = [Node("items", "", self._all(*items)), self.block(body)]
                return Node("with", type(tree).__name__, parts)
            case ast.ExceptHandler(error, name, body):
                block = self.block(body)
                return Node(
                    "catch", name if name in block.names else "", [*self._all(error), block]
                )
            case ast.If():
                return self._choice(tree)
            case ast.Match(subject, cases):
                return Node("choice", "match", [self._arm(subject, case) for case in cases])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return self._definition(tree)
        return None

    def _choice(self, first: ast.If) -> Node:
        branches: list[Node] = []
        rest: list[ast.stmt] = [first]
        while len(rest) == 1 and isinstance(step := rest[0], ast.If):
            branches.append(Node("branch", "", [self._node(step.test), self.block(step.body)]))
            rest = step.orelse
        return Node("choice", "", [*branches, self.block(rest)] if rest else branches)

    def _arm(self, subject: ast.expr, case: ast.match_case) -> Node:
        options = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        arm = nodes.arm(self._node(subject), self._all(*options), self.block(case.body))
        return arm.having([*arm.children, *self._all(case.guard)])

    def _definition(self, tree: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> Node:
        marks = self._all(*tree.decorator_list)
        if isinstance(tree, ast.ClassDef):
            bases = self._all(*tree.bases, *tree.keywords)
            given = [base for base in bases if base != Node("name", "object")]
            node = callable_of("class", tree.name, marks, given, self.block(tree.body, form=None))
        else:
            if isinstance(tree, ast.AsyncFunctionDef):
                marks.append(Node("token", "async"))
            parameters = self._parameters(tree.args)
            node = callable_of("function", tree.name, marks, parameters, self.block(tree.body))
            if tree.returns:
                node.value = [self.source[slice(*self._span(tree.returns))].decode()]
        node.children[0].at(self._span(tree)[0], self.starts[tree.lineno - 1] + tree.col_offset)
        return node

    def _parameters(self, given: ast.arguments) -> Iterator[Node]:
        """In their order, with a token for a bare ``/`` or ``*``."""
        plain, keywords = [*given.posonlyargs, *given.args], given.kwonlyargs
        defaults = [*[None] * (len(plain) - len(given.defaults)), *given.defaults]
        for number, (name, default) in enumerate(zip(plain, defaults, strict=True), 1):
            yield self._parameter(name, default)
            if number == len(given.posonlyargs):
                yield Node("token", "/")
        if given.vararg:
            yield Node("spread", "*", self._all(given.vararg))
        elif keywords:
            yield Node("token", "*")
        yield from map(self._parameter, keywords, given.kw_defaults)
        if given.kwarg:
            yield Node("spread", "**", self._all(given.kwarg))

    def _parameter(self, name: ast.arg, default: ast.expr | None) -> Node:
        return Node("default", "", self._all(name, default)) if default else self._node(name)

    def _generic(self, tree: ast.AST) -> Node:
        fields = [(name, value) for name, value in ast.iter_fields(tree) if name not in _HINTS]
        return Node(type(tree).__name__, "", [self._field(name, value) for name, value in fields])

    def _field(self, name: str, value: object) -> Node:
        if isinstance(value, ast.AST):
            return self._node(value)
        if not isinstance(value, list):
            return Node("token", repr(value))
        if name in _BLOCKS:
            return self.block(value)
        return Node(name, "", [self._field(name, item) for item in value])
