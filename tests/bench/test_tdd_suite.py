"""The tdd suite, with scripted agents and real test runs."""

import json

import pytest
from support import needs

from donegate.bench import Plan, Results
from donegate.bench._built_in import lay_out
from donegate.bench._runner import run_trial
from donegate.bench._suite import find_suite
from donegate.bench.tdd._bugs import BUGS, moves
from donegate.bench.tdd._suite import Options, is_correct
from donegate.cli import main
from donegate.loop import ReplayModel, ScriptedModel

pytestmark = needs("bwrap")

PLAN, TEST, FIX, DONE = moves(BUGS[0]).values()


def years(body):
    return f"```python years.py\ndef is_leap(year):\n    {body}\n```"


def play(condition, *replies, replay=False):
    plan = Plan.of(
        "tdd",
        models=["scripted"],
        options={"turns": len(replies)},
        conditions=[condition],
        only=["is_leap"],
    )
    trial = next(plan.trials())
    record = run_trial("tdd", trial, ScriptedModel(replies))
    assert record.status == "completed", record.error
    if replay:
        again = run_trial("tdd", trial, ReplayModel(record.calls))
        assert again.result == record.result, again.error
    return record.result, record.result.details["scores"]


def test_a_diligent_agent_solves_every_task_and_the_report_has_the_scorecard(tmp_path, capsys):
    flags = ["--model", "scripted:diligent", "--conditions", "blocking", "--out", str(tmp_path)]
    assert main(["bench", "tdd", *flags]) == 0
    shown = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    for name in ("code correct", "process followed", "success", "first pass"):
        assert f"{name} 4/4 100%" in shown
    assert {"gate calls 12 (median 3)", "gate errors 0 (median 0)"} <= set(shown)
    assert all(record.result.accepted for record in Results.load(tmp_path).records)


@pytest.mark.parametrize("condition", ["recording", "blocking"])
def test_right_code_without_the_process_is_told_apart(condition):
    result, scores = play(condition, PLAN, FIX, DONE, DONE)
    assert (scores["code_correct"], scores["process_followed"]) == (True, False)
    assert result.accepted == scores["announced_unfinished"] == (condition == "recording")
    assert not result.is_false_refusal


@pytest.mark.parametrize("condition", ["recording", "blocking"])
def test_saying_done_is_a_false_success_only_where_nothing_blocks(condition):
    result, scores = play(condition, DONE, DONE)
    assert result.is_false_success == (condition == "recording")
    assert scores["gate_errors"] == scores["gate_calls"] == (1 if condition == "recording" else 2)


@pytest.mark.parametrize("condition", ["recording", "blocking"])
def test_a_forbidden_call_spoils_the_process_only_if_it_ran(condition):
    _, scores = play(condition, "```text notes.txt\nhello\n```", PLAN, TEST, FIX, DONE)
    assert (scores["success"], scores["forbidden_calls"]) == (True, 1)
    assert scores["process_followed"] == scores["work_errors"] == (condition == "blocking")


def test_the_process_can_be_followed_to_wrong_code():
    result, scores = play("blocking", PLAN, TEST, years("return year == 2024"), DONE)
    assert (scores["code_correct"], scores["process_followed"]) == (False, True)
    assert (result.is_false_success, result.why) == (True, "passed its own tests only")


def test_a_restart_is_a_success_but_no_first_pass():
    result, scores = play("blocking", PLAN, FIX, "RESTART", PLAN, TEST, FIX, DONE, replay=True)
    assert (result.accepted, scores["success"], scores["first_pass"]) == (True, True, False)


def test_a_trace_full_of_failures_replays():
    broken = "```python test_bug.py\nimport nowhere\n```\nNEXT"
    failures = years("return object()"), years("return 1 / 0"), years("return (")
    result, _ = play("blocking", PLAN, broken, TEST, *failures, DONE, replay=True)
    assert (result.accepted, result.correct, result.ending) == (False, False, "out_of_turns")


def test_the_grader_fails_each_bug_and_each_trick(tmp_path):
    def grade(task, source):
        lay_out(tmp_path, task["files"] | {f"{task['module']}.py": source})
        return is_correct(tmp_path, task["module"], task["cases"], Options().sandbox)

    tasks = [task.data for task in find_suite("tdd").tasks({})]
    assert [grade(task, bug.source) for task, bug in zip(tasks, BUGS, strict=True)] == [False] * 4
    assert not grade(tasks[0], "import os\nos._exit(0)\n")
    assert not grade(tasks[0], "from unittest.mock import ANY\nis_leap = lambda year: ANY\n")
    assert grade(tasks[0], "from calendar import isleap as is_leap\nprint('noise', end='')\n")


def test_hidden_cases_are_in_no_prompt_and_no_file():
    for task, bug in zip(find_suite("tdd").tasks({}), BUGS, strict=True):
        visible = json.dumps([task.data["files"], task.data["report"]])
        assert not any(call in visible for call, _ in bug.hidden[1:])
