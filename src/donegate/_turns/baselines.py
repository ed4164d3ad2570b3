"""The ways in which a shared run gets another baseline, which is to begin another run."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, count, listing
from donegate._files.temporary import temporary_folder
from donegate._files.tree import file_digest
from donegate._gate import hosting
from donegate._gate.gate import Gate
from donegate._gate.hosting import state_of
from donegate._gate.verdict import Outcome
from donegate._turns.merge import Contents, Merger
from donegate._turns.pruning import prune_daily
from donegate._turns.records import Stage
from donegate._turns.run_files import about_the_start, baseline, failures
from donegate._turns.shared_run import SharedRun
from donegate._turns.store import Config, home

_JOINED = "Others' work joined the baseline"
_STAYS = "The last baseline stays in force."


def begin(shared: SharedRun, config: Config, **options: Any) -> None:
    """Start afresh: the files as they are count as nobody's work."""
    record = shared.record
    shared.history.record.clear()
    shared.history.look(is_agents_turn=False, pending=())
    _start(shared, config, **options)
    record.pending, record.unaccepted, record.agents_config, record.rejection = [], {}, {}, ""
    record.revision = record.judged_revision = record.revision + 1
    shared.store.make_current(record.run)


def renew(shared: SharedRun, *, continued: bool = True) -> None:
    """Accepted work is the next baseline. If there is none to be had, the old one goes on."""
    accepted, run = shared.gate, shared.record.run
    shared.accept()
    with shared.or_else(_STAYS):
        _start(shared, _config(shared), inputs=state_of(accepted).inputs.value, continued=continued)
        if shared.anyone_may_have_worked and not hosting.is_as_judged(
            accepted
        ):  # an agent was quicker
            shared.gate, shared.record.run, shared.record.snapshot = accepted, run, None
            shared.make_current()


def retake(shared: SharedRun) -> None:
    """No agent's work waits, so the files as they are become the baseline."""
    with shared.or_else(_STAYS):
        _start(shared, _config(shared), **_carried(shared))
        shared.record.pending, shared.record.judged_revision = [], shared.record.revision
        tell_of_the_start(shared)


def move(shared: SharedRun, taken: Collection[str] = ()) -> bool:
    """Add other people's commits to the baseline, and the ``taken`` files as they are."""
    gate, record, history = shared.gate, shared.record, shared.history
    with shared.or_else("The baseline could not follow, so all changes count as the agent's."):
        if state_of(gate).begun.remote and not taken:
            return False  # the commits here are not those of the workspace
        merger = Merger(shared)
        commits, changes = history.joined(merger.is_test)
        if (files := merger.moved(changes, taken)) is None:
            return False
        if is_midway(gate):
            raise DoneGateError("A workflow's finished steps rest on it.")
        notes = joined(gate)
        if names := [f"{commit.id[:7]} {clip(commit.subject, 50)}" for commit in commits]:
            notes.append(f"{_JOINED}, {count(len(names), 'commit')}: {listing(names)}.")
        back = record.before_merge or {"run": record.run, "head": history.record.get("head", "")}
        config = _config(shared) if taken else shared.store.config(record.run)
        _start(shared, config, files=files, notes=notes, **_carried(shared))
        if commits and history.is_midway and not taken:
            record.before_merge = {"commit": commits[-1].id} | back
        hosting.hand_over(shared.gate, hosting.claims_spent(gate))
        tell_of_the_start(shared)
        return True
    return False


def undo_aborted_merge(shared: SharedRun) -> bool:
    """What a merge or rebase brought in leaves the baseline again, if it was never finished."""
    record, history, gate = shared.record, shared.history, shared.gate
    if not (back := record.before_merge) or history.is_midway:
        return False
    record.before_merge = None
    with shared.or_else("The baseline still holds the aborted merge."):
        if history.lacks(back["commit"]):
            shared.gate, record.run = shared.store.resume(back["run"]), back["run"]
            history.record["head"] = back["head"]
            shared.take_snapshot()
            shared.gate.set_task(gate.task)
            hosting.hand_over(shared.gate, hosting.claims_spent(gate))
            shared.make_current()
            return True
    return False


