"""Findings that can be wrong about honest work: if the agent stands by its claim, a person decides.

A verifier opts in with ``disputable = True``.
"""

from __future__ import annotations

import re
from collections.abc import Container

import attrs

from donegate._gate.limits import excerpt
from donegate._gate.verdict import Kind, Refusal

_WAY_OUT = "If the work is right as it is, say done again and say why."


def finding_of(refusal: Refusal) -> tuple[str, ...]:
    """What stays the same of a refusal from claim to claim. Line numbers and counts do not.

    One that names the ``content`` in its details is a new finding once the files have changed.
    """
    message = re.sub(r"\b\d+\b", "", refusal.message)
    return refusal.verifier, refusal.code, message, str(refusal.details.get("content"))


def settled(
    refusals: list[Refusal], names: Container[str], told: Container[object], answer: object
) -> list[Refusal]:
    """A claim's refusals, turned into questions if only disputable ones stand, and none is news.

    ``names`` are the disputable verifiers'.
    """
    standing = [refusal for refusal in refusals if refusal.kind is not Kind.NEEDS_REVIEW]
    if not (standing and all(r.kind is Kind.FIXABLE and r.verifier in names for r in standing)):
        return refusals
    if not all(finding_of(refusal) in told for refusal in standing):
        last = standing[-1]
        hinted = attrs.evolve(last, hint=f"{last.hint} {_WAY_OUT}".strip())
        return [hinted if refusal is last else refusal for refusal in refusals]
    reason = "" if answer is None else excerpt(answer, 1000).strip()
    message = f"The agent stands by its claim. Its reason: {reason or 'none given.'}"
    return [Refusal("disputed", message, kind=Kind.NEEDS_REVIEW, verifier="gate")] + [
        attrs.evolve(r, kind=Kind.NEEDS_REVIEW, hint="") if r in standing else r for r in refusals
    ]
