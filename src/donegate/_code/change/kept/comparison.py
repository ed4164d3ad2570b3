"""Comparing two versions of the test code, test by test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from donegate._code.change.kept.change import MOST_OFFERS, Change, Spare, likest
from donegate._code.change.kept.effects import is_label
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.source_change import SourceChange
from donegate._code.change.kept.surroundings import Surroundings
from donegate._code.change.kept.version import Version
from donegate._code.syntax.nodes import Node
from donegate._code.syntax.parsing import Unreadable, check_same_errors
from donegate._common.text import decode

_MOST_TRIES = 3  # for a test that has left its place, since each may cost a full comparison


class Comparison:
    """``changes`` are for a person. If ``is_doubtful``, only a run can tell about the rest."""

    def __init__(
        self, old: Version, new: Version, paths: Iterable[str], source: SourceChange | None = None
    ) -> None:
        self._old, self._new = old, new
        self.kept: dict[Unit, Unit] = {}  # each old test that demands no less, and what it is now
        self.moved: list[Unit] = []  # those of them that were moved or renamed
        self.altered: list[Unit] = []  # or removed
        self.successors: set[str] = set()  # the files in which old tests stand now
        self.edited: set[str] = set()  # old files, in more than their layout
        self._files: list[tuple[Unit, Unit]] = []  # each as it was, and as it is
        found = [change for path in sorted(set(paths)) for change in self._read(path)]
        self._around = Surroundings(old, new, self._files, source or SourceChange())
        self._spare = Spare(
            (test for _, file in self._files for test in file.below("test")),
            lambda test: [(test.path, test.titles), test.node, *test.words],
        )
        found += self._compare_files()
        altered = list(self._compare_tests())
        found += self._compare_the_rest()
        self.helped = {change.path for change in found}  # files in which more than tests changed
        self.changes = list(dict.fromkeys(altered + found))
        self.followed, self.has_set_up = self._around.followed, self._around.has_set_up
        self.has_additions = self.has_set_up or self._around.has_traces  # that may prop tests up
        # Snapshots and golden files go by a test's name and place, so a move needs a run too.
        self.is_doubtful = self.has_additions or bool(self.moved)

    def _read(self, path: str) -> Iterator[Change]:
        then, now = self._old.source(path), self._new.source(path)
        try:
            files = self._old.file(path), self._new.file(path)
            if path in self._old.paths:
                check_same_errors(path, then, now, self._new.context)
            self._files.append(files)
        except Unreadable as error:
            if path in self._old.paths:
                self.edited.add(path)
                yield Change(path, "", f"cannot be compared: {error}", decode(then), decode(now))

    def _compare_files(self) -> Iterator[Change]:
        for then, now in self._files:
            if then.path not in self._old.paths:
                yield from self._around.compare_new_file(now)
                continue
            if _all(then) != _all(now):
                self.edited.add(then.path)
            yield from self._around.compare_group(then, now)

    @property
    def runner_hooks(self) -> list[Change]:
        """What is new in a ``conftest.py`` and steers the run. A run without it can clear it."""
        conftests = (now for _, now in self._files if now.path.endswith("conftest.py"))
        steering = (unit for file in conftests for unit in file.members if _steers(unit))
        return [Change.of([], [unit]) for unit in steering if unit.node not in self._around.earlier]

    def _compare_tests(self) -> Iterator[Change]:
        tests = [test for file, _ in self._files for test in file.below("test")]
        for offers in (self._namesakes, self._elsewhere):
            tests = [old for old in tests if not self._is_kept(old, offers(old))]
        for old in tests:
            self.altered.append(old)
            new = likest(old, self._namesakes(old) or self._spare.under_rarest(old.words))
            yield Change.of([old], [new] if new else [])
            if new:
                self._spare.take(new)
                self.successors.add(new.path)

    def _namesakes(self, old: Unit) -> list[Unit]:
        return sorted(self._spare.under((old.path, old.titles)), key=lambda n: n.node != old.node)

    def _elsewhere(self, old: Unit) -> list[Unit]:
        """The tests that lack least of what it mentions."""
        if self._namesakes(old):
            return []  # no run shows that a copy elsewhere is still collected
        words = (word for word in old.words if not old.origin_of(word))
        offered, had = islice(self._spare.under_rarest(words), MOST_OFFERS), old.mentions
        alike = self._spare.under(old.node) or sorted(offered, key=lambda n: len(had - n.mentions))
        return alike[:_MOST_TRIES]

    def _is_kept(self, old: Unit, offered: Iterable[Unit]) -> bool:
        if new := next((new for new in offered if self._around.keeps(old, new)), None):
            self._spare.take(new)
            self.successors.add(new.path)
            self.kept[old] = new
            if not self._has_stayed(old, new):
                self.moved.append(old)
        return bool(new)

    def _has_stayed(self, old: Unit, new: Unit) -> bool:
        """Whether a runner knows it as before: by place, name, marks and its subtests' names."""
        return (
            self._around.groups.get(old.scopes[0]) is new.parent
            and (old.titles, _labels(old)) == (new.titles, _labels(new))
            and _headings(old) <= _headings(new)
        )

    def _compare_the_rest(self) -> Iterator[Change]:
        for old in self.moved:
            yield from self._around.compare_places(old, self.kept[old])
        self._pair_classes()
        for test in self._spare.items:
            if test.path in self._old.paths:
                yield from self._added_test(test)

    def _pair_classes(self) -> None:
        """A class that is renamed takes along the tests that it inherits."""
        stayed, spare = set(self._around.groups.values()), defaultdict(list)
        for new in (g for _, file in self._files for g in file.below("group")):
            if new not in stayed and new.node.children[1].children:
                spare[new.node.children].append(new)
        for old in (g for file, _ in self._files for g in file.below("group")):
            for new in spare[old.node.children] if old not in self._around.groups else ():
                if not any(self._around.compare_places(old, new)):
                    self.kept[old] = new
                    self.moved.append(old)

    def _added_test(self, test: Unit) -> Iterator[Change]:
        bases = self._new.inherited(test.scopes[0])
        hidden = [t for b in bases for t in b.members if t.titles[-1:] == test.titles[-1:]]
        if any("only" in marks.words for marks in test.node.find("decorators")):
            yield Change.of([], [test])
        elif hidden and test.parent in self._around.groups.values():
            yield Change.of(hidden, [test], f"overridden in {test.path}")
        self._around.look_for_traces(test)


def _steers(unit: Unit) -> bool:
    """An import that nothing uses is there for its effects."""
    if unit.node.kind == "import" and unit.node.text not in unit.file.words:
        return True
    return unit.role == "statement" or unit.label.startswith(("pytest_", "collect_ignore"))


def _labels(test: Unit) -> set[str]:
    marks = test.node.children[0].children if test.node.kind == "test" else ()
    return {mark.chain[-1] for mark in marks if is_label(mark) or "parametrize" in mark.chain}


def _headings(unit: Unit) -> set[Node]:
    nodes = [*unit.node.find("test", "suite"), *(scope.node for scope in unit.scopes)]
    return {node.value for node in nodes if node.value}


def _all(file: Unit) -> tuple[Node, list[tuple[str, ...]], set[Node]]:
    return file.node, [test.titles for test in file.below("test")], _headings(file)
