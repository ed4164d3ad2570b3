"""A scripted stand-in for an agent. No model is involved."""

from __future__ import annotations

from collections.abc import Coroutine, Sequence
from typing import Any

import attrs

from donegate._exec.control import Control, twin
from donegate._gate.gate import Gate
from donegate._gate.verdict import Outcome, Verdict


@attrs.frozen
class _Call:
    tool: str
    arguments: Any
    result: Any
    error: object


class ScriptedAgent:
    """Plays one turn for each claim.

    A turn is an answer, or a function, sync or async, that does some work and returns the answer.
    Any number of ``ScriptedAgent.call(...)`` may stand before it.
    """

    def __init__(self, *turns: Any) -> None:
        self._turns = list(turns)
        self.heard: list[str] = []
        """The messages that it was last given."""
        self.stopped: list[Verdict] = []
        """The gate's verdict on each call that it did not allow."""

    @staticmethod
    def call(tool: str, arguments: Any = None, *, result: Any = None, error: object = None) -> Any:
        """A tool call. ``result`` may be a function of the arguments, run only if it is allowed."""
        return _Call(tool, arguments or {}, result, error)

    def work(self, messages: Sequence[str] = (), *, gate: Gate | None = None) -> Any:
        """Play the next turn, as the agent in your own loop. Calls need the ``gate``."""
        if not self._turns:
            raise AssertionError(f"The scripted agent has no turn left. It heard: {messages[-1:]}")
        self.heard = list(messages)
        while self._turns and isinstance(self._turns[0], _Call):
            if gate is None:
                raise AssertionError("The scripted agent makes a call: give work() the gate=")
            self._make(self._turns.pop(0), gate)
        return _value_of(self._turns.pop(0)) if self._turns else None

    def _make(self, call: _Call, gate: Gate) -> None:
        if not (verdict := gate.authorize(call.tool, call.arguments)):
            self.stopped.append(verdict)
            return
        result = _value_of(call.result, **call.arguments)
        gate.record_call(call.tool, call.arguments, result=result, error=call.error)

    def run(self, gate: Gate) -> list[Verdict]:
        """Work and claim until the run or the script ends. Returns each claim's verdict."""
        verdicts: list[Verdict] = []
        while self._turns and gate.outcome is Outcome.OPEN:
            verdicts.append(gate.claim_done(self.work([v.feedback for v in verdicts], gate=gate)))
        return verdicts

    # An async turn then runs on the caller's event loop.
    awork = twin(work)
    arun = twin(run)


def _value_of(given: Any, /, **arguments: Any) -> Any:
    value = given(**arguments) if callable(given) else given
    return Control.for_call().complete(value) if isinstance(value, Coroutine) else value
