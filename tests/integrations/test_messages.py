"""Plain loops on the real OpenAI and Anthropic SDKs, against a scripted server on loopback."""

import json
from contextlib import contextmanager

import anthropic
import openai
import pytest
from model_server import serving

from donegate import ContractError, NotDone, Refusal, StepContract
from donegate.integrations.messages import follow_up
from donegate.testing import passing

JSON = ("Content-Type", "application/json")
ORDERS = {"W1": '{"status": "refunded"}', "locked": "Error: it is locked"}


class Refunded:
    def authorize(self, context, tool, arguments):
        if arguments["order"] not in ORDERS:
            yield Refusal("guessed", "There is no such order.")

    def verify(self, context):
        self.task, self.calls = context.task, list(context.calls)
        if not any(call.ok for call in context.calls):
            yield Refusal("no_refund", "Nothing was refunded.")


class OpenAI:
    """A move is text, the arguments of a call, or text and why it stopped."""

    withheld, cut_off = "content_filter", "length"

    def reply(self, move):
        if isinstance(move, dict):  # with one id for all, as some servers give
            function = {"name": "refund", "arguments": json.dumps(move)}
            calls = [{"id": "call_0", "type": "function", "function": function}]
            message, reason = {"content": None, "tool_calls": calls}, "tool_calls"
        else:
            text, reason = move if isinstance(move, tuple) else (move, "stop")
            message = {"content": text}
        return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": reason}]}

    def loop(self, url, gate, messages):
        with openai.OpenAI(base_url=url, api_key="scripted") as client:
            while gate.needs_work:
                choice = client.chat.completions.create(model="m", messages=messages).choices[0]
                messages.append(choice.message)
                if refusal := follow_up(gate, messages, stop_reason=choice.finish_reason):
                    messages.append(refusal)
                for call in choice.message.tool_calls or ():
                    text = run(gate, json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


class Anthropic:
    withheld, cut_off = "refusal", "max_tokens"

    def reply(self, move):
        if isinstance(move, dict):
            block = {"type": "tool_use", "id": "toolu_0", "name": "refund", "input": move}
            reason = "tool_use"
        else:
            text, reason = move if isinstance(move, tuple) else (move, "end_turn")
            block = {"type": "text", "text": text}
        return {"type": "message", "role": "assistant", "content": [block], "stop_reason": reason}

    def loop(self, url, gate, messages):
        with anthropic.Anthropic(base_url=url, api_key="scripted") as client:
            while gate.needs_work:
                reply = client.messages.create(model="m", max_tokens=99, messages=messages)
                messages.append({"role": "assistant", "content": reply.content})
                if refusal := follow_up(gate, messages, stop_reason=reply.stop_reason):
                    messages.append(refusal)
                for use in (block for block in reply.content if block.type == "tool_use"):
                    text = [{"type": "text", "text": run(gate, use.input)}]
                    result = {"type": "tool_result", "tool_use_id": use.id, "content": text}
                    messages.append({"role": "user", "content": [result]})


def run(gate, arguments):
    verdict = gate.authorize("refund", arguments)
    return ORDERS[arguments["order"]] if verdict else verdict.feedback


@pytest.fixture(params=[OpenAI, Anthropic])
def sdk(request, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return request.param()


@contextmanager
def played(sdk, gate, *moves):
    moves, messages = list(moves), [{"role": "user", "content": "Refund W1."}]
    with serving(lambda *_: (200, sdk.reply(moves.pop(0)), JSON)) as (url, seen):
        sdk.loop(url, gate, messages)
        yield messages, seen


def test_calls_are_recorded_once_and_the_refusal_goes_back(sdk, tmp_path):
    contract = StepContract([check := Refunded()])
    gate = contract.begin(journal=tmp_path / "run.jsonl")
    moves = {"order": "locked"}, {"order": "W9"}, "Refunded.", {"order": "W1"}, "Now it is."
    with played(sdk, gate, *moves) as (messages, seen):
        assert "no_refund" in seen[3]["body"]["messages"][-1]["content"]
    assert (check.task, gate.claims_left) == ("Refund W1.", 4)
    assert [(call.arguments, call.result, call.ok) for call in check.calls] == [
        ({"order": "locked"}, "Error: it is locked", False),
        ({"order": "W1"}, {"status": "refunded"}, True),
    ]
    resumed = contract.resume(gate.journal)
    assert follow_up(resumed, messages, stop_reason=None) is None
    assert resumed.ensure_done() == "Now it is."  # a call recorded anew would have outdated it


@pytest.mark.parametrize(("why", "replies"), [("withheld", 1), ("cut_off", 2)])
def test_a_reply_that_is_not_whole_is_never_a_claim(sdk, why, replies):
    gate = StepContract([stub := passing()]).begin()
    with played(sdk, gate, *[("All done", getattr(sdk, why))] * 2) as (_, seen):
        assert (len(seen), stub.answers) == (replies, [])
    with pytest.raises(NotDone, match="gave_up"):
        gate.ensure_done()


def test_a_refusal_field_and_an_error_flag_are_read():
    gate = StepContract([check := Refunded()]).begin()
    use = {"type": "tool_use", "id": "1", "name": "refund", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "Locked.", "is_error": True}
    messages = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    assert follow_up(gate, messages, stop_reason=None) is None
    assert not gate.check()
    assert [call.ok for call in check.calls] == [False]
    follow_up(gate, [{"role": "assistant", "refusal": "No."}], stop_reason="stop")
    assert gate.outcome == "gave_up"


@pytest.mark.parametrize("messages", ["Done.", [], ["Done."], [{"type": "function_call"}]])
def test_what_is_no_list_of_chat_messages_is_named(messages):
    with pytest.raises(ContractError, match="message"):
        follow_up(StepContract([passing()]).begin(), messages, stop_reason=None)
