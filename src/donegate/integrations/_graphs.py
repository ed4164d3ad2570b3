"""What the LangChain and LangGraph adapters share: finding a run from a graph's state.

State is checkpointed, so it holds a record of the run as JSON data, and never the gate.
"""

from __future__ import annotations

import json
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config

from donegate._common.errors import ContractError
from donegate._common.serial import plain
from donegate._gate.gate import Gate
from donegate.integrations._adapter import Adapter
from donegate.integrations._baselines import SessionTable
from donegate.integrations._options import Report, RunInfo
from donegate.integrations._session import Session

KEY = "donegate"
State = Mapping[str, Any]
_OURS = "donegate-"  # starts the ids of the messages that the gate adds


# By run id. Those that are dropped are resumed from their journals, or refused.
_UNFINISHED = SessionTable(10_000)
_ENDED = SessionTable(100)  # a later hook may yet send the agent back to work
_RECOVERY = threading.Lock()


def session_of(state: State) -> Session | None:
    run = (state.get(KEY) or {}).get("run", "")
    return _UNFINISHED.get(run) or _ENDED.get(run)


def gate_of(state: State) -> Gate:
    session = session_of(state)
    if session is None:
        raise ContractError("This process no longer holds that run: use contract.resume(journal)")
    return session.gate


def begin(adapter: Adapter, state: State, context: Any) -> dict[str, Any]:
    """Start a turn of the conversation. Gives the update to the state."""
    return _begun(adapter.open(_info(state, context), **_earlier(state)), state)


def current(adapter: Adapter, state: State, context: Any) -> Session:
    """The turn's session, which may have begun in another process."""
    if session := session_of(state):
        return session
    if not state.get(KEY):
        raise ContractError("The gate took no baseline: a hook jumped past it. List the gate first")
    with _RECOVERY:  # parallel tool calls arrive here together
        if not (session := session_of(state)):
            how = _earlier(state) | {"is_unfinished": True, "is_resuming": True}
            session = adapter.open(_info(state, context), **how)
            _UNFINISHED.put(state[KEY]["run"], session)
        return session


def conclude(adapter: Adapter, state: State, report: Report) -> dict[str, Any]:
    """The update that ends a turn, or ``NotDone``."""
    record, session = dict(state.get(KEY) or {}), session_of(state)
    # Without a thread, only a caller that has the result can ask for the run again.
    if session and (report or report.thread is None):
        _ENDED.put(record["run"], session)
        _UNFINISHED.put(record["run"], None)
    adapter.raise_unless_done(report)
    if report.gate is None and record.get("accepted"):
        record = {}  # that run was an earlier turn's
    # A checkpointer stores an enum by its class, and may refuse to load that.
    verdict = json.loads(json.dumps(report.verdict.to_dict()))
    ending = {"outcome": report.outcome.value, "accepted": report.accepted}
    update: dict[str, Any] = {KEY: record | ending | {"verdict": verdict}}
    if not report:
        update["messages"] = [AIMessage(str(report), id=_message_id())]
        update |= without_answer(state)
    elif session and session.is_answered_by_tool:
        text = report.answer if isinstance(report.answer, str) else json.dumps(plain(report.answer))
        update["messages"] = [AIMessage(text, id=_message_id())]
    return update


def back_at_work(session: Session, state: State) -> dict[str, Any]:
    """A later hook has sent an accepted agent back, so the turn is not done after all."""
    _UNFINISHED.put(state[KEY]["run"], session.adapter.track(session))
    return {KEY: still_open(state)}


def still_open(state: State) -> dict[str, Any]:
    return {**state[KEY], "outcome": "open", "accepted": False, "verdict": None}


def without_answer(state: State) -> dict[str, Any]:
    return {} if state.get("structured_response") is None else {"structured_response": None}


def answer_of(state: State) -> Any:
    """Never a message of the gate's: a refusal may well quote what the answer lacks."""
    if state.get("structured_response") is not None:
        return state["structured_response"]
    messages = state.get("messages") or []
    if isinstance(messages, str) or not isinstance(messages, Sequence):
        messages = [messages]
    return next((_text(message) for message in reversed(messages) if not _is_ours(message)), "")


def from_gate(text: str) -> HumanMessage:
    return HumanMessage(text, id=_message_id())


def as_tools(
    definitions: Sequence[dict[str, Any]], session: Callable[[], Session]
) -> list[BaseTool]:
    def as_tool(definition: dict[str, Any]) -> BaseTool:
        def call(**arguments: Any) -> str:
            return session().call(definition["name"], arguments)

        async def acall(**arguments: Any) -> str:
            return await session().acall(definition["name"], arguments)

        return StructuredTool(
            name=definition["name"],
            description=definition["description"],
            args_schema=definition["parameters"],
            func=call,
            coroutine=acall,
            metadata={KEY: True},
        )

    return [as_tool(definition) for definition in definitions]


def thread_id() -> str | None:
    thread = get_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _begun(session: Session, state: State) -> dict[str, Any]:
    earlier = session_of(state)
    is_same = earlier is not None and earlier.gate is session.gate
    run = state[KEY]["run"] if is_same else uuid.uuid4().hex
    _UNFINISHED.put(run, session)
    journal = session.gate.journal
    record = {"run": run, "journal": str(journal) if journal else None}
    return {KEY: still_open({KEY: record}), **without_answer(state)}


def _earlier(state: State) -> dict[str, Any]:
    record = state.get(KEY) or {}
    if not record.get("run") or record["accepted"]:
        return {}
    return {"previous": session_of(state), "journal": record["journal"], "is_unfinished": True}


def _info(state: State, context: Any) -> RunInfo:
    asked = [
        message
        for message in state.get("messages") or ()
        if isinstance(message, HumanMessage) and not _is_ours(message)
    ]
    task = _text(asked[-1]) if asked else ""
    return RunInfo(thread=thread_id(), task=task, context=context, state=state, config=get_config())


def _text(message: Any) -> Any:
    """A message's text. Graphs without ``add_messages`` may hold dicts and pairs."""
    if isinstance(message, BaseMessage):
        return str(message.text)
    if isinstance(message, Mapping):
        return message.get("content")
    return message[-1] if isinstance(message, tuple) else message


def _is_ours(message: Any) -> bool:
    return isinstance(message, BaseMessage) and (message.id or "").startswith(_OURS)


def _message_id() -> str:
    return _OURS + uuid.uuid4().hex
