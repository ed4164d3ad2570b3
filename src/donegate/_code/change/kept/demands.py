"""Test code without what demands nothing, and with one spelling for a framework's words.

More kinds of node come of it. ``test`` and ``suite`` have a function's children, and their
``value`` is the expression that gives the title. ``outer`` follows an assignment to a variable of
an outer block.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import attrs

from donegate._code.syntax.nodes import Node, Tree, callable_of, literal
from donegate._code.syntax.parsing import language_of

_ONE_VALUE = re.compile(r"self\.assert(?:True|False|Is(?:Not)?None)|assert(?:\.ok)?")
_TWO_VALUES = re.compile(
    r"self\.assert(?:(?:Not|Dict|List|Set|Count)?Equals?|(?:Not)?(?:In|IsInstance)|Is(?:Not)?"
    r"|(?:Greater|Less)(?:Equal)?)|assert\.(?=[a-z])(?i:(?:not)?(?:deep)?(?:strict)?equal)"
    r"|assert_(?:eq|ne)"
)
_UNITTEST = {  # what follows "assert" in a method's name, and the operator that it stands for
    **{"Equal": "==", "Equals": "==", "NotEqual": "!=", "In": "in", "NotIn": "not in"},
    **{"Is": "is", "IsNot": "is not", "IsNone": "is", "IsNotNone": "is not"},
    **{"Greater": "Gt", "GreaterEqual": "GtE", "Less": "Lt", "LessEqual": "LtE"},
}
_PROSE = {"parametrize": "ids", "param": "id", "skipif": "reason", "xfail": "reason"}
_TESTS = ("test", "it", "specify", "xit", "xtest", "fit")
_SUITES = ("describe", "suite", "context", "xdescribe", "fdescribe")
_HOOKS = ("before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll", "extend")
_WAITERS = ("waitFor", "mock", "doMock")
_GO_REPORTS = ("Error", "Errorf", "Fatal", "Fatalf", "Log", "Logf")  # their arguments are prose
_GO_HELPER = Node("call", "", [Node("member", "Helper", [Node("name", "t")])])


def demands_of(tree: Tree) -> Node:
    rules = {"python": _python, "go": _go, "rust": _without_message}
    root = tree.root.rewritten(rules.get(language_of(tree.path), _javascript))
    if not tree.path.endswith(".py"):
        root = root.rewritten(_with_outer_assignments)
    return _with_go_comments(root, tree.comments) if tree.path.endswith(".go") else root


def _with_outer_assignments(block: Node) -> Node:
    """A declaration in the place of one would hide its value from the checks further out."""
    if block.kind != "block":
        return block
    declared, steps = set[str](), []
    for step in block.children:
        steps.append(step)
        if step.kind == "assign" and step.value:
            declared |= step.binds
        elif step.kind == "assign" and step.binds - declared:
            steps.append(Node("outer").at(*step.span))
    return block.having(steps)


def _without_message(call: Node) -> Node:
    """A framework's own assertion, less the words that explain a failure."""
    name = ".".join(call.chain) if call.kind == "call" else ""
    needed = 1 if _ONE_VALUE.fullmatch(name) else 2 if _TWO_VALUES.fullmatch(name) else 0
    extra = call.children[needed + 1 :] if needed else ()
    is_prose = extra and (extra[0].kind in ("string", "template") or extra[0].text == "msg")
    return call.having(call.children[: needed + 1]) if is_prose else call


def _python(node: Node) -> Node:
    if node.kind == "block":
        return node.having(part for each in node.children for part in _python_statement(each))
    return _plain_assert(_pytest_call(_without_message(node))) if node.kind == "call" else node


def _python_statement(node: Node) -> Iterator[Node]:
    match node:
        case Node("string" | "constant") if ">>>" not in node.text:
            pass
        case Node("import", _, [Node("string", "__future__"), _]):
            pass
        case Node("choice", _, [Node("branch", _, [asked, _])]) if asked in _NEVER_IN_TESTS:
            pass
        case Node("assert", _, [Node("operation", "and", parts)]):
            yield from (node.having([part]) for part in parts)
        case _:
            yield node


_NEVER_IN_TESTS = (
    Node("name", "TYPE_CHECKING"),
    Node("operation", "==", [Node("name", "__name__"), literal("__main__")]),
)


def _plain_assert(call: Node) -> Node:
    """``self.assertEqual(a, b)`` is ``assert a == b``."""
    match call:
        case Node("call", _, [Node("member", method, [Node("name", "self")]), *values]):
            check = method.removeprefix("assert") if method.startswith("assert") else ""
            if check.endswith("None"):
                values.append(literal(None))
            if check in _UNITTEST and len(values) == 2:
                return Node("assert", "", [Node("operation", _UNITTEST[check], values)])
            if check == "False":
                values = [Node("unary", "not", values)]
            if check in ("True", "False") and len(values) == 1:
                return Node("assert", "", values)
    return call


