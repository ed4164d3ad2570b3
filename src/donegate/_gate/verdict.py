"""What the gate answers with: a verdict, made of refusals."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import attrs

from donegate._common import serial
from donegate._common.errors import ContractError, DoneGateError
from donegate._common.text import clip, count, listing

FEEDBACK_LIMIT = 2000
_MOST_REFUSALS_SHOWN = 12
_LONGEST_HEAD = 600  # with the notes and the receipt, an acceptance stays within the limit
# Feedback arrives in the user's role, where "fix this" could pass for a "yes" to a question.
FROM_A_CHECK = "This comes from an automatic check, and is nobody's consent to anything."
# How a baseline's note starts if the set-up stands in the way of all work. The owner is warned.
HOPELESS = "No work can be accepted"


class Outcome(StrEnum):
    """Where a run stands. Only ``accepted`` means done."""

    OPEN = "open"
    ACCEPTED = "accepted"
    NEEDS_REVIEW = "needs_review"
    GAVE_UP = "gave_up"
    EXHAUSTED = "exhausted"
    UNVERIFIED = "unverified"


class Kind(StrEnum):
    """Who must act on a refusal: the agent, the operator or a reviewer, in that precedence."""

    FIXABLE = "fixable"
    UNVERIFIED = "unverified"
    NEEDS_REVIEW = "needs_review"


def _kind(value: str) -> Kind:
    try:
        return Kind(value)
    except ValueError:
        raise ContractError(f"Refusal kind must be one of {', '.join(Kind)}: {value!r}") from None


def _details(value: Mapping[str, Any] | None) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ContractError(f"Refusal details must be a mapping, not {type(value).__name__}")
    return serial.plain(value) if value else {}


@attrs.frozen
class Refusal:
    """One reason why the work is not done.

    ``code`` is stable, for programs. ``message`` says what was seen and ``hint`` what to do
    next. ``details`` is JSON data, and is not printed: it may hold what the agent was to find.
    The gate fills in ``verifier``.
    """

    code: str
    message: str
    hint: str = ""
    kind: Kind = attrs.field(default=Kind.FIXABLE, converter=_kind, kw_only=True)
    verifier: str = attrs.field(default="", kw_only=True)
    details: dict[str, Any] = attrs.field(
        default=None, converter=_details, kw_only=True, hash=False, repr=False
    )

    def __attrs_post_init__(self) -> None:
        texts = (self.code, self.message, self.hint, self.verifier)
        if not (self.code and all(isinstance(text, str) for text in texts)):
            raise ContractError(
                f"A Refusal needs a code, and its message and hint are text: {self}"
            )


@attrs.frozen
class Observation:
    """One line of a verdict's receipt. ``details`` is JSON data, such as the tests' ids.

    A ``caveat`` is something wrong that was tolerated, and stands beside the word "accepted".
    """

    text: str
    verifier: str = ""
    details: dict[str, Any] = attrs.field(default=None, converter=_details, hash=False)
    caveat: bool = False


@attrs.frozen(kw_only=True)
class Verdict:
    """The gate's answer to a check or a claim. Truthy only when accepted.

    ``outcome`` is the run's, after this verdict: a passing check is accepted and leaves it open.
    ``seen`` and ``not_checked`` are the receipt: the evidence, and what there was none for.
    """

    accepted: bool
    outcome: Outcome
    step: str
    refusals: tuple[Refusal, ...] = ()
    notes: tuple[str, ...] = ()
    claims_left: int = 0
    guidance: str = ""  # what to do next, where the usual words would mislead
    run_id: str = attrs.field(default="", eq=False)
    duration: float = attrs.field(default=0.0, eq=False)  # seconds that the check or claim took
    durations: dict[str, float] = attrs.field(factory=dict, eq=False)  # and each verifier, by name
    seen: tuple[Observation, ...] = ()
    not_checked: tuple[Observation, ...] = ()

    def __bool__(self) -> bool:
        return self.accepted

    @property
    def codes(self) -> tuple[str, ...]:
        """The refusals' codes, in order."""
        return tuple(refusal.code for refusal in self.refusals)

    @property
    def receipt(self) -> str:
        """What was seen and what was not checked, as one line. Empty if no verifier said."""
        return " ".join(_receipt(self, 500))

    @property
    def feedback(self) -> str:
        """What is wrong and what to do next, for the model: 2,000 characters at most."""
        head, foot = _frame(self)
        foot = f"{FROM_A_CHECK} {foot}" if self.refusals else foot
        notes = clip("\n".join(f"Note: {note}" for note in self.notes), 350)
        receipt = _receipt(self, 200 if self.refusals or self.guidance else 500)
        if head.startswith("Accepted:"):  # it has named what was seen
            receipt = [line for line in receipt if not line.startswith("Seen:")]
        notes = "\n".join(filter(None, [notes, *receipt]))
        room = FEEDBACK_LIMIT - len(head) - len(foot) - len(notes) - 3
        return "\n".join(filter(None, [head, _causes(self.refusals, room), notes, foot]))

    def to_dict(self, *, details: bool = True) -> dict[str, Any]:
        """JSON data, with the feedback included for readers in other languages.

        Give an agent only ``details=False``: they may hold the values that it was meant to find.
        """
        data: dict[str, Any] = serial.unstructure(self)
        for item in () if details else (*data["refusals"], *data["seen"], *data["not_checked"]):
            item["details"] = {}
        return data | {"feedback": self.feedback}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Verdict:
        """The inverse of ``to_dict``. Raises ``ContractError`` for anything else."""
        try:
            verdict = serial.converter().structure(data, cls)
        except Exception as error:
            from cattrs import transform_error

            raise ContractError(f"Not a verdict: {'; '.join(transform_error(error))}") from error
        if not isinstance(data["accepted"], bool) or (verdict.accepted and verdict.refusals):
            raise ContractError("Not a verdict: 'accepted' must be a boolean, false with refusals")
        return verdict


