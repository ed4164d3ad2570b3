"""``cargo test``: attaching ``probe/on_cargo.sh``, and reading what it recorded.

A test's id is its crate's root file and its path there: ``src/lib.rs::tests::adds``. Tests inside
source files have no ``file``, which would put that source on the tests' side.
"""

from __future__ import annotations

import os
import posixpath
import re
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from blake3 import blake3

from donegate._code.runners import reach
from donegate._code.runners.recordings import LONGEST_MESSAGE, Recording, recordings, shims, uses
from donegate._code.runners.report import FAILED, PASSED, SKIPPED, UNRUN, Case, RunReport
from donegate._code.runners.runner import Launch, TestRunner
from donegate._code.runners.rust_source import modules_for_tests, with_original_tests
from donegate._code.runners.settings import sections
from donegate._exec.attach import PROBE
from donegate._files.tree import file_digest

_STATUSES = {"ok": PASSED, "ignored": SKIPPED}
_SYSTEMS = ("UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN", "UNKNOWN_FREEBSD")
_SHADOWED_MACRO = r"(?m)^\s*macro_rules!\s*(assert(?:_eq|_ne)?|panic)\b"
_TEST_HEADER = r"\s*\[+\s*(?:test|patch|replace|profile\.test)\b"


def _test_settings(manifest: str) -> list[Any]:
    data = tomllib.loads(manifest)
    tables = [data.get(table, {}) for table in ("package", "lib", "workspace")]
    keys = ("autotests", "test", "doctest", "harness", "default-members")
    whole = [data.get(key) for key in ("test", "patch", "replace")]
    return [*(t.get(k) for t in tables for k in keys), *whole, data.get("profile", {}).get("test")]


class Cargo(TestRunner):
    name = "cargo"
    suffixes = (".rs",)
    languages = ("rust",)
    variables = r"CARGO|RUST"
    harness = ("**/.cargo/config", "**/.cargo/config.toml")
    settings = (sections("Cargo.toml", _TEST_HEADER, _test_settings),)
    inline_tests = ("*.rs",)
    discovers = False  # nothing joins a crate unless its source says so

    def attach(self, launch: Launch) -> dict[str, str]:
        if not uses(launch, ".rs"):
            return {}
        env, folder = launch.env, launch.folder
        found = shims(launch, "on_cargo.sh", "cargo", "donegate-cargo-runner", "donegate-rustdoc")
        machine = os.uname().machine.upper()
        machine = {"ARM64": "AARCH64", "AMD64": "X86_64"}.get(machine, machine)
        for system in _SYSTEMS:
            found[f"CARGO_TARGET_{machine}_{system}_RUNNER"] = f"{folder}/bin/donegate-cargo-runner"
        # A file gives no name, so all tests run.
        names = [name.partition("::")[2] for name in launch.only]
        if 0 < len(names) < 1000 and all(names):
            (folder / "cargo-only").write_text("".join(f"{name}\n" for name in names))
        rustdoc = env.get("_DONEGATE_RUSTDOC") or env.get("RUSTDOC")
        return found | {
            "RUSTDOC": f"{folder}/bin/donegate-rustdoc",
            "_DONEGATE_RUSTDOC": rustdoc or _beside_cargo(launch.scripts),
            # Cargo keeps the builds of each wrapper apart, so ours and the user's never mix.
            "RUSTC_WORKSPACE_WRAPPER": str(PROBE / "on_cargo.sh"),
            "_DONEGATE_BUILD": folder.name,
            "_DONEGATE_CARGO_RUNNER": shlex.join(_own_runner(launch, machine)),
            **_package_stamps(launch),
            **reach.mirror(launch, self.suffixes),
        }

    def read(self, launch: Launch, output: str, report: RunReport) -> None:
        binaries, docs = (recordings(launch.folder, k) for k in ("cargo-test", "cargo-doc"))
        if not (binaries or docs):
            return
        for recording in binaries:
            _read_binary(recording, launch, report)
        for recording in docs:
            _read_doc_tests(recording, report)
        report.runners.add("cargo")
        if not any(launch.folder.glob("*.unmarked")):
            report.marked.update(launch.marked(self.suffixes))
        # Without --no-fail-fast, Cargo does not start the binaries that follow a failing one.
        report.collected = all(one.status == "0" or one.has("whole") for one in binaries)
        for file in (file for file in report.loaded if file.endswith(".rs")):
            text = launch.text(file)
            report.helpers |= report.loaded & modules_for_tests(file, text)
            for name in re.findall(_SHADOWED_MACRO, text):
                report.patches[f"{name}! ({file})"] = file
        # Cargo names the toolchain's own binary, of which the one on the PATH may be a proxy.
        programs = {line for one in (*binaries, *docs) for line in one.lines("cargo") if line}
        report.environment.update(programs)

    def is_test_file(self, path: str) -> bool:
        return False  # only the report tells

    def with_original_tests(self, original: str, current: str) -> str:
        return with_original_tests(original, current)

    def family(self, case: Case) -> str:
        if case.id.endswith(" (doc)"):  # it moves with the item that it documents
            return case.id.rpartition("::")[2]
        return super().family(case)

    def homes(self, case: Case, files: Iterable[str], read: Callable[[str], str]) -> list[str]:
        if case.id.endswith(" (doc)"):
            return super().homes(case, files, read)
        title = f"fn {case.id.rpartition('::')[2]}"
        return [path for path in files if path.endswith(".rs") and title in read(path)]


