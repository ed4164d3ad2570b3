"""A workspace on another side: its files are read in a mirror here, and its commands run there."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from blake3 import blake3

from donegate._exec.control import Control
from donegate._files.ignore import Rules
from donegate._files.scratch import Scratch
from donegate._files.store import CannotKeep, Store
from donegate._files.temporary import needing_room, temporary_folder
from donegate._files.tree import Tree
from donegate._files.workspace import Workspace
from donegate._remote.address import Remote
from donegate._remote.connection import Connection, quote
from donegate._remote.executor import RemoteExecutor, RemoteScratch, creating
from donegate._remote.listing import is_plain
from donegate._remote.local_files import OUTSIDE
from donegate._remote.mirror import Mirror

_DEEPEST = 6  # folders that a "**" in a report's name stands for


class RemoteWorkspace(Workspace):
    def __init__(
        self,
        remote: Remote,
        rules: Rules,
        baseline: Tree | None,
        store: Store,
        ignore: Iterable[tuple[str, ...]],
        protects: Iterable[tuple[str, ...]],
    ) -> None:
        name = blake3(ascii([remote.name, remote.path, rules.watched]).encode()).hexdigest(12)
        try:
            kept_in = store if remote.is_lasting else Store()
            self._mirror = Mirror(Connection(remote), kept_in, name, rules, baseline)
        except OSError as error:
            raise CannotKeep(f"Cannot keep the files of {remote}: {error}") from error
        super().__init__(self._mirror, store, ignore, protects)
        self.place, self.origin = remote, self._mirror.path
        self.executor = RemoteExecutor(self._mirror)

    @property
    def environ(self) -> Mapping[str, str]:
        return self._mirror.environ

    def refresh(self, control: Control, *, fresh: bool = False) -> None:
        self._mirror.update(control, fresh=fresh)
        self.origin = self._mirror.path

    def follow(self, control: Control, paths: Iterable[str] = (), pattern: str = "") -> None:
        words = set()
        if is_plain(pattern := os.path.normpath(pattern.removeprefix(f"{self.origin}/"))):
            for depth in range(_DEEPEST + 1):
                glob = f"./{pattern}/".replace("/**/", "/" + "*/" * depth, 1)[:-1]
                parts = re.split(r"([*?]+|\[!?[\w-]+\])", glob)
                words.add("".join(p if n % 2 else quote(p) for n, p in enumerate(parts) if p))
        self._mirror.follow(control, paths, words)

    def publish(self, control: Control, paths: Iterable[str]) -> None:
        # All are written in full before any is moved, so a full disk leaves the files as they are.
        ready, moves = [], []
        for n, path in enumerate(paths):
            there = quote(f"./{path}")
            if os.path.lexists(self.root / path):
                staged = f"./.donegate/ready/{n}"
                ready.append(creating(self.root, path, staged, {}))
                moves.append(f"spare {there}")
                moves.append(f"clear {there} && adopt {staged} && mv {staged} {there}")
            else:
                moves.append(f"clear {there}")
        lines = ["unstage; mkdir -p .donegate/ready", *ready, *moves]
        script = "".join(f"{line} || {{ unstage; broken put files back; }}\n" for line in lines)
        self._mirror.connection.ask(f"{script}unstage", control)

    def installed(self, control: Control, program: str, places: Iterable[str]) -> bytes:
        words = " ".join(quote(place) for place in sorted(places) if place.startswith("/"))
        script = f'part stamps installed "$(command -v -- {quote(program)})" {words}'
        return self._mirror.connection.ask(script, control).one("stamps")

    @contextmanager
    def scratch(
        self,
        skipped: Iterable[str],
        baseline: Tree,
        *,
        for_tests: bool = False,
        overlay: bool = False,
    ) -> Iterator[Scratch]:
        with temporary_folder() as folder:
            with needing_room():
                shutil.copytree(self.root, folder / "files", symlinks=True, ignore=_fifos)
                (folder / OUTSIDE).symlink_to(self._mirror.root.with_name(OUTSIDE))
            scratch = RemoteScratch(folder / "files", baseline, self.store, skipped)
            scratch.cwd = Path(self._mirror.connection.new_folder(), "copy", self.origin.name)
            scratch.for_tests = for_tests
            yield scratch


def _fifos(folder: str, names: list[str]) -> list[str]:
    with os.scandir(folder) as found:
        return [e.name for e in found if not (e.is_file() or e.is_dir() or e.is_symlink())]
