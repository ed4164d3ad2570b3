"""Putting the tool calls of OpenAI Agents SDK agents before the gate.

The SDK has no hook for a whole run that can refuse a call. So each agent that a gated run meets
gets a ``get_all_tools`` that adds a guardrail to copies of its tools. Other runs see no change.
"""

from __future__ import annotations

import copy
import re
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool, RunHooks, ToolGuardrailFunctionOutput, ToolInputGuardrail

from donegate._exec.control import offload
from donegate._turns.thread_messages import data_in, text_of
from donegate.integrations._session import Session

CURRENT: ContextVar[ToolGuard | None] = ContextVar("donegate_tool_guard", default=None)
# The SDK turns a tool's exception, or its timeout, into such a text.
_FAILED = r"An error occurred while |Tool '.*' timed out after "


class Blocked(Exception):
    """A tool that has no guardrails was called out of turn; only ending the run prevents it."""


class ToolGuard:
    """One gated run's say over tools."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.said: list[str] = []  # every text that stood in for a tool's result
        self.blocked: str | None = None  # why the run had to be ended
        self._agents: dict[int, Any] = {}
        self._tools = {each["name"]: self._tool(each) for each in session.adapter.tools}
        self.errors: dict[str, object] = {}  # by the id of the call that failed

    def attach(self, agent: Any) -> None:
        self._agents[id(agent)] = agent
        own = vars(agent).get("get_all_tools")
        if not (isinstance(own, _GetAllTools) and own.agent is agent):
            agent.get_all_tools = _GetAllTools(agent)
        for server in agent.mcp_servers:
            extractor = getattr(server, "custom_data_extractor", None)
            if not isinstance(extractor, _NoteMCPError):
                server.custom_data_extractor = _NoteMCPError(extractor)
        if "ask_user" in self._tools:
            _stop_at_questions(agent)

    def guard_all(self, agent: Any, tools: list[Any]) -> list[Any]:
        if id(agent) not in self._agents:  # it runs inside a tool, as a run of its own
            return tools
        ours = self.session.adapter.tools_beside([tool.name for tool in tools])
        self.session.before_reply(sees_all_calls=all(isinstance(t, FunctionTool) for t in tools))
        return [*map(self._guarded, tools), *(self._tools[each["name"]] for each in ours)]

    def hooks(self, theirs: Any) -> RunHooks[Any]:
        """The caller's hooks, after ours."""
        hooks = RunHooks[Any]()
        for name in filter(lambda name: name.startswith("on_"), dir(hooks)):
            setattr(hooks, name, getattr(theirs or hooks, name))
        on_handoff, on_llm_end = hooks.on_handoff, hooks.on_llm_end
        on_tool_start, on_tool_end = hooks.on_tool_start, hooks.on_tool_end

        async def handoff(context: Any, from_agent: Any, to_agent: Any) -> None:
            self.attach(to_agent)
            await on_handoff(context, from_agent, to_agent)

        async def llm_end(context: Any, agent: Any, response: Any) -> None:
            self.session.foresee([getattr(item, "name", "") for item in response.output])
            await on_llm_end(context, agent, response)

        async def tool_start(context: Any, agent: Any, tool: Any) -> None:
            if not isinstance(tool, FunctionTool):
                self.blocked = await self.refusal(tool.name, context) or self.blocked
                if self.blocked:
                    raise Blocked(self.blocked)
            await on_tool_start(context, agent, tool)

        async def tool_end(context: Any, agent: Any, tool: Any, result: Any) -> None:
            is_ours = isinstance(tool, FunctionTool) and _GUARDRAIL not in (
                tool.tool_input_guardrails or ()
            )
            if not is_ours:
                await offload(self._record, tool.name, context, result)
            await on_tool_end(context, agent, tool, result)

        vars(hooks).update(
            on_handoff=handoff, on_llm_end=llm_end, on_tool_start=tool_start, on_tool_end=tool_end
        )
        return hooks

    async def refusal(self, name: str, context: Any) -> str | None:
        return await offload(self.session.blocked, name, _arguments(context))

    def _record(self, name: str, context: Any, result: Any) -> None:
        error = self.errors.pop(getattr(context, "tool_call_id", ""), None)
        if error is None and isinstance(result, str) and re.match(_FAILED, result):
            error = result
        if isinstance(result, dict) and result.get("type") == "text":  # as from an MCP server
            result = data_in(result)
        self.session.gate.record_call(name, _arguments(context), result=result, error=error)

    def _guarded(self, tool: Any) -> Any:
        if not isinstance(tool, FunctionTool):
            return tool
        tool = copy.copy(tool)
        tool.tool_input_guardrails = [_GUARDRAIL, *(tool.tool_input_guardrails or ())]
        # A failure_error_function can word an exception so that it reads like a success.
        if handled := getattr(tool.on_invoke_tool, "_on_handled_error", None):

            def note(failed: Any, error: Exception, *rest: Any) -> None:
                (CURRENT.get() or self).errors[getattr(rest[-1], "tool_call_id", "")] = error
                handled(failed, error, *rest)

            tool.on_invoke_tool._on_handled_error = note
        return tool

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


def _arguments(context: Any) -> Any:
    given = data_in(getattr(context, "tool_arguments", None) or "{}")
    return {"input": given} if isinstance(given, str) else given


def _stop_at_questions(agent: Any) -> None:
    """Other runs of the agent have no such tool, so they see no change."""
    behavior = agent.tool_use_behavior
    if behavior == "run_llm_again" or isinstance(behavior, dict):
        names = behavior.get("stop_at_tool_names", []) if isinstance(behavior, dict) else []
        agent.tool_use_behavior = {"stop_at_tool_names": sorted({*names, "ask_user"})}


async def _authorize(data: Any) -> ToolGuardrailFunctionOutput:
    tool_guard = CURRENT.get()
    if tool_guard and (refusal := await tool_guard.refusal(data.context.tool_name, data.context)):
        tool_guard.said.append(refusal)
        return ToolGuardrailFunctionOutput.reject_content(refusal)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL = ToolInputGuardrail[Any](_authorize, name="donegate")


class _NoteMCPError:
    """A server's ``custom_data_extractor``: the SDK shows MCP's ``isError`` to no other hook."""

    def __init__(self, theirs: Any) -> None:
        self._theirs = theirs

    def __call__(self, call: Any) -> Any:
        if call.is_error and (tool_guard := CURRENT.get()):
            tool_guard.errors[call.run_context.tool_call_id] = text_of(call.tool_output)
        return self._theirs(call) if self._theirs else None


class _GetAllTools:
    def __init__(self, agent: Any) -> None:
        self.agent = agent

    async def __call__(self, *arguments: Any, **options: Any) -> Any:
        tools = await type(self.agent).get_all_tools(self.agent, *arguments, **options)
        tool_guard = CURRENT.get()
        return tool_guard.guard_all(self.agent, tools) if tool_guard else tools
