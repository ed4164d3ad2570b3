"""The contract: what must hold for one step to be done."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic

import attrs

from donegate._common.arguments import as_flag, as_texts
from donegate._common.errors import ContractError
from donegate._exec.control import Control, twin
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.answer_type import AnswerT
from donegate._gate.events import Event
from donegate._gate.gate import Gate
from donegate._gate.starting import begin_run, resume_run
from donegate._gate.step import Step, read_verifiers
from donegate._gate.verifier import Verifier

if TYPE_CHECKING:
    from donegate._data.answers import AnswerType
    from donegate._remote.address import Remote

_Path = str | os.PathLike[str]


class Contract(Generic[AnswerT]):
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
        workspace: _Path | Remote | None = None,
        *,
        task: str = "",
        inputs: Any = None,
        journal: _Path | None = None,
        on_event: Callable[[Event], object] | None = None,
        fresh: bool = False,
        continued: bool = False,
    ) -> Gate[AnswerT]:
        """Start a run and take its baseline. Call this before the agent works.

        ``task`` is what the agent was asked. Without ``journal``, the path of a new file, the run
        lives in memory. A green test run on the same content serves as the baseline, unless
        ``fresh``. If this run is ``continued`` from an accepted one in the same conversation, so
        does a test run with failures, and the agent need not change anything.
        """
        control = Control.for_call()
        run = begin_run(
            self.steps,
            self._options(),
            workspace,
            control=control,
            task=task,
            inputs=inputs,
            journal_path=journal,
            on_event=on_event,
            fresh=fresh,
            continued=continued,
            expects_change=not continued,
            follows_accepted=continued,
        )
        run.log.wait_for_observer(control)
        return Gate(run)

    def resume(
        self,
        journal: _Path,
        *,
        inputs: Any = None,
        on_event: Callable[[Event], object] | None = None,
        workspace: Remote | None = None,
    ) -> Gate[AnswerT]:
        """Go on with a journal's run: the same baseline, evidence and budget.

        ``inputs`` are needed only if they were objects that a journal cannot hold, and
        ``workspace`` only if it is a ``Remote`` with a function, or is now reached another way.
        """
        run = resume_run(self.steps, self._options(), journal, inputs, on_event, workspace)
        gate: Gate[AnswerT] = Gate(run)
        gate._recover()
        return gate

    abegin = twin(begin)
    aresume = twin(resume)


@attrs.frozen(init=False)
class StepContract(Step, Contract[AnswerT]):
    """Verifiers that must all pass. Immutable, so one contract serves many runs and threads.

    ``max_claims`` is how many claims may be refused before the run ends. ``ignore`` names files
    whose changes do not matter, such as reports and logs. ``answer`` is an attrs class, a
    dataclass, a TypedDict or a pydantic model, as which verifiers and the host get the answer.

    ``instructions`` tell the model what to do; ``{key}`` stands for a value of the plan.
    ``preconditions`` are verifiers that must pass for the step to open. ``allowed_tools`` are
    names or patterns such as ``read_*``, and None allows any; without ``block_tools`` other calls
    are only recorded. ``uses`` names the plan's keys that the step reads, and None means all.
    ``succeeded`` gives, for a tool whose errors do not look like errors, a function that tells from
    a result whether the call succeeded.
    """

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
        answer: type[AnswerT] | None = None,
        succeeded: Mapping[str, Callable[[Any], object]] | None = None,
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
        succeeded = succeeded or {}
        if not (isinstance(succeeded, Mapping) and all(map(callable, succeeded.values()))):
            raise ContractError(f"succeeded maps tools' names to functions, not {succeeded!r}")
        named, before = read_verifiers(verifiers), read_verifiers(preconditions)
        if not named and answer is None:
            raise ContractError(
                f"The contract {name!r} is empty: with no verifiers, nothing is checked"
            )
        self.__attrs_init__(
            verifiers=tuple(each.verifier for each in named.values()),
            name=name,
            max_claims=max_claims,
            ignore=as_patterns(ignore, "ignore"),
            instructions=instructions,
            preconditions=tuple(each.verifier for each in before.values()),
            allowed_tools=_names(allowed_tools, "allowed_tools"),
            block_tools=as_flag(block_tools, "block_tools"),
            uses=_names(uses, "uses"),
            answer=answer,
            succeeded=dict(succeeded),
            answer_type=None if answer is None else _answer_type(answer),
            members=MappingProxyType(named),
            before=MappingProxyType(before),
            held=MappingProxyType({}),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(StepContract, **self._arguments()), ()

    @property
    def steps(self) -> tuple[StepContract, ...]:
        return (self,)

    def _arguments(self) -> dict[str, Any]:
        fields = attrs.fields(StepContract)
        return {f.name: getattr(self, f.name) for f in fields if not f.name.startswith("_")}


def _names(given: str | Iterable[str] | None, what: str) -> tuple[str, ...] | None:
    return None if given is None else as_texts(given, what)


def _answer_type(kind: type) -> AnswerType:
    from donegate._data.answers import AnswerType  # slow to import

    return AnswerType(kind)
