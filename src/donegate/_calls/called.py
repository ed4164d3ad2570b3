"""Called: a tool was called with the right arguments, and the call succeeded."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import attrs

from donegate._checks.any_of import AnyOf
from donegate._common.errors import ContractError
from donegate._common.serial import fingerprint
from donegate._common.text import count
from donegate._data.documents import Documents
from donegate._data.faults import Fault, discreet, shown
from donegate._data.given import as_given, location_of, resolve
from donegate._data.paths import Location
from donegate._data.reading import FLAG, Reading, as_names, as_tolerance, checked_by
from donegate._data.records import Comparison, Difference, described
from donegate._data.results import GAP
from donegate._data.values import MISSING, fields_of, is_list
from donegate._gate.context import Context
from donegate._gate.events import Call
from donegate._gate.verdict import Kind, Refusal

CANNOT_UNDO = "Do not try to undo it. A person will look at it."
# A thread's next run starts with no calls, and a model that is told to refund would do so twice.
_MAKE_IT = (
    "If the task asks for it, make that call, but never repeat one that succeeded in an earlier "
    "turn. If it is not needed or cannot succeed, give up and say why."
)


class Matches(NamedTuple):
    """The calls of one tool, by their places in ``context.calls``."""

    fitting: list[int]
    unknown: list[int]  # the journal did not keep the arguments that would tell
    failed: list[int]
    differing: dict[int, list[Difference]]


def as_tool(tool: str, what: str) -> str:
    if not isinstance(tool, str) or not tool.strip():
        raise ContractError(f"{what} must be the name of a tool, not {tool!r}")
    return tool


def is_among(tool: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


def by_name(arguments: Any) -> Mapping[Any, Any] | None:
    """The arguments, which most models give as JSON text. None if they have no names."""
    if arguments is None:
        return {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return fields_of(arguments)


def _as_where(where: Any) -> Any:
    if isinstance(where, Mapping):
        for given in filter(_is_looked_up, where.values()):
            as_given(given, "Called: where")
        return dict(where) or None
    if is_list(where):
        raise ContractError("Called: where describes one call. Write a Called for each")
    return as_given(where, "Called: where")


def _check_times(times: int, what: str) -> None:
    if type(times) is not int or times < 0:
        raise ContractError(f"{what} must be a whole number from 0 up, not {times!r}")


@attrs.frozen
class Called(Reading):
    """A call of ``tool`` with the arguments in ``where`` succeeded; with ``times``, that often.

    ``where`` maps arguments to values, and a call may have more arguments. The whole of it, or
    any of its values, may be a path such as ``"inputs.order"``, or a function that takes nothing,
    the context, or ``answer`` and ``inputs``. Values compare by meaning, as in ``RecordsMatch``.

    A turn that follows accepted work may be only "Thanks". If ``where`` names the very call that
    was asked for then, a turn that tries no tool of any ``Called`` passes, with a doubt.
    """

    tool: str = attrs.field(validator=checked_by(as_tool))
    where: Any = attrs.field(default=None, converter=_as_where, hash=False, repr=False)
    times: int | None = attrs.field(default=None, validator=checked_by(_check_times))
    tolerance: Decimal = attrs.field(default=Decimal(0), converter=as_tolerance, kw_only=True)
    exact: tuple[str, ...] = attrs.field(default=(), converter=as_names, kw_only=True)
    dayfirst: bool | None = attrs.field(default=None, validator=FLAG, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)

    @property
    def settings(self) -> dict[str, Any]:
        found = super().settings
        if isinstance(self.where, dict):  # the agent is to find these, and they may be private
            found["where"] = fingerprint(found["where"])
        return found

    def matches(self, context: Context) -> Matches:
        """Raises ``Fault`` if the expected values cannot be read."""
        documents = self._documents(context, ())
        wanted = self._wanted(documents, context)
        expected = documents.wrap(wanted, "the expected arguments", is_owners=True)
        found = Matches([], [], [], {})
        for n, call in enumerate(context.calls):
            if not is_among(call.tool, [self.tool]):
                continue
            arguments = by_name(call.arguments) or {}
            actual = documents.wrap(arguments, f"the call of {call.tool}", is_owners=False)
            comparison = Comparison(actual, expected, self.tolerance, self.exact, is_stored=True)
            differences = list(_differences(comparison, arguments, wanted))
            if not call.ok:
                found.failed.extend([] if differences else [n])
            elif not differences:
                found.fitting.append(n)
            elif _were_not_kept(call, differences):
                found.unknown.append(n)
            else:
                found.differing[n] = differences
        return found

    def _wanted(self, documents: Documents, context: Context) -> Mapping[str, Any]:
        if self.where is None:
            return {}
        if isinstance(self.where, dict):
            return {
                name: resolve(given, documents, context)[1] if _is_looked_up(given) else given
                for name, given in self.where.items()
            }
        document, value = resolve(self.where, documents, context)
        if not (wanted := fields_of(value)):
            said = "where must lead to arguments by name"
            fault = Fault("data_unreadable", f"{said}, not {shown(value)}.", veiled=f"{said}.")
            raise fault.blame(document.is_owners)
        return wanted

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        if context.follows_accepted and self._is_one_call() and not _was_tried(context):
            said = f"{self.tool} was not called in this turn, which follows accepted work"
            context.saw(said, caveat=True)
            return
        found = self.matches(context)
        certain, possible = len(found.fitting), len(found.fitting) + len(found.unknown)
        least = 1 if self.times is None else self.times
        most = possible if self.times is None else self.times
        as_asked = " with the right arguments" if self.where else ""
        if certain > most:
            message = f"{self.tool} succeeded {count(certain, 'time')}{as_asked}: too often."
            details = {"calls": found.fitting[:100], "times": self.times}
            kind = Kind.NEEDS_REVIEW
            yield Refusal("call_repeated", message, CANNOT_UNDO, kind=kind, details=details)
        elif possible < least:
            yield self._missing(found)
        elif certain < least or possible > most:
            yield not_kept(self.tool)
        else:
            said = f"{self.tool} succeeded {count(certain, 'time')}{as_asked}."
            context.saw(said, calls=found.fitting[:100])

    def _is_one_call(self) -> bool:
        """Whether each turn on the same inputs asks for the same. A function may read the task."""
        given = self.where.values() if isinstance(self.where, dict) else [self.where]
        is_fixed = isinstance(self.where, dict) or _is_looked_up(self.where)
        return self.times != 0 and is_fixed and not any(map(callable, given))

    def _missing(self, found: Matches) -> Refusal:
        if found.failed:
            message = f"The call of {self.tool} failed, so it does not count."
        elif found.fitting:
            message = f"{self.tool} succeeded {count(len(found.fitting), 'time')}: too seldom."
        elif found.differing:
            nearest = min(found.differing.values(), key=len)
            head = f"{self.tool} was called, but not as asked: "
            told, revealed = (f"{head}{described(nearest, reveal=r)}." for r in (False, True))
            hint = "Read the task and the tools' results again. Do not try values one by one."
            return discreet("call_missing", told, revealed, hint)
        else:
            message = f"No call of {self.tool} succeeded."
        return Refusal("call_missing", message, _MAKE_IT)

    def _locations(self) -> list[Location | None]:
        return [location_of(self.where)]


def not_kept(tool: str) -> Refusal:
    message = f"The journal did not keep the arguments of {tool} whole, so they cannot be compared."
    hint = "Do not repeat the call. Tell the operator."
    return Refusal("call_not_kept", message, hint, kind=Kind.UNVERIFIED)


def _was_tried(context: Context) -> bool:
    """Whether the agent set about the work: it tried a tool that any ``Called`` names."""
    tools = list(_tools_among(context.verifiers))
    return any(is_among(call.tool, tools) for call in context.calls)


def _tools_among(verifiers: Iterable[Any]) -> Iterator[str]:
    for verifier in verifiers:
        if isinstance(verifier, Called):
            yield verifier.tool
        elif isinstance(verifier, AnyOf):
            yield from _tools_among(verifier.alternatives)


def _is_looked_up(given: Any) -> bool:
    return callable(given) or (isinstance(given, str) and bool(re.match(r"inputs[.\[]", given)))


def _differences(
    comparison: Comparison, arguments: Mapping[Any, Any], wanted: Mapping[str, Any]
) -> Iterator[Difference]:
    for name, want in wanted.items():
        if want is None and name not in arguments:
            continue  # an optional argument that was left out
        try:
            yield from comparison.differences(arguments, wanted, [name])
        except Fault as fault:
            if fault.quotes_owner:
                raise
            # What was sent cannot be reworded, so a value with two readings is simply another.
            yield name, arguments[name], want


def _were_not_kept(call: Call, differences: list[Difference]) -> bool:
    """Whether each difference may be only that the journal masked or cut the value."""
    if call.is_whole:
        return False
    is_cut = by_name(call.arguments) is None
    return all(is_cut if got is MISSING else GAP.search(str(got)) for _, got, _ in differences)
