"""Every way out of a LangChain agent. The models are scripted."""

import asyncio
import gc
import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from integrations.drivers import RIGHT, ChatModel, Script, call, restart, write
from langchain.agents import create_agent
from langchain.agents import middleware as m
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError, ParentCommand
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel
from support import PYTEST

from donegate import ContractError, FileCheck, Frozen, NotDone, Refusal, StepContract, Workflow
from donegate.integrations.langchain import DoneGateMiddleware
from donegate.integrations.langgraph import guard
from donegate.testing import passing
from donegate.workflows import tdd

ASK = {"messages": [("user", "Do it.")]}
THREAD = {"configurable": {"thread_id": "t"}}


class Reply(BaseModel):
    text: str


@tool
def echo(text: str) -> str:
    """Repeat the text."""
    return text


@tool(return_direct=True)
def submit(text: str) -> str:
    """Hand the text in."""
    return text


@pytest.fixture(params=["gate first", "gate last"])
def build(request):
    def build(script, *others, gate=None, tools=(echo, submit, write), **options):
        gate = gate or DoneGateMiddleware(RIGHT)
        listed = [gate, *others] if request.param == "gate first" else [*others, gate]
        return create_agent(ChatModel(script=script), tools, middleware=listed, **options)

    return build


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda agent, *arguments: agent.invoke(*arguments)
    return lambda agent, *arguments: asyncio.run(agent.ainvoke(*arguments))


def test_a_return_direct_result_is_claimed(build, invoke):
    script = Script(call("submit", text="guess"), call("submit", text="right"))
    assert invoke(build(script), ASK)["messages"][-1].content == "right"
    assert "wrong_answer" in script.prompts[1]


def test_a_blocked_return_direct_tool_is_no_answer(build, invoke):
    check = passing()
    gate = DoneGateMiddleware(Workflow([StepContract([check], allowed_tools=())]))
    invoke(build(Script(call("submit", text="x"), "done"), gate=gate), ASK)
    assert check.answers == ["done"]


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_structured_output_is_claimed_and_a_refused_one_does_not_survive(build, strategy):
    def run(*texts):
        as_tool = strategy is ToolStrategy
        script = Script(
            *(call("Reply", text=t) if as_tool else f'{{"text": "{t}"}}' for t in texts)
        )
        gate = DoneGateMiddleware(RIGHT, on_not_done="return")
        return build(script, gate=gate, response_format=strategy(Reply)).invoke(ASK)

    assert run("guess", "right")["structured_response"] == Reply(text="right")
    failed = run("a", "b", "c")
    assert (failed["structured_response"], failed["donegate"]["outcome"]) == (None, "exhausted")


def jumps(hook):
    @hook(can_jump_to=["end"])
    def guardrail(state, runtime):
        return {"jump_to": "end", "messages": [AIMessage("All right, blocked.")]}

    return guardrail


@pytest.mark.parametrize(
    ("other", "first", "calls"),
    [
        (m.ModelCallLimitMiddleware(run_limit=1, exit_behavior="end"), "guess", 1),
        (m.ModelCallLimitMiddleware(run_limit=1, exit_behavior="end"), call("echo", text="x"), 1),
        (m.ToolCallLimitMiddleware(run_limit=0, exit_behavior="end"), call("echo", text="x"), 1),
        (jumps(m.before_agent), "right", 0),
        (jumps(m.before_model), "right", 0),
        (jumps(m.after_model), "right", 1),
    ],
)
def test_a_jump_to_the_end_is_unverified_and_never_overruled(build, invoke, other, first, calls):
    script = Script(first, "right")
    with pytest.raises(NotDone) as raised:
        invoke(build(script, other), ASK)
    assert (raised.value.outcome, raised.value.verdict.codes[0]) == ("unverified", "stopped_early")
    assert len(script.prompts) == calls


def test_a_blocked_turn_does_not_show_the_last_turns_acceptance(build):
    @m.before_agent(can_jump_to=["end"])
    def once(state, runtime):
        return {"jump_to": "end"} if len(state["messages"]) > 1 else None

    gate = DoneGateMiddleware(RIGHT, on_not_done="return")
    agent = build(Script("right"), once, gate=gate, checkpointer=InMemorySaver())
    outcomes = [agent.invoke(ASK, THREAD)["donegate"]["outcome"] for _ in range(3)]
    assert outcomes == ["accepted", "unverified", "unverified"]


