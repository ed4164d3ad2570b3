"""Verifiers that do as they are told, for testing the code around a gate."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal


class Stub:
    """Gives each result in turn, then repeats the last: a refusal, None to pass, or an exception.

    ``answers`` lists what it was asked to judge.
    """

    def __init__(self, *results: Refusal | Exception | None, name: str | None = None) -> None:
        self.name = name
        self.answers: list[Any] = []
        self._results = results or (None,)

    def verify(self, context: Context) -> Iterator[Refusal]:
        result = self._results[min(len(self.answers), len(self._results) - 1)]
        self.answers.append(context.answer)
        if isinstance(result, Exception):
            raise result
        if result is not None:
            yield result


def passing() -> Stub:
    """A verifier that accepts everything."""
    return Stub()


def refusing(code: str = "stub", *, kind: str = Kind.FIXABLE, times: int | None = None) -> Stub:
    """A verifier that refuses: always, or so many ``times`` before it passes."""
    refusal = Refusal(code, f"A stub refused with {code}.", kind=kind)
    return Stub(refusal) if times is None else Stub(*[refusal] * times, None)


def crashing(error: Exception | None = None) -> Stub:
    """A verifier that raises."""
    return Stub(error or RuntimeError("a stub crashed"))
