"""A scripted stand-in for an agent. No model is involved."""

from __future__ import annotations

from collections.abc import Coroutine, Sequence
from typing import Any

from donegate._exec.control import Control, twin
from donegate._gate.gate import Gate
from donegate._gate.verdict import Outcome, Verdict


class ScriptedAgent:
    """Plays one turn for each claim.

    A turn is an answer, or a function, sync or async, that does some work and returns the answer.
    """

    def __init__(self, *turns: Any) -> None:
        self._turns = list(turns)
        self.heard: list[str] = []
        """The messages that it was last given."""

    def work(self, messages: Sequence[str] = ()) -> Any:
        """Play the next turn, as the agent in your own loop."""
        if not self._turns:
            raise AssertionError(f"The scripted agent has no turn left. It heard: {messages[-1:]}")
        self.heard = list(messages)
        turn = self._turns.pop(0)
        answer = turn() if callable(turn) else turn
        return Control.for_call().complete(answer) if isinstance(answer, Coroutine) else answer

    def run(self, gate: Gate) -> list[Verdict]:
        """Work and claim until the run or the script ends. Returns each claim's verdict."""
        verdicts: list[Verdict] = []
        while self._turns and gate.outcome is Outcome.OPEN:
            verdicts.append(gate.claim_done(self.work([v.feedback for v in verdicts])))
        return verdicts

    # An async turn then runs on the caller's event loop.
    awork = twin(work)
    arun = twin(run)
