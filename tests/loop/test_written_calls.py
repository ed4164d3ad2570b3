"""Tool calls that small models write as text. The replies are scripted."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate import FileCheck, StepContract
from donegate.loop import Budget, FencedCode, Loop, Reply, ScriptedModel, ToolCalls
from donegate.loop._actions import TOOLS
from donegate.loop._written import Unusable

pytestmark = pytest.mark.parametrize("actions", [ToolCalls(), FencedCode(target="a.py")])
CODE = 'def f():\n    return {"name": "done"}'
ARGUMENTS = {"path": "a.py", "content": CODE}
CALL = json.dumps({"name": "write_file", "arguments": ARGUMENTS})
WRITE, TEST = ("write_file", ARGUMENTS), ("run_tests", {})


def parse(actions, text, **more):
    return [(call.name, call.arguments) for call in actions.parse(Reply(text, **more), TOOLS)]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (CALL, [WRITE]),
        (f"I will mend {{it}}.\r\n```json\r\n{CALL}\r\n```\r\nThere.", [WRITE]),
        (f'```\n[{CALL}, {{"name": "run_tests"}}]\n```', [WRITE, TEST]),
        (f"<tool_call>\n{CALL}\n</tool_call><tool_call>{CALL}</tool_call>", [WRITE, WRITE]),
        (f'{{"type": "function", "function": {CALL}}}', [WRITE]),
        (json.dumps({"arguments": json.dumps(ARGUMENTS), "name": "write_file"}), [WRITE]),
        (json.dumps({"tool": "write_file", **ARGUMENTS}), [WRITE]),
        (CALL.replace("\\n", "\n"), [WRITE]),
        (CALL.replace(json.dumps(CODE), f'"""{CODE}"""'), [WRITE]),
        (CALL.replace(json.dumps(CODE), f'"""{CODE}"""')[:-1], [WRITE]),
        (CALL[:-1], [WRITE]),
        ('So: {name: "run_tests", arguments: {},}', [TEST]),
        (f'```python\nwrite_file(path="a.py", content={CODE!r})\nrun_tests()\n```', [WRITE, TEST]),
        (f"<function=write_file>{json.dumps(ARGUMENTS)}</function>", [WRITE]),
        (
            "<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>",
            [("read_file", {"path": "a"})],
        ),
        ('{"name": "gcd", "arguments": {"a": 1}}', [("gcd", {"a": 1})]),
        ('The customer is {"name": "Ada", "of": {"name": "done"}}', []),
    ],
)
def test_a_call_is_read_as_the_call_that_it_is(actions, text, calls):
    assert parse(actions, text) == calls


def test_source_code_holds_no_calls(actions):
    assert {name for name, _ in parse(actions, f"```py\n{CODE}\ndone()\n```")} <= {"write_file"}


@pytest.mark.parametrize(
    "text",
    [
        CALL[:-12],
        CALL.replace(json.dumps(CODE), '"""def f():\n    """Doc."""\n    return {}"""'),
        '<tool_call>{"path": }</tool_call>',
        '{"name": "done", "arguments": "{"}',
        'write_file("a.py", code)',
    ],
)
def test_a_call_that_cannot_be_read_is_a_slip_and_no_claim(actions, text, workspace):
    workspace.write("a.py", "kept")
    gate = StepContract([FileCheck("a.py")]).begin(workspace)
    episode = Loop(ScriptedModel([text]), actions=actions, budget=Budget(turns=2)).run(gate, "Go.")
    assert (episode.ending, episode.steps, episode.slips) == ("out_of_turns", (), 2)
    assert "could not be read" in episode.messages[3].content


@pytest.mark.parametrize(("tokens", "tools"), [(152, []), (1, ["done"])])
def test_a_reply_that_the_server_dropped_is_no_claim(actions, workspace, tokens, tools):
    gate = StepContract([FileCheck("a.py")]).begin(workspace)
    model = SimpleNamespace(complete=lambda request: Reply("", output_tokens=tokens))
    episode = Loop(model, actions=actions, budget=Budget(turns=1)).run(gate, "Go.")
    assert ([step.tool for step in episode.steps], episode.slips) == (tools, 1 - len(tools))


def test_a_program_that_was_only_printed_is_no_claim(actions, workspace):
    gate = StepContract([FileCheck("a.py")]).begin(workspace)
    model = ScriptedModel([CALL.replace("a.py", "other.py"), f"```python a.py\n{CODE}\n```"])
    episode = Loop(model, actions=actions, budget=Budget(turns=2)).run(gate, "Go.")
    assert "done" not in [step.tool for step in episode.steps]


@given(cut=st.integers(len('{"name": "write_file"'), len(CALL) - 1))
def test_a_call_that_was_cut_off_is_never_mended(actions, cut):
    with pytest.raises(Unusable):
        parse(actions, CALL[:cut], truncated=True)
