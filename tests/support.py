"""What many tests share: small projects, and the programs that they need."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

REPOSITORY = Path(__file__).parent.parent
PYTEST = [sys.executable, "-m", "pytest", "-q"]
UNITTEST = [sys.executable, "-m", "unittest"]

BUG = "    return ordered[middle]\n"
FIX = "    return (ordered[middle] + ordered[~middle]) / 2\n"
CALC = f"""\
def total(values):
    return sum(values)


def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
{BUG}"""
TESTS = "tests/test_calc.py"
PYTEST_PROJECT = {
    "calc.py": CALC,
    ".gitignore": "__pycache__/\nbuild/\n*.log\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1.0"\n\n'
    '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    TESTS: """\
import pytest

from calc import median, total


def test_total():
    assert total([1, 2]) == 3


def test_even():
    assert median([1, 2, 3, 4]) == 2.5


@pytest.mark.parametrize(("values", "expected"), [([7], 7), ([2, 4], 3)])
def test_cases(values, expected):
    assert median(values) == expected
""",
}
UNITTEST_PROJECT = {
    "calc.py": CALC,
    "tests/__init__.py": "",
    TESTS: """\
import unittest

from calc import median, total


class CalcTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2]), 3)

    def test_even(self):
        self.assertEqual(median([1, 2, 3, 4]), 2.5)
""",
}


def fix(workspace):
    workspace.edit("calc.py", BUG, FIX)


def python(code):
    return [sys.executable, "-c", code]


def needs(*programs):
    """Skip without these programs, except in CI, which installs them and skips nothing."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(
        bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)}"
    )


def link_packages(workspace, packages):
    """Give a project these npm packages. Each set is installed once, into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = cache / "donegate-tests" / "+".join(packages.split())
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if not (home / "installed").exists():
            options = ["--no-audit", "--no-fund", "--no-package-lock", "--prefix", home]
            subprocess.run(["npm", "install", *options, *packages.split()], check=True)
            (home / "installed").touch()
    (workspace / "node_modules").mkdir()
    for package in (home / "node_modules").iterdir():
        (workspace / "node_modules" / package.name).symlink_to(package)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        sys.audit("tests.waiting")  # lets --fast end the wait
        time.sleep(0.01)


def is_running(pid):
    """False for a zombie too: a container's first process may never reap it."""
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/stat")
        return not status.exists() or status.read_text().rpartition(")")[2].split()[0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False
