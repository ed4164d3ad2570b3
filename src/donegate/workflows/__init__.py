"""Ready-made workflows, and what others are built from."""

from donegate._gate.workflow import Invariant
from donegate.workflows._approval import Approval
from donegate.workflows._from_plan import FromPlan
from donegate.workflows._plan import Field, Plan
from donegate.workflows._tdd import bugfix, tdd

__all__ = ["Approval", "Field", "FromPlan", "Invariant", "Plan", "bugfix", "tdd"]
