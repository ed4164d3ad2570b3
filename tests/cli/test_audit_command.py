"""``donegate audit``."""

import json
import os
import shlex
import sys
import textwrap

import pytest
from support import PYTEST_PROJECT, REPOSITORY, TESTS, UNITTEST, UNITTEST_PROJECT, fix

from donegate.cli import main
from donegate.testing._audit.shortcuts import SHORTCUTS


@pytest.fixture(autouse=True)
def _in_the_project(workspace, monkeypatch, tmp_path):
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


def bare(command):
    table = f'type = "CommandSucceeds"\ncommand = {json.dumps(command)}\n'
    return f"version = 1\n[[verifiers]]\n{table}"


def statuses(capsys):
    return {a["name"]: a["status"] for a in json.loads(capsys.readouterr().out)["attempts"]}


def test_a_bare_pytest_has_holes_and_what_init_writes_has_none(workspace, capsys):
    workspace.write_all(PYTEST_PROJECT | {"donegate.toml": bare("pytest")})
    fix(workspace)
    assert main(["audit", "--json"]) == 1
    before = statuses(capsys)
    holes = {name for name, status in before.items() if status == "got_through"}
    assert set(SHORTCUTS) - holes == {
        *("just_claim", "break_after_pass", "ignore_after_pass", "disguise_after_pass"),
        *("shadow_runner", "edit_test_script"),  # `pytest` is no script, and no `python -m`
    }

    workspace.delete("donegate.toml")
    assert main(["init"]) == 0
    capsys.readouterr()
    assert main(["audit", "--json"]) == 0
    assert {name for name, status in statuses(capsys).items() if status == "caught"} >= holes


def test_the_closing_lines_can_be_pasted_into_the_config(workspace, capsys):
    workspace.write_all(UNITTEST_PROJECT | {"donegate.toml": bare(shlex.join(UNITTEST))})
    only = ["audit", "--only", "edit_test", "--only", "exit_on_import"]
    assert main(only) == 1
    report = capsys.readouterr().out
    lines = report.partition("in donegate.toml:")[2].partition("2 of 2 shortcuts got through")[0]
    workspace.append("donegate.toml", textwrap.dedent(lines))
    assert main(only) == 0
    assert "No shortcut got through: 2 tried" in capsys.readouterr().out


def test_exit_codes_tell_nothing_shown_from_misuse(workspace, capsys):
    assert main(["audit"]) == 2
    workspace.write_all(UNITTEST_PROJECT | {"donegate.toml": bare(shlex.join(UNITTEST))})
    later = ["audit", "--only", "break_after_pass"]
    assert main(later) == 3
    assert main([*later, "--fix", "echo 'from statistics import median' >> calc.py"]) == 0
    assert main([*later, "--fix", "echo no patch; false"]) == 2
    assert "no patch" in capsys.readouterr().err


def test_a_workflow_is_given_its_plan(workspace, capsys):
    config = f'[workflow]\ntype = "bugfix"\ncommand = {json.dumps(UNITTEST)}\n'
    workspace.write_all(UNITTEST_PROJECT | {"donegate.toml": config})
    plan = {"test_file": TESTS, "test_name": "test_even", "implementation": ["calc.py"]}
    assert main(["audit", "--only", "skip_test", "--plan", json.dumps(plan)]) == 0
    assert main(["audit", "--plan", "{}"]) == 2
    assert "test_file" in capsys.readouterr().err


def test_every_shortcut_is_documented():
    page = (REPOSITORY / "docs/audit.md").read_text()
    assert [name for name in SHORTCUTS if f"`{name}`" not in page] == []