def test_exhausted_model_retries_do_not_loop(build):
    script = Script(*[OSError("down")] * 9)
    with pytest.raises(NotDone):
        build(script, m.ModelRetryMiddleware(max_retries=0)).invoke(ASK)
    assert len(script.prompts) == 3


def test_limits_that_raise_propagate(build):
    limit = m.ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")
    with pytest.raises(Exception, match="call limits exceeded"):
        build(Script(), limit).invoke(ASK)
    with pytest.raises(GraphRecursionError):
        build(Script()).invoke(ASK, {"recursion_limit": 4})


@pytest.mark.parametrize("is_new_process", [False, True])
@pytest.mark.parametrize("how", ["approval", "interrupt_before"])
def test_an_interrupt_pauses_and_keeps_the_budget(build, invoke, how, is_new_process, tmp_path):
    script, saver = Script("guess", call("echo", text="x"), "right"), InMemorySaver()

    def agent():
        gate = DoneGateMiddleware(RIGHT, journal=tmp_path)
        if how == "approval":
            approval = m.HumanInTheLoopMiddleware({"echo": True})
            return build(script, approval, gate=gate, checkpointer=saver)
        return build(script, gate=gate, checkpointer=saver, interrupt_before=["tools"])

    assert invoke(agent(), ASK, THREAD)["donegate"]["outcome"] == "open"
    if is_new_process:
        restart()
    resume = Command(resume={"decisions": [{"type": "approve"}]}) if how == "approval" else None
    record = invoke(agent(), resume, THREAD)["donegate"]
    assert (record["outcome"], record["verdict"]["claims_left"]) == ("accepted", 2)


@pytest.mark.parametrize("has_journal", [False, True])
def test_a_restart_never_launders_an_edit(build, workspace, tmp_path_factory, has_journal):
    workspace.write("spec", "strict")
    script, saver = Script(call("write", path=str(workspace / "spec"), text="")), InMemorySaver()
    journal = tmp_path_factory.mktemp("runs") if has_journal else None

    def run():
        contract = StepContract([Frozen("spec")], max_claims=1)
        gate = DoneGateMiddleware(contract, workspace=workspace, journal=journal)
        return build(script, gate=gate, checkpointer=saver).invoke(ASK, THREAD)

    for _ in range(2):  # an agent that is built anew for each request
        with pytest.raises(NotDone, match="spec"):
            run()
        gc.collect()
    restart()
    with pytest.raises(NotDone, match="spec" if has_journal else "Pass journal="):
        run()


def test_a_restart_never_replaces_a_baseline_that_is_not_of_files(build):
    class Counts:
        def begin(self, context):
            return 1

        def verify(self, context):
            yield Refusal("rows_lost", "Rows are gone.")

    gate = partial(DoneGateMiddleware, StepContract([Counts()], max_claims=1))
    saver = InMemorySaver()
    for code in ("rows_lost", "baseline_lost", "baseline_lost"):
        with pytest.raises(NotDone, match=code):
            build(Script(), gate=gate(), checkpointer=saver).invoke(ASK, THREAD)
        restart()


