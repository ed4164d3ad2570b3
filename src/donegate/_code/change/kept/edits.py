"""What the agent did to the tests, as far as files and syntax trees show it."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Literal

import attrs

from donegate._code.change.kept import rows
from donegate._code.change.kept.change import Change
from donegate._code.change.kept.comparison import Comparison
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.places import Places, is_snapshot
from donegate._code.change.kept.version import Version
from donegate._code.runners.report import Case
from donegate._code.syntax.parsing import LARGEST_SOURCE
from donegate._common.text import decode
from donegate._files.workspace import CODE


@attrs.define(slots=False)
class Edits:
    places: Places

    @cached_property
    def code(self) -> Comparison:
        places = self.places
        paths = places.code - self._links
        old = Version(frozenset(paths & places.old), places.then, places.mixed)
        new = Version(frozenset(paths & places.new), places.now, places.mixed)
        return Comparison(old, new, paths & places.changed)

    @cached_property
    def data(self) -> list[str]:
        """The files of data that were changed or deleted, less those that only moved."""
        places = self.places
        added = [path for path in places.changed - places.old if path in places.known]

        def has_moved(path: str) -> bool:
            namesakes = (p for p in added if p.rpartition("/")[2] == path.rpartition("/")[2])
            return path not in places.new and places.then(path) in map(places.now, namesakes)

        return sorted(
            {*self._links, *(p for p in places.data if not (self.code.moved and has_moved(p)))}
        )

    @cached_property
    def grown(self) -> list[str]:
        """Those of ``data`` that only gained rows. A run must show that these are new cases."""
        paths = (p for p in self.data if is_snapshot(p) or not p.endswith(CODE))
        return [p for p in paths if p not in self._links and self.with_wrong_rows(p) is not None]

    def with_wrong_rows(self, path: str) -> str | None:
        old, new = self.places.then(path), self.places.now(path)
        if len(new) > LARGEST_SOURCE or b"\0" in old or path not in self.places.new:
            return None
        return rows.with_wrong_rows(path, decode(old), decode(new))

    @cached_property
    def elsewhere(self) -> dict[str, set[str]]:
        """Changed files that the tests may read, each with the test code that names it."""
        places, found = self.places, {}
        for path in sorted(places.changed & places.old - places.known):
            users = {user for part in path.split("/") for user in places.quoted.get(part, ())}
            if users and not path.endswith(CODE):
                found[path] = users
        return found

    @cached_property
    def changes(self) -> list[Change]:
        """What is for a person, whatever a run may show."""
        found = self.code.changes + [self.whole(p) for p in self.data if p not in self.grown]
        return found and found + self.code.runner_hooks

    @property
    def reviewed(self) -> tuple[str, ...]:
        """Patterns for the files that count as the harness elsewhere, but are judged here."""
        found = self.places.mixed
        if self.changes:  # the tests as they were will fail, so they cannot vouch for these
            found = found | {change.path for change in self.changes} | self.code.successors
            found |= {path for path in self.places.changed if path.endswith("conftest.py")}
        return tuple("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in sorted(found))

    def whole(self, path: str, what: str = "") -> Change:
        places = self.places
        what = what or ("changed" if path in places.new else "removed")
        sides = (places.then(path), places.now(path))
        if any(
            b"\0" in side[:8000] and side[:2] not in (b"\xff\xfe", b"\xfe\xff") for side in sides
        ):
            return Change(path, "", what, *(f"({len(s)} bytes)" if s else "" for s in sides))
        return Change(path, "", what, *map(decode, sides))

    def accounts_for(self, case: Case, *, indirectly: bool = True) -> bool:
        """Whether an edit may be why an old test is gone, is set aside or now reads otherwise.

        ``indirectly`` counts edits to helpers and data in other files.
        """
        code = self.code
        if self.sources(case, "altered") or self.sources(case, "moved"):
            return True
        homes = self.homes(case)
        if homes & code.helped or (indirectly and (code.helped or self.data or self._is_fed(case))):
            return True
        return bool(homes) and not self.sources(case, "in_place")

    def sources(self, case: Case, fate: Literal["altered", "moved", "in_place"]) -> list[Unit]:
        """The old units with this fate that are the source of a case, perhaps by inheritance."""
        homes, words = self.homes(case), set(re.findall(r"\w+", case.id))

        def is_source(unit: Unit) -> bool:
            if unit.path in homes and unit.is_in(case.id):
                return True
            owner = unit.scopes[0].node
            is_method = owner.kind == "class" and case.file.endswith(".py")
            if not (is_method and unit.is_in(case.id, own=True)):
                return False
            return unit.path == case.file or owner.text.encode() in self.places.then(case.file)

        return [u for needed, u in self._by_fate[fate] if needed <= words and is_source(u)]

    @cached_property
    def _by_fate(self) -> dict[str, list[tuple[set[str], Unit]]]:
        """Each unit with the words of its title, which rule it out quickly for most cases."""
        code = self.code
        moved = [old for old, _ in code.moved]
        fates = {"altered": code.altered, "moved": moved, "in_place": code.in_place}
        return {
            fate: [(set(re.findall(r"\w+", " ".join(unit.node.title))), unit) for unit in units]
            for fate, units in fates.items()
        }

    def homes(self, case: Case) -> set[str]:
        """The edited files that may hold a case. A runner may name none, or compiled output."""
        edited = self.edited
        if case.file in self.places.old:
            return edited & {case.file}
        stem = case.file.rpartition("/")[2].rpartition(".")[0]
        if stem:
            return {path for path in edited if path.rpartition("/")[2].rpartition(".")[0] == stem}
        owner, _, name = case.id.partition("::")
        if owner in self.places.old and (name.endswith(" (doc)") or not owner.endswith(".rs")):
            return edited & {owner}
        title = case.id.rpartition("::")[2].partition("[")[0].partition("(")[0].partition("/")[0]
        return {path for path in edited if title.encode() in self.places.then(path)}

    @cached_property
    def edited(self) -> set[str]:
        """The old files of test code and data that differ in more than their layout."""
        return self.code.edited.union(self.data)

    def _is_fed(self, case: Case) -> bool:
        return any(case.file in users for users in self.elsewhere.values())

    @cached_property
    def _links(self) -> set[str]:
        """What a link leads to may be changed later, and is no test file then."""
        places = self.places
        paths = places.changed & places.old & places.known
        return {path for path in paths if (places.context.workspace / path).is_symlink()}
