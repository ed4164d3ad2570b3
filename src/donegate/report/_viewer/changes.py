"""The diff of each file that the agent had changed at a claim, from the contents that were kept."""

from __future__ import annotations

from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._common.secrets import mask
from donegate._common.text import decode
from donegate._files.edits import LARGEST, may_hold_secrets
from donegate._files.tree import ABSENT, Tree, chunks
from donegate._gate.events import Begun
from donegate.report._viewer.display import Display

_ROOM = 2_000_000  # characters for all the diffs of one run


def diff_of(before: str, after: str) -> str:
    lines = unified_diff(before.splitlines(), after.splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])


class _NoDiff(Exception):
    """Its text says why."""


class Diffs:
    """Claims share most of their changes, so each stands once, in ``cards``."""

    def __init__(self, begun: Begun, journal: Path, display: Display) -> None:
        self.cards: list[dict[str, Any]] = []
        self._begun, self._display, self._room = begun, display, _ROOM
        self._stores = [journal.with_name(".donegate"), *map(Path, filter(None, [begun.store]))]
        self._known: dict[tuple[str, str, str], int] = {}

    def of(self, edits: Tree, earlier: Tree | None = None) -> list[int]:
        """The place of each changed file's card: against the baseline, or an earlier claim."""
        places = []
        for path in sorted(edits | (earlier or {})):
            start = self._begun.tree.get(path, ABSENT)
            change = path, (earlier or {}).get(path, start), edits.get(path, start)
            if change[1] != change[2]:
                if change not in self._known:
                    self._known[change] = len(self.cards)
                    self.cards.append(self._card(*change))
                places.append(self._known[change])
        return places

    def _card(self, path: str, old: str, new: str) -> dict[str, Any]:
        status = "added" if old == ABSENT else "deleted" if new == ABSENT else "modified"
        card = {"path": self._display.line(path, 300), "status": status}
        if may_hold_secrets(path, self._begun.rules):
            return card | {"why": "Not shown: such a file may hold secrets."}
        if self._room <= 0:
            return card | {"why": f"Not shown: this run's diffs have used {_ROOM:,} characters."}
        try:
            diff = diff_of(self._text(path, old), self._text(path, new))
        except _NoDiff as why:
            return card | {"why": str(why)}
        diff = self._display.file_text(diff, path)
        self._room -= len(diff)
        return card | ({"diff": diff} if diff else {"why": "No line differs."})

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
                text = decode(data)
                # A diff of the middle of a key would lack the header by which one is known.
                return mask(text) if "PRIVATE KEY" in text else text
        raise _NoDiff(f"Not shown: its content was not kept, or is over {LARGEST >> 10} KiB.")
