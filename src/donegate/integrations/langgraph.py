"""A gate around any LangGraph ``StateGraph``."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from typing import Annotated, Any, Unpack, get_origin

from typing_extensions import TypedDict

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._exec.control import offload, twin
from donegate._gate.contract import Contract
from donegate._gate.hosting import record_failure
from donegate.integrations._adapter import Adapter
from donegate.integrations._options import Options
from donegate.integrations._session import Session

with needs_extra("langgraph"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.runnables import RunnableLambda
    from langchain_core.runnables.config import merge_configs
    from langchain_core.tools import BaseTool, ToolException
    from langgraph.channels import EphemeralValue
    from langgraph.config import get_config
    from langgraph.errors import GraphBubbleUp
    from langgraph.graph import END, START, StateGraph
    from langgraph.prebuilt.tool_node import ToolInvocationError
    from langgraph.runtime import get_runtime
    from langgraph.types import Command, Overwrite

    from donegate.integrations import _graphs as graphs

__all__ = ["Guard", "gate_tools", "guard"]

_OUT_OF_STEPS = "Sorry, need more steps to process this request."  # create_react_agent's reply
_ROOT = "__root__"  # the one channel of a graph whose state has no schema
_Values = Mapping[str, Any]


def guard(
    graph: Any,
    contract: Contract,
    *,
    answer: Callable[[_Values], Any] | None = None,
    feedback: Callable[[str], _Values] | None = None,
    **options: Unpack[Options],
) -> Any:
    """A compiled graph that runs ``graph``, claims its answer, and runs it again if refused.

    ``answer`` picks the answer from the state: by default ``structured_response``, the last
    message's text, or else the whole output. ``feedback`` turns the gate's text into an update
    of the state: by default a message, or else the ``feedback`` key, which the answer then leaves
    out. The result's ``"donegate"`` entry is as in LangChain, and the new graph's ``donegate``
    attribute is its ``Guard``.
    """
    if options.get("tools"):
        raise ContractError("A graph binds its own tools: add gate_tools(contract) to them")
    if isinstance(graph, StateGraph):
        graph = graph.compile()
    if not isinstance(getattr(graph, "builder", None), StateGraph):
        raise ContractError(f"guard takes a StateGraph, compiled or not, and not {graph!r}")
    kind = _DictGuard if _ROOT in graph.builder.channels else Guard
    return kind(graph, Adapter(contract, options), answer, feedback)._compile()


def gate_tools(contract: Contract, *, asks: bool = False) -> list[BaseTool]:
    """``check`` and ``give_up``, and a workflow's tools, to bind inside a guarded graph."""
    return [graphs.as_tool(each) for each in Adapter(contract, {"tools": True, "asks": asks}).tools]