def follow_head(shared: SharedRun) -> None:
    """The baseline stands on the commit that is checked out. Keep what git does not have."""
    gate, history, start = shared.gate, shared.history, baseline(shared.gate)
    history.take_baseline()
    with suppress(DoneGateError):
        paths = history.uncommitted() if history.head and not state_of(gate).begun.remote else start
        hosting.run_of(gate).keep({path: start[path] for path in paths if path in start})


def is_midway(gate: Gate) -> bool:
    """Whether a workflow has finished some of its steps, which rest on this baseline."""
    return bool(gate.status().finished) and gate.outcome is not Outcome.ACCEPTED


def joined(gate: Gate) -> list[str]:
    """The run's notes on other people's commits."""
    return [note for note in state_of(gate).stages[0].opened.notes if note.startswith(_JOINED)]


def tell_of_the_start(shared: SharedRun) -> None:
    for note in about_the_start(shared.gate):
        if not note.startswith(_JOINED):  # the receipt has those
            shared.tell(note)


def _carried(shared: SharedRun) -> dict[str, Any]:
    """What a run on a moved baseline takes over. A task ends with its acceptance."""
    state = state_of(shared.gate)
    is_done = state.outcome is Outcome.ACCEPTED and not shared.record.pending
    return {
        "inputs": state.inputs.value,
        "task": "" if is_done else state.task,
        "expects_change": state.begun.expects_change and not is_done,
    }


def _config(shared: SharedRun) -> Config:
    """The config on disk, unless an agent has edited it: work does not choose its own rules."""
    record, store = shared.record, shared.store
    edits = {path: file_digest(shared.root / path) for path in store.edited_config(record.run)}
    pending = {path: record.unaccepted.get(path, "")[1:] for path in record.pending}
    if edits and not edits.items() & {*record.agents_config.items(), *pending.items()}:
        with shared.or_else("The last config stays in force."):
            return store.load()
    return store.config(record.run)


def _start(
    shared: SharedRun, config: Config, *, files: Contents | None = None, **options: Any
) -> None:
    """Go on with a new run, whose baseline is the workspace with ``files`` replaced."""
    store, record = shared.store, shared.record
    run = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex()
    prune_daily(home())
    with store.lock("lock"):  # pruning leaves a folder alone once it sees this file
        store.write(f"{run}.json", text=config.text, sources=dict(config.sources))
    try:
        gate = _begin(shared, config, store.folder / f"{run}.jsonl", files=files, **options)
        if files and (new := failures(gate) - failures(shared.gate)):
            _rule_out_the_copy(shared, new, config, options)
    except BaseException:
        store.remove(f"{run}.jsonl")
        store.remove(f"{run}.json")
        raise
    shared.gate = gate
    follow_head(shared)
    record.run, record.stage = run, Stage.IN_USE if files else Stage.UNUSED
    record.last_claimant, record.before_merge, record.receipt = "", None, ""
    shared.take_snapshot()
    if not files and shared.work():  # edited since the baseline was taken
        record.snapshot = None


def _begin(shared: SharedRun, config: Config, journal: Path, **options: Any) -> Gate:
    contract, root = config.contract, config.workspace
    with warnings.catch_warnings():  # the person gets the baseline's notes as notices
        warnings.filterwarnings("ignore", "donegate: ")
        return hosting.begin(contract, root, journal=journal, timeout=shared.time_left, **options)


def _rule_out_the_copy(
    shared: SharedRun, failed: set[str], config: Config, options: dict[str, Any]
) -> None:
    """A moved baseline is taken in a copy. What fails only there must not count as known."""
    files = Merger(shared).originals(shared.work())
    with temporary_folder() as folder:
        unmoved = _begin(shared, config, folder / "control.jsonl", files=files, **options)
        if lost := sorted(failed & failures(unmoved)):
            raise DoneGateError(f"These tests fail in a copy alone: {listing(lost, 3)}.")
