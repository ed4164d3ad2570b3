"""``go test``: attaching ``probe/on_go.sh``, and reading what it recorded.

A test's id is its package's folder and its name: ``calc::TestAdd/negative``.
"""

from __future__ import annotations

import json
import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator

from donegate._code.runners.recordings import LONGEST_MESSAGE, Recording, recordings, shims, uses
from donegate._code.runners.report import FAILED, PASSED, SKIPPED, UNRUN, Case, RunReport, is_worse
from donegate._code.runners.runner import Launch, TestRunner
from donegate._code.runners.settings import passages

_STATUSES = {"PASS": PASSED, "FAIL": FAILED, "SKIP": SKIPPED}
_UNBUILT = r"FAIL(?:\t|\\t)(\S+) \[(?:build|setup) failed\]"  # in plain or JSON output
_TEST_NAME = r"(?:Test|Fuzz|Example)(?![a-z])\w*"
_NOT_CODE = r"""(?s)//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_FRAMING = r"\W*(?:=== |PASS$|FAIL$)"
_MAY_NOT_RUN = r"TestMain$|Example"
_PLATFORM_FILE = (
    r"_(?:aix|android|darwin|dragonfly|\w+bsd|illumos|ios|js|linux|plan9|solaris|wasip1|windows"
    r"|386|amd64|arm|arm64|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm)_test\.go$"
)


class Go(TestRunner):
    name = "go"
    suffixes = (".go",)
    languages = ("go",)
    variables = r"GO[A-Z0-9]+$|CGO"
    harness = ("go.work",)
    settings = (passages("go.mod", r"(?m)^[ \t]*replace\b\s*(?:\([^)]*\)|.*)"),)
    test_data = ("testdata",)
    by_folder = True

    def attach(self, launch: Launch) -> dict[str, str]:
        if not uses(launch, ".go"):
            return {}
        found = shims(launch, "on_go.sh", "go", "donegate-go-exec")
        _write_overlay(launch)
        # Only where the PATH may not lead to us: Makefiles hand GOFLAGS to commands without -exec.
        if re.search(r"/go['\"]? +test\b|\bPATH ?:?=", launch.scripts):
            ours = f"-exec={launch.folder}/bin/donegate-go-exec"
            found["GOFLAGS"] = f"{launch.env.get('GOFLAGS', '')} {ours}".strip()
        names = {name for chosen in launch.only for name in _functions_of(chosen, launch)}
        if 0 < len(names) < 1000 and all(re.fullmatch(_TEST_NAME, name) for name in names):
            (launch.folder / "go-only").write_text(f"-test.run=^({'|'.join(sorted(names))})$")
        return found

    def read(self, launch: Launch, output: str, report: RunReport) -> None:
        binaries, commands = (recordings(launch.folder, k) for k in ("go-test", "go-command"))
        packages = [_Package(launch, launch.inside(one.folder)) for one in binaries]
        for recording, package in zip(binaries, packages, strict=True):
            _read_binary(recording, package, report)
            if asked := set(launch.watch.get("reads", ())):
                report.read |= asked.intersection(_files_opened(recording, launch))
        failed = (line for one in commands if one.status != "0" for line in one.lines("output"))
        unbuilt = re.findall(_UNBUILT, "\n".join(failed) if commands else output)
        for name in sorted(set(unbuilt)) if uses(launch, ".go") else ():
            if all(package.folder != _folder_of(name, launch) for package in packages):
                _read_unbuilt(name, output, launch, report)
        if binaries and (program := shutil.which("go", path=launch.env.get("PATH"))):
            report.environment.add(os.path.realpath(program))

    def is_test_file(self, path: str) -> bool:
        return path.endswith("_test.go")

    def family(self, case: Case) -> str:
        package, _, test = case.id.rpartition("::")  # subtests are Go's parameters
        return package + "::" + "".join(test.partition("/")[:2])


def _functions_of(chosen: str, launch: Launch) -> list[str]:
    """The test functions that an id or a file stands for."""
    if not chosen.endswith("_test.go"):
        return [chosen.split("::", 1)[-1].partition("/")[0]]
    declared = _Package(launch, posixpath.dirname(chosen)).declared
    return [name for name, file in declared.items() if file == chosen]


def _files_opened(recording: Recording, launch: Launch) -> Iterator[str]:
    """Package testing logs them, so that Go can tell when a cached result is out of date."""
    folder = recording.folder
    for line in recording.lines("log"):
        action, _, name = line.partition(" ")
        if action == "chdir":
            folder /= name
        elif action == "open":
            yield launch.inside(folder / name)


def _write_overlay(launch: Launch) -> None:
    """Go compiles the marked files in place of those on disk."""
    texts = {path: part[1] for path, part in launch.marked(Go.suffixes).items() if part}
    overlay = {}
    for n, (path, text) in enumerate(texts.items()):
        real, marked = launch.workspace / path, launch.settings_file(f".{n}.go")
        marked.write_text(f"//line {real}:1:1\n{text}", "utf-8")  # for error messages
        overlay[str(real)] = str(marked)
    if overlay:
        launch.settings_file(".overlay").write_text(json.dumps({"Replace": overlay}))
        launch.settings_file(".marked").write_text("".join(f"+{p}\n" for p in texts), "utf-8")


class _Package:
    """The tests that a package's files declare."""

    def __init__(self, launch: Launch, folder: str) -> None:
        self.folder, root = folder, launch.root
        self.files = [launch.inside(path) for path in sorted((root / folder).glob("[!_.]*.go"))]
        self.declared: dict[str, str] = {}  # each function, and its file
        self.certain: list[str] = []  # the tests that no build constraint may leave out
        for file in (file for file in self.files if file.endswith("_test.go")):
            text = launch.text(file)
            names = re.findall(rf"\bfunc\s+({_TEST_NAME})\s*\(", re.sub(_NOT_CODE, " ", text))
            if re.search(r"(?m)^//(?:go:build| \+build) ", text) or re.search(_PLATFORM_FILE, file):
                self.declared = dict.fromkeys(names, file) | self.declared
            else:
                self.declared |= dict.fromkeys(names, file)
                self.certain += [n for n in names if not re.match(_MAY_NOT_RUN, n) and n.isascii()]

    def case(self, name: str, status: str) -> Case:
        file = self.declared[name.partition("/")[0]]
        return Case(f"{self.folder}::{name}".removeprefix("::"), file, status)

    def fail(self, message: str, report: RunReport) -> None:
        """The package failed as a whole, and with it each file of tests."""
        for file in dict.fromkeys(self.declared[name] for name in self.certain) or [""]:
            name = file or self.folder or "."
            report.cases.append(Case(name, file, FAILED, message[:LONGEST_MESSAGE], container=True))
            message = ""
        report.runners.add("go")
        report.collected = True