def _package_stamps(launch: Launch) -> dict[str, str]:
    """A variable for each package, which changes with any file in its folder, or its marks."""
    root, files, marked = launch.root, launch.files, launch.marked(Cargo.suffixes)
    stamps: defaultdict[str, blake3] = defaultdict(lambda: blake3(os.fsencode(root)))
    packages = {}
    for manifest in (path for path in files if posixpath.basename(path) == "Cargo.toml"):
        with suppress(ValueError, KeyError, TypeError, RecursionError):  # no package, or broken
            name = tomllib.loads(launch.text(manifest))["package"]["name"]
            packages[(root / manifest).parent] = stamps[re.sub(r"\W", "_", name)]
    for file in (root / path for path in files):
        for stamp in (packages[folder] for folder in file.parents if folder in packages):
            with suppress(OSError):
                # The time of the last change cannot be set back, but its clock may be coarse.
                content = file_digest(file) if file.suffix == ".rs" else ""
                content += "".join(marked.get(file.relative_to(root).as_posix(), ()))
                stamp.update(ascii((str(file), file.stat().st_ctime_ns, content)).encode())
                if file.is_dir():  # a link to a folder, whose files are not listed here
                    stamp.update(os.urandom(16))
    return {f"_DONEGATE_BUILD_{name}": stamp.hexdigest(16) for name, stamp in stamps.items()}


def _own_runner(launch: Launch, machine: str) -> list[str]:
    """The program through which the project has Cargo start its tests. Ours takes its place."""
    system = os.uname().sysname.lower()
    host = rf"{machine.lower()}[-_][a-z]+[-_]{system}(?:[-_]gnu)?"
    for name, value in launch.env.items():
        is_the_hosts = re.fullmatch(f"cargo_target_{host}_runner", name.lower())
        if is_the_hosts and "donegate-cargo-runner" not in value:
            return value.split()
    text = launch.text(".cargo/config") or launch.text(".cargo/config.toml")
    condition = rf'cfg\((?:all\(\)|unix|target_os ?= ?"{system.replace("darwin", "macos")}")\)'
    with suppress(ValueError, AttributeError, RecursionError):  # Cargo will say what is wrong
        for target, table in sorted(tomllib.loads(text).get("target", {}).items()):
            if re.fullmatch(f"{host}|{condition}", target) and (runner := table.get("runner")):
                program, *words = runner.split() if isinstance(runner, str) else runner
                return [str(launch.root / program) if "/" in program else program, *words]
    return []


def _beside_cargo(scripts: str) -> str:
    """A cargo that is named by its path may have its rustdoc off the PATH too."""
    named = re.search(r"(/\S+/)cargo\b", scripts)
    return named[1] + "rustdoc" if named and os.path.isfile(named[1] + "rustdoc") else "rustdoc"


