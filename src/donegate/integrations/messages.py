"""A gate for a plain loop on OpenAI's or Anthropic's SDK. Needs no extra."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from donegate._common.errors import ContractError
from donegate._exec.control import twin
from donegate._gate.gate import Gate
from donegate._gate.verdict import FROM_A_CHECK, Outcome
from donegate._turns.thread_messages import data_in, give_up_if_withheld, signed, task_with, text_of
from donegate.integrations.tools import names_for

__all__ = ["afollow_up", "follow_up"]

_Data = Mapping[str, Any]
_CUT_OFF = signed("Your reply was cut off, so it was not checked. Keep it shorter.")


def follow_up(
    gate: Gate, messages: Sequence[Any], *, stop_reason: str | None, **options: Any
) -> dict[str, str] | None:
    """Record the calls in this run's ``messages``, and claim the answer if they end with one.

    Gives the message to append, or None. Call it after each reply, with that reply's
    ``finish_reason`` or ``stop_reason``. ``options`` are those of ``gate.claim_done``.
    """
    if not isinstance(gate, Gate):
        raise ContractError(f"follow_up takes the gate from contract.begin(), not {gate!r}")
    if isinstance(messages, str) or not isinstance(messages, Sequence) or not messages:
        raise ContractError("follow_up takes the list of the conversation's messages")
    read = [_as_data(message) for message in messages]
    asked = [text_of(each.get("content")) for each in read if each.get("role") == "user"]
    gate.set_task(task_with(gate.task, asked))
    _record_calls(gate, read)
    last = read[-1]
    give_up_if_withheld(gate, last, stop_reason)
    if last.get("role") != "assistant" or gate.outcome is not Outcome.OPEN:
        return None
    if any(_calls_in(last)) or stop_reason == "pause_turn":  # the model is still at work
        return None
    if stop_reason in ("length", "max_tokens", "model_context_window_exceeded"):
        if asked[-1:] != [_CUT_OFF]:
            return {"role": "user", "content": _CUT_OFF}
        gate.give_up("The model's reply was cut off twice.")
        return None
    verdict = gate.claim_done(text_of(last.get("content")), **options)
    is_open = verdict.outcome is Outcome.OPEN
    return {"role": "user", "content": signed(verdict.feedback)} if is_open else None


afollow_up = twin(follow_up)


def _record_calls(gate: Gate, messages: Sequence[_Data]) -> None:
    waiting: dict[str, tuple[str, Any]] = {}
    uses: Counter[str] = Counter()  # some servers give every reply's first call the same id
    own = names_for(gate)
    for message in messages:
        waiting |= {call_id: (tool, given) for call_id, tool, given in _calls_in(message)}
        for call_id, content, is_error in _results_in(message):
            if call_id not in waiting:
                continue
            tool, given = waiting.pop(call_id)
            uses[call_id] += 1
            text = text_of(content)
            was_blocked = text.startswith("Refused.") and FROM_A_CHECK in text
            if tool not in own and not was_blocked:
                ok, name = False if is_error else None, f"{call_id}#{uses[call_id]}"
                gate.record_call(tool, given, result=data_in(content), ok=ok, id=name)


def _calls_in(message: _Data) -> Iterator[tuple[str, str, Any]]:
    for call in message.get("tool_calls") or ():
        made = call.get("function") or call.get("custom") or {}
        given = made.get("arguments", made.get("input"))
        given = data_in(given) if isinstance(given, str) else given
        yield call.get("id"), made.get("name", ""), given
    for block in _blocks(message, "tool_use"):
        yield block["id"], block["name"], block.get("input")


def _results_in(message: _Data) -> Iterator[tuple[str, Any, bool]]:
    if message.get("role") == "tool":
        yield message.get("tool_call_id", ""), message.get("content"), False
    for block in _blocks(message, "tool_result"):
        yield block["tool_use_id"], block.get("content"), bool(block.get("is_error"))


def _blocks(message: _Data, kind: str) -> list[_Data]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    return [block for block in blocks if isinstance(block, Mapping) and block.get("type") == kind]


def _as_data(message: Any) -> _Data:
    """The SDKs' objects may stand for a message, for its blocks or for its calls."""

    def dumped(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [dumped(item) for item in value]
        return value.model_dump() if hasattr(value, "model_dump") else value

    data = dumped(message)
    if not (isinstance(data, Mapping) and "role" in data):
        raise ContractError(f"A chat message has a role, and this {type(message)} has none")
    return {key: dumped(value) for key, value in data.items()}
