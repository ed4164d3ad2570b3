"""A folder of the project as ``init`` reads it, and a way to run the tests that are in it."""

from __future__ import annotations

import math
import os
import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._common.system import IS_WINDOWS, command_line, quote
from donegate._common.text import clip, decode
from donegate._files.patterns import select

_MOST_FILES_READ, _LARGEST_FILE = 200, 1 << 20
# Projects in such folders illustrate or feed the real one.
_ASIDE = frozenset(
    "example examples _examples sample samples demo demos doc docs bench benchmarks fuzz fixtures "
    "test tests testdata template templates third_party vendor".split()
)


def in_folder(cwd: str, line: str) -> str:
    return line if cwd == "." else f"(cd {quote(cwd)} && {line})"


def with_variables(env: Mapping[str, str], line: str) -> str:
    if IS_WINDOWS:
        return "".join(f'set "{name}={value}" && ' for name, value in env.items()) + line
    return "".join(f"{name}={quote(value)} " for name, value in env.items()) + line


@attrs.frozen
class Way:
    """A command that may run a suite, or another check. Only a run shows whether it does."""

    command: str
    source: str = ""  # the file that it was read from
    junit: str | None = None
    remarks: tuple[str, ...] = ()
    setup: str = ""  # the command that installs what it needs
    build: str = ""  # its steps that are no known test runner, and so may do anything
    outputs: tuple[str, ...] = ()  # patterns of what it builds, where git may not ignore that
    timeout: int = 300  # seconds

    def having_taken(self, seconds: float) -> Way:
        """With a timeout in whole minutes. A busy machine takes several times as long."""
        return attrs.evolve(self, timeout=max(self.timeout, 60 * math.ceil(4 * seconds / 60)))


@attrs.frozen
class Folder:
    root: Path
    files: list[str]  # relative to this folder
    name: str = ""  # relative to the root
    remarks: list[str] = attrs.Factory(list)  # for the user; all folders share one list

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
        path, why = posixpath.join(self.name, path), clip(" ".join(str(error).split()), 150)
        self.remarks.append(f"{path} does not parse, and was not read: {why}")

    def leave_out(self, way: Way, why: str) -> None:
        self.remarks.append(f"Left out `{way.command}` from {way.source}: {why}")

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

    def outermost(self, *manifests: str) -> list[Folder]:
        """This folder if it has such a file, or else the projects below it."""
        is_here = self.matching(*(f"/{name}" for name in manifests))
        return [self] if is_here else self.projects(*manifests)

    def has_folder(self, name: str) -> bool:
        return name == "." or any(path.startswith(f"{name}/") for path in self.files)

    def line(self, words: list[str], *, env: Mapping[str, str], cwd: str = ".") -> str:
        """A line for this system's shell. The program's path, if it has one, starts here."""
        program, *arguments = words
        if cwd != "." and os.path.dirname(program) and not os.path.isabs(program):
            program = os.path.relpath(self.path / program, self.path / cwd)
        return in_folder(cwd, with_variables(env, command_line([program, *arguments])))

    def upwards(self) -> list[Path]:
        """This folder and those above it in its repository, where a workspace may have its root."""
        folders = [self.path, *self.path.parents]
        top = next((up for up in folders if (up / ".git").exists()), None)
        return folders[: folders.index(top) + 1] if top else folders

    def from_root(self, ways: Iterable[Way]) -> list[Way]:
        """Each of the ways once, with a command that works from the project's root."""
        start = f"cd {quote(self.name)} && " if self.name else ""
        found: dict[str, Way] = {}
        for way in ways:
            moved = attrs.evolve(
                way,
                command=start + way.command,
                setup=way.setup and start + way.setup,
                build=way.build and start + way.build,
                junit=way.junit and posixpath.join(self.name, way.junit),
            )
            found.setdefault(moved.command, moved)
        return list(found.values())
