"""Finding a project's suites, and the ways in which each may be run. No test is run here."""

from __future__ import annotations

from pathlib import Path

import attrs

from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner
from donegate.cli._suites import compiled, node, python
from donegate.cli._suites.folder import Folder, Way


@attrs.frozen
class Detected:
    top: Folder
    suites: list[list[Way]]  # for each, the likeliest way first

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(ways[0].command for ways in self.suites)


def detect(root: Path, given: Way | None = None) -> Detected:
    scanner = Scanner(root, Rules())
    scan = scanner.scan()
    files = sorted(path for path in scan.tree if not scanner.rules.is_ignored(path))
    # Other checkouts do not choose the command.
    checkouts = [p.removesuffix(".git") for p in (*scan.tree, *scan.skipped) if p.endswith("/.git")]
    top = Folder(root, [path for path in files if not path.startswith(tuple(checkouts))])
    found = [[given]] if given else [*python.suites(top), *node.suites(top), *compiled.suites(top)]
    return Detected(top, [ways for ways in found if ways])
