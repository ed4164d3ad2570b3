"""The loop: ask the model, carry out what it asks for, and let the gate say when it is over."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import attrs

from donegate._common.errors import CannotVerify, ContractError
from donegate._common.text import clip
from donegate._exec.control import Control
from donegate._gate import hosting
from donegate._gate.gate import Gate
from donegate._gate.verdict import Outcome, Verdict
from donegate._turns.thread_messages import task_with
from donegate.loop._actions import TOOLS, FencedCode, ToolCalls
from donegate.loop._model import (
    ContextOverflow,
    Message,
    Model,
    ModelTimeout,
    Reply,
    Request,
    Sampling,
    ToolCall,
    ToolsRefused,
    supports_tools,
)
from donegate.loop._tools import OwnTool, ToolError, as_text, own_tools, read, write
from donegate.loop._written import Unusable

_TOKENS_OF_SILENCE = 8  # an empty reply still has an end mark, and may have empty thinking tags
_FILE_TOOLS = ("read_file", "write_file")
_CALL_AS_TEXT = 'To call one of these tools, reply {"name": ..., "arguments": {...}}'


def _limit(_: object, field: attrs.Attribute[Any], value: Any) -> None:
    if value is not None and (type(value) not in (int, float) or not value > 0):
        raise ContractError(f"Budget: {field.name} must be a number above 0, not {value!r}")


@attrs.frozen(kw_only=True)
class Budget:
    """Checked before each turn; ``None`` is no limit. Tokens are prompts and replies together."""

    turns: int | None = attrs.field(default=8, validator=_limit)
    tokens: int | None = attrs.field(default=None, validator=_limit)
    seconds: float | None = attrs.field(default=None, validator=_limit)


@attrs.frozen
class Step:
    """One action and what the model was told of it. ``codes`` are the gate's refusals."""

    turn: int
    tool: str
    arguments: dict[str, Any]
    ok: bool
    result: str
    codes: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Episode:
    """A finished loop. ``outcome`` is the gate's; ``ending`` repeats it, or names the limit.

    The limits are ``out_of_turns``, ``out_of_tokens``, ``out_of_time`` and ``context_overflow``.
    ``slips`` counts the replies whose action could not be read.
    """

    outcome: Outcome
    ending: str
    turns: int
    tokens: int
    seconds: float
    messages: tuple[Message, ...]
    steps: tuple[Step, ...]
    slips: int = 0


@attrs.frozen
class Loop:
    """An agent that reads, writes, runs the tests, and says done or gives up.

    ``tools`` are functions of your own, which take the place of the loop's of the same name.
    ``actions`` defaults to tool calls if the model has them, and else to ``fallback``, which also
    takes over if the server refuses tools, or the model writes code before any call. ``tests``
    is the test tool: ``gate.check``, none, or a function that gives a verdict. With
    ``check_edits`` the gate checks after each turn's edits, and a pass is claimed at once.
    ``restarts`` offers a tool that rolls the run back. ``describe`` words a verdict for the model,
    in place of its feedback.
    """

    model: Model
    tools: dict[str, OwnTool] = attrs.field(
        default=(), converter=own_tools, kw_only=True, hash=False
    )
    actions: ToolCalls | FencedCode | None = attrs.field(default=None, kw_only=True)
    fallback: FencedCode = attrs.field(default=FencedCode(), kw_only=True)
    budget: Budget = attrs.field(default=Budget(), kw_only=True)
    sampling: Sampling = attrs.field(default=Sampling(), kw_only=True)
    tests: bool | Callable[[], Verdict] = attrs.field(default=True, kw_only=True)
    check_edits: bool = attrs.field(default=False, kw_only=True)
    restarts: bool = attrs.field(default=False, kw_only=True)
    describe: Callable[[Verdict], str] | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        is_model = hasattr(self.model, "complete") and not isinstance(self.model, type)
        is_protocol = isinstance(self.actions, ToolCalls | FencedCode | None)
        is_test_tool = callable(self.tests) or type(self.tests) is bool
        for name, expected, is_valid in (
            ("model", "an object with complete(request)", is_model),
            ("actions", "ToolCalls() or FencedCode()", is_protocol),
            ("fallback", "a FencedCode", isinstance(self.fallback, FencedCode)),
            ("budget", "a Budget", isinstance(self.budget, Budget)),
            ("sampling", "a Sampling", isinstance(self.sampling, Sampling)),
            ("tests", "True, False or a function", is_test_tool),
        ):
            if not is_valid:
                raise ContractError(f"Loop: {name} must be {expected}, not {getattr(self, name)!r}")

    def run(self, gate: Gate, task: str) -> Episode:
        """Work until the run is no longer open. An exception gives it up, and is raised again."""
        if not isinstance(gate, Gate):
            raise ContractError(f"Loop.run takes the gate from contract.begin(), not {gate!r}")
        if not isinstance(task, str):
            raise ContractError(f"Loop.run takes the task as text, not {task!r}")
        gate.set_task(task_with(gate.task, [task]))
        gate.watch_calls()
        try:
            return _Conversation(self, gate, task).run()
        except Exception as error:
            if gate.outcome is Outcome.OPEN:
                gate.give_up(f"the loop stopped on {type(error).__name__}: {error}")
            raise


