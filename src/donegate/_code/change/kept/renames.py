"""Which definitions of the source got another name, or went to another module."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import attrs

from donegate._code.change.tested.functions import pair_off
from donegate._code.syntax.nodes import LITERALS, Node, Tree
from donegate._code.syntax.words import members_of


class Renames:
    """``trees`` are the changed files as they were and are, less their unchanged functions."""

    def __init__(self, trees: list[tuple[Tree, Tree]]) -> None:
        self._trees = trees
        self.definitions = [(_defined(old), _defined(new)) for old, new in trees]
        uses = _words(new for _, new in trees)
        # If the source now uses something else instead, the tests follow a copy that nothing uses.
        abandoned = _words(old for old, _ in trees) - uses
        # By each moved definition's module and name: its old module.
        self.moves = {(to, name): was for was, to, name in self._moved() if name not in abandoned}
        # The next two give the old name for each new one.
        emptied = {module_name(new.path) for _, new in trees if not new.source}
        self.modules = {to: was for (to, _), was in self.moves.items() if was in emptied - {to}}
        self.names = self.modules | {
            now: was for was, now in self._renamed() if now in uses or was not in abandoned
        }

    def _moved(self) -> Iterator[tuple[str, str, str]]:
        """Each is the old module, the new one, and the definition's name."""
        left, arrived = dict[str, str](), list[tuple[str, str]]()
        for (tree, _), definitions in zip(self._trees, self.definitions, strict=True):
            then, now = ({_name(node) for node in side} for side in definitions)
            left |= dict.fromkeys(then - now, module_name(tree.path))
            arrived += ((module_name(tree.path), name) for name in now - then)
        return ((left[name], module, name) for module, name in arrived if name in left)

    def _renamed(self) -> Iterator[tuple[str, str]]:
        """Each old name with its new one. No changed file may still define the old."""
        old = {_name(node) for then, _ in self.definitions for node in then}
        new = {_name(node) for _, now in self.definitions for node in now}
        for _, tree in self._trees:  # an unchanged function may still set a field
            new.update(re.findall(r"\b(?:self|this)\.(\w+) *=(?!=)", tree.code))
        for then, now in self.definitions:
            gone = [node for node in then if _name(node) not in new]
            added = [node for node in now if _name(node) not in old]
            for is_data in (False, True):
                sides = (
                    [n for n in side if (n.kind == "data") == is_data] for side in (gone, added)
                )
                yield from ((_name(earlier), _name(later)) for earlier, later in _pairs(*sides))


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
    members = ((name, node) for node in source_of(tree) for name in members_of(node))
    return found + [Node("data", name, node.children[1:]) for name, node in members]


def _pairs(gone: list[Node], added: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Those that differ only in their names, and then the last two: renamed, and edited too."""
    then, now = ({_name(node): node for node in side} for side in (gone, added))
    before, after = list(then.values()), list(now.values())
    yield from ((old, new) for new, old in pair_off(before, after, lambda n: n.children).items())
    has_another_value = any(n.kind == "data" and n.find(*LITERALS) for n in before + after)
    if len(before) == len(after) == 1 and not has_another_value:
        yield before[0], after[0]


def module_name(path: str) -> str:
    """The last part of the name by which a file is imported."""
    stem = re.sub(r"(?:/(?:__init__|index|mod))?\.(?:py|go|rs|[cm]?[jt]sx?)$", "", path)
    return stem.rpartition("/")[2]


def _name(definition: Node) -> str:
    return definition.text.rpartition(".")[2]


def source_of(tree: Tree) -> Iterator[Node]:
    return tree.root.walk(lambda node: not node.is_built_for_tests)


def _words(trees: Iterable[Tree]) -> set[str]:
    return {node.word for tree in trees for node in source_of(tree)}
