"""Any other runner, through the JUnit XML that it writes. A test's id is ``classname::name``."""

from __future__ import annotations

import glob
import os
import re

import attrs

from donegate._files.stamps import Stamps
from donegate._runners.junit_xml import BadReport, read_junit
from donegate._runners.report import FAILED, UNRUN, Case, RunReport
from donegate._runners.runner import Launch, TestRunner


class JUnit(TestRunner):
    name = "junit"

    def attach(self, launch: Launch) -> dict[str, str]:
        if launch.watch["junit"]:
            launch.before[self.name] = Stamps(launch.root, _reports(launch))
        return {}

    def read(self, launch: Launch, output: str, report: RunReport) -> None:
        """The named files give the cases. What a probe saw, if one was there, still counts."""
        if not launch.watch["junit"]:
            return
        now = _reports(launch)
        written = launch.before[self.name].written(now)
        fresh = [launch.root / path for path in now if path in written]
        observed = {_key(case.id.replace(".py::", "::")): case for case in report.cases}
        report.cases, report.runners = [], set()
        try:
            if not fresh:
                raise BadReport(f"The command did not write {launch.watch['junit']} on this run.")
            junit = read_junit(fresh)
        except BadReport as error:
            report.problem = str(error)
            return
        for case in junit.cases:
            seen = observed.pop(_key(case.id), None)
            report.cases.append(_merged(case, seen) if seen else case)
        if all(case.status != FAILED for case in report.cases):
            # The file hides these. They refuse this run, but later ones will not have their ids.
            hidden = (case for case in observed.values() if case.status in (FAILED, UNRUN))
            report.cases += [attrs.evolve(case, file="", container=True) for case in hidden]
        report.flaky = junit.flaky or report.flaky
        report.runners, report.collected = junit.runners, True


def _reports(launch: Launch) -> list[str]:
    """The files that the ``junit`` option names: as a file, a folder, or a glob of either."""
    root, given = launch.root, launch.watch["junit"]
    names = [given] if (root / given).exists() else glob.glob(given, root_dir=root, recursive=True)
    paths = {path for name in names for path in (root / name, *(root / name).rglob("*.xml"))}
    return sorted(os.path.relpath(path, root) for path in paths if path.is_file())


def _key(name: str) -> str:
    return re.sub(r"::|/", ".", name.removesuffix(".py"))


def _merged(case: Case, seen: Case) -> Case:
    """One test as both reports have it: under its JUnit id, and failed if either says so."""
    return case if case.status == FAILED != seen.status else attrs.evolve(seen, id=case.id)
