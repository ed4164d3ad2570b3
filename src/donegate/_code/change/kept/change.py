"""A change to what the tests demand."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import attrs

from donegate._code.change.kept.outline import Unit

MOST_OFFERS = 50  # to try for one old test, so that time does not grow with the square


@attrs.frozen
class Change:
    """Something that the tests demanded, and may no longer demand."""

    path: str
    test: str  # or a helper; "" for the file as a whole
    what: str
    before: str = ""
    after: str = ""

    @classmethod
    def of(cls, old: list[Unit], new: list[Unit], what: str = "") -> Change:
        first = [*old, *new][0]
        before, after = ("\n".join(dict.fromkeys(u.text for u in units)) for units in (old, new))
        what = what or (
            "changed" if old and new else "removed" if old else "added, and bears on old tests"
        )
        return cls(first.path, first.label, what, before, after)


def likest(old: Unit, offered: Iterable[Unit]) -> Unit | None:
    """What has probably become of it, to show beside it."""

    def likeness(new: Unit) -> float:
        shared = len(old.words & new.words) / (len(old.words | new.words) or 1)
        return (
            shared
            + (old.titles == new.titles and old.role != "statement")
            + (old.path == new.path) / 10
        )

    best = max(islice(offered, MOST_OFFERS), key=likeness, default=None)
    # Below that, showing the two side by side misleads more than it helps.
    return best if best and likeness(best) > 0.8 else None
