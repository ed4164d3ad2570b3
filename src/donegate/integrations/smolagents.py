"""A gate around a smolagents ``CodeAgent`` or ``ToolCallingAgent``."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar, Unpack

from donegate._common.errors import ContractError
from donegate._common.extras import needs_extra
from donegate._gate.contract import Contract
from donegate._gate.hosting import record_failure
from donegate._turns.threads import History
from donegate.integrations._adapter import Adapter, Gated
from donegate.integrations._options import Options, Report
from donegate.integrations._session import Session, asking_for

with needs_extra("smolagents"):
    import smolagents  # type: ignore[import-untyped]
    from smolagents.agents import ActionOutput, ToolOutput  # type: ignore[import-untyped]

__all__ = ["Guard", "guard"]

AgentT = TypeVar("AgentT")


def guard(agent: AgentT, contract: Contract, **options: Unpack[Options]) -> AgentT:
    """Gate the agent in place, and return it. ``agent.donegate`` is then its ``Guard``."""
    if not isinstance(agent, smolagents.MultiStepAgent):
        raise ContractError(f"guard takes a CodeAgent or a ToolCallingAgent, not {agent!r}")
    if hasattr(agent, "donegate"):
        raise ContractError("This agent is already gated: put all the verifiers in one contract")
    vars(agent)["donegate"] = Guard(agent, Adapter(contract, options))
    return agent


class _Over(Exception):
    """Leaves the agent's loop, which would take an ``AgentError`` as a reason to try again."""


