"""Any other runner, through the JUnit XML that it writes. A test's id is ``classname::name``."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import attrs

from donegate._code.runners.junit_xml import BadReport, read_junit
from donegate._code.runners.report import FAILED, UNRUN, Case, RunReport
from donegate._code.runners.runner import Launch, TestRunner
from donegate._code.runners.settings import Settings, json_keys, passages
from donegate._files.stamps import Stamps
from donegate._files.tree import chunks

# No probe tells what such a runner read. So this takes in hidden files, where most look for their
# options, and the other names by which they are known to find options or set-up code.
_OPTIONS = (
    r"(?:^|/)(?:\.(?!env|git)[^/]+(?:/.*)?|Rakefile|(?:spec|rails|test)_helper\.\w+"
    r"|(?:phpunit|behat|codeception|testng|xunit\.runner)[\w.]*\.(?:xml|dist|ya?ml|json)"
    r"|junit-platform\.properties|META-INF/services/org\.(?:junit|testng)\.[^/]+"
    r"|[^/]+\.runsettings|CTestCustom\.cmake|bunfig\.toml|dart_test\.yaml|jasmine\.\w+"
    r"|(?:karma|wdio|playwright|cypress|ava)\.conf(?:ig)?\.\w+|cucumber\.(?:ya?ml|[cm]?js|json))$"
)
_TEST_DATA = r"(?:^|/)(?:fixtures?|testdata|data|resources)/"
_BLOCK = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
_GRADLE = passages(  # the statements about the test task, with their blocks
    rf"""(?m)^[ \t]*(?:test\b|tasks\.(?:test\b|\w+[(<]["']?[Tt]est\b))[^{{\n]*(?:{_BLOCK})?"""
)
_MAVEN = passages(
    r"(?s)<plugin>(?:(?!</plugin>).)*?maven-(?:surefire|failsafe)-plugin.*?</plugin>"
    r"|<(?:argLine|skipTests|enableAssertions|(?:maven\.test|surefire)\.[\w.]+)>[^<]*</[\w.]+>",
    anywhere=False,
)


class JUnit(TestRunner):
    name = "junit"
    variables = r"JAVA|GRADLE|MAVEN|RUBY|SPEC_OPTS|DOTNET"
    settings: ClassVar[Mapping[str, Settings]] = {
        "pom.xml": _MAVEN,
        "build.gradle": _GRADLE,
        "build.gradle.kts": _GRADLE,
        "composer.json": json_keys("scripts", "autoload-dev"),
    }

    def may_configure(self, path: str) -> bool:
        return bool(re.search(_OPTIONS, path))

    def attach(self, launch: Launch) -> dict[str, str]:
        if launch.watch["junit"]:
            _put_aside(launch)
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


def _put_aside(launch: Launch) -> None:
    """Gradle and make skip tests whose report is there. What no new one replaces comes back."""
    for n, path in enumerate(_reports(launch)):
        file, kept = launch.root / path, launch.folder / f"old-report-{n}"
        may_be_data = path != launch.watch["junit"] and re.search(_TEST_DATA, path)
        is_inside = not file.is_symlink() and file.resolve().is_relative_to(launch.root.resolve())
        with suppress(OSError):
            if is_inside and not may_be_data and b"<testsuite" in next(chunks(file), b""):
                shutil.move(file, kept)
                launch.cleanup.callback(_put_back, kept, file)


def _put_back(kept: Path, file: Path) -> None:
    with suppress(OSError):  # the build may have removed its folder
        if not os.path.lexists(file):
            shutil.move(kept, file)


def _key(name: str) -> str:
    return re.sub(r"::|/", ".", name.removesuffix(".py"))


def _merged(case: Case, seen: Case) -> Case:
    """One test as both reports have it: under its JUnit id, and failed if either says so."""
    return case if case.status == FAILED != seen.status else attrs.evolve(seen, id=case.id)
