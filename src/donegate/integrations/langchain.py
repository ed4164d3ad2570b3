"""A gate for LangChain's ``create_agent``, as middleware."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, NotRequired, Unpack

import attrs

from donegate._common.extras import needs_extra
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate.integrations._adapter import Adapter
from donegate.integrations._options import Options, Report
from donegate.integrations._session import Session, asking_for, stopped_early

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
    from langchain.agents.middleware.types import (
        ExtendedModelResponse,
        ModelResponse,
        OmitFromInput,
        PrivateStateAttr,
    )
    from langchain.agents.structured_output import ProviderStrategy
    from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command

    from donegate.integrations import _graphs as graphs

__all__ = ["DoneGateMiddleware"]

_CALLER: ContextVar[Session] = ContextVar("donegate_caller")  # of the tool that is running
_BLOCKED = {"donegate": "blocked"}  # the artifact of a tool message that is a refusal
_SIGNALS = (GraphBubbleUp,)
_CUT_SHORT = "A limit or another middleware ended the run."


class _State(AgentState[Any]):
    donegate: NotRequired[Annotated[dict[str, Any], OmitFromInput]]
    # What the model last did, since the turn began or was last refused: "answered" or "called".
    # A jump to the end shows in ``jump_to`` only for the first hook; this shows it to any.
    donegate_model: NotRequired[Annotated[str | None, PrivateStateAttr]]


class DoneGateMiddleware(AgentMiddleware[_State, Any, Any]):
    """Claims the agent's final answer, and sends refusals back to the model.

    The result's ``"donegate"`` entry holds ``outcome``, ``accepted``, ``verdict`` and ``journal``.
    """

    state_schema = _State

    def __init__(self, contract: Contract, **options: Unpack[Options]) -> None:
        self._adapter = Adapter(contract, options)
        self.tools = graphs.as_tools(self._adapter.tools, _CALLER.get)
        self._direct: set[str] = set()  # the names of tools whose result is the answer

    def gate(self, result: Mapping[str, Any]) -> Gate:
        """The gate of an unfinished or recent run, from its result or its checkpointed state."""
        return graphs.gate_of(result)

    def forget(self, thread: str | None = None) -> None:
        """Have the thread's next run take a new baseline, though its last was not accepted."""
        self._adapter.forget(thread)

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        update = graphs.begin(self._adapter, state, runtime.context)
        session = graphs.session_of(update)
        if session and (briefing := session.briefing()):
            update["messages"] = [graphs.from_gate(briefing)]
        return update | {"donegate_model": None}

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await offload(self.before_agent, state, runtime)

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        instead, update = self._before_model(request)
        return _with(instead or handler(self._structured(request)), update)

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        instead, update = await offload(self._before_model, request)
        return _with(instead or await handler(self._structured(request)), update)

    def after_model(self, state: _State, runtime: Any) -> dict[str, Any]:
        has_answer = state.get("structured_response") is not None or not _last_calls(state)
        return {"donegate_model": "answered" if has_answer else "called"}

    async def aafter_model(self, state: _State, runtime: Any) -> dict[str, Any]:
        return self.after_model(state, runtime)

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        session = self._session(request.state, request.runtime)
        if refusal := self._blocked(session, request):
            return refusal
        try:
            with (
                _calling(session),
                session.recording_failure(request.tool_call["name"], signals=_SIGNALS),
            ):
                result = handler(request)
        except ParentCommand as raised:
            result = _as_returned(raised)
        return self._after_tool(session, request, result)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        session = await offload(self._session, request.state, request.runtime)
        if refusal := await offload(self._blocked, session, request):
            return refusal
        try:
            with _calling(session):
                async with session.arecording_failure(request.tool_call["name"], signals=_SIGNALS):
                    result = await handler(request)
        except ParentCommand as raised:
            result = _as_returned(raised)
        return await offload(self._after_tool, session, request, result)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        if not self._has_answer(state):
            return self._without_answer(state)
        session = self._session(state, runtime)
        update: dict[str, Any]
        if feedback := session.claim(graphs.answer_of(state)):
            update = {"jump_to": "model", "messages": [graphs.from_gate(feedback)]}
            update |= {graphs.KEY: graphs.still_open(state), **graphs.without_answer(state)}
        else:
            update = graphs.conclude(self._adapter, state, report := session.finish())
            if report and self._adapter.contract.steps[-1].answer:
                update["structured_response"] = _storable(report.answer)
        return update | {"donegate_model": None}

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await offload(self.after_agent, state, runtime)

    def _session(self, state: Any, runtime: Any) -> Session:
        return graphs.current(self._adapter, state, runtime.context)

    def _before_model(self, request: Any) -> tuple[Any, dict[str, Any]]:
        """The response that stands in for the model's, if any, and an update of the state."""
        session, state = self._session(request.state, request.runtime), request.state
        update = graphs.back_at_work(session, state) if state[graphs.KEY]["accepted"] else {}
        theirs = [t for t in request.tools if hasattr(t, "name") and t not in self.tools]
        self._adapter.require_unused_names(tool.name for tool in theirs)
        self._direct.update(t.name for t in theirs if getattr(t, "return_direct", False))
        return ModelResponse(
            [AIMessage(session.last_feedback)]
        ) if session.is_over else None, update

    def _structured(self, request: Any) -> Any:
        """Ask for the contract's answer type, unless the agent has a ``response_format``."""
        schema = self._adapter.answer_schema
        if not schema or request.response_format:
            return request
        if (getattr(request.model, "profile", None) or {}).get("structured_output"):
            return request.override(response_format=ProviderStrategy({"title": "answer", **schema}))
        # Middleware cannot add an output tool once the agent is made.
        blocks = request.system_message.content_blocks if request.system_message else []
        blocks = [*blocks, {"type": "text", "text": asking_for(schema)}]
        return request.override(system_message=SystemMessage(content_blocks=blocks))

    def _blocked(self, session: Session, request: Any) -> ToolMessage | None:
        call = request.tool_call
        if getattr(request.tool, "return_direct", False):
            self._direct.add(call["name"])
        refusal = session.blocked(call["name"], call["args"])
        return _refusal(call, refusal) if refusal else None

    def _after_tool(self, session: Session, request: Any, result: Any) -> Any:
        """A jump to the parent graph skips ``after_agent``, so it is a claim of its own."""
        if isinstance(result, ToolMessage) and result.status == "error":
            session.gate.record_tool_failure(result.name or "", str(result.text))
        if not (jump := _jump_to_parent(result)):
            return result
        feedback = _refusal_unless_alone(request) or session.claim(
            _answer_in_jump(jump, request.state)
        )
        if feedback or session.is_over:
            return _refusal(request.tool_call, feedback or session.last_feedback)
        report = session.finish()
        if not report:
            return _refusal(request.tool_call, str(report))
        graphs.conclude(self._adapter, request.state, report)
        return result

    def _has_answer(self, state: _State) -> bool:
        if state.get("jump_to") == "end":
            return False
        if state.get("donegate_model") == "called":
            return self._is_direct(state) and not _was_blocked(state)
        return state.get("donegate_model") == "answered"

    def _is_direct(self, state: _State) -> bool:
        last = state["messages"][-1]
        return isinstance(last, ToolMessage) and last.name in self._direct

    def _without_answer(self, state: _State) -> dict[str, Any]:
        """Going back after a limit would spin, and after a guardrail would overrule it."""
        session = graphs.session_of(state)
        if session and session.report is not None and state.get("donegate_model") is None:
            session = None  # an earlier turn's: this one was ended before the gate's first hook
        if session is None:
            verdict = stopped_early(_CUT_SHORT, self._adapter.contract.steps[0].name)
            self._adapter.call_on_end(report := Report(verdict=verdict, thread=graphs.thread_id()))
        elif state.get("jump_to") != "end" and self._is_direct(state) and state["donegate_model"]:
            return {"jump_to": "model", "donegate_model": None}  # a blocked return_direct tool
        elif session.gate.outcome == "accepted":  # through complete_step
            report = session.finish()
        else:
            report = session.stop(_CUT_SHORT)
        return graphs.conclude(self._adapter, state, report) | {"donegate_model": None}


