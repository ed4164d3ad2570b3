"""The server: the gate's tools, and the downstream servers' tools behind ``gate.authorize``."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.dispatcher import ProgressFnT

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, scrub
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.verdict import Verdict
from donegate._version import __version__
from donegate.mcp import _gate_tools as gate_tools
from donegate.mcp._downstream import Downstream, DownstreamError
from donegate.mcp._settings import ServerSettings

_INSTRUCTIONS = (
    "This server decides when the work is done. A refusal is not a fault of the tool: it says "
    "what to do next. The work is done only when claim_done is accepted. If you cannot get there, "
    "call give_up, and do not report success."
)


async def serve(
    contract: Contract, open_gate: Callable[[], Gate], servers: Sequence[ServerSettings]
) -> Gate:
    """Serve on standard input and output until the client leaves.

    The downstream servers start first, so that a wrong command begins no run.
    """
    downstreams = [Downstream(settings) for settings in servers]
    try:
        for downstream in downstreams:
            await downstream.started()
        gate = await asyncio.to_thread(open_gate)
        proxy = Proxy(contract, gate, downstreams)
        theirs = [
            f"For the tools named {each.settings.name}__*:\n{each.instructions}"
            for each in downstreams
            if each.instructions
        ]
        server: Server[Any] = Server(
            "donegate",
            version=__version__,
            instructions="\n\n".join([f"{_INSTRUCTIONS}\n{gate.status().text}", *theirs]),
            on_list_tools=proxy.list_tools,
            on_call_tool=proxy.call_tool,
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
        return gate
    finally:
        await asyncio.gather(*(downstream.close() for downstream in downstreams))


class Proxy:
    """A downstream tool is offered as ``server__tool``, the name that steps' rules go by."""

    def __init__(self, contract: Contract, gate: Gate, downstreams: Sequence[Downstream]) -> None:
        self._gate = gate
        self._own = gate_tools.gate_tools(contract)
        self._routes = {
            f"{downstream.settings.name}__{tool.name}": (downstream, tool)
            for downstream in downstreams
            for tool in downstream.tools
        }

    async def list_tools(self, context: object, request: object) -> types.ListToolsResult:
        own = [
            types.Tool(name=name, description=tool["description"], input_schema=tool["parameters"])
            for name, tool in self._own.items()
        ]
        others = [
            tool.model_copy(update={"name": name}) for name, (_, tool) in self._routes.items()
        ]
        return types.ListToolsResult(tools=[*own, *others])

    async def call_tool(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name, arguments = request.name, request.arguments or {}
        try:
            if name in self._routes:
                return await self._forward(name, arguments, context.session.report_progress)
            if name not in self._own:
                return _error(f"There is no tool {clip(name, 100)!r}. Call one that is listed.")
            result = await gate_tools.call(self._gate, name, self._own[name], arguments)
            return await self._answer(result.text, result.verdict)
        except (DoneGateError, gate_tools.BadCall, OSError) as error:  # the SDK would drop the text
            return _error(str(error))

    async def _answer(self, text: str, verdict: Verdict | None) -> types.CallToolResult:
        """A refusal is an answer and not an error, or models take it for a fault of the tool."""
        status = await asyncio.to_thread(self._gate.status)
        data = {"outcome": status.outcome.value, "status": status.to_dict()}
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            # Some hosts show the model only this part, so it has the text too.
            structured_content={
                "text": text,
                **(verdict.to_dict(details=False) if verdict is not None else {}),
            }
            | data,
            is_error=verdict is not None and "bad_arguments" in verdict.codes,
        )

    async def _forward(
        self, name: str, arguments: dict[str, Any], progress: ProgressFnT
    ) -> types.CallToolResult:
        verdict = await asyncio.to_thread(self._gate.authorize, name, arguments)
        if not verdict:
            return _error(verdict.feedback)  # any other result would have to fit the tool's schema
        downstream, tool = self._routes[name]
        try:
            result = await downstream.call(tool.name, arguments, progress)
        except DownstreamError as error:
            result = _error(str(error))
        if result.is_error:
            said = " ".join(part.text for part in result.content if part.type == "text")
            await asyncio.to_thread(self._gate.record_tool_failure, name, said)
        return result


def _error(text: str) -> types.CallToolResult:
    content = types.TextContent(type="text", text=scrub(text))
    return types.CallToolResult(content=[content], is_error=True)
