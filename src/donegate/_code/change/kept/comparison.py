"""Comparing two versions of the test code, test by test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import attrs

from donegate._code.change.kept.change import MOST_OFFERS, Change, likest
from donegate._code.change.kept.effects import is_label
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.source_change import SourceChange
from donegate._code.change.kept.surroundings import Surroundings
from donegate._code.change.kept.version import Version
from donegate._code.syntax.nodes import Node, callable_of
from donegate._code.syntax.parsing import Unreadable, check_same_errors
from donegate._common.text import decode


class _Spare:
    """The new tests that no old one has become yet, by their name, their code and their words."""

    def __init__(self, tests: Iterable[Unit]) -> None:
        self.tests = dict.fromkeys(tests)
        self._index: dict[object, dict[Unit, None]] = defaultdict(dict)
        for test in self.tests:
            for key in self._keys(test):
                self._index[key][test] = None

    def take(self, test: Unit) -> None:
        del self.tests[test]
        for key in self._keys(test):
            del self._index[key][test]

    def namesakes(self, old: Unit) -> list[Unit]:
        offered = islice(self._index[old.path, old.titles], MOST_OFFERS)
        return sorted(offered, key=lambda new: new.node != old.node)

    def like(self, old: Unit, words: set[str]) -> list[Unit]:
        """Those with its very code, and then those with the rarest of these words."""
        rarest = min(filter(None, map(self._index.get, sorted(words))), key=len, default=self.tests)
        return [*islice(self._index[old.node], MOST_OFFERS), *islice(rarest, MOST_OFFERS)]

    @staticmethod
    def _keys(test: Unit) -> list[object]:
        return [(test.path, test.titles), test.node, *test.words]


class Comparison:
    """``changes`` are for a person. If ``is_doubtful``, only a run can tell about the rest."""

    def __init__(
        self, old: Version, new: Version, paths: Iterable[str], source: SourceChange | None = None
    ) -> None:
        self._new, self._source = new, source or SourceChange()
        self.moved: list[tuple[Unit, Unit]] = []  # a runner may know these by another id now
        self.in_place: dict[Unit, Unit] = {}
        self.altered: list[Unit] = []  # or removed
        self.successors: set[str] = set()  # the files in which old tests stand now
        self.edited: set[str] = set()  # old files, in more than their layout
        self._before: dict[str, Unit] = {}
        self._after: dict[str, Unit] = {}
        found = [change for path in sorted(set(paths)) for change in self._read(path, old)]
        before, after = list(self._before.values()), list(self._after.values())
        self._around = Surroundings(old, new, before, after, self._source)
        self._spare = _Spare(test for file in after for test in file.below("test"))
        found += self._compare_files()
        altered = list(self._compare_tests())
        found += self._compare_the_rest()
        self.helped = {change.path for change in found}  # files in which more than tests changed
        self.changes = list(dict.fromkeys(altered + found))
        self.followed, self.has_set_up = self._around.followed, self._around.has_set_up
        # Snapshots and golden files go by a test's name and place, so a move needs a run too.
        self.is_doubtful = self.has_set_up or self._around.has_traces or bool(self.moved)
        self._count_new_values_as_moves()

    def _read(self, path: str, old: Version) -> Iterator[Change]:
        new = self._new
        try:
            then, now = (v.file(path) if path in v.paths else None for v in (old, new))
            if then:
                check_same_errors(path, old.read(path), new.read(path) if now else b"", new.context)
                self._before[path] = then
            if now:
                self._after[path] = now
        except Unreadable as error:
            if path in old.paths:
                self.edited.add(path)
                texts = (decode(v.read(path)) if path in v.paths else "" for v in (old, new))
                yield Change(path, "", f"cannot be compared: {error}", *texts)

    def _compare_files(self) -> Iterator[Change]:
        for path, then in self._before.items():
            empty = callable_of("suite", "", [], [], Node("block"))
            now = self._after.get(path) or attrs.evolve(then, members=[], node=empty)
            if path not in self._after or _all(then) != _all(now):
                self.edited.add(path)
            yield from self._around.compare_group(then, now)
        for path in sorted(self._after.keys() - self._before.keys()):
            yield from self._around.compare_new_file(self._after[path])

    @property
    def runner_hooks(self) -> list[Change]:
        """What is new in a ``conftest.py`` and steers the run. A run without it can clear it."""
        return [
            Change.of([], [unit])
            for path, file in self._after.items()
            for unit in (file.members if path.endswith("conftest.py") else ())
            if unit.node not in self._around.earlier and Change.of([], [unit]) not in self.changes
            if unit.role == "statement" or unit.label.startswith(("pytest_", "collect_ignore"))
        ]

    def _compare_tests(self) -> Iterator[Change]:
        spare = self._spare
        tests = [test for file in self._before.values() for test in file.below("test")]
        tests = [old for old in tests if not self._is_kept(old, spare.namesakes(old))]
        # While its namesake is there, no run shows that a copy elsewhere is still collected.
        for old in [
            t for t in tests if spare.namesakes(t) or not self._is_kept(t, self._offers(t))
        ]:
            self.altered.append(old)
            new = likest(old, spare.namesakes(old) or spare.like(old, old.words))
            yield Change.of([old], [new] if new else [])
            if new:
                spare.take(new)
                self.successors.add(new.path)

    def _offers(self, old: Unit) -> Iterator[Unit]:
        """The tests anywhere that mention all that it did, apart from what has another name now."""
        words = {word for word in old.words if not old.origin_of(word)}
        for new in self._spare.like(old, words):
            gone = (words - new.words) | {str(node.value) for node in old.values - new.values}
            if all(map(self._source.has_replaced, gone)):
                yield new

    def _is_kept(self, old: Unit, offered: Iterable[Unit]) -> bool:
        new = next((new for new in offered if self._around.keeps(old, new)), None)
        if new:
            self._spare.take(new)
            self.successors.add(new.path)
            if self._has_stayed(old, new):
                self.in_place[old] = new
            else:
                self.moved.append((old, new))
        return bool(new)

    def _count_new_values_as_moves(self) -> None:
        """A case's values may be a part of its id."""
        paths = {edit.path for edit in self.followed}
        self.moved += [
            (old, self.in_place.pop(old)) for old in list(self.in_place) if old.path in paths
        ]

    def _has_stayed(self, old: Unit, new: Unit) -> bool:
        """Whether a runner knows it as before: by place, name, marks and its subtests' names."""
        return (
            self._around.groups.get(old.scopes[0]) is new.parent
            and (old.titles, _labels(old)) == (new.titles, _labels(new))
            and _headings(old) <= _headings(new)
        )

    def _compare_the_rest(self) -> Iterator[Change]:
        for old, new in self.moved:
            yield from self._around.compare_places(old, new)
        self._pair_classes()
        for test in self._spare.tests:
            if test.path in self._before:
                yield from self._added_test(test)

    def _pair_classes(self) -> None:
        """A class that is renamed takes along the tests that it inherits."""
        stayed, spare = set(self._around.groups.values()), defaultdict(list)
        for new in (g for file in self._after.values() for g in file.below("group")):
            if new not in stayed and new.node.children[1].children:
                spare[new.node.children].append(new)
        for old in (g for file in self._before.values() for g in file.below("group")):
            for new in spare[old.node.children] if old not in self._around.groups else ():
                if not any(self._around.compare_places(old, new)):
                    self.moved.append((old, new))

    def _added_test(self, test: Unit) -> Iterator[Change]:
        bases = self._new.inherited(test.scopes[0])
        hidden = [t for b in bases for t in b.members if t.titles[-1:] == test.titles[-1:]]
        if any("only" in marks.words for marks in test.node.find("decorators")):
            yield Change.of([], [test])
        elif hidden and test.parent in self._around.groups.values():
            yield Change.of(hidden, [test], f"overridden in {test.path}")
        self._around.look_for_traces(test)


def _labels(test: Unit) -> set[str]:
    marks = test.node.children[0].children if test.node.kind == "test" else ()
    return {mark.chain[-1] for mark in marks if is_label(mark)}


def _headings(unit: Unit) -> set[Node]:
    nodes = [*unit.node.find("test", "suite"), *(scope.node for scope in unit.scopes)]
    return {node.value for node in nodes if node.value}


def _all(file: Unit) -> tuple[Node, list[tuple[str, ...]], set[Node]]:
    return file.node, [test.titles for test in file.below("test")], _headings(file)
