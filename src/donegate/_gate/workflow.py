"""A workflow: contracts that are met one after another, on one gate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

import attrs

from donegate._common.arguments import as_flag, as_seconds
from donegate._common.errors import ContractError
from donegate._common.text import listing
from donegate._gate.contract import Contract, StepContract
from donegate._gate.members import members_of
from donegate._gate.step import name_verifiers
from donegate._gate.verifier import Verifier


@attrs.frozen
class Invariant:
    """A verifier that every step from ``first`` to ``last`` must pass; by default, all steps.

    It takes one baseline, when ``first`` opens, so that no step's changes become the next
    one's starting point.
    """

    verifier: Verifier
    first: str | None = attrs.field(default=None, kw_only=True)
    last: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen(init=False)
class Workflow(Contract):
    """Steps that must be finished in order. Immutable, and accepted wherever a contract is.

    Without ``block_tools``, no step stops a call that it does not allow, and all record it. A run
    in which nothing happens for ``idle_timeout`` seconds stops until ``gate.resume()``.
    """

    _steps: tuple[StepContract, ...]
    name: str
    invariants: tuple[Invariant, ...]
    idle_timeout: float | None

    def __init__(
        self,
        steps: Iterable[StepContract],
        *,
        name: str = "workflow",
        invariants: Iterable[Invariant | Verifier] = (),
        block_tools: bool = True,
        idle_timeout: float | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ContractError(f"A workflow's name must be text, not {name!r}")
        for what, given in (("steps", steps), ("invariants", invariants)):
            if isinstance(given, str) or not isinstance(given, Iterable):
                raise ContractError(f"Workflow takes a list of {what}, not {given!r}")
        own = _own_copies(list(steps), as_flag(block_tools, "block_tools"))
        held = tuple(i if isinstance(i, Invariant) else Invariant(i) for i in invariants)
        _hold(held, own)
        _check_plan(own)
        seconds = None if idle_timeout is None else as_seconds(idle_timeout, "idle_timeout")
        self.__attrs_init__(own, name, held, seconds)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Workflow, self.steps, invariants=self.invariants, **self._options()), ()

    @property
    def steps(self) -> tuple[StepContract, ...]:
        return self._steps

    def _options(self) -> dict[str, Any]:
        return {"name": self.name, "idle_timeout": self.idle_timeout}


def _own_copies(steps: Sequence[StepContract], block_tools: bool) -> tuple[StepContract, ...]:
    """Copies that invariants may be added to. Steps that were given no name get a number."""
    if not steps:
        raise ContractError("The workflow is empty: with no steps, nothing is checked")
    for step in steps:
        if not isinstance(step, StepContract):
            raise ContractError(f"A workflow's steps are StepContracts, and {step!r} is not one")
    numbered = sum(step.name == "done" for step in steps) > 1
    copies: dict[str, StepContract] = {}
    for number, step in enumerate(steps, 1):
        name = f"step {number}" if numbered and step.name == "done" else step.name
        if name in copies:
            raise ContractError(f"Duplicate step name {name!r}: give each step its own")
        changes: dict[str, Any] = {"name": name, "block_tools": block_tools and step.block_tools}
        copies[name] = StepContract(**step._arguments() | changes)
    return tuple(copies.values())


def _hold(invariants: Sequence[Invariant], steps: Sequence[StepContract]) -> None:
    """Add each invariant to the steps that it spans, under a name that no step uses."""
    names = [step.name for step in steps]
    for invariant in invariants:
        ((name, verifier),) = name_verifiers([invariant.verifier]).items()
        for end in (invariant.first, invariant.last):
            if end is not None and end not in names:
                raise ContractError(
                    f"The invariant {name}: {end!r} is none of {listing(names, 20)}"
                )
        first, last = (
            names.index(invariant.first or names[0]),
            names.index(invariant.last or names[-1]),
        )
        if first > last:
            raise ContractError(f"The invariant {name} ends before it starts")
        members = members_of(verifier)
        if members.freeze:
            raise ContractError("A plan belongs to one step, and cannot be an invariant")
        base, number = name, 1
        while any(name in step._members for step in steps):
            number += 1
            name = f"{base}#{number}"
        for step in steps[first : last + 1]:
            object.__setattr__(step, "_members", MappingProxyType({**step._members, name: members}))
            object.__setattr__(step, "_held", MappingProxyType({**step._held, name: first}))


def _check_plan(steps: Sequence[StepContract]) -> None:
    """There is one plan at most, and it comes before whatever needs it."""
    keys: list[str] | None = None
    for step in steps:
        for name, each in (*step._members.items(), *step._before.items()):
            if keys is None and each.needs_plan:
                raise ContractError(f"{name}, in {step.name!r}, needs a Plan in an earlier step")
        if unknown := [key for key in step.uses or () if key not in (keys or ())]:
            raise ContractError(f"{step.name!r} uses {listing(unknown)}, which no earlier plan has")
        for each in step._members.values():
            if each.freeze:
                if keys is not None:
                    raise ContractError(f"{step.name!r} has a second Plan: a workflow has one")
                keys = list(getattr(each.verifier, "answer_schema", {}).get("properties", ()))
