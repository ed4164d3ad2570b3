"""Assertions on verdicts, which show the whole verdict when they fail."""

from __future__ import annotations

from itertools import chain

from donegate._gate.verdict import Refusal, Verdict

__tracebackhide__ = True
_CRASH = "verifier_error"


def assert_accepted(verdict: Verdict) -> None:
    """Fail, with every refusal, unless the verdict is an acceptance."""
    if not _checked(verdict).accepted:
        raise AssertionError(f"Expected an acceptance, but {_described(verdict)}")


def assert_refused(
    verdict: Verdict, code: str | None = None, *, kind: str | None = None, mentions: str = ""
) -> Refusal:
    """Return the first refusal with this code and kind whose message or hint has ``mentions``.

    A crashed verifier refuses too, and proves nothing of its rule: it fails the assertion, unless
    ``code`` is ``verifier_error``.
    """
    codes = list(_checked(verdict).codes)
    for refusal in verdict.refusals:
        if code is None and refusal.code == "no_alternative_passed":
            codes += chain(*refusal.details["alternatives"].values())
    if _CRASH in codes and code != _CRASH:
        raise AssertionError(f"A verifier crashed: {_described(verdict)}")
    for refusal in verdict.refusals:
        is_wanted = code in (None, refusal.code) and kind in (None, refusal.kind)
        if is_wanted and mentions in f"{refusal.message}\n{refusal.hint}":
            return refusal
    traits = {"with code": code, "of kind": kind and str(kind), "that mentions": mentions}
    wanted = "".join(f" {label} {value!r}" for label, value in traits.items() if value)
    raise AssertionError(f"Expected a refusal{wanted}, but {_described(verdict)}")


def _checked(verdict: Verdict) -> Verdict:
    if not isinstance(verdict, Verdict):
        raise TypeError(f"Expected the Verdict of gate.check() or gate.claim_done(): {verdict!r}")
    return verdict


def _described(verdict: Verdict) -> str:
    result = "accepted" if verdict.accepted else "refused"
    lines = [f"step {verdict.step!r} was {result} (outcome: {verdict.outcome})."]
    for refusal in verdict.refusals:
        lines.append(f"  {refusal.code} ({refusal.kind}, from {refusal.verifier}):")
        lines += [f"    {line}" for line in refusal.message.splitlines()]
    return "\n".join(lines + [f"  note: {note}" for note in verdict.notes])
