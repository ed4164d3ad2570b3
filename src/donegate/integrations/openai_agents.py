"""A gate for the OpenAI Agents SDK: a loop around its ``Runner``."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager
from contextvars import copy_context
from typing import Any, Unpack

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._exec.control import offload
from donegate._gate.contract import Contract
from donegate._turns.records import Phase
from donegate._turns.thread_messages import signed, text_of
from donegate._turns.threads import UNFINISHED, History
from donegate.integrations._adapter import Adapter, Gated, not_done
from donegate.integrations._options import Options, Report
from donegate.integrations._session import Session

with needs_extra("openai-agents"):
    from agents import Agent, AgentOutputSchemaBase, Runner, RunResult, RunState

    from donegate.integrations._openai_tools import CURRENT, ToolGuard

__all__ = ["GatedAgent", "GatedStream", "guard"]

_LOOPS = threading.local()
_MOST_PASSES_WITHOUT_ANSWER = 20  # max_turns starts again with each pass, so it cannot bound these


def guard(agent: Agent[Any], contract: Contract, **options: Unpack[Options]) -> GatedAgent:
    """The agent under a gate. Run it with the result's methods, not with ``Runner``."""
    if not isinstance(agent, Agent):
        raise ContractError(f"guard takes an agents.Agent, not {agent!r}")
    return GatedAgent(agent, Adapter(contract, options))


class GatedAgent(Gated):
    """Has ``Runner``'s methods, less their first argument. Results have a ``donegate`` report.

    ``thread`` names the conversation; by default it is the ``session``'s or ``conversation_id``.
    """

    def __init__(self, agent: Agent[Any], threads: Adapter) -> None:
        threads.tools_beside([tool.name for tool in agent.tools])
        if threads.answer_schema and agent.output_type in (None, str):
            agent = agent.clone(output_type=_Output(threads.answer_schema))
        self._agent, self._adapter = agent, threads

    async def run(self, input: Any, *, thread: str | None = None, **options: Any) -> RunResult:
        loop = _Loop(self, input, thread, options)
        await loop.begin()
        with loop.ending():
            while True:
                with loop.guarding_tools() as arguments:
                    result = await Runner.run(loop.agent, loop.input, **arguments)
                if await loop.is_last(result):
                    return result

    def run_sync(self, input: Any, *, thread: str | None = None, **options: Any) -> RunResult:
        # One loop for each calling thread, as in the SDK: clients and sessions stay bound to it.
        if not hasattr(_LOOPS, "runner"):
            _LOOPS.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            weakref.finalize(threading.current_thread(), _LOOPS.runner.get_loop().close)
        run = self.run(input, thread=thread, **options)
        with closing(run):
            result: RunResult = _LOOPS.runner.run(run, context=copy_context())
        return result

    def run_streamed(self, input: Any, *, thread: str | None = None, **options: Any) -> GatedStream:
        """The run starts when ``stream_events()`` is read."""
        return GatedStream(_Loop(self, input, thread, options))


class GatedStream:
    """The events of all the passes of one run. Other attributes are the latest pass's."""

    def __init__(self, loop: _Loop) -> None:
        self._loop = loop
        self._result: Any = None
        self._is_started = self._is_cancelled = False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self._result is None:
            raise AttributeError(f"{name}: read stream_events() first")
        return getattr(self._result, name)

    @property
    def donegate(self) -> Report | None:
        """How the run ended. None until it has."""
        return self._loop.session.report if hasattr(self._loop, "session") else None

    @property
    def is_complete(self) -> bool:
        return self.donegate is not None

    @property
    def final_output(self) -> Any:
        """The accepted answer, or the report of a run that is not done. None until the end."""
        if self.donegate is None or self._result is None or self._result.interruptions:
            return None
        return self._loop.session.output(self._result.final_output)

    def final_output_as(self, cls: type, raise_if_incorrect_type: bool = False) -> Any:
        """As the SDK's, which would give the latest pass's output even if that was refused."""
        if raise_if_incorrect_type and not isinstance(self.final_output, cls):
            raise TypeError(f"Final output is not of type {cls.__name__}")
        return self.final_output

    def cancel(self, mode: str = "immediate") -> None:
        """Stop the run. It ends as not done."""
        self._is_cancelled = True
        if self._result is not None:
            self._result.cancel(mode)

    async def stream_events(self) -> AsyncIterator[Any]:
        if self._is_started:
            return
        self._is_started, loop = True, self._loop
        await loop.begin()
        with loop.ending() as session:
            while not self._is_cancelled:
                with loop.guarding_tools() as arguments:
                    self._result = Runner.run_streamed(loop.agent, loop.input, **arguments)
                try:
                    async for event in self._result.stream_events():
                        yield event
                except BaseException:
                    self._result.cancel()  # or the agent would work on, unwatched
                    raise
                if not self._is_cancelled and await loop.is_last(self._result):
                    return
            report = session.stop("Its stream was cancelled.", self._result)
            session.adapter.raise_unless_done(report)


