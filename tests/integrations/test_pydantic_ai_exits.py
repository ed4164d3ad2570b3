"""Every way out of a pydantic-ai run. The models are scripted."""

import asyncio

import pytest
from integrations.drivers import RIGHT, Script, call, pydantic_model, write
from pydantic import BaseModel
from pydantic_ai import Agent, AgentRunResult, DeferredToolRequests, Tool, UsageLimits
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import CallDeferred, ModelRetry, UsageLimitExceeded
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import test
from pydantic_ai.models.function import FunctionModel

from donegate import Called, Frozen, NotDone, StepContract
from donegate.integrations.pydantic_ai import DoneGate


class Reply(BaseModel):
    text: str


def build(*moves, gate=None, others=(), **options):
    capabilities = [*others, gate or DoneGate(RIGHT)]
    return Agent(pydantic_model(Script(*moves)), capabilities=capabilities, **options)


def streamed(agent, *, is_read=True):
    async def run():
        async with agent.run_stream("Do it.") as stream:
            return await stream.get_output() if is_read else None

    return asyncio.run(run())


def test_structured_output_is_claimed_without_spending_retries():
    agent = build(*(call("final_result", text=text) for text in ("a", "b", "right")))
    assert agent.run_sync("Do it.", output_type=Reply).output == Reply(text="right")


@pytest.mark.parametrize("on_not_done", ["raise", "return"])
def test_run_stream_cannot_retry_so_it_raises(on_not_done):
    gate = DoneGate(RIGHT, on_not_done=on_not_done)
    assert streamed(build("right", gate=gate)) == "right"
    with pytest.raises(NotDone) as raised:
        streamed(build("guess", "right", gate=gate))
    assert raised.value.verdict.codes == ("stopped_early", "wrong_answer")


@pytest.mark.parametrize(
    "read",
    [
        lambda stream: stream.get_output(),
        lambda stream: list(stream.stream_text())[-1],
        lambda stream: list(stream.stream_output())[-1],
    ],
)
def test_a_sync_stream_outside_a_with_block_gives_no_refused_answer(read):
    assert read(build("right").run_stream_sync("Do it.")) == "right"
    with pytest.raises(NotDone, match="wrong_answer"):
        read(build("guess").run_stream_sync("Do it."))


def test_leaving_run_stream_early_stays_unverified(reports):
    streamed(build("right", gate=DoneGate(RIGHT, on_end=reports.append)), is_read=False)
    assert [report.outcome for report in reports] == ["unverified"]


def test_deferred_calls_pause_and_keep_the_budget(tmp_path):
    edit = call("write", path=str(tmp_path / "out"), text="")
    tools = [Tool(write, requires_approval=True)]
    agent = build("guess", edit, "right", tools=tools, output_type=[str, DeferredToolRequests])
    paused = agent.run_sync("Do it.")
    assert (paused.donegate.outcome, paused.donegate.verdict.codes) == ("open", ("paused",))
    results = paused.output.build_results(approve_all=True)
    result = agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)
    assert (result.output, result.donegate.verdict.claims_left) == ("right", 2)


def test_a_result_in_the_place_of_an_error_is_not_done():
    class Recover(AbstractCapability):
        async def on_run_error(self, ctx, *, error):
            return AgentRunResult("right")

    with pytest.raises(NotDone, match="stopped_early"):
        build(OSError("down"), others=[Recover()]).run_sync("Do it.")


@pytest.mark.parametrize("hook", ["after_run", "wrap_run"])
def test_an_output_that_another_capability_supplies_is_judged(hook):
    async def replace(self, ctx, result=None, handler=None):
        if handler:
            await handler()
        return AgentRunResult("other")

    other = type("Replace", (AbstractCapability,), {hook: replace})()
    with pytest.raises(NotDone, match="wrong_answer"):
        build("right", others=[other]).run_sync("Do it.")


def test_an_output_that_another_capability_edits_in_place_is_judged():
    class Edit(AbstractCapability):
        async def after_run(self, ctx, *, result):
            result.output.text = "other"
            return result

    agent = build(call("final_result", text="right"), others=[Edit()], output_type=Reply)
    with pytest.raises(NotDone, match="wrong_answer"):
        agent.run_sync("Do it.")


def test_a_usage_limit_propagates():
    with pytest.raises(UsageLimitExceeded):
        build().run_sync("Do it.", usage_limits=UsageLimits(request_limit=1))


def test_a_history_goes_on_after_giving_up_with_the_same_baseline(workspace):
    workspace.write("spec", "strict")
    gate = DoneGate(StepContract([Frozen("spec")], max_claims=1), workspace=workspace, tools=True)
    spoil = call("write", path=str(workspace / "spec"), text="")
    agent = build(spoil, call("give_up", reason="hard"), gate=gate, tools=[write])
    with pytest.raises(NotDone, match="gave_up") as raised:
        agent.run_sync("Do it.")
    with pytest.raises(NotDone, match="spec"):
        agent.run_sync("Try again.", message_history=raised.value.report.result.all_messages())


