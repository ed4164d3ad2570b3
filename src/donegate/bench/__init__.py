"""Benchmarks: suites of tasks, run under several conditions and saved trial by trial."""

from donegate.bench._plan import Plan
from donegate.bench._regrade import Difference, Regrade, regrade
from donegate.bench._results import Record, Results
from donegate.bench._runner import run_benchmark
from donegate.bench._suite import BenchError, Result, Suite, Task, Trial

__all__ = [
    "BenchError",
    "Difference",
    "Plan",
    "Record",
    "Regrade",
    "Result",
    "Results",
    "Suite",
    "Task",
    "Trial",
    "regrade",
    "run_benchmark",
]
