"""A file of tests, taken apart: tests, groups of them, definitions, and what else runs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import attrs

from donegate._code.change.kept.demands import demands_of
from donegate._code.change.kept.doctests import docstring_tests, read_doctest, rust_doctests
from donegate._code.change.kept.effects import parameters_in
from donegate._code.change.kept.tables import columns_in, tables_in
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


class Unit:
    """A file of tests, or a part of one. A group's parts are its ``members``."""

    def __init__(self, tree: Tree, node: Node, parent: Unit | None = None) -> None:
        self.tree, self.path, self.parent = tree, tree.path, parent
        self.scopes: list[Unit] = [parent, *parent.scopes] if parent else []  # the innermost first
        self.file: Unit = parent.file if parent else self
        self.role = _role(node, language_of(tree.path), in_class=len(self.scopes) > 1)
        self.title = _title(node)
        self.title_words = re.findall(r"\w+", " ".join(self.title))
        own = self.title or sorted(node.binds)
        self.titles: tuple[str, ...] = (*parent.titles, *own) if parent else ()
        if self.role == "test" and node.kind == "function":  # its name is no part of its demands
            node = attrs.evolve(node, kind="test", text="", value=literal(self.title[0]))
        self.node = node
        parts = node.children[2].children if self.role == "group" else ()
        self.members: list[Unit] = [Unit(tree, part, self) for part in parts]
        if tree.path.endswith(".py"):  # a later test of the same name replaces an earlier one
            last = {member.titles: member for member in self.members}
            self.members = [m for m in self.members if m.role != "test" or last[m.titles] is m]
        # What applies to a group's tests without their asking.
        self.unnamed: list[Unit] = [m for m in self.members if m.role in ("hook", "statement")]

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
    def mentions(self) -> set[str]:
        return self.words | {node.text for node in self.node.find(*LITERALS)}

    @cached_property
    def tables(self) -> set[int]:
        return set(map(id, tables_in(self.node)))

    @cached_property
    def columns(self) -> set[str]:
        return columns_in(node for node in self.node.walk() if id(node) in self.tables)

    @cached_property
    def assigned(self) -> set[str]:
        """The variables to which its code gives a value, parameters aside."""
        steps = [n for n in self.node.walk(lambda n: n.kind != "class") if n is not self.node]
        found = {name for step in steps if step.kind == "assign" for name in step.binds}
        return found - parameters_in(self.node)

    @cached_property
    def variables(self) -> set[str]:
        """Those of ``assigned`` that no other code can see."""
        if self.path.endswith(".py"):
            is_local = self.node.kind in ("test", "function") and not self.node.find("Global")
            return self.assigned if is_local else set()
        # One that it does not declare is the file's, the source's or a global.
        declared = {name for step in self.node.find("assign") if step.value for name in step.binds}
        is_go = self.path.endswith(".go")
        return {name for name in self.assigned & declared if is_go or not self.find(name)}

    @cached_property
    def definitions(self) -> dict[str, list[Unit]]:
        found: dict[str, list[Unit]] = {}
        for member in self.members:
            for name in member.node.binds:
                same = found.setdefault(name, [])
                if all(other.node != member.node for other in same):
                    same.append(member)
        return found

    @cached_property
    def bindings(self) -> Counter[str]:
        """How often its code gives each name a value, at any depth."""
        return Counter(name for node in self.node.walk() for name in node.binds)

    def find(self, name: str) -> list[Unit]:
        """What gives a name its meaning here, within the file."""
        scopes = (scope.definitions.get(name) for scope in [self, *self.scopes])
        return next(filter(None, scopes), [])

    def definition(self, name: str) -> Unit | None:
        """The one meaning of a variable. Python looks for none in a class."""
        found = (self.file if self.path.endswith(".py") else self).find(name)
        return found[0] if len(found) == 1 else None

    def origin_of(self, name: str) -> str:
        """For a name that only an import binds: its module, and its name there."""
        match self.definition(name):
            case Unit(node=Node("import", _, [module, original])):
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
        parts = [test.at(0, len(tree.source))] if source else []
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
    return Unit(tree, attrs.evolve(file, value=literal("")))


def _title(node: Node) -> tuple[str, ...]:
    """The fixed parts of the name by which a runner knows it."""
    if node.kind in ("function", "class"):
        return (node.text.rpartition(".")[2],)
    heading = node.value if node.kind in ("test", "suite") else Node("")
    parts = heading.children if heading.kind == "template" else [heading]
    texts = (part.text for part in parts if part.kind == "string")
    return tuple(fixed for text in texts for fixed in re.split(r"%\S|\$[\w.]+", text))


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
            "rust": any(
                "test" in w for m in marks.children if "cfg" not in m.words for w in m.words
            ),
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
