"""Putting the tool calls of OpenAI Agents SDK agents before the gate.

The SDK has no hook for a whole run that can refuse a call. So each agent that a gated run meets
gets a ``get_all_tools`` that adds a guardrail to copies of its tools. Other runs see no change.
"""

from __future__ import annotations

import copy
import json
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool, RunHooks, ToolGuardrailFunctionOutput, ToolInputGuardrail

from donegate._exec.control import offload
from donegate.integrations._session import Session

CURRENT: ContextVar[ToolGuard | None] = ContextVar("donegate_tool_guard", default=None)
_FAILED = "An error occurred while "  # the SDK turns a tool's exception into this text


class Blocked(Exception):
    """A tool that has no guardrails was called out of turn; only ending the run prevents it."""


class ToolGuard:
    """One gated run's say over tools."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.said: list[str] = []  # every text that stood in for a tool's result
        self.blocked: str | None = None  # why the run had to be ended
        self._agents: dict[int, Any] = {}
        self._tools = [self._tool(definition) for definition in session.adapter.tools]

    def attach(self, agent: Any) -> None:
        self._agents[id(agent)] = agent
        own = vars(agent).get("get_all_tools")
        if not (isinstance(own, _GetAllTools) and own.agent is agent):
            agent.get_all_tools = _GetAllTools(agent)

    def guard_all(self, agent: Any, tools: list[Any]) -> list[Any]:
        if id(agent) not in self._agents:  # it runs inside a tool, as a run of its own
            return tools
        self.session.adapter.require_unused_names(tool.name for tool in tools)
        return [*map(self._guarded, tools), *self._tools]

    def hooks(self, theirs: Any) -> RunHooks[Any]:
        """The caller's hooks, after ours."""
        hooks = RunHooks[Any]()
        for name in filter(lambda name: name.startswith("on_"), dir(hooks)):
            setattr(hooks, name, getattr(theirs or hooks, name))
        on_handoff = hooks.on_handoff
        on_tool_start, on_tool_end = hooks.on_tool_start, hooks.on_tool_end

        async def handoff(context: Any, from_agent: Any, to_agent: Any) -> None:
            self.attach(to_agent)
            await on_handoff(context, from_agent, to_agent)

        async def tool_start(context: Any, agent: Any, tool: Any) -> None:
            if _GUARDRAIL not in (getattr(tool, "tool_input_guardrails", None) or ()):
                self.blocked = await self.refusal(tool.name, context) or self.blocked
                if self.blocked:
                    raise Blocked(self.blocked)
            await on_tool_start(context, agent, tool)

        async def tool_end(context: Any, agent: Any, tool: Any, result: Any) -> None:
            if isinstance(result, str) and result.startswith(_FAILED):
                await self.session.gate.arecord_tool_failure(tool.name, result)
            await on_tool_end(context, agent, tool, result)

        vars(hooks).update(on_handoff=handoff, on_tool_start=tool_start, on_tool_end=tool_end)
        return hooks

    def _guarded(self, tool: Any) -> Any:
        if isinstance(tool, FunctionTool):
            tool = copy.copy(tool)
            tool.tool_input_guardrails = [_GUARDRAIL, *(tool.tool_input_guardrails or ())]
        return tool

    async def refusal(self, name: str, context: Any) -> str | None:
        text = getattr(context, "tool_arguments", None) or "{}"
        try:
            arguments = json.loads(text)
        except ValueError:
            arguments = {"input": text}
        return await offload(self.session.blocked, name, arguments)

    def _tool(self, definition: dict[str, Any]) -> FunctionTool:
        async def call(context: Any, arguments: str) -> str:
            tool_guard = CURRENT.get() or self  # a resumed run calls the tool made before its pause
            tool_guard.said.append(text := await tool_guard.session.acall(name, arguments))
            return text

        name = definition["name"]
        return FunctionTool(
            name,
            definition["description"],
            definition["parameters"],
            call,
            strict_json_schema=False,
        )


async def _authorize(data: Any) -> ToolGuardrailFunctionOutput:
    tool_guard = CURRENT.get()
    if tool_guard and (refusal := await tool_guard.refusal(data.context.tool_name, data.context)):
        tool_guard.said.append(refusal)
        return ToolGuardrailFunctionOutput.reject_content(refusal)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL = ToolInputGuardrail[Any](_authorize, name="donegate")


class _GetAllTools:
    def __init__(self, agent: Any) -> None:
        self.agent = agent

    async def __call__(self, *arguments: Any, **options: Any) -> Any:
        tools = await type(self.agent).get_all_tools(self.agent, *arguments, **options)
        tool_guard = CURRENT.get()
        return tool_guard.guard_all(self.agent, tools) if tool_guard else tools
