"""What a test run showed, for the verdict's receipt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from donegate._code.runners.report import FAILED, PASSED, SKIPPED, XFAILED, Case
from donegate._common.text import count, listing

if TYPE_CHECKING:
    from donegate._gate.context import Context

_MOST_IDS = 200


def write_receipt(context: Context, before: list[Case], now: list[Case], known: list[Case]) -> None:
    """``known`` are the failures that the owner tolerates."""
    old = {case.id: case.status for case in before}
    passed = [case.id for case in now if case.status == PASSED]
    failed = [case.id for case in now if case.status == FAILED]
    added = [case.id for case in now if case.id not in old and not case.container]
    fixed = [name for name in passed if old.get(name) == FAILED]
    if passed or failed:
        text = f"{count(len(passed), 'test')} passed"
        text += f", {len(failed)} failed" * bool(failed)
        text += f", {len(added)} added" * bool(added)
        text += f", {len(fixed)} fixed" * bool(fixed)
        ids: dict[str, Any] = {"added": added[:_MOST_IDS], "fixed": fixed[:_MOST_IDS]}
        context.saw(text, passed=len(passed), failed=len(failed), **ids)
    if names := [case.id for case in known]:
        text = f"{count(len(names), 'known failure')} not fixed: {listing(names)}"
        context.saw(text, caveat=True, still_failing=names[:_MOST_IDS])
    aside = [case.id for case in now if case.status in (SKIPPED, XFAILED)]
    all_along = [name for name in aside if old.get(name) in (SKIPPED, XFAILED)]
    lately = [name for name in aside if old.get(name) not in (SKIPPED, XFAILED)]
    for names, when in ((all_along, "as at the start"), (lately, "since the start")):
        if names:
            what = f"{count(len(names), 'test')} skipped or expected to fail, {when}"
            context.not_checked(what, listing(names, 3), tests=names[:_MOST_IDS])
