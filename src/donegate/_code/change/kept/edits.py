"""What the agent did to the tests, as far as files and syntax trees show it."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from functools import cached_property, partial
from typing import Literal

from donegate._code.change.kept import rows
from donegate._code.change.kept.change import Change
from donegate._code.change.kept.comparison import Comparison
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.places import Places, is_snapshot
from donegate._code.change.kept.source_change import SourceChange
from donegate._code.change.kept.version import Version
from donegate._code.change.texts import is_secret
from donegate._code.runners.report import Case
from donegate._code.syntax.parsing import LARGEST_SOURCE, language_of
from donegate._common.text import decode
from donegate._files import patterns
from donegate._files.workspace import CODE

Fate = Literal["altered", "moved", "in_place"]
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_DATA_FOLDER = r"(?:^|/)_*(?:testdata|data|fixtures?|goldens?|expected|snapshots|cases|files)_*/"
_ABOUT_TESTS = (
    r"(?i)(?:^|/)(?:readme|tsconfig|\.\w*(?:ignore|rc)|[^/]*requirements[^/]*\.txt)[^/]*$"
)


class Edits:
    def __init__(self, places: Places) -> None:
        self.places, self._texts = places, places.texts
        self._is_secret = partial(is_secret, places.context)
        old = set(filter(places.is_known, self._texts.changed & self._texts.old))
        # What a link leads to may be changed later, and a secret file has no old text to compare.
        root = places.context.workspace
        opaque = {path for path in old if (root / path).is_symlink() or self._is_secret(path)}
        self.code = self._compare(opaque)
        data = self._data_among(old - places.changed_code - opaque)
        self.data = sorted(data | opaque)
        # Those that only gained rows. A run must show that these are new cases.
        tables = (path for path in sorted(data) if is_snapshot(path) or not path.endswith(CODE))
        self.grown = [path for path in tables if self.with_wrong_rows(path) is not None]
        self.edited = self.code.edited.union(self.data)  # old files, in more than their layout

    def _compare(self, opaque: set[str]) -> Comparison:
        places, texts, context = self.places, self._texts, self.places.context
        changed = places.changed_code - opaque
        paths = changed.union(filter(places.is_code, places.known if changed else ())) - opaque
        old = Version(frozenset(paths & texts.old), texts.then, places.mixed, context)
        new = Version(frozenset(paths & texts.new), texts.now, places.mixed, context)
        code = filter(language_of, places.sources if changed else ())
        sources = {path: (texts.then(path), texts.now(path)) for path in code}
        return Comparison(old, new, changed, SourceChange(sources, context.task, context))

    def _data_among(self, paths: set[str]) -> set[str]:
        """Not what only describes the tests, and not what only moved with them."""
        texts = self._texts
        paths = {p for p in paths if re.search(_DATA_FOLDER, p) or not re.search(_ABOUT_TESTS, p)}
        if self.code.moved:
            added = filter(self.places.is_known, texts.changed - texts.old)
            arrived = {(posixpath.basename(path), texts.now(path)) for path in added}
            gone = (path for path in paths - texts.new if not self._is_secret(path))
            paths -= {p for p in gone if (posixpath.basename(p), texts.then(p)) in arrived}
        return paths

    def with_wrong_rows(self, path: str) -> str | None:
        if self._is_secret(path) or path not in self._texts.new:
            return None
        old, new = self._texts.then(path), self._texts.now(path)
        if len(new) > LARGEST_SOURCE or b"\0" in old:
            return None
        return rows.with_wrong_rows(path, decode(old), decode(new))

    @cached_property
    def elsewhere(self) -> dict[str, set[str]]:
        """Changed files that the tests may read, each with the test code that names it."""
        places, found = self.places, {}
        for path in sorted(self._texts.changed & self._texts.old):
            users = {user for part in path.split("/") for user in places.quoted.get(part, ())}
            is_judged = path.endswith(CODE) or places.is_known(path)
            if users and not (is_judged or self._is_secret(path)):
                found[path] = users
        return found

    @cached_property
    def changes(self) -> list[Change]:
        """What is for a person, whatever a run may show."""
        found = self.code.changes + [self.whole(p) for p in self.data if p not in self.grown]
        is_followed = any(edit.path.endswith("conftest.py") for edit in self.code.followed)
        return [*dict.fromkeys(found + self.code.runner_hooks)] if found or is_followed else []

    @property
    def reviewed(self) -> tuple[str, ...]:
        """Patterns for the files that count as the harness elsewhere, but are judged here."""
        found = self.places.mixed | {edit.path for edit in self.code.followed}
        if self.changes:  # the tests as they were will fail, so they cannot vouch for these
            found |= {change.path for change in self.changes} | self.code.successors
            found |= {path for path in self._texts.changed if path.endswith("conftest.py")}
        return tuple(map(patterns.literal, sorted(found)))

    def whole(self, path: str, what: str = "") -> Change:
        what = what or ("changed" if path in self._texts.new else "removed")
        if self._is_secret(path):  # its original is not even stored
            return Change(path, "", what)
        sides = (self._texts.then(path), self._texts.now(path))
        if any(b"\0" in side[:8000] and side[:2] not in _UTF_16 for side in sides):
            return Change(path, "", what, *(f"({len(s)} bytes)" if s else "" for s in sides))
        return Change(path, "", what, *map(decode, sides))

    def accounts_for(self, case: Case, *, indirectly: bool = True) -> bool:
        """Whether an edit may be why an old test is gone, is set aside or now reads otherwise.

        ``indirectly`` counts edits to helpers and data in other files.
        """
        code = self.code
        fates, homes = set(self.sources(case).values()), self.homes(case)
        is_fed = any(case.file in users for users in self.elsewhere.values())
        if homes & code.helped or (indirectly and (code.helped or self.data or is_fed)):
            return True
        return bool(fates - {"in_place"} or (homes and not fates))

    def sources(self, case: Case) -> dict[Unit, Fate]:
        """The old units that are the source of a case, perhaps by inheritance."""
        homes, then = self.homes(case), self._texts.then

        def is_source(unit: Unit) -> bool:
            if unit.path in homes and unit.is_in(case.id):
                return True
            owner = unit.scopes[0].node
            is_method = owner.kind == "class" and case.file.endswith(".py")
            if not (is_method and unit.is_in(case.id, own=True)):
                return False
            return unit.path == case.file or owner.text.encode() in then(case.file)

        offered = (self._fates[word] for word in ("", *re.findall(r"\w+", case.id)))
        return {unit: fate for some in offered for unit, fate in some.items() if is_source(unit)}

    @cached_property
    def _fates(self) -> dict[str, dict[Unit, Fate]]:
        """Each unit under the rarest word of its title, which its cases' ids must have."""
        code = self.code
        # A name or a value that followed the source may be a part of a case's id.
        paths, moved = {edit.path for edit in code.followed}, set(code.moved)
        counts = Counter(word for unit in (*code.altered, *code.kept) for word in unit.title_words)
        found: dict[str, dict[Unit, Fate]] = defaultdict(dict)
        for unit in (*code.altered, *code.kept):
            fate: Fate = "moved" if unit in moved or unit.path in paths else "in_place"
            rarest = min(unit.title_words, key=counts.__getitem__, default="")
            found[rarest][unit] = fate if unit in code.kept else "altered"
        return found

    def homes(self, case: Case) -> set[str]:
        """The edited files that may hold a case. A runner may name none, or compiled output."""
        edited, texts = self.edited, self._texts
        if case.file in texts.old:
            return edited & {case.file}
        stem = case.file.rpartition("/")[2].rpartition(".")[0]
        if stem:
            return {path for path in edited if path.rpartition("/")[2].rpartition(".")[0] == stem}
        owner, _, name = case.id.partition("::")
        if owner in texts.old and (name.endswith(" (doc)") or not owner.endswith(".rs")):
            return edited & {owner}
        title = case.id.rpartition("::")[2].partition("[")[0].partition("(")[0].partition("/")[0]
        return {path for path in edited if title.encode() in texts.then(path)}
