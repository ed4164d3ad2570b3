"""Exceptions. Misuse and damage raise; unfinished work is a refusal, not an exception."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from donegate._model.verdict import Outcome, Verdict


class DoneGateError(Exception):
    """The base of every exception that donegate raises."""


class ContractError(DoneGateError, ValueError):
    """A contract, or the way it is used, is malformed. The message names the culprit."""


class JournalError(DoneGateError):
    """A journal cannot be created, read, trusted or written."""


class MissingExtra(DoneGateError, ImportError):
    """An optional package is not installed. The message gives the install command."""


class NotDone(DoneGateError):
    """The run has no accepted answer, or the files have changed since it was accepted.

    ``journal`` is the path of the run's journal, or None. A framework adapter adds ``report``, a
    ``donegate.integrations.Report``.
    """

    def __init__(
        self, outcome: Outcome, verdict: Verdict, *, report: Any = None, journal: Path | None = None
    ) -> None:
        super().__init__(outcome, verdict)
        self.outcome = outcome
        self.verdict = verdict
        self.report = report
        self.journal = journal

    def __str__(self) -> str:
        return f"The run is not done (outcome: {self.outcome}).\n{self.verdict.feedback}"
