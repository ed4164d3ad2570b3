"""A file of tests, taken apart: tests, groups of them, definitions, and what else runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Literal

import attrs

from donegate._code.change.kept.braces import read_braces
from donegate._code.change.kept.doctests import read_docstrings, read_doctest, rust_doctests
from donegate._code.change.kept.growth import is_assertion
from donegate._code.change.kept.nodes import Node, callable_of
from donegate._code.change.kept.python import read_python
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._common.text import decode

# A hook is what a runner finds by its name, and applies to tests that never mention it.
Role = Literal["test", "group", "definition", "hook", "statement"]
_PYTHON_HOOK = re.compile(
    r"(?i:(?:async)?_?(?:set_?up|tear_?down).*)|pytest_?(?:mark|plugins)|pytest_generate_tests"
    r"|load_tests|__test__"
)
_METHOD_HOOK = re.compile(r"__\w+__|_?(?:assert|fail|failure|call|add|do)[A-Z_].*|run|fail|subTest")
_GO_HOOK = re.compile(r"init|TestMain|(?:Setup|TearDown|Before|After)(?:Test|Suite|SubTest)")
_GO_TEST = re.compile(r"(?:Test|Example|Fuzz|Benchmark)(?![a-z])")
_DEEPEST = 150
_SPREADS = ("spread_element", "Starred")
_ONE_BY_ONE = frozenset(
    "items values keys entries enumerate iter into_iter sorted list tuple product vec Object"
    " itertools".split()
)


@attrs.define(eq=False, slots=False)
class Unit:
    path: str
    node: Node
    role: Role
    source: list[str]  # the whole file's lines
    parent: Unit | None = None
    members: list[Unit] = attrs.Factory(list)

    @cached_property
    def scopes(self) -> list[Unit]:
        """The groups around it, from the innermost to the file."""
        return [self.parent, *self.parent.scopes] if self.parent else []

    @property
    def file(self) -> Unit:
        return self.scopes[-1] if self.scopes else self

    @cached_property
    def titles(self) -> tuple[str, ...]:
        own = self.node.title or tuple(sorted(self.node.binds))
        return (*self.parent.titles, *own) if self.parent else ()

    @property
    def label(self) -> str:
        return " > ".join(title.strip() for title in self.titles if re.search(r"\w", title))

    @property
    def text(self) -> str:
        return "\n".join(self.source[slice(*self.node.lines)])

    @cached_property
    def words(self) -> set[str]:
        return self.node.words

    @cached_property
    def tables(self) -> set[int]:
        """The ``id`` of each list in it whose elements are cases, so that one more demands more."""
        return {id(table) for table in _tables(self.node)}

    @cached_property
    def columns(self) -> set[str]:
        """The fields that the cases in its tables name."""
        tables = (node for node in self.node.walk() if id(node) in self.tables)
        rows = (
            row.children[-1] if row.kind == "pair" and row.children else row
            for t in tables
            for row in t.children
        )
        cells = (cell for row in rows for cell in row.walk(lambda node: node.kind != "pair"))
        return {key.text for cell in cells if cell.kind == "pair" for key in cell.children[:1]}

    @cached_property
    def definitions(self) -> dict[str, list[Unit]]:
        found: dict[str, list[Unit]] = {}
        for member in self.members:
            for name in member.node.binds:
                same = found.setdefault(name, [])
                same += [member] * all(other.node != member.node for other in same)
        return found

    def find(self, name: str) -> list[Unit]:
        """What gives a name its meaning here, within the file."""
        scopes = (scope.definitions.get(name) for scope in [self, *self.scopes])
        return next(filter(None, scopes), [])

    def origin_of(self, name: str) -> str:
        """For a name that only an import binds: its module, and its name there."""
        match self.find(name):
            case [Unit(node=Node(kind="import", children=[module, original]))]:
                is_whole = original.text in ("import_clause", "namespace_import", "")
                return module.text if is_whole else f"{module.text}/{original.text}"
        return ""

    def below(self, *roles: Role) -> Iterator[Unit]:
        for member in self.members:
            yield from [member] * (member.role in roles)
            yield from member.below(*roles)

    def is_in(self, test_id: str, *, own: bool = False) -> bool:
        """Whether a runner's id may name this unit: by its ``own`` title, or with its groups'."""
        words = (re.findall(r"\w+", title) for title in (self.node.title if own else self.titles))
        waiting = iter(re.findall(r"\w+", test_id))
        return all(word in waiting for title in words for word in title)


@lru_cache(maxsize=64)
def outline(path: str, source: bytes, *, is_mixed: bool = False) -> Unit:
    """Of a file that ``is_mixed`` with code under test, only the tests. Raises ``Unreadable``."""
    text, language = decode(source), language_of(path)
    with suppress(RecursionError):
        if language == "python":
            body = read_docstrings(path, source) if is_mixed else read_python(path, source)
        elif language:
            body = read_braces(path, source)
        else:
            body = Node("block", "", [read_doctest(path, text, path.rpartition("/")[2])])
        if language == "rust":
            body = Node("block", "", [*body.children, *rust_doctests(path, source)])
        if is_mixed:
            body = Node("block", "", [n for n in body.children if _is_test_code(n, language)])
        if not _is_deep(body):
            return _unit(path, callable_of("suite", "", [], [], body), text.split("\n"), None)
    raise Unreadable(f"{path} is nested too deeply to compare")


def _is_deep(root: Node) -> bool:
    """Whether a comparison, which recurses, could run out of stack."""
    level = [root]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in node.children]
    return bool(level)


def _unit(path: str, node: Node, source: list[str], parent: Unit | None) -> Unit:
    role = _role(node, language_of(path), in_class=bool(parent and parent.parent))
    if role == "test" and node.kind == "function":
        node = attrs.evolve(node, kind="test", text="")  # its name is no part of what it demands
    unit = Unit(path, node, role, source, parent)
    if role == "group":
        unit.members = [_unit(path, child, source, unit) for child in node.children[2].children]
        if path.endswith(".py"):  # a later test of the same name takes the place of an earlier one
            last = {member.titles: member for member in unit.members}
            unit.members = [m for m in unit.members if m.role != "test" or last[m.titles] is m]
    return unit


def _role(node: Node, language: str, *, in_class: bool) -> Role:
    if node.kind in ("class", "suite"):
        return "group"
    marks = node.children[0] if node.kind == "function" else Node("")
    name = min(node.binds, default="").rpartition(".")[2]
    if name == "*" or (node.kind == "directive" and node.text.startswith("go:build")):
        return "hook"
    if language == "go" and _GO_HOOK.fullmatch(name):
        return "hook"
    if language == "python":
        is_autouse = any(part.text == "autouse" for part in marks.walk())
        if (
            is_autouse
            or _PYTHON_HOOK.fullmatch(name)
            or (in_class and _METHOD_HOOK.fullmatch(name))
        ):
            return "hook"
    if node.kind == "function":
        is_test = {
            "python": name.startswith("test") and "fixture" not in marks.words,
            "go": bool(_GO_TEST.match(name)),
            "rust": any("test" in word for word in marks.words) and "cfg" not in marks.words,
        }
        return "test" if is_test.get(language) else "definition"
    if name and not node.alters:
        return "definition"
    return "test" if any(part.kind == "test" for part in node.walk()) else "statement"


def _is_test_code(node: Node, language: str) -> bool:
    marks = [part for part in node.children if part.kind == "decorators"]
    is_marked = language == "rust" and any(
        "test" in mark.words and "not" not in mark.words for part in marks for mark in part.children
    )
    return is_marked or any(part.kind == "test" for part in node.walk())


def _tables(root: Node) -> Iterator[Node]:
    """Lists that tests go through one by one: where they stand, or by a name used for no more."""
    sources = [part for node in root.walk() for rows in _gone_through(node) for part in _bare(rows)]
    yield from (part for part in sources if part.kind == "list")
    looped = {id(part) for part in sources}
    names = {part.text for part in sources if part.kind == "name"}
    for block in (node for node in root.walk() if node.kind == "block"):
        for node in block.children:
            if node.kind == "assign" and node.children[1:] and node.binds & names:
                parts = list(block.walk())
                uses = {id(n) for n in parts if n == node.children[0]}
                if uses & looped and uses <= looped | {id(n) for p in parts for n in _visited(p)}:
                    yield from (part for part in _bare(node.children[1]) if part.kind == "list")


def _visited(node: Node) -> Iterator[Node]:
    """The uses of a table that say nothing about it as a whole."""
    if node.kind == "assign":
        yield node.children[0]
        rows = [
            row for value in node.children[1:] if value.kind == "list" for row in value.children
        ]
        yield from (row.children[-1] for row in rows if row.kind in _SPREADS)
    elif node.kind == "index" and node.children[-1].kind in ("name", "binary_expression"):
        yield node.children[0]
    elif node.kind == "loop":
        yield from _bare(node.children[1])
    elif node.kind == "call" and node.chain == ["len"]:
        yield node.children[-1]


def _gone_through(node: Node) -> Iterator[Node]:
    if node.kind == "list" and node.text in ("field_declaration_list", "export_clause"):
        yield node
    elif node.kind == "assign" and node.children[0].chain == ["module", "exports"]:
        yield from node.children[1:]
    elif node.kind == "loop" and _checks(node.children[2]):
        yield node.children[1]
    elif node.kind == "call":
        callee, *arguments = node.children
        keywords = [a for a in arguments if a.kind == "keyword"]
        match node.chain[-1:]:
            case ["parametrize" | "fixture"]:
                yield from (argument for argument in arguments[1:2] if argument not in keywords)
                yield from (
                    k.children[0] for k in keywords if k.text in ("argvalues", "params", "ids")
                )
            case ["each" | "for" | "expand"]:
                yield from arguments[:1]
            case ["forEach"] if callee.children and _checks(node):
                yield callee.children[0]
            case _ if callee.kind == "member" and arguments == [Node("name", "t")]:
                yield callee.children[0]  # Go's cases{...}.check(t)


def _checks(body: Node) -> bool:
    """Whether each turn of a loop is a check, not set-up. In Go, whatever gets ``t`` checks."""
    return any(is_assertion(n) or n.kind == "test" or n == Node("name", "t") for n in body.walk())


def _bare(rows: Node) -> Iterator[Node]:
    """What is left of an expression without the wrappers that pass on every element."""
    if rows.kind in ("composite_literal", "reference_expression"):
        yield from _bare(rows.children[-1])
    elif rows.kind == "call" and _ONE_BY_ONE.intersection(rows.chain[-1:]):
        callee, *arguments = rows.children
        for part in arguments or callee.children[:1]:
            yield from _bare(part)
    elif rows.kind == "BinOp" and rows.children[1].kind == "Add":
        yield from (*_bare(rows.children[0]), *_bare(rows.children[2]))
    else:
        yield rows
        spread = (row for row in rows.children if row.kind in _SPREADS)
        yield from (part for row in spread for part in _bare(row.children[-1]))
