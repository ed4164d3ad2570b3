"""How much a run takes in. Whatever it takes in is scrubbed, hashed and journalled."""

from __future__ import annotations

from typing import Any

from donegate._common.errors import ContractError
from donegate._common.serial import size_of
from donegate._common.text import clip, scrub
from donegate._gate.verdict import Refusal

LARGEST = 128 << 20  # characters in an answer, in inputs or in a tool's arguments
_LIMIT = f"the limit of {LARGEST >> 20} MiB"
_LONGEST_TASK = 8_000_000  # characters; more than any model reads
_LONGEST_REASON = 4000
_LONGEST_SECRET = 100_000


def too_large(value: Any, what: str) -> Refusal | None:
    if size_of(value) <= LARGEST:
        return None
    hint = "Give only the data that was asked for."
    return Refusal("data_too_large", f"{what} is larger than {_LIMIT}.", hint, verifier="gate")


def require_recordable(inputs: Any) -> None:
    if size_of(inputs) > LARGEST:
        raise ContractError(
            f"The inputs are larger than {_LIMIT} for a journal. Keep the data in a file or a "
            "database, and pass its path or key."
        )


def require_task(task: object) -> None:
    if not isinstance(task, str):
        raise ContractError(f"The task must be text, not {type(task).__name__}")
    if len(task) > _LONGEST_TASK:
        raise ContractError(f"The task is longer than the limit of {_LONGEST_TASK:,} characters.")


def excerpt(text: object, limit: int = _LONGEST_REASON) -> str:
    """Text of any length, scrubbed and cut short."""
    # The first cut saves time. It may split a secret, but only in the part that the second drops.
    return clip(scrub(clip(str(text), limit + 3 * _LONGEST_SECRET)), limit)
