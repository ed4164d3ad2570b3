"""Any other runner, through the JUnit XML that it writes. A test's id is ``classname::name``."""

from __future__ import annotations

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._code.runners.junit_xml import BadReport, read_junit
from donegate._code.runners.report import FAILED, UNRUN, Case, RunReport
from donegate._code.runners.runner import Launch, TestRunner
from donegate._code.runners.settings import json_keys, passages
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
_ALWAYS_RUN = ("surefire-reports", "failsafe-reports")  # Maven finds no test up to date
_BLOCK = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
# The statements about the test task, with their blocks.
_GRADLE = rf"""(?m)^[ \t]*(?:test\b|tasks\.(?:test\b|\w+[(<]["']?[Tt]est\b))[^{{\n]*(?:{_BLOCK})?"""
_MAVEN = (
    r"(?s)<plugin>(?:(?!</plugin>).)*?maven-(?:surefire|failsafe)-plugin.*?</plugin>"
    r"|<(?:argLine|skipTests|enableAssertions|(?:maven\.test|surefire)\.[\w.]+)>[^<]*</[\w.]+>"
)


class JUnit(TestRunner):
    name = "junit"
    variables = r"JAVA|GRADLE|MAVEN|RUBY|SPEC_OPTS|DOTNET"
    settings = (
        passages("pom.xml", _MAVEN, anywhere=False),
        passages("build.gradle", _GRADLE),
        passages("build.gradle.kts", _GRADLE),
        json_keys("composer.json", "scripts", "autoload-dev"),
    )

    def may_configure(self, path: str) -> bool:
        return bool(re.search(_OPTIONS, path))

    def attach(self, launch: Launch) -> dict[str, str]:
        if given := launch.watch["junit"]:
            launch.before[self.name] = Stamps(launch.root, _named(launch.root, given))
        return {}

    def read(self, launch: Launch, output: str, report: RunReport) -> None:
        """The named files give the cases. What a probe saw, if one was there, still counts."""
        if not (given := launch.watch["junit"]):
            return
        now = _named(launch.root, given)
        written = launch.before[self.name].written(now)
        fresh = [launch.root / path for path in now if path in written]
        observed = {_key(case.id.replace(".py::", "::")): case for case in report.cases}
        stale = [launch.root / p for p in old_reports(launch.root, given) if p not in written]
        stale = [path for path in stale if path.parent.name not in _ALWAYS_RUN]
        report.cases, report.runners, report.may_have_skipped = [], set(), bool(stale)
        try:
            if not fresh:
                raise BadReport(f"The command did not write {given} on this run.")
            junit = read_junit(fresh)
        except BadReport as error:
            report.problem = str(error)
            return
        report.may_have_skipped = _has_other_tests(stale, junit.cases)
        for case in junit.cases:
            seen = observed.pop(_key(case.id), None)
            report.cases.append(_merged(case, seen) if seen else case)
        if not report.failures:
            # The file hides these. They refuse this run, but later ones will not have their ids.
            hidden = (case for case in observed.values() if case.status in (FAILED, UNRUN))
            report.cases += [attrs.evolve(case, file="", container=True) for case in hidden]
        report.flaky = junit.flaky or report.flaky
        report.runners, report.collected = junit.runners, True


def _named(root: Path, given: str) -> list[str]:
    """The files that the ``junit`` option names: as a file, a folder, or a glob of either."""
    names = [given] if (root / given).exists() else glob.glob(given, root_dir=root, recursive=True)
    paths = {path for name in names for path in (root / name, *(root / name).rglob("*.xml"))}
    return sorted(Path(os.path.relpath(path, root)).as_posix() for path in paths if path.is_file())


def old_reports(root: Path, given: str) -> list[str]:
    """Those of them that are reports inside the project, and are not the tests' own data."""
    found = []
    for path in _named(root, given):
        may_be_data = path != given and re.search(_TEST_DATA, path)
        with suppress(OSError):
            is_inside = (root / path).resolve() == root.resolve() / path
            if is_inside and not may_be_data and b"<testsuite" in next(chunks(root / path), b""):
                found.append(path)
    return found


def _has_other_tests(files: list[Path], cases: list[Case]) -> bool:
    try:
        return bool(files) and not {c.id for c in read_junit(files).cases} <= {c.id for c in cases}
    except BadReport:
        return True


def _key(name: str) -> str:
    return re.sub(r"::|/", ".", name.removesuffix(".py"))


def _merged(case: Case, seen: Case) -> Case:
    """One test as both reports have it: under its JUnit id, and failed if either says so."""
    return case if case.status == FAILED != seen.status else attrs.evolve(seen, id=case.id)
