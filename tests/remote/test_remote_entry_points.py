"""A Remote is accepted wherever a workspace is, and a contract that lacks one is told so."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from support import REPOSITORY, needs

from donegate import CommandSucceeds, FileCheck, Frozen, StepContract, TestsPass
from donegate.config import ConfigError, loads
from donegate.loop import Loop, Reply, ScriptedModel, ToolCall

CONFIG = '[[verifiers]]\ntype = "CommandSucceeds"\ncommand = "grep + calc.py"\n\n[remote]\n'


def is_told(verdict):
    return any("Remote(" in note and "cache=False" in note for note in verdict.notes)


def test_a_local_contract_whose_command_runs_elsewhere_is_told(side, workspace):
    def check(verifier):
        return StepContract([verifier]).begin(workspace).check()

    side.fix()
    workspace.write("tests/test_calc.py", "an outdated checkout")
    workspace.write("there.sh", f'{shlex.join(side.via("ssh"))} "cd \\"{side.folder}\\" && $*"')
    tests = f"sh there.sh {shlex.join(side.pytest)}"
    reported = f"{tests} --junitxml=r.xml; sh there.sh cat r.xml >report.xml"
    moved = f"cd {shlex.quote(str(side.folder))} && {shlex.join(side.pytest)}"
    for verifier in (
        CommandSucceeds(tests),
        TestsPass(reported, junit="report.xml"),
    ):
        verdict = check(verifier)
        assert verdict.accepted, verdict.feedback
        assert is_told(verdict)
    assert is_told(check(TestsPass(tests)))
    (workspace.root / "tests/test_calc.py").unlink()
    assert is_told(check(TestsPass(moved)))
    assert not is_told(check(CommandSucceeds(tests, cache=False)))
    assert not is_told(check(CommandSucceeds("echo ssh-keygen docker")))
    assert not is_told(StepContract([TestsPass(side.pytest)]).begin(side.folder).check())


def test_the_loops_file_tools_work_over_there(side):
    calls = [
        ("read_file", {"path": "calc.py"}),
        ("write_file", {"path": "a/b.txt", "content": "é"}),
    ]
    script = [Reply(tool_calls=(ToolCall(name, given, "c"),)) for name, given in calls]
    gate = StepContract([FileCheck("a/b.txt")]).begin(side.remote())
    episode = Loop(ScriptedModel([*script, "Done."])).run(gate, "Write.")
    assert episode.outcome == "accepted"
    assert all(step.ok for step in episode.steps)
    assert (side.folder / "a/b.txt").read_text() == "é"


def test_the_command_line_and_the_stop_hook_judge_the_configs_remote(side, workspace, tmp_path):
    def donegate(*words, stdin=""):
        env = os.environ | {"DONEGATE_STATE_DIR": str(tmp_path / "state")}
        line = [sys.executable, "-m", "donegate", *words]
        return subprocess.run(
            line, cwd=workspace, env=env, input=stdin, capture_output=True, text=True
        )

    def stop():
        event = {"hook_event_name": "Stop", "session_id": "s", "cwd": str(workspace.root)}
        done = donegate("hook", "claude", stdin=json.dumps(event))
        return done.stdout + done.stderr

    (wire := tmp_path / "wire").write_text('"$@"')
    via = json.dumps(["sh", str(wire), *side.via()], ensure_ascii=False)
    workspace.write("donegate.toml", f'{CONFIG}via = {via}\npath = "/app"\n')
    assert donegate("begin").returncode == 0
    side.fix()
    assert donegate("check").returncode == 0
    side.write({"calc.py": "broken"})
    assert "command_failed" in stop()
    side.fix()
    wire.write_text("exit 255")
    lost = donegate("claim", "Done.")
    assert (lost.returncode, "remote_unreachable" in lost.stdout) == (3, True), lost.stderr
    assert "cannot be reached" in stop()
    wire.write_text('"$@"')
    assert donegate("claim", "Done.").returncode == 0


def test_work_that_a_stop_could_not_see_never_joins_the_baseline(side, workspace, tmp_path):
    def hook(event, **fields):
        fields |= {"hook_event_name": event, "session_id": "s", "cwd": str(workspace.root)}
        env = os.environ | {"DONEGATE_STATE_DIR": str(tmp_path / "state")}
        line = [sys.executable, "-m", "donegate", "hook", "claude"]
        return subprocess.check_output(line, env=env, input=json.dumps(fields), text=True)

    (wire := tmp_path / "wire").write_text('"$@"')
    via = json.dumps(["sh", str(wire), *side.via()], ensure_ascii=False)
    frozen = '[[verifiers]]\ntype = "Frozen"\npatterns = ["calc.py"]\n'
    workspace.write("donegate.toml", f'{frozen}[remote]\nvia = {via}\npath = "/app"\n')
    hook("SessionStart", source="startup")
    hook("UserPromptSubmit", prompt="Go.")
    side.fix()
    wire.write_text("exit 255")
    assert "cannot be reached" in hook("Stop")
    wire.write_text('"$@"')
    hook("UserPromptSubmit", prompt="Go on.")
    assert "frozen_modified" in hook("Stop")


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('path = "/app"', "remote: expected a table with via and path"),
        ('via = "ssh box"\npath = "/app"', "via is a list"),
        ('via = ["ssh"]\npath = "/app"\ntimout = 5', "line 8.*Did you mean 'timeout'"),
    ],
)
def test_a_mistake_in_the_config_is_named(table, said):
    with pytest.raises(ConfigError, match=said):
        loads(CONFIG + table)


@needs("bwrap")
def test_the_example_runs():
    printed = subprocess.check_output(
        [sys.executable, REPOSITORY / "examples/remote.py"], text=True
    )
    assert printed.index("test_calc.py::test_add") < printed.index("1 had failed at the start")


def test_an_adapter_keeps_a_remote_threads_baseline(side, tmp_path):
    from integrations.drivers import LangChain, call, restart

    contract = StepContract([Frozen("calc.py")], max_claims=1)
    options = {"journal": tmp_path / "runs", "on_not_done": "return"}

    def outcome(*moves):
        restart()
        remote = side.remote("function", name="box")
        (agent := LangChain("invoke", contract, workspace=remote, **options)).run(*moves)
        return agent.report.outcome

    file = side.folder / "calc.py"
    original = file.read_text()
    assert outcome(call("write", path=str(file), text="edited")) == "exhausted"
    assert outcome() == "exhausted"
    assert outcome(call("write", path=str(file), text=original)) == "accepted"
