"""The server: the gate's tools, and the downstream servers' tools behind ``gate.authorize``."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.dispatcher import ProgressFnT

from donegate._common.errors import DoneGateError
from donegate._common.text import clip
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.hosting import NO_ANSWER
from donegate._gate.workflow import Workflow
from donegate._turns.thread_messages import data_in
from donegate._version import __version__
from donegate.integrations.tools import ToolResult
from donegate.mcp import _gate_tools as gate_tools
from donegate.mcp._downstream import Downstream, DownstreamError, as_error
from donegate.mcp._settings import ServerSettings

_LONGEST_GREETING = 5  # seconds; Codex has dropped servers after 10, and Claude Code does after 30
_INSTRUCTIONS = (
    "This server decides when the work is done. A refusal is not a fault of the tool: it says "
    "what to do next. The work is done only when claim_done is accepted. If you cannot get there, "
    "call give_up, and do not report success."
)


async def serve(
    contract: Contract, open_gate: Callable[[], Gate], servers: Sequence[ServerSettings]
) -> Gate:
    """Serve on standard input and output until the client leaves.

    Hosts drop a server that is slow to greet them, so the baseline is taken meanwhile, and every
    call waits for it. The downstream servers start first, so that a wrong command begins no run.
    """
    downstreams = [Downstream(settings) for settings in servers]
    proxy = Proxy(contract, downstreams)
    try:
        server: Server[Any] = Server(
            "donegate",
            version=__version__,
            instructions=await proxy.greeting(),
            on_list_tools=proxy.list_tools,
            on_call_tool=proxy.call_tool,
        )
        async with stdio_server() as (reading, writing):
            proxy.gate = asyncio.create_task(proxy.begin(open_gate))
            await server.run(reading, writing, server.create_initialization_options())
            return await proxy.gate
    finally:
        await asyncio.gather(*(downstream.close() for downstream in downstreams))


class Proxy:
    """A downstream tool is offered as ``server__tool``, the name that steps' rules go by."""

    gate: asyncio.Task[Gate]

    def __init__(self, contract: Contract, downstreams: Sequence[Downstream]) -> None:
        self._contract, self._downstreams = contract, downstreams
        self._own = gate_tools.gate_tools(contract)
        self._routes: dict[str, tuple[Downstream, types.Tool]] = {}
        self._greeting = ""
        self._started = asyncio.create_task(self._start_downstreams())

    async def greeting(self) -> str:
        """The downstream servers get a moment to start, so that it has their instructions."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._started), _LONGEST_GREETING)
        is_workflow = isinstance(self._contract, Workflow)
        first = "Call status first." if is_workflow else self._contract.steps[0].instructions
        self._greeting = f"{_INSTRUCTIONS}\n{first}" + "".join(
            f"\n\nFor the tools named {each.settings.name}__*:\n{each.instructions}"
            for each in self._downstreams
            if each.instructions
        )
        return self._greeting

    async def begin(self, open_gate: Callable[[], Gate]) -> Gate:
        await self._started
        return await asyncio.to_thread(open_gate)

    async def _start_downstreams(self) -> None:
        for downstream in self._downstreams:
            await downstream.started()
            if self._greeting and downstream.instructions not in self._greeting:
                for tool in downstream.tools[:1]:  # it started too late for the greeting
                    tool.description = f"{tool.description or ''}\n\n{downstream.instructions}"
            for tool in downstream.tools:
                self._routes[f"{downstream.settings.name}__{tool.name}"] = downstream, tool

    async def list_tools(self, context: object, request: object) -> types.ListToolsResult:
        with suppress(DownstreamError):  # every call will give it
            await asyncio.shield(self._started)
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
            gate = await asyncio.shield(self.gate)  # a cancelled call must not cancel the baseline
            if name in self._routes:
                return await self._forward(gate, name, arguments, context.session.report_progress)
            if name not in self._own:
                return as_error(f"There is no tool {clip(name, 100)!r}. Call one that is listed.")
            return await self._answer(gate, await offload(gate_tools.call, gate, name, arguments))
        except (DoneGateError, OSError) as error:  # the SDK would drop the text
            return as_error(str(error))

    async def _answer(self, gate: Gate, result: ToolResult) -> types.CallToolResult:
        """A refusal is an answer and not an error, or models take it for a fault of the tool."""
        text, verdict, status = result.text, result.verdict, await gate.astatus()
        data = {} if verdict is None else verdict.to_dict(details=False)
        data |= {"outcome": status.outcome.value, "status": status.to_dict()}
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            # Some hosts show the model only this part, so it has the text too.
            structured_content={"text": text, **data},
            is_error=verdict is not None and "bad_arguments" in verdict.codes,
        )

    async def _forward(
        self, gate: Gate, name: str, arguments: dict[str, Any], progress: ProgressFnT
    ) -> types.CallToolResult:
        verdict = await gate.aauthorize(name, arguments)
        if not verdict:
            return as_error(
                verdict.feedback
            )  # any other result would have to fit the tool's schema
        downstream, tool = self._routes[name]
        try:
            result = await downstream.call(tool.name, arguments, progress)
        except BaseException as error:  # if the client has cancelled, nothing more can be awaited
            gate.record_call(name, arguments, result=NO_ANSWER, error=error)
            raise
        said = data_in([part.text for part in result.content if part.type == "text"])
        ok = False if result.is_error else None
        said = said or result.structured_content
        await asyncio.shield(gate.arecord_call(name, arguments, result=said, ok=ok))
        return result