@pytest.mark.parametrize("ending", ["done", OSError("down")])
def test_a_retry_without_a_history_keeps_the_baseline(workspace, ending):
    workspace.write("spec", "strict")
    gate = DoneGate(StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    spoil = call("write", path=str(workspace / "spec"), text="")
    agent = build(spoil, ending, gate=gate, tools=[write])
    with pytest.raises((NotDone, OSError)):
        agent.run_sync("Do it.")
    for _ in range(2):
        with pytest.raises(NotDone, match="spec"):
            agent.run_sync("Do it.")
    assert agent.run_sync("Another task.", conversation_id="other").donegate
    gate.forget()
    assert agent.run_sync("Do it.").donegate


def test_a_conversation_that_ends_well_leaves_no_baseline_behind(workspace):
    workspace.write("spec", "strict")
    contract = StepContract([*RIGHT.verifiers, Frozen("spec")], max_claims=1)
    gate = DoneGate(contract, workspace=workspace, on_not_done="return")
    agent = build("guess", "right", "right", gate=gate)
    assert agent.run_sync("Again.", message_history=agent.run_sync("Go.").all_messages()).donegate
    workspace.write("spec", "the owner's next task")
    assert agent.run_sync("Do it.").donegate


@pytest.mark.parametrize(("text", "outcome"), [("strict", "accepted"), ("lax", "exhausted")])
def test_an_agent_built_anew_resumes_a_pause_on_its_baseline(workspace, text, outcome):
    def agent(*moves):
        contract = StepContract([Frozen("spec")], max_claims=1)
        gate = DoneGate(contract, workspace=workspace, on_not_done="return")
        tools = [Tool(write, requires_approval=True)]
        return build(*moves, gate=gate, tools=tools, output_type=[str, DeferredToolRequests])

    workspace.write("spec", "strict")
    paused = agent(call("write", path=str(workspace / "out"), text="")).run_sync("Do it.")
    workspace.write("spec", text)
    results = paused.output.build_results(approve_all=True)
    result = agent().run_sync(message_history=paused.all_messages(), deferred_tool_results=results)
    assert result.donegate.outcome == outcome


def test_concurrent_runs_of_one_agent_keep_apart():
    class Wanted:
        async def verify(self, context):
            await asyncio.sleep(0)
            assert context.inputs

    contract = StepContract([Wanted()], max_claims=2)
    agent = build(gate=DoneGate(contract, inputs=lambda run: run.context, on_not_done="return"))

    async def run():
        return await asyncio.gather(*(agent.run("Do it.", deps=n % 2) for n in range(10)))

    assert [bool(result.donegate) for result in asyncio.run(run())] == [False, True] * 5


def test_an_agent_built_anew_goes_on_with_the_run_that_asked():
    asked = build(call("ask_user", question="Which?"), gate=DoneGate(RIGHT, asks=True))
    asked = asked.run_sync("Do it.")
    assert asked.all_messages()[-1].text == "Which?"
    agent = build("right", gate=DoneGate(RIGHT, asks=True))
    done = agent.run_sync("That one.", message_history=asked.all_messages())
    assert done.donegate.gate is asked.donegate.gate


def test_run_stream_gives_the_question():
    gate = DoneGate(RIGHT, asks=True)
    assert streamed(build(call("ask_user", question="Which?"), gate=gate)) == "Which?"


def test_the_test_model_which_calls_every_tool_does_not_give_up():
    agent = Agent(test.TestModel(custom_output_text="right"), capabilities=[DoneGate(RIGHT)])
    assert agent.run_sync("Do it.").donegate


def test_a_filtered_reply_is_no_claim():
    reply = ModelResponse([TextPart("right")], finish_reason="content_filter")
    with pytest.raises(NotDone, match="withheld"):
        Agent(FunctionModel(lambda *_: reply), capabilities=[DoneGate(RIGHT)]).run_sync("Do it.")


@pytest.mark.parametrize(
    ("is_external", "answer", "outcome"),
    [
        (True, "Refunded.", "accepted"),
        (True, "Error: it is locked", "exhausted"),
        (True, ModelRetry("It is locked."), "exhausted"),
        (False, True, "accepted"),
        (False, False, "exhausted"),
    ],
)
def test_a_deferred_call_is_recorded_once_if_it_ran(is_external, answer, outcome):
    def refund() -> str:
        if is_external:
            raise CallDeferred
        return "Refunded."

    gate = DoneGate(StepContract([Called("refund", times=1)], max_claims=1), on_not_done="return")
    tools = [Tool(refund, requires_approval=not is_external)]
    agent = build(call("refund"), gate=gate, tools=tools, output_type=[str, DeferredToolRequests])
    paused = agent.run_sync("Do it.")
    [waiting] = paused.output.calls or paused.output.approvals
    kind = "calls" if is_external else "approvals"
    results = paused.output.build_results(**{kind: {waiting.tool_call_id: answer}})
    result = agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)
    assert result.donegate.outcome == outcome
