"""One spelling for code that linters rewrite without changing what it does.

The result has the same kinds of node, and what is rewritten keeps its span.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import attrs

from donegate._code.syntax.nodes import LITERALS, Node, literal
from donegate._code.syntax.tree import read_tree

# Each line is some code, and what it becomes. A, B and C stand for any node, BODY for any block.
_PYTHON = """
A == None -> A is None
A != None -> A is not None
not A in B -> A not in B
not A is B -> A is not B
A in B.keys() -> A in B
A not in B.keys() -> A not in B
for A in B.keys(): BODY -> for A in B: BODY
dict() -> {}
list() -> []
tuple() -> ()
list(A for B in C) -> [A for B in C]
set(A for B in C) -> {A for B in C}
set([A for B in C]) -> {A for B in C}
range(0, A) -> range(A)
open(A, "r") -> open(A)
typing.cast(A, B) -> B
IOError -> OSError
EnvironmentError -> OSError
A = A + 1 -> A += 1
return None -> return
"""
_WITH_BRACES = """
A = A + B -> A += B
A = A - B -> A -= B
"""
_JAVASCRIPT = """
typeof A == B -> typeof A === B
typeof A != B -> typeof A !== B
Math.pow(A, B) -> A ** B
new Array() -> []
return undefined -> return
"""
_GO = """
A += 1 -> A++
A -= 1 -> A--
A == true -> A
A == false -> !A
A[B:len(A)] -> A[B:]
var A string = B -> A := B
var A bool = B -> A := B
for A, _ := range B { BODY } -> for A := range B { BODY }
strings.Replace(A, B, C, -1) -> strings.ReplaceAll(A, B, C)
time.Now().Sub(A) -> time.Since(A)
ioutil.ReadAll -> io.ReadAll
ioutil.ReadFile -> os.ReadFile
ioutil.WriteFile -> os.WriteFile
"""
_RUST = """
|A| B(A) -> B
A == true -> A
A == false -> !A
A.len() == 0 -> A.is_empty()
A.len() != 0 -> !A.is_empty()
A.len() > 0 -> !A.is_empty()
if A { true } else { false } -> A
std::mem::replace(&mut A, None) -> A.take()
"""
_TABLES = {  # by language: a file's suffix, what ends a statement, and the table
    "python": (".py", "", _PYTHON),
    "javascript": (".js", ";", _WITH_BRACES + _JAVASCRIPT),
    "typescript": (".js", ";", _WITH_BRACES + _JAVASCRIPT),
    "go": (".go", "\n", _WITH_BRACES + _GO),
    "rust": (".rs", ";", _WITH_BRACES + _RUST),
}
_HOLES = {Node("name", name) for name in "ABC"} | {Node("block", "", [Node("name", "BODY")])}
_RETURN = Node("jump", "return")
_BUILT_IN_ERRORS = r"(?:Type|Range|Syntax|Reference|Eval|URI|Aggregate)?Error"  # need no `new`
_FORMATS = r"format|e?print(?:ln)?|write(?:ln)?|panic"  # Rust's macros whose first text is one


def respelt(root: Node, language: str) -> Node:
    table = _table(language)
    own_rule = {"python": _python, "go": _go, "rust": _rust}.get(language, _javascript)

    def respell(node: Node) -> Node:
        new = own_rule(_in_any_language(node, language)) if node.children else node
        for pattern, replacement in table.get((new.kind, new.text), ()):
            holes: dict[Node, Node] = {}
            if _fits(pattern, new, holes):
                new = respell(_filled(replacement, holes))
                break
        return node if new is node else new.replacing(node)

    return root.rewritten(respell)


@cache
def _table(language: str) -> dict[tuple[str, str], list[list[Node]]]:
    """The patterns with their replacements, by the kind and text of a pattern."""
    suffix, end, lines = _TABLES.get(language, ("", "", ""))
    table = defaultdict(list)
    for line in filter(None, lines.splitlines()):
        sides = (read_tree(f"a{suffix}", (side + end).encode()) for side in line.split(" -> "))
        rule = [side.root.children[0] for side in sides]
        table[rule[0].kind, rule[0].text].append(rule)
    return table


def _fits(pattern: Node, node: Node, holes: dict[Node, Node]) -> bool:
    if pattern in _HOLES:
        return holes.setdefault(pattern, node) == node
    is_alike = (pattern.kind, pattern.text) == (node.kind, node.text)
    if pattern.kind == "assign":  # to declare a variable anew is not to change it
        is_alike = is_alike and pattern.value == node.value
    if not is_alike or len(pattern.children) != len(node.children):
        return False
    return all(_fits(*pair, holes) for pair in zip(pattern.children, node.children, strict=True))


def _filled(pattern: Node, holes: dict[Node, Node]) -> Node:
    parts = [_filled(part, holes) for part in pattern.children]
    return holes.get(pattern) or Node(pattern.kind, pattern.text, parts, pattern.value)


def _in_any_language(node: Node, language: str) -> Node:
    match node:
        case Node("operation", "==" | "!=" | "===" | "!==", [left, right]):
            if left.kind in LITERALS and right.kind not in LITERALS:
                return node.having([right, left])
        case Node("choice", ""):
            return _collapsed(node)
        case Node("block") if language != "rust":  # where an `else` is needed for its value
            return node.having(part for step in node.children for part in _without_else(step))
        case Node("function", _, [*head, body]) if body.children[-1:] == (_RETURN,):
            return node.having([*head, body.having(body.children[:-1])])
    return node


def _collapsed(choice: Node) -> Node:
    """An ``if`` that is all of an ``else``, or all of another ``if``, joins that one."""
    match choice.children:
        case [*branches, Node("block", _, [Node("choice", "", more)])]:
            return choice.having([*branches, *more])
        case [Node("branch", _, [outer, Node("block", _, [Node("choice", "", [inner])])])]:
            condition, *rest = inner.children
            both = [*_conjuncts(outer), *_conjuncts(condition)]
            return choice.having([inner.having([Node("operation", "and", both), *rest])])
    return choice


def _conjuncts(node: Node) -> Sequence[Node]:
    return node.children if (node.kind, node.text) == ("operation", "and") else [node]


def _without_else(statement: Node) -> Iterator[Node]:
    """After a branch that ends in a jump, the others are statements of their own."""
    if (statement.kind, statement.text) != ("choice", ""):
        yield statement
        return
    for n, arm in enumerate(statement.children):
        if arm.kind != "branch":
            yield from arm.children
        elif _leaves(arm.children[1]):
            yield statement.having([arm])
        else:
            yield statement.having(statement.children[n:])
            return


def _leaves(body: Node) -> bool:
    return body.kind == "block" and any(s.kind in ("jump", "raise") for s in body.children[-1:])


def _python(node: Node) -> Node:
    match node:
        case Node("operation", "%", [Node("string", text), given]):
            values = given.children if (given.kind, given.text) == ("list", "Tuple") else [given]
            if len(values) == 1 and values[0] is not given:  # `% (a,)` takes a tuple, `% a` not
                return node
            return _f_string(re.split(r"%([sr])", text), values) or node
        case Node("call", _, [Node("member", "format", [Node("string", text)]), *values]):
            return _f_string(re.split(r"\{(?:!(r))?\}", text), values) or node
        case Node("class", name):
            old = Node("call", "", [Node("name", word) for word in ("super", name, "self")])
            return node.rewritten(lambda n: n.having(n.children[:1]) if n == old else n)
    return node


def _f_string(pieces: list[str], values: Sequence[Node]) -> Node | None:
    """``pieces`` are the fixed texts, and between each two an "r" if a value is given as a repr."""
    texts, conversions = pieces[::2], pieces[1::2]
    if len(conversions) != len(values) or re.search("[%{}]", "".join(texts)):
        return None
    parts = [literal(texts[0])]
    for value, conversion, text in zip(values, conversions, texts[1:], strict=True):
        how = [Node("token", str(ord("r") if conversion == "r" else -1)), Node("token", "None")]
        parts += [Node("FormattedValue", "", [value, *how]), literal(text)]
    return Node("template", "", [part for part in parts if part != literal("")])


def _javascript(node: Node) -> Node:
    match node:
        case Node("block"):
            return node.having(step for step in node.children if step != literal("use strict"))
        case Node("jsx_element", _, parts):  # a comment leaves empty braces
            return node.having(p for p in parts if p.kind != "jsx_expression" or p.children)
        case Node("list", "object", parts) | Node(
            "object_pattern", _, parts
        ):  # {a} is short for {a: a}
            return node.having(
                Node("pair", "", [literal(p.text), p]) if p.kind == "name" else p for p in parts
            )
        case Node("index", _, [owner, Node("string", key)]) if key.isidentifier():
            return Node("member", key, [owner])
        case Node("catch", _, [token, Node("name", error), body]) if error not in body.names:
            return node.having([token, body])
        case Node("call", "new", [callee, *_]) if re.fullmatch(_BUILT_IN_ERRORS, callee.word):
            return attrs.evolve(node, text="")
    return node


def _go(node: Node) -> Node:
    match node.children[-2:] if node.kind == "block" else ():
        case [
            Node("choice", "", [Node("branch", _, [asked, Node("block", _, [yes])])]) as choice,
            Node("jump", "return", [Node("constant", "false")]) as no,
        ] if yes == no.having([Node("constant", "true")]):
            return node.having([*node.children[:-2], no.having([asked]).replacing(choice)])
    return node


def _rust(node: Node) -> Node:
    match node:
        case Node("function", _, [*head, body]) if (plain := _without_return(body)) != body:
            return node.having([*head, respelt(plain, "rust")])
        case Node("pair", _, [Node("string", key), Node("name", name) as value]) if key == name:
            return value
        case Node("generic_type", _, [name, given]):  # the tree has no lifetimes
            return name if all(part.kind == "token" for part in given.children) else node
        case Node("call", "!", [macro, *_]) if re.fullmatch(_FORMATS, macro.word):
            return _with_arguments(node)
        case Node("call", "", [callee, *given]) if callee.word != "drop":  # a needless borrow
            plain_ones = (a.children[0] if (a.kind, a.text) == ("unary", "&") else a for a in given)
            return node.having([callee, *plain_ones])
    return node


def _without_return(last: Node) -> Node:
    """The code with which a Rust function ends needs no ``return``."""
    match last:
        case Node("jump", "return", [value]):
            return value.replacing(last)
        case Node("block", _, [*steps, final]):
            return last.having([*steps, _without_return(final)])
        case Node("branch", _, [condition, body, *rest]):
            return last.having([condition, _without_return(body), *rest])
        case Node("choice", _, arms):
            return last.having(map(_without_return, arms))
    return last


def _with_arguments(call: Node) -> Node:
    """``format!("{a}")`` is ``format!("{}", a)``."""
    at = next((n for n, part in enumerate(call.children) if part.kind == "string"), 0)
    text, given = call.children[at].text, iter(call.children[at + 1 :])
    field = r"\{([^\W\d]\w*|)(?=[:}])"
    if "{{" in text or not any(names := re.findall(field, text)):
        return call
    values = [Node("name", name) if name else next(given, Node("")) for name in names]
    return call.having([*call.children[:at], literal(re.sub(field, "{", text)), *values, *given])
