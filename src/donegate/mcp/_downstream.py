"""A connection to one downstream server. No fault of that server hangs or ends the proxy."""

from __future__ import annotations

import asyncio
from typing import Any

from mcp import Client, MCPError, StdioServerParameters, types
from mcp.shared.dispatcher import ProgressFnT

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, scrub
from donegate.mcp._settings import ServerSettings


class DownstreamError(DoneGateError):
    """A downstream server did not start, has stopped, or gave no answer."""


class Downstream:
    """The connection lives in a task of its own, so that its failure cancels nothing else."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.tools: list[types.Tool] = []
        self.instructions = ""
        self._client: Client | None = None
        self._ready = asyncio.Event()
        self._closing = asyncio.Event()
        self._fault = "it closed the connection"
        self._task = asyncio.create_task(self._connect())

    async def started(self) -> None:
        """Wait until its tools are known. Raises ``DownstreamError``."""
        settings = self.settings
        try:
            await asyncio.wait_for(self._ready.wait(), settings.start_timeout)
        except TimeoutError:
            self._fault = f"it gave no answer in {settings.start_timeout:g} s"
        if self._client is None:
            server = f"The MCP server {settings.name!r} ({settings.command})"
            raise DownstreamError(f"{server} did not start: {self._fault}")

    async def call(
        self, tool: str, arguments: dict[str, Any], progress: ProgressFnT
    ) -> types.CallToolResult:
        """Raises ``DownstreamError`` if no answer comes."""
        server = f"The MCP server {self.settings.name!r}"
        if self._client is not None:
            try:
                async with asyncio.timeout(self.settings.timeout):
                    return await self._client.call_tool(tool, arguments, progress_callback=progress)
            except TimeoutError:
                raise DownstreamError(
                    f"{server} gave no answer in {self.settings.timeout:g} s. "
                    "The call may or may not have taken effect."
                ) from None
            except MCPError as error:
                if error.code != types.CONNECTION_CLOSED:  # any other is the server's answer
                    return as_error(f"{server} failed: {_described(error)}")
            except Exception as error:
                raise DownstreamError(f"{server} failed: {_described(error)}") from error
        raise DownstreamError(
            f"{server} has stopped: {self._fault}. Its tools will not work until the operator "
            "starts donegate mcp again. If you cannot go on without them, give up and say so."
        )

    async def close(self) -> None:
        self._closing.set()
        if self._client is None:
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _connect(self) -> None:
        settings = self.settings
        parameters = StdioServerParameters(
            command=settings.command, args=settings.args, env=settings.env, cwd=settings.cwd
        )
        try:
            async with Client(parameters) as client:
                page = await client.list_tools()
                self.tools += page.tools
                while page.next_cursor:
                    page = await client.list_tools(cursor=page.next_cursor)
                    self.tools += page.tools
                self._client, self.instructions = client, client.instructions or ""
                self._ready.set()
                await self._closing.wait()
        except Exception as error:
            self._fault = _described(error)
        finally:
            self._client = None
            self._ready.set()


def as_error(text: str) -> types.CallToolResult:
    content = types.TextContent(type="text", text=scrub(text))
    return types.CallToolResult(content=[content], is_error=True)


def _described(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return clip(scrub(str(error) or type(error).__name__), 1000)
