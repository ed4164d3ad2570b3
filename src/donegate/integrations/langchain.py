"""A gate for LangChain's ``create_agent``, as middleware."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, Unpack

import attrs

from donegate._common.extras import needs_extra
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._gate.hosting import record_failure
from donegate.integrations._adapter import Adapter
from donegate.integrations._options import Options
from donegate.integrations._session import Session, asking_for, never_began

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
    from langchain.agents.middleware.types import (
        ExtendedModelResponse,
        ModelResponse,
        OmitFromInput,
        PrivateStateAttr,
    )
    from langchain.agents.structured_output import ProviderStrategy
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command

    from donegate.integrations import _graphs as graphs

__all__ = ["DoneGateMiddleware"]

_BLOCKED = {"donegate": "blocked"}  # the artifact of a tool message that is a refusal
_CUT_SHORT = "A limit or another middleware ended the run."


class _State(AgentState[Any]):
    donegate: NotRequired[Annotated[dict[str, Any], OmitFromInput]]
    # What the model last did, since the turn began or was last refused: "answered" or "called".
    # A jump to the end shows in ``jump_to`` only for the first hook; this shows it to any.
    donegate_model: NotRequired[Annotated[str | None, PrivateStateAttr]]


class DoneGateMiddleware(AgentMiddleware[_State, Any, Any], graphs.GatedGraph):
    """Claims the agent's final answer, and sends refusals back to the model.

    The result's ``"donegate"`` entry holds ``outcome``, ``accepted``, ``verdict`` and ``journal``.
    """

    state_schema = _State

    def __init__(self, contract: Contract, **options: Unpack[Options]) -> None:
        self._adapter = Adapter(contract, options)
        self.tools = [graphs.as_tool(definition) for definition in self._adapter.tools]
        self._direct: set[str] = set()  # the names of tools whose result is the answer

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        session, update = graphs.begin(self._adapter, state, runtime.context)
        if briefing := session.briefing():
            update["messages"] = [graphs.from_gate(briefing)]
        return update | {"donegate_model": None}

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await offload(self.before_agent, state, runtime)

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        instead, update = self._before_model(request)
        return _with(instead or handler(self._prepared(request)), update)

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        instead, update = await offload(self._before_model, request)
        return _with(instead or await handler(self._prepared(request)), update)

    def after_model(self, state: _State, runtime: Any) -> dict[str, Any]:
        has_answer = state.get("structured_response") is not None or not _last_calls(state)
        return {"donegate_model": "answered" if has_answer else "called"}

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        session, refusal = self._before_tool(request)
        if refusal:
            return refusal
        try:
            with graphs.calling(session):
                result = handler(request)
        except BaseException as error:
            result = _after_error(session, request, error)
        return self._after_tool(session, request, result)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        session, refusal = await offload(self._before_tool, request)
        if refusal:
            return refusal
        try:
            with graphs.calling(session):
                result = await handler(request)
        except BaseException as error:
            result = _after_error(session, request, error)
        return await offload(self._after_tool, session, request, result)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        if not self._has_answer(state):
            return self._without_answer(state)
        session = self._session(state, runtime)
        update: dict[str, Any]
        if feedback := graphs.claim(session, state, graphs.answer_of(state)):
            update = {"jump_to": "model", "messages": [graphs.from_gate(feedback)]}
            update |= {graphs.KEY: graphs.still_open(state), **graphs.without_answer(state)}
        else:
            update = graphs.conclude(self._adapter, state, report := session.finish())
            if report and self._adapter.answer_type:
                # A checkpointer takes dataclasses and pydantic models, but no attrs classes.
                answer, is_attrs = report.answer, attrs.has(type(report.answer))
                update["structured_response"] = attrs.asdict(answer) if is_attrs else answer
        return update | {"donegate_model": None}

    async def aafter_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await offload(self.after_agent, state, runtime)

    def _session(self, state: Any, runtime: Any) -> Session:
        return graphs.current(self._adapter, state, runtime.context)

    def _before_model(self, request: Any) -> tuple[Any, dict[str, Any]]:
        """The response that stands in for the model's, if any, and an update of the state."""
        session, state = self._session(request.state, request.runtime), request.state
        update = {}
        if state[graphs.KEY]["accepted"]:  # a later hook has sent the agent back
            session.go_back_to_work()
            update = {graphs.KEY: graphs.still_open(state)}
        theirs = [t for t in request.tools if hasattr(t, "name") and not graphs.is_gates(t)]
        self._adapter.tools_beside([tool.name for tool in theirs])
        self._direct.update(t.name for t in theirs if getattr(t, "return_direct", False))
        # A tool that is given as a dict is one that the model's provider runs.
        session.before_reply(sees_all_calls=not any(isinstance(t, dict) for t in request.tools))
        if session.is_over:
            return ModelResponse([graphs.last_message(session.last_words)]), update
        return None, update

    def _prepared(self, request: Any) -> Any:
        """Ask for the contract's answer type, unless the agent has a ``response_format``."""
        bind_tools = getattr(type(request.model), "bind_tools", None)
        if bind_tools is BaseChatModel.bind_tools and not self._adapter.needed:  # it takes no tools
            request = request.override(tools=[t for t in request.tools if not graphs.is_gates(t)])
        schema = self._adapter.answer_schema
        if not schema or request.response_format:
            return request
        if (getattr(request.model, "profile", None) or {}).get("structured_output"):
            return request.override(response_format=ProviderStrategy({"title": "answer", **schema}))
        # Middleware cannot add an output tool once the agent is made.
        blocks = request.system_message.content_blocks if request.system_message else []
        blocks = [*blocks, {"type": "text", "text": asking_for(schema)}]
        return request.override(system_message=SystemMessage(content_blocks=blocks))

    def _before_tool(self, request: Any) -> tuple[Session, ToolMessage | None]:
        """The session, and the message that stands in for a call that must not run."""
        session, call = self._session(request.state, request.runtime), request.tool_call
        if graphs.is_gates(request.tool):
            return session, None
        if getattr(request.tool, "return_direct", False):
            self._direct.add(call["name"])
        session.foresee([each["name"] for each in _last_calls(request.state)])
        refusal = session.blocked(call["name"], call["args"])
        return session, _refusal(call, refusal) if refusal else None

    def _after_tool(self, session: Session, request: Any, result: Any) -> Any:
        """A jump to the parent graph skips ``after_agent``, so it is a claim of its own."""
        call = request.tool_call
        if not graphs.is_gates(request.tool):
            graphs.record_call(session, call["name"], call["args"], result)
        if not (jump := _jump_to_parent(result)):
            return result
        if len(_last_calls(request.state)) > 1:  # the others could edit files after the claim
            alone = f"{call['name']} had no effect beside other calls. Call it on its own."
            return _refusal(call, alone)
        feedback = session.claim(_answer_in_jump(jump, request.state))
        if feedback or session.is_over:
            return _refusal(call, feedback or session.last_words)
        report = session.finish()
        if not report:
            return _refusal(call, report.verdict.feedback)
        graphs.conclude(self._adapter, request.state, report)
        return result

    def _has_answer(self, state: _State) -> bool:
        if state.get("jump_to") == "end":
            return False
        if state.get("donegate_model") == "called":
            artifact = getattr(state["messages"][-1], "artifact", None)
            was_blocked = isinstance(artifact, dict) and artifact.get("donegate") == "blocked"
            return self._is_direct(state) and not was_blocked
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
            report = never_began(self._adapter, graphs.thread_id(), "stopped_early", _CUT_SHORT)
        elif state.get("jump_to") != "end" and self._is_direct(state) and state["donegate_model"]:
            return {"jump_to": "model", "donegate_model": None}  # a blocked return_direct tool
        elif session.gate.outcome == "accepted":  # through complete_step
            report = session.finish()
        else:
            report = session.stop(_CUT_SHORT)
        return graphs.conclude(self._adapter, state, report) | {"donegate_model": None}


