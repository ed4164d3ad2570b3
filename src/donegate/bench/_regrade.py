"""Replaying a saved run without its model, to see whether it comes out the same."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import attrs

from donegate._common.text import clip
from donegate.bench._built_in import require_sandbox
from donegate.bench._results import Record, SavedRun, read_record, read_run
from donegate.bench._runner import run_trial
from donegate.bench._suite import BUILT_IN, BenchError, Result, Trial, find_suite
from donegate.loop import ReplayModel
from donegate.sandbox import Sandbox

_IDENTITY = ("id", "model", "task", "stratum", "condition", "repeat", "seed")


@attrs.frozen
class Difference:
    """``subject`` is a trial's id, or a task's."""

    subject: str
    message: str


@attrs.frozen(kw_only=True)
class Regrade:
    """``replayed`` of the ``assigned`` trials had completed. The others have no outcome."""

    assigned: int
    replayed: int
    differences: tuple[Difference, ...]


def regrade(
    folder: str | os.PathLike[str], *, executor: Executor | None = None, sandbox: bool = True
) -> Regrade:
    """Check the input hashes, and run each completed trial again on its recorded replies.

    Nothing in ``folder`` is changed. This imports the suite that the folder names. Recorded code
    runs isolated unless ``sandbox`` is false, whatever the recorded run did.
    """
    root = Path(folder)
    run = read_run(root)
    plan = run.plan
    rules = getattr(find_suite(plan.suite), "RULES", 1)
    if plan.suite in BUILT_IN and plan.rules != rules:
        raise BenchError(
            f"{root} was made under rules {plan.rules}, and this donegate replays only rules "
            f"{rules}. It can still report and view it."
        )
    options = plan.options | ({"no_sandbox": not sandbox} if "no_sandbox" in plan.options else {})
    if options.get("no_sandbox") is False:
        require_sandbox(Sandbox())
    trials = list(attrs.evolve(plan, options=options).trials())
    saved = ((trial, read_record(root, trial)) for trial in trials)
    pairs = [(t, r) for t, r in saved if r and (r.status == "completed" or r.result)]
    found = (executor.map if executor else map)(partial(_replay, plan.suite), pairs)
    differences = [*_changed_tasks(run), *(d for each in found for d in each)]
    return Regrade(assigned=len(trials), replayed=len(pairs), differences=tuple(differences))


def _changed_tasks(run: SavedRun) -> Iterator[Difference]:
    now = {task.id: task.digest for task in run.plan.tasks}
    for name in now | run.hashes:
        if now.get(name) != run.hashes.get(name):
            yield Difference(name, "the task in run.json does not match its input hash")


def _replay(suite: str, pair: tuple[Trial, Record]) -> list[Difference]:
    return [Difference(pair[0].id, message) for message in _compare(suite, *pair)]


def _compare(suite: str, trial: Trial, record: Record) -> Iterator[str]:
    expected = Record.of(trial)
    if record.task_digest != expected.task_digest:
        yield "the input hash differs: the trial ran on another task than the one in run.json"
    if wrong := [name for name in _IDENTITY if getattr(record, name) != getattr(expected, name)]:
        yield f"the record does not match the plan in its {', '.join(wrong)}"
    if record.status != "completed" or record.result is None:
        yield f"the record is {record.status}, and yet has {'a' if record.result else 'no'} result"
        return
    again = run_trial(suite, trial, ReplayModel(record.calls))
    if again.result is None:
        cause = again.error.strip().splitlines()[-1].removeprefix("donegate.loop._model.")
        yield f"the replay stopped: {clip(cause, 500)}"
        return
    if len(again.calls) != len(record.calls):
        yield f"model calls: recorded {len(record.calls)}, now {len(again.calls)}"
    for name in attrs.fields_dict(Result):
        before, after = getattr(record.result, name), getattr(again.result, name)
        if before != after:
            yield f"{name}: recorded {clip(repr(before), 200)}, now {clip(repr(after), 200)}"
