"""``cargo test``: attaching ``probe/on_cargo.sh``, and reading what it recorded.

A test's id is its crate's root file and its path there: ``src/lib.rs::tests::adds``. Tests inside
source files have no ``file``, which would put that source on the tests' side.
"""

from __future__ import annotations

import os
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from donegate._files.reading import read_text
from donegate._files.tree import file_digest
from donegate._runners.attach import PROBE
from donegate._runners.recordings import Recording, inside, link, recordings
from donegate._runners.report import FAILED, PASSED, SKIPPED, Case, RunReport

SUFFIX = ".rs"
_STATUSES = {"ok": PASSED, "ignored": SKIPPED}
_SYSTEMS = ("UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN", "UNKNOWN_FREEBSD")
_MESSAGE_LIMIT = 2000


def variables(
    folder: Path, env: Mapping[str, str], scripts: str, root: Path, files: list[str]
) -> dict[str, str]:
    shims = link(folder, "on_cargo.sh", "cargo", "donegate-cargo-runner", "donegate-rustdoc")
    machine = os.uname().machine.upper()
    machine = {"ARM64": "AARCH64", "AMD64": "X86_64"}.get(machine, machine)
    runners = (f"CARGO_TARGET_{machine}_{system}_RUNNER" for system in _SYSTEMS)
    rustdoc = env.get("_DONEGATE_RUSTDOC") or env.get("RUSTDOC") or _beside_cargo(scripts)
    return dict.fromkeys(runners, f"{shims}/donegate-cargo-runner") | {
        "PATH": f"{shims}{os.pathsep}{env.get('PATH', os.defpath)}",
        "RUSTDOC": f"{shims}/donegate-rustdoc",
        "_DONEGATE_RUSTDOC": rustdoc,
        # Cargo keeps the builds of each wrapper apart, so ours and the user's never mix.
        "RUSTC_WORKSPACE_WRAPPER": str(PROBE / "on_cargo.sh"),
        "_DONEGATE_BUILD": folder.name,
        **_package_stamps(root, files),
    }


def _package_stamps(root: Path, files: list[str]) -> dict[str, str]:
    """A variable for each package, which changes with any file in its folder."""
    stamps: defaultdict[str, blake3] = defaultdict(lambda: blake3(os.fsencode(root)))
    packages = {}
    for manifest in (path for path in files if posixpath.basename(path) == "Cargo.toml"):
        with suppress(ValueError, KeyError, TypeError):  # a workspace's, or one that Cargo refuses
            name = tomllib.loads(read_text(root, manifest) or "")["package"]["name"]
            packages[(root / manifest).parent] = stamps[re.sub(r"\W", "_", name)]
    for file in (root / path for path in files):
        for stamp in (packages[folder] for folder in file.parents if folder in packages):
            with suppress(OSError):
                # The time of the last change cannot be set back, but its clock may be coarse.
                content = file_digest(file) if file.suffix == SUFFIX else ""
                stamp.update(ascii((str(file), file.stat().st_ctime_ns, content)).encode())
                if file.is_dir():  # a link to a folder, whose files are not listed here
                    stamp.update(os.urandom(16))
    return {f"_DONEGATE_BUILD_{name}": stamp.hexdigest(16) for name, stamp in stamps.items()}


def _beside_cargo(scripts: str) -> str:
    """A cargo that is named by its path may have its rustdoc off the PATH too."""
    named = re.search(r"(/\S+/)cargo\b", scripts)
    return named[1] + "rustdoc" if named and os.path.isfile(named[1] + "rustdoc") else "rustdoc"


def read(folder: Path, root: Path, output: str, report: RunReport) -> None:
    """Add the recorded tests to ``report``."""
    binaries, docs = recordings(folder, "cargo-test"), recordings(folder, "cargo-doc")
    if not (binaries or docs):
        return
    for recording in binaries:
        _read_binary(recording, root, report)
    for recording in docs:
        _read_doc_tests(recording, report)
    report.runners.add("cargo")
    # Without --no-fail-fast, Cargo does not start the binaries that follow a failing one.
    report.collected = all(one.status == "0" or one.has("whole") for one in binaries)
    for file in (file for file in report.loaded if file.endswith(SUFFIX)):
        text = read_text(root, file) or ""
        for name in re.findall(r"(?m)^\s*macro_rules!\s*(assert(?:_eq|_ne)?|panic)\b", text):
            report.patches[f"{name}! ({file})"] = file


def _read_binary(recording: Recording, root: Path, report: RunReport) -> None:
    sources = _sources(recording, root)
    crate = sources[0] if sources else "unknown crate"
    report.loaded.update(path for path in sources if not path.startswith("../"))
    is_test_crate = posixpath.relpath(crate, inside(root, recording.folder) or ".")[:6] == "tests/"
    report.entries.update([crate] if is_test_crate else [])
    whole = Case(crate, crate if is_test_crate else "", FAILED, recording.ending(), container=True)
    if not recording.has("list"):  # it has a main() of its own, and so is one test
        status = PASSED if recording.status == "0" else FAILED
        report.cases.append(Case(f"{crate}::main", whole.file, status, whole.message))
        return

    names = [line[:-6] for line in recording.lines("list") if line.endswith(": test")]
    names += [line[:-11] for line in recording.lines("list") if line.endswith(": benchmark")]
    cases = {
        name: Case(f"{crate}::{name}", whole.file or _own_file(name, sources)) for name in names
    }
    said, outcome = _failures(recording), ""
    for line in recording.lines("log"):
        outcome = outcome or re.split(r"[ :]", line)[0]  # a reason may take several lines
        if case := cases.get(name := line.rpartition(" ")[2]):
            case.status, outcome = _STATUSES.get(outcome, FAILED), ""
            if case.status == FAILED:
                _explain(case, said[name] or line)
    report.cases += cases.values()
    unrun = [case.id for case in cases.values() if case.status == "unrun"]
    if not recording.status or not recording.has("log"):
        report.unfinished.append(unrun[0] if unrun else "")
    elif recording.status != "0" and all(case.status != FAILED for case in cases.values()):
        whole.file = ""
        report.cases.append(whole)


def _sources(recording: Recording, root: Path) -> list[str]:
    """The files that a binary was compiled from, the crate's root first."""
    rule = next(recording.lines("sources"), "").partition(": ")[2]
    paths = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", rule)]
    # They are relative to Cargo's workspace, which is the package's folder or one above it.
    for base in (recording.folder, *recording.folder.parents) if paths else ():
        if os.path.isfile(base / paths[0]):
            return [inside(root, base / path) for path in paths]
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
    elif recording.status != "0" and all(case.status != FAILED for case in cases):
        cases.append(Case("doc tests", "", FAILED, recording.ending(), container=True))
    report.cases += cases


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
            said[name] = (said[name] + line[:300] + "\n")[-_MESSAGE_LIMIT:]
    return said


def _explain(case: Case, said: str) -> None:
    case.message = re.sub(r"thread '.*' (?:\(\d+\) )?panicked at ", "", said).strip()
    is_assertion = re.search(r"(?m)^assertion\b|did not panic", case.message)
    case.exception = "AssertionError" if is_assertion else "panic"