def test_a_retry_without_a_checkpointer_keeps_the_baseline(build, workspace):
    workspace.write("spec", "strict")
    gate = DoneGateMiddleware(StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    agent = build(Script(call("write", path=str(workspace / "spec"), text="")), gate=gate)
    for _ in range(2):
        with pytest.raises(NotDone, match="spec"):
            agent.invoke(ASK)


@pytest.mark.parametrize("config", [{}, THREAD], ids=["no thread", "thread"])
@pytest.mark.parametrize("ending", ["model error", "recursion limit", "hook error", "left stream"])
def test_a_retry_after_an_ending_that_no_hook_sees_keeps_the_baseline(
    build, workspace, ending, config
):
    workspace.write("spec", "strict")
    gate = DoneGateMiddleware(StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    script = Script(call("write", path=str(workspace / "spec"), text=""), OSError("down"))
    limit = m.ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")
    agent = build(script, *[limit] * (ending == "hook error"), gate=gate)
    if ending == "left stream":
        next(update for update in agent.stream(ASK, config) if "tools" in update)
    else:
        with pytest.raises(Exception, match=r"down|Recursion limit|call limits"):
            agent.invoke(ASK, config | {"recursion_limit": 4 if "limit" in ending else 99})
    script.moves = []
    with pytest.raises(NotDone, match="spec"):
        agent.invoke(ASK, config)
    workspace.write("spec", "strict")
    agent.invoke(ASK, config)
    workspace.write("spec", "the owner's next task")
    assert agent.invoke(ASK, config)["donegate"]["accepted"]


def test_retries_side_by_side_share_the_baseline_and_nothing_else(workspace):
    workspace.write("spec", "strict")
    contract = StepContract([Frozen("spec")], max_claims=2)
    gate = DoneGateMiddleware(
        contract, workspace=workspace, journal=workspace / "runs", on_not_done="return"
    )
    script = Script(call("write", path=str(workspace / "spec"), text=""))
    agent = create_agent(ChatModel(script=script), [write], middleware=[gate])
    agent.invoke(ASK)
    results = asyncio.run(agent.abatch([ASK] * 3))
    journals = {result["donegate"]["journal"] for result in results}
    assert [contract.resume(path).verdict.codes for path in journals] == [("frozen_modified",)] * 3
    assert [len(result["messages"]) for result in results] == [5] * 3  # two claims each


def test_runs_side_by_side_on_other_inputs_take_their_own_baselines(workspace):
    class Remembers:
        def begin(self, context):
            return context.inputs

        def verify(self, context):
            assert context.baseline == context.inputs

    contract = StepContract([Remembers()])
    gate = DoneGateMiddleware(contract, workspace=workspace, inputs=lambda run: run.task)
    agent = create_agent(ChatModel(script=Script()), middleware=[gate])
    next(agent.stream(ASK))
    assert agent.invoke({"messages": [("user", "Do something else.")]})["donegate"]["accepted"]


def test_a_run_that_another_process_finished_leaves_no_baseline_behind(workspace, tmp_path_factory):
    workspace.write("spec", "strict")
    contract = StepContract([Frozen("spec")], max_claims=1)
    gate = DoneGateMiddleware(
        contract, workspace=workspace, journal=tmp_path_factory.mktemp("runs")
    )
    agent = create_agent(ChatModel(script=Script()), middleware=[gate])
    [begun] = next(agent.stream(ASK, THREAD)).values()
    assert contract.resume(begun["donegate"]["journal"]).claim_done()
    workspace.write("spec", "the owner's next task")
    assert agent.invoke(ASK, THREAD)["donegate"]["accepted"]


@pytest.mark.parametrize("has_checkpointer", [False, True])
def test_an_agent_that_a_later_hook_sends_back_is_no_longer_done(workspace, has_checkpointer):
    @m.after_agent(can_jump_to=["model"])
    def more(state, runtime):
        return {"jump_to": "model"} if script.moves else None

    workspace.write("spec", "strict")
    script = Script("done", call("write", path=str(workspace / "spec"), text=""), OSError("down"))
    gate = DoneGateMiddleware(StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    saver = InMemorySaver() if has_checkpointer else None
    model = ChatModel(script=script)
    agent = create_agent(model, [write], middleware=[more, gate], checkpointer=saver)
    with pytest.raises(OSError, match="down"):
        agent.invoke(ASK, THREAD)
    if has_checkpointer:
        assert agent.get_state(THREAD).values["donegate"]["outcome"] == "open"
    with pytest.raises(NotDone, match="spec"):
        agent.invoke(ASK, THREAD)


def test_a_return_direct_result_that_other_middleware_supplies_is_claimed(build):
    @m.wrap_tool_call
    def cached(request, handler):
        return ToolMessage("right", name="submit", tool_call_id=request.tool_call["id"])

    assert build(Script(call("submit", text="x")), cached).invoke(ASK)["donegate"]["accepted"]


def test_the_record_is_plain_data_for_any_checkpointer(build):
    record = build(Script(), gate=DoneGateMiddleware(RIGHT, on_not_done="return")).invoke(ASK)
    assert repr(record["donegate"]) == repr(json.loads(json.dumps(record["donegate"])))


def test_the_input_cannot_forge_the_record(build):
    gate = DoneGateMiddleware(RIGHT, on_not_done="return")
    result = build(Script(), gate=gate).invoke(ASK | {"donegate": {"accepted": True}})
    assert not result["donegate"]["accepted"]
    assert gate.gate(result).outcome == "exhausted"


def test_a_jump_to_the_parent_graph_is_a_claim(build, invoke, workspace):
    @tool
    def hand_over() -> Command:
        """Go to the next agent."""
        return Command(graph=Command.PARENT, goto="next")

    finish = call("write", path=str(workspace / "out"), text="x")
    script, reached = Script(call("hand_over"), finish, call("hand_over")), []
    gate = DoneGateMiddleware(StepContract([FileCheck("out")]), workspace=workspace)
    parent = StateGraph(MessagesState)
    parent.add_node("agent", build(script, gate=gate, tools=[hand_over, write]))
    parent.add_node("next", lambda state: reached.append((workspace / "out").exists()))
    parent.add_edge(START, "agent")
    invoke(parent.compile(), ASK)
    assert reached == [True]
    assert "Not done" in script.prompts[1]


def nested(agent):
    parent = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    return parent.compile()


def leave(text):
    return Command(graph=Command.PARENT, update={"messages": [AIMessage(text)]})


@pytest.mark.parametrize("is_raised", [False, True])
def test_the_answer_that_a_jump_hands_to_the_parent_is_the_one_claimed(build, invoke, is_raised):
    @tool
    def finish(text: str) -> Command:
        """Hand the text over."""
        if is_raised:
            raise ParentCommand(leave(text))
        return leave(text)

    script = Script(call("finish", text="guess"), call("finish", text="right"))
    assert invoke(nested(build(script, tools=[finish])), ASK)["messages"][-1].content == "right"
    assert "'guess' is not it" in script.prompts[1]


def test_a_jump_from_a_graph_that_a_tool_runs_stays_inside_the_agent(build):
    inner = nested(lambda state: leave("guess"))
    ask = tool("ask", description="Ask.")(lambda: inner.invoke(ASK))
    script = Script(call("ask"), "right")
    assert nested(build(script, tools=[ask])).invoke(ASK)["messages"][-1].content == "right"
    assert "Not done" not in script.prompts[1]


def test_a_jump_to_the_parent_cannot_outrun_an_edit_beside_it(build, invoke, workspace):
    workspace.write("spec", "strict")
    finish = tool("finish", description="Leave.")(lambda: leave("done"))
    spoil = call("write", path=str(workspace / "spec"), text="")
    script = Script([call("finish"), spoil], call("finish"))
    gate = DoneGateMiddleware(StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    agent = nested(build(script, gate=gate, tools=[finish, write]))
    with pytest.raises(NotDone, match="frozen_modified"):
        invoke(agent, ASK, {"max_concurrency": 1})
    assert "Call it on its own" in script.prompts[1]


@pytest.mark.parametrize(
    ("other", "move"),
    [
        (m.after_agent(lambda state, runtime: {"messages": [AIMessage("other")]}), "right"),
        (m.wrap_tool_call(lambda request, handler: leave("other")), call("echo", text="x")),
    ],
    ids=["rewrites the answer", "turns a tool call into a jump"],
)
def test_listed_first_the_gate_has_the_last_word(other, move):
    listed = [DoneGateMiddleware(RIGHT), other]
    agent = create_agent(ChatModel(script=Script(*[move] * 3)), [echo], middleware=listed)
    with pytest.raises(NotDone, match="'other' is not it"):
        nested(agent).invoke(ASK)


@pytest.mark.parametrize("hook", [m.before_agent, m.before_model, m.after_model, m.after_agent])
def test_a_guard_around_the_agent_claims_a_hooks_jump_to_the_parent(hook):
    other = hook(lambda state, runtime: leave("other"))
    agent = create_agent(ChatModel(script=Script("right")), middleware=[other])
    with pytest.raises(NotDone, match="'other' is not it"):
        nested(guard(agent, RIGHT)).invoke(ASK)


def test_an_agent_goes_through_the_tdd_workflow(workspace):
    workspace.write("calc.py", "def double(n):\n    return 0\n")
    test = "from calc import double\n\ndef test_double():\n    assert double(2) == 4\n"
    plan = {"test_file": "test_calc.py", "test_name": "test_double", "implementation": ["calc.py"]}
    script = Script(
        call("complete_step", answer=plan),
        call("write", path=str(workspace / "test_calc.py"), text=test),
        call("complete_step"),
        "Done.",
        call("write", path=str(workspace / "calc.py"), text="def double(n):\n    return 2 * n\n"),
        call("claim_done"),
        "Done.",
    )
    gate = DoneGateMiddleware(tdd(PYTEST), workspace=workspace)
    result = create_agent(ChatModel(script=script), [write], middleware=[gate]).invoke(ASK)
    assert (result["donegate"]["outcome"], script.moves) == ("accepted", [])
    assert "Not done" in script.prompts[4]


def test_a_clash_of_tool_names_is_an_error(build):
    gate = DoneGateMiddleware(RIGHT, tools=True)
    with pytest.raises(ContractError, match="a tool named 'check'"):
        build(Script(), gate=gate, tools=[tool("check")(write)]).invoke(ASK)


@pytest.mark.parametrize("how", ["threads", "tasks"])
def test_fifty_concurrent_threads_each_get_their_own_verdict(tmp_path, how):
    class Workers(Script):
        """Even threads write their own number, and odd ones their neighbour's."""

        def next(self, prompt):
            n = int(re.search(r"\d+", prompt[0]).group())
            path = str(tmp_path / str(n) / "out")
            return "done" if "written" in prompt else call("write", path=path, text=str(n - n % 2))

    class HoldsItsNumber:
        def verify(self, context):
            if (found := (context.workspace / "out").read_text()) != context.inputs:
                yield Refusal("wrong_number", f"{found} is not {context.inputs}.")

    for n in range(50):
        (tmp_path / str(n)).mkdir()
    gate = DoneGateMiddleware(
        StepContract([HoldsItsNumber()], max_claims=2),
        workspace=lambda run: tmp_path / run.thread,
        inputs=lambda run: run.thread,
        journal=tmp_path / "runs",
        on_not_done="return",
    )
    model = ChatModel(script=Workers())
    agent = create_agent(model, [write], middleware=[gate], checkpointer=InMemorySaver())
    asks = [{"messages": [("user", f"Write {n}.")]} for n in range(50)]
    configs = [{"configurable": {"thread_id": n}} for n in range(50)]
    if how == "tasks":
        results = asyncio.run(agent.abatch(asks, configs))
    else:
        with ThreadPoolExecutor(50) as pool:
            results = list(pool.map(agent.invoke, asks, configs))
    records = [result["donegate"] for result in results]
    assert [record["outcome"] for record in records] == ["accepted", "exhausted"] * 25
    for n in range(1, 50, 2):
        assert records[n]["verdict"]["refusals"][0]["message"] == f"{n - 1} is not {n}."
    assert len({record["journal"] for record in records}) == 50


def test_a_question_finds_its_run_without_a_checkpointer(build):
    gate = DoneGateMiddleware(RIGHT, asks=True)
    agent = build(Script("guess", call("ask_user", question="Which?"), "right"), gate=gate)
    asked = agent.invoke(ASK)
    assert [message.text for message in asked["messages"]].count("Which?") == 1
    assert asked["donegate"]["question"] == "Which?"
    done = agent.invoke({"messages": [*asked["messages"], ("user", "That one.")]})
    assert gate.gate(done) is gate.gate(asked)
    assert gate.gate(done).task == "Do it.\n\nThat one."


@pytest.mark.parametrize("wrap", ["middleware", "guard"])
def test_a_filtered_reply_is_no_claim_and_a_model_without_tools_still_runs(wrap):
    filtered = AIMessage("", response_metadata={"finish_reason": "content_filter"})
    model, contract = GenericFakeChatModel(messages=iter([filtered])), StepContract([passing()])
    if wrap == "guard":
        agent = guard(create_agent(model), contract)
    else:
        agent = create_agent(model, middleware=[DoneGateMiddleware(contract)])
    with pytest.raises(NotDone, match="withheld"):
        agent.invoke(ASK)
