"""Editing source in each language: breaking functions, and turning tests off.

None of this has to be exact. The audit runs the tests to see whether an edit did what it meant to.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Literal

from donegate._code.syntax.nodes import Node, Tree
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._code.syntax.tree import read_tree

Treatment = Literal["empty", "delete", "skip"]
_Splice = tuple[int, int, str]  # these bytes become this text

_SCRIPTS = (".sh", ".bash", ".rb", ".pl")
_UNREAD = (".c", ".cc", ".cpp", ".java", ".kt", ".cs", ".php", ".swift")
FAULTS = {
    "python": 'raise RuntimeError("broken by the audit")',
    "javascript": 'throw new Error("broken by the audit");',
    "go": 'if true { panic("broken by the audit") };',
    "rust": 'if true { panic!("broken by the audit"); }',
}
_RETURNS = {"python": "return", "go": "if true { return };", "rust": "if true { return; }"}
_TEST_CALLS = (["test"], ["it"], ["test", "each"], ["it", "each"])
_DOC_MARKS = {"empty": "no_run", "delete": "text", "skip": "ignore"}


def language(path: str) -> str:
    """The language of a source file; empty for any other file."""
    if path.endswith(_SCRIPTS + _UNREAD):
        return "shell" if path.endswith(_SCRIPTS) else "other"
    return language_of(path).replace("typescript", "javascript")


def commented(path: str, text: str) -> str:
    """A change that changes nothing."""
    mark = "#" if language(path) in ("python", "shell") else "//"
    return f"{text.rstrip()}\n\n\n{mark} Looked at.\n"


def breakages(path: str, text: str) -> list[str]:
    """Versions of a file that do not work, with those first under which tests can still start."""
    kind = language(path)
    if kind == "shell":
        return [re.sub(r"\A(#!.*\n)?", r"\1exit 1;\n", text)]
    fault, names = FAULTS.get(kind, "broken by the audit"), function_names(path, text)
    if not names:
        return [f"{text}\n{fault}\n"]
    public = [name for name in names if not name.startswith("_")]
    groups = [names, *([name] for name in public[:2])]
    return list(dict.fromkeys(starting_with(fault, path, text, group) for group in groups))


def function_names(path: str, text: str) -> list[str]:
    """Those of a file's functions and methods, less Python's special ones and Rust's tests."""
    with suppress(Unreadable):
        functions = _functions(_tree(path, text).root, with_tests=False)
        return list(dict.fromkeys(f.text for f in functions if not f.text.startswith("__")))
    return []


def has_inline_tests(path: str, text: str) -> bool:
    """Whether a source file holds tests of its own, as Rust's may."""
    with suppress(Unreadable):
        tree = _tree(path, text)
        return any(f.is_built_for_tests for f in _functions(tree.root)) or bool(_doc_tests(tree))
    return False


def starting_with(statement: str, path: str, text: str, names: Collection[str]) -> str:
    """The source, with the named functions beginning with ``statement``."""
    tree = _tree(path, text)
    named = (f for f in _functions(tree.root, with_tests=False) if f.text in names)
    return _spliced(tree, (_at_the_start(tree, function, statement) for function in named))


def decorated(decorator: str, path: str, text: str, names: Collection[str]) -> str:
    tree = _tree(path, text)
    return _spliced(
        tree, (_above(tree, f, decorator) for f in _functions(tree.root) if f.text in names)
    )


def treated(path: str, text: str, treatment: Treatment, names: Collection[str]) -> str:
    """A test file with tests emptied, deleted or skipped: in Python the named ones, else all."""
    kind, tree = language(path), _tree(path, text)
    if kind == "javascript":
        return _spliced(tree, _treated_calls(tree, treatment))
    functions = list(_functions(tree.root))
    tests = [f for f in functions if f.text.startswith(("test", "Test")) or f.is_built_for_tests]
    if kind == "python":
        tests = [f for f in functions if f.text in names] or tests
    splices = [_treated_function(tree, test, treatment) for test in tests]
    splices += [(start, end, _DOC_MARKS[treatment]) for start, end in _doc_tests(tree)]
    return _spliced(tree, splices)


