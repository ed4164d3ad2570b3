"""A file of tests, taken apart: tests, groups of them, definitions, and what else runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import attrs

from donegate._code.change.kept.demands import demands_of
from donegate._code.change.kept.doctests import docstring_tests, read_doctest, rust_doctests
from donegate._code.change.kept.tables import tables_in
from donegate._code.syntax.nodes import LITERALS, Node, Tree, callable_of, literal
from donegate._code.syntax.parsing import language_of
from donegate._code.syntax.tree import read_tree
from donegate._common.text import decode
from donegate._gate.context import Context

# A hook is what a runner finds by its name, and applies to tests that never mention it.
Role = Literal["test", "group", "definition", "hook", "statement"]
_PYTHON_HOOK = re.compile(
    r"(?i:(?:async)?_?(?:set_?up|tear_?down).*)|pytest_?(?:mark|plugins)|pytest_generate_tests"
    r"|load_tests|__test__"
)
_METHOD_HOOK = re.compile(r"__\w+__|_?(?:assert|fail|failure|call|add|do)[A-Z_].*|run|fail|subTest")
_GO_HOOK = re.compile(r"init|TestMain|(?:Setup|TearDown|Before|After)(?:Test|Suite|SubTest)")
_GO_TEST = re.compile(r"(?:Test|Example|Fuzz|Benchmark)(?![a-z])")


@attrs.define(eq=False, slots=False)
class Unit:
    tree: Tree  # of the whole file
    node: Node
    role: Role
    parent: Unit | None = None
    members: list[Unit] = attrs.Factory(list)

    @property
    def path(self) -> str:
        return self.tree.path

    @cached_property
    def scopes(self) -> list[Unit]:
        """The groups around it, from the innermost to the file."""
        return [self.parent, *self.parent.scopes] if self.parent else []

    @property
    def file(self) -> Unit:
        return self.scopes[-1] if self.scopes else self

    @cached_property
    def title(self) -> tuple[str, ...]:
        """The fixed parts of the name by which a runner knows it."""
        if self.node.kind in ("function", "class"):
            return (self.node.text.rpartition(".")[2],)
        heading = self.node.value if self.node.kind in ("test", "suite") else Node("")
        parts = heading.children if heading.kind == "template" else [heading]
        texts = (part.text for part in parts if part.kind == "string")
        return tuple(fixed for text in texts for fixed in re.split(r"%\S|\$[\w.]+", text))

    @cached_property
    def title_words(self) -> list[str]:
        return re.findall(r"\w+", " ".join(self.title))

    @cached_property
    def titles(self) -> tuple[str, ...]:
        own = self.title or tuple(sorted(self.node.binds))
        return (*self.parent.titles, *own) if self.parent else ()

    @property
    def label(self) -> str:
        return " > ".join(title.strip() for title in self.titles if re.search(r"\w", title))

    @property
    def text(self) -> str:
        return self.tree.lines_of(self.node)

    @cached_property
    def words(self) -> set[str]:
        return self.node.words

    @cached_property
    def values(self) -> set[Node]:
        """The literals that it has, those in its decorators aside."""
        return {n for n in self.node.walk(lambda n: n.kind != "decorators") if n.kind in LITERALS}

    @cached_property
    def tables(self) -> set[int]:
        """The ``id`` of each list in it whose elements are cases, so that one more demands more."""
        return {id(table) for table in tables_in(self.node)}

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
                if all(other.node != member.node for other in same):
                    same.append(member)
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
            if member.role in roles:
                yield member
            yield from member.below(*roles)

    def is_in(self, test_id: str, *, own: bool = False) -> bool:
        """Whether a runner's id may name this unit: by its ``own`` title, or with its groups'."""
        words = self.title_words if own else re.findall(r"\w+", " ".join(self.titles))
        waiting = iter(re.findall(r"\w+", test_id))
        return all(word in waiting for word in words)


def outline(
    path: str, source: bytes, context: Context | None = None, *, is_mixed: bool = False
) -> Unit:
    """Of a file that ``is_mixed`` with code under test, only the tests. Raises ``Unreadable``."""
    language = language_of(path)
    if not language:
        tree = Tree(path, decode(source).encode(), Node("block"))
        test = read_doctest(path, decode(source), path.rpartition("/")[2])
        parts = [test.at(0, len(tree.source))]
    elif is_mixed and language == "python":
        tree = read_tree(path, source, context)
        parts = list(docstring_tests(tree))
    else:
        tree = read_tree(path, source, context)
        parts = list(demands_of(tree).children)
        if is_mixed:
            parts = [part for part in parts if part.is_built_for_tests or part.find("test")]
        if language == "rust":
            parts += rust_doctests(tree)
    file = callable_of("suite", "", [], [], Node("block", "", parts))
    return _unit(tree, attrs.evolve(file, value=literal("")), None)


def _unit(tree: Tree, node: Node, parent: Unit | None) -> Unit:
    role = _role(node, language_of(tree.path), in_class=bool(parent and parent.parent))
    if role == "test" and node.kind == "function":  # its name is no part of what it demands
        node = attrs.evolve(node, kind="test", text="", value=literal(node.text.rpartition(".")[2]))
    unit = Unit(tree, node, role, parent)
    if role == "group":
        unit.members = [_unit(tree, child, unit) for child in node.children[2].children]
        if tree.path.endswith(".py"):  # a later test of the same name replaces an earlier one
            last = {member.titles: member for member in unit.members}
            unit.members = [m for m in unit.members if m.role != "test" or last[m.titles] is m]
    return unit


def _role(node: Node, language: str, *, in_class: bool) -> Role:
    if node.kind in ("class", "suite"):
        return "group"
    marks = node.children[0] if node.kind == "function" else Node("")
    name = min(node.binds, default="").rpartition(".")[2]
    is_for_all = name == "*" or (node.kind == "directive" and node.text.startswith("//go:build"))
    if is_for_all or _is_hook(name, marks, language, in_class=in_class):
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
    return "test" if node.find("test") else "statement"


def _is_hook(name: str, marks: Node, language: str, *, in_class: bool) -> bool:
    if language != "python":
        return language == "go" and bool(_GO_HOOK.fullmatch(name))
    is_named_so = _PYTHON_HOOK.fullmatch(name) or (in_class and _METHOD_HOOK.fullmatch(name))
    return bool(is_named_so) or any(part.text == "autouse" for part in marks.walk())
