"""Every way out of an OpenAI Agents SDK run. The models are scripted."""

import asyncio
import os
import sys

import pytest
from agents import (
    Agent,
    CustomTool,
    MaxTurnsExceeded,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel
from integrations.drivers import RIGHT, Script, call, openai_model, write
from openai.types.responses import ResponseCustomToolCall
from pydantic import BaseModel

from donegate import Called, Frozen, NotDone, StepContract, Workflow
from donegate.integrations.openai_agents import guard
from donegate.testing import passing


class Reply(BaseModel):
    text: str


@function_tool
def echo(text: str) -> str:
    """Repeat the text."""
    return text


def agent_of(script, name="worker", **options):
    return Agent(name, model=openai_model(script), **options)


def only(*tools):
    return Workflow([StepContract([passing()], allowed_tools=tools)])


def test_structured_output_is_claimed():
    agent = agent_of(Script('{"text": "no"}', '{"text": "right"}'), output_type=Reply)
    assert guard(agent, RIGHT).run_sync("Do it.").final_output == Reply(text="right")


def test_max_turns_propagates_and_its_handlers_answer_is_claimed():
    def run(**options):
        agent = agent_of(Script(*[call("echo", text="x")] * 9), tools=[echo])
        return guard(agent, RIGHT).run_sync("Do it.", max_turns=1, **options)

    with pytest.raises(MaxTurnsExceeded):
        run()
    with pytest.raises(NotDone, match="wrong_answer"):
        run(error_handlers={"max_turns": lambda data: "All done!"})


def test_stopping_on_a_tool_is_claimed_but_a_check_is_no_answer():
    script = Script(call("check"), call("echo", text="guess"), call("echo", text="right"))
    agent = agent_of(script, tools=[echo], tool_use_behavior="stop_on_first_tool")
    result = guard(agent, RIGHT, tools=True).run_sync("Do it.")
    assert (result.final_output, result.donegate.verdict.claims_left) == ("right", 2)


def test_endless_checks_that_each_end_a_pass_are_capped():
    agent = agent_of(Script(*[call("check")] * 30), tool_use_behavior="stop_on_first_tool")
    with pytest.raises(NotDone, match="stopped_early"):
        guard(agent, RIGHT, tools=True).run_sync("Do it.")


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff])
def test_after_a_handoff_the_last_agent_is_refused_and_governed(wrap, tmp_path):
    class Hooks(RunHooks):
        async def on_handoff(self, context, from_agent, to_agent):
            seen.append(to_agent.name)

    seen, script = [], Script(call("write", path=str(tmp_path / "x"), text=""), "guess", "right")
    second = agent_of(script, "second", tools=[function_tool(write)])
    first = agent_of(Script(call("transfer_to_second")), handoffs=[wrap(second)])
    workflow = Workflow([StepContract(RIGHT.verifiers, allowed_tools=())])
    result = guard(first, workflow).run_sync("Do it.", hooks=Hooks())
    assert (result.final_output, result.last_agent, seen) == ("right", second, ["second"])
    assert "tool_not_allowed" in script.prompts[1]
    assert not (tmp_path / "x").exists()


def test_an_agent_that_is_a_tool_or_run_plainly_is_left_alone():
    script = Script("right", "guess", "guess")
    inner = agent_of(script, "inner")
    guard(inner, RIGHT, tools=True).run_sync("Do it.")
    outer = agent_of(Script(call("ask", input="?"), "right"), tools=[inner.as_tool("ask", "Ask.")])
    assert guard(outer, RIGHT, tools=True).run_sync("Do it.").donegate.verdict.claims_left == 3
    assert script.offered == []
    assert asyncio.run(Runner.run(inner, "Do it.")).final_output == "guess"


def test_a_blocked_tool_without_guardrails_ends_the_run():
    ran = []
    tool = CustomTool("raw", "Takes text.", lambda context, text: ran.append(text))
    request = ResponseCustomToolCall(type="custom_tool_call", name="raw", call_id="1", input="x")
    agent = Agent("worker", model=ScriptedModel([[request]]), tools=[tool])
    with pytest.raises(NotDone, match="tool_not_allowed"):
        guard(agent, only()).run_sync("Do it.")
    assert ran == []


def test_a_session_gets_each_message_once_and_names_the_thread():
    script, session = Script("guess", "right"), SQLiteSession("chat")
    result = guard(agent_of(script), RIGHT).run_sync("Do it.", session=session)
    assert script.prompts[1].count("Do it.") == 1
    assert (len(asyncio.run(session.get_items())), result.donegate.thread) == (4, "chat")
    session.close()


