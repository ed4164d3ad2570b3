"""Putting the tool calls of OpenAI Agents SDK agents before the gate.

The SDK has no hook for a whole run that can refuse a call. So each agent that a gated run meets
gets a ``get_all_tools`` that adds a guardrail to copies of its tools. Other runs see no change.
"""

from __future__ import annotations

import copy
import re
from contextvars import ContextVar
from functools import partial
from typing import Any

from agents import FunctionTool, RunHooks, ToolGuardrailFunctionOutput, ToolInputGuardrail

from donegate._exec.control import offload
from donegate._turns.thread_messages import data_in, text_of
from donegate.integrations._session import Session

CURRENT: ContextVar[ToolGuard | None] = ContextVar("donegate_tool_guard", default=None)
# The SDK turns a tool's exception, or its timeout, into such a text.
_FAILED = r"An error occurred while |Tool '.*' timed out after "


class ToolGuard(RunHooks[Any]):
    """One gated run's say over tools."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.blocked = ""  # why the run had to be ended
        self.errors: dict[str, object] = {}  # by the id of the call that failed
        self.agents: dict[int, Any] = {}  # by identity

    def attach(self, agent: Any) -> None:
        self.agents[id(agent)] = agent
        agent.get_all_tools = partial(_all_tools, agent)
        for server in agent.mcp_servers:
            theirs = getattr(server, "custom_data_extractor", None)
            if getattr(theirs, "func", None) is not _note_mcp_error:
                server.custom_data_extractor = partial(_note_mcp_error, theirs)
        behavior = {} if agent.tool_use_behavior == "run_llm_again" else agent.tool_use_behavior
        if "ask_user" in self.session.adapter.needed and isinstance(behavior, dict):
            names = {*behavior.get("stop_at_tool_names", ()), "ask_user"}  # no other run has it
            agent.tool_use_behavior = {"stop_at_tool_names": sorted(names)}

    def before(self, theirs: Any) -> RunHooks[Any]:
        """These hooks, each followed by the caller's."""

        async def both(name: str, *arguments: Any, **named: Any) -> None:
            for each in filter(None, (self, theirs)):
                await getattr(each, name)(*arguments, **named)

        hooks = RunHooks[Any]()
        vars(hooks).update({n: partial(both, n) for n in dir(hooks) if n.startswith("on_")})
        return hooks

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        self.attach(to_agent)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        self.session.foresee([getattr(item, "name", "") for item in response.output])

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        if not isinstance(tool, FunctionTool):  # it has no guardrails, so only an ending stops it
            self.blocked = await self.refusal(tool.name, context) or self.blocked
            if self.blocked:
                raise PermissionError(self.blocked)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        if isinstance(tool, FunctionTool) and _GUARDRAIL not in (tool.tool_input_guardrails or ()):
            return  # one of the gate's own
        error = self.errors.pop(_id(context), None)
        if error is None and isinstance(result, str) and re.match(_FAILED, result):
            error = result
        if isinstance(result, dict) and result.get("type") == "text":  # as from an MCP server
            result = data_in(result)
        self.session.running.pop(_id(context), None)
        gate = self.session.gate
        await gate.arecord_call(tool.name, _arguments(context), result=result, error=error)

    async def refusal(self, name: str, context: Any) -> str | None:
        return await offload(self.session.blocked, name, _arguments(context), _id(context))


# What follows looks up the current run at each call: a resumed run has the tools from before its
# pause, and an agent's other runs have no guard.


async def _all_tools(agent: Any, *arguments: Any, **options: Any) -> Any:
    tools = await type(agent).get_all_tools(agent, *arguments, **options)
    guard = CURRENT.get()
    if not guard or id(agent) not in guard.agents:  # it may run inside a tool, as a run of its own
        return tools
    ours = guard.session.adapter.tools_beside([tool.name for tool in tools])
    guard.session.before_reply(sees_all_calls=all(isinstance(t, FunctionTool) for t in tools))
    return [*map(_guarded, tools), *(_gate_tool(guard, **definition) for definition in ours)]


def _gate_tool(made_by: ToolGuard, name: str, description: str, parameters: Any) -> FunctionTool:
    async def call(context: Any, arguments: str) -> str:
        return await (CURRENT.get() or made_by).session.acall(name, arguments)

    return FunctionTool(name, description, parameters, call, strict_json_schema=False)


def _guarded(tool: Any) -> Any:
    if not isinstance(tool, FunctionTool):
        return tool
    tool = copy.copy(tool)
    tool.tool_input_guardrails = [_GUARDRAIL, *(tool.tool_input_guardrails or ())]
    if handled := getattr(tool.on_invoke_tool, "_on_handled_error", None):
        tool.on_invoke_tool._on_handled_error = partial(_note_error, handled)
    return tool


async def _authorize(data: Any) -> ToolGuardrailFunctionOutput:
    guard = CURRENT.get()
    if guard and (refusal := await guard.refusal(data.context.tool_name, data.context)):
        return ToolGuardrailFunctionOutput.reject_content(refusal)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL = ToolInputGuardrail[Any](_authorize, name="donegate")


def _note_error(theirs: Any, tool: Any, error: Exception, *rest: Any) -> None:
    """A ``failure_error_function`` can word an exception so that it reads like a success."""
    if guard := CURRENT.get():
        guard.errors[_id(rest[-1])] = error
    theirs(tool, error, *rest)


def _note_mcp_error(theirs: Any, call: Any) -> Any:
    """A server's ``custom_data_extractor``: the SDK shows MCP's ``isError`` to no other hook."""
    if call.is_error and (guard := CURRENT.get()):
        guard.errors[_id(call.run_context)] = text_of(call.tool_output)
    return theirs(call) if theirs else None


def _id(context: Any) -> str:
    return getattr(context, "tool_call_id", "")


def _arguments(context: Any) -> Any:
    given = data_in(getattr(context, "tool_arguments", None) or "{}")
    return {"input": given} if isinstance(given, str) else given
