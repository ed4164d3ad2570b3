"""Each real framework, in each way of running it, behind one interface and a scripted model."""

import asyncio
import json
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import agents
import pydantic_ai
import smolagents
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction

from donegate import Refusal, StepContract, verifier
from donegate._turns import threads
from donegate.integrations import langgraph, openai_agents
from donegate.integrations import smolagents as smolagents_adapter
from donegate.integrations.langchain import DoneGateMiddleware
from donegate.integrations.pydantic_ai import DoneGate

agents.set_tracing_disabled(True)


@verifier
def is_right(context):
    if "right" not in str(context.answer):
        yield Refusal("wrong_answer", f"{context.answer!r} is not it.")


RIGHT = StepContract([is_right], max_claims=3)


def restart():
    """Lose all that a new process would not have."""
    for index in (threads.UNFINISHED, threads._FINISHED, threads._ACCEPTED):
        for name in index.names():
            index.remove(name)


class Call(NamedTuple):
    name: str
    arguments: dict


def call(name, /, **arguments):
    return Call(name, arguments)


def calls_in(move):
    """A list holds calls that are made together."""
    return [move] if isinstance(move, Call) else move if isinstance(move, list) else []


class Script:
    """A model's moves: text to answer with, a ``Call``, or an exception to raise."""

    def __init__(self, *moves):
        self.moves, self.prompts, self.offered = list(moves), [], []

    def next(self, prompt, tools=None):
        self.prompts.append(str(prompt))
        self.offered = self.offered if tools is None else sorted(tools)
        move = self.moves.pop(0) if self.moves else "I have stopped."
        if isinstance(move, Exception):
            raise move
        return move


def write(path: str, text: str) -> str:
    """Write a file.

    Args:
        path: Where.
        text: What.
    """
    Path(path).write_text(text)
    return "written"


class SmolModel(smolagents.Model):
    def __init__(self, script):
        super().__init__(model_id="scripted")
        self.script = script

    def generate(self, messages, tools_to_call_from=None, **options):
        move = self.script.next([message.content for message in messages])
        if not options:  # the last call, after max_steps
            return smolagents.ChatMessage("assistant", move)
        if tools_to_call_from is None and isinstance(move, str) and "<code>" in move:
            return smolagents.ChatMessage("assistant", move)
        made = calls_in(move) or [call("final_answer", answer=move)]
        if tools_to_call_from is None:
            code = "".join(f"{name}(**{arguments!r})\n" for name, arguments in made)
            return smolagents.ChatMessage("assistant", f"<code>{code}0</code>")
        functions = [ChatMessageToolCallFunction(name=n, arguments=given) for n, given in made]
        calls = [ChatMessageToolCall(each, uuid.uuid4().hex, "function") for each in functions]
        return smolagents.ChatMessage("assistant", "", tool_calls=calls)


class ChatModel(BaseChatModel):
    script: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        self.script.offered = sorted(tool.name for tool in tools)
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        move = self.script.next([message.content for message in messages])
        if together := calls_in(move):
            calls = [{"name": n, "args": given, "id": uuid.uuid4().hex} for n, given in together]
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])
        return ChatResult(generations=[ChatGeneration(message=AIMessage(move))])


def pydantic_model(script):
    def move_for(messages, info):
        seen = [info.instructions, *(getattr(p, "content", "") for m in messages for p in m.parts)]
        seen.append(info.model_request_parameters.output_object)
        return script.next(seen, [tool.name for tool in info.function_tools])

    def respond(messages, info):
        move = move_for(messages, info)
        return ModelResponse([ToolCallPart(*each) for each in calls_in(move)] or [TextPart(move)])

    async def stream(messages, info):
        move = move_for(messages, info)
        calls = [DeltaToolCall(name, json.dumps(given)) for name, given in calls_in(move)]
        yield dict(enumerate(calls)) or move

    return FunctionModel(respond, stream_function=stream)


def openai_model(script):
    def respond(request):
        shape = request.output_schema and request.output_schema.json_schema()
        move = script.next([request.input, shape], [tool.name for tool in request.tools])
        if together := calls_in(move):
            return [function_call(*each, call_id=uuid.uuid4().hex) for each in together]
        return [assistant_message(move, item_id=uuid.uuid4().hex)]

    return ScriptedModel([ModelStep.respond(respond) for _ in range(40)])


async def last_of(stream):
    return [item async for item in stream][-1]