class _Conversation:
    def __init__(self, loop: Loop, gate: Gate, task: str) -> None:
        self.loop, self.gate = loop, gate
        self.started = time.monotonic()
        self.may_fall_back = not loop.actions and supports_tools(loop.model)
        self.actions = loop.actions or (ToolCalls() if self.may_fall_back else loop.fallback)
        status = gate.status()
        offered = {
            "read_file": gate.workspace,
            "write_file": gate.workspace,
            "run_tests": gate.workspace and loop.tests,
            "complete_step": len(status.steps) > 1,
            "restart": loop.restarts,
        }
        self.builtins = [n for n in TOOLS if offered.get(n, True) and n not in loop.tools]
        self.tools = [*loop.tools, *self.builtins]
        if offered["complete_step"] or status.instructions or status.answer_schema:
            task = f"{task}\n\n{status.text}"
        self.messages = [self.instructions(), Message("user", task)]
        self.steps: list[Step] = []
        self.turns = self.tokens = self.slips = 0
        self.limit = ""

    def run(self) -> Episode:
        while self.is_open:
            if limit := self.spent():
                self.stop(limit)
            elif reply := self.ask():
                actions = self.protocol_of(reply)
                self.messages += actions.answer(reply, self.act_on(reply, actions), self.tools)
        return Episode(
            outcome=self.gate.outcome,
            ending=self.limit or self.gate.outcome.value,
            turns=self.turns,
            tokens=self.tokens,
            seconds=time.monotonic() - self.started,
            messages=tuple(self.messages),
            steps=tuple(self.steps),
            slips=self.slips,
        )

    @property
    def is_open(self) -> bool:
        return self.gate.outcome is Outcome.OPEN

    @property
    def tools_in_text(self) -> list[str]:
        """After a native call, text such as ``{"action": "refund"}`` reports, and is not run."""
        is_native = any(message.tool_calls for message in self.messages)
        return [name for name in self.tools if name in TOOLS or not is_native]

    @property
    def time_left(self) -> float | None:
        seconds = self.loop.budget.seconds
        return seconds and max(seconds - (time.monotonic() - self.started), 0.001)

    def spent(self) -> str:
        budget = self.loop.budget
        for used, allowed, limit in (
            (time.monotonic() - self.started, budget.seconds, "out_of_time"),
            (self.tokens, budget.tokens, "out_of_tokens"),
            (self.turns, budget.turns, "out_of_turns"),
        ):
            if allowed is not None and used >= allowed:
                return limit
        return ""

    def stop(self, limit: str, reason: str = "") -> None:
        self.limit = limit
        self.gate.give_up(reason or limit.replace("_", " "))

    def ask(self) -> Reply | None:
        tools = self.actions.declarations(self.builtins, self.gate.status().answer_schema)
        if isinstance(self.actions, ToolCalls):
            tools = (*(tool.declaration for tool in self.loop.tools.values()), *tools)
        request = Request(self.messages, self.loop.sampling, tools, timeout=self.time_left)
        try:
            reply = self.loop.model.complete(request)
        except ContextOverflow as error:
            self.stop("context_overflow", str(error))
            return None
        except ToolsRefused:
            if not self.may_fall_back:
                raise
            self.fall_back()
            return None
        except ModelTimeout:
            if self.spent() != "out_of_time":
                raise
            return None
        if not isinstance(reply, Reply):
            raise ContractError(f"A model's complete() must give a Reply, not {type(reply)}")
        self.turns += 1
        self.tokens += reply.tokens
        self.messages.append(
            Message("assistant", reply.text, reply.tool_calls, reasoning=reply.reasoning)
        )
        return reply

    def protocol_of(self, reply: Reply) -> ToolCalls | FencedCode:
        """Work in the other protocol is still work, and must not pass for a claim of done."""
        with suppress(Unusable):
            if ToolCalls().parse(reply, self.tools_in_text):
                self.may_fall_back = False  # from here on, a code block is only a quotation
            elif self.may_fall_back and self.printed_files(reply):
                self.fall_back()
        return ToolCalls() if reply.tool_calls else self.actions

    def printed_files(self, reply: Reply) -> set[str]:
        with suppress(Unusable):
            calls = self.loop.fallback.parse(reply, self.tools_in_text)
            return {str(call.arguments.get("path")) for call in calls if call.name == "write_file"}
        return set()

    def fall_back(self) -> None:
        self.actions, self.may_fall_back = self.loop.fallback, False
        self.messages[0] = self.instructions()

    def instructions(self) -> Message:
        text = self.actions.instructions(self.tools)
        others = [tool.declaration for name, tool in self.loop.tools.items() if name not in TOOLS]
        if others and isinstance(self.actions, FencedCode):
            text += f"\n{_CALL_AS_TEXT}\n" + "\n".join(map(json.dumps, others))
        return Message("system", text)

    def act_on(self, reply: Reply, actions: ToolCalls | FencedCode) -> list[str]:
        """Carry out a reply's actions in order, and give the result of each."""
        try:
            calls = self.calls_in(reply, actions)
        except Unusable as problem:
            self.slips += 1
            return [str(problem)]
        self.slips += any(call.arguments.keys() == {"unreadable"} for call in calls)
        results = []
        edited = False
        for call, following in zip(calls, [*calls[1:], None], strict=True):
            if not self.is_open:
                break
            step = self.take(call, reply)
            results.append(step.result)
            edited = edited or (step.ok and call.name == "write_file")
            if edited and not (following and following.name == "write_file"):
                results[-1] = "\n".join([step.result, *self.after_edits(reply)])
                edited = False
        return results

    def calls_in(self, reply: Reply, actions: ToolCalls | FencedCode) -> list[ToolCall]:
        """A reply that attempts no action is a claim of done."""
        if reply.withheld:
            raise Unusable("Your reply was withheld. If you cannot do the task, give up.")
        if calls := actions.parse(reply, self.tools_in_text):
            # The gate's own messages call it claim_done.
            return [attrs.evolve(c, name="done") if c.name == "claim_done" else c for c in calls]
        if reply.truncated:
            raise Unusable("Your reply was cut off. Keep it shorter.")
        if not reply.text.strip() and reply.output_tokens > _TOKENS_OF_SILENCE:
            raise Unusable("Your reply arrived empty. If it was a tool call, make it again.")
        writes = (step for step in self.steps if step.tool == "write_file" and step.ok)
        written = {str(step.arguments.get("path")) for step in writes}
        if self.printed_files(reply) - written:
            raise Unusable("Nothing was saved: to change a file, call write_file.")
        return [ToolCall("done")]

    def after_edits(self, reply: Reply) -> list[str]:
        status = self.gate.status()
        if self.loop.check_edits:
            verdict = self.gate.check(reply.text, timeout=self.time_left)
            checked = self.note(ToolCall("check"), verdict)
            claim = ToolCall("done" if status.is_last else "complete_step")
            return [self.take(claim, reply).result if verdict else checked.result]
        # A test run that the step forbids would go on record as the model's breach.
        patterns = ("*",) if status.allowed_tools is None else status.allowed_tools
        allowed = any(fnmatchcase("run_tests", pattern) for pattern in patterns)
        if self.actions.tests_edits and "run_tests" in self.tools and allowed:
            return [self.take(ToolCall("run_tests"), reply).result]
        return []

    def take(self, call: ToolCall, reply: Reply) -> Step:
        try:
            return self.note(call, self.perform(call, reply))
        except ToolError as error:
            return self.note(call, str(error), ok=False)

    def note(self, call: ToolCall, found: Verdict | str, *, ok: bool = True) -> Step:
        codes: tuple[str, ...] = ()
        if isinstance(found, Verdict):
            ok, codes = found.accepted, found.codes
            found = self.loop.describe(found) if self.loop.describe else found.feedback
        self.steps.append(Step(self.turns, call.name, call.arguments, ok, found, codes))
        return self.steps[-1]

    def perform(self, call: ToolCall, reply: Reply) -> Verdict | str:
        gate, name, arguments = self.gate, call.name, dict(call.arguments)
        if name not in self.tools:
            raise ToolError(f"There is no tool {clip(name, 60)}, only: {', '.join(self.tools)}.")
        if arguments.keys() == {"unreadable"}:
            raise ToolError(f"The arguments of {name} could not be read. Give them as JSON.")
        is_action = name in self.loop.tools or name in _FILE_TOOLS
        if (is_action or name == "run_tests") and not (allowed := gate.authorize(name, arguments)):
            return allowed
        if is_action:
            return self.act(name, arguments)
        if name == "give_up":
            return gate.give_up(arguments.get("reason") or "no reason given")
        if name == "restart":
            return gate.restart(rollback=True)
        if name == "run_tests":  # a check and no action: as a call it would outdate its own pass
            tests = self.loop.tests
            return tests() if callable(tests) else gate.check(reply.text, timeout=self.time_left)
        answer = arguments.get("answer", reply.text)
        if isinstance(answer, str) and gate.status().answer_schema:
            with suppress(ValueError):
                answer = json.loads(answer)
        claim = gate.claim_done if name == "done" else gate.complete_step
        return claim(answer, timeout=self.time_left)

    def act(self, name: str, arguments: dict[str, Any]) -> str:
        """Run a tool, and tell the gate how it ended."""
        gate, own = self.gate, self.loop.tools.get(name)
        try:
            result = own.run(arguments) if own else self.use_file(name, arguments)
        except ToolError as error:
            gate.record_call(name, arguments, error=str(error))
            raise
        # A file that starts with "Error" was still read.
        gate.record_call(name, arguments, result=result, ok=True if name in _FILE_TOOLS else None)
        if not hosting.state_of(gate).calls[-1].ok:
            raise ToolError(as_text(result))
        return as_text(result)

    def use_file(self, name: str, arguments: dict[str, Any]) -> str:
        if missing := [key for key in TOOLS[name][1] if not isinstance(arguments.get(key), str)]:
            raise ToolError(f"{name} needs text for: {', '.join(missing)}.")
        workspace, control = hosting.run_of(self.gate).workspace, Control.for_call()
        assert workspace is not None  # or no file tool would have been offered
        try:
            workspace.refresh(control)
            if name == "read_file":
                return read(workspace.root, arguments["path"])
            path = write(workspace.root, arguments["path"], arguments["content"])
            workspace.publish(control, [path])
        except CannotVerify as error:
            raise ToolError(str(error)) from error
        return f"Saved {path}."
