"""A gate for pydantic-ai agents, as a capability."""

from __future__ import annotations

import copy
import dataclasses
import re
from collections.abc import Iterator
from typing import Any, Unpack

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._gate.hosting import record_failure
from donegate._turns.thread_messages import give_up_if_withheld, text_of
from donegate._turns.threads import History
from donegate.integrations._adapter import Adapter, Gated, not_done
from donegate.integrations._options import Options
from donegate.integrations._session import Session

with needs_extra("pydantic-ai"):
    from pydantic_ai import (
        AgentRunResult,
        ApprovalRequired,
        CallDeferred,
        DeferredToolRequests,
        FunctionToolset,
        ModelRequestNode,
        Tool,
    )
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolReturn
    from pydantic_ai.output import OutputObjectDefinition
    from pydantic_ai.result import FinalResult
    from pydantic_ai.toolsets import WrapperToolset
    from pydantic_graph import End

__all__ = ["DoneGate"]

# pydantic-ai makes up a UUID7. Taking a caller's own id for one only keeps a baseline longer.
_MADE_UP = r"\w{8}-\w{4}-7\w{3}-\w{4}-\w{12}"
_CANNOT_RETRY = "Its output was refused where it could not try again, as in run_stream."


class DoneGate(AbstractCapability[Any], Gated):
    """Claims the agent's output, and sends refusals back to the model.

    Pass it in ``capabilities=[...]``. A run's result then has its ``Report`` as ``donegate``.
    """

    def __init__(self, contract: Contract, **options: Unpack[Options]) -> None:
        super().__init__()
        self._adapter = Adapter(contract, options)
        self._session: Session | None = None  # these belong to the copy that serves a run
        self._offered: dict[str, Any] = {}  # the gate's tools
        self._deferred: dict[str, Any] = {}  # the calls that a resumed run waits for, by id
        self._has_output = self._is_streamed = False

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a contract is code, and cannot come from an agent spec

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")  # so that no other hook has the last word

    async def for_run(self, ctx: Any) -> DoneGate:
        return copy.copy(self)

    def get_instructions(self) -> Any:
        return self._status if self._adapter.is_workflow else None

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return _WithGateTools(toolset, self)

    async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
        self._deferred = _waiting_calls(ctx.messages)
        history = History(
            thread=ctx.conversation_id,
            asked=[*_prompts(ctx.messages), text_of(ctx.prompt)],
            is_resuming=bool(self._deferred),
            is_unfinished=bool(self._deferred),
            is_unnamed=not ctx.messages and bool(re.fullmatch(_MADE_UP, str(ctx.conversation_id))),
        )
        with await offload(Session, self._adapter, history, context=ctx.deps) as self._session:
            return await self._concluded(self._current, await handler())

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        """Ask for the contract's answer type, unless the agent has an ``output_type``."""
        schema, asked = self._adapter.answer_schema, request_context.model_request_parameters
        await self._record_deferred(request_context.messages[-1])
        self._current.before_reply(sees_all_calls=not asked.native_tools)
        if schema and asked.output_mode == "text":
            # The one mode that every model takes, beside tools too.
            request_context.model_request_parameters = dataclasses.replace(
                asked, output_mode="prompted", output_object=OutputObjectDefinition(schema)
            )
        return request_context

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        session, tool, arguments = self._current, call.tool_name, call.args_as_dict()
        self._deferred.pop(call.tool_call_id, None)  # it was approved, and runs here
        if tool in self._offered:
            return await handler(args)
        reply = next((each for each in reversed(ctx.messages) if each.kind == "response"), None)
        session.foresee([each.tool_name for each in reply.tool_calls] if reply else [])
        if refusal := await offload(session.blocked, tool, arguments):
            return refusal
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except BaseException as error:
            record_failure(session.gate, tool, arguments, error)
            raise
        value = result.return_value if isinstance(result, ToolReturn) else result
        await session.gate.arecord_call(tool, arguments, result=value)
        return result

    async def after_node_run(self, ctx: Any, *, node: Any, result: Any) -> Any:
        session = self._current
        if isinstance(result, End):
            # run_stream has handed the output over by now, and ignores where we send the run.
            self._is_streamed = type(node).__name__ == "SetFinalResult"
            output = result.data.output
            why = getattr(ctx.messages[-1], "finish_reason", None) if ctx.messages else None
            await offload(give_up_if_withheld, session.gate, {}, why)
            is_paused = isinstance(output, DeferredToolRequests)
            feedback = None if is_paused else await session.aclaim(output)
            if feedback and not self._is_streamed:
                return ModelRequestNode(ModelRequest.user_text_prompt(feedback))
            self._has_output = True
            if self._is_streamed and (feedback or session.is_over):
                # Now, or get_output() would return: nothing makes a caller close the stream.
                history = AgentRunResult[Any](None)
                history.all_messages().extend(ctx.messages)
                raise not_done(session.stop(_CANNOT_RETRY, history))
            if session.is_over:  # the caller of iter sees this node
                return End(dataclasses.replace(result.data, output=None))
        elif isinstance(result, ModelRequestNode) and session.is_over:
            ctx.messages.append(result.request)  # the tools' results, so the thread can go on
            ctx.messages.append(ModelResponse([TextPart(session.last_words)]))
            return End(FinalResult(session.last_words))
        return result

    async def after_run(self, ctx: Any, *, result: Any) -> Any:
        # After on_run_error has put a result in an error's place, only this hook may raise anew.
        return result if self._has_output else await self._concluded(self._current, result)

    async def _record_deferred(self, request: Any) -> None:
        """The caller has run these calls itself, and hands in their results."""
        for part in request.parts:
            call = self._deferred.pop(getattr(part, "tool_call_id", ""), None)
            outcome = getattr(part, "outcome", "retried")
            if call and outcome != "denied":
                ok = None if outcome == "success" else False
                gate, arguments = self._current.gate, call.args_as_dict()
                await gate.arecord_call(call.tool_name, arguments, result=part.content, ok=ok)

    async def _concluded(self, session: Session, result: Any) -> Any:
        if session.report is not None:
            report = session.report
        elif not self._has_output:
            report = session.stop("The result did not come from the model.", result)
        elif isinstance(result.output, DeferredToolRequests) and not session.is_over:
            result.donegate = session.pause(result)
            return result
        else:
            report = await offload(session.finish_with, result.output, _CANNOT_RETRY, result)
        result.donegate, result.output = report, session.output(result.output)
        if not report and self._is_streamed:  # its caller would never see a returned report
            raise not_done(report)
        self._adapter.raise_unless_done(report)
        return result

    @property
    def _current(self) -> Session:
        if self._session is None:
            raise ContractError("The gate took no baseline: a capability before it ended the run")
        return self._session

    async def _status(self) -> str:
        return await offload(self._current.briefing)

    def _tool(self, name: str, description: str, parameters: dict[str, Any]) -> Tool[Any]:
        async def call(**arguments: Any) -> str:
            return await self._current.acall(name, arguments)

        # In order with the model's other calls, so that a check follows the edit before it.
        return Tool.from_schema(call, name, description, parameters, sequential=True)


