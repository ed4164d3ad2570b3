"""Why data could not be read, and the limits on what is read."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

from donegate._model.text import clip
from donegate._model.verdict import Kind, Refusal

LARGEST = 128 << 20  # bytes in a file, or characters in a text
DEEPEST = 100  # levels of nesting
MOST_CELLS = 20_000_000  # of a table: its lines times its columns
MOST_DIGITS = 40  # of an amount, on either side of its decimal mark
MOST_DETAILS = 100  # items of a list in a refusal's details

BACK_TO_SOURCE = "Go back to the source and copy what it says."


class Fault(Exception):
    """Data that cannot be judged as it is. A verifier turns it into a refusal."""

    def __init__(self, code: str, message: str, hint: str = BACK_TO_SOURCE) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.kind = Kind.FIXABLE

    def blame(self, is_owners: bool) -> Fault:
        """The agent cannot mend what the owner supplied."""
        if is_owners:
            self.kind = Kind.UNVERIFIED
            self.hint = "This is a fault in the source data, not in the work. Tell the operator."
        return self

    def refusal(self) -> Refusal:
        return Refusal(self.code, self.message, self.hint, kind=self.kind)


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
    return "\n".join(kept + [f"and {more} more"] * (more > 0))
