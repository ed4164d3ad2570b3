"""Every way out of a LangGraph graph. Plain functions and scripts stand in for models."""

import operator
from typing import Annotated, TypedDict

import pytest
from integrations.drivers import RIGHT, ChatModel, Script, call, write
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from donegate import ContractError, NotDone, Refusal, StepContract
from donegate.integrations.langgraph import guard
from donegate.testing import passing, refusing

THREAD = {"configurable": {"thread_id": "t"}}
ASK = {"messages": [("user", "Do it.")]}


class State(TypedDict, total=False):
    text: str
    feedback: str
    log: Annotated[list, operator.add]


def learn(state):
    return {"text": "right" if "wrong_answer" in state.get("feedback", "") else "no", "log": [1]}


def graph_of(node=learn, **options):
    return StateGraph(State, **options).add_node("node", node).add_edge(START, "node")


@pytest.mark.parametrize(
    "ending",
    [
        lambda graph: graph.add_edge("node", END),
        lambda graph: graph,
        lambda graph: graph.add_conditional_edges("node", lambda state: []),
        lambda graph: graph.add_conditional_edges("node", lambda state: "misspelt"),
    ],
    ids=["end", "dead end", "empty route", "misspelt route"],
)
def test_every_ending_is_claimed_and_reducers_count_once(ending):
    result = guard(ending(graph_of()), RIGHT).invoke({"log": [0]})
    assert (result["text"], result["log"]) == ("right", [0, 1, 1])
    assert result["donegate"]["outcome"] == "accepted"


def test_a_jump_to_the_parent_is_claimed():
    graph = graph_of(lambda state: Command(graph=Command.PARENT, goto=END, update={"text": "no"}))
    with pytest.raises(NotDone, match="exhausted"):
        guard(graph, RIGHT).invoke({"log": []})


def test_a_pass_that_adds_no_message_does_not_claim_the_gates_own_refusal():
    class NamesTheTotal:
        def verify(self, context):
            if "total" not in context.answer:
                yield Refusal("no_total", "Name the total.")

    graph = StateGraph(MessagesState).add_node("idle", lambda _: None).add_edge(START, "idle")
    with pytest.raises(NotDone, match="no_total"):
        guard(graph, StepContract([NamesTheTotal()])).invoke(ASK)


@pytest.mark.parametrize("schema", [State, dict])
def test_a_refusal_in_the_state_is_no_part_of_the_next_answer(schema):
    graph = StateGraph(schema).add_node("node", lambda state: {**state, "text": "x"})
    check = refusing(times=1)
    guard(graph.add_edge(START, "node"), StepContract([check])).invoke({})
    assert check.answers[1] == check.answers[0]


def test_parallel_branches_are_claimed_once_when_all_have_ended():
    graph, check = graph_of(), passing()
    graph.add_sequence([("b", lambda _: {"log": [2]}), ("c", lambda _: {"log": [3]})])
    graph.add_edge(START, "b")
    guard(graph, StepContract([check]), answer=lambda state: sorted(state["log"])).invoke({})
    assert check.answers == [[1, 2, 3]]


@pytest.mark.parametrize("how", ["interrupt", "interrupt_before"])
def test_an_interrupt_pauses(how):
    graph = graph_of(lambda _: {"text": interrupt("What?") if how == "interrupt" else "right"})
    before = ["node"] if how == "interrupt_before" else None
    gated = guard(graph.compile(InMemorySaver(), interrupt_before=before), RIGHT)
    assert gated.invoke({"log": [0]}, THREAD)["donegate"]["outcome"] == "open"
    assert gated.get_state(THREAD).next
    result = gated.invoke(None if before else Command(resume="right"), THREAD)
    assert (result["donegate"]["outcome"], result["log"]) == ("accepted", [0])


def test_the_recursion_limit_propagates():
    graph = graph_of().add_edge("node", "node").compile().with_config(recursion_limit=7)
    with pytest.raises(GraphRecursionError, match="7"):
        guard(graph, RIGHT).invoke({})


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_running_out_of_steps_is_not_an_answer(tmp_path):
    script = Script(*[call("write", path=str(tmp_path / "x"), text="")] * 9)
    graph = create_react_agent(ChatModel(script=script), [write])
    with pytest.raises(NotDone, match="ran out of steps"):
        guard(graph, StepContract([passing()])).invoke(ASK, {"recursion_limit": 6})


def test_a_langchain_agent_is_a_graph_like_any_other():
    result = guard(create_agent(ChatModel(script=Script("no", "right"))), RIGHT).invoke(ASK)
    assert [message.type for message in result["messages"]] == ["human", "ai"] * 2


def test_schemas_context_and_private_state_are_kept():
    class Question(BaseModel):
        step: int

    class Answer(BaseModel):
        text: str = ""

    class Whole(Question, Answer):
        total: int = 0
        advice: str = ""

    def add(state, runtime):
        total = state.total + state.step
        return {"total": total, "text": f"{runtime.context} {total}" if state.advice else "no"}

    graph = StateGraph(Whole, input_schema=Question, output_schema=Answer)
    graph.add_node(add).add_edge(START, "add")
    with pytest.raises(ContractError, match="pass feedback="):
        guard(graph, RIGHT)
    gated = guard(graph, RIGHT, feedback=lambda text: {"advice": text})
    result = gated.invoke({"step": 2}, context="right")
    assert (result["text"], set(result)) == ("right 4", {"text", "donegate"})


def test_a_state_without_a_schema_is_kept():
    def node(state):
        return {"n": state["n"] + 1, "text": learn(state)["text"]}

    graph = StateGraph(dict).add_node(node).add_edge(START, "node")
    gated = guard(graph, RIGHT, answer=lambda state: state["text"])
    result = gated.invoke({"n": 1, "donegate": "forged"})
    assert (result["n"], result["text"], result["donegate"]["outcome"]) == (3, "right", "accepted")
    with pytest.raises(ContractError, match="must have keys"):
        guard(StateGraph(list).add_node(node).add_edge(START, "node"), RIGHT)


def test_a_thread_keeps_its_state_between_turns():
    gated = guard(graph_of().compile(InMemorySaver()), StepContract([passing()]))
    assert [gated.invoke({"log": [0]}, THREAD)["log"] for _ in "ab"] == [[0, 1], [0, 1, 0, 1]]


def test_messages_without_a_reducer_are_not_lost_to_a_refusal():
    class Plain(TypedDict):
        messages: list

    def reply(state):
        return {
            "messages": [*state["messages"], ("ai", "right" if state["messages"][1:] else "no")]
        }

    graph = StateGraph(Plain).add_node(reply).add_edge(START, "reply")
    assert len(guard(graph, RIGHT).invoke(ASK)["messages"]) == 4