class Guard(graphs.GatedGraph):
    """Nests the graph as one node, so that however it ends, the next node is the gate's."""

    def __init__(
        self,
        graph: Any,
        threads: Adapter,
        answer: Callable[[_Values], Any] | None,
        feedback: Callable[[str], _Values] | None,
    ) -> None:
        self._graph, self._adapter = graph, threads
        self._answer = answer or self._usual_answer
        self._feedback = feedback or self._usual_feedback
        self._ours = {graphs.KEY} if feedback else {graphs.KEY, "feedback"}  # no part of an answer
        self._channels = {
            key: channel
            for key, channel in graph.builder.channels.items()
            if not isinstance(channel, EphemeralValue)
        }
        self._nested = self._inner(has_feedback=feedback is not None).compile(
            interrupt_before=graph.interrupt_before_nodes,
            interrupt_after=graph.interrupt_after_nodes,
            cache=graph.cache,
            name=graph.name,
        )

    def _inner(self, *, has_feedback: bool) -> Any:
        builder = self._graph.builder
        if graphs.KEY in self._channels:
            raise ContractError("This graph is already gated: its state has a 'donegate' key")
        if not (has_feedback or {"messages", "feedback"} & set(self._channels)):
            raise ContractError(
                "The graph's state has no 'messages' or 'feedback' key for refusals: "
                "pass feedback=lambda text: {'your_key': text}"
            )
        # The nested copy takes and gives its whole state, or each pass would lose private keys.
        whole, nested = self._schema(self._channels), copy.copy(builder)
        nested.schemas = {**builder.schemas, whole: self._channels}
        nested.input_schema = nested.output_schema = whole
        return nested

    def _outer(self) -> Any:
        builder = self._graph.builder
        return StateGraph(
            self._schema([*self._channels, graphs.KEY]),
            builder.context_schema,
            input_schema=self._schema(self._keys(builder.input_schema))
            if builder.managed
            else builder.input_schema,
            output_schema=self._schema([*self._keys(builder.output_schema), graphs.KEY]),
        )

    def _compile(self) -> Any:
        graph, outer = self._graph, self._outer()
        outer.add_node("donegate_begin", _node(self._begin))
        outer.add_node("work", RunnableLambda(self._work, self._awork))
        outer.add_node("donegate_claim", _node(self._claim), destinations=("work", END))
        outer.add_edge(START, "donegate_begin")
        outer.add_edge("donegate_begin", "work")
        outer.add_edge("work", "donegate_claim")
        compiled = outer.compile(graph.checkpointer, store=graph.store, name=graph.name)
        compiled = compiled.with_config(graph.config)
        compiled.donegate = self
        return compiled

    def _keys(self, schema: Any) -> list[str]:
        return [key for key in self._graph.builder.schemas[schema] if key in self._channels]

    def _schema(self, keys: Any) -> Any:
        fields = {
            key: Annotated[Any, self._channels[key]] if key in self._channels else Any
            for key in keys
        }
        return TypedDict("GatedState", fields, total=False)  # type: ignore[operator]

    def _begin(self, state: _Values) -> dict[str, Any]:
        session, update = graphs.begin(self._adapter, state, get_runtime().context)
        if briefing := session.briefing():
            update |= self._feedback(briefing)
        return self._updating(state, update)

    def _work(self, state: _Values) -> dict[str, Any]:
        session, values = self._session(state), None
        with _guarding_tools(session) as config:
            steps = self._nested.stream(self._replacing(state), config, stream_mode="values")
            with closing(steps):
                for values in steps:  # noqa: B007 (the last one counts)
                    if session.question:
                        break
        return self._replacing(values) | {graphs.KEY: state[graphs.KEY]}

    async def _awork(self, state: _Values) -> dict[str, Any]:
        session, values = await offload(self._session, state), None
        with _guarding_tools(session) as config:
            steps = self._nested.astream(self._replacing(state), config, stream_mode="values")
            async with aclosing(steps):
                async for values in steps:  # noqa: B007
                    if session.question:
                        break
        return self._replacing(values) | {graphs.KEY: state[graphs.KEY]}

    def _replacing(self, values: _Values | None) -> dict[str, Any]:
        """Whole values pass between the two graphs, and a reducer would count them twice."""
        return {
            key: Overwrite(value) if _has_reducer(self._channels[key]) else value
            for key, value in (values or {}).items()
            if key in self._channels
        }

    def _claim(self, state: _Values) -> Any:
        session, is_step = self._session(state), self._adapter.is_workflow
        if graphs.answer_of(state) == _OUT_OF_STEPS:
            report = session.stop("It ran out of steps.")
        elif session.is_over:  # the graph may have stopped before it had an answer to pick
            report = session.finish()
        elif feedback := graphs.claim(session, state, self._answer(state), is_step=is_step):
            update = {**graphs.without_answer(state), **self._feedback(feedback)}
            update = self._updating(state, update)
            writes = [(_ROOT, update)] if _ROOT in self._channels else update
            return Command(update=writes, goto="work")
        else:
            report = session.finish()
        return self._updating(state, graphs.conclude(self._adapter, state, report))

    def _session(self, state: _Values) -> Session:
        return graphs.current(self._adapter, state, get_runtime().context)

    def _usual_answer(self, state: _Values) -> Any:
        if "messages" in self._channels:
            return graphs.answer_of(state)
        output = self._keys(self._graph.builder.output_schema)
        return {key: state[key] for key in output if key in state and key not in self._ours}

    def _updating(self, state: _Values, update: _Values) -> dict[str, Any]:
        """Without a reducer, our message would take the place of the whole conversation."""
        if "messages" in update and not _has_reducer(self._channels.get("messages")):
            update = {**update, "messages": [*state.get("messages", ()), *update["messages"]]}
        if _ROOT in self._channels:
            return {**state, **update}
        return {k: v for k, v in update.items() if k in self._channels or k == graphs.KEY}

    def _usual_feedback(self, text: str) -> _Values:
        if "messages" not in self._channels:
            return {"feedback": text}
        return {"messages": [graphs.from_gate(text)]}