class Guard(Gated):
    """Stands in for some of the agent's methods.

    ``final_answer_checks`` would be the official place, but ``python -O`` and ``max_steps`` skip
    it, streams announce the answer before it, and it cannot end a run.
    """

    def __init__(self, agent: Any, threads: Adapter) -> None:
        tools = threads.tools_beside([*agent.tools, *agent.managed_agents])
        executor = getattr(agent, "python_executor", None)
        self._runs_code_here = isinstance(executor, smolagents.LocalPythonExecutor)
        if executor and not self._runs_code_here:
            if threads.needed:
                raise ContractError("The gate's tools and workflows need the local Python executor")
            tools = []
        self._agent, self._adapter = agent, threads
        self._tools = {tool["name"]: _GateTool(self._current, **tool) for tool in tools}
        self._session: Session | None = None
        self._callers = threading.local()
        self._turn = threading.RLock()  # an agent has one memory, so its runs take turns
        agent.tools.update(self._tools)
        agent.to_dict, agent.save = map(self._without_tools(), [agent.to_dict, agent.save])
        self._own_run, agent.run = agent.run, self._run
        self._own_stream, agent._run_stream = agent._run_stream, self._stream
        self._own_step, agent._step_stream = agent._step_stream, self._step
        if hasattr(agent, "execute_tool_call"):
            self._own_execute, agent.execute_tool_call = agent.execute_tool_call, self._execute

    @property
    def report(self) -> Report | None:
        """How the calling thread's last run ended, or else the agent's. None until it has."""
        session: Session | None = getattr(self._callers, "session", self._session)
        return session.report if session else None

    def forget(self, thread: str | None = None) -> None:
        """Have the next run take a new baseline, though the last was not accepted."""
        if self._session:
            self._session.abandon()
        super().forget()

    @contextmanager
    def _without_tools(self) -> Iterator[None]:
        """smolagents cannot write the gate's tools out as source code."""
        tools = self._agent.tools
        self._agent.tools = {name: tools[name] for name in tools if name not in self._tools}
        try:
            yield
        finally:
            self._agent.tools = tools

    def _run(
        self,
        task: str,
        stream: bool = False,
        reset: bool = True,
        images: Any = None,
        additional_args: dict[str, Any] | None = None,
        *arguments: Any,
        **options: Any,
    ) -> Any:
        with self._turn:
            previous, self._session = self._session, None
            self._callers.session = None
            if previous:
                previous.abandon("Its stream was not read to the end.")
            history = History(asked=[task], previous=None if reset else previous)
            session = Session(self._adapter, history, context=additional_args or {})
            # Generated code can act without any tool.
            session.before_reply(sees_all_calls=type(self._agent) is smolagents.ToolCallingAgent)
            self._session = self._callers.session = session
            try:
                asked = [task, session.briefing(), asking_for(self._adapter.answer_schema)]
                task = "\n\n".join(filter(None, asked))
                result = self._own_run(
                    task, stream, reset, images, additional_args, *arguments, **options
                )
            except BaseException:
                session.abandon()
                raise
            if isinstance(result, smolagents.RunResult) and not session.report:
                result.state = "not_done"
            return result

    def _stream(self, *arguments: Any, **options: Any) -> Iterator[Any]:
        if self._runs_code_here:
            tools = {**self._agent.tools, **self._agent.managed_agents}
            guarded = {name: self._guarded(name, tool) for name, tool in tools.items()}
            self._agent.python_executor.send_tools(guarded)
        return self._judged(self._current(), self._own_stream(*arguments, **options))

    def _judged(self, session: Session, steps: Generator[Any]) -> Iterator[Any]:
        final = None
        try:
            while final is None:
                if session is not self._session:
                    raise ContractError("Another run has taken this agent: give each its own")
                try:
                    step = next(steps)
                except _Over:
                    break
                if isinstance(step, smolagents.FinalAnswerStep):
                    final = step
                else:
                    yield step
            # After max_steps, or a callback's rewriting, the answer is not the one judged.
            why = "It reached max_steps, or a callback replaced its answer."
            own = final.output if final else None
            if final and session.gate.outcome == "open":
                session.claim(_plain(own))
            self._adapter.raise_unless_done(session.finish_with(_plain(own), why))
            output = session.output(own)
            yield final if final and output is own else smolagents.FinalAnswerStep(output)
        finally:
            session.abandon()
            with suppress(RuntimeError):  # its loop yields once more as it is closed
                steps.close()

    def _step(self, memory_step: Any) -> Iterator[Any]:
        session, called = self._current(), []
        session.said.clear()
        session.foresee(())
        try:
            for output in self._own_step(memory_step):
                if isinstance(output, ActionOutput) and output.is_final_answer:
                    if feedback := session.claim(_plain(output.output)):
                        raise smolagents.AgentError(feedback, self._agent.logger)
                    if session.is_over:
                        break
                elif isinstance(output, smolagents.ToolCall):  # all come before the first one runs
                    called.append(output.name)
                    session.foresee(called)
                elif isinstance(output, ToolOutput):  # it precedes the claim, so it is not final
                    output = dataclasses.replace(output, is_final_answer=False)
                yield output
        except smolagents.AgentError:
            if not session.is_over:
                raise
        finally:
            # Generated code need not print what a tool returns, and the model must read it.
            seen = memory_step.observations or ""
            if unseen := [text for text in session.said if text not in seen]:
                memory_step.observations = "\n".join([seen, *unseen]).strip()
        if session.is_over:
            memory_step.observations = f"{memory_step.observations or ''}\n{session.last_words}"
            raise _Over

    def _execute(self, tool_name: str, arguments: Any) -> Any:
        return self._act(tool_name, arguments, partial(self._own_execute, tool_name, arguments))

    def _guarded(self, name: str, tool: Any) -> Callable[..., Any]:
        def call(*values: Any, **named: Any) -> Any:
            inputs = list(getattr(tool, "inputs", ()))
            if len(values) == 1 and isinstance(values[0], dict) and set(values[0]) <= set(inputs):
                arguments = values[0] | named  # smolagents unpacks such a lone dict
            else:
                arguments = dict(zip(inputs, values, strict=False)) | named
            return self._act(name, arguments, partial(tool, *values, **named))

        return call

    def _act(self, name: str, arguments: Any, run: Callable[[], Any]) -> Any:
        """Make and record a call of a tool, unless the gate blocks it."""
        if name == "final_answer" or name in self._tools:
            return run()
        session = self._current()
        if refusal := session.blocked(name, arguments):
            if self._runs_code_here:  # the code must not go on as if it had a result
                raise PermissionError(f"{name} was not run.")
            return refusal
        try:
            result = run()
        except BaseException as error:
            record_failure(session.gate, name, arguments, error)
            raise
        session.gate.record_call(name, arguments, result=_plain(result))
        return result

    def _current(self) -> Session:
        if self._session is None or self._session.report is not None:
            raise ContractError("A gated agent works through run(); step() is not supported")
        return self._session


class _GateTool(smolagents.Tool):  # type: ignore[misc]
    output_type = "string"
    skip_forward_signature_validation = True

    def __init__(
        self, session: Callable[[], Session], name: str, description: str, parameters: Any
    ):
        self._session, self.name, self.description = session, name, description
        self.inputs = {key: {"type": "any", **v} for key, v in parameters["properties"].items()}
        for key in self.inputs.keys() - parameters["required"]:
            self.inputs[key]["nullable"] = True
        super().__init__()

    def forward(self, *values: Any, **named: Any) -> str:
        return self._session().call(self.name, dict(zip(self.inputs, values, strict=False)) | named)


def _plain(answer: Any) -> Any:
    """The answer without the wrapper that smolagents puts around text and images."""
    if isinstance(answer, smolagents.AgentText):
        return "".join(answer)  # its own to_raw may give another wrapper
    return answer.to_raw() if isinstance(answer, smolagents.agent_types.AgentType) else answer
