"""Splitting a function into branches: statements of which the last runs only if all do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

import attrs

from donegate._code.syntax.definitions import TOP_LEVEL, Function
from donegate._code.syntax.nodes import Form, Node

# A condition that the tests cannot meet on this machine.
ELSEWHERE = re.compile(
    r"sys\.(?:platform|version_info)|os\.name|platform\.\w+\(|TYPE_CHECKING|__main__"
    r"|(?:\[cfg|\bcfg!)\((?!feature\b)"  # a test command can turn a feature on
    r"|ImportError|ModuleNotFoundError|process\.platform|runtime\.GO|require\.main|meta\.main"
    r"|\b_?(?:IS_|is_)?(?:WIN(?:DOWS|32)?|PY\d+\w*|PYPY)\b|(?i:\bis_?windows\b)"
)
_NO_STATEMENTS = ("token", "label", "decorators", "inner_attribute_item", "unit_expression")
_COMMENT = r"(?:#(?!\[)|//).*"


@attrs.frozen(eq=False)
class Branch:
    """A block, or what remains of one after a statement that has blocks, as they may leave it.

    Each statement is a node around what the tree made of it. That of an empty block holds nothing,
    and is Python's ``pass`` or the closing brace.
    """

    form: Form
    statements: list[Node]
    opening: str = ""  # the words that lead into it, such as its condition
    is_elsewhere: bool = False  # it is for another system, or for a start by hand
    parent: Branch | None = None  # this one runs only if that one does
    is_flat: bool = True  # it has no blocks but expressions


def body_of(function: Function) -> Branch:
    """All of it, not yet split."""
    return Branch(function.body.value, _statements(function, function.body, even_if_empty=True))


def branches_of(function: Function) -> list[Branch]:
    """Each comes after its parent."""
    found: list[Branch] = []
    waiting = [body_of(function)]
    while waiting:
        block = waiting.pop()
        rest, first, inner = block, 0, []
        for end, statement in enumerate(block.statements, 1):
            own = _blocks_in(function, statement)
            inner += own
            is_flat = all(part.form is Form.EXPRESSION for part in own)
            if is_flat and end < len(block.statements):
                continue
            branch = attrs.evolve(rest, statements=block.statements[first:end], is_flat=is_flat)
            found.append(branch)
            waiting += (_below(branch, part, block) for part in inner)
            if own:  # a condition for another system may also leave the rest out
                after = Branch(block.form, [], f"after {own[0].opening}", own[0].is_elsewhere)
                rest, first, inner = _below(branch, after, block), end, []
    return found


def _below(parent: Branch, branch: Branch, block: Branch) -> Branch:
    is_elsewhere = branch.is_elsewhere or block.is_elsewhere
    return attrs.evolve(branch, parent=parent, is_elsewhere=is_elsewhere)


def _blocks_in(function: Function, statement: Node) -> list[Branch]:
    """The outermost ones, each with its opening: the source between it and the one before."""
    # The tree holds the subject of a switch once for each case.
    by_start = {block.statements[0].start: block for block in _outermost(function, statement)}
    blocks = [by_start[start] for start in sorted(by_start)]
    starts = [statement.start, *(block.statements[-1].end for block in blocks)]
    ends = [*sorted(by_start), statement.end]
    spans = zip(starts, ends, strict=True) if blocks else ()
    gaps = [re.sub(_COMMENT, "", function.tree.between(*span)).strip() for span in spans]
    found = []
    for n, block in enumerate(blocks):
        head, own = gaps[0].partition("\n")[0], gaps[n].rpartition("\n")[2].strip()
        conditions = [head, gaps[n]]
        if n and "else" in own:
            conditions.append(gaps[n - 1])
        if block.form is Form.EXPRESSION:  # Python's has its condition after it
            conditions.append(gaps[n + 1].partition("\n")[0])
        is_elsewhere = any(map(ELSEWHERE.search, conditions))
        found.append(Branch(block.form, block.statements, f"{head} {own}", is_elsewhere))
    return found


def _outermost(function: Function, node: Node) -> Iterator[Branch]:
    arm = _arm_of(node) if function.language not in ("go", "rust") else None
    for part in node.children:
        form = part.value if part.kind == "block" else None
        if form in (Form.BLOCK, Form.BARE):
            counts = form is Form.BLOCK and (function.language == "python" or _is_a_handler(node))
            if statements := _statements(function, part, even_if_empty=counts):
                yield Branch(form, statements)
        elif (form or part is arm) and _does_something(part):
            inside = part.children if form else [part]
            yield Branch(Form.EXPRESSION, [Node("statement", "", inside).at(*part.span)])
        elif _takes_marks(function, part):
            yield from _outermost(function, part)


def _does_something(arm: Node) -> bool:
    """One that is a plain value is not worth a test."""
    return any(node.kind == "call" or node.kind.startswith("jsx_") for node in arm.walk())


def _arm_of(node: Node) -> Node | None:
    """The expression in it that runs only under a condition, if there is one."""
    last = node.children[-1] if node.children else node
    if node.kind == "operation":  # as in {isOpen && <Dialog />}
        return last if last.kind.startswith("jsx_") else None
    if node.kind == "branch":
        last = node.children[1]
    is_arm = node.kind in ("branch", "choice", "lambda") and last.kind not in ("branch", "block")
    return last if is_arm else None


def _is_a_handler(node: Node) -> bool:
    """An empty one swallows an error."""
    return node.kind == "catch" or (node.kind == "branch" and "Err" in node.children[0].words)


def _takes_marks(function: Function, node: Node) -> bool:
    if node.kind == "function":
        return function.name != TOP_LEVEL
    if node.kind == "template":  # an f-string may not hold a mark's quotes
        return function.language != "python"
    is_static = node.kind == "assign" and node.value == "static"
    return not (is_static or node.kind == "const_block")  # Rust's compiler runs these


def _statements(function: Function, block: Node, *, even_if_empty: bool) -> list[Node]:
    steps = (step for step in block.children if step.kind not in _NO_STATEMENTS)
    found = [
        Node("statement", "", parts).at(*span) for span, parts in groupby(steps, lambda s: s.span)
    ]
    if function.language != "rust":  # docstrings and directives must stay first
        found = [s for s in found if s.children[0].kind != "string"] or found
    if found or not even_if_empty:
        return found
    start = block.start if function.language == "python" else block.end - 1
    return [Node("statement").at(start, block.end)]
