"""What a test run showed, for the verdict's receipt."""

from __future__ import annotations

from typing import TYPE_CHECKING

from donegate._code.layout import Role, layout_of
from donegate._code.runners.report import FAILED, PASSED, SET_ASIDE, Case
from donegate._common.text import count, listing

if TYPE_CHECKING:
    from donegate._gate.context import Context

_MOST_IDS = 200


def write_receipt(context: Context, before: list[Case], now: list[Case], known: list[Case]) -> None:
    """``known`` are the failures that the owner tolerates."""
    old = {case.id: case.status for case in before}
    _count(context, old, now)
    if names := [case.id for case in known]:
        text = f"{count(len(names), 'known failure')} not fixed: {listing(names)}"
        context.saw(text, caveat=True, still_failing=names[:_MOST_IDS])
    aside = [case.id for case in now if case.status in SET_ASIDE]
    all_along = [name for name in aside if old.get(name) in SET_ASIDE]
    lately = [name for name in aside if old.get(name) not in SET_ASIDE]
    for names, when in ((all_along, "as at the start"), (lately, "since the start")):
        if names:
            what = f"{count(len(names), 'test')} skipped or expected to fail, {when}"
            context.not_checked(what, listing(names, 3), tests=names[:_MOST_IDS])


def name_unsteady(context: Context, names: list[str], when: str) -> None:
    """These pass now. That they failed is a doubt, which stands beside the word "accepted"."""
    if names:
        text = f"{listing(names)} failed {when}, and may be flaky"
        context.saw(text, caveat=True, flaky=names[:_MOST_IDS])


def _count(context: Context, old: dict[str, str], now: list[Case]) -> None:
    passed = [case.id for case in now if case.status == PASSED]
    failed = [case.id for case in now if case.status == FAILED]
    added = [case.id for case in now if case.id not in old and not case.container]
    fixed = [name for name in passed if old.get(name) == FAILED]
    if fixed and _has_the_same_code(context):
        name_unsteady(context, fixed, "on the same code at the start")
        fixed = []
    if passed or failed:
        others = {"failed": failed, "added": added, "fixed": fixed}
        parts = [f"{len(ids)} {word}" for word, ids in others.items() if ids]
        context.saw(
            ", ".join([f"{count(len(passed), 'test')} passed", *parts]),
            passed=len(passed),
            failed=len(failed),
            added=added[:_MOST_IDS],
            fixed=fixed[:_MOST_IDS],
        )


def _has_the_same_code(context: Context) -> bool:
    layout = context.once(layout_of)
    return all(layout.role(path) is Role.DOCS for path in context.changes.paths)
