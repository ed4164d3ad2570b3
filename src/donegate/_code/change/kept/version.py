"""The test code at one moment, and what a name means in it."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import cache

from donegate._code.change.kept.outline import Unit, outline
from donegate._code.syntax.parsing import Unreadable
from donegate._gate.context import Context


class Version:
    """Files are parsed only when a question leads to them. ``file`` raises ``Unreadable``."""

    def __init__(
        self,
        paths: frozenset[str],
        read: Callable[[str], bytes],
        mixed: Container[str] = (),  # code under test, with tests inside
        context: Context | None = None,
    ) -> None:
        self.paths, self._read, self.context = paths, read, context
        self.file = cache(lambda p: outline(p, self.source(p), context, is_mixed=p in mixed))
        self._shared = cache(self._find_shared)
        self._packages = defaultdict(list)
        for path in sorted(path for path in paths if path.endswith(".go")):
            self._packages[posixpath.dirname(path)].append(path)

    def source(self, path: str) -> bytes:
        return self._read(path) if path in self.paths else b""

    def files(self, paths: Iterable[str], mentioning: str = "") -> Iterator[Unit]:
        """Those that can be read. A change to any other is reported by itself."""
        for path in sorted(self.paths.intersection(paths)):
            with suppress(Unreadable):
                if mentioning.encode() in self._read(path):
                    yield self.file(path)

    def around(self, path: str) -> list[str]:
        """The files whose definitions this one sees without an import, the nearest first."""
        if path.endswith(".go"):
            found = self._packages[posixpath.dirname(path)]
        else:
            parts = path.split("/") if path.endswith(".py") else []
            found = ["/".join([*parts[:n], "conftest.py"]) for n in reversed(range(len(parts)))]
        return [other for other in found if other != path and other in self.paths]

    def resolve(self, unit: Unit, name: str) -> list[Unit]:
        """The definitions that a name has for this unit, imports of other test code followed."""
        # All the files of a Go package get the same answer, so it is looked for once.
        is_go = unit.path.endswith(".go")
        place = posixpath.join(posixpath.dirname(unit.path), "*.go") if is_go else unit.path
        found = unit.find(name) or self._shared(place, name)
        return [source for definition in found for source in self._follow(definition)]

    def _find_shared(self, path: str, name: str) -> list[Unit]:
        files = (file for other in self.around(path) for file in self.files([other], name))
        own = ([d for d in file.find(name) if d.node.kind != "import"] for file in files)
        return next(filter(None, own), [])

    def inherited(self, group: Unit, depth: int = 5) -> Iterator[Unit]:
        """The base classes of a class that are test code too."""
        for name in group.node.children[1].words if group.parent and depth else ():
            for base in self.resolve(group.parent or group, name):
                if base.role == "group" and base is not group:
                    yield from (base, *self.inherited(base, depth - 1))

    def _follow(self, definition: Unit) -> list[Unit]:
        if definition.node.kind != "import":
            return [definition]
        module, name = (part.text for part in definition.node.children[:2])
        beside = posixpath.join(posixpath.dirname(definition.path), module)
        stems = (module.lstrip("/"), beside)
        ends = (".py", "/__init__.py", ".js", ".ts", "/index.js", "/index.ts", "")
        files = self.files(stem + end for stem in stems for end in ends)
        return next((file.find(name) for file in files if file.find(name)), [definition])
