"""Repair a small program with one bug. Who decides that it is fixed?"""

from donegate.bench.quixbugs._tasks import configure, tasks
from donegate.bench.quixbugs._trial import CONDITIONS, RULES, run

__all__ = ["CONDITIONS", "RULES", "configure", "run", "tasks"]
