"""Running a test command once, with the probe attached, and gathering its report."""

from __future__ import annotations

import json
import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs

from donegate._code.runners import junit, node, reach
from donegate._code.runners.recordings import recordings
from donegate._code.runners.registry import RUNNERS
from donegate._code.runners.report import SKIPPED, UNRUN, RunReport, read_probe_reports
from donegate._code.runners.runner import Launch
from donegate._common.text import scrub
from donegate._exec import attach
from donegate._exec.process import CommandResult, Launcher
from donegate._exec.scripts import Scripts
from donegate._files.reading import read_text
from donegate._files.temporary import needing_room, temporary_folder


@attrs.frozen
class ProbedCommand:
    """A test command, and how to run it once with the probes attached."""

    command: str | tuple[str, ...]
    timeout: float
    junit: str | None = None
    env: Mapping[str, str] = attrs.Factory(dict)
    sandbox: Launcher | None = None
    cache: bool | None = None  # as for TestsPass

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
        inherited: Mapping[str, str] = os.environ,
    ) -> tuple[CommandResult, RunReport]:
        """Run in ``root``: the workspace, or a copy. ``watch`` holds the probes' settings.

        With ``watch["only"]``, just those ids run, or more where a runner cannot select exactly.
        ``launch`` runs the command with more variables, and lets it write to the probe's folder.
        """
        with temporary_folder() as folder:
            scripts = self.scripts(workspace, root).text
            # A JUnit file's ids are not the probe's, so it cannot select by them.
            watch = {**watch, "junit": self.junit, **({"only": None} if self.junit else {})}
            env = dict(self.env)
            variables = ChainMap(env, dict(inherited))
            given = Launch(root, workspace, files, folder, variables, scripts, watch)
            env[attach.SETTINGS] = str(given.settings_file())
            with needing_room():
                given.settings_file().write_text(json.dumps(watch))
                for runner in RUNNERS:
                    env |= runner.attach(given)
            result = launch(env, folder)
            with needing_room():  # on a full disk the probe's report is cut short
                (folder / "room").write_bytes(bytes(1 << 16))
            report = read_probe_reports(folder)
            report.folders = {str(one.folder) for one in recordings(folder, "*-test")}
            reach.read(given, report)
            for runner in RUNNERS:
                runner.read(given, result.output, report)
        for case in report.cases:
            case.message = scrub(case.message, variables)
        if only := set(given.only):  # some runners call the tests that they left out skipped
            left_out = (SKIPPED, UNRUN)
            report.cases = [
                c for c in report.cases if c.status not in left_out or only & {c.id, c.file}
            ]
        return result, report

    def reports(self, root: Path) -> list[str]:
        """The JUnit reports of earlier runs."""
        return junit.old_reports(root, self.junit) if self.junit else []

    def reattached(self, workspace: Path, root: Path) -> dict[str, str]:
        """The command's scripts that need an edit to keep the probe, and to run in ``root``."""
        scripts = self.scripts(workspace, root)
        env = node.variables(self.env, scripts.text)
        edited = {}
        for path in [*scripts.files, "package.json"]:
            text = read_text(root, path)
            if text is not None and not path.endswith((".py", "js")):
                new = attach.reattached(attach.relocated(text, workspace, root), env)
                if new != text:
                    edited[path] = new
        return edited
