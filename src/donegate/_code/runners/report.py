"""What one run of a test command showed."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import attrs

from donegate._files.reading import lines_of

PASSED, FAILED, SKIPPED, XFAILED, UNRUN = "passed", "failed", "skipped", "xfailed", "unrun"
SET_ASIDE = (SKIPPED, XFAILED)
SUBTEST = " (subtest)"  # ends the id of a skipped subtest
_WORST_LAST = (UNRUN, PASSED, XFAILED, SKIPPED, FAILED)
_LONGEST_EVENT = 1 << 27  # bytes; one event lists all the tests
# The fields that the probe may send. The code under test can write to its report too.
_FIELDS: dict[str, type] = {
    **dict.fromkeys("event id file status message exception".split(), str),
    **dict.fromkeys("test where name expected decoy".split(), str),
    **dict.fromkeys("container part repeats on_right line defined_at".split(), int),
    **dict.fromkeys("origin markers files runners entries plugins installed".split(), list),
    **dict.fromkeys("loaded main libraries roots environment pythons".split(), list),
    **dict.fromkeys("contained read real canaries exits".split(), list),
    **dict.fromkeys("foreign patches leftovers extensions".split(), dict),
}
_EQUALITY = {"file": "", "line": 0, "defined_at": 0, "on_right": False}


@attrs.define
class Case:
    """One test's result. A ``container`` is a file or module that failed or skipped as a whole."""

    id: str
    file: str = ""
    status: str = UNRUN
    message: str = ""
    exception: str = ""  # the name of its type
    container: bool = False
    origin: list[str] | None = None  # the project files on the stack of a skip; None if unknown
    markers: list[str] = attrs.Factory(list)  # the project files that made skip or xfail marks


@attrs.define
class RunReport:
    """The cases, and what the probe saw around them. Paths are relative to the project."""

    cases: list[Case] = attrs.Factory(list)
    runners: set[str] = attrs.Factory(set)  # empty if there was no report at all
    collected: bool = False  # whether every test was at least found
    unfinished: list[str] = attrs.Factory(list)  # what ran last in each session that never ended
    flaky: list[str] = attrs.Factory(list)
    entries: set[str] = attrs.Factory(set)  # the files that the runner itself loaded
    plugins: set[str] = attrs.Factory(set)  # conftests, plugins and the settings file in use
    installed: set[str] = attrs.Factory(set)  # plugins that came by entry point
    helpers: set[str] = attrs.Factory(set)  # files that are compiled for the tests alone
    loaded: set[str] = attrs.Factory(set)
    main: set[str] = attrs.Factory(set)  # those of them that ran as the program
    read: set[str] = attrs.Factory(set)  # those of the setting "reads" that a test process opened
    real: set[str] = attrs.Factory(set)  # loaded from the workspace by a run that was in a copy
    folders: set[str] = attrs.Factory(set)  # absolute: where compiled tests ran
    may_have_skipped: bool = False  # an older JUnit report, not written again, has other tests
    libraries: set[str] = attrs.Factory(set)  # top-level modules from outside the project
    roots: set[str] = attrs.Factory(set)  # project folders on the import path
    foreign: dict[str, str] = attrs.Factory(dict)  # a project file, and what ran in its place
    patches: dict[str, str] = attrs.Factory(dict)  # a runner's function, and who replaced it
    # Compiled code, with its top-level package. The path is absolute if it is installed elsewhere.
    extensions: dict[str, str] = attrs.Factory(dict)
    contained: set[str] = attrs.Factory(set)  # test files that ran apart from others, or watched
    leftovers: dict[str, str] = attrs.Factory(dict)  # one of those, and what it changed for others
    canaries: set[str] = attrs.Factory(set)  # what should have failed and did not
    exits: set[str] = attrs.Factory(set)  # the files that ended a test process
    markers: dict[str, set[str]] = attrs.Factory(dict)  # by test file: who could set tests aside
    equalities: list[dict[str, Any]] = attrs.Factory(list)
    reached: dict[str, set[str]] = attrs.Factory(dict)  # watched functions, and what ran them
    marked: set[str] = attrs.Factory(set)  # the files in which a probe could watch them
    problem: str = ""  # why the JUnit file that was asked for gave no report
    environment: set[str] = attrs.Factory(set)  # absolute: the interpreter, and package folders
    pythons: set[str] = attrs.Factory(set)  # the interpreters that ran tests

    @property
    def test_files(self) -> set[str]:
        return {case.file for case in self.cases if case.file}

    @property
    def discovered(self) -> set[str]:
        """The files that the runner took up of its own accord."""
        return self.entries | self.plugins | self.installed | self.test_files

    @property
    def failures(self) -> list[Case]:
        return [case for case in self.cases if case.status == FAILED]

    def ids(self, *statuses: str) -> set[str]:
        return {case.id for case in self.cases if case.status in statuses}