@dataclasses.dataclass
class _WithGateTools(WrapperToolset[Any]):
    """Adds the gate's tools last, when the names of the agent's own are known."""

    gate: DoneGate

    async def get_tools(self, ctx: Any) -> Any:
        gate, theirs = self.gate, await self.wrapped.get_tools(ctx)
        wanted = gate._adapter.tools_beside(theirs)
        if type(ctx.model).__name__ == "TestModel":  # it calls every tool, so it would give up
            wanted = [tool for tool in wanted if tool["name"] in gate._adapter.needed]
        gate._offered = await FunctionToolset([gate._tool(**each) for each in wanted]).get_tools(
            ctx
        )
        return theirs | gate._offered

    async def call_tool(self, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        toolset = tool.toolset if name in self.gate._offered else self.wrapped
        return await toolset.call_tool(name, tool_args, ctx, tool)


def _prompts(messages: list[Any]) -> Iterator[str]:
    """The user's. A tool can add a prompt of its own beside its result."""
    for message in messages:
        if all(part.part_kind != "tool-return" for part in message.parts):
            yield from (text_of(p.content) for p in message.parts if p.part_kind == "user-prompt")


def _waiting_calls(messages: list[Any]) -> dict[str, Any]:
    waiting = {}
    for message in messages[-2:]:
        for part in message.parts:
            if part.part_kind == "tool-call":
                waiting[part.tool_call_id] = part
            else:
                waiting.pop(getattr(part, "tool_call_id", ""), None)
    return waiting
