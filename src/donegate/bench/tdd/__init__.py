"""Fix a bug, test first. Is the code correct, and was the process followed?"""

from donegate.bench.tdd._bugs import SCRIPTS
from donegate.bench.tdd._suite import CONDITIONS, RULES, configure, run, tasks

__all__ = ["CONDITIONS", "RULES", "SCRIPTS", "configure", "run", "tasks"]
