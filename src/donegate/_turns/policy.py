"""Which run a conversation goes on with: one table, for hooks and adapters alike.

They find the last run and say what their host has seen, and decide none of this. Only an
acceptance leads to a new baseline, so "try again" hides nothing.
"""

from __future__ import annotations

from enum import Enum, auto

from donegate._gate.gate import Gate
from donegate._gate.hosting import is_as_judged
from donegate._gate.verdict import Outcome


class Last(Enum):
    """How the last turn left its run."""

    SETTLED = auto()  # accepted, and nobody has worked on since
    OUTDATED = auto()  # accepted, but the files are no longer those
    WAITING = auto()  # for a person
    UNFINISHED = auto()  # open, or over with no acceptance
    AT_WORK = auto()  # not settled, and another conversation may still be using it


class Next(Enum):
    """What the next turn gets."""

    NEW_BASELINE = auto()  # a new run
    SAME_RUN = auto()  # that run as it is: a budget means nothing to it
    NEW_BUDGET = auto()  # that run, with all its claims again
    OWN_BUDGET = auto()  # that baseline, and claims that the other conversation cannot spend


TRANSITIONS = {
    Last.SETTLED: Next.NEW_BASELINE,
    Last.OUTDATED: Next.SAME_RUN,
    Last.WAITING: Next.SAME_RUN,
    Last.UNFINISHED: Next.NEW_BUDGET,
    Last.AT_WORK: Next.OWN_BUDGET,
}
_BY_OUTCOME = {Outcome.ACCEPTED: Last.OUTDATED, Outcome.NEEDS_REVIEW: Last.WAITING}


def next_for(gate: Gate, *, may_have_worked: bool = True, may_be_at_work: bool = False) -> Next:
    """If the agent ``may_have_worked`` after an acceptance, the files must still be as accepted."""
    if gate.outcome is Outcome.ACCEPTED and (not may_have_worked or is_as_judged(gate)):
        last = Last.SETTLED
    elif may_be_at_work:
        last = Last.AT_WORK
    else:
        last = _BY_OUTCOME.get(gate.outcome, Last.UNFINISHED)
    return TRANSITIONS[last]
