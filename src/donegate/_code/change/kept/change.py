"""A change to what the tests demand, and finding what became of a test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Generic, TypeVar

import attrs

from donegate._code.change.kept.outline import Unit

T = TypeVar("T", bound=Hashable)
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
        fate = "changed" if old and new else "removed" if old else "added, and bears on old tests"
        return cls(first.path, first.label, what or fate, before, after)


def likest(old: Unit, offered: Iterable[Unit]) -> Unit | None:
    """What has probably become of it, to show beside it."""

    def likeness(new: Unit) -> float:
        shared = len(old.words & new.words) / (len(old.words | new.words) or 1)
        is_namesake = old.titles == new.titles and old.role != "statement"
        return shared + is_namesake + (old.path == new.path) / 10

    best = max(islice(offered, MOST_OFFERS), key=likeness, default=None)
    # Below that, showing the two side by side misleads more than it helps.
    return best if best and likeness(best) > 0.8 else None


class Spare(Generic[T]):
    """New things that no old one has become yet, each to be found under any of its keys."""

    def __init__(self, items: Iterable[T], keys: Callable[[T], Iterable[Hashable]]) -> None:
        self.items = {item: set(keys(item)) for item in items}
        self._index: dict[Hashable, dict[T, None]] = defaultdict(dict)
        for item, own in self.items.items():
            for key in own:
                self._index[key][item] = None

    def take(self, item: T) -> None:
        for key in self.items.pop(item):
            del self._index[key][item]

    def under(self, key: Hashable) -> list[T]:
        return list(islice(self._index[key], MOST_OFFERS))

    def under_rarest(self, words: Iterable[str]) -> Iterable[T]:
        found = filter(None, map(self._index.get, sorted(words)))
        return min(found, key=len, default=self.items)
