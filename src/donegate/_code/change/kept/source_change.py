"""What the source did that a test may follow: a rename, a move, a parameter, a dictated value."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Literal

import attrs

from donegate._code.change.kept.effects import mutates, stands_in
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.renames import Renames, module_name, source_of
from donegate._code.syntax.nodes import LITERALS, Node, Tree, literal
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._code.syntax.tree import read_tree
from donegate._gate.context import Context

_Kind = Literal["name", "place", "argument", "value"]
_Undone = tuple[Node, _Kind, str, str]  # a node as it was; what differs, then and now
_NAMING = ("name", "member", "import", "keyword", "field_identifier")
_RECEIVERS = {"self", "cls"}
_FRAMEWORKS = ("assert", "expect", "require", "pytest", "t")  # their members are not the source's
# What is given a function's name as a text. Any other text is an input or an expectation.
_BY_NAME = "patch object setattr delattr getattr hasattr spyOn spy stub method mock doMock".split()


@attrs.frozen(order=True)
class Followed:
    """An edit of a test that only follows the source."""

    path: str
    test: str
    kind: _Kind
    old: str
    new: str


@attrs.define(slots=False)
class SourceChange:
    """Files are parsed only once a test has changed."""

    files: Mapping[str, tuple[bytes, bytes]] = attrs.Factory(dict)  # as they were, and are
    task: str = ""
    context: Context | None = None

    def undone(self, old: Unit, new: Unit) -> tuple[Node, set[Followed]]:
        """The new test as it would read with the old source, and what was undone in it."""
        found: set[Followed] = set()
        if not (self._renames.names or self._renames.moves or self._required or self._dictated):
            return new.node, found
        had = set(old.node.find(*LITERALS))
        calls = (call for call in new.node.find("call") if call.children[0].word in _BY_NAME)
        naming = {id(n) for user in (*calls, *new.node.find("import")) for n in user.find("string")}

        def undo(node: Node) -> Node:
            ways = [*self._old_names(node, old, new), *self._old_imports(node, old)]
            ways += self._old_calls(node)
            if node.kind in LITERALS and node not in had:
                ways += self._old_targets(node) if id(node) in naming else ()
                ways = [way for way in (*ways, *self._old_values(node)) if way[0] in had]
            if not ways:
                return node
            earlier, kind, was, now = ways[0]
            found.add(Followed(old.path, old.label, kind, was, now))
            return earlier

        return new.node.rewritten(undo), found

    def _old_names(self, node: Node, old: Unit, new: Unit) -> Iterator[_Undone]:
        now = node.text
        if node.kind not in _NAMING or not (was := self._renames.names.get(now)):
            return
        if node.kind in ("keyword", "field_identifier"):
            is_same = True
        elif node.kind == "member":
            is_same = node.chain[0] not in _FRAMEWORKS
        else:  # it must come from where the old name did
            is_same = all(found.node.kind == "import" for found in new.find(now)) and (
                new.origin_of(now).removesuffix(now) == old.origin_of(was).removesuffix(was)
            )
        if is_same:
            yield attrs.evolve(node, text=was), self._kind_of(now), was, now

    def _kind_of(self, new_name: str) -> _Kind:
        return "place" if new_name in self._renames.modules else "name"

    def _old_imports(self, node: Node, old: Unit) -> Iterator[_Undone]:
        """For a definition that is imported from its new module."""
        for was in old.node.find("import") if node.kind == "import" else ():
            if was != node and (was.text, was.children[1:]) == (node.text, node.children[1:]):
                (then, _), (now, name) = _origin(was), _origin(node)
                if self._renames.moves.get((now, name)) == then:
                    yield was, "place", name, name

    def _old_calls(self, node: Node) -> Iterator[_Undone]:
        name = node.children[0].word if node.kind == "call" else ""
        if (added := self._required.get(name)) and node.chain[0] not in _FRAMEWORKS:
            callee, *given = node.children
            unnamed = [a for n, a in enumerate(given) if a.kind != "keyword" and n not in added]
            named = [a for a in given if a.kind == "keyword" and a.text not in added.values()]
            if not any(_does_more(a) for a in given if a not in unnamed + named):
                yield node.having([callee, *unnamed, *named]), "argument", name, name

    def _old_targets(self, node: Node) -> Iterator[_Undone]:
        """For what is imported or patched, such as "shop.total"."""
        now = re.split(r"\W", node.text)[-1]
        if was := self._renames.names.get(now):
            yield literal(node.text.removesuffix(now) + was), self._kind_of(now), was, now
        for module, name in pairwise(re.findall(r"\w+", node.text)):
            if was := self._renames.moves.get((module, name)):
                text = was.join(re.split(whole_word(module), node.text))
                yield literal(text), "place", name, name

    def _old_values(self, node: Node) -> Iterator[_Undone]:
        for then, dictated in self._dictated:
            was, now = str(then.value), str(dictated.value)
            if node == dictated:
                yield then, "value", was, now
            elif node.kind == "string":  # "Hello" in "Hello Al", or 599 in "Fee: 599"
                pattern = re.escape(now) if dictated.kind == "string" else whole_word(now)
                yield literal(was.join(re.split(pattern, node.text))), "value", was, now

    @cached_property
    def _renames(self) -> Renames:
        return Renames(self._trees)

    @cached_property
    def _required(self) -> dict[str, dict[int, str]]:
        """The functions that no old call fits, with each new parameter's place and name."""
        found = {}
        for (tree, _), (then, now) in zip(self._trees, self._renames.definitions, strict=True):
            if language_of(tree.path) == "javascript":
                continue  # it requires no argument
            earlier, later = _signatures(then), _signatures(now)
            for name, nth in earlier.keys() & later.keys():
                had, has = earlier[name, nth], later[name, nth]
                added = {n: p for n, p in enumerate(has) if p not in had}
                is_required = all(
                    p.kind in ("name", "parameter") and not p.value for p in added.values()
                )
                if added and is_required and [p for p in has if p in had] == had:
                    found[name.rpartition(".")[2]] = {n: p.text for n, p in added.items()}
        return found

    @cached_property
    def _dictated(self) -> list[tuple[Node, Node]]:
        """Each literal that changed to a value in the task, in a line that kept its words."""
        pairs: set[tuple[Node, Node]] = set()
        for old, new in self._trees if self.task else ():
            then, now = _literals_by_line(old), _literals_by_line(new)
            for shape in then.keys() & now.keys():
                gone = [row for row in then[shape] if row not in now[shape]]
                added = [row for row in now[shape] if row not in then[shape]]
                for rows in zip(gone, added, strict=False):
                    pairs.update(zip(*rows, strict=True))
        return [(a, b) for a, b in pairs if a != b and a.kind == b.kind and _stands(b, self.task)]

    @cached_property
    def _trees(self) -> list[tuple[Tree, Tree]]:
        found = []
        for path, (old, new) in self.files.items():
            with suppress(Unreadable):
                then = read_tree(path, old, self.context, other=new)
                found.append((then, read_tree(path, new, self.context, other=old)))
        return found