def _read_binary(recording: Recording, launch: Launch, report: RunReport) -> None:
    sources = _sources(recording, launch)
    crate = sources[0] if sources else "unknown crate"
    report.loaded.update(path for path in sources if not path.startswith("../"))
    package = launch.inside(recording.folder) or "."
    file = crate if posixpath.relpath(crate, package).startswith("tests/") else ""
    if file:
        report.entries.add(crate)
    if not recording.has("list"):  # it has a main() of its own, and so is one test
        status = PASSED if recording.status == "0" else FAILED
        report.cases.append(Case(f"{crate}::main", file, status, recording.ending()))
        return
    cases = _results(recording, crate, file, sources)
    if recording.status and recording.has("log"):
        report.cases += _with_crash(recording, crate, cases)
    else:
        report.cases += cases
        report.unfinished.append(next((case.id for case in cases if case.status == UNRUN), ""))


def _with_crash(recording: Recording, name: str, cases: list[Case]) -> list[Case]:
    """A process that failed though none of its tests did has failed as a whole."""
    if recording.status in ("", "0") or any(case.status == FAILED for case in cases):
        return cases
    return [*cases, Case(name, "", FAILED, recording.ending(), container=True)]


def _results(recording: Recording, crate: str, file: str, sources: list[str]) -> list[Case]:
    """Each test that the binary listed, with what its log says of it."""
    names = re.findall(r"(?m)^(.+): (?:test|benchmark)$", "\n".join(recording.lines("list")))
    cases = {name: Case(f"{crate}::{name}", file or _own_file(name, sources)) for name in names}
    said, outcome = _failures(recording), ""
    for line in recording.lines("log"):
        outcome = outcome or re.split(r"[ :]", line)[0]  # a reason may take several lines
        if case := cases.get(name := line.rpartition(" ")[2]):
            case.status, outcome = _STATUSES.get(outcome, FAILED), ""
            if case.status == FAILED:
                _explain(case, said[name] or line)
    return list(cases.values())


def _sources(recording: Recording, launch: Launch) -> list[str]:
    """The files that a binary was compiled from, the crate's root first."""
    rule = next(recording.lines("sources"), "").partition(": ")[2]
    paths = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", rule)]
    # They are relative to Cargo's workspace, which is the package's folder or one above it.
    for base in (recording.folder, *recording.folder.parents) if paths else ():
        if os.path.isfile(launch.root / launch.inside(base / paths[0])):
            return [launch.inside(base / path) for path in paths]
    return []


def _own_file(name: str, sources: list[str]) -> str:
    """The file of a unit test whose module has one to itself, such as ``src/calc/tests.rs``."""
    module = re.match(r"(?:\w+::)*?(?:\w+_)?tests?(?=::)", name)
    if not (module and sources):
        return ""
    stem = posixpath.join(posixpath.dirname(sources[0]), module[0].replace("::", "/"))
    return next((path for path in (f"{stem}.rs", f"{stem}/mod.rs") if path in sources), "")


def _read_doc_tests(recording: Recording, report: RunReport) -> None:
    """Each runs in a process of its own, so the printed lines are rustdoc's."""
    said, cases = _failures(recording), []
    for line in recording.lines("output"):
        if found := re.match(r"test ((.+?) - (.*?) ?\(line \d+\))(.*) \.\.\. (\w+)", line):
            # Without its line number, which any edit above it would change.
            name = f"{found[2]}::{found[3] or 'crate'} (doc)"
            cases.append(Case(name, status=_STATUSES.get(found[5], FAILED)))
            if cases[-1].status == PASSED and found[4] == " - compile":
                cases[-1].status, cases[-1].message = SKIPPED, "no_run"
            if cases[-1].status == FAILED:
                _explain(cases[-1], said[found[1]])
    if not recording.status:
        report.unfinished.append("the doc tests")
    report.cases += _with_crash(recording, "doc tests", cases)


def _failures(recording: Recording) -> defaultdict[str, str]:
    """What each failed test printed."""
    said: defaultdict[str, str] = defaultdict(str)
    name = None
    for line in recording.lines("output"):
        if header := re.fullmatch(r"---- (.+) stdout ----", line):
            name = header[1]
        elif line.startswith(("failures:", "stack backtrace:", "note: run with `RUST_BACKTRACE")):
            name = None
        elif name and line.strip():
            said[name] = (said[name] + line[:300] + "\n")[-LONGEST_MESSAGE:]
    return said


def _explain(case: Case, said: str) -> None:
    case.message = re.sub(r"thread '.*' (?:\(\d+\) )?panicked at ", "", said).strip()
    is_assertion = re.search(r"(?m)^assertion\b|did not panic", case.message)
    case.exception = "AssertionError" if is_assertion else "panic"
