"""Fix a bug, test first. Is the code correct, and was the process followed?"""

from donegate.bench.tdd._bugs import SCRIPTS
from donegate.bench.tdd._setup import configure, tasks
from donegate.bench.tdd._trial import CONDITIONS, RULES, run

__all__ = ["CONDITIONS", "RULES", "SCRIPTS", "configure", "run", "tasks"]
