"""HumanReview: a person decides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._common.errors import ContractError
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal


@attrs.frozen
class HumanReview(BuiltIn):
    """Work that no check can judge. ``reason`` tells the reviewer what to look at.

    A claim that passes everything else waits as ``needs_review`` for ``gate.approve`` or
    ``gate.reject``. An approval holds for that answer and those files only.
    """

    read_only: ClassVar[bool] = True

    reason: str
    name: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.reason, str) or not self.reason.strip():
            raise ContractError(f"HumanReview needs a reason for the reviewer, not {self.reason!r}")

    def verify(self, context: Context) -> Iterator[Refusal]:
        hint = "A person decides this once everything else passes."
        yield Refusal("review_required", self.reason, hint, kind=Kind.NEEDS_REVIEW)
