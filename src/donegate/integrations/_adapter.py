"""What one gated agent keeps from run to run: its options, the gate's tools and its threads."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from donegate._common.errors import ContractError
from donegate._gate.contract import Contract, StepContract
from donegate._gate.telemetry import log_crash
from donegate._gate.verdict import NotDone
from donegate._turns.threads import Threads
from donegate.integrations._options import Options, Report, check_options
from donegate.integrations.tools import definitions


class Adapter(Threads):
    def __init__(self, contract: Contract, options: Options) -> None:
        check_options(options)
        tools = definitions(contract, asks=options.get("asks", False))
        fresh = options.get("fresh", False)
        super().__init__(contract, fresh=fresh, on_event=options.get("on_event"))
        self.options, self.is_workflow = options, not isinstance(contract, StepContract)
        # A plain contract's final answer is its claim; only a step's status asks for claim_done.
        self.needed = {"complete_step", "status", "claim_done"} if self.is_workflow else set()
        if options.get("asks"):
            self.needed.add("ask_user")
        if options.get("tools"):
            self.needed |= {tool["name"] for tool in tools} - {"claim_done"}
        # Every refusal tells the model to give up, so it gets that tool wherever it can have one.
        offered = self.needed if options.get("tools") is False else self.needed | {"give_up"}
        self.tools = [tool for tool in tools if tool["name"] in offered]
        self.claim_options: dict[str, Any] = {"fresh": fresh, "timeout": options.get("timeout")}
        self.answer_type = contract.steps[-1].answer
        is_typed = self.answer_type and not self.is_workflow
        self.answer_schema = contract.steps[-1].answer_schema if is_typed else None

    def tools_beside(self, theirs: Collection[str]) -> list[dict[str, Any]]:
        """The gate's tools for an agent with tools of these names. Its own ``give_up`` wins."""
        if taken := sorted(self.needed.intersection(theirs) - {"give_up"}):
            raise ContractError(
                f"The agent has a tool named {taken[0]!r}, and so has the gate: rename the agent's"
            )
        return [tool for tool in self.tools if tool["name"] not in theirs]

    def call_on_end(self, report: Report) -> Report:
        if on_end := self.options.get("on_end"):
            try:
                on_end(report)
            except Exception as error:  # an observer has no say in the run
                log_crash("on_end", error, report.verdict.run_id, report.answer)
        return report

    def raise_unless_done(self, report: Report) -> None:
        """Raise for a run that is not done, unless it asks the user or the caller wants reports."""
        if not (report or report.question or self.options.get("on_not_done") == "return"):
            raise not_done(report)


class Gated:
    """What the public class of every adapter has."""

    _adapter: Adapter

    def forget(self, thread: str | None = None) -> None:
        """Have the thread's next run take a new baseline, though its last was not accepted.

        Without ``thread``, that is the next run that names no conversation.
        """
        self._adapter.forget(None if thread is None else str(thread))


def not_done(report: Report) -> NotDone:
    """The exception for a report, which it carries as ``report``."""
    return NotDone(report.outcome, report.verdict, report=report, journal=report.journal)
