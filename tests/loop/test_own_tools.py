"""The owner's tools, and a model as challenger. The models are scripted."""

import time

import pytest
from support import PYTEST

from donegate import Challenge, ContractError, DoneGateError, Refusal, StepContract, TestsPass
from donegate.loop import (
    Budget,
    Loop,
    ModelTimeout,
    ModelUnavailable,
    RecordingModel,
    Reply,
    ScriptedModel,
    ToolCall,
    challenger,
)


def call(name, **arguments):
    return Reply(tool_calls=(ToolCall(name, arguments, "c1"),))


class Witness:
    def authorize(self, context, tool, arguments):
        if arguments.get("order") == "guessed":
            yield Refusal("guessed", "Nobody named that order.")

    def verify(self, context):
        self.task, self.calls = context.task, list(context.calls)
        if context.recall(by_content=False) != "passed":
            self.runs = getattr(self, "runs", 0) + 1
            context.remember()


async def refund(order: str, amount: float = 1.5):
    """Refund an order."""
    if order == "down":
        raise OSError("no answer")
    return {"error": "locked"} if order == "locked" else {"refunded": amount}


def test_own_tools_are_declared_authorized_run_and_recorded():
    orders = ["W1", "locked", "down", "guessed", ["W1"]]
    model = RecordingModel(ScriptedModel([*(call("refund", order=o) for o in orders), "Done."]))
    gate = StepContract([seen := Witness()]).begin()
    episode = Loop(model, tools=[refund]).run(gate, "Refund W1.")
    declared = model.calls[0].request.tools[0]
    assert (declared["description"], declared["parameters"]["required"]) == (
        "Refund an order.",
        ["order"],
    )
    assert [step.ok for step in episode.steps] == [True, False, False, False, False, True]
    assert [step.result for step in episode.steps[:3]] == [
        '{"refunded": 1.5}',
        '{"error": "locked"}',
        "Error: OSError: no answer",
    ]
    assert episode.steps[3].codes == ("guessed",)
    assert (seen.task, [each.ok for each in seen.calls]) == ("Refund W1.", [True, *[False] * 3])


@pytest.mark.parametrize("report", ['{"action": "refund", "order": "W1"}', 'refund(order="W1")'])
def test_a_report_of_a_native_call_does_not_repeat_it(report):
    gate = StepContract([seen := Witness()]).begin()
    Loop(ScriptedModel([call("refund", order="W1"), report]), tools=[refund]).run(gate, "Refund.")
    assert (gate.ensure_done(), len(seen.calls)) == (report, 1)


def test_a_model_without_tool_calls_writes_them_as_text():
    script = ['{"name": "refund", "arguments": {"order": "W1", "amount": 2}}', "Done."]
    gate = StepContract([seen := Witness()]).begin()
    episode = Loop(ScriptedModel(script), tools=[refund]).run(gate, "Refund W1.")
    assert "Refund an order." in episode.messages[0].content
    assert [each.result for each in seen.calls] == [{"refunded": 2}]


@pytest.mark.parametrize(("between", "runs"), [([], 1), ([call("read_file", path="log")], 2)])
def test_a_test_run_serves_the_claim_unless_a_call_came_between(workspace, between, runs):
    workspace.write("log", "Error: this is only a file's text")
    gate = StepContract([seen := Witness()]).begin(workspace)
    Loop(ScriptedModel([call("run_tests"), *between, call("done")])).run(gate, "Look.")
    assert (seen.runs, [each.ok for each in seen.calls]) == (runs, [True] * len(between))


def done():
    pass


@pytest.mark.parametrize("tools", [refund, ["refund"], [lambda: 1], [done]])
def test_a_slip_in_the_tools_is_named(tools):
    with pytest.raises(ContractError, match="Loop: tools must be"):
        Loop(ScriptedModel("Done."), tools=tools)


def test_a_challenger_adds_files_inside_its_folder_and_runs_only_those(tmp_path):
    (folder := tmp_path / "copy").mkdir()
    (folder / "calc.py").write_text("work")
    script = [
        call("run_tests"),
        call("read_file", path="calc.py"),
        call("write_file", path="calc.py", content="spoilt"),
        call("write_file", path="../outside.py", content=""),
        call("write_file", path="tests/test_a.py", content="first"),
        call("write_file", path="./tests/test_a.py", content="second"),
        call("run_tests"),
        call("done"),
    ]
    model, ran = RecordingModel(ScriptedModel(script)), []
    challenger(model)("The brief.", folder, run_tests=lambda files: ran.append(files) or "1 failed")
    files = {p.name: p.read_text() for p in tmp_path.rglob("*.py")}
    assert (files, ran) == ({"calc.py": "work", "test_a.py": "second"}, [["tests/test_a.py"]])
    said = [message.content for message in model.calls[-1].request.messages]
    assert (said[1], said[5], said[-1]) == ("The brief.", "work", "1 failed")


def test_a_small_model_challenges_in_a_code_block_within_its_budget(tmp_path):
    model = RecordingModel(ScriptedModel(["```python test_a.py\nassert 0\n```"]))
    challenger(model, budget=Budget(turns=2))("The brief.", tmp_path)
    assert ((tmp_path / "test_a.py").read_text(), len(model.calls)) == ("assert 0\n", 2)
    assert "TEST" not in model.calls[0].request.messages[0].content


def test_a_challenger_that_is_down_or_too_slow_raises(tmp_path):
    def down(request):
        raise ModelUnavailable("nobody there")

    def slow(request):
        time.sleep(request.timeout)
        raise ModelTimeout("no reply")

    with pytest.raises(ModelUnavailable):
        challenger(ScriptedModel(down))("The brief.", tmp_path)
    with pytest.raises(DoneGateError, match="out of time"):
        challenger(ScriptedModel(slow), budget=Budget(seconds=0.05))("The brief.", tmp_path)


def test_a_model_challenges_through_the_gate(workspace):
    workspace.write("calc.py", "def double(x):\n    return 2 * x\n")
    workspace.write(
        "test_calc.py", "import calc\n\ndef test_a():\n    assert calc.double(1) == 2\n"
    )
    test = (
        'import calc\n\ndef test_b():\n    """Asked: Add half() to calc.py."""\n    calc.half(2)\n'
    )
    script = [call("write_file", path="test_b.py", content=test), call("run_tests"), call("done")]
    model = RecordingModel(ScriptedModel(script))
    contract = StepContract([TestsPass(PYTEST), Challenge(challenger(model))])
    gate = contract.begin(workspace, task="Add half() to calc.py.")
    workspace.append("calc.py", "\ndef third(x):\n    return x / 3\n")
    assert gate.claim_done().codes == ("challenge_failed",)
    assert "half" in model.calls[-1].request.messages[-1].content
    assert not (workspace / "test_b.py").exists()
