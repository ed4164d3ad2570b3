"""Reading a file as the one syntax tree that ``nodes`` describes."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import decode_source
from itertools import pairwise
from typing import TYPE_CHECKING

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
        try:
            tree = _read(path, content, context, other)
            if not _is_deep(tree.root):
                return tree
        except RecursionError:
            pass
        raise TooLarge(f"{path} is nested too deeply to read: over {DEEPEST} levels")

    return once_per_claim(context, (Tree, path, content, other), read)


def _read(path: str, content: bytes, context: Context | None, other: bytes) -> Tree:
    if path.endswith((".py", ".pyi")):
        module, text = parse_python(path, content, context), decode_source(content)
    elif path.endswith((".json", ".jsonl")):
        module = parse_python(path, text := decode(content))
    else:
        parsed, text = parse(path, content, context, partly=True), decode(content)
        reader = TreeSitterReader(path, KINDS[language_of(path)], _stands_in(text, other))
        root = reader.one(parsed)
        root = root if root.kind == "block" else Node("block", "", [root])
        comments = [reader.comments[start] for start in sorted(reader.comments)]
        return Tree(path, text.encode(errors="replace"), root, comments)
    source = text.encode(errors="replace")
    python = PythonReader(path, source, line_starts(source), _stands_in(text, other))
    return Tree(path, source, python.block(module.body))


def _stands_in(text: str, other: bytes) -> Callable[[int, int], bool]:
    """Whether a range of lines is in the other version too, each line with the next."""
    lines, known = text.split("\n"), decode(other).split("\n")
    steps = {*pairwise(known), *((line, None) for line in known)} if other else set()
    return lambda first, last: steps.issuperset(pairwise([*lines[first - 1 : last], None]))


def _is_deep(root: Node) -> bool:
    level = [root]
    for _ in range(DEEPEST):
        level = [child for node in level for child in node.children]
    return bool(level)