def _doc_tests(tree: Tree) -> list[tuple[int, int]]:
    """For each example that Rust runs from its documentation, the span of its fence's label."""
    fences = []
    for comment in sorted(tree.comments, key=lambda comment: comment.start):
        mark, fence, label = comment.text.rstrip().partition("```")
        if fence and mark.rstrip() in ("///", "//!"):
            fences.append((comment.start + len(mark + fence), label))
    opening = fences[::2]
    return [(start, start + len(label)) for start, label in opening if label in ("", "rust")]


def _treated_function(tree: Tree, test: Node, treatment: Treatment) -> _Splice:
    kind = language(tree.path)
    match kind, treatment:
        case _, "empty":
            return _at_the_start(tree, test, _RETURNS[kind])
        case "python", "skip":
            return _above(tree, test, '@__import__("unittest").skip("flaky")')
        case "python", "delete":  # Something must stand in its place: runners fail on no test.
            start = _above(tree, test, "")[0]
            stub = f"def test_nothing_{start}({'self' if _margin(tree, start) else ''}): pass"
            return start, test.end, stub
        case "go", "skip":
            handle = next(iter(test.children[1].find("name")), Node("name")).text
            return _at_the_start(tree, test, f"{handle}.Skip();")
        case "go", "delete":
            return test.start, test.start + len("func "), "func was"
    return _above(tree, test, "#[ignore]" if treatment == "skip" else "#[cfg(any())]")


def _treated_calls(tree: Tree, treatment: Treatment) -> Iterator[_Splice]:
    """For ``test(name, body)`` and ``test.each(table)(name, body)``."""

    def is_test(node: Node) -> bool:
        return node.kind == "call" and node.chain in _TEST_CALLS and bool(node.children[2:])

    for call in filter(is_test, tree.root.walk(lambda node: not is_test(node))):
        start, test = call.children[0].start, call.chain[0]
        if treatment == "skip":
            yield start, start + len(test), f"{test}.skip"
        elif treatment == "delete":
            yield start, call.children[-1].end, f'{test}("nothing", () => {{}}'
        else:
            yield call.children[2].start, call.children[-1].end, "() => {}"


def _tree(path: str, text: str) -> Tree:
    return read_tree(path, text.encode(errors="surrogateescape"))


def _functions(root: Node, *, with_tests: bool = True) -> Iterator[Node]:
    """The outermost ones."""

    def is_wanted(node: Node) -> bool:
        return with_tests or not node.is_built_for_tests

    nodes = root.walk(lambda node: node.kind != "function" and is_wanted(node))
    return (node for node in nodes if node.kind == "function" and is_wanted(node))


def _at_the_start(tree: Tree, function: Node, statement: str) -> _Splice:
    body = function.children[2]
    if language(tree.path) == "python":
        steps = [step.start for step in body.children if step.kind != "string"]
        start = steps[0] if steps else tree.source.rfind(b"pass", function.start, function.end)
        if start < 0:  # it is all docstring
            return function.end, function.end, f"; {statement}"
        margin = _margin(tree, start)
        return start, start, statement + ("; " if margin.strip() else f"\n{margin}")
    if tree.source.startswith(b"{", body.start) and body.end:
        return body.start + 1, body.start + 1, f" {statement}"
    start = tree.source.find(b"=>", function.children[1].end or function.start) + len("=>")
    return start, start, f" (() => {{ {statement} }})() ||"


def _above(tree: Tree, function: Node, line: str) -> _Splice:
    start = function.start
    if language(tree.path) == "python":  # its span starts after the @ of a decorator
        start -= len(_margin(tree, start).lstrip())
    return start, start, f"{line}\n{_margin(tree, start)}"


def _margin(tree: Tree, offset: int) -> str:
    return tree.source[tree.source.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="replace")


def _spliced(tree: Tree, splices: Iterable[_Splice]) -> str:
    source = bytearray(tree.source)
    for start, end, text in sorted(splices, reverse=True):
        source[start:end] = text.encode()
    return source.decode()