def _origin(imported: Node) -> tuple[str, str]:
    """The last part of an import's module, and the name there."""
    module, name = (part.text for part in imported.children[:2])
    if "::" in module:  # Rust's path holds both
        module, _, name = module.replace("::", "/").rpartition("/")
    return module_name(module), imported.text if name == "import_clause" else name


def _signatures(definitions: list[Node]) -> dict[tuple[str, int], list[Node]]:
    """Each function's parameters. Methods of one name are told apart by their order."""
    found, seen = {}, Counter[str]()
    for function in (node for node in definitions if node.kind == "function"):
        seen[function.text] += 1
        given = (p for p in function.children[1].children if p.kind != "token")
        found[function.text, seen[function.text]] = [p for p in given if not p.names & _RECEIVERS]
    return found


def _does_more(argument: Node) -> bool:
    """Whether it does more than give a value."""
    is_altering = any(map(mutates, argument.find("call"))) or argument.find("assign", "spread")
    return bool(is_altering) or stands_in(argument)


def _literals_by_line(tree: Tree) -> dict[tuple[str, ...], dict[tuple[Node, ...], None]]:
    """The literals of each line, in order, under the other words of that line."""
    lines = defaultdict(list)
    for node in source_of(tree):
        if node.end and (node.word or node.kind in LITERALS):
            lines[tree.line(node.start)].append(node)
    found: dict[tuple[str, ...], dict[tuple[Node, ...], None]] = defaultdict(dict)
    for nodes in lines.values():
        found[tuple(node.word for node in nodes)][tuple(n for n in nodes if not n.word)] = None
    return found


def _stands(value: Node, task: str) -> bool:
    """Whether a number or a text stands in the task. A word such as True says too little."""
    text = str(value.value).strip()
    is_said = not isinstance(value.value, bool | None) and re.search(r"\w", text)
    return bool(is_said and re.search(whole_word(text), task))


def whole_word(text: str) -> str:
    """A pattern for the text where it is no part of a longer word or number."""
    return rf"(?<!\w)(?<!\d\.){re.escape(text)}(?:(?<!\w)|(?!\w|\.\d))"
