"""The diff of each file that the agent had changed at a claim, from the contents that were kept."""

from __future__ import annotations

from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._common.text import decode
from donegate._files.edits import LARGEST, may_hold_secrets
from donegate._files.tree import ABSENT, Tree, chunks
from donegate._gate.events import Begun
from donegate.report._viewer.display import Display

_ROOM = 2_000_000  # characters for all the diffs of one run


class _NoDiff(Exception):
    """Its text says why."""


class Diffs:
    """Claims share most of their changes, so each stands once, in ``cards``."""

    def __init__(self, begun: Begun, journal: Path, display: Display) -> None:
        self.cards: list[dict[str, Any]] = []
        self._begun, self._display, self._room = begun, display, _ROOM
        self._stores = [journal.with_name(".donegate"), *map(Path, filter(None, [begun.store]))]
        self._known: dict[tuple[str, str], int] = {}

    def of(self, edits: Tree) -> list[int]:
        """The place of each edit's card."""
        for edit in edits.items():
            if edit not in self._known:
                self._known[edit] = len(self.cards)
                self.cards.append(self._card(*edit))
        return [self._known[edit] for edit in edits.items()]

    def _card(self, path: str, new: str) -> dict[str, Any]:
        old = self._begun.tree.get(path, ABSENT)
        status = "added" if old == ABSENT else "deleted" if new == ABSENT else "modified"
        card = {"path": self._display.line(path, 300), "status": status}
        try:
            return card | {"diff": self._diff(path, old, new)}
        except _NoDiff as why:
            return card | {"why": str(why)}

    def _diff(self, path: str, old: str, new: str) -> str:
        if may_hold_secrets(path, self._begun.rules):
            raise _NoDiff("Not shown: such a file may hold secrets.")
        if self._room <= 0:
            raise _NoDiff(f"Not shown: this run's diffs have used their {_ROOM:,} characters.")
        before, after = (self._text(path, entry).splitlines() for entry in (old, new))
        lines = list(unified_diff(before, after, lineterm=""))[2:]
        if not lines:
            raise _NoDiff("No line differs.")
        diff = self._display.file_text("\n".join(lines), path)
        self._room -= len(diff)
        return diff

    def _text(self, path: str, entry: str) -> str:
        if entry == ABSENT:
            return ""
        digest = entry[1:65]
        places = [store / "objects" / digest for store in self._stores]
        for place in (*places, Path(self._begun.workspace or "", path)):
            with suppress(OSError):
                data = b"".join(chunks(place)) if place.stat().st_size <= LARGEST else b""
                if blake3(data).hexdigest() != digest:
                    continue
                if b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
                    raise _NoDiff("Not shown: it is not text.")
                return decode(data)
        raise _NoDiff(f"Not shown: its content was not kept, or is over {LARGEST >> 10} KiB.")