def _with(response: Any, update: dict[str, Any]) -> Any:
    return ExtendedModelResponse(response, Command(update=update)) if update else response


def _refusal(call: Mapping[str, Any], text: str) -> ToolMessage:
    return ToolMessage(
        text, name=call["name"], tool_call_id=call["id"], status="error", artifact=_BLOCKED
    )


def _last_calls(state: _State) -> list[Any]:
    return next((m.tool_calls for m in reversed(state["messages"]) if isinstance(m, AIMessage)), [])


def _after_error(session: Session, request: Any, error: BaseException) -> Any:
    """A tool may raise its jump. One from a graph that it ran leads into this graph, not out."""
    if isinstance(error, ParentCommand) and _jump_to_parent(error.args[0]):
        return error.args[0]
    if not (isinstance(error, GraphBubbleUp) or graphs.is_gates(request.tool)):
        record_failure(session.gate, request.tool_call["name"], request.tool_call["args"], error)
    raise error


def _jump_to_parent(result: Any) -> Command[Any] | None:
    results = result if isinstance(result, list) else [result]
    return next((r for r in results if isinstance(r, Command) and r.graph == Command.PARENT), None)


def _answer_in_jump(jump: Command[Any], state: _State) -> Any:
    """The answer that the parent graph gets: the jump's own, or else the model's text."""
    update = jump.update if isinstance(jump.update, Mapping) else {}
    has_answer = update.get("messages") or update.get("structured_response") is not None
    return graphs.answer_of(update if has_answer else state)
