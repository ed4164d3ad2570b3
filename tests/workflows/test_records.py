"""What is kept and published: an old journal, the manual's code, and the replay script."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from support import REPOSITORY

from donegate import StepContract, Workflow
from donegate.report._journals import journal_metrics
from donegate.workflows import Approval, Plan

VERSION_1 = Path(__file__).parent / "workflow-v1.jsonl"
FLOW = Workflow(
    [
        StepContract([Plan({"goal": "text"})], name="plan", allowed_tools=["read"]),
        StepContract([Approval("Go?")], name="ask", instructions="Ask about {goal}."),
    ],
    idle_timeout=60,
)


def test_a_workflows_journal_of_version_1_goes_on(tmp_path):
    gate = FLOW.resume(shutil.copy(VERSION_1, tmp_path))
    status = gate.status()
    assert (status.step, status.plan, status.restarts) == ("ask", {"goal": "ship"}, 1)
    assert gate.approve(by="ops").outcome == "accepted"
    run = journal_metrics([gate.journal])["by_run"][0]
    counts = [run[name] for name in ("first_pass", "timeouts", "work_errors", "gate_errors")]
    assert counts == [False, 1, 2, 1]


def test_the_replay_script_on_a_scripted_recording(workspace):
    def test(value, name):
        body = f"    def {name}(self): self.assertEqual(user_payload.N, {value})\n"
        return f"import unittest, user_payload\nclass T(unittest.TestCase):\n{body}"

    def edit(path, old, new):
        return "edit_file", {"path": path, "edits": [{"oldText": old, "newText": new}]}

    plan = {"testFile": "test_regression.py", "testName": "test_new"}
    plan["implementationTarget"] = "user_payload.py"
    calls = [
        ("centian.task_complete_planning", {"planning": {"parameters": plan}}),
        ("write_file", {"path": "test_regression.py", "content": test(2, "test_new")}),
        ("execute_command", {"command": f"touch {workspace / 'ran'}"}),
        ("centian.task_complete_step", {"step": 3}),
        edit("test_regression.py", "N, 2", "N, 1"),
        ("centian.task_complete_step", {"step": 4}),
        edit("test_regression.py", "N, 1", "N, 2"),
        edit("user_payload.py", "1", "2"),
    ]
    suite = "benchmarks/context_sprawl_v1"
    fixture, run = (
        f"{suite}/cases/bug_fix_v1/fixture",
        f"{suite}/results/baseline_no_noise/a/runs/b",
    )
    lines = [json.dumps({"tool_call": {"name": n, "arguments": a, "result": {}}}) for n, a in calls]
    workspace.write_all(
        {
            f"{fixture}/user_payload.py": "N = 1\n",
            f"{fixture}/test_user_payload.py": test("user_payload.N", "test_old"),
            f"{run}/run.json": '{"selectedModel": "scripted", "attempt": 1}',
            f"{run}/logs/requests_1.jsonl": "\n".join(lines),
        }
    )
    script = [sys.executable, REPOSITORY / "benchmarks/replay_tdd_runs.py", workspace.root]
    done = subprocess.run(script, capture_output=True, text=True, timeout=300)
    calls = ["plan", "red", "done[frozen_modified,implementation_unchanged]", "stop"]
    assert done.stdout.split()[:6] == ["scripted-1", "accepted", *calls], done.stderr
    assert not (workspace / "ran").exists()
