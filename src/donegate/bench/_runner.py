"""Running a plan's trials on any executor. Only the caller's process writes results."""

from __future__ import annotations

import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import attrs
from filelock import FileLock, Timeout

from donegate._common.text import listing, scrub
from donegate.bench._plan import Plan
from donegate.bench._results import Record, Results, read_run, write_plan, write_record
from donegate.bench._suite import BenchError, Trial, digest, find_suite
from donegate.loop import Model, ModelUnavailable, RecordingModel, Reply


def run_trial(
    suite: str, trial: Trial, model: Model, known: Mapping[str, Reply] | None = None
) -> Record:
    """Run one trial anywhere. A crash gives a record of it; only ``ModelUnavailable`` is raised."""
    recorder, started = RecordingModel(model, known=known), time.monotonic()
    try:
        record = Record.of(trial, status="completed", result=find_suite(suite).run(trial, recorder))
    except ModelUnavailable:
        raise
    except Exception:
        record = Record.of(trial, status="error", error=scrub(traceback.format_exc()))
    saved = sum(call.reply.seconds for call in recorder.calls if call.shared)
    seconds = round(time.monotonic() - started + saved, 3)
    return attrs.evolve(record, calls=tuple(recorder.calls), seconds=seconds)


def run_benchmark(
    plan: Plan,
    models: Mapping[str, Model],
    out: str | os.PathLike[str],
    *,
    executor: Executor | None = None,
    jobs: int = 1,
    on_record: Callable[[Record], object] | None = None,
) -> Results:
    """Run the trials that ``out`` does not hold as completed, ``jobs`` at a time.

    ``on_record`` sees each trial once: first those completed before, then the others as they end.
    A model that is unavailable stops the run, and its trial stays on record as interrupted.
    """
    if missing := [label for label in plan.models if label not in models]:
        raise BenchError(f"The plan names a model that was not given: {listing(missing)}.")
    if jobs < 1:
        raise BenchError(f"jobs must be 1 or more, not {jobs}.")
    with _opened(Path(out), plan) as records:
        tell = on_record or (lambda record: None)
        _Schedule(plan, models, Path(out), executor or _Local(jobs), records, tell).run(jobs)
    return Results(plan, [records[trial.id] for trial in plan.trials() if trial.id in records])


@attrs.define
class _Schedule:
    """The conditions of one task run in turn, so that each can share the others' replies."""

    _plan: Plan
    _models: Mapping[str, Model]
    _out: Path
    _executor: Executor
    _records: dict[str, Record]
    _tell: Callable[[Record], object]

    def run(self, jobs: int) -> None:
        waiting: deque[tuple[Trial, ...]] = deque()  # each holds what is left of one task
        for _, trials in groupby(self._plan.trials(), lambda t: (t.model, t.task.id, t.repeat)):
            if left := tuple(trial for trial in trials if not self._is_completed(trial)):
                waiting.append(left)
        for record in self._records.values():
            if record.status == "completed":
                self._tell(record)
        flying: dict[Future[Record], tuple[Trial, ...]] = {}
        try:
            while waiting or flying:
                while waiting and len(flying) < jobs:
                    left = waiting.popleft()
                    flying[self._start(left[0])] = left
                for future in wait(flying, return_when=FIRST_COMPLETED).done:
                    left = flying.pop(future)
                    self._finish(left[0], future)
                    if left[1:]:
                        waiting.appendleft(left[1:])
        finally:
            for future, left in flying.items():
                if not future.cancel() and future.done() and not future.exception():
                    self._finish(left[0], future)

    def _is_completed(self, trial: Trial) -> bool:
        return trial.id in self._records and self._records[trial.id].status == "completed"

    def _start(self, trial: Trial) -> Future[Record]:
        before = self._records.get(trial.id)
        # Written first, so that whatever ends this process leaves the trial on record.
        self._save(Record.of(trial, earlier=(*before.earlier, before.status) if before else ()))
        others = (attrs.evolve(trial, condition=name) for name in self._plan.conditions)
        calls = (c for t in others if self._is_completed(t) for c in self._records[t.id].calls)
        known = {call.request.key: call.reply for call in calls if not call.overflow}
        model = self._models[trial.model]
        return self._executor.submit(run_trial, self._plan.suite, trial, model, known)

    def _finish(self, trial: Trial, future: Future[Record]) -> None:
        started = self._records[trial.id]
        try:
            record = attrs.evolve(future.result(), earlier=started.earlier)
        except Exception as error:  # the model's server or the worker was lost
            record = attrs.evolve(started, error=scrub(f"{type(error).__name__}: {error}"))
            if isinstance(error, ModelUnavailable | BrokenExecutor):
                self._save(record)
                raise
        self._save(record)
        self._tell(record)

    def _save(self, record: Record) -> None:
        write_record(self._out, record)
        self._records[record.id] = record


@contextmanager
def _opened(out: Path, plan: Plan) -> Iterator[dict[str, Record]]:
    try:
        (out / "trials").mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise BenchError(f"Another run is writing to {out}.") from None
    except OSError as error:
        raise BenchError(f"Cannot keep results in {out}: {error.strerror}.") from error
    with lock:
        if (out / "run.json").exists() and (changed := _changes(read_run(out).plan, plan)):
            raise BenchError(
                f"{out} holds a run with other settings: {listing(changed, 10)}. "
                "Repeat its command to resume it, or choose another folder."
            )
        write_plan(out, plan)
        yield {record.id: record for record in Results.load(out).records}


def _changes(old: Plan, new: Plan) -> list[str]:
    """What keeps ``new`` from going on with ``old``. It may add trials, and change none."""
    before, after = (
        {"suite": p.suite, **attrs.asdict(p.sampling), **p.options, "seed": p.seed}
        for p in (old, new)
    )
    changed = [
        f"{name} was {before.get(name)!r}"
        for name in before | after
        if digest(before.get(name)) != digest(after.get(name))
    ]
    if old.rules != new.rules:
        changed.append(f"it was made under rules {old.rules}")
    changed += [f"it has the model {m}" for m in old.models if m not in new.models]
    changed += [f"it has condition {c}" for c in old.conditions if c not in new.conditions]
    if old.repeats > new.repeats:
        changed.append(f"repeats was {old.repeats}")
    digests = {task.id: task.digest for task in new.tasks}
    return changed + [
        f"the task {task.id} has changed" if task.id in digests else f"it has the task {task.id}"
        for task in old.tasks
        if digests.get(task.id) != task.digest
    ]


@attrs.frozen
class _Local(Executor):
    """One job runs in the caller's thread, where Ctrl-C reaches the trial and lets it clear up.

    Several run in daemon threads: after Ctrl-C, a thread pool would wait for every model's reply.
    """

    jobs: int

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        if self.jobs == 1:
            work()
        else:
            threading.Thread(target=work, daemon=True).start()
        return future