def _pytest_call(call: Node) -> Node:
    callee, *given = call.children
    given = [a for a in given if (a.kind, a.text) != ("keyword", _PROSE.get(callee.word))]
    unnamed = [argument for argument in given if argument.kind != "keyword"]
    if callee.word == "usefixtures":
        given = [Node("name", a.text) if a.kind == "string" else a for a in given]
    if callee.word == "parametrize" and len(unnamed) == 2:
        given[:2] = _table(*unnamed)
    if callee.chain == ["pytest", "param"] and given == unnamed:
        return given[0] if len(given) == 1 else Node("list", "Tuple", given)
    return call.having([callee, *given])


def _table(names: Node, rows: Node) -> list[Node]:
    """The arguments of ``parametrize``, whichever brackets a linter prefers."""
    if names.kind == "string" and "," in names.text.strip(", "):
        names = Node("list", "", [literal(name.strip()) for name in names.text.split(",")])
    is_spread = names.kind == "list"  # only then is a row not itself an argument
    if rows.kind == "list" and rows.text in ("List", "Tuple"):
        cells = (
            attrs.evolve(r, text="") if is_spread and r.kind == "list" else r for r in rows.children
        )
        rows = Node("list", "List", cells)
    return [attrs.evolve(names, text="") if is_spread else names, rows]


def _javascript(node: Node) -> Node:
    if node.kind == "block":
        return node.having(step for step in node.children if step != literal("use strict"))
    if node.kind != "call":
        return node
    callee, *given = node.children
    chain = callee.chain or [""]
    if chain == ["t", "test"] and given[1:]:
        return _test(Node("name", "test"), given)
    if chain[0] in _TESTS + _SUITES and chain[-1] not in _HOOKS:
        is_titled = bool(given) and given[0].kind in ("string", "template")
        if given[1:] or (is_titled and chain[-1] == "todo"):
            return _test(callee, given)
    if chain[-1] in _HOOKS + _WAITERS:  # these wait for a callback, so `async` changes nothing
        return node.having([callee, *map(_without_marks, given)])
    return _without_message(node)


def _without_marks(node: Node) -> Node:
    is_function = node.kind == "function"
    return node.having([Node("decorators"), *node.children[1:]]) if is_function else node


def _test(callee: Node, given: list[Node]) -> Node:
    """``it.skip("title", options, () => {})``, with its modifiers and options as decorators."""
    title, *rest = given
    root, *modifiers = callee.chain
    modifiers += {"x": ["skip"], "f": ["only"]}.get(root[0], [])
    marks = [Node("name", modifier) for modifier in modifiers]
    for call in callee.walk(lambda node: node.kind in ("call", "member")):
        if call.kind == "call":
            marks.append(Node("call", "", [Node("name", call.chain[-1]), *call.children[1:]]))
    function = next((node for node in rest if node.kind == "function"), None)
    for option in rest:
        is_deadline = option.kind in ("constant", "number") and option.text[0].isdigit()
        if option is not function and not is_deadline:
            marks += option.children if option.kind == "list" else [option]
    marks = [mark for mark in marks if mark.children[:1] != (literal("timeout"),)]
    _, parameters, body = function.children if function else (None, Node(""), Node("block"))
    test = callable_of("suite" if root in _SUITES else "test", "", marks, parameters.children, body)
    return attrs.evolve(test, value=title)


def _go(node: Node) -> Node:
    match node:
        case Node("block"):
            return node.having(step for step in node.children if step != _GO_HELPER)
        case Node("call", _, [Node("member", word, [Node("name", "t" | "b")]) as callee, *given]):
            if word in _GO_REPORTS:
                return node.having([attrs.evolve(callee, text="Log" if "Log" in word else "Error")])
            if word == "Run" and given and given[0].kind == "string":
                return node.having([callee, *given[1:]])
    return node


def _with_go_comments(root: Node, comments: Sequence[Node]) -> Node:
    """Go reads some comments: directives, and what an example must print."""

    def with_output(item: Node) -> Node:
        if item.kind != "function" or not item.text.startswith("Example"):
            return item
        *head, body = item.children
        said: list[Node] = []
        for comment in (c for c in comments if item.start < c.start < item.end):
            if said or "output:" in comment.text.lower():
                said.append(Node("output", comment.text.removeprefix("//").strip()))
        return item.having([*head, body.having([*body.children, *said])])

    directives = (attrs.evolve(c, kind="directive") for c in comments if c.text.startswith("//go:"))
    return root.having([*directives, *map(with_output, root.children)])
