"""Whether two versions of test code say the same in other words.

Each is brought to one form, in which a name gives way to what it stands for: a helper to its body,
a constant or a variable to its value, and an import to its origin. The other variables get numbers.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain

import attrs

from donegate._code.change.kept.effects import own_names, parameters_in
from donegate._code.change.kept.outline import Unit
from donegate._code.syntax.canonical import respelt
from donegate._code.syntax.nodes import LITERALS, Node
from donegate._code.syntax.parsing import language_of

_RUNS_LATER = r"\b(?:async|yield|defer|recover)\b"  # such a body means something else in its caller
_MAY_FAIL = ("call", "await", "member", "index", "try_expression", "type_assertion_expression")
_MOST_ROWS = 30  # each costs a comparison, and the old case mostly comes first
_EAGER = "assert assign await call index jump keyword list loop member operation pair unary".split()


def says_the_same(old: Unit, then: Node, new: Unit, now: Node) -> bool:
    """``then`` and ``now`` are the units' code, respelt."""
    try:
        wanted = _form(old, then, new)
        return any(_form(new, code, old) == wanted for code in (now, *_cases(now)))
    except RecursionError:  # each of very many variables went into the next
        return False


def _cases(test: Node) -> Iterator[Node]:
    """A test with pytest's ``parametrize``, as it would be written for each of its first rows."""
    if test.kind != "test":
        return
    marks, parameters, body = test.children
    for mark in (m for m in marks.children if m.chain[-2:] == ["mark", "parametrize"]):
        match mark.children[1:]:
            case [Node("string", name), Node("list", "List", cells)]:
                names, rows = [name], [[cell] for cell in cells]
            case [Node("list", _, columns), Node("list", "List", table)]:
                names = [column.text for column in columns]
                rows = [list(row.children) for row in table if row.kind == "list"]
            case _:
                continue
        other_marks = marks.having(m for m in marks.children if m is not mark)
        others = parameters.having(p for p in parameters.children if p.text not in names)
        for values in rows[:_MOST_ROWS]:
            row = dict(zip(names, values, strict=False))
            if len(values) == len(names) and all(
                _may_stand_in(body, *cell) for cell in row.items()
            ):
                yield test.having([other_marks, others, _with(body, row)])


def _may_stand_in(body: Node, name: str, cell: Node) -> bool:
    """A cell is worked out once, as the file loads, and each use of it is the same object."""
    is_read_once = sum(node.text == name for node in body.find("name")) == 1
    is_plain = cell.kind in LITERALS or (is_read_once and not cell.find("call"))
    return is_plain and own_names(body).isdisjoint({name, *cell.names})


def _form(unit: Unit, code: Node, other: Unit) -> Node:
    bound, helpers = own_names(code), _helpers(unit, code, other)
    for _ in range(2 if helpers else 0):  # a helper may be given a function to call
        code = code.rewritten(lambda node: _inlined(node, unit, helpers))
    own = unit.variables | {name for name in code.names if "@" in name}
    writes = Counter(name for node in code.walk() for name in node.binds)
    reads = Counter(node.text for node in code.find("name")) - writes
    single = {name for name in own if reads[name] == writes[name] == 1}
    unread = own - reads.keys() - other.words  # one that stays may be read by a query or `eval`
    code = code.rewritten(lambda node: _folded(node, single, unread))
    meanings = {name: _meaning(name, unit) for name in code.names - bound}
    read = dict.fromkeys(n.text for n in code.find("name") if n.text in own and reads[n.text])
    meanings |= dict.fromkeys(unread, Node("name", "_"))
    meanings |= {name: Node("variable", str(number)) for number, name in enumerate(read)}
    return _with(code.rewritten(_by_convention), meanings).rewritten(_joined)


def _helpers(unit: Unit, code: Node, other: Unit) -> dict[str, Unit]:
    """The functions that it calls, and that the other version lacks or has otherwise."""
    private = unit.variables | parameters_in(code)
    return {
        name: found
        for name in code.names - own_names(code)
        if (found := _fixed(name, unit)) and found.node.kind == "function"
        # What a helper takes from outside is never its caller's variable of that name.
        if private.isdisjoint(found.node.names - found.variables - parameters_in(found.node))
        if found.node not in (same.node for same in other.find(name))
    }


def _fixed(name: str, unit: Unit) -> Unit | None:
    """Its definition, unless other code in the file may give it another value."""
    return unit.definition(name) if unit.file.bindings[name] == 1 else None


