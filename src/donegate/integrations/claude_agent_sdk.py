"""A gate for the Claude Agent SDK: its Stop hook claims, and its result is checked."""

from __future__ import annotations

import asyncio
import dataclasses
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Unpack

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._turns.thread_messages import data_in, task_with
from donegate._turns.threads import History
from donegate.integrations._adapter import Adapter, Gated
from donegate.integrations._options import Options
from donegate.integrations._session import Session

with needs_extra("claude-agent-sdk"):
    import claude_agent_sdk as sdk

__all__ = ["GatedAgent", "guard"]

_PREFIX = "mcp__donegate__"  # of the gate's tools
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
        asked = [prompt] if isinstance(prompt, str) else []
        history = History(thread=thread, asked=asked, is_unnamed=is_unnamed)
        with await offload(_Query, self._adapter, history) as session:
            messages = sdk.query(prompt=prompt, options=session.gated(options), transport=transport)
            try:
                async for message in messages:
                    if isinstance(message, sdk.ResultMessage):
                        await offload(session.conclude, message)
                    yield message
            finally:
                await _close(messages)
            if session.report is None:
                self._adapter.raise_unless_done(session.stop("It ended without a result."))


class _Query(Session):
    """One query's hooks. All but ``gated`` run off the event loop."""

    def __init__(self, adapter: Adapter, history: History) -> None:
        super().__init__(adapter, history)
        self._has_task = any(history.asked)  # or else the prompts come as a stream
        self._is_structured = False  # whether this turn's answer came as structured output
        self._error: Exception | None = None

    def gated(self, options: sdk.ClaudeAgentOptions) -> sdk.ClaudeAgentOptions:
        adapter, hooks = self.adapter, dict(options.hooks or {})
        ours: dict[Any, Callable[[_Data], _Data]] = {
            "UserPromptSubmit": self._on_prompt,
            "PreToolUse": self._before_tool,
            "PostToolUse": self._after_tool,
            "PostToolUseFailure": self._after_tool,
            "Stop": self._on_stop,
        }
        for event, method in ours.items():
            matcher = sdk.HookMatcher(hooks=[partial(self._hook, method)], timeout=_HOOK_TIMEOUT)
            hooks[event] = [*hooks.get(event, ()), matcher]
        options = dataclasses.replace(options, hooks=hooks, env=_NO_CAPS | options.env)
        if adapter.answer_schema and not options.output_format:
            options.output_format = {"type": "json_schema", "schema": adapter.answer_schema}
        if not isinstance(options.mcp_servers, dict):
            if adapter.needed:
                raise ContractError("The gate's tools need mcp_servers as a dict, not as a file")
        elif tools := [self._tool(**definition) for definition in adapter.tools]:
            server = sdk.create_sdk_mcp_server("donegate", tools=tools)
            options.mcp_servers = {**options.mcp_servers, "donegate": server}
            options.allowed_tools = [*options.allowed_tools, *(_PREFIX + t.name for t in tools)]
        return options

    def conclude(self, result: Any) -> None:
        """An interrupt, an API error or a limit skips the Stop hook, so this has the last word."""
        if self._error:
            raise self._error
        self._go_on()
        if result.is_error or str(getattr(result, "terminal_reason", "")).startswith("aborted"):
            why = result.result if result.subtype == "success" else result.subtype
            report = self.stop(f"Claude Code says: {why or 'interrupted'}", result)
        else:
            answer = result.result if result.structured_output is None else result.structured_output
            why = "Its answer was refused, and it did not go on."
            report = self.finish_with(answer, why, result)
        result.donegate, self._is_structured = report, False
        if not report:
            result.is_error = not report.question
            result.result, result.structured_output = str(report), None
        elif (output := self.output(None)) is not None:
            setattr(result, "result" if isinstance(output, str) else "structured_output", output)
        self.adapter.raise_unless_done(report)

    async def _hook(self, method: Callable[[_Data], _Data], data: Any, *_: object) -> Any:
        try:
            return await offload(method, data)
        except Exception as error:  # Claude Code would take it for consent
            self._error = error
            return _halt(data, f"The gate failed: {type(error).__name__}")

    def _go_on(self) -> None:
        """After a result, another prompt or a background task may start another turn."""
        if self.report is not None:
            self.go_back_to_work()

    def _on_prompt(self, data: _Data) -> _Data:
        self._go_on()
        if not self._has_task:
            self.gate.set_task(task_with(self.gate.task, [data["prompt"]]))
        briefing = self.briefing()
        return _specific(data, additionalContext=briefing) if briefing else {}

    def _before_tool(self, data: _Data) -> _Data:
        self._go_on()
        tool, refusal = data["tool_name"], None
        if _is_action(tool):
            refusal = self.blocked(tool, data["tool_input"], data.get("tool_use_id"))
        elif tool == _OUTPUT_TOOL and not data.get("agent_id"):
            # Once this call has run, Claude Code ends whatever the Stop hook says.
            refusal, self._is_structured = self.claim(data["tool_input"]), True
        if self.is_over:
            return _halt(data, self.last_words)
        return _denial(data, refusal) if refusal else {}

    def _after_tool(self, data: _Data) -> _Data:
        tool, result = data["tool_name"], data.get("tool_response")
        if _is_action(tool):
            self.running.pop(data.get("tool_use_id"), None)
            result = data_in(result) if tool.startswith("mcp__") else result
            self.gate.record_call(tool, data["tool_input"], result=result, error=data.get("error"))
        return _halt(data, self.last_words) if self.question else {}

    def _on_stop(self, data: _Data) -> _Data:
        self._go_on()
        if self._is_structured and self.gate.outcome == "accepted":
            return {}
        feedback = self.claim(data.get("last_assistant_message", ""))
        return {"decision": "block", "reason": feedback} if feedback else {}

    def _tool(self, name: str, description: str, parameters: _Data) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: _Data) -> _Data:
            return {"content": [{"type": "text", "text": await self.acall(name, arguments)}]}

        return sdk.tool(name, description, parameters)(call)


def _is_action(tool: str) -> bool:
    return tool != _OUTPUT_TOOL and not tool.startswith(_PREFIX)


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