def _read_unbuilt(name: str, output: str, launch: Launch, report: RunReport) -> None:
    output = re.sub(r'(?m)^\{.*"Output":(".*")\}\n', _unquoted, output)  # with -json
    said = re.search(rf"(?m)^# {re.escape(name)}\b.*\n((?:(?!#|FAIL|ok ).+\n?)+)", output)
    message = f"{name} does not compile.\n{said[1] if said else ''}"
    _Package(launch, _folder_of(name, launch)).fail(message, report)


def _read_binary(recording: Recording, package: _Package, report: RunReport) -> None:
    arguments = "\n".join(recording.lines("arguments"))
    if re.search(r"(?m)^-test\.list=", arguments):
        return
    report.runners.add("go")
    report.collected = True
    report.loaded.update(package.files)
    report.entries.update(file for file in package.files if file.endswith("_test.go"))
    cases = _results(recording, package)
    failed = any(case.status == FAILED for case in cases.values())
    running = [case.id for case in cases.values() if case.status == UNRUN]
    is_complete = any(recording.lines("log"))
    if not recording.status or (cases and not failed and (running or not is_complete)):
        report.unfinished.append(running[-1] if running else "")
    elif recording.status != "0" and not failed:
        package.fail(recording.ending(), report)
        if not cases:
            return
    report.cases += sorted(cases.values(), key=lambda case: not case.message)
    if not re.search(r"(?m)^-test\.(?:run|skip|bench|fuzz)=", arguments):
        report.cases += _left_out(recording, package, cases)


def _left_out(recording: Recording, package: _Package, cases: dict[str, Case]) -> Iterator[Case]:
    """The package's tests that a run with no selection did not start."""
    is_complete = any(recording.lines("log"))
    if recording.status == "1":  # tests failed, which need not keep the others from running
        stops_early = "-test.failfast=true" in recording.lines("arguments")
        is_running = any(case.status == UNRUN for case in cases.values())
        has_ended = is_complete and not (is_running or stops_early)
    else:
        has_ended = recording.status == "0" and (is_complete or not cases)
    for name in (name for name in package.certain if name not in cases):
        case = package.case(name, UNRUN)
        if has_ended:
            # A TestMain or a command that names files may leave tests out. So may an init().
            case.status, case.message = SKIPPED, "the test binary left it out"
            sources = [file for file in package.files if not file.endswith("_test.go")]
            case.origin = [*sources, package.declared.get("TestMain", "")]
        yield case


def _results(recording: Recording, package: _Package) -> dict[str, Case]:
    """Read the verbose output. Lines about tests that the package does not declare are text."""
    cases: dict[str, Case] = {}
    said: defaultdict[str, str] = defaultdict(str)
    current = ""
    for line in recording.lines("output"):
        started = re.search(r"=== (?:RUN|CONT|NAME) +(\S+)$", line)
        ended = re.search(r"--- (PASS|FAIL|SKIP): (\S+) \(-?[\d.]+s\)$", line)
        name = started[1] if started else ended[2] if ended else ""
        if name.partition("/")[0] in package.declared and (started or name in cases):
            current = name
            case = cases.setdefault(name, package.case(name, UNRUN))
            if ended and is_worse(_STATUSES[ended[1]], case.status):  # -count runs it again
                case.status = _STATUSES[ended[1]]
        elif len(said[current]) < LONGEST_MESSAGE and not re.match(_FRAMING, line):
            said[current] += line.strip()[:300] + "\n"
    for name, case in cases.items():
        if case.status in (FAILED, SKIPPED):
            case.message = said[name].partition("\ngoroutine ")[0].strip()
        if case.status == FAILED:
            case.exception = "panic" if "panic: " in case.message else "AssertionError"
    return cases


def _unquoted(event: re.Match[str]) -> str:
    try:
        return str(json.loads(event[1]))
    except ValueError:
        return ""


def _folder_of(package: str, launch: Launch) -> str:
    """The folder of an import path: what follows the longest module path that it starts with."""
    modules = {
        module: posixpath.dirname(path)
        for path in launch.files
        if posixpath.basename(path) == "go.mod"
        for module in re.findall(r'(?m)^module\s+"?([^\s"]+)', launch.text(path))
    }
    for module in sorted(modules, key=len, reverse=True):
        if f"{package}/".startswith(f"{module}/"):
            return (modules[module] + package[len(module) :]).strip("/")
    return package
