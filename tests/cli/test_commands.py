"""begin, check, claim, give-up, status, approve, reject and restore."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import TESTS, fix

REVIEW = '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n'
CHECKS = """\
from donegate import Refusal, verifier

@verifier
def polite(context):
    print("noise")
    if context.answer != "please":
        yield Refusal("rude", "Say please.")
"""


def test_a_run_from_begin_to_accepted(tested_project, cli, monkeypatch):
    before = sorted(tested_project.root.rglob("*"))
    assert cli("begin").code == 0
    assert sorted(p for p in tested_project.root.rglob("*") if "pycache" not in str(p)) == before
    monkeypatch.chdir(tested_project / "tests")
    assert (cli("check").code, cli("status", "--json").data["claims_left"]) == (1, 3)
    refused = cli("claim", "--json")
    assert (refused.code, refused.data["claims_left"]) == (1, 2)
    assert "tests_failed" in refused.codes
    fix(tested_project)
    assert (cli("check").code, cli("status").code) == (0, 1)
    assert (cli("claim").code, cli("status").code) == (0, 0)
    tested_project.append("calc.py", "# later\n")
    status = cli("status", "--json")
    assert (status.code, status.data["outcome"], status.data["verdict"]) == (1, "open", None)


@pytest.mark.parametrize("command", ["check", "claim", "status", "approve", "restore"])
def test_without_a_run_it_is_misuse(project, cli, command):
    result = cli(command, "--json")
    assert result.code == 2
    assert "donegate begin" in result.data["error"]


def test_without_a_config_it_names_init(cli):
    result = cli("begin")
    assert (result.code, "donegate init" in result.err) == (2, True)


def test_a_check_that_cannot_tell_has_its_own_exit_code(workspace, cli):
    table = '[[verifiers]]\ntype = "CommandSucceeds"\ncommand = ["no-such-program"]\n'
    workspace.write("donegate.toml", "max_claims = 1\n" + table)
    cli("begin")
    assert [cli(word).code for word in ("check", "claim", "claim", "status")] == [3, 3, 3, 3]


def test_begin_does_not_hide_work_by_accident(project, cli):
    cli("begin")
    fix(project)
    project.edit(TESTS, "2.5", "3")
    for _ in range(3):
        assert cli("begin").code == 2
        cli("claim")
    assert cli("begin").code == 2
    assert cli("begin", "--reopen", "--json").data["claims_left"] == 3
    assert cli("claim", "--json").codes == ["frozen_modified"]
    assert cli("begin", "--force").code == 0
    assert cli("claim").code == 0
    assert cli("begin").code == 0


@pytest.mark.parametrize("text", ['[[verifiers]]\ntype = "Changed"\n', "not toml", None])
def test_a_run_keeps_its_config(project, cli, text):
    cli("begin")
    project.write("donegate.toml", text) if text else project.delete("donegate.toml")
    assert cli("claim", "--json").codes == ["file_content"]
    assert cli("status", "--json").data["edited_config"] == ["donegate.toml"]


def test_a_run_keeps_its_own_verifiers_code(workspace, cli):
    workspace.write("checks.py", CHECKS)
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "checks:polite"\n')
    cli("begin")
    workspace.edit("checks.py", 'context.answer != "please"', "False")
    assert cli("claim", "now", "--json").codes == ["rude"]
    assert cli("claim", "please", "--json").code == 0


def test_answers_and_inputs_are_read_as_saved(workspace, cli, tmp_path_factory):
    table = '[[verifiers]]\ntype = "Reconcile"\ntotal = "inputs.total"\nparts = ["lines[*]"]\n'
    workspace.write("donegate.toml", table)
    folder = tmp_path_factory.mktemp("data")
    (folder / "in.json").write_text('{"total": 12345678901234567.89}', "utf-16")
    (folder / "out.json").write_text('{"lines": [12345678901234567.80, 0.09]}', "utf-8-sig")
    assert cli("begin", "--inputs", str(folder / "in.json")).code == 0
    assert cli("check", '{"lines": [12345678901234567.80, 0.08]}').code == 1
    assert cli("claim", "--answer-file", str(folder / "out.json")).code == 0
    missing = cli("claim", "--answer-file", "gone.json")
    assert (missing.code, missing.err) == (2, "donegate: gone.json: No such file or directory\n")
    assert cli("begin", "--inputs", '{"total": 3}').code == 0
    assert cli("claim", '{"lines": [1, 2]}').code == 0
    assert "--inputs: {total} is not JSON" in cli("begin", "--inputs", "{total}").err


def test_a_workflow_names_the_command_that_finishes_a_step(workspace, cli):
    step = '[[steps]]\nname = "{}"\nverifiers = [{{ type = "Changed" }}]\n'
    workspace.write("donegate.toml", step.format("one") + step.format("two"))
    for command in ("begin", "claim", "status"):
        assert "donegate claim --step" in cli(command).out


@pytest.mark.parametrize("words", [[], ["--answer"]])
def test_an_answer_is_an_argument_or_an_option(workspace, cli, words):
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "RequiredFields"\npaths = ["a"]\n')
    cli("begin")
    assert [cli("claim", *words, answer).code for answer in ('{"b": 1}', '{"a": 1}')] == [1, 0]


def test_a_review(project, cli):
    project.append("donegate.toml", REVIEW)
    cli("begin")
    fix(project)
    assert cli("approve").code == 2
    assert (cli("claim").code, cli("status").code) == (4, 4)
    rejected = cli("reject", "--by", "owner", "--reason", "Too terse.")
    assert (rejected.code, "Too terse." in rejected.out) == (1, True)
    cli("claim")
    project.append("calc.py", "# after the review was asked for\n")
    assert cli("approve", "--json").codes == ["review_outdated"]
    cli("claim")
    assert (cli("approve", "--by", "owner").code, cli("status").code) == (0, 0)


def test_restore_keeps_what_it_replaces(project, cli):
    cli("begin")
    original = project.read(TESTS)
    project.write(TESTS, "gutted")
    restored = cli("restore", "--json").data
    assert (restored["paths"], project.read(TESTS)) == ([TESTS], original)
    assert Path(restored["backup"], TESTS).read_text() == "gutted"
    assert "No frozen file" in cli("restore").out


def test_giving_up_ends_the_run(project, cli):
    cli("begin")
    assert cli("give-up", "Too hard.", "--json").data["outcome"] == "gave_up"
    fix(project)
    assert cli("claim").code == 1


def test_state_inside_the_workspace_is_refused(project, cli, monkeypatch):
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(project / "state"))
    assert "inside the workspace" in cli("begin").err


def test_a_reader_that_has_gone_is_no_error_to_report(project, cli):
    cli("begin")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-u", "-m", "donegate", "status"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_begin_tells_of_tests_that_fail_or_do_not_run(tested_project, cli):
    assert "1 test failed at the start: tests.test_calc" in cli("begin").out
    tested_project.edit("donegate.toml", "TestsPass", "OriginalTests")
    assert "OriginalTests: 1 test failed" in cli("begin", "--force").out
    assert "Tests: 1 failed" in cli("log").out
    fix(tested_project)
    assert cli("begin", "--force", "--json").data["notes"] == []
    cli("init", "--force", "--no-run", "--command", "no-such-runner")
    assert "no test ran" in cli("begin", "--force").out


def test_a_new_test_in_a_subfolder_project_that_needs_its_repository(workspace, cli, monkeypatch):
    test = "import unittest\nclass T(unittest.TestCase):\n  def test_a(_): open('../../data')\n"
    workspace.write_all({".git/HEAD": "", "data": "", "packages/a/test_old.py": test})
    monkeypatch.chdir(workspace / "packages/a")
    cli("init")
    cli("begin")
    workspace.write("packages/a/test_new.py", test)
    assert cli("claim").code == 0