def is_worse(status: str, other: str) -> bool:
    """A test may report several times (set-up, subtests, teardown); the worst result stands."""
    return _WORST_LAST.index(status) > _WORST_LAST.index(other)


def read_probe_reports(folder: Path) -> RunReport:
    """Merge the reports of every session: xdist workers, or one runner after another."""
    report = RunReport()
    expected: dict[str, Case] = {}
    for path in sorted(folder.glob("*.jsonl")):
        _read_session(path, report, expected)
    reported = {case.id for case in report.cases}
    for case in report.cases:
        case.file = expected.get(case.id, case).file
        if case.status in SET_ASIDE:
            case.markers += sorted(report.markers.get(case.file, ()))
    report.cases += [case for name, case in expected.items() if name not in reported]
    return report


def _read_session(path: Path, report: RunReport, expected: dict[str, Case]) -> None:
    cases: dict[str, Case] = {}
    parts: list[Case] = []  # subtests that did not fail, under their test's id
    running: str | None = ""
    for line in lines_of(path, _LONGEST_EVENT):
        try:
            fields = json.loads(line)
            tests = [_checked(test) for test in fields.pop("tests", ())]
            fields = _checked(fields)
            event = fields.pop("event")
            if event == "running":
                running = fields["id"]
            elif event == "end":
                running = None
            elif event == "case" and fields.pop("part", False) and fields["status"] != FAILED:
                parts.append(Case(**fields))
            elif event == "case":
                _add_case(fields, cases, report)
            elif event == "collected":
                report.collected = True
                expected.update((t["id"], Case(**t, status=UNRUN)) for t in tests)
            else:
                _add_facts(event, fields, report)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            running = running or ""
            break  # cut short, so this session never ended
    report.cases += _add_parts(parts, cases)
    containers = {case.id for case in report.cases if case.container}
    report.cases += [c for c in cases.values() if not (c.container and c.id in containers)]
    if running is not None:
        report.unfinished.append(running)


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, less what is null. Raises if one is unknown, or holds the wrong kind of value."""
    found = {name: value for name, value in fields.items() if value is not None}
    for name, value in found.items():
        if not isinstance(value, _FIELDS[name]):
            raise TypeError(name)
        if isinstance(value, list):
            value[:] = filter(None, value) if name != "roots" else value
        parts: Any = value.values() if isinstance(value, dict) else value
        if isinstance(value, list | dict) and not all(isinstance(part, str) for part in parts):
            raise TypeError(name)
    return found


def _add_case(fields: dict[str, Any], cases: dict[str, Case], report: RunReport) -> None:
    key = f"{len(cases)} {fields['id']}" if fields.pop("repeats", False) else fields["id"]
    case = Case(**fields)
    if case.status == "rerun":
        cases.pop(key, None)
        report.flaky.append(case.id)
    elif is_worse(case.status, cases.get(key, Case(key)).status) or key not in cases:
        cases[key] = case


def _add_parts(parts: list[Case], cases: dict[str, Case]) -> list[Case]:
    """Gives each skipped subtest as a case of its own. Its test passed if another subtest did."""
    passed = {part.id for part in parts if part.status == PASSED}
    skipped = [part for part in parts if part.status == SKIPPED]
    for part in skipped:
        whole = cases.get(part.id, part)  # the runners report it as skipped too, or not at all
        if whole.status == PASSED or (whole.status, whole.message) == (SKIPPED, part.message):
            cases[part.id] = Case(part.id, part.file, PASSED) if part.id in passed else part
    return [attrs.evolve(part, id=part.id + SUBTEST) for part in skipped if part.id in passed]


def _add_facts(event: str, fields: dict[str, Any], report: RunReport) -> None:
    if event == "saw":  # more for those of the report's fields
        for name, value in fields.items():
            getattr(report, name).update(value)
    elif event == "markers":
        report.markers.setdefault(fields["file"], set()).update(fields["files"])
    elif event == "equality":
        seen = {name: fields[name] for name in ("test", "where", "name", "expected", "decoy")}
        report.equalities.append(_EQUALITY | fields | seen)