class _Loop:
    """What one gated run carries from pass to pass."""

    session: Session
    _guard: ToolGuard

    def __init__(self, gated: GatedAgent, input: Any, thread: str | None, options: dict[str, Any]):
        self.agent, self._adapter, self.input = gated._agent, gated._adapter, input
        self._options, self._passes_without_answer = options, 0
        thread = thread or getattr(options.get("session"), "session_id", None)
        thread = thread or options.get("conversation_id")
        self._thread = None if thread is None else str(thread)

    async def begin(self) -> None:
        if isinstance(self.input, RunState):
            self.session = await offload(self._resumed, self.input)
            self._guard = ToolGuard(self.session)
            return self._guard.attach(self.input._current_agent)
        stored, new = self._options.get("session"), _items(self.input)
        items = new if stored is None else [*_items(await stored.get_items()), *new]
        context, results = self._options.get("context"), [item.get("output") for item in items]
        self.session = await offload(self._open, items, context, results=results)
        self._guard = ToolGuard(self.session)
        if briefing := await offload(self.session.briefing):
            asked = new if isinstance(self.input, str) else self.input
            self.input = [*asked, _user_message(briefing)]

    def _resumed(self, state: Any) -> Session:
        paused = UNFINISHED.run_under(self._pause(state.get_interruptions()))
        if isinstance(paused, Session) and paused.phase is Phase.PAUSED:
            paused.go_back_to_work()
            return paused
        context = self._options.get("context")
        context = getattr(state._context, "context", None) if context is None else context
        items = _items(state._original_input)
        return self._open(items, context, is_resuming=True, is_unfinished=True)

    def _open(self, items: list[Any], context: Any, **known: Any) -> Session:
        asked = [text_of(item.get("content")) for item in items if item.get("role") == "user"]
        history = History(thread=self._thread, asked=asked, **known)
        return Session(self._adapter, history, context=context)

    def _pause(self, interruptions: list[Any]) -> tuple[Any, ...]:
        """What a paused run is known by: its state has no room for an id of ours."""
        return self._adapter, self._thread, *sorted(str(item.call_id) for item in interruptions)

    @contextmanager
    def guarding_tools(self) -> Iterator[dict[str, Any]]:
        """Gives the arguments for one pass, which must start inside the block."""
        self._guard.attach(self.agent)
        token = CURRENT.set(self._guard)
        try:
            yield self._options | {"hooks": self._guard.before(self._options.get("hooks"))}
        finally:
            CURRENT.reset(token)

    @contextmanager
    def ending(self) -> Iterator[Session]:
        with self.session as session:
            try:
                yield session
            except Exception as error:
                if session.report is None and (self._guard.blocked or session.is_over):
                    raise not_done(session.stop(self._guard.blocked)) from error
                raise

    async def is_last(self, result: Any) -> bool:
        """Judge a pass. Either end the run, or get the next pass ready."""
        session, output = self.session, result.final_output
        if result.interruptions and not session.is_over:
            result.donegate = session.pause(result)
            session.file(self._pause(result.interruptions))
            return True
        # With tool_use_behavior, a text of the gate's can end a pass. That is no answer to judge.
        is_no_answer = isinstance(output, str) and output in session.said and not session.is_over
        self._passes_without_answer += is_no_answer
        if self._passes_without_answer > _MOST_PASSES_WITHOUT_ANSWER:
            report = session.stop("It kept calling tools in vain.", result)
        elif feedback := signed("Go on.") if is_no_answer else await session.aclaim(output):
            self._go_on(result, feedback)
            return False
        else:
            report = await offload(session.finish, result)
        result.donegate, result.final_output = report, session.output(output)
        self._adapter.raise_unless_done(report)
        return True

    def _go_on(self, result: Any, text: str) -> None:
        options, state = self._options, self.input
        if isinstance(state, RunState):  # it held what the caller would otherwise have passed
            held = ("max_turns", "conversation_id", "previous_response_id")
            for name in (*held, "auto_previous_response_id"):
                options.setdefault(name, getattr(state, f"_{name}"))
        options.setdefault("context", result.context_wrapper.context)
        is_chained = options.get("previous_response_id") or options.get("auto_previous_response_id")
        if is_chained:
            options["previous_response_id"] = result.last_response_id
        is_stored = options.get("conversation_id") or options.get("session") is not None
        history = [] if is_chained or is_stored else result.to_input_list(mode="normalized")
        self.agent, self.input = result.last_agent, [*history, _user_message(text)]


class _Output(AgentOutputSchemaBase):
    """Asks for the contract's answer type. The gate builds it: the SDK would abort on a misfit."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema

    def name(self) -> str:
        return "answer"

    def json_schema(self) -> dict[str, Any]:
        return self._schema

    def is_plain_text(self) -> bool:
        return False

    def is_strict_json_schema(self) -> bool:
        return False

    def validate_json(self, json_str: str) -> Any:
        return json_str


def _user_message(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def _items(input: Any) -> list[dict[str, Any]]:
    if isinstance(input, str):
        return [_user_message(input)]
    return [item for item in input if isinstance(item, dict)]
