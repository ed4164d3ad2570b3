"""Running commands just as the gate runs them. Only a verifier is given the means to."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from donegate._gate.context import Context
from donegate._gate.contract import StepContract

_T = TypeVar("_T")


def with_context(job: Callable[[Context], _T], begin: Callable[[StepContract], object]) -> _T:
    """The result of ``job``, made the baseline of a contract that ``begin`` starts a run of."""
    results: list[_T] = []
    errors: list[Exception] = []

    class Borrower:
        read_only = True

        def begin(self, context: Context) -> None:
            try:
                results.append(job(context))
            except Exception as error:  # the gate would keep it for a verdict that never comes
                errors.append(error)

        def verify(self, context: Context) -> None:
            return None

    begin(StepContract([Borrower()]))
    if errors:
        raise errors[0]
    return results[0]
