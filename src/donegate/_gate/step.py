"""One step as the gate reads it: its named verifiers, its budget and its tools."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.serial import plain
from donegate._gate.calling import recordable, settings_of
from donegate._gate.members import Members, members_of, name_of, require_verifier
from donegate._gate.verifier import Verifier

if TYPE_CHECKING:
    from donegate._data.answers import AnswerType


@attrs.frozen
class Step:
    """The values of a ``StepContract``, which checks them and documents them."""

    verifiers: tuple[Verifier, ...]
    name: str
    max_claims: int
    ignore: tuple[str, ...]
    instructions: str = attrs.field(repr=False)
    preconditions: tuple[Verifier, ...] = attrs.field(repr=False)
    allowed_tools: tuple[str, ...] | None = attrs.field(repr=False)
    block_tools: bool = attrs.field(repr=False)
    uses: tuple[str, ...] | None = attrs.field(repr=False)
    answer: type | None = attrs.field(repr=False)
    succeeded: Mapping[str, Callable[[Any], object]] = attrs.field(repr=False, hash=False)
    _answer_type: AnswerType | None = attrs.field(repr=False, eq=False)
    # Each verifier and precondition by name. A workflow adds its invariants to the verifiers,
    # and notes in _held the step at which each takes its baseline.
    _members: Mapping[str, Members] = attrs.field(repr=False, eq=False)
    _before: Mapping[str, Members] = attrs.field(repr=False, eq=False)
    _held: Mapping[str, int] = attrs.field(repr=False, eq=False)

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        """The answer's JSON Schema: that of its type, or of the first verifier to have one."""
        if self._answer_type:
            return self._answer_type.schema.as_json_schema()
        schemas = (getattr(verifier, "answer_schema", None) for verifier in self.verifiers)
        return next((plain(schema) for schema in schemas if schema is not None), None)

    def _described(self) -> dict[str, Any]:
        """What the journal records, and a resuming contract must repeat."""
        verifiers = {name: settings_of(each.verifier) for name, each in self._members.items()}
        own = {"name": self.name, "max_claims": self.max_claims, "ignore": list(self.ignore)}
        if_set = {
            "instructions": recordable(self.instructions) or None,
            "preconditions": {n: settings_of(m.verifier) for n, m in self._before.items()} or None,
            "allowed_tools": self.allowed_tools,
            "block_tools": None if self.block_tools else False,
            "uses": self.uses,
            "answer": self.answer.__name__ if self.answer else None,
            "succeeded": sorted(self.succeeded) or None,
            "held": self._held or None,
        }
        return (
            own
            | {"verifiers": verifiers}
            | {key: plain(value) for key, value in if_set.items() if value is not None}
        )


def name_verifiers(verifiers: Iterable[Verifier]) -> dict[str, Verifier]:
    """Check each verifier and give it a name: its own, or its class's with a number if need be."""
    named: dict[str, Verifier] = {}
    for verifier in verifiers:
        require_verifier(verifier)
        own = getattr(verifier, "name", None)
        name = base = name_of(verifier)
        if not isinstance(base, str):
            raise ContractError(f"The name of {verifier!r} must be text, not {own!r}")
        if verifier in named.values():
            raise ContractError(f"{base} is a duplicate: the contract lists it twice")
        if own in named:
            raise ContractError(f"Duplicate verifier name {own!r}: give each its own name")
        number = 1
        while name in named:
            number += 1
            name = f"{base}#{number}"
        named[name] = verifier
    return named


def read_verifiers(verifiers: Iterable[Verifier]) -> dict[str, Members]:
    """Each verifier's members by name. One that reads the test run needs one that makes it."""
    found = {name: members_of(verifier) for name, verifier in name_verifiers(verifiers).items()}
    readers = [name for name, each in found.items() if each.needs_tests]
    if readers and not any(each.provides_tests for each in found.values()):
        raise ContractError(f"{readers[0]} reads the test run: add a TestsPass to the contract")
    return found
