"""Tests that stand in documentation, as nodes."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator

import attrs

from donegate._code.change.kept.braces import read_braces
from donegate._code.change.kept.nodes import Node, callable_of
from donegate._code.change.kept.python import read_python
from donegate._code.syntax.parsing import Unreadable, parse, parse_python, text_of, walk


def read_docstrings(path: str, source: bytes) -> Node:
    """The doctests of a module that is otherwise code under test."""
    tests = []
    for owner in ast.walk(parse_python(path, source)):
        if isinstance(owner, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            text = ast.get_docstring(owner, clean=False) or ""
            if ">>>" in text:
                name = getattr(owner, "name", posixpath.basename(path).removesuffix(".py"))
                tests.append(read_doctest(path, text, name, owner.body[0].lineno - 1))
    return Node("block", "", tests)


def read_doctest(path: str, text: str, name: str, line: int = 0) -> Node:
    import doctest

    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError as error:
        raise Unreadable(f"{path} does not parse: {error}") from error
    steps: list[Node] = []
    for example in examples:
        try:
            code = read_python(path, example.source).children
        except Unreadable:  # it may show a syntax error
            code = (Node("string", example.source),)
        wanted = Node("string", f"{example.want}{example.options or ''}")
        steps += [Node("assert", "", [*code, wanted])] if wanted.text else code
    test = callable_of("test", "", [], [], Node("block", "", steps))
    return attrs.evolve(test, title=(name,), lines=(line, line + text.count("\n") + 1))


def rust_doctests(path: str, source: bytes) -> Iterator[Node]:
    """The fenced examples in doc comments that ``cargo test`` runs."""
    fence: tuple[int, set[str]] | None = None
    code: list[str] = []
    for parsed in walk(parse(path, source, partly=True)):
        if not (parsed.type.endswith("_comment") and parsed.child_by_field_name("doc")):
            continue
        lines = text_of(parsed.child_by_field_name("doc")).splitlines()
        for row, line in enumerate(map(str.strip, lines), parsed.start_point.row):
            if not line.startswith("```"):
                code.append(line.removeprefix("# ") if line != "#" else "")
            elif fence is None:
                fence, code = (row, set(re.findall(r"\w+", line)) - {"rust"}), []
            else:
                (first, tags), fence = fence, None
                if all(re.match("should_panic|no_run|compile_fail|edition", tag) for tag in tags):
                    marks = [Node("name", tag) for tag in sorted(tags)]
                    test = callable_of("test", "", marks, [], _rust_example(path, code))
                    yield attrs.evolve(test, lines=(first, row + 1), title=("(doc)",))


def _rust_example(path: str, code: list[str]) -> Node:
    source = "\n".join(["fn main() {", *code, "}"])
    if parse(path, source, partly=True).has_error:
        return Node("string", "\n".join(code))
    return read_braces(path, source).children[0].children[2]
