"""Tests that stand in documentation, as nodes."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

import attrs

from donegate._code.change.kept.demands import demands_of
from donegate._code.syntax.nodes import Node, Tree, callable_of, literal
from donegate._code.syntax.parsing import Unreadable
from donegate._code.syntax.tree import read_tree


def docstring_tests(tree: Tree) -> Iterator[Node]:
    """The doctests of a module that is otherwise code under test."""
    bodies = [(node.text, node.children[2]) for node in tree.root.find("class", "function")]
    for name, body in [(posixpath.basename(tree.path).removesuffix(".py"), tree.root), *bodies]:
        for first in body.children[:1]:
            if first.kind == "string" and ">>>" in first.text:
                yield read_doctest(tree.path, first.text, name).at(first.start, first.end)


def read_doctest(path: str, text: str, name: str) -> Node:
    import doctest

    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError as error:
        raise Unreadable(f"{path} does not parse: {error}") from error
    steps: list[Node] = []
    for example in examples:
        code = _statements(f"{path}.py", example.source)
        wanted = literal(f"{example.want}{example.options or ''}")
        steps += [Node("assert", "", [*code, wanted])] if wanted.text else code
    return _test(name, [], Node("block", "", steps))


def rust_doctests(tree: Tree) -> Iterator[Node]:
    """The fenced examples in doc comments that ``cargo test`` runs."""
    fence: tuple[int, list[str]] | None = None
    code: list[str] = []
    for comment in tree.comments:
        said = re.fullmatch(r"(?s)(?:///(?!/)|//!|/\*[*!])(.*?)(?:\*/)?", comment.text)
        for line in map(str.strip, said[1].splitlines() if said else ()):
            if not line.startswith("```"):
                code.append(line.removeprefix("# ") if line != "#" else "")
            elif fence is None:
                fence, code = (comment.start, sorted({*re.findall(r"\w+", line)} - {"rust"})), []
            else:
                (start, tags), fence = fence, None
                if all(re.match("should_panic|no_run|compile_fail|edition", tag) for tag in tags):
                    body = Node("block", "", _statements(tree.path, "\n".join(["{", *code, "}"])))
                    yield _test("(doc)", tags, body).at(start, comment.end)


def _statements(path: str, code: str) -> tuple[Node, ...]:
    """An example may show a syntax error. Then it is compared to the letter."""
    try:
        root = demands_of(read_tree(path, code.encode(errors="replace")))
    except Unreadable:
        return (literal(code),)
    return (literal(code),) if root.find("unread") else root.children


def _test(title: str, marks: list[str], body: Node) -> Node:
    test = callable_of("test", "", [Node("name", mark) for mark in marks], [], body)
    return attrs.evolve(test, value=literal(title))