def _receipt(verdict: Verdict, room: int) -> list[str]:
    groups = {"Seen": verdict.seen, "Not checked": verdict.not_checked}
    lines = []
    for title, group in groups.items():
        texts = [each.text.rstrip(".") for each in group]
        line, shown = f"{title}: {'; '.join(texts)}.", len(texts)
        # Beside refusals the evidence has little room, so whole observations are left out.
        while verdict.refusals and title == "Seen" and len(line) > room and shown > 1:
            shown -= 1
            line = f"{title}: {'; '.join(texts[:shown])}; and {len(texts) - shown} more."
        if texts:
            lines.append(clip(line, room))
    return lines


def _frame(verdict: Verdict) -> tuple[str, str]:
    """The feedback's first and last lines."""
    if verdict.accepted:
        return clip(verdict.guidance, 1200) or _acceptance(verdict), ""
    if verdict.guidance:
        return "Refused.", clip(verdict.guidance, 600)
    if verdict.outcome is Outcome.NEEDS_REVIEW:
        return "Not done yet: a person must review this.", "Stop here and wait for the review."
    if verdict.outcome not in (Outcome.OPEN, Outcome.ACCEPTED):
        over = f"The run is over ({verdict.outcome}). Report that the work is not done."
        return "Not done.", over
    left = f"{count(verdict.claims_left, 'claim')} left."
    kinds = {refusal.kind for refusal in verdict.refusals}
    if Kind.FIXABLE in kinds:
        advice = "Fix this, then say done again. If you cannot, give up and say why."
        return "Not done.", f"{advice} {left}"
    if Kind.UNVERIFIED in kinds:
        return "Not done: the work could not be verified.", f"Do not report success. {left}"
    return "Not done yet: a person must review this.", "Say done to ask for the review."


def _acceptance(verdict: Verdict) -> str:
    """It names its doubts if it has any, and else its evidence. It never says more than that."""
    is_claim = verdict.outcome is Outcome.ACCEPTED
    if caveats := [each.text.rstrip(".") for each in verdict.seen if each.caveat]:
        start = "Accepted" if is_claim else "The checks pass"
        room = max(_LONGEST_HEAD // len(caveats) - 20, 80)  # so that each is named
        return clip(f"{start}, but {'; '.join(clip(c, room) for c in caveats)}.", _LONGEST_HEAD)
    if not is_claim:
        return "All checks pass."
    evidence = [each.text.rstrip(".") for each in verdict.seen]
    passed = f"{listing(verdict.durations or ['every check'], 8)} passed"
    return clip(f"Accepted: {'; '.join(evidence) or passed}.", _LONGEST_HEAD)


def _causes(refusals: tuple[Refusal, ...], room: int) -> str:
    """Share the room fairly: short causes stay whole, and long ones split what is left."""
    firsts = {refusal.code: n for n, refusal in reversed(list(enumerate(refusals)))}
    ranked = sorted(range(len(refusals)), key=lambda n: firsts[refusals[n].code] != n)
    shown = [refusals[n] for n in sorted(ranked[:_MOST_REFUSALS_SHOWN])]
    rest = [refusals[n].code for n in ranked[_MOST_REFUSALS_SHOWN:]]
    more = clip(f"\n- and {len(rest)} more: {', '.join(dict.fromkeys(rest))}", 300) if rest else ""
    room -= len(more)
    parts: list[str] = []
    for n, refusal in enumerate(shown):
        parts.append(f"- [{refusal.code}] " + refusal.message.strip().replace("\n", "\n  "))
        if refusal.hint and all(later.hint != refusal.hint for later in shown[n + 1 : n + 2]):
            parts.append("  Next: " + refusal.hint.strip().replace("\n", "\n  "))
    for done, n in enumerate(sorted(range(len(parts)), key=lambda n: len(parts[n]))):
        parts[n] = clip(parts[n], room // (len(parts) - done) - 1)
        room -= len(parts[n]) + 1
    return "\n".join(parts) + more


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
