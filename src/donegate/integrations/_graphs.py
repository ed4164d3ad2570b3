"""What the LangChain and LangGraph adapters share: finding a run from a graph's state.

State is checkpointed, so it holds a record of the run as JSON data, and never the gate.
"""

from __future__ import annotations

import json
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.types import Command

from donegate._common.errors import ContractError
from donegate._common.serial import plain
from donegate._exec.control import twin
from donegate._gate.gate import Gate
from donegate._turns.thread_messages import data_in, give_up_if_withheld, text_of
from donegate._turns.threads import History, turn_of
from donegate.integrations._adapter import Adapter, Gated
from donegate.integrations._options import Report
from donegate.integrations._session import Session

KEY = "donegate"
State = Mapping[str, Any]
_OURS = "donegate-"  # starts the ids of the messages that the gate adds
_CALLER: ContextVar[Session] = ContextVar("donegate_caller")
_RECOVERY = threading.Lock()


class GatedGraph(Gated):
    def gate(self, result: State) -> Gate:
        """The gate of an unfinished or recent run, from its result or its checkpointed state."""
        if session := session_of(result):
            return session.gate
        raise ContractError("This process no longer holds that run: use contract.resume(journal)")


def session_of(state: State) -> Session | None:
    return cast("Session | None", turn_of((state.get(KEY) or {}).get("run", "")))


def begin(adapter: Adapter, state: State, context: Any) -> tuple[Session, dict[str, Any]]:
    """Start a turn of the conversation. Gives it, and the update to the state."""
    session = _open(adapter, state, context, is_resuming=False)
    journal = session.gate.journal
    record = {"run": session.id, "journal": str(journal) if journal else None}
    return session, {KEY: still_open({KEY: record}), **without_answer(state)}


def current(adapter: Adapter, state: State, context: Any) -> Session:
    """The turn's session, which may have begun in another process."""
    if session := session_of(state):
        return session
    if not state.get(KEY):
        raise ContractError("The gate took no baseline: a hook jumped past it. List the gate first")
    with _RECOVERY:  # parallel tool calls arrive here together
        if not (session := session_of(state)):
            session = _open(adapter, state, context, is_resuming=True)
            session.id = state[KEY]["run"]
            session.file(session.id)
        return session


def conclude(adapter: Adapter, state: State, report: Report) -> dict[str, Any]:
    """The update that ends a turn, or ``NotDone``."""
    record, session = dict(state.get(KEY) or {}), session_of(state)
    adapter.raise_unless_done(report)
    if report.gate is None and record.get("accepted"):
        record = {}  # that run was an earlier turn's
    # A checkpointer stores an enum by its class, and may refuse to load that.
    verdict = json.loads(json.dumps(report.verdict.to_dict()))
    ending = {"outcome": report.outcome.value, "accepted": report.accepted, "verdict": verdict}
    update: dict[str, Any] = {KEY: record | ending | {"question": report.question}}
    if not report:
        update |= without_answer(state)
        if not any(_is_ours(last) and last.text == str(report) for last in _messages(state)[-1:]):
            update["messages"] = [last_message(str(report))]
    elif session and session.is_answered_by_tool:
        text = report.answer if isinstance(report.answer, str) else json.dumps(plain(report.answer))
        update["messages"] = [last_message(text)]
    return update


def last_message(text: str) -> AIMessage:
    return AIMessage(text, id=_OURS + uuid.uuid4().hex)


def record_call(session: Session, tool: str, arguments: Any, output: Any) -> None:
    """Record what a tool returned: its value, a message, or a command that holds a message."""
    if isinstance(output, Command):
        messages = _messages(output.update) if isinstance(output.update, Mapping) else []
        output = next((each for each in messages if isinstance(each, ToolMessage)), None)
    if isinstance(output, ToolMessage):
        ok = False if output.status == "error" else None
        session.gate.record_call(tool, arguments, result=data_in(output.content), ok=ok)
    else:
        session.gate.record_call(tool, arguments, result=output)


def claim(session: Session, state: State, answer: Any, *, is_step: bool = False) -> str | None:
    """As ``session.claim``, unless the model's last reply was filtered or refused."""
    for last in _messages(state)[-1:]:
        if isinstance(last, AIMessage):
            about = last.response_metadata
            why = about.get("finish_reason") or about.get("stop_reason") or about.get("stopReason")
            give_up_if_withheld(session.gate, last.additional_kwargs, why)
    return session.claim(answer, is_step=is_step)


def still_open(state: State) -> dict[str, Any]:
    return {**state[KEY], "outcome": "open", "accepted": False, "verdict": None, "question": None}


def without_answer(state: State) -> dict[str, Any]:
    return {} if state.get("structured_response") is None else {"structured_response": None}


def answer_of(state: State) -> Any:
    """Never a message of the gate's: a refusal may well quote what the answer lacks."""
    if state.get("structured_response") is not None:
        return state["structured_response"]
    return next((_text(each) for each in reversed(_messages(state)) if not _is_ours(each)), "")


def from_gate(text: str) -> HumanMessage:
    return HumanMessage(text, id=_OURS + uuid.uuid4().hex)


def as_tool(definition: dict[str, Any]) -> BaseTool:
    def call(**arguments: Any) -> str:
        if session := _CALLER.get(None):
            return session.call(definition["name"], arguments)
        raise ContractError("The gate's tools work only inside a graph that guard() returned")

    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["parameters"],
        func=call,
        coroutine=twin(call),
        metadata={KEY: True},
    )


def is_gates(tool: Any) -> bool:
    return bool((getattr(tool, "metadata", None) or {}).get(KEY))


@contextmanager
def calling(session: Session) -> Iterator[None]:
    """Tell the gate's tools whose calls they get."""
    token = _CALLER.set(session)
    try:
        yield
    finally:
        _CALLER.reset(token)


def thread_id() -> str | None:
    thread = get_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _open(adapter: Adapter, state: State, context: Any, *, is_resuming: bool) -> Session:
    record, messages = state.get(KEY) or {}, _messages(state)
    is_unfinished = bool(record.get("run")) and not record["accepted"]
    history = History(
        thread=thread_id(),
        asked=[text_of(_text(each)) for each in messages if _is_users(each)],
        results=[]
        if is_unfinished
        else [m.content for m in messages if isinstance(m, ToolMessage)],
        previous=session_of(state) if is_unfinished else None,
        journal=record["journal"] if is_unfinished else None,
        was_accepted=bool(record.get("accepted")),
        is_unfinished=is_unfinished or is_resuming,
        is_resuming=is_resuming,
    )
    return Session(adapter, history, context=context, state=state, config=get_config())


def _messages(state: State) -> Sequence[Any]:
    messages = state.get("messages") or []
    return messages if isinstance(messages, list) else [messages]


def _is_users(message: Any) -> bool:
    if isinstance(message, BaseMessage):
        is_made_up = _is_ours(message) or "lc_source" in message.additional_kwargs  # a summary
        return isinstance(message, HumanMessage) and not is_made_up
    if isinstance(message, Mapping):
        return message.get("role") in ("user", "human")
    return isinstance(message, tuple) and message[0] in ("user", "human")


def _text(message: Any) -> Any:
    """A message's text. Graphs without ``add_messages`` may hold dicts and pairs."""
    if isinstance(message, BaseMessage):
        return str(message.text)
    if isinstance(message, Mapping):
        return message.get("content")
    return message[-1] if isinstance(message, tuple) else message


def _is_ours(message: Any) -> bool:
    return isinstance(message, BaseMessage) and (message.id or "").startswith(_OURS)
