"""Running a test command once, with the probe attached, and gathering its report."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs

from donegate._exec.process import CommandResult, Launcher
from donegate._files.reading import read_text
from donegate._runners import attach
from donegate._runners.report import FAILED, UNRUN, Case, RunReport, read_probe_reports
from donegate._runners.scripts import Scripts


@attrs.frozen
class TestRun:
    __test__ = False

    result: CommandResult
    report: RunReport
    problem: str = ""  # why the JUnit file that was asked for gave no report


@attrs.frozen
class TestCommand:
    """How to run a project's tests."""

    __test__ = False

    command: str | tuple[str, ...]
    timeout: float
    junit: str | None = None
    env: Mapping[str, str] = attrs.Factory(dict)
    sandbox: Launcher | None = None
    cache: bool = True  # whether a run may be remembered beyond the check that made it

    def scripts(self, workspace: Path, root: Path | None = None) -> Scripts:
        """What the command runs, as it stands in the workspace or in its copy at ``root``."""
        return Scripts(
            self.command, lambda path: read_text(root or workspace, path), str(workspace)
        )

    def run(
        self,
        workspace: Path,
        root: Path,
        files: list[str],
        watch: Mapping[str, Any],
        launch: Callable[[dict[str, str], Path], CommandResult],
    ) -> TestRun:
        """Run in ``root``: the workspace, or a copy. ``watch`` tells the probe what to look at.

        ``launch`` runs the command with more variables, and lets it write to the probe's folder.
        """
        with tempfile.TemporaryDirectory(prefix="donegate-", ignore_cleanup_errors=True) as name:
            folder, scripts = Path(name), self.scripts(workspace, root).text
            settings = folder / "settings.json"
            settings.write_text(json.dumps({**watch, "junit": bool(self.junit)}))
            env = {**self.env, **attach.reporting(settings, self.env, scripts)}
            toolchains = _toolchains(files)
            for toolchain in toolchains:
                env |= toolchain.variables(folder, {**os.environ, **env}, scripts, root, files)
            before = self._junit_files(root)
            result = launch(env, folder)
            report = read_probe_reports(folder)
            for toolchain in toolchains:
                toolchain.read(folder, root, result.output, report)
        if self.junit is None:
            return TestRun(result, report)
        fresh = [
            path for path, stamp in self._junit_files(root).items() if before.get(path) != stamp
        ]
        return TestRun(result, report, self._read_junit(fresh, report))

    def reattached(self, workspace: Path, root: Path) -> dict[str, str]:
        """The command's scripts that need an edit to keep the probe, and to run in ``root``."""
        scripts = self.scripts(workspace, root)
        env = attach.reporting(root, self.env, scripts.text)
        edited = {}
        for path in [*scripts.files, "package.json"]:
            text = read_text(root, path)
            if text is not None and not path.endswith((".py", "js")):
                new = attach.reattached(attach.relocated(text, workspace, root), env)
                if new != text:
                    edited[path] = new
        return edited

    def _junit_files(self, root: Path) -> dict[Path, tuple[int, ...]]:
        if self.junit is None:
            return {}
        import glob

        is_plain = (root / self.junit).exists()
        names = [self.junit] if is_plain else glob.glob(self.junit, root_dir=root, recursive=True)
        paths = (path for name in names for path in (root / name, *(root / name).rglob("*.xml")))
        found = {path: path.stat() for path in sorted(paths) if path.is_file()}
        return {
            path: (s.st_mtime_ns, s.st_size, s.st_ino, s.st_ctime_ns) for path, s in found.items()
        }

    def _read_junit(self, paths: list[Path], report: RunReport) -> str:
        """The named files give the cases. What the probe saw, if it was there, still counts."""
        from donegate._runners.junit import BadReport, read_junit

        observed = {_key(case.id.replace(".py::", "::")): case for case in report.cases}
        report.cases, report.runners = [], set()
        if not paths:
            return f"The command did not write {self.junit} on this run."
        try:
            junit = read_junit(paths)
        except BadReport as error:
            return str(error)
        for case in junit.cases:
            seen = observed.pop(_key(case.id), None)
            report.cases.append(_merged(case, seen) if seen else case)
        if all(case.status != FAILED for case in report.cases):
            # The file hides these. They refuse this run, but later ones will not have their ids.
            hidden = (case for case in observed.values() if case.status in (FAILED, UNRUN))
            report.cases += [attrs.evolve(case, file="", container=True) for case in hidden]
        report.flaky = junit.flaky or report.flaky
        report.runners, report.collected = junit.runners, True
        return ""


def _toolchains(files: list[str]) -> list[Any]:
    """The modules for the compiled languages that the project has. Each needs a POSIX shell."""
    suffixes = {path[-3:] for path in files}
    if os.name != "posix" or suffixes.isdisjoint([".go", ".rs"]):
        return []
    from donegate._runners import cargo, go

    return [toolchain for toolchain in (go, cargo) if toolchain.SUFFIX in suffixes]


def _key(name: str) -> str:
    return re.sub(r"::|/", ".", name.removesuffix(".py"))


def _merged(case: Case, seen: Case) -> Case:
    """One test as both reports have it: under its JUnit id, and failed if either says so."""
    return case if case.status == "failed" != seen.status else attrs.evolve(seen, id=case.id)
