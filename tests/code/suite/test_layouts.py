"""Checkouts as people have them: worktrees, submodules, and environments that lead elsewhere."""

import subprocess
import sys
import sysconfig

import pytest
from support import BUG, CALC, FIX, TESTS, UNITTEST, UNITTEST_PROJECT, needs

from donegate import Frozen, StepContract, TestsPass
from donegate.testing import Workspace, assert_accepted, assert_refused

pytestmark = needs("git")

FIXED = CALC.replace(BUG, FIX)
NEW_TEST = {"tests/test_new.py": "import calc\n"}  # sends the claim through a scratch copy too
SRC = {"src/calc.py": CALC, "tests/__init__.py": "", TESTS: UNITTEST_PROJECT[TESTS]}


def git(folder, *arguments):
    settings = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True)


def repository(root, files):
    project = Workspace(files, root=root)
    git(project, "init")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Start")
    return project


def begin(project, command=UNITTEST, **options):
    verifiers = [TestsPass(command, **options), Frozen("tests/**", allow_new=True)]
    return StepContract(verifiers).begin(project)


def test_a_worktree_inside_the_main_checkout(tmp_path):
    main = repository(tmp_path, UNITTEST_PROJECT)
    git(main, "worktree", "add", ".worktrees/task")
    task = Workspace(root=main / ".worktrees/task")
    gate = begin(task)
    main.write("calc.py", FIXED)
    assert_refused(gate.check(), "tests_failed")
    task.write_all({"calc.py": FIXED} | NEW_TEST)
    git(task, "commit", "-am", "Fix")
    assert_accepted(gate.claim_done())


def test_an_edit_in_a_submodule_counts(tmp_path):
    library = repository(tmp_path / "library", {"calc.py": CALC})
    project = repository(tmp_path / "project", {p: SRC[p] for p in SRC if p != "src/calc.py"})
    git(project, "submodule", "add", library, "vendor")
    gate = begin(project, env={"PYTHONPATH": "vendor"})
    project.write_all({"vendor/calc.py": FIXED} | NEW_TEST)
    git(project / "vendor", "commit", "-am", "Fix")
    assert_accepted(gate.check())
    git(project / "vendor", "checkout", "HEAD^")
    assert_refused(gate.claim_done(), "tests_failed")


FINDER = """\
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "calc" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("style", ["path", "finder"])
@pytest.mark.parametrize("place", ["other", "task/.worktrees/other"])
def test_an_editable_install_of_another_checkout_proves_nothing(tmp_path, style, place):
    project = Workspace(SRC | {".gitignore": ".worktrees/\n"}, root=tmp_path / "task")
    other = repository(tmp_path / place, SRC | {"src/calc.py": FIXED})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    packages = sysconfig.get_path("purelib", vars={"base": project / ".venv"})

    def install(checkout):
        project.write(f"{packages}/calc_finder.py", FINDER.format(str(checkout / "src/calc.py")))
        line = "import calc_finder" if style == "finder" else checkout / "src"
        project.write(f"{packages}/calc.pth", f"{line}\n")

    install(other)
    gate = begin(project, ".venv/bin/python -m unittest")
    assert_refused(gate.check(), "wrong_source", kind="unverified", mentions=str(other.root))
    install(project)
    project.write_all({"src/calc.py": FIXED} | NEW_TEST)
    assert_accepted(gate.claim_done())
