"""A gate for the Claude Agent SDK: its Stop hook claims, and its result is checked."""

from __future__ import annotations

import asyncio
import dataclasses
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, Unpack

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._turns.thread_messages import data_in, task_with
from donegate._turns.threads import History
from donegate.integrations._adapter import Adapter, Gated
from donegate.integrations._options import Options, RunInfo
from donegate.integrations._session import Session

with needs_extra("claude-agent-sdk"):
    import claude_agent_sdk as sdk

__all__ = ["GatedAgent", "guard"]

_TOOL_PREFIX = "mcp__donegate__"
_OUTPUT_TOOL = "StructuredOutput"  # how the model hands in what output_format asks for
_HOOK_TIMEOUT = 7 * 24 * 3600  # seconds; a hook that outlasts its timeout counts as having agreed
# The contract's budget bounds the refusals, so Claude Code's own caps must not come first.
_NO_CAPS = {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0", "MAX_STRUCTURED_OUTPUT_RETRIES": "100"}
_Data = dict[str, Any]


def guard(
    options: sdk.ClaudeAgentOptions, contract: Contract, **gate_options: Unpack[Options]
) -> GatedAgent:
    """The agent that ``options`` describe, under a gate. Run it with the result's ``query``."""
    if not isinstance(options, sdk.ClaudeAgentOptions):
        raise ContractError(f"guard takes a ClaudeAgentOptions, not {options!r}")
    return GatedAgent(options, Adapter(contract, gate_options))


class GatedAgent(Gated):
    """Has the SDK's ``query``. Each ``ResultMessage`` has its ``Report`` as ``donegate``."""

    def __init__(self, options: sdk.ClaudeAgentOptions, adapter: Adapter) -> None:
        self._options, self._adapter = options, adapter

    async def query(
        self, prompt: Any, *, transport: sdk.Transport | None = None, **changes: Any
    ) -> AsyncIterator[sdk.Message]:
        """``changes`` replace options for this query, as in ``resume=session_id``."""
        options = dataclasses.replace(self._options, **changes)
        thread = options.resume or options.session_id
        is_unnamed = not (thread or options.continue_conversation)
        if is_unnamed:  # so that a query which resumes this one finds its baseline
            thread = options.session_id = str(uuid.uuid4())
        task = prompt if isinstance(prompt, str) else ""
        history = History(asked=[task], is_unnamed=is_unnamed)
        session = await offload(Session, self._adapter, RunInfo(thread=thread, task=task), history)
        try:
            run = _Run(session, has_task=bool(task))
            messages = sdk.query(prompt=prompt, options=run.gated(options), transport=transport)
            try:
                async for message in messages:
                    if isinstance(message, sdk.ResultMessage):
                        await offload(run.conclude, message)
                    yield message
            finally:
                await _close(messages)
            if session.report is None:
                self._adapter.raise_unless_done(session.stop("It ended without a result."))
        finally:
            session.abandon()


class _Run:
    """One query's hooks. All but ``gated`` run off the event loop."""

    def __init__(self, session: Session, *, has_task: bool) -> None:
        self._session, self._has_task = session, has_task
        self._is_handed_in = False  # whether this turn's answer came as structured output
        self._error: Exception | None = None

    def gated(self, options: sdk.ClaudeAgentOptions) -> sdk.ClaudeAgentOptions:
        adapter, hooks = self._session.adapter, dict(options.hooks or {})
        ours: dict[Any, Callable[[_Data], _Data]] = {
            "UserPromptSubmit": self._brief,
            "PreToolUse": self._authorize,
            "PostToolUse": self._record,
            "PostToolUseFailure": self._record,
            "Stop": self._on_stop,
        }
        for event, method in ours.items():
            matcher = sdk.HookMatcher(hooks=[self._hook(method)], timeout=_HOOK_TIMEOUT)
            hooks[event] = [*hooks.get(event, ()), matcher]
        options = dataclasses.replace(options, hooks=hooks, env=_NO_CAPS | options.env)
        if adapter.answer_schema and not options.output_format:
            options.output_format = {"type": "json_schema", "schema": adapter.answer_schema}
        if not isinstance(options.mcp_servers, dict):
            if adapter.needed:
                raise ContractError("The gate's tools need mcp_servers as a dict, not as a file")
        elif adapter.tools:
            tools = [self._tool(definition) for definition in adapter.tools]
            server = sdk.create_sdk_mcp_server("donegate", tools=tools)
            options.mcp_servers = {**options.mcp_servers, "donegate": server}
            options.allowed_tools = [
                *options.allowed_tools,
                *(_TOOL_PREFIX + t.name for t in tools),
            ]
        return options

    def conclude(self, result: Any) -> None:
        """An interrupt, an API error or a limit skips the Stop hook, so this has the last word."""
        if self._error:
            raise self._error
        session = self._at_work()
        if result.is_error or str(getattr(result, "terminal_reason", "")).startswith("aborted"):
            why = result.result if result.subtype == "success" else result.subtype
            report = session.stop(f"Claude Code says: {why or 'interrupted'}", result)
        else:
            answer = result.result if result.structured_output is None else result.structured_output
            why = "Its answer was refused, and it did not go on."
            report = session.finish_with(answer, why, result)
        result.donegate, self._is_handed_in = report, False
        if not report:
            result.is_error = not report.question
            result.result, result.structured_output = str(report), None
        elif (output := session.output(None)) is not None:
            setattr(result, "result" if isinstance(output, str) else "structured_output", output)
        session.adapter.raise_unless_done(report)

    def _hook(self, method: Callable[[_Data], _Data]) -> Callable[..., Awaitable[Any]]:
        async def hook(data: _Data, *_: object) -> _Data:
            try:
                return await offload(method, data)
            except Exception as error:  # Claude Code would take it for consent
                self._error = error
                return _halt(data, f"The gate failed: {type(error).__name__}")

        return hook

    def _at_work(self) -> Session:
        """After a result, another prompt or a background task may start another turn."""
        if self._session.report is not None:
            self._session.go_back_to_work()
        return self._session

    def _brief(self, data: _Data) -> _Data:
        session = self._at_work()
        if not self._has_task:  # the prompts come as a stream
            session.gate.set_task(task_with(session.gate.task, [data["prompt"]]))
        briefing = session.briefing()
        return _specific(data, additionalContext=briefing) if briefing else {}

    def _authorize(self, data: _Data) -> _Data:
        session, tool, refusal = self._at_work(), data["tool_name"], None
        if _is_action(tool):
            refusal = session.blocked(tool, data["tool_input"])
        elif tool == _OUTPUT_TOOL and not data.get("agent_id"):
            # Once this call has run, Claude Code ends whatever the Stop hook says.
            refusal, self._is_handed_in = session.claim(data["tool_input"]), True
        if session.is_over:
            return _halt(data, session.last_words)
        return _denial(data, refusal) if refusal else {}

    def _record(self, data: _Data) -> _Data:
        session, tool, result = self._session, data["tool_name"], data.get("tool_response")
        if _is_action(tool):
            result = data_in(result) if tool.startswith("mcp__") else result
            error = data.get("error")
            session.gate.record_call(tool, data["tool_input"], result=result, error=error)
        return _halt(data, session.last_words) if session.question else {}

    def _on_stop(self, data: _Data) -> _Data:
        session = self._at_work()
        if self._is_handed_in and session.gate.outcome == "accepted":
            return {}
        feedback = session.claim(data.get("last_assistant_message", ""))
        return {"decision": "block", "reason": feedback} if feedback else {}

    def _tool(self, definition: _Data) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: _Data) -> _Data:
            text = await self._session.acall(definition["name"], arguments)
            return {"content": [{"type": "text", "text": text}]}

        name, description = definition["name"], definition["description"]
        return sdk.tool(name, description, definition["parameters"])(call)


def _is_action(tool: str) -> bool:
    return tool != _OUTPUT_TOOL and not tool.startswith(_TOOL_PREFIX)


async def _close(messages: AsyncIterator[Any]) -> None:
    """End Claude Code now. A cancelled read does that; ``aclose`` leaves it to the collector."""
    with suppress(Exception):
        async with asyncio.timeout(0):
            async for _ in messages:
                pass


def _specific(data: _Data, **output: str) -> _Data:
    return {"hookSpecificOutput": {"hookEventName": data["hook_event_name"], **output}}


def _denial(data: _Data, reason: str) -> _Data:
    return _specific(data, permissionDecision="deny", permissionDecisionReason=reason)


def _halt(data: _Data, reason: str) -> _Data:
    denial = _denial(data, reason) if data["hook_event_name"] == "PreToolUse" else {}
    return {"continue_": False, "stopReason": reason, **denial}
