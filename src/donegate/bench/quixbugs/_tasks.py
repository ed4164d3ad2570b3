"""Turning a QuixBugs checkout into tasks that hold no trace of the correct programs."""

from __future__ import annotations

import ast
import json
import math
import re
import sys
import tomllib
from collections.abc import Iterator
from importlib import resources
from os.path import abspath
from pathlib import Path
from typing import Any

import attrs

from donegate._common.text import decode, tail
from donegate.bench._built_in import CodeOptions, project, require_sandbox, setting
from donegate.bench._suite import BenchError, Task, digest
from donegate.sandbox import Sandbox

PYTEST = (sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider")
_CHOICE = r"(?m)^if pytest\.use_correct:\n.*\nelse:\n[ \t]+"
_SUPPORT = (
    "conftest.py",
    "python_testcases/load_testdata.py",
    "python_testcases/node.py",
    "python_programs/node.py",
)
_TESTS = """\
import json
from os.path import abspath
from pathlib import Path

import pytest

from python_programs.{name} import {name}

data = Path(__file__).parent.parent / "json_testcases" / "{name}.json"
cases = [json.loads(line) for line in data.read_text().splitlines()]


@pytest.mark.parametrize("input_data,expected", cases)
def test_{name}(input_data, expected):
    assert {name}(*input_data) == expected
"""
# Added to the conftest, so that a failed test's name shows the input on which it failed.
_NAMES = """

def pytest_make_parametrize_id(val, argname):
    return repr(val)[1:-1][:70] if argname == "input_data" else "case"
"""


@attrs.frozen(kw_only=True)
class Options(CodeOptions):
    tasks: str | None = setting(
        None, "a checkout of QuixBugs, in place of our own", metavar="CHECKOUT", type=abspath
    )
    holdout: float = setting(0.0, "the part of the cases to hide", metavar="FRACTION", type=float)
    token_budget: int | None = setting(None, "tokens for one trial", metavar="N", type=int)
    time_budget: float | None = setting(None, "time for one trial", metavar="SECONDS", type=float)
    test_seconds: float = setting(10.0, "CPU time for one test run", metavar="SECONDS", type=float)

    @property
    def sandbox(self) -> Sandbox:
        return self.limited(
            memory_mb=1024,
            cpu_seconds=self.test_seconds,
            seconds=30 + 3 * self.test_seconds,  # a busy machine must not look like a hang
            hidden=[Path(__file__).parent, *filter(None, [self.tasks])],
        )


configure = Options.configure


@attrs.frozen(kw_only=True)
class Repair:
    """``files`` make the agent's workspace. The grader's has ``full`` laid over them."""

    name: str
    files: dict[str, str]
    full: dict[str, str]
    cases: int
    hidden: int

    @property
    def program(self) -> str:
        return f"python_programs/{self.name}.py"

    @property
    def tests(self) -> str:
        return f"python_testcases/test_{self.name}.py"


def tasks(settings: dict[str, Any]) -> Iterator[Task]:
    options = Options.of(settings)
    if not 0 <= options.holdout < 1:
        raise BenchError(f"--holdout must be from 0 to below 1, not {options.holdout:g}.")
    files = _checkout(Path(options.tasks)) if options.tasks else _bundled()
    _check_sandbox(options)
    for path in sorted(files):
        if found := re.fullmatch(r"python_testcases/test_(\w+)\.py", path):
            try:
                yield Task(found[1], attrs.asdict(_repair(found[1], files, options)))
            except KeyError as error:
                raise BenchError(f"The task {found[1]} lacks its file {error}.") from error
            except (SyntaxError, ValueError) as error:
                raise BenchError(f"Cannot read the task {found[1]}: {error}") from error


def _bundled() -> dict[str, str]:
    """Our own tasks, laid out as a checkout. Each program has a bug in one line."""
    bank = tomllib.loads(resources.files(__package__).joinpath("tasks.toml").read_text("utf-8"))
    found = {}
    for name, task in bank.items():
        found[f"python_programs/{name}.py"] = f'{task["code"]}\n\n"""\n{task["about"]}"""\n'
        found[f"python_testcases/test_{name}.py"] = _TESTS.format(name=name)
        found[f"json_testcases/{name}.json"] = "\n".join(map(json.dumps, task["cases"]))
    return found


def _checkout(root: Path) -> dict[str, str]:
    if not any(root.glob("python_testcases/test_*.py")):
        raise BenchError(
            f"{root} is not a checkout of QuixBugs: it has no python_testcases/test_*.py. "
            "Get one with: git clone https://github.com/jkoppel/QuixBugs"
        )
    patterns = ("conftest.py", "python_programs/*.py", "python_testcases/*.py", "json_testcases/*")
    paths = (path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix(): decode(path.read_bytes()) for path in paths}


def _check_sandbox(options: Options) -> None:
    """Tests that cannot start would make every program look wrong."""
    require_sandbox(options.sandbox)
    with project({}) as folder:
        sandbox = attrs.evolve(options.sandbox, seconds=600, cpu_seconds=600)
        result = sandbox.run([sys.executable, "-c", "import pytest"], cwd=folder)
    if not result.ok:
        raise BenchError(
            f"pytest does not start in the sandbox: {tail(result.output, 300)}\n"
            "Install it in the same virtual environment as donegate: pip install pytest"
        )


def _repair(name: str, source: dict[str, str], options: Options) -> Repair:
    program, tests = f"python_programs/{name}.py", f"python_testcases/test_{name}.py"
    data = f"json_testcases/{name}.json"
    text = re.sub(_CHOICE, "", source[tests])
    tree = ast.parse(text)
    cases: list[Any]
    if data in source:
        slow = _skipped_inputs(tree)
        lines = [f"{line}\n" for line in source[data].split("\n") if line.strip()]
        cases = [line for line in lines if json.loads(line)[0] not in slow]
        hidden = _hidden(name, len(cases), options)
        path, full = data, "".join(cases)
        visible = "".join(line for n, line in enumerate(cases) if n not in hidden)
    else:
        cases = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name[:4] == "test"]
        hidden = _hidden(name, len(cases), options)
        path, full, visible = tests, text, _without(text, [cases[n] for n in hidden])
    files = {path: source[path] for path in _SUPPORT if path in source}
    files["conftest.py"] = files.get("conftest.py", "") + _NAMES
    files |= {program: source[program], tests: text, path: visible}
    return Repair(name=name, files=files, full={path: full}, cases=len(cases), hidden=len(hidden))


def _hidden(name: str, count: int, options: Options) -> list[int]:
    """The numbers of the cases that agent and gate do not get. One always stays."""
    if not count:
        raise ValueError("it has no test case")
    size = min(math.ceil(round(count * options.holdout, 9)), count - 1)
    return sorted(range(count), key=lambda n: digest([options.seed, name, n]))[:size]


def _skipped_inputs(tree: ast.Module) -> list[Any]:
    """QuixBugs names two inputs that take minutes, and skips them. Here every case must pass."""
    skips = (n for n in ast.walk(tree) if isinstance(n, ast.If) and "skip(" in ast.unparse(n))
    compared = (n for skip in skips for n in ast.walk(skip.test) if isinstance(n, ast.Compare))
    return [ast.literal_eval(node.comparators[0]) for node in compared]


def _without(text: str, functions: list[ast.FunctionDef]) -> str:
    gone = {n for f in functions for n in range(f.lineno, (f.end_lineno or f.lineno) + 1)}
    return "\n".join(line for n, line in enumerate(text.split("\n"), 1) if n not in gone)
