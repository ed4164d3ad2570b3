"""A folder of the project as ``init`` reads it, and a way to run the tests that are in it."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._common.text import clip, decode
from donegate._files.patterns import select

_MOST_FILES_READ, _LARGEST_FILE = 200, 1 << 20
# Projects in such folders illustrate or feed the real one.
_ASIDE = frozenset(
    "example examples _examples sample samples demo demos doc docs bench benchmarks fuzz fixtures "
    "test tests testdata template templates third_party vendor".split()
)


@attrs.frozen
class Way:
    """A command that may run a suite. Only a run shows whether it does."""

    command: str
    source: str = ""  # the file that it was read from
    junit: str | None = None
    remarks: tuple[str, ...] = ()
    setup: str = ""  # the command that installs what it needs
    outputs: tuple[str, ...] = ()  # patterns of what it builds, where git may not ignore that
    timeout: int = 300  # seconds


@attrs.frozen
class Folder:
    root: Path
    files: list[str]  # relative to this folder
    name: str = ""  # relative to the root
    unread: dict[str, str] = attrs.Factory(dict)  # shared by all folders: what did not parse

    @property
    def path(self) -> Path:
        return self.root / self.name

    def matching(self, *patterns: str) -> list[str]:
        return select(patterns, self.files)

    def read(self, path: str) -> str | None:
        with suppress(OSError, ValueError):
            file = self.path / path
            if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                return decode(file.read_bytes())
        return None

    def note_unread(self, path: str, error: Exception) -> None:
        why = clip(" ".join(str(error).split()), 150)
        self.unread[posixpath.join(self.name, path)] = why

    def text(self, paths: Iterable[str]) -> str:
        return "\n".join(self.read(path) or "" for path in list(paths)[:_MOST_FILES_READ])

    def projects(self, *manifests: str, nested: bool = False) -> list[Folder]:
        """The folders below this one that have such a file; the outermost, unless ``nested``."""
        found: list[str] = []
        for name in sorted({path.rpartition("/")[0] for path in self.matching(*manifests)} - {""}):
            is_aside = any(part in _ASIDE or part[0] == "." for part in name.split("/"))
            if not is_aside and (nested or not f"{name}/".startswith(tuple(found))):
                found.append(f"{name}/")
        return [
            attrs.evolve(
                self, files=[f[len(p) :] for f in self.files if f.startswith(p)], name=p[:-1]
            )
            for p in found
        ]

    def upwards(self) -> list[Path]:
        """This folder and those above it in its repository, where a workspace may have its root."""
        folders = [self.path, *self.path.parents]
        top = next((up for up in folders if (up / ".git").exists()), None)
        return folders[: folders.index(top) + 1] if top else folders

    def from_root(self, ways: Iterable[Way]) -> list[Way]:
        """Each of the ways once, with a command that works from the project's root."""
        start, inside = (f"cd {shlex.quote(self.name)} && ", f"{self.name}/")
        found: dict[str, Way] = {}
        for way in ways:
            if self.name:
                junit = way.junit and inside + way.junit
                setup = way.setup and start + way.setup
                way = attrs.evolve(way, command=start + way.command, junit=junit, setup=setup)
            found.setdefault(way.command, way)
        return list(found.values())
