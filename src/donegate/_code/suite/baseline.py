"""The tests as they were at the start, and which files belong to their side of the project."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from typing import Any

import attrs

from donegate._code.runners.registry import TEST_DATA, runner_of
from donegate._code.runners.report import Case, RunReport

_TEST_FOLDER = (
    r"(?i)(?:.*[_.-])?(?:tests?|testing|specs?|test_?(?:cases|suites?|data))_*(?:[_.-].*)?"
)
_USUAL_FOLDER = r"(?:^|/)(?:tests?|__tests__|spec)/"
_DATA_FOLDER = re.compile(rf"/(?:{'|'.join(TEST_DATA)})/")
_TEST_NAME = r"(?:^|/)(?:test[_-][^/]*|tests?\.\w+|[^/]*[._-](?:test|spec)\.\w+|[^/]*Tests?\.\w+)$"


def looks_like_a_test(path: str) -> bool:
    return bool(re.search(_TEST_NAME, path) or re.search(_USUAL_FOLDER, path))


def compiled_name(path: str) -> str:
    """The name of the file that TypeScript makes of this one; "" for other languages."""
    found = re.search(r"([^/]+\.[cm]?)tsx?$", path)
    return found[1] + "js" if found else ""


@attrs.frozen
class Baseline:
    """What the run before the agent's work showed. It travels through the journal as JSON."""

    tests: list[list[str]]  # id, file, status; and "container" after those that are one
    reported: bool
    collected: bool
    test_files: list[str]
    test_folders: list[str]
    harness: list[str]  # scripts, plugins and conftests; also names that did not exist yet
    installed: list[str]
    libraries: list[str]
    roots: list[str]
    patches: list[str]
    canaries: list[str]
    reads: list[str] = attrs.Factory(list)  # what the tests loaded from skipped folders
    builds: dict[str, str] = attrs.Factory(dict)  # the digests of the compiled extensions

    @classmethod
    def of(cls, report: RunReport, scripts: Iterable[str], files: Iterable[str]) -> Baseline:
        known = report.test_files
        if known and report.collected:  # what ran may be the compiler's output
            names = {posixpath.basename(path) for path in known}
            sources = (path for path in files if compiled_name(path) in names)
            known |= set(filter(looks_like_a_test, sources))
        else:
            known |= set(filter(looks_like_a_test, files))
        imported = report.loaded - report.main
        return cls(
            tests=[[c.id, c.file, c.status, *["container"] * c.container] for c in report.cases],
            reported=bool(report.runners),
            collected=report.collected,
            test_files=sorted(known),
            test_folders=sorted(set(filter(None, map(_test_folder, known)))),
            # A script that is a test, or that the tests import, is not harness.
            harness=sorted(report.plugins | (set(scripts) - report.test_files - imported)),
            installed=sorted(report.installed),
            libraries=sorted(report.libraries),
            roots=sorted(report.roots),
            patches=sorted(report.patches),
            canaries=sorted(report.canaries),
        )

    def to_data(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    @property
    def cases(self) -> list[Case]:
        return [Case(row[0], row[1], row[2], container=len(row) > 3) for row in self.tests]

    def test_side(self, paths: Iterable[str]) -> set[str]:
        """Those of ``paths`` that are tests, or lie in a folder of tests."""
        files, folders = set(self.test_files), tuple(self.test_folders)
        return {
            path
            for path in paths
            if path in files or path.startswith(folders) or _DATA_FOLDER.search(f"/{path}")
        }


def _test_folder(path: str) -> str:
    """The outermost folder named for tests; a test that lies beside the source has none."""
    parts = [] if runner_of(path).by_folder else path.split("/")[:-1]
    for pattern in (r"tests?|__tests__|spec", _TEST_FOLDER):
        for n, part in enumerate(parts):
            if re.fullmatch(pattern, part):
                return "/".join(parts[: n + 1]) + "/"
    return ""
