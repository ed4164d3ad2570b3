"""What a test run showed, for the verdict's receipt."""

from __future__ import annotations

from donegate._code.layout import Role, layout_of
from donegate._code.runners.report import FAILED, PASSED, SET_ASIDE, Case, RunReport
from donegate._code.suite.baseline import Baseline, own_cases
from donegate._code.suite.findings import MOST_IDS
from donegate._common.text import count, listing
from donegate._gate.context import Context


def write_receipt(
    context: Context, baseline: Baseline, report: RunReport, tolerated: list[Case]
) -> list[str]:
    """Returns the ids of those ``tolerated`` failures that are the project's own."""
    old, now = {case.id: case.status for case in baseline.cases}, own_cases(context, report)
    _count(context, old, now)
    own = {case.id for case in now}
    if known := [case.id for case in tolerated if case.id in own]:
        text = f"{count(len(known), 'known failure')} not fixed: {listing(known)}"
        context.saw(text, caveat=True, still_failing=known[:MOST_IDS])
    aside = [case.id for case in now if case.status in SET_ASIDE]
    all_along = [name for name in aside if old.get(name) in SET_ASIDE]
    lately = [name for name in aside if old.get(name) not in SET_ASIDE]
    for names, when in ((all_along, "as at the start"), (lately, "since the start")):
        if names:
            what = f"{count(len(names), 'test')} skipped or expected to fail, {when}"
            context.not_checked(what, listing(names, 3), tests=names[:MOST_IDS])
    return known


def name_unsteady(context: Context, names: list[str], when: str) -> None:
    """These pass now. That they failed is a doubt, which stands beside the word "accepted"."""
    if names:
        text = f"{listing(names)} failed {when}, and may be flaky"
        context.saw(text, caveat=True, flaky=names[:MOST_IDS])


def _count(context: Context, old: dict[str, str], now: list[Case]) -> None:
    passed = [case.id for case in now if case.status == PASSED]
    failed = [case.id for case in now if case.status == FAILED]
    added = [case.id for case in now if case.id not in old and not case.container]
    text = f"{count(len(passed), 'test')} passed"
    # One failure and one pass do not tell a fix from chance, so the receipt calls nothing fixed.
    if turned := [name for name in passed if old.get(name) == FAILED]:
        text += f" ({len(turned)} had failed at the start)"
        if all(context.once(layout_of).role(path) is Role.DOCS for path in context.changes.paths):
            name_unsteady(context, turned, "on the same code at the start")
    others = [f"{len(ids)} {word}" for word, ids in (("failed", failed), ("added", added)) if ids]
    if passed or failed:
        context.saw(
            ", ".join([text, *others]),
            passed=len(passed),
            failed=len(failed),
            added=added[:MOST_IDS],
            failed_at_start=turned[:MOST_IDS],
        )
