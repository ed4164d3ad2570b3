"""Reading a file as the one syntax tree that ``nodes`` describes."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import decode_source
from itertools import pairwise
from typing import TYPE_CHECKING

import attrs

from donegate._code.syntax.from_python import PythonReader
from donegate._code.syntax.from_tree_sitter import TreeSitterReader
from donegate._code.syntax.grammars import KINDS
from donegate._code.syntax.nodes import Node, Tree, line_starts
from donegate._code.syntax.parsing import TooLarge, language_of, once_per_claim, parse, parse_python
from donegate._common.text import decode

if TYPE_CHECKING:
    from donegate._gate.context import Context

# A tree's users may recurse, with a few frames for each level, under Python's limit of 1,000.
# A long sum, a chain of ``and`` and a chain of ``else if`` are each one level.
DEEPEST = 150


def read_tree(
    path: str, content: bytes, context: Context | None = None, *, other: bytes = b""
) -> Tree:
    """Raises ``Unreadable``. JSON and JSON Lines are read as the Python that they are.

    A function that stands just so in ``other``, another version of the file, is left empty.
    What tree-sitter cannot parse is an ``unread`` node.
    """

    def read() -> Tree:
        with suppress(RecursionError):
            if not _is_deep((tree := _read(path, content, context)).root):
                return tree
        raise TooLarge(f"{path} is nested too deeply to read: over {DEEPEST} levels")

    tree = once_per_claim(context, (Tree, path, content), read)
    return _without_functions_of(other, tree) if other else tree


def _read(path: str, content: bytes, context: Context | None) -> Tree:
    if path.endswith((".py", ".pyi")):
        module, text = parse_python(path, content, context), decode_source(content)
    elif path.endswith((".json", ".jsonl")):
        module = parse_python(path, text := decode(content))
    else:
        parsed = parse(path, content, context, partly=True)
        reader = TreeSitterReader(path, KINDS[language_of(path)])
        root = reader.one(parsed)
        root = root if root.kind == "block" else Node("block", "", [root])
        comments = [reader.comments[start] for start in sorted(reader.comments)]
        return Tree(path, decode(content).encode(errors="replace"), root, comments)
    source = text.encode(errors="replace")
    return Tree(path, source, PythonReader(path, source, line_starts(source)).block(module.body))


def _without_functions_of(other: bytes, tree: Tree) -> Tree:
    """A function stands in the other version too if each of its lines does, before the next."""
    known = [line.decode("utf-8-sig", "replace") for line in other.splitlines()]
    steps = {*pairwise(known), *((line, None) for line in known)}

    def emptied(node: Node) -> Node:
        if node.kind == "function":
            lines = tree.lines_of(Node("lines").at(node.head, node.end)).split("\n")
            if steps.issuperset(pairwise([*lines, None])):
                return node.having([node.children[0], Node("parameters"), Node("block")])
        return node.having(map(emptied, node.children)) if node.children else node

    return attrs.evolve(tree, root=emptied(tree.root))


def _is_deep(root: Node) -> bool:
    level = [root]
    for _ in range(DEEPEST):
        level = [child for node in level for child in node.children]
    return bool(level)
