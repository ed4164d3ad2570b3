"""A results folder: the plan in ``run.json``, and one file for each trial that has started."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs

from donegate._common.serial import converter
from donegate._files import state_files
from donegate._version import __version__
from donegate.bench._plan import Plan
from donegate.bench._suite import BenchError, Result, Trial
from donegate.loop import Call

FORMAT = 1
_T = TypeVar("_T")


@attrs.frozen(kw_only=True)
class Record:
    """One trial. Only a completed one has a result; ``earlier`` says how other attempts ended.

    ``seconds`` includes what shared replies first took, so that conditions can be compared.
    """

    id: str
    model: str
    task: str
    stratum: str
    condition: str
    repeat: int
    seed: int
    task_digest: str
    status: Literal["completed", "interrupted", "error"] = "interrupted"
    error: str = ""
    earlier: tuple[str, ...] = ()
    result: Result | None = None
    calls: tuple[Call, ...] = ()
    seconds: float = 0.0

    @classmethod
    def of(cls, trial: Trial, **fields: Any) -> Record:
        return cls(
            id=trial.id,
            model=trial.model,
            task=trial.task.id,
            stratum=trial.task.stratum,
            condition=trial.condition,
            repeat=trial.repeat,
            seed=trial.sampling.seed,
            task_digest=trial.task.digest,
            **fields,
        )

    @property
    def turns(self) -> int:
        return sum(not call.overflow for call in self.calls)

    @property
    def tokens(self) -> int:
        return sum(call.reply.tokens for call in self.calls)


@attrs.frozen
class Results:
    """A plan, and the records of its trials that have started, in the plan's order."""

    plan: Plan
    records: list[Record]

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Results:
        plan = read_run(Path(folder)).plan
        records = (read_record(Path(folder), trial) for trial in plan.trials())
        return cls(plan, [record for record in records if record])


@attrs.frozen
class SavedRun:
    """``hashes`` are the tasks' digests as they were when the run was planned."""

    donegate: str
    plan: Plan
    hashes: dict[str, str]


def read_record(folder: Path, trial: Trial) -> Record | None:
    path = _path(folder, trial.id)
    return _read(path, Record) if path.exists() else None


def read_run(folder: Path) -> SavedRun:
    if not (folder / "run.json").is_file():
        raise BenchError(f"{folder} holds no benchmark results: it has no run.json.")
    return _read(folder / "run.json", SavedRun)


def write_plan(folder: Path, plan: Plan) -> None:
    hashes = {task.id: task.digest for task in plan.tasks}
    _write(folder / "run.json", SavedRun(__version__, plan, hashes))


def write_record(folder: Path, record: Record) -> None:
    _write(_path(folder, record.id), record)


def _path(folder: Path, trial: str) -> Path:
    return folder / "trials" / f"{trial}.json"


def _write(path: Path, record: Any) -> None:
    """All or nothing, so that a run killed at any moment leaves whole files."""
    text = json.dumps({"format": FORMAT, **converter().unstructure(record)}) + "\n"
    try:
        state_files.replace(path, text.encode())
    except OSError as error:
        raise BenchError(f"Cannot write {path}: {error.strerror}.") from error


def _read(path: Path, kind: type[_T]) -> _T:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] <= FORMAT:
            return converter().structure(data, kind)
    except Exception as error:
        raise BenchError(f"{path} is damaged, or is not donegate's: {error!r}") from error
    raise BenchError(
        f"{path} has format {data['format']}, and this donegate reads up to {FORMAT}. Upgrade it."
    )