class Driver:
    """``run`` plays the next turn of one conversation, and gives what a user would read."""

    def __init__(self, how, contract, own=(write,), **options):
        self.own = list(own)
        self.how, self.script, self.reports = how, Script(), []
        self.build(contract, options | {"on_end": self.reports.append})

    def run(self, *moves, task="Do it."):
        self.script.moves, self.script.prompts = list(moves), []
        return self.play(task)

    @property
    def report(self):
        return self.reports[-1]


class Smolagents(Driver):
    def build(self, contract, options):
        kind = smolagents.CodeAgent if "code" in self.how else smolagents.ToolCallingAgent
        agent = kind(
            list(map(smolagents.tool, self.own)), SmolModel(self.script), verbosity_level=-1
        )
        self.agent = smolagents_adapter.guard(agent, contract, **options)
        self.script.offered = sorted(set(agent.tools) - {"final_answer"})
        self.forget = agent.donegate.forget

    def play(self, task):
        if "stream" in self.how:
            return list(self.agent.run(task, stream=True, reset=False))[-1].output
        return self.agent.run(task, reset=False)


class LangChain(Driver):
    def build(self, contract, options):
        gate = DoneGateMiddleware(contract, **options)
        model = ChatModel(script=self.script)
        self.agent = create_agent(model, self.own, middleware=[gate], checkpointer=InMemorySaver())
        self.forget = lambda: gate.forget("t")

    def play(self, task):
        arguments = {"messages": [("user", task)]}, {"configurable": {"thread_id": "t"}}
        state = {
            "invoke": lambda: self.agent.invoke(*arguments),
            "ainvoke": lambda: asyncio.run(self.agent.ainvoke(*arguments)),
            "stream": lambda: list(self.agent.stream(*arguments, stream_mode="values"))[-1],
            "astream": lambda: asyncio.run(
                last_of(self.agent.astream(*arguments, stream_mode="values"))
            ),
        }[self.how]()
        assert state["donegate"]["verdict"] == self.report.verdict.to_dict()
        return state["messages"][-1].content


class LangGraph(LangChain):
    def build(self, contract, options):
        tools, asks = list(map(langchain_tool, self.own)), options.get("asks", False)
        if options.pop("tools", False) or asks or not isinstance(contract, StepContract):
            tools += langgraph.gate_tools(contract, asks=asks)
        model = ChatModel(script=self.script).bind_tools(tools)
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(tools))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        self.agent = langgraph.guard(graph.compile(InMemorySaver()), contract, **options)
        self.forget = lambda: self.agent.donegate.forget("t")


class PydanticAI(Driver):
    def build(self, contract, options):
        gate = DoneGate(contract, **options)
        model = pydantic_model(self.script)
        self.agent = pydantic_ai.Agent(model, tools=self.own, capabilities=[gate])
        self.forget = lambda: gate.forget("t")

    def play(self, task):
        if self.how == "run_sync":
            result = self.agent.run_sync(task, conversation_id="t")
        else:
            result = asyncio.run(getattr(self, self.how)(task))
        assert result.donegate is self.report
        return result.output

    async def iter(self, task):
        async with self.agent.iter(task, conversation_id="t") as run:
            await last_of(run)
        return run.result

    async def events(self, task):
        async with self.agent.run_stream_events(task, conversation_id="t") as events:
            return (await last_of(events)).result


class OpenAIAgents(Driver):
    def build(self, contract, options):
        tools = list(map(agents.function_tool, self.own))
        agent = agents.Agent("worker", model=openai_model(self.script), tools=tools)
        self.agent = openai_agents.guard(agent, contract, **options)
        self.forget = lambda: self.agent.forget("t")

    def play(self, task):
        if self.how == "run_sync":
            result = self.agent.run_sync(task, thread="t")
        else:
            result = self.agent.run_streamed(task, thread="t")
            asyncio.run(last_of(result.stream_events()))
        assert result.donegate is self.report
        return result.final_output


WAYS = [
    *((Smolagents, how) for how in ("code", "code-stream", "tools", "tools-stream")),
    *((LangChain, how) for how in ("invoke", "ainvoke", "stream", "astream")),
    *((LangGraph, how) for how in ("invoke", "astream")),
    *((PydanticAI, how) for how in ("run_sync", "iter", "events")),
    *((OpenAIAgents, how) for how in ("run_sync", "streamed")),
]
