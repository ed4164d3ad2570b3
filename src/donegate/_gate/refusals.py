"""The gate's own refusals, which no verifier gives: their codes and their words."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from donegate._common.errors import CannotVerify
from donegate._common.text import clip, listing, scrub, scrub_data
from donegate._gate.verdict import Kind, Outcome, Refusal

_LONGEST_MESSAGE = 4000


def _refusal(code: str, message: str, hint: str = "", kind: Kind = Kind.FIXABLE) -> Refusal:
    return Refusal(code, scrub(message), hint, kind=kind, verifier="gate")


def signed(refusal: Refusal, name: str) -> Refusal:
    """A verifier's refusal as it leaves the gate: scrubbed, bounded and with its author's name."""
    return attrs.evolve(
        refusal,
        message=clip(scrub(refusal.message), _LONGEST_MESSAGE),
        hint=scrub(refusal.hint),
        verifier=refusal.verifier or name,
        details=scrub_data(refusal.details),
    )


def gave_up(reason: str) -> Refusal:
    return _refusal("gave_up", f"The agent gave up: {reason}")


def rejected(by: str, reason: str) -> Refusal:
    message = f"{by} reviewed the work and rejected it: {reason}"
    return _refusal("rejected", message, "Do what the reviewer asks.")


def changed_since_accepted() -> Refusal:
    message = "Files have changed, or a tool was called, since the work was accepted."
    return _refusal("changed_since_accepted", message, "Claim done again.")


def no_answer() -> Refusal:
    message = "No answer was given, and this check needs one."
    return Refusal("no_answer", message, "Say done again, with your answer.")


def not_claimed() -> Refusal:
    return _refusal("not_claimed", "Done has not been claimed.", "Claim done first.")


def being_judged() -> Refusal:
    return _refusal("not_claimed", "The claim is still being judged.", "Await its verdict.")


def nothing_to_review(outcome: Outcome) -> Refusal:
    return _refusal("nothing_to_review", f"No claim is waiting for a review: the run is {outcome}.")


def review_outdated() -> Refusal:
    message = "The work has changed since the review was asked for, so it does not count."
    return _refusal("review_outdated", message, "Claim done again.")


def interrupted() -> Refusal:
    message = "The claim was interrupted before it was judged."
    return _refusal("interrupted", message, "Claim done again.", Kind.UNVERIFIED)


def run_over(outcome: Outcome) -> Refusal:
    return _refusal("run_over", f"This run has already ended as {outcome}.")


def workflow_unfinished(steps: Sequence[str]) -> Refusal:
    message = f"The workflow is not finished. Still to do, in this order: {listing(steps, 20)}."
    hint = f"Do the step {steps[0]!r} and call complete_step. Only the last ends with claim_done."
    refusal = _refusal("workflow_unfinished", message, hint)
    return attrs.evolve(refusal, details={"steps": steps})


def precondition(step: str, refusal: Refusal) -> Refusal:
    """A precondition's refusal keeps its code, and says which step it holds up."""
    return attrs.evolve(refusal, message=f"Before the step {step!r}: {refusal.message}")


def cannot_open(step: str, error: Exception) -> Refusal:
    message = f"The step {step!r} cannot open: {error}"
    return _refusal("step_cannot_open", message, "Provide what it needs, or correct the plan.")


def no_plan() -> Refusal:
    hint = "Declare a plan with complete_step, if the step asks for one."
    return _refusal("no_plan", "There is no frozen plan to amend.", hint)


def not_an_amendment(why: str) -> Refusal:
    return _refusal(
        "bad_amendment", why, "Give the plan's keys that change, with their new values."
    )


def unless_review(refusal: Refusal) -> Refusal:
    """An amendment is no claim, so nobody could answer a question that it raised."""
    if refusal.kind is not Kind.NEEDS_REVIEW:
        return refusal
    message = "A person must approve the plan, so it cannot be amended."
    return _refusal("bad_amendment", message, "Restart, and declare the new plan.")


def cannot_roll_back(error: Exception) -> Refusal:
    hint = "Restart without a rollback, and undo the changes yourself."
    return _refusal("cannot_roll_back", f"Nothing was rolled back. {error}", hint)


def idle_timeout(seconds: float) -> Refusal:
    message = f"Nothing happened for {seconds:g} s, so the run timed out."
    return _refusal("idle_timeout", message, "Resume the run to go on.", Kind.UNVERIFIED)


def cannot_verify(error: CannotVerify) -> Refusal:
    return Refusal(error.code, str(error), error.hint, kind=Kind.UNVERIFIED)
