"""The contract: what must hold for one step to be done."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

import attrs

from donegate._engine.events import Event
from donegate._engine.gate import Gate
from donegate._engine.starting import begin_run, resume_run
from donegate._engine.verifier import Verifier
from donegate._exec.control import Control
from donegate._files.patterns import Patterns, as_patterns
from donegate._model.errors import ContractError
from donegate._model.serial import plain
from donegate._model.text import scrub_data
from donegate._verifiers.base import as_flag, as_texts

_Path = str | os.PathLike[str]


class Contract:
    """Starting and resuming runs, for anything that is made of steps."""

    __slots__ = ()

    @property
    def steps(self) -> tuple[StepContract, ...]:
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        """What holds for the whole run. It is recorded, and a resuming contract must repeat it."""
        return {}

    def begin(
        self,
        workspace: _Path | None = None,
        *,
        inputs: Any = None,
        journal: _Path | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Gate:
        """Start a run and take its baseline. Call this before the agent works.

        Without ``journal``, the path of a new file, the run lives in memory.
        """
        return Gate(begin_run(self, workspace, inputs, journal, on_event, Control()))

    async def abegin(
        self,
        workspace: _Path | None = None,
        *,
        inputs: Any = None,
        journal: _Path | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Gate:
        """``begin``, without blocking the event loop."""
        control = Control()
        return await control.offload(
            lambda: Gate(begin_run(self, workspace, inputs, journal, on_event, control))
        )

    def resume(
        self,
        journal: _Path,
        *,
        inputs: Any = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Gate:
        """Go on with a journal's run: the same baseline, evidence and budget.

        ``inputs`` are needed only if they were objects that a journal cannot hold.
        """
        gate = Gate(resume_run(self, journal, inputs, on_event))
        gate._recover()
        return gate


@attrs.frozen(init=False)
class StepContract(Contract):
    """Verifiers that must all pass. Immutable, so one contract serves many runs and threads.

    ``max_claims`` is how many claims may be refused before the run ends. ``ignore`` names files
    whose changes do not matter, such as reports and logs.

    ``instructions`` tell the model what to do; ``{key}`` stands for a value of the plan.
    ``preconditions`` are verifiers that must pass for the step to open. ``allowed_tools`` are
    names or patterns such as ``read_*``, and None allows any; without ``block_tools`` other calls
    are only recorded. ``uses`` names the plan's keys that the step reads, and None means all.
    """

    verifiers: tuple[Verifier, ...]
    name: str
    max_claims: int
    ignore: tuple[str, ...]
    instructions: str = attrs.field(repr=False)
    preconditions: tuple[Verifier, ...] = attrs.field(repr=False)
    allowed_tools: tuple[str, ...] | None = attrs.field(repr=False)
    block_tools: bool = attrs.field(repr=False)
    uses: tuple[str, ...] | None = attrs.field(repr=False)
    # Each verifier and precondition by name. A workflow adds its invariants to the verifiers,
    # and notes in _held the step at which each takes its baseline.
    _named: Mapping[str, Verifier] = attrs.field(repr=False, eq=False)
    _before: Mapping[str, Verifier] = attrs.field(repr=False, eq=False)
    _held: Mapping[str, int] = attrs.field(repr=False, eq=False)

    def __init__(
        self,
        verifiers: Iterable[Verifier],
        *,
        name: str = "done",
        max_claims: int = 5,
        ignore: Patterns = (),
        instructions: str = "",
        preconditions: Iterable[Verifier] = (),
        allowed_tools: str | Iterable[str] | None = None,
        block_tools: bool = True,
        uses: str | Iterable[str] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ContractError(f"A contract's name must be text, not {name!r}")
        if type(max_claims) is not int or max_claims < 1:
            raise ContractError(f"max_claims must be a whole number from 1 up, not {max_claims!r}")
        if not isinstance(instructions, str):
            raise ContractError(f"instructions must be text, not {instructions!r}")
        for what, given in (("StepContract", verifiers), ("preconditions", preconditions)):
            if isinstance(given, str) or not isinstance(given, Iterable):
                raise ContractError(f"{what} takes a list of verifiers, not {given!r}")
        named, before = name_verifiers(verifiers), name_verifiers(preconditions)
        if not named:
            raise ContractError(
                f"The contract {name!r} is empty: with no verifiers, nothing is checked"
            )
        self.__attrs_init__(
            tuple(named.values()),
            name,
            max_claims,
            as_patterns(ignore, "ignore"),
            instructions,
            tuple(before.values()),
            None if allowed_tools is None else as_texts(allowed_tools, "allowed_tools"),
            as_flag(block_tools, "block_tools"),
            None if uses is None else as_texts(uses, "uses"),
            MappingProxyType(named),
            MappingProxyType(before),
            MappingProxyType({}),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(StepContract, **self._arguments()), ()

    @property
    def steps(self) -> tuple[StepContract, ...]:
        return (self,)

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        """The JSON Schema of the step's answer: that of its first verifier to have one."""
        schemas = (getattr(verifier, "answer_schema", None) for verifier in self.verifiers)
        return next((plain(schema) for schema in schemas if schema is not None), None)

    def _arguments(self) -> dict[str, Any]:
        fields = attrs.fields(StepContract)
        return {f.name: getattr(self, f.name) for f in fields if not f.name.startswith("_")}

    def _described(self) -> dict[str, Any]:
        """What the journal records, and a resuming contract must repeat."""
        verifiers = {name: _settings(verifier) for name, verifier in self._named.items()}
        own = {"name": self.name, "max_claims": self.max_claims, "ignore": list(self.ignore)}
        if_set = {
            "instructions": scrub_data(self.instructions) or None,
            "preconditions": {name: _settings(v) for name, v in self._before.items()} or None,
            "allowed_tools": self.allowed_tools,
            "block_tools": None if self.block_tools else False,
            "uses": self.uses,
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
        _check(verifier)
        own = getattr(verifier, "name", None)
        name = base = own or getattr(verifier, "__name__", type(verifier).__name__)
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


def _check(verifier: object) -> None:
    if isinstance(verifier, type):
        raise ContractError(f"{verifier.__name__} is a class: write {verifier.__name__}(...)")
    if not callable(getattr(verifier, "verify", None)):
        advice = "decorate it with @verifier" if callable(verifier) else "it has no verify(context)"
        raise ContractError(
            f"{getattr(verifier, '__name__', verifier)!r} is not a verifier: {advice}"
        )
    for method in ("verify", "begin", "restore", "freeze"):
        if hasattr(verifier, method) and not _takes_context(getattr(verifier, method)):
            raise ContractError(f"{verifier!r}: {method} must take one argument, the context")


def _takes_context(method: Any) -> bool:
    import inspect

    try:
        inspect.signature(method).bind(None)
    except TypeError:
        return False
    except ValueError:  # a built-in with no signature
        return True
    return True


def _settings(verifier: Verifier) -> Any:
    settings = getattr(verifier, "settings", {})
    return scrub_data(plain(settings() if callable(settings) else settings))
