"""What code does, as a row of words that layout, comments, types and lint fixes leave alone.

A variable starts with ``$``, a member with ``.`` and a constant with ``=``. Any other word names a
kind of node, with its number of parts.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container

from donegate._code.syntax.nodes import DEFINITIONS, LITERALS, Node, Span

_SIGNS = {"name": "$", "member": "."}
# To set a member of these defines it. Another object's, such as `innerHTML`, has a meaning already.
_OWNERS = ("self", "cls", "this", "exports", "prototype")


def word_of(node: Node) -> str:
    if node.kind in _SIGNS:
        return _SIGNS[node.kind] + node.text
    if node.kind in LITERALS:
        return f"={node.kind} {node.text}"
    if node.kind == "assign":  # in an inner block, `a := 1` leaves the outer `a` as it is
        return f"assign {node.text} {node.value} {len(node.children)}"
    text = "" if node.kind in (*DEFINITIONS, "catch") else " ".join(node.text.split())
    return f"{node.kind} {text} {len(node.children)}"


def words_by_statement(root: Node, spans: Container[Span]) -> dict[Span, list[str]]:
    """Each word belongs to the innermost node around it that has one of these spans."""
    found = defaultdict(list)
    waiting = [(root, root.span)]
    while waiting:
        node, owner = waiting.pop()
        if node.kind != "block":  # which may have the span of its only statement
            owner = node.span if node.span in spans else owner
            found[owner].append(word_of(node))
        waiting += ((child, owner) for child in reversed(node.children))
    return found


def variables_of(node: Node) -> set[str]:
    """Those that this very node binds."""
    if node.kind in ("parameters", "closure_parameters"):  # without their defaults and types
        return {name for part in node.children for name in (part.children or [part])[0].names}
    if node.kind in ("comprehension", "parameter"):  # the latter may be Go's receiver
        return node.children[0].names
    if node.kind == "catch" and node.children[0].kind == "token":  # JavaScript's
        return {part.text for part in node.children if part.kind == "name"}
    if node.kind == "tuple_struct_pattern":  # Rust's Some(n). A variant has a capital
        return {name for part in node.children[1:] for name in part.names if name.islower()}
    return {name.rpartition(".")[2] for name in node.binds if name}


def members_of(node: Node) -> list[str]:
    """Those that this very node defines."""
    if node.kind.endswith(("field_declaration", "field_definition", "enum_variant")):
        return [first.text for first in node.children[:1]]
    return [p.text for p in node.alters if p.kind == "member" and p.children[0].word in _OWNERS]


def without_idle_code(root: Node, *, is_python: bool) -> Node:
    """Without docstrings, and a function's variables that are never used or only returned."""
    uses = _uses_of_variables(root, is_python=is_python) if root.kind == "function" else {}

    def effects(statement: Node) -> list[Node]:
        match statement:
            case Node("string" | "constant") if is_python:  # in Rust it is the block's value
                return []
            case Node("import", name) if uses.get(name) == 0:
                return []
            case Node("assign", "", [Node("name", name), value]) if uses.get(name) == 0:
                return [value.replacing(statement)] if value.find("call", "await", "yield") else []
        return [statement]

    def tidied(node: Node) -> Node:
        if node.kind != "block":
            return node
        match steps := [kept for statement in node.children for kept in effects(statement)]:
            case [*_, Node("assign", "", [Node("name", text) as name, value]), last]:
                if uses.get(text) == 1 and last in (name, Node("jump", "return", [name])):
                    steps[-2:] = [last.having([value]) if last.children else value.replacing(last)]
        return node.having(steps)

    return root.rewritten(tidied)


def _uses_of_variables(function: Node, *, is_python: bool) -> dict[str, int]:
    """For each that it declares or imports, how often else it is mentioned."""
    # Python's `global x` is a token, and Rust's "{x}" a string.
    texts = (node.text for node in function.find("name", "import", "token"))
    formats = (node.text for node in function.find("string") if "{" in node.text)
    mentions = Counter(re.findall(r"[\w$]+", " ".join([*texts, *formats])))
    if "locals" in mentions:  # which hands on all of them
        return {}
    nodes = function.walk(lambda node: node.kind != "class")  # whose variables are members
    declared = (name for node in nodes if is_python or node.value == "local" for name in node.binds)
    return {name: mentions[name] - 1 for name in declared}
