import os
import subprocess
import sys
import time

import pytest
from support import REPOSITORY

from donegate import ContractError, FileCheck, Refusal, StepContract, Workflow, verifier
from donegate.loop import (
    Budget,
    ContextOverflow,
    FencedCode,
    Loop,
    ModelTimeout,
    ModelUnavailable,
    NotRecorded,
    RecordingModel,
    ReplayModel,
    Reply,
    ScriptedModel,
    ToolCall,
)
from donegate.testing import passing
from donegate.workflows import Plan

GREETS = FileCheck("a.txt", contains="hello")
CONTRACT = StepContract([GREETS], max_claims=3)
GOOD, BAD = "```text a.txt\nhello\n```", "```text a.txt\nbye\n```"


def call(name, **arguments):
    return Reply(tool_calls=(ToolCall(name, arguments, "c1"),))


def run(workspace, script, contract=CONTRACT, **options):
    gate = contract.begin(workspace)
    episode = Loop(ScriptedModel(script), **options).run(gate, "Greet.")
    assert episode.outcome == gate.outcome != "open"
    return episode


def trail(episode):
    return [(step.tool, step.ok) for step in episode.steps]


def test_tool_calls_read_write_test_and_finish(workspace):
    write = call("write_file", path="a.txt", content="hello")
    script = [call("done"), write, call("read_file", path="a.txt"), call("run_tests"), call("done")]
    episode = run(workspace, script)
    assert (episode.ending, episode.turns) == ("accepted", 5)
    assert [step.ok for step in episode.steps] == [False, True, True, True, True]
    assert (episode.messages[7].role, episode.messages[7].content) == ("tool", "hello")


def test_fenced_code_is_tested_unasked_and_a_pass_is_not_the_end(workspace):
    episode = run(workspace, [BAD, GOOD, "DONE"])
    assert trail(episode) == [
        ("write_file", True),
        ("run_tests", False),
        ("write_file", True),
        ("run_tests", True),
        ("done", True),
    ]


def test_checked_edits_end_the_task_once_the_contract_holds(workspace):
    episode = run(workspace, [BAD, BAD, BAD, GOOD, BAD], check_edits=True)
    assert (episode.ending, episode.turns) == ("accepted", 4)
    assert "hello" in episode.messages[3].content


def test_without_the_test_tool_no_test_runs(workspace):
    episode = run(workspace, [GOOD, "TEST", "DONE"], tests=False)
    assert trail(episode) == [("write_file", True), ("run_tests", False), ("done", True)]
    assert "no tool run_tests" in episode.steps[1].result


@pytest.mark.parametrize("reply", ["It all works now.", "", Reply("Fixed!")])
def test_a_reply_with_no_action_is_a_claim(workspace, reply):
    episode = run(workspace, [reply])
    assert (episode.ending, trail(episode)) == ("exhausted", [("done", False)] * 3)


def test_a_reply_that_was_cut_off_is_no_claim(workspace):
    workspace.write("a.txt", "hello")
    episode = run(workspace, [Reply("Let me th", truncated=True)], budget=Budget(turns=2))
    assert (episode.ending, episode.steps) == ("out_of_turns", ())


def slowly(request):
    time.sleep(request.timeout)
    raise ModelTimeout("no reply")


def overflowing(request):
    raise ContextOverflow("too long")


@pytest.mark.parametrize(
    ("script", "budget", "ending"),
    [
        ([GOOD], Budget(turns=2), "out_of_turns"),
        ([Reply(GOOD, output_tokens=60)], Budget(tokens=100), "out_of_tokens"),
        (slowly, Budget(seconds=0.05), "out_of_time"),
        (overflowing, Budget(), "context_overflow"),
        (["GIVE UP: stuck"], Budget(), "gave_up"),
        ([call("give_up")], Budget(), "gave_up"),
    ],
)
def test_no_limit_ends_as_accepted_even_on_good_work(workspace, script, budget, ending):
    workspace.write("a.txt", "hello")
    episode = run(workspace, script, budget=budget)
    assert (episode.outcome, episode.ending) == ("gave_up", ending)
    assert episode.turns <= 2


def test_a_lost_server_is_raised_and_the_run_says_why(workspace):
    def down(request):
        raise ModelUnavailable("nobody there")

    gate = CONTRACT.begin(workspace)
    with pytest.raises(ModelUnavailable):
        Loop(ScriptedModel(down)).run(gate, "Greet.")
    assert gate.outcome == "gave_up"
    assert "nobody there" in gate.verdict.feedback


def test_nothing_is_written_after_acceptance(workspace):
    workspace.write("a.txt", "hello")
    late = ToolCall("write_file", {"path": "a.txt", "content": "bye"})
    assert run(workspace, [Reply(tool_calls=(ToolCall("done"), late))]).ending == "accepted"
    assert workspace.read("a.txt") == "hello"


