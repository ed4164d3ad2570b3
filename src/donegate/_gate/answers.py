"""A run's answers as verifiers and the host get them: built as their step's ``answer=`` type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from donegate._common.errors import ContractError
from donegate._exec.control import Control, OutOfTime
from donegate._gate.members import Members
from donegate._gate.verdict import Refusal
from donegate._gate.verifier import verifier

if TYPE_CHECKING:
    from donegate._gate.step import Step


def build(step: Step, given: Any, control: Control) -> tuple[Any, dict[str, Members] | None]:
    """The typed answer; or the given one, with what judges it ``instead``."""
    kind = step._answer_type
    if kind is None:
        return given, None
    try:
        built = control.call(lambda: kind.build(given))
    except (Exception, OutOfTime) as error:
        return given, instead(error)
    return (given, instead(built)) if isinstance(built, Refusal) else (built, None)


def instead(trouble: Refusal | BaseException) -> dict[str, Members]:
    """What judges an answer that the step's own verifiers cannot be given."""

    def answer(context: object) -> Refusal:
        if isinstance(trouble, BaseException):
            raise trouble
        return trouble

    return {"answer": Members(verifier(answer), read_only=True)}


class Answers:
    """The events hold each answer as it was given. This holds what was built from the latest."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._built: dict[int, tuple[Any, Any]] = {}

    def keep(self, index: int, recorded: Any, built: Any) -> None:
        self._built[index] = recorded, built

    def of(self, index: int, recorded: Any) -> Any:
        """One that another process judged is built here on first use."""
        kind = self._steps[index]._answer_type
        if kind is None:
            return recorded
        if index not in self._built or self._built[index][0] is not recorded:
            built = kind.build(recorded)
            if isinstance(built, Refusal):
                raise ContractError(f"The recorded answer does not fit answer=: {built.message}")
            self.keep(index, recorded, built)
        return self._built[index][1]