def test_a_chain_of_responses_gets_only_the_refusal():
    agent = agent_of(Script("guess", "right"))
    guard(agent, RIGHT).run_sync("Do it.", previous_response_id="earlier")
    first, second = agent.model.calls
    assert second.previous_response_id not in (None, first.previous_response_id)
    assert len(second.input) == 1


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_approval_pauses_and_keeps_the_baseline_and_budget(workspace, is_stored):
    workspace.write("spec", "strict")
    script = Script("guess", call("write", path=str(workspace / "spec"), text=""), "right", "right")
    agent = agent_of(script, tools=[function_tool(write, needs_approval=True)])
    contract = StepContract([*RIGHT.verifiers, Frozen("spec")], max_claims=3)
    gated = guard(agent, contract, workspace=workspace, tools=True)
    paused = gated.run_sync("Do it.")
    assert (paused.donegate.outcome, paused.donegate.verdict.codes) == ("open", ("paused",))
    state = paused.to_state()
    if is_stored:
        state = asyncio.run(RunState.from_json(agent, state.to_json()))
    state.approve(state.get_interruptions()[0])
    with pytest.raises(NotDone, match="Pass journal="):
        guard(agent, contract, workspace=workspace).run_sync(state)
    with pytest.raises(NotDone, match="spec"):
        gated.run_sync(state)
    assert len(script.prompts) == 4


def test_starting_over_after_a_pause_keeps_the_baseline(workspace):
    workspace.write("spec", "strict")
    script = Script(call("write", path=str(workspace / "spec"), text=""), call("ask"))
    ask = function_tool(lambda: "yes", name_override="ask", needs_approval=True)
    agent = agent_of(script, tools=[function_tool(write), ask])
    gated = guard(agent, StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    assert gated.run_sync("Do it.").interruptions
    with pytest.raises(NotDone, match="spec"):
        gated.run_sync("Start over.")


@pytest.mark.parametrize("mode", ["immediate", "after_turn"])
def test_a_cancelled_stream_is_not_done(mode):
    stream = guard(agent_of(Script("right")), RIGHT).run_streamed("Do it.")

    async def cancel():
        async for _ in stream.stream_events():
            assert stream.final_output is None
            stream.cancel(mode)

    with pytest.raises(NotDone, match="cancelled"):
        asyncio.run(cancel())
    assert not stream.final_output


def test_a_stream_has_no_refused_output_before_or_after_its_end():
    stream = guard(agent_of(Script()), RIGHT, on_not_done="return").run_streamed("Do it.")

    async def read():
        return {stream.final_output_as(str) async for _ in stream.stream_events()}

    assert asyncio.run(read()) == {None}
    assert stream.final_output_as(str) is stream.final_output is stream.donegate


def test_concurrent_runs_of_one_agent_keep_apart():
    class Wanted:
        def verify(self, context):
            assert context.inputs

    contract = StepContract([Wanted()], max_claims=2)
    gated = guard(
        agent_of(Script()), contract, inputs=lambda run: run.context, on_not_done="return"
    )

    async def run():
        return await asyncio.gather(*(gated.run("Do it.", context=n % 2) for n in range(10)))

    assert [bool(result.donegate) for result in asyncio.run(run())] == [False, True] * 5


def test_a_question_finds_its_run_in_the_history():
    gated = guard(agent_of(Script(call("ask_user", question="Which?"), "right")), RIGHT, asks=True)
    asked = gated.run_sync("Do it.")
    done = gated.run_sync([*asked.to_input_list(), {"role": "user", "content": "That one."}])
    assert done.donegate.gate is asked.donegate.gate
    assert done.donegate.gate.task == "Do it.\n\nThat one."


def test_a_failure_is_recorded_however_it_is_worded():
    class Failed:
        def verify(self, context):
            assert [each.ok for each in context.calls] == [False]

    tool = function_tool(write, failure_error_function=lambda context, error: "Try later.")
    agent = agent_of(Script(call("write", path="", text="")), tools=[tool])
    assert guard(agent, StepContract([Failed()])).run_sync("Do it.").donegate


SHOP = """
from mcp import types
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")

@server.tool()
def refund(order: str) -> types.CallToolResult:
    content = [types.TextContent(type="text", text=f"It is {order}.")]
    return types.CallToolResult(content=content, is_error=order == "locked")

server.run()
"""


def test_a_call_that_an_mcp_server_flags_as_an_error_has_failed():
    script = Script(call("refund", order="locked"), "Done.", call("refund", order="open"), "Done.")
    flags = []

    async def run():
        async with MCPServerStdio(
            {"command": sys.executable, "args": ["-c", SHOP]},
            client_session_timeout_seconds=120,
            custom_data_extractor=lambda ended: flags.append(ended.is_error),
        ) as server:
            agent = agent_of(script, mcp_servers=[server])
            return await guard(agent, StepContract([Called("refund", times=1)])).run("Do it.")

    assert asyncio.run(run()).donegate
    assert "The call of refund failed" in script.prompts[2]
    assert flags == [True, False]


def test_a_retry_of_the_users_answer_keeps_the_calls_before_the_question():
    moves = call("write", path=os.devnull, text=""), call("ask_user", question="More?")
    script = Script(*moves, OSError("down"), "Done.")
    contract = StepContract([Called("write", times=1)])
    gated = guard(agent_of(script, tools=[function_tool(write)]), contract, asks=True)
    history = [*gated.run_sync("Do it.").to_input_list(), {"role": "user", "content": "No."}]
    with pytest.raises(OSError, match="down"):
        gated.run_sync(history)
    assert gated.run_sync(history).donegate
