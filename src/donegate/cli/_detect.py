"""Finding a project's test commands and its tests, from its files alone."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._evidence.baseline import looks_like_a_test
from donegate._evidence.syntax import language_of
from donegate._files.ignore import Rules, is_environment
from donegate._files.patterns import select
from donegate._files.reading import read_text
from donegate._files.scanner import Scanner

_PYTHON_TESTS = ("test_*.py", "*_test.py", "tests.py")
_SCRIPTS = ("js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx")
_NODE_TESTS = tuple(
    f"{stem}.{suffix}"
    for stem in ("*.test", "*.spec", "*_test", "*-test", "test-*", "test")
    for suffix in _SCRIPTS
)
_TEST_FOLDERS = ("tests", "test", "__tests__", "spec", "testdata", "__snapshots__")
_PYTEST_FILES = ("conftest.py", "/pytest.ini", "/.pytest.ini", "/pytest.toml", "/.pytest.toml")
_SETTINGS = ("/pyproject.toml", "/setup.cfg", "/tox.ini", "requirements*.txt")
_MOST_FILES_READ = 200


@attrs.frozen
class Detected:
    """``commands`` run the tests. ``languages`` are those that they are written in."""

    commands: tuple[str, ...]
    languages: frozenset[str]
    remarks: tuple[str, ...] = ()


def detect(root: Path) -> Detected:
    scanner = Scanner(root, Rules())
    scan = scanner.scan()
    files = sorted(path for path in scan.tree if not scanner.rules.is_ignored(path))
    # Other checkouts do not choose the command.
    checkouts = [p.removesuffix(".git") for p in (*scan.tree, *scan.skipped) if p.endswith("/.git")]
    own = [path for path in files if not path.startswith(tuple(checkouts))]
    project = _Files(root, own, scanner.rules.environments)
    commands = [project.python(), project.node(), project.go(), project.rust()]
    tests = (path for path in own if looks_like_a_test(path) or path.endswith(".rs"))
    languages = frozenset(filter(None, map(language_of, tests)))
    return Detected(tuple(filter(None, commands)), languages, tuple(project.remarks))


class _Files:
    """One method a language: its test command, or None if the project has no such tests."""

    def __init__(self, root: Path, files: list[str], environments: list[str]) -> None:
        self.remarks: list[str] = []
        self._root = root
        self._files = files
        self._environments = environments

    def python(self) -> str | None:
        tests = self._matching(*_PYTHON_TESTS)
        settings = self._settings()
        text = self._text(tests)
        if not (re.search(r"def test|TestCase", text) or "python_files" in settings):
            return None  # a script that is merely named like a test
        wants_pytest = bool(
            self._matching(*_PYTEST_FILES)
            or "pytest" in settings
            or re.search(r"^(?:import pytest|from pytest|(?:async )?def test)", text, re.MULTILINE)
            or "TestCase" not in text
        )
        interpreters = self._interpreters()
        if not wants_pytest and (arguments := self._unittest_arguments(tests)) is not None:
            return f"{self._start(interpreters[0])} -m unittest{arguments}"
        python = next((p for p in interpreters if self._origin(p, "pytest")), None)
        if python is None:
            python = interpreters[0]
            self.remarks.append(f"{python} has no pytest: nothing is accepted until it has.")
        only_odd_names = tests and not select(_PYTHON_TESTS[:2], tests)
        names = " -o python_files=tests.py" * bool(
            only_odd_names and "python_files" not in settings
        )
        return f"{self._start(python)} -m pytest -q{names}"

    def _start(self, python: str) -> str:
        """How to start ``python`` so that it imports this project's ``src``, not a copy or none."""
        if os.path.isabs(python):
            self.remarks.append("That Python is this machine's. For others, change the command.")
        packages = [path.split("/")[1] for path in self._matching("/src/*/__init__.py")]
        packages = [name for name in packages if name not in _TEST_FOLDERS]
        is_set = re.search(r"(?m)^\s*pythonpath\b", self._settings())
        if packages and not is_set and os.name == "posix":
            origin = self._origin(python, packages[0])
            if not (origin and (self._root / origin).resolve().is_relative_to(self._root / "src")):
                return f"PYTHONPATH=src {shlex.quote(python)}"
        return shlex.quote(python)

    def _settings(self) -> str:
        return self._text(self._matching(*_SETTINGS, "/pytest.ini", "/pytest.toml"))

    def _unittest_arguments(self, tests: list[str]) -> str | None:
        """What makes unittest find all of ``tests``. None if nothing does."""
        if select(("test*.py",), tests) == tests:
            pattern = ""
        elif select(("*_test.py",), tests) == tests:
            pattern = " -p '*_test.py'"
        else:
            return None
        known = set(self._files)
        starts = set()
        for path in tests:
            folder = path.rpartition("/")[0]
            while folder and f"{folder}/__init__.py" in known:
                folder = folder.rpartition("/")[0]
            starts.add(folder)
        if len(starts) > 1:
            return None
        start = f" -s {shlex.quote(folder)}" if (folder := starts.pop()) else ""
        return f" discover{start}{pattern}" if start or pattern else ""

    def _interpreters(self) -> list[str]:
        """The project's own environment if it has one; else what the user has on hand."""
        own = sorted(self._environments, key=lambda path: (path.count("/"), path))
        for folder in (".venv", "venv", "env", ".env", *own):
            for program in ("bin/python", "Scripts/python.exe"):
                if (self._root / folder / program).exists():
                    return [os.path.normpath(f"{folder}/{program}")]
        found = []
        for name in ("python", "python3"):
            if path := shutil.which(name):
                # A host may start hooks with a PATH on which an activated environment is not.
                is_activated = is_environment(Path(path).parent.parent)
                found.append(os.path.abspath(path) if is_activated else name)
        return list(dict.fromkeys([*found, sys.executable]))

    def _origin(self, python: str, module: str) -> str:
        """The file from which ``python`` would import a module; empty if from none."""
        code = f"import importlib.util as u; print(u.find_spec({module!r}).origin or '')"
        with suppress(OSError, subprocess.TimeoutExpired):
            command = [str(self._root / python) if os.sep in python else python, "-c", code]
            done = subprocess.run(command, input=b"", capture_output=True, timeout=60)
            return os.fsdecode(done.stdout).strip()
        return ""

    def node(self) -> str | None:
        in_folders = (f"**/{name}/**/*.{end}" for name in _TEST_FOLDERS[:3] for end in _SCRIPTS)
        tests = self._matching(*_NODE_TESTS, *in_folders)
        if not tests:
            return None
        package = self._text(self._matching("/package.json"))
        script = ""
        with suppress(ValueError, LookupError, TypeError):
            script = str(json.loads(package)["scripts"]["test"])
        is_watching = re.search(r"--watch(?!\w*=false)|vitest (?:watch|dev)", script)
        if re.search(r"\b(?:vitest|jest|mocha)\b|\s--test\b", script) and not is_watching:
            return "npm test"
        for runner, arguments in (("vitest", " run"), ("jest", ""), ("mocha", "")):
            if f'"{runner}"' in package:
                return f"npx --no-install {runner}{arguments}"
        if "node:test" in self._text(tests):
            return "node --test"
        if script and "no test specified" not in script:
            self.remarks.append(
                f"`npm test` runs `{script}`, which is no runner that donegate reads by itself. "
                "If it can write a JUnit report, give --command and --junit."
            )
        return None

    def go(self) -> str | None:
        return (
            "go test ./..." if self._matching("/go.mod") and self._matching("*_test.go") else None
        )

    def rust(self) -> str | None:
        manifest = self._text(self._matching("/Cargo.toml"))
        if not manifest:
            return None
        sources = (self._text([path]) for path in self._matching("*.rs"))
        if not any(re.search(r"#\[[\w:]*test\b|//[/!] *```", text) for text in sources):
            return None
        return "cargo test --workspace" if "[workspace]" in manifest else "cargo test"

    def _matching(self, *patterns: str) -> list[str]:
        return select(patterns, self._files)

    def _text(self, paths: Iterable[str]) -> str:
        chosen = list(paths)[:_MOST_FILES_READ]
        return "\n".join(read_text(self._root, path) or "" for path in chosen)
