"""Syntax trees: ``ast`` for Python, and tree-sitter for JavaScript, TypeScript, Go and Rust."""

from __future__ import annotations

import ast
import posixpath
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

from donegate._code.syntax.newer_python import parse_there
from donegate._common.errors import DoneGateError, MissingExtra
from donegate._common.extras import needs_extra
from donegate._common.text import decode

if TYPE_CHECKING:
    from tree_sitter import Language, Node

    from donegate._gate.context import Context

T = TypeVar("T")
LARGEST_SOURCE = 4 << 20  # bytes
_LANGUAGES = {
    ".py": "python",
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], "javascript"),
    **dict.fromkeys([".ts", ".tsx", ".mts", ".cts"], "typescript"),
    ".go": "go",
    ".rs": "rust",
}


class Unreadable(DoneGateError):
    """A file has no syntax tree. The message names the file and says why."""


class BrokenSyntax(Unreadable):
    """The parser found an error. For the languages of tree-sitter, its grammar may only lag."""


class TooLarge(Unreadable):
    """The file is past a stated limit of size or depth."""


def language_of(path: str) -> str:
    """``python``, ``javascript``, ``typescript``, ``go``, ``rust``, or "" for any other file."""
    return _LANGUAGES.get(posixpath.splitext(path)[1], "")


def once_per_claim(context: Context | None, key: Hashable, read: Callable[[], T]) -> T:
    """What ``read`` gives or raises, kept under ``key`` for all verifiers of this claim."""
    known = context.once(_readings) if context else {}
    if key not in known:
        try:
            known[key] = read()
        except Unreadable as error:
            known[key] = error
    if isinstance(known[key], Unreadable):
        raise known[key]
    return cast("T", known[key])


def _readings(context: Context) -> dict[Hashable, Any]:
    return {}


def parse_python(path: str, source: bytes | str, context: Context | None = None) -> ast.Module:
    """Bytes are read as Python reads them, by their coding line. Raises ``Unreadable``.

    With a ``context`` the tree is shared, so leave it as it is, and syntax newer than our Python
    is read by the project's. Such a tree can be walked, but not compiled or unparsed.
    A long sum nests up to 3,000 levels deep: walk expressions without recursion.
    """
    _check_size(path, source)
    return once_per_claim(context, (path, source), lambda: _parse_python(path, source, context))


def _parse_python(path: str, source: bytes | str, context: Context | None) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for "\d" in the project's code
            return ast.parse(source)
    except (RecursionError, MemoryError):
        raise TooLarge(f"{path} is nested too deeply for Python's parser") from None
    except (SyntaxError, ValueError) as error:
        content = source if isinstance(source, bytes) else source.encode(errors="replace")
        there = parse_there(context, content) if context else ""
        if isinstance(there, str):
            why = (there or str(error)).replace("<unknown>, ", "")
            raise BrokenSyntax(f"{path} does not parse: {why}") from error
        return there


def parse(
    path: str, source: bytes | str, context: Context | None = None, *, partly: bool = False
) -> Node:
    """The root of a file in one of the other languages. Raises ``Unreadable``.

    With ``partly``, a syntax error is left in the tree, where ``holds_error`` finds it.
    Byte offsets count in UTF-8 text with Unix line endings: bytes are first decoded to that.
    """
    _check_size(path, source)
    language = language_of(path)
    if language in ("", "python"):
        raise Unreadable(f"{path} is in no language that donegate reads")
    try:
        grammar = grammar_of("tsx" if path.endswith(".tsx") else language)
    except MissingExtra as error:
        raise Unreadable(f"{path} cannot be read: {error}") from error
    from tree_sitter import Parser

    def read() -> Node:
        text = source if isinstance(source, str) else decode(source)
        return Parser(grammar).parse(text.encode(errors="replace")).root_node

    root = once_per_claim(context, (path, source), read)
    if root.has_error and not partly:
        raise _error_in(path, root)
    return root


def holds_error(node: Node) -> bool:
    """Whether the parser lost its way among this node's own children."""
    if not node.has_error:
        return False
    parts = [part for part in node.children if part.has_error]
    return not parts or any(part.is_error or part.is_missing for part in [node, *parts])


def has_errors(path: str, source: bytes, context: Context | None = None) -> bool:
    """Whether tree-sitter could read only a part of it."""
    return language_of(path) != "python" and parse(path, source, context, partly=True).has_error


def check_same_errors(path: str, old: bytes, new: bytes, context: Context | None = None) -> None:
    """Raises ``Unreadable`` if an edit added, changed or removed code that does not parse.

    A grammar lags behind its language, so valid code has such stretches too. While they stay as
    they are, the rest of the file can be compared.
    """
    if language_of(path) in ("", "python"):
        return
    roots = (parse(path, source, context, partly=True) for source in (new, old))
    now, then = ([n for n in walk(r) if holds_error(n)] if r.has_error else [] for r in roots)
    for own, other in ((now, then), (then, now)):
        extra = Counter(map(text_of, own)) - Counter(map(text_of, other))
        if extra:
            raise _error_in(path, next(node for node in own if text_of(node) in extra))


def _error_in(path: str, node: Node) -> Unreadable:
    first = next((part for part in walk(node) if part.is_error or part.is_missing), node)
    return BrokenSyntax(f"{path} does not parse: line {first.start_point.row + 1}")


@cache
def grammar_of(language: str) -> Language:
    """Raises ``MissingExtra``, with the install command."""
    package = "typescript" if language == "tsx" else language
    with needs_extra("syntax"):
        from tree_sitter import Language

        module = import_module(f"tree_sitter_{package}")
    load = getattr(module, f"language_{language}") if package == "typescript" else module.language
    return Language(load())


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the source."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _check_size(path: str, source: bytes | str) -> None:
    if len(source) > LARGEST_SOURCE:
        raise TooLarge(f"{path} is too large to read: over {LARGEST_SOURCE >> 20} MB")
