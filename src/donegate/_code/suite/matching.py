"""Comparing a run's tests with the baseline's: which are missing, and which were set aside."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import FAILED, SKIPPED, SUBTEST, UNRUN, XFAILED, Case

_SET_ASIDE = (SKIPPED, XFAILED)


def is_named(test: str, names: Iterable[str]) -> bool:
    """Whether a name is the test's id, a part of it between separators, or a wildcard for it."""
    return any(
        re.search(rf"(?:^|::|[./]| > ){re.escape(name.rstrip('/'))}(?:$|::|[\[./]| > )", test)
        or ("*" in name and fnmatchcase(test, name.replace("[", "[[]")))
        for name in names
    )


def compare(
    expected: list[Case],
    actual: list[Case],
    says_so: Callable[[Case], bool],
    is_old: Callable[[Case], bool],
) -> tuple[list[Case], list[Case]]:
    """The baseline's tests that are missing, and those newly skipped or expected to fail.

    ``says_so`` tells whether a skip is the test's own doing, for a test that the baseline never
    reached. ``is_old`` tells whether one that the baseline did not even list may be original.
    """
    pairs, missing, unlisted = _pair_up([case for case in expected if not case.container], actual)
    missing = [case for case in missing if not case.id.endswith(SUBTEST)]  # no longer skipped
    set_aside = [
        now
        for then, now in pairs
        if now.status in _SET_ASIDE
        and then.status not in _SET_ASIDE
        and not (then.status == UNRUN and says_so(now))
    ]
    containers = {case.id: case for case in expected if case.container}
    # A namesake that passes does not stand in for a test that is now skipped.
    active = {case.id for case in expected} - {c.id for c in expected if c.status in _SET_ASIDE}
    set_aside += [
        c
        for c in unlisted
        if c.status in _SET_ASIDE and c.id.removesuffix(SUBTEST) in active and not c.container
    ]
    for case in (case for case in unlisted if case not in set_aside):
        was_so = case.id in containers and containers[case.id].status in _SET_ASIDE
        unreached = is_old(case) or any(_holds(box, case) for box in containers.values())
        if case.status in _SET_ASIDE and not was_so and unreached and not says_so(case):
            set_aside.append(case)
    # The tests of a file that now fails or skips as a whole are accounted for by that file.
    boxes = [case for case in actual if case.container and case.status in (FAILED, *_SET_ASIDE)]
    for box in boxes:
        inside = [case for case in missing if _holds(box, case)]
        missing = [case for case in missing if not _holds(box, case)]
        ran = any(case.status not in _SET_ASIDE for case in inside)
        if ran and box.status != FAILED and box not in set_aside:
            set_aside.append(box)
    gone = [box for box in containers.values() if not any(_holds(box, case) for case in actual)]
    return missing + [box for box in gone if box.file], set_aside


def _holds(box: Case, case: Case) -> bool:
    if box.file and box.file == case.file and "::" not in box.id:
        return True
    return case.id == box.id or case.id.startswith((box.id + "::", box.id + ".", box.id + "/"))


def _pair_up(
    expected: list[Case], actual: list[Case]
) -> tuple[list[tuple[Case, Case]], list[Case], list[Case]]:
    """Match by id, then by id less its parameters, which may differ on every run."""
    pairs = []
    for key in (lambda case: case.id, lambda case: runner_of(case).family(case)):
        waiting: defaultdict[str, list[Case]] = defaultdict(list)
        for case in sorted(actual, key=lambda case: case.status not in _SET_ASIDE):
            waiting[key(case)].append(case)
        unmatched = []
        # Those that ran take partners that ran; a skip is left for one that was a skip.
        for case in sorted(expected, key=lambda case: case.status in _SET_ASIDE):
            if partners := waiting.get(key(case)):
                pairs.append((case, partners.pop()))
            else:
                unmatched.append(case)
        expected, actual = unmatched, [case for cases in waiting.values() for case in cases]
    return pairs, expected, actual