class _DictGuard(Guard):
    """For ``StateGraph(dict)``, whose state is one value that each node replaces."""

    def _inner(self, *, has_feedback: bool) -> Any:
        schema = self._graph.builder.state_schema
        if (get_origin(schema) or schema) is not dict:
            raise ContractError(f"The graph's state must have keys, and {schema!r} has none")
        return self._graph.builder

    def _outer(self) -> Any:
        return StateGraph(self._graph.builder.state_schema, self._graph.builder.context_schema)

    def _begin(self, state: _Values) -> dict[str, Any]:
        return super()._begin(self._replacing(state))  # the input has no say in the record

    def _replacing(self, values: _Values | None) -> dict[str, Any]:
        return {key: value for key, value in (values or {}).items() if key != graphs.KEY}

    def _usual_answer(self, state: _Values) -> Any:
        if "messages" in state:
            return graphs.answer_of(state)
        return {key: value for key, value in state.items() if key not in self._ours}


def _node(function: Callable[[_Values], Any]) -> Any:
    return RunnableLambda(function, twin(function))


def _has_reducer(channel: Any) -> bool:
    return hasattr(channel, "operator") or hasattr(channel, "reducer")


@contextmanager
def _guarding_tools(session: Session) -> Iterator[Any]:
    try:
        with graphs.calling(session):
            yield merge_configs(get_config(), {"callbacks": [_Authorizer(session)]})
    except GraphBubbleUp:  # an interrupt, or a jump to the gate
        raise
    except BaseException:
        session.abandon()
        raise


class _Blocked(ToolInvocationError):
    """The one error that a ``ToolNode`` hands to the model by default."""

    def __init__(self, message: str) -> None:
        ToolException.__init__(self, message)
        self.message = message


class _Authorizer(BaseCallbackHandler):
    """Sees every LangChain tool start, wherever in the graph it is called."""

    raise_error = True

    def __init__(self, session: Session) -> None:
        self._session = session

    def on_llm_end(self, response: Any, **call: Any) -> None:
        replies = [getattr(each, "message", None) for some in response.generations for each in some]
        calls = [each for reply in replies for each in getattr(reply, "tool_calls", ())]
        self._session.foresee([each["name"] for each in calls])

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **call: Any) -> None:
        if (call.get("metadata") or {}).get(graphs.KEY):
            return  # one of the gate's own
        inputs = call.get("inputs")
        arguments = {"input": input_str} if inputs is None else inputs
        if refusal := self._session.blocked(serialized["name"], arguments, call["run_id"]):
            raise _Blocked(refusal)

    def on_tool_end(self, output: Any, **call: Any) -> None:
        if running := self._session.running.pop(call["run_id"], None):
            graphs.record_call(self._session, *running, output)

    def on_tool_error(self, error: BaseException, **call: Any) -> None:
        running = self._session.running.pop(call["run_id"], None)
        if running and not isinstance(error, GraphBubbleUp):
            record_failure(self._session.gate, *running, error)
