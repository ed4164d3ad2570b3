"""The tests as they were at the start, and which files belong to their side of the project."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import attrs

from donegate._code.layout import Layout, compiled_name, folders_of_tests, looks_like_a_test
from donegate._code.runners.report import FAILED, SET_ASIDE, Case, RunReport
from donegate._gate.context import Context


@attrs.frozen(slots=False)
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
    pythons: list[str] = attrs.Factory(list)  # the interpreters that ran the tests

    @classmethod
    def of(
        cls,
        report: RunReport,
        scripts: Iterable[str],
        files: Iterable[str],
        required: list[Case] | None = None,
    ) -> Baseline:
        """``required`` are the cases that must run again; by default, all."""
        known = report.test_files
        if known and report.collected:  # what ran may be the compiler's output
            names = {posixpath.basename(path) for path in known}
            sources = (path for path in files if compiled_name(path) in names)
            known |= set(filter(looks_like_a_test, sources))
        else:
            known |= set(filter(looks_like_a_test, files))
        known |= report.helpers
        imported = report.loaded - report.main
        return cls(
            tests=[_row(case) for case in (report.cases if required is None else required)],
            reported=bool(report.runners),
            collected=report.collected,
            test_files=sorted(known),
            test_folders=sorted(folders_of_tests(known)),
            # A script that is a test, or that the tests import, is not harness.
            harness=sorted(report.plugins | (set(scripts) - report.test_files - imported)),
            installed=sorted(report.installed),
            libraries=sorted(report.libraries),
            roots=sorted(report.roots),
            patches=sorted(report.patches),
            canaries=sorted(report.canaries),
            pythons=sorted(report.pythons),
        )

    def to_data(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    @cached_property
    def cases(self) -> list[Case]:
        return [Case(row[0], row[1], row[2], container=len(row) > 3) for row in self.tests]

    @cached_property
    def failed(self) -> set[str]:
        return {case.id for case in self.cases if case.status == FAILED}

    @cached_property
    def passing(self) -> set[str]:
        """The tests that are meant to pass."""
        return {case.id for case in self.cases if case.status not in SET_ASIDE}

    def test_side(self, paths: Iterable[str]) -> set[str]:
        """Those of ``paths`` that are tests, or lie in a folder of tests."""
        return set(filter(self._layout.lies_with_tests, paths))

    @cached_property
    def _layout(self) -> Layout:
        return Layout(test_files=self.test_files, test_folders=self.test_folders)


def _row(case: Case) -> list[str]:
    row = [case.id, case.file, case.status]
    return [*row, "container"] if case.container else row


def own_cases(context: Context, report: RunReport) -> list[Case]:
    """Runners also find the tests of an ignored git worktree inside the workspace: others' work."""
    apart = {path for path in report.test_files if _is_in_a_worktree(context, path)}
    return [case for case in report.cases if case.file not in apart]


def _is_in_a_worktree(context: Context, path: str) -> bool:
    folders = PurePosixPath(path).parents[:-1]
    is_nested = any(os.path.isfile(context.workspace / folder / ".git") for folder in folders)
    return is_nested and not context.sees(path)
