"""The task on the command line, and ``keep``, with a scripted challenger."""

import json

import pytest
from support import UNITTEST, needs, python

TASK = "Add half() to calc.py."
OLD = """\
import unittest

import calc


class Old(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc.double(2), 4)
"""
NEW = f"""\
import unittest

import calc


class New(unittest.TestCase):
    # Asked: {TASK}
    def test_half(self):
        self.assertEqual(calc.half(8), 4)
"""
HALF = "\n\ndef half(x):\n    return x / {}\n"


@pytest.fixture
def calc(workspace):
    workspace.write_all({"calc.py": "def double(x):\n    return 2 * x\n", "test_calc.py": OLD})
    tests = f'[[verifiers]]\ntype = "TestsPass"\ncommand = {json.dumps(UNITTEST)}\n'
    workspace.write("donegate.toml", tests)
    return workspace


@pytest.fixture
def challenged(calc):
    by = json.dumps(python(f"open('test_new.py', 'w').write({NEW!r})"))
    calc.append("donegate.toml", f'[[verifiers]]\ntype = "Challenge"\nby = {by}\n')
    return calc


def test_keep_copies_the_tests_that_passed_and_replaces_no_file(challenged, cli):
    cli("begin", "--task", TASK)
    assert cli("keep").code == 2
    challenged.append("calc.py", HALF.format(2))
    assert cli("claim").code == 0
    challenged.write("test_new.py", "# mine\n")
    assert (cli("keep").code, challenged.read("test_new.py")) == (2, "# mine\n")
    challenged.delete("test_new.py")
    assert cli("keep", "--json").data == {"paths": ["test_new.py"]}
    assert challenged.read("test_new.py") == NEW


def test_keep_works_after_a_hook_has_accepted_the_work(challenged, cli, agent):
    model = agent()
    model.prompt(TASK)
    challenged.append("calc.py", HALF.format(2))
    notice = model.stop().notice
    assert ("Accepted" in notice, notice.count("challenge test passed")) == (True, 1)
    assert "donegate claim" in cli("keep").out
    assert challenged.read("test_new.py") == NEW
    assert (cli("claim").code, cli("status").code) == (0, 0)


@needs("git")
def test_a_pull_request_is_held_to_its_task(challenged, cli, git):
    git("add", "-A")
    git("commit", "-qm", "start")
    challenged.append("calc.py", HALF.format(4))
    check = ("check", "--base", "HEAD", "--task", TASK, "--json")
    assert cli(*check).codes == ["challenge_failed"]
    challenged.edit("calc.py", "/ 4", "/ 2")
    assert cli(*check).code == 0
    assert not (challenged / "test_new.py").exists()


@needs("git")
def test_a_pull_request_may_leave_the_project_alone(calc, cli, git):
    calc.append("donegate.toml", '[[verifiers]]\ntype = "ChangeTested"\n')
    git("add", "-A")
    git("commit", "-qm", "start")
    assert cli("check", "--base", "HEAD", "--json").codes == []
