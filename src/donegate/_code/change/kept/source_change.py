"""What the source did that a test may follow: a rename, a move, a parameter, a dictated value."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise, product
from typing import Literal

import attrs

from donegate._code.change.kept.effects import mutates, stands_in
from donegate._code.change.kept.outline import Unit
from donegate._code.change.tested.functions import pair_off
from donegate._code.syntax.nodes import LITERALS, Node, Tree, literal
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._code.syntax.tree import read_tree
from donegate._code.syntax.words import members_of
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
        if not (self._renamed or self._moved or self._required or self._dictated):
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
        if node.kind not in _NAMING or not (was := self._renamed.get(now)):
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
        return "place" if new_name in self._renamed_modules else "name"

    def _old_imports(self, node: Node, old: Unit) -> Iterator[_Undone]:
        """For a definition that is imported from its new module."""
        for was in old.node.find("import") if node.kind == "import" else ():
            if was != node and (was.text, was.children[1:]) == (node.text, node.children[1:]):
                (then, _), (now, name) = _origin(was), _origin(node)
                if self._moved.get((now, name)) == then:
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
        if was := self._renamed.get(now):
            yield literal(node.text.removesuffix(now) + was), self._kind_of(now), was, now
        for module, name in pairwise(re.findall(r"\w+", node.text)):
            if was := self._moved.get((module, name)):
                yield (
                    literal(was.join(re.split(whole_word(module), node.text))),
                    "place",
                    name,
                    name,
                )

    def _old_values(self, node: Node) -> Iterator[_Undone]:
        for then, dictated in self._dictated:
            was, now = str(then.value), str(dictated.value)
            if node == dictated:
                yield then, "value", was, now
            elif node.kind == "string":  # "Hello" in "Hello Al", or 599 in "Fee: 599"
                pattern = re.escape(now) if dictated.kind == "string" else whole_word(now)
                yield literal(was.join(re.split(pattern, node.text))), "value", was, now

    @cached_property
    def _moved(self) -> dict[tuple[str, str], str]:
        """For each definition that left one file for another: by its module and name, the old."""
        left, arrived = dict[str, str](), list[tuple[str, str]]()
        for (tree, _), definitions in zip(self._trees, self._definitions, strict=True):
            then, now = ({_name(node) for node in side} for side in definitions)
            left |= dict.fromkeys(then - now, _module(tree.path))
            arrived += ((_module(tree.path), name) for name in now - then)
        moved = left.keys() - self._abandoned
        return {(module, name): left[name] for module, name in arrived if name in moved}

    @cached_property
    def _abandoned(self) -> set[str]:
        """The names that the source has stopped using. A test must not follow them to a copy."""
        return _words(then for then, _ in self._trees) - _words(now for _, now in self._trees)

    @cached_property
    def _renamed(self) -> dict[str, str]:
        """The old name for each new one. No changed file may still define the old."""
        old = {_name(node) for then, _ in self._definitions for node in then}
        new = {_name(node) for _, now in self._definitions for node in now}
        # The trees lack the functions that are unchanged, which may still set a field.
        texts = b" ".join(now for _, now in self.files.values())
        fields = {name.decode() for name in re.findall(rb"\b(?:self|this)\.(\w+)", texts)}
        found = dict(self._renamed_modules)
        for (then, now), is_data in product(self._definitions, (False, True)):
            gone = [n for n in then if _name(n) not in new and (n.kind == "data") == is_data]
            gone = [n for n in gone if not (is_data and n.text in fields)]
            added = [n for n in now if _name(n) not in old and (n.kind == "data") == is_data]
            found |= {_name(later): _name(earlier) for earlier, later in _pairs(gone, added)}
        uses = _words(now for _, now in self._trees)
        return {now: was for now, was in found.items() if now in uses or was not in self._abandoned}

    @cached_property
    def _renamed_modules(self) -> dict[str, str]:
        emptied = {_module(path) for path, (_, now) in self.files.items() if not now}
        moves = ((now, was) for (now, _), was in self._moved.items())
        return {now: was for now, was in moves if was in emptied and was != now}

    @cached_property
    def _required(self) -> dict[str, dict[int, str]]:
        """The functions that no old call fits, with each new parameter's place and name."""
        found = {}
        for (tree, _), (then, now) in zip(self._trees, self._definitions, strict=True):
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

    @cached_property
    def _definitions(self) -> list[tuple[list[Node], list[Node]]]:
        return [(_defined(old), _defined(new)) for old, new in self._trees]


def _defined(tree: Tree) -> list[Node]:
    """A constant, field or variant is a node of the kind ``data``, around its type or value."""
    outer = tree.root.walk(lambda node: node.kind != "function" and not node.is_built_for_tests)
    found = []
    for node in outer:
        match node:
            case Node("assign", "", [Node("member", name), Node("function") as function]):
                found.append(attrs.evolve(function, text=name))  # exports.f = () => {}
            case Node("function" | "class" | "type", name) if name and not node.is_built_for_tests:
                found.append(node)
            case Node("assign", "", [Node("name", name), *value]):
                found.append(Node("data", name, value))
    members = ((name, node) for node in _source_of(tree) for name in members_of(node))
    return found + [Node("data", name, node.children[1:]) for name, node in members]


def _pairs(gone: list[Node], added: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Those that differ only in their names, and then the last two: renamed, and edited too."""
    then, now = ({_name(node): node for node in side} for side in (gone, added))
    before, after = list(then.values()), list(now.values())
    yield from ((old, new) for new, old in pair_off(before, after, lambda n: n.children).items())
    has_another_value = any(n.kind == "data" and n.find(*LITERALS) for n in before + after)
    if len(before) == len(after) == 1 and not has_another_value:
        yield before[0], after[0]


def _module(path: str) -> str:
    """The last part of the name by which a file is imported."""
    return re.sub(r"(?:/(?:__init__|index|mod))?\.\w+$", "", path).rpartition("/")[2]


def _origin(imported: Node) -> tuple[str, str]:
    """The last part of an import's module, and the name there."""
    module, name = (part.text for part in imported.children[:2])
    if "::" in module:  # Rust's path holds both
        module, _, name = module.replace("::", "/").rpartition("/")
    return _module(module), imported.text if name == "import_clause" else name


def _name(definition: Node) -> str:
    return definition.text.rpartition(".")[2]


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


def _source_of(tree: Tree) -> Iterator[Node]:
    return tree.root.walk(lambda node: not node.is_built_for_tests)


def _words(trees: Iterable[Tree]) -> set[str]:
    return {node.word for tree in trees for node in _source_of(tree)}


def _literals_by_line(tree: Tree) -> dict[tuple[str, ...], dict[tuple[Node, ...], None]]:
    """The literals of each line, in order, under the other words of that line."""
    lines = defaultdict(list)
    for node in _source_of(tree):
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