def _storable(answer: Any) -> Any:
    """A checkpointer takes dataclasses and pydantic models, but no attrs classes."""
    return attrs.asdict(answer) if attrs.has(type(answer)) else answer


def _with(response: Any, update: dict[str, Any]) -> Any:
    return ExtendedModelResponse(response, Command(update=update)) if update else response


@contextmanager
def _calling(session: Session) -> Iterator[None]:
    token = _CALLER.set(session)
    try:
        yield
    finally:
        _CALLER.reset(token)


def _refusal(call: Mapping[str, Any], text: str) -> ToolMessage:
    return ToolMessage(
        text, name=call["name"], tool_call_id=call["id"], status="error", artifact=_BLOCKED
    )


def _was_blocked(state: _State) -> bool:
    artifact = getattr(state["messages"][-1], "artifact", None)
    return isinstance(artifact, dict) and artifact.get("donegate") == "blocked"


def _last_calls(state: _State) -> list[Any]:
    return next((m.tool_calls for m in reversed(state["messages"]) if isinstance(m, AIMessage)), [])


def _as_returned(raised: ParentCommand) -> Any:
    """A tool may raise its jump. One from a graph that it ran leads into this graph, not out."""
    if not _jump_to_parent(raised.args[0]):
        raise raised
    return raised.args[0]


def _jump_to_parent(result: Any) -> Command[Any] | None:
    results = result if isinstance(result, list) else [result]
    return next((r for r in results if isinstance(r, Command) and r.graph == Command.PARENT), None)


def _refusal_unless_alone(request: Any) -> str | None:
    """Calls of one reply run side by side, so the others could edit files after the claim."""
    if len(_last_calls(request.state)) < 2:
        return None
    return f"{request.tool_call['name']} had no effect beside other calls. Call it on its own."


def _answer_in_jump(jump: Command[Any], state: _State) -> Any:
    """The answer that the parent graph gets: the jump's own, or else the model's text."""
    update = jump.update if isinstance(jump.update, Mapping) else {}
    has_answer = update.get("messages") or update.get("structured_response") is not None
    return graphs.answer_of(update if has_answer else state)
