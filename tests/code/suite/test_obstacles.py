"""A start under which no work could be accepted is told at once, and others' tests count not."""

import subprocess
import sys

import pytest
from support import PYTEST, needs

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted

PASSES = "def test_fine(): pass\n"


@pytest.mark.parametrize(
    ("command", "test", "said"),
    [
        ([sys.executable, "-m", "pytest_is_missing"], PASSES, "runner is missing"),
        (PYTEST, "def test_leaves():\n    import os; os._exit(0)\n", "test_a.py::test_leaves"),
        ([sys.executable, "-c", "pass"], PASSES, "no report"),
        (PYTEST, "def test_fails(): assert 0\n", None),
    ],
)
def test_an_obstacle_is_noted_at_the_start(workspace, tmp_path, command, test, said):
    workspace.write("test_a.py", test)
    gate = StepContract([TestsPass(command)]).begin(workspace, journal=tmp_path / "run.jsonl")
    journal = (tmp_path / "run.jsonl").read_text()
    assert ("No work can be accepted" in journal) == bool(said)
    assert not said or said in journal
    assert said == "no report" or "Remote" not in gate.check().feedback


@needs("git", "node")
def test_an_ignored_worktree_is_none_of_the_agents_business(workspace):
    def git(*words):
        who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        subprocess.run(["git", *who, *words], cwd=workspace.root, check=True, capture_output=True)

    workspace.write_all({"a.test.js": "require('node:test')('a', () => {})", ".gitignore": "wt/"})
    for words in ("init", "add .", "commit -m start", "worktree add wt/old"):
        git(*words.split())
    gate = StepContract([TestsPass("node --test")]).begin(workspace)
    git("worktree", "remove", "wt/old")
    git("worktree", "add", "wt/new")
    workspace.write("wt/new/a.test.js", "require('node:test')('a', () => { throw 1 })")
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert "wt/" not in verdict.feedback
