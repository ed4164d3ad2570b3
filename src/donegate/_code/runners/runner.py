"""The interface of a test runner. To add one, subclass it and list it in ``registry.py``."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import attrs

from donegate._code.runners.report import Case, RunReport
from donegate._code.runners.settings import Settings
from donegate._files.reading import read_text


@attrs.frozen
class Launch:
    """One run of a test command, as the runners see it."""

    root: Path  # where the gate reads the files that run: the workspace, or a copy of it
    workspace: Path
    files: list[str]
    folder: Path  # the probes' own, for this run
    env: Mapping[str, str]
    scripts: str  # the command's text, with that of the scripts which it runs
    watch: Mapping[str, Any]  # the probes' settings
    before: dict[str, Any] = attrs.Factory(dict)  # by runner: what ``attach`` keeps for ``read``

    @property
    def only(self) -> list[str]:
        """The ids of the tests to run. Empty means all."""
        return list(self.watch.get("only") or ())

    def marked(self, suffixes: tuple[str, ...]) -> dict[str, Any]:
        """Such files of the setting ``reach``, which ``reach.py`` describes."""
        return {p: part for p, part in self.watch.get("reach", {}).items() if p.endswith(suffixes)}

    def settings_file(self, suffix: str = "") -> Path:
        """That of all the probes. Each finds more for itself beside it, under a ``suffix``."""
        return self.folder / f"settings.json{suffix}"

    def text(self, path: str) -> str:
        return read_text(self.root, path, limit=1 << 26) or ""

    def inside(self, path: Path) -> str:
        """A path as the project knows it: "" for the root, and with ".." if it lies outside."""
        # A command sees an overlaid copy at the workspace's own path.
        is_overlaid = path.is_relative_to(self.workspace) and not path.is_relative_to(self.root)
        relative = Path(os.path.relpath(path, self.workspace if is_overlaid else self.root))
        return "" if relative == Path() else relative.as_posix()


class TestRunner:
    """All that is particular to one runner. Each member's default says "nothing special".

    A runner is recognised as it runs, by its probe: ``attach`` prepares every runner that a
    command might start, and those that did start report under their ``name``.
    """

    __test__ = False

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the source files that follow its rules
    languages: ClassVar[tuple[str, ...]] = ()  # in which its probe sees what the tests reach
    variables: ClassVar[str] = "$^"  # matches the start of those in the environment that it obeys
    harness: ClassVar[tuple[str, ...]] = ()  # patterns of the files that decide how tests run
    settings: ClassVar[tuple[Settings, ...]] = ()  # the parts of other files that do
    test_data: ClassVar[tuple[str, ...]] = ()  # names of the folders that hold what tests expect
    inline_tests: ClassVar[tuple[str, ...]] = ()  # patterns of source files with tests inside
    discovers: ClassVar[bool] = True  # whether a new file can join the old tests unasked
    by_folder: ClassVar[bool] = False  # whether a folder's tests and source are one program

    def attach(self, launch: Launch) -> dict[str, str]:
        """The environment variables that load its probe, and select ``launch.only``."""
        return {}

    def read(self, launch: Launch, output: str, report: RunReport) -> None:
        """Add what its probe recorded, other than the events that ``report.py`` reads."""

    def may_configure(self, path: str) -> bool:
        """Whether a file is harness too once this runner has run, beside those of ``harness``."""
        return False

    def is_test_file(self, path: str) -> bool | None:
        """By the runner's own rule. None if that depends on settings, so that names must hint."""
        return None

    def with_original_tests(self, original: str, current: str) -> str:
        """A file of ``inline_tests`` as it is now, with the tests that it had."""
        return current

    def without_parameters(self, case: Case) -> str:
        """The id that names a test with all its sets of parameters. A path may have brackets."""
        start = case.id.find("[", case.id.find("::") + 1)
        return case.id if start < 0 else case.id[:start]

    def family(self, case: Case) -> str:
        """A test's id less all that may differ on every run."""
        if (name := self.without_parameters(case)) != case.id:
            return name + "["
        owner, separator, title = case.id.rpartition("::")
        return owner + separator + re.sub(r"\b[\w-]*\d[\w-]*", "#", title)  # data in a title

    def homes(self, case: Case, files: Iterable[str], read: Callable[[str], str]) -> list[str]:
        """Those of ``files`` that may define a test which lies in the source. Empty if unknown."""
        return [path for path in files if path == case.id.partition("::")[0]]
