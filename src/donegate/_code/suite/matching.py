"""Comparing a run's tests with the baseline's: which are missing, and which were set aside."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import FAILED, SET_ASIDE, SUBTEST, UNRUN, Case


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
    boxes = [case for case in expected if case.container]
    pairs, missing, unlisted = _pair_up([case for case in expected if not case.container], actual)
    set_aside = [now for then, now in pairs if _is_newly_aside(then, now, says_so)]
    set_aside += _unlisted_and_aside(expected, unlisted, says_so, is_old)
    # The tests of a file that now fails or skips as a whole are accounted for by that file.
    for box in (c for c in actual if c.container and c.status in (FAILED, *SET_ASIDE)):
        ran = any(_holds(box, case) and case.status not in SET_ASIDE for case in missing)
        missing = [case for case in missing if not _holds(box, case)]
        if ran and box.status != FAILED and box not in set_aside:
            set_aside.append(box)
    return missing + [box for box in boxes if _is_gone(box, actual)], set_aside


def _is_newly_aside(then: Case, now: Case, says_so: Callable[[Case], bool]) -> bool:
    if now.status not in SET_ASIDE or then.status in SET_ASIDE:
        return False
    return not (then.status == UNRUN and says_so(now))


def _unlisted_and_aside(
    expected: list[Case],
    unlisted: list[Case],
    says_so: Callable[[Case], bool],
    is_old: Callable[[Case], bool],
) -> Iterator[Case]:
    """The skipped tests that the baseline did not list, and that are not simply new."""
    boxes = [case for case in expected if case.container]
    was_aside = {case.id for case in expected if case.status in SET_ASIDE}
    ran = {case.id for case in expected} - was_aside
    for case in (case for case in unlisted if case.status in SET_ASIDE):
        if case.id.removesuffix(SUBTEST) in ran and not case.container:
            yield case  # a namesake that passes does not stand in for it
        elif not any(box.id == case.id and box.status in SET_ASIDE for box in boxes):
            was_unreached = is_old(case) or any(_holds(box, case) for box in boxes)
            if was_unreached and not says_so(case):
                yield case


def _is_gone(box: Case, actual: list[Case]) -> bool:
    return bool(box.file) and not any(_holds(box, case) for case in actual)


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
        for case in sorted(actual, key=lambda case: case.status not in SET_ASIDE):
            waiting[key(case)].append(case)
        unmatched = []
        # Those that ran take partners that ran; a skip is left for one that was a skip.
        for case in sorted(expected, key=lambda case: case.status in SET_ASIDE):
            if partners := waiting.get(key(case)):
                pairs.append((case, partners.pop()))
            else:
                unmatched.append(case)
        expected, actual = unmatched, [case for cases in waiting.values() for case in cases]
    missing = [case for case in expected if not case.id.endswith(SUBTEST)]  # no longer skipped
    return pairs, missing, actual
