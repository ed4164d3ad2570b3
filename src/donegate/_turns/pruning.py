"""Deleting old run state. The rule is in ``docs/cli.md``."""

from __future__ import annotations

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._files.store import Store
from donegate._files.stored_trees import named_in
from donegate._gate.hosting import recorded
from donegate._gate.journal import STORE
from donegate._gate.verdict import Outcome
from donegate._turns.index import Index
from donegate._turns.store import CURRENT, UNDER_WAY

KEPT_DAYS = 30
_DAY = 24 * 3600


def prune_daily(home: Path) -> None:
    """Prune every project, at most once a day. State that cannot be read is left alone."""
    stamp = home / "pruned"
    if not home.is_dir() or (stamp.exists() and not _is_old(stamp, 1)):
        return
    stamp.touch()
    for current in home.glob(f"*/{CURRENT}"):
        with suppress(OSError, DoneGateError, KeyError), Index(current.parent).lock("lock", 0):
            _prune(current.parent)


def _prune(folder: Path) -> None:
    needed = _needed_runs(folder)
    for config in folder.glob("*.json"):
        journal = config.with_suffix(".jsonl")
        if config.stem not in needed and _is_old(journal if journal.exists() else config):
            for suffix in (".jsonl", ".jsonl.lock", ".html", ".json"):  # `view` writes the page
                config.with_suffix(suffix).unlink(missing_ok=True)
    # A run that is taking its baseline has no journal yet to say which files it keeps.
    if all(config.with_suffix(".jsonl").exists() for config in folder.glob("*.json")):
        _prune_store(folder)


def _needed_runs(folder: Path) -> set[str | None]:
    """The runs that may yet go on. Forgets old sessions, and a record that holds no work."""
    for path in filter(_is_old, folder.glob("sessions/*")):
        path.unlink()
    index = Index[str](folder)
    current, under_way = index.read(CURRENT)["run"], index.run_under(UNDER_WAY)
    journal = folder / f"{current}.jsonl"
    if journal.exists() and not (
        _is_old(journal) and recorded(journal).outcome is Outcome.ACCEPTED
    ):
        return {current, under_way}
    if under_way == current and _is_old(folder / UNDER_WAY):
        index.remove(UNDER_WAY)
    return {under_way} - {current}


def _prune_store(folder: Path) -> None:
    """Kept files and backups go with the last journal that names them."""
    texts = [journal.read_text(errors="replace") for journal in folder.glob("*.jsonl")]
    named = named_in(Store(folder / STORE), texts)
    named.update(*(re.findall(r"donegate-[a-z]+-\w+", text) for text in texts))
    patterns = ("objects/*", "replaced/*", "bytecode/*", "scan-*", "test-runs/*")
    for path in [path for pattern in patterns for path in (folder / STORE).glob(pattern)]:
        if path.name not in named and _is_old(path):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _is_old(path: Path, days: int = KEPT_DAYS) -> bool:
    return path.lstat().st_mtime < time.time() - days * _DAY
