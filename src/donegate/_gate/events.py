"""Everything that can happen in a run. The journal stores these; the state is their fold."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeAlias, TypeVar, dataclass_transform, get_args

import attrs

from donegate._common.serial import Payload
from donegate._files.ignore import Rules
from donegate._gate.verdict import Observation, Verdict

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True)
def _record(kind: type[_T]) -> type[_T]:
    """An attrs class with only a constructor: each method more is paid for at every import."""
    return attrs.define(kind, slots=False, eq=False, repr=False, on_setattr=attrs.setters.NO_OP)


@attrs.frozen
class Event:
    """What ``on_event`` receives: one line of the journal, less its version and hashes."""

    seq: int
    time: float
    type: str
    data: dict[str, Any]
    run_id: str = ""

    @property
    def duration(self) -> float | None:
        """The seconds that a check or a claim took, if this event holds a verdict."""
        seconds: float | None = self.data.get("verdict", {}).get("duration")
        return seconds


@attrs.frozen
class Call:
    """A tool call that has ended. ``arguments`` and ``result`` are JSON data.

    ``is_whole`` is false if a part of them is missing: after a resume, what the journal masked or
    cut short. ``step`` names the step that was open when it ended.
    """

    tool: str
    arguments: Any
    result: Any
    ok: bool
    is_whole: bool = True
    step: str = ""


@_record
class Begun:
    """The run's contract, inputs and baseline."""

    donegate: str
    steps: list[dict[str, Any]]
    inputs: Payload
    workspace: str | None
    store: str | None
    rules: Rules
    tree: dict[str, str]
    workflow: dict[str, Any] = attrs.Factory(dict)
    ignore: list[list[str]] = attrs.Factory(list)
    protects: list[list[str]] = attrs.Factory(list)
    remote: dict[str, Any] | None = None  # how the workspace is reached, if it is elsewhere
    task: str = ""
    expects_change: bool = False  # whether a claim with no change at all is unfinished work
    follows_accepted: bool = False  # whether its conversation has accepted work behind it
    secret_files: list[str] = attrs.Factory(list)  # so that no scan is needed to mask their values


@_record
class Tasked:
    """All that the agent has been asked by now."""

    task: str


@attrs.frozen(slots=False, eq=False, repr=False)
class Opened:
    """A step took its baseline. ``tree`` is its difference from the run's.

    ``planned`` names the verifiers whose baselines were made from the plan.
    """

    step: int
    tree: dict[str, str]
    baselines: dict[str, Any]
    errors: dict[str, str]
    notes: list[str]
    outputs: dict[str, str]
    planned: list[str] = attrs.Factory(list)


@_record
class Ran:
    """A verifier ran its commands on the content with this digest."""

    verifier: str
    digest: str
    passed: bool
    notes: list[str]
    reads: dict[str, str]
    seen: tuple[Observation, ...] = ()
    not_checked: tuple[Observation, ...] = ()
    data: Any = None


@_record
class Wrote:
    """Checks wrote these files."""

    outputs: dict[str, str]


@_record
class Checked:
    verdict: Verdict
    digest: str


@_record
class Claimed:
    """Recorded before the claim is judged, so that a crash does not make it free."""

    answer: Payload
    call: str = "claim_done"


@_record
class Judged:
    """The verdict on a claim, with two fingerprints if it needs a person's approval.

    ``answer`` is the answer's; ``review`` is that of all that the person is asked to approve.
    ``edited`` files differ from the baseline, and ``edits`` has the entries of the first of them.
    """

    verdict: Verdict
    digest: str
    answer: str = ""
    review: str = ""
    edits: dict[str, str] = attrs.Factory(dict)
    edited: int = 0


@_record
class Reviewed:
    by: str
    verdict: Verdict


@_record
class GaveUp:
    reason: str
    verdict: Verdict


@_record
class Reopened:
    """A new budget, on the same baseline; and new inputs, if there are any.

    ``spent`` claims of it are gone already, if the run passes to a conversation in mid-turn.
    """

    inputs: Payload | None = None
    spent: int = 0
    is_other_agent: bool = False


@attrs.frozen
class Restored:
    """Files that were put back, and the folder that holds what they replaced.

    ``left`` are secret files that stay changed, since their originals are never stored.
    """

    paths: tuple[str, ...]
    backup: Path | None
    left: tuple[str, ...] = ()


@_record
class Planned:
    """The plan, frozen."""

    values: dict[str, Any]
    digest: str


@_record
class Amended:
    """The whole plan after a change, and the steps that must be done again for it."""

    values: dict[str, Any]
    digest: str
    changed: list[str]
    reason: str
    reopened: list[str]


@_record
class Restarted:
    """Back to the first step, with the baseline and what is left of the budget.

    ``rolled_back`` says that the ``Restored`` just before it is part of it.
    """

    reason: str
    rolled_back: bool = False


@_record
class Declined:
    """An amendment, restart or resumption that was refused, and changed nothing."""

    call: str
    verdict: Verdict


@_record
class ToolCalled:
    """``allowed`` is what the step's rule says; ``blocked`` whether the call was stopped."""

    step: str
    tool: str
    arguments: Any
    allowed: bool
    blocked: bool
    why: str = ""


@_record
class ToolReturned:
    """A call succeeded. Unless it ``is_whole``, its arguments or result were masked or cut."""

    step: str
    tool: str
    arguments: Any
    result: Any
    is_whole: bool
    id: str = ""
    call: Call | None = attrs.field(default=None, init=False)  # all of it, in its own process


@_record
class ToolFailed:
    """A call raised, or returned an error as its ``result``."""

    step: str
    tool: str
    error: str
    arguments: Any = None
    result: Any = None
    is_whole: bool = False
    id: str = ""
    call: Call | None = attrs.field(default=None, init=False)


@_record
class TimedOut:
    verdict: Verdict


@_record
class Resumed:
    """The run goes on after a timeout."""


Record: TypeAlias = (
    Begun
    | Tasked
    | Opened
    | Ran
    | Wrote
    | Checked
    | Claimed
    | Judged
    | Reviewed
    | GaveUp
    | Reopened
    | Restored
    | Planned
    | Amended
    | Restarted
    | Declined
    | ToolCalled
    | ToolReturned
    | ToolFailed
    | TimedOut
    | Resumed
)
NAMES: dict[type, str] = {
    kind: "".join(f"_{c.lower()}" if c.isupper() else c for c in kind.__name__)[1:]
    for kind in get_args(Record)
}
TYPES = {name: kind for kind, name in NAMES.items()}
