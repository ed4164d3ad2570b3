"""Comparing two versions of the test code, test by test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from donegate._code.change.kept.change import Change, likest
from donegate._code.change.kept.growth import is_label
from donegate._code.change.kept.nodes import Node
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.surroundings import Surroundings
from donegate._code.change.kept.version import Version
from donegate._code.syntax.parsing import Unreadable, check_same_errors
from donegate._common.text import decode


class Comparison:
    """``changes`` are for a person. If ``is_doubtful``, only a run can tell about the rest."""

    def __init__(self, old: Version, new: Version, paths: Iterable[str]) -> None:
        self._new = new
        self.moved: list[tuple[Unit, Unit]] = []  # or renamed
        self.in_place: list[Unit] = []
        self.altered: list[Unit] = []  # or removed
        self.successors: set[str] = set()  # the files in which old tests stand now
        self.edited: set[str] = set()  # old files, in more than their layout
        found: list[Change] = []
        files: list[tuple[Unit | None, Unit | None]] = []
        for path in sorted(set(paths)):
            try:
                then, now = (v.file(path) if path in v.paths else None for v in (old, new))
                if then:
                    check_same_errors(path, old.read(path), new.read(path) if now else b"")
                files.append((then, now))
            except Unreadable as error:
                if path in old.paths:
                    self.edited.add(path)
                    texts = (decode(v.read(path)) if path in v.paths else "" for v in (old, new))
                    found.append(Change(path, "", f"cannot be compared: {error}", *texts))
        self._before = [then for then, _ in files if then]
        self._after = [now for _, now in files if now]
        self._around = Surroundings(old, new, self._before, self._after)
        self._spare = dict.fromkeys(test for file in self._after for test in file.below("test"))
        for then, now in files:
            if then:
                self.edited |= {then.path} if not now or _all(then) != _all(now) else set()
                found += self._around.compare_group(
                    then, now or attrs.evolve(then, members=[], node=_EMPTY)
                )
            elif now:
                found += self._around.compare_new_file(now)
        altered = list(self._compare_tests())
        found += self._compare_the_rest()
        self.helped = {change.path for change in found}  # files in which more than tests changed
        # Snapshots and golden files go by a test's name and place, so a move needs a run too.
        self.is_doubtful = self._around.is_doubtful or bool(self.moved)
        self.changes = list(dict.fromkeys(altered + found))

    @property
    def runner_hooks(self) -> list[Change]:
        """What is new in a ``conftest.py`` and steers the run. A run without it can clear it."""
        earlier = {unit.node for file in self._before for unit in file.members}
        return [
            Change.of([], [unit])
            for file in self._after
            for unit in (file.members if file.path.endswith("conftest.py") else ())
            if unit.node not in earlier and Change.of([], [unit]) not in self.changes
            if unit.role == "statement" or unit.label.startswith(("pytest_", "collect_ignore"))
        ]

    def _compare_tests(self) -> Iterator[Change]:
        spare = self._spare
        namesakes = defaultdict(list)
        for test in spare:
            namesakes[test.path, test.titles].append(test)

        def unmatched(tests: Iterable[Unit], *, anywhere: bool) -> Iterator[Unit]:
            for old in tests:
                offered = namesakes[old.path, old.titles]
                if anywhere:
                    words = {word for word in old.words if not old.origin_of(word)}
                    offered = [new for new in spare if words <= new.words]
                    if any(new in spare for new in namesakes[old.path, old.titles]):
                        offered = []  # no run shows that a copy elsewhere is still collected
                exact_first = sorted(offered, key=lambda new: new.node != old.node)
                new = next(
                    (n for n in exact_first if n in spare and self._around.keeps(old, n)), None
                )
                if new is None:
                    yield old
                    continue
                del spare[new]
                self.successors.add(new.path)
                if self._has_stayed(old, new):
                    self.in_place.append(old)
                else:
                    self.moved.append((old, new))

        tests = (test for file in self._before for test in file.below("test"))
        for old in list(unmatched(list(unmatched(tests, anywhere=False)), anywhere=True)):
            self.altered.append(old)
            successor = [n for n in namesakes[old.path, old.titles] if n in spare] or spare
            yield Change.of([old], [new] if (new := likest(old, successor)) else [])
            if new:
                del spare[new]
                self.successors.add(new.path)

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
        edited = {file.path for file in self._before}
        for test in self._spare:
            yield from self._added_test(test) if test.path in edited else ()

    def _pair_classes(self) -> None:
        """A class that is renamed takes along the tests that it inherits."""
        spare = [
            g
            for f in self._after
            for g in f.below("group")
            if g not in self._around.groups.values()
        ]
        for old in (
            g for f in self._before for g in f.below("group") if g not in self._around.groups
        ):
            for new in spare if old.node.children[1].children else ():
                if old.node.children == new.node.children and not any(
                    self._around.compare_places(old, new)
                ):
                    self.moved.append((old, new))

    def _added_test(self, test: Unit) -> Iterator[Change]:
        bases = self._new.inherited(test.scopes[0])
        hidden = [t for b in bases for t in b.members if t.titles[-1:] == test.titles[-1:]]
        if "only" in {word for n in test.node.walk() if n.kind == "decorators" for word in n.words}:
            yield Change.of([], [test])
        elif hidden and test.parent in self._around.groups.values():
            yield Change.of(hidden, [test], f"overridden in {test.path}")
        self._around.look_for_traces(test)


_EMPTY = Node("suite", "", [Node("decorators"), Node("parameters"), Node("block")])


def _labels(test: Unit) -> set[str]:
    marks = test.node.children[0].children if test.node.kind == "test" else ()
    return {mark.chain[-1] for mark in marks if is_label(mark)}


def _headings(unit: Unit) -> set[Node]:
    nodes = [*unit.node.walk(), *(scope.node for scope in unit.scopes)]
    return {node.heading for node in nodes if node.heading}


def _all(file: Unit) -> tuple[Node, list[tuple[str, ...]], set[Node]]:
    return file.node, [test.titles for test in file.below("test")], _headings(file)
