"""Why data could not be read, and the limits on what is read."""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from donegate._common.text import clip
from donegate._gate.verdict import Kind, Refusal

LARGEST = 128 << 20  # bytes in a file, or characters in a text
DEEPEST = 100  # levels of nesting
MOST_CELLS = 20_000_000  # of a table: its lines times its columns
MOST_DIGITS = 40  # of an amount, on either side of its decimal mark
MOST_DETAILS = 100  # items of a list in a refusal's details

BACK_TO_SOURCE = "Go back to the source and copy what it says."


class Fault(Exception):
    """Data that cannot be judged as it is. A verifier turns it into a refusal.

    If ``message`` quotes the data, ``veiled`` says the same without.
    """

    def __init__(
        self, code: str, message: str, hint: str = BACK_TO_SOURCE, *, veiled: str = ""
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.veiled = veiled or message
        self.hint = hint
        self.kind = Kind.FIXABLE
        self.quotes_owner = False

    def at(self, place: str) -> Fault:
        """A new fault, whose message begins with this place."""
        message, veiled = (f"{place} {text}." for text in (self.message, self.veiled))
        return Fault(self.code, message, self.hint, veiled=veiled)

    def blame(self, is_owners: bool) -> Fault:
        """The agent cannot mend what the owner supplied."""
        if is_owners:
            self.kind, self.quotes_owner = Kind.UNVERIFIED, True
            self.hint = "This is a fault in the source data, not in the work. Tell the operator."
        return self

    def refusal(self) -> Refusal:
        return discreet(self.code, self.told, self.message, self.hint, kind=self.kind)

    @property
    def told(self) -> str:
        """The agent may be shown its own data, but not the owner's."""
        return self.veiled if self.quotes_owner else self.message


def discreet(
    code: str, message: str, revealed: str, hint: str, *, kind: Kind = Kind.FIXABLE, **details: Any
) -> Refusal:
    """A refusal whose wording with the expected values, ``revealed``, goes to its details only."""
    more = {"revealed": revealed} if revealed != message else {}
    return Refusal(code, message, hint, kind=kind, details=details | more)


def grouped(faults: Iterable[Fault]) -> list[Refusal]:
    """One refusal for each kind of fault, with the places where it was found."""
    groups: defaultdict[tuple[str, str, Kind], dict[str, str]] = defaultdict(dict)
    for fault in faults:
        full, told = (text.removesuffix(".") + "." for text in (fault.message, fault.told))
        groups[fault.code, fault.hint, fault.kind][full] = told
    refusals = []
    for (code, hint, kind), said in groups.items():
        told, revealed = bulleted([*said.values()], 5), bulleted([*said], 5)
        refusals.append(discreet(code, told, revealed, hint, kind=kind, count=len(said)))
    return refusals


def invalid(code: str, value: Any, what: str) -> Fault:
    """For a message that goes on from the value's place, as in "tax is 'x', which is ..."."""
    return Fault(code, f"is {shown(value)}, which is {what}", veiled=f"is {what}")


def too_large(message: str) -> Fault:
    return Fault("data_too_large", message, "Give only the data that was asked for.")


def too_deep(what: str) -> Fault:
    return too_large(f"{what} is nested deeper than the limit of {DEEPEST} levels.")


def shown(value: Any) -> str:
    """A value for a message: short, whatever its size."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, str):
        return repr(clip(value, 60))
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    try:
        return clip(reprlib.repr(value) if isinstance(value, list | dict) else str(value), 80)
    except ValueError:  # it holds an integer that is too long to print
        return f"a huge {type(value).__name__}"


def bulleted(lines: Sequence[str], limit: int = 8, total: int | None = None) -> str:
    """The first lines, and how many of ``total`` are left out."""
    kept = [clip(line, 240) for line in lines[:limit]]
    more = (len(lines) if total is None else total) - len(kept)
    return "\n".join([*kept, f"and {more} more"] if more > 0 else kept)