def _inlined(call: Node, unit: Unit, helpers: Mapping[str, Unit]) -> Node:
    """The call of one of the helpers, or of a function that stands right there, as its body."""
    function, *given = call.children if call.kind == "call" else [Node("")]
    helper = helpers.get(function.text) if function.kind == "name" else None
    function = respelt(helper.node, language_of(unit.path)) if helper else function
    if function.kind != "function":
        return call
    marks, parameters, body = function.children
    names = [(p.children[0] if p.kind == "parameter" else p).word for p in parameters.children]
    is_by_place = all(names) and not any(value.kind in ("keyword", "spread") for value in given)
    is_decorated = marks.children and not unit.path.endswith(".go")  # there it is the result's type
    runs_later = re.search(_RUNS_LATER, unit.tree.text(function))
    if len(names) != len(given) or not is_by_place or is_decorated or runs_later:
        return call
    variables = helper.variables if helper else set()
    # No real name has an @, so the helper's variables stay apart from its caller's.
    meanings = {name: Node("name", f"{name}@{call.start}") for name in variables.union(names)}
    steps, assigned = [], own_names(body)
    for name, value in zip(names, given, strict=True):
        if value.kind in (*LITERALS, "name", "function") and name not in assigned:
            meanings[name] = value
        else:
            steps.append(Node("assign", "", [meanings[name], value]))
    return Node("inlined", "", [body.having([*steps, *_with(body, meanings).children])])


def _folded(node: Node, single: set[str], unread: set[str]) -> Node:
    """Without the variables that nothing reads, or only the next statement."""
    match node:
        case Node("inlined", _, [Node("block", _, [Node("jump", "return", [value])])]):
            return value
        case Node(kind) if kind != "block":
            return node
    steps: list[Node] = []
    for step in chain(*map(_spliced, node.children)):
        while steps and (name := _variable(steps[-1])) in single and _comes_first(steps[-1], step):
            step = _with(step, {name: steps.pop().children[1]})
        if _variable(step) not in unread:
            steps.append(step)
        elif step.find(*_MAY_FAIL):
            steps.append(step.children[1])
    return node.having(steps)


def _spliced(statement: Node) -> tuple[Node, ...]:
    is_plain = statement.kind == "inlined" and not statement.find("jump", "try_expression")
    return statement.children[0].children if is_plain else (statement,)


def _variable(statement: Node) -> str:
    match statement:
        case Node("assign", "", [Node("name", name), _]):
            return name
    return ""


def _comes_first(assignment: Node, statement: Node) -> bool:
    """Whether the statement always reads the variable, before any call that could change it."""
    target, value = assignment.children
    is_fixed = not value.find("name")
    parts = (p for p in _evaluated(statement) if p == target or (not is_fixed and p.find("call")))
    return next(parts, None) == target


def _evaluated(node: Node) -> Iterator[Node]:
    """The parts that run whenever it does, in that order."""
    if node.kind in ("choice", "branch") or node.text in ("and", "or", "??"):
        yield from chain(*map(_evaluated, node.children[:1]))
    elif node.kind in _EAGER:
        yield from chain(*map(_evaluated, node.children))
    yield node


def _by_convention(node: Node) -> Node:
    """Go's ``Must(Parse(text))`` is ``MustParse(text)``, and a trip through JSON makes a copy."""
    match node:
        case Node("call", _, [outer, Node("call", _, [inner, *given])]):
            if outer.word == "Must" and inner.word:
                return node.having([attrs.evolve(inner, text=f"Must{inner.word}"), *given])
            if (outer.chain, inner.chain) == (["JSON", "parse"], ["JSON", "stringify"]):
                return node.having([Node("name", "structuredClone"), *given])
    return node


def _meaning(name: str, unit: Unit) -> Node:
    """Of a name from outside. Any variable but a constant may have another value by now."""
    found = _fixed(name, unit)
    is_literal = found and _variable(found.node) and found.node.children[1].kind in LITERALS
    if found and is_literal and re.match(r"\s*(?:const |[A-Z_\d]+\b)", found.text):
        return found.node.children[1]
    return Node("origin", origin) if (origin := unit.origin_of(name)) else Node("name", name)


def _joined(node: Node) -> Node:
    """``shop.fee`` is the ``fee`` that is imported from ``shop``."""
    if node.kind == "member" and [child.kind for child in node.children] == ["origin"]:
        return Node("origin", f"{node.children[0].text}/{node.text}")
    return node


def _with(code: Node, meanings: Mapping[str, Node]) -> Node:
    return code.rewritten(lambda n: meanings.get(n.text, n) if n.kind == "name" else n)