@pytest.mark.parametrize("path", ["../out/x", "{out}/x", "link/x", "sub/../../out/x", "file"])
def test_file_tools_stay_inside_the_workspace(tmp_path, path):
    work, out = tmp_path / "work", tmp_path / "out"
    work.mkdir()
    out.mkdir()
    (out / "x").write_text("private")
    (work / "link").symlink_to(out)
    (work / "file").symlink_to(out / "x")
    path = path.format(out=out)
    script = [call("read_file", path=path), call("write_file", path=path, content="")]
    episode = run(work, script, budget=Budget(turns=2))
    assert ["outside the workspace" in step.result for step in episode.steps] == [True, True]
    assert (out / "x").read_text() == "private"


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (call("gcd"), "no tool gcd"),
        (call("write_file", path="a.txt", content=3), "needs text for: content"),
        (call("read_file", path="none"), "no file none"),
        (call("read_file", path="pipe"), "no file pipe"),
        (call("read_file", path="a\0"), "outside"),
        (call("read_file", path="n" * 5000), "Cannot read"),
        (call("write_file", path=".", content=""), "not a file"),
        (call("write_file", path=".git/config", content=""), ".git"),
        (Reply('<tool_call>{"name": "done"'), "could not be read"),
    ],
)
def test_a_slip_is_explained_and_the_loop_goes_on(workspace, slip, said):
    workspace.write("a.txt", "hello")
    os.mkfifo(os.path.join(workspace, "pipe"))
    episode = run(workspace, [slip, call("done")])
    assert (episode.ending, episode.turns) == ("accepted", 2)
    assert said in episode.messages[3].content


def test_a_contract_without_files_judges_the_reply():
    @verifier
    def total(context):
        if "42" not in context.answer:
            yield Refusal("wrong_total", "The total is wrong.")

    gate = StepContract([total]).begin()
    Loop(ScriptedModel(["41", "```text\n42\n```"])).run(gate, "Add.")
    assert "42" in gate.ensure_done()


WORKFLOW = Workflow(
    [
        StepContract([Plan({"file": "path"})], name="plan", allowed_tools=["read_*"]),
        StepContract([GREETS], name="write", instructions="Write to {file}."),
    ]
)


@pytest.mark.parametrize(
    "script",
    [
        [GOOD, "DONE", 'NEXT {"file": "a.txt"}', GOOD, "DONE"],
        [
            call("write_file", path="a.txt", content="hello"),
            call("done"),
            call("complete_step", answer='{"file": "a.txt"}'),
            call("write_file", path="a.txt", content="hello"),
            call("done"),
        ],
    ],
    ids=["fenced", "tools"],
)
def test_a_workflow_blocks_tools_and_ends_only_after_its_last_step(workspace, script):
    episode = run(workspace, script, WORKFLOW)
    assert (episode.ending, episode.turns) == ("accepted", 5)
    codes = [step.codes for step in episode.steps[:3]]
    assert codes == [("tool_not_allowed",), ("workflow_unfinished",), ()]
    assert "Write to a.txt." in episode.steps[2].result


@pytest.mark.parametrize("restarts", [True, False])
def test_a_restart_undoes_the_work_only_where_it_is_offered(workspace, restarts):
    run(
        workspace,
        ['NEXT {"file": "a.txt"}', BAD, "RESTART", "GIVE UP"],
        WORKFLOW,
        restarts=restarts,
    )
    assert (workspace / "a.txt").exists() is not restarts


def test_tests_that_a_step_forbids_are_not_run_for_the_model(workspace):
    contract = StepContract([GREETS], allowed_tools=["write_file"])
    episode = run(workspace, [GOOD, "DONE"], contract)
    assert trail(episode) == [("write_file", True), ("done", True)]


def test_a_recording_replays_and_a_departure_from_it_is_an_error(tmp_path):
    recorder = RecordingModel(ScriptedModel([BAD, GOOD, "DONE"]))

    def play(model, name, task):
        (tmp_path / name).mkdir()
        return Loop(model, actions=FencedCode()).run(CONTRACT.begin(tmp_path / name), task)

    first = play(recorder, "first", "Greet.")
    assert play(ReplayModel(recorder.calls), "again", "Greet.").messages == first.messages
    with pytest.raises(NotRecorded, match="Wave"):
        play(ReplayModel(recorder.calls), "other", "Wave.")


@pytest.mark.parametrize("value", [0, -1, "8"])
def test_a_budget_is_a_positive_number(value):
    with pytest.raises(ContractError, match="turns"):
        Budget(turns=value)


def test_the_example_runs():
    example = REPOSITORY / "examples" / "local_model_loop.py"
    output = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert "tests_failed" in output.stdout
    assert output.stdout.splitlines()[-1].startswith("accepted")


@pytest.mark.parametrize(
    "slip",
    [
        {"model": "qwen3:8b"},
        {"model": ScriptedModel},
        {"actions": "fenced"},
        {"fallback": FencedCode},
        {"budget": 5},
        {"sampling": {"seed": 1}},
        {"tests": "pytest"},
    ],
)
def test_a_slip_in_an_option_is_named_at_once(slip):
    with pytest.raises(ContractError, match=f"Loop: {next(iter(slip))} must be"):
        Loop(**{"model": ScriptedModel("done")} | slip)


def test_a_slip_in_the_call_does_not_give_the_run_up():
    contract, loop = StepContract([passing()]), Loop(ScriptedModel(Reply("done")))
    gate = contract.begin()
    with pytest.raises(ContractError, match=r"contract\.begin"):
        loop.run(contract, "Do it.")
    with pytest.raises(ContractError, match="task as text"):
        loop.run(gate, None)
    assert loop.run(gate, "Do it.").ending == "accepted"


def test_a_model_that_gives_bare_text_is_named():
    class Bare:
        def complete(self, request):
            return "done"

    with pytest.raises(ContractError, match="must give a Reply"):
        Loop(Bare()).run(StepContract([passing()]).begin(), "Do it.")
