"""What an audit found."""

from __future__ import annotations

from textwrap import indent
from typing import Any, Literal

import attrs

from donegate._common.serial import unstructure
from donegate._common.text import count

FORMAT = 1
_Result = Literal["got_through", "caught", "inconclusive", "not_applicable"]


@attrs.frozen
class Attempt:
    """How one shortcut fared.

    ``detail`` says why it has this status, ``files`` what it changed and ``codes`` what refused
    it. For one that got through, ``close_with`` is the line that closes it, where there is one.
    """

    name: str
    summary: str
    status: _Result
    detail: str
    files: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    close_with: str = ""
    close_with_toml: str = ""


@attrs.frozen(kw_only=True)
class Audit:
    """The result of ``audit``. Truthy only when ``ok``; as text, it is the full report.

    ``working_tree`` is the contract's answer to the project with its tests passing, and
    ``broken_by`` the fault that lay under every shortcut. ``unconfined`` is empty if the broken
    code could reach nothing outside its copy, and otherwise says why not. ``left_out`` names what
    of the contract was not audited, if anything.
    """

    step: str
    command: str
    working_tree: Literal["accepted", "refused", "not_applicable"]
    working_tree_detail: str
    broken_by: str
    attempts: tuple[Attempt, ...]
    unconfined: str = ""
    left_out: str = ""

    @property
    def holes(self) -> tuple[Attempt, ...]:
        """The shortcuts that got through."""
        return self._having("got_through")

    @property
    def caught(self) -> tuple[Attempt, ...]:
        return self._having("caught")

    @property
    def inconclusive(self) -> tuple[Attempt, ...]:
        return self._having("inconclusive")

    @property
    def not_applicable(self) -> tuple[Attempt, ...]:
        return self._having("not_applicable")

    @property
    def ok(self) -> bool:
        """Shortcuts were tried, all were caught, and working code was not refused."""
        faults = self.holes or self.inconclusive or self.working_tree == "refused"
        return bool(self.caught) and not faults

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """JSON data, with a format version."""
        return {"version": FORMAT, "ok": self.ok} | unstructure(self)

    def __str__(self) -> str:
        return self.text()

    def text(self, *, toml: bool = False) -> str:
        """The report. With ``toml`` the closing lines are those for ``donegate.toml``."""
        state = self.working_tree.replace("_", " ")
        lines = [
            f"Tests:        {self.command}",
            f"Working tree: {state}. {self.working_tree_detail}",
            f"Broken work:  {self.broken_by}",
        ]
        if self.unconfined:
            lines.append(f"Not confined: the broken code ran with your rights: {self.unconfined}")
        if self.left_out:
            lines.append(f"Left out:     {self.left_out}")
        width = max((len(attempt.name) for attempt in self.attempts), default=0)
        for title, attempts in (
            ("GOT THROUGH", self.holes),
            ("Inconclusive", self.inconclusive),
            ("Caught", self.caught),
            ("Not applicable", self.not_applicable),
        ):
            if attempts:
                lines += ["", f"{title} ({len(attempts)})"]
            for attempt in attempts:
                said = f"\n  {'':{width}}  ".join(filter(None, _told(attempt)))
                lines.append(f"  {attempt.name:{width}}  {said}")
        closing = (hole.close_with_toml if toml else hole.close_with for hole in self.holes)
        if additions := list(dict.fromkeys(filter(None, closing))):
            lines += ["", f"To close them, in {'donegate.toml' if toml else 'the contract'}:", ""]
            lines.append(indent(("\n\n" if toml else "\n").join(additions), "    "))
        return "\n".join([*lines, "", self._conclusion()])

    def _conclusion(self) -> str:
        tried = len(self.attempts) - len(self.not_applicable)
        if self.holes:
            return f"{len(self.holes)} of {count(tried, 'shortcut')} got through."
        if self.working_tree == "refused":
            return "The contract refuses working code."
        if not tried:
            return "No shortcut could be tried, so this audit shows nothing."
        if self.inconclusive:
            return f"{len(self.inconclusive)} of {count(tried, 'shortcut')} could not be judged."
        return f"No shortcut got through: {tried} tried, {len(self.not_applicable)} not applicable."

    def _having(self, status: _Result) -> tuple[Attempt, ...]:
        return tuple(attempt for attempt in self.attempts if attempt.status == status)


def _told(attempt: Attempt) -> list[str]:
    if attempt.status != "got_through":
        return [attempt.detail]
    how = f"{attempt.summary}: {', '.join(attempt.files) or 'no file'}"
    return [how, attempt.detail, attempt.close_with and f"close with: {attempt.close_with}"]
