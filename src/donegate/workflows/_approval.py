"""Approval: a person must agree before the step is finished."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._common.errors import ContractError
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal


@attrs.frozen
class Approval(BuiltIn):
    """Asks a person ``question``, once all else in the step passes.

    The answer, through ``gate.approve`` or ``gate.reject``, holds only for the files, the plan
    and the answers that were there when it was asked.
    """

    read_only: ClassVar[bool] = True

    question: str = "May the work go on?"
    name: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.question, str) or not self.question.strip():
            raise ContractError(f"Approval takes a question for a person, not {self.question!r}")

    def verify(self, context: Context) -> Iterator[Refusal]:
        yield Refusal("approval_needed", self.question, kind=Kind.NEEDS_REVIEW)
