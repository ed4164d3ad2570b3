"""The real SDK and the Claude Code that it bundles, against a scripted model on a local server."""

import asyncio
import json
import os
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, ResultMessage
from support import is_running

from donegate import Frozen, NotDone, Refusal, StepContract, Workflow, verifier
from donegate.integrations.claude_agent_sdk import guard
from donegate.testing import passing, refusing


@verifier
def is_right(context):
    if "right" not in str(context.answer):
        yield Refusal("wrong_answer", f"{context.answer!r} is not it.")


class Model(BaseHTTPRequestHandler):
    """The Messages API. A move is text, a tool's name and input, or an HTTP status."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        move = "A title."
        if request.get("tools"):  # the agent's own request, and no side question
            self.server.asked.append(json.dumps(request["messages"]))
            move = self.server.moves.pop(0) if self.server.moves else "I have stopped."
        if isinstance(move, int):
            return self.send_error(move)
        if isinstance(move, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
        else:
            block = {"type": "tool_use", "id": uuid.uuid4().hex, "name": move[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(move[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": uuid.uuid4().hex, "role": "assistant", "content": [], "usage": usage}
        reason = "end_turn" if isinstance(move, str) else "tool_use"
        events = {
            "message_start": {"message": message | {"type": "message", "model": "scripted"}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, data in events.items():
            text = f"event: {kind}\ndata: {json.dumps(data | {'type': kind})}\n\n"
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model(monkeypatch, tmp_path):
    """The server is also every proxy, and refuses as one: nothing leaves this machine."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    for name in set(os.environ) - {"PATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    variables = dict.fromkeys(["ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"], url) | {
        "NO_PROXY": "127.0.0.1",
        "HOME": str(tmp_path),
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def run(model, workspace):
    def run(agent, *moves, **changes):
        async def main():
            options = {"cwd": workspace.root, "tools": ["Write"], "allowed_tools": ["Write"]}
            return [message async for message in agent.query("Do it.", **options | changes)]

        model.moves, model.asked = list(moves), []
        [result] = [m for m in asyncio.run(main()) if isinstance(m, ResultMessage)]
        return result

    return run


def gated(contract, **options):
    return guard(ClaudeAgentOptions(), contract, **options)


def test_refusals_reach_the_model_past_claude_codes_own_cap(run, model):
    stops = []

    async def theirs(data, *_):
        stops.append(data)
        return {}

    agent = gated(StepContract([is_right], max_claims=12))
    result = run(agent, *["guess"] * 10, "right", hooks={"Stop": [HookMatcher(hooks=[theirs])]})
    assert (result.result, result.donegate.outcome) == ("right", "accepted")
    assert (result.donegate.verdict.claims_left, len(stops)) == (2, 11)
    assert ["wrong_answer" in asked for asked in model.asked[:2]] == [False, True]


def test_a_resumed_session_keeps_its_baseline_and_a_failure_is_no_answer(run, workspace):
    contract = StepContract([Frozen("*.txt", allow_new=False)], max_claims=1)
    workspace.write("spec.txt", "")
    agent = gated(contract, workspace=workspace, on_not_done="return")
    write = "Write", {"file_path": str(workspace / "new.txt"), "content": ""}
    first = run(agent, write, "Done!")
    assert (first.is_error, first.result[:9]) == (True, "Not done.")
    assert run(agent, "Done!", resume=first.session_id).donegate.outcome == "exhausted"


@pytest.mark.parametrize(
    ("moves", "changes"), [([400] * 99, {}), ([("Write", {})] * 3, {"max_turns": 1})]
)
def test_an_ending_that_skips_the_stop_hook_is_not_done(run, moves, changes):
    with pytest.raises(NotDone, match="stopped_early"):
        run(gated(StepContract([passing()])), *moves, **changes)


def test_a_typed_answer_comes_as_structured_output(run, model):
    @dataclass
    class Verdict:
        word: str

    moves = [("StructuredOutput", {"word": word}) for word in [*["guess"] * 6, "right"]]
    result = run(gated(StepContract([is_right], answer=Verdict, max_claims=10)), *moves)
    assert result.structured_output == result.donegate.answer == Verdict("right")
    assert "wrong_answer" in model.asked[1]
    assert result.donegate.verdict.claims_left == 4


def test_a_workflow_governs_tools_and_giving_up_is_final(run, model, workspace):
    steps = [StepContract([passing()], name="read", allowed_tools=[]), StepContract([refusing()])]
    write = "Write", {"file_path": str(workspace / "new.txt"), "content": ""}
    step, stop = ("mcp__donegate__complete_step", {}), ("mcp__donegate__give_up", {"reason": "no"})
    with pytest.raises(NotDone) as raised:
        run(gated(Workflow(steps), tools=True), write, step, stop, write, "Done!")
    assert "Step 1 of 2" in model.asked[0]
    assert "tool_not_allowed" in model.asked[1]
    assert (raised.value.outcome, raised.value.verdict.step) == ("gave_up", "done")
    assert not (workspace / "new.txt").exists()


def test_claude_code_ends_when_the_caller_leaves(model, workspace):
    async def main():
        messages = gated(StepContract([passing()]), on_end=reports.append).query("Do it.")
        await anext(messages)
        [pid] = set(children()) - before
        await messages.aclose()
        assert not is_running(int(pid))

    def children():
        return "".join(
            path.read_text() for path in Path("/proc/self/task").glob("*/children")
        ).split()

    model.moves, model.asked, reports, before = [], [], [], set(children())
    asyncio.run(main())
    assert [report.outcome for report in reports] == ["unverified"]


def test_a_question_ends_the_turn_and_the_task_and_calls_are_kept(run, model, workspace):
    @verifier
    def looks(context):
        seen.append((context.task, [(call.tool, call.ok) for call in context.calls]))

    seen, agent = [], gated(StepContract([looks]), asks=True)
    write = "Write", {"file_path": str(workspace / "new.txt"), "content": ""}
    asked = run(agent, write, ("mcp__donegate__ask_user", {"question": "Enough?"}), "Done!")
    assert (asked.result, asked.is_error, len(model.asked), seen) == ("Enough?", False, 2, [])
    assert run(agent, "Done!", resume=asked.session_id).donegate.gate is asked.donegate.gate
    assert seen == [("Do it.", [("Write", True)])]
