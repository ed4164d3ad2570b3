"""Metrics over any set of journals: how runs ended, and how well they kept to the process."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import attrs

from donegate._common.errors import JournalError
from donegate._common.text import scrub
from donegate._gate.verdict import Outcome
from donegate.report._tables import aligned
from donegate.report._viewer.recorded import read_journal

_Path = str | os.PathLike[str]
_GATE_CALLS = "checked claimed gave_up amended restarted restored resumed declined".split()
_SECOND_CHANCES = ("restarted", "gave_up", "timed_out", "reopened")
_COUNTED = {
    "gate_calls": "Gate calls",
    "work_calls": "Work calls",
    "gate_errors": "Gate calls refused",
    "work_errors": "Work calls blocked or failed",
    "forbidden_calls": "Work calls against a step's rule",
    "restarts": "Restarts",
    "timeouts": "Idle timeouts",
}


@attrs.frozen(kw_only=True)
class RunMetrics:
    """One journal's figures. ``errors`` counts each code once for every call that got it."""

    journal: str
    outcome: str
    first_pass: bool
    claimed_unfinished: bool
    seconds: float
    gate_calls: int
    work_calls: int
    gate_errors: int
    work_errors: int
    forbidden_calls: int
    restarts: int
    timeouts: int
    errors: dict[str, int]


@attrs.frozen
class JournalMetrics:
    runs: tuple[RunMetrics, ...]

    def to_dict(self) -> dict[str, Any]:
        """Counts of runs, a total and a median for each kind of call, and every run's own."""
        runs = self.runs
        counted = {name: [getattr(run, name) for run in runs] for name in _COUNTED}
        errors = sum((Counter(run.errors) for run in runs), Counter[str]())
        return {
            "runs": len(runs),
            "success": sum(run.outcome == Outcome.ACCEPTED for run in runs),
            "first_pass": sum(run.first_pass for run in runs),
            "claimed_unfinished": sum(run.claimed_unfinished for run in runs),
            "outcomes": dict(Counter(run.outcome for run in runs).most_common()),
            **{name: {"total": sum(n), "median": median(n)} for name, n in counted.items()},
            "errors": dict(errors.most_common()),
            "median_seconds": median(run.seconds for run in runs),
            "by_run": [attrs.asdict(run) for run in runs],
        }

    def rows(self) -> list[tuple[str, str]]:
        """Labels and values, for any table."""
        data, total = self.to_dict(), len(self.runs)
        shares = {
            "Success": data["success"],
            "First pass": data["first_pass"],
            "Claimed done with the workflow unfinished": data["claimed_unfinished"],
        }
        return [
            ("Runs", str(total)),
            *((label, f"{n} of {total} ({n / total:.0%})") for label, n in shares.items()),
            ("Outcomes", ", ".join(f"{name} {n}" for name, n in data["outcomes"].items())),
            *(
                (label, f"{data[name]['total']} (median {data[name]['median']:g})")
                for name, label in _COUNTED.items()
            ),
            ("Median time", f"{data['median_seconds']:.1f} s"),
            *((f"Error: {scrub(code)}", str(n)) for code, n in data["errors"].items()),
        ]

    def text(self) -> str:
        return "\n".join(aligned(self.rows()))


def journal_metrics(paths: Iterable[_Path]) -> JournalMetrics:
    """Measure these journals, and those in these folders. Each counts once.

    Raises ``JournalError`` if there is none, or one is damaged: to skip it would bend the rates.
    """
    given = [Path(path) for path in paths]
    files = [
        file.resolve()
        for path in given
        for file in (filter(is_journal, sorted(path.rglob("*.jsonl"))) if path.is_dir() else [path])
    ]
    if not files:
        raise JournalError(f"There is no journal in {', '.join(map(str, given)) or 'nothing'}.")
    return JournalMetrics(tuple(map(_measure, dict.fromkeys(files))))


def is_journal(path: _Path) -> bool:
    """Whether a file starts as a journal does, whatever state the rest is in."""
    try:
        with open(path, "rb") as file:
            start = file.read(400).removeprefix(b"\xef\xbb\xbf").lstrip()
        fields = json.loads(start.partition(b'"data"')[0].rstrip(b", ") + b"}")
        return bool(fields["type"] == "begun" and fields["seq"] == 0)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _measure(path: Path) -> RunMetrics:
    recorded = read_journal(path)
    if recorded.damage:
        raise JournalError(f"The journal {path} is damaged: {recorded.damage}.")
    if not (recorded.state and recorded.state.stages):
        raise JournalError(f"The journal {path} holds no baseline: its run never began.")
    events = recorded.events
    types = Counter(event.type for event in events)
    of = {name: [event.data for event in events if event.type == name] for name in types}
    tools = of.get("tool_called", [])
    refused = _refused([*of.get("checked", []), *of.get("judged", []), *of.get("declined", [])])
    errors = Counter(code for codes in refused for code in codes)
    work = Counter(tool_blocked=sum(t["blocked"] for t in tools), tool_failed=types["tool_failed"])
    rollbacks = sum(restart.get("rolled_back", False) for restart in of.get("restarted", []))
    outcome = recorded.state.outcome
    return RunMetrics(
        journal=str(path),
        outcome=outcome.value,
        first_pass=outcome is Outcome.ACCEPTED and not any(types[t] for t in _SECOND_CHANCES),
        claimed_unfinished="workflow_unfinished" in errors,
        seconds=round(events[-1].time - events[0].time, 3),
        gate_calls=sum(types[name] for name in _GATE_CALLS) - rollbacks,
        work_calls=max(len(tools), types["tool_returned"] + types["tool_failed"]),
        gate_errors=len(refused),
        work_errors=work.total(),
        forbidden_calls=sum(not tool["allowed"] for tool in tools),
        restarts=types["restarted"],
        timeouts=types["timed_out"],
        errors=dict(errors + work),
    )


def _refused(calls: Sequence[dict[str, Any]]) -> list[list[str]]:
    """The codes of each refused call. Having to wait for a person is no error."""
    found = (
        dict.fromkeys(r["code"] for r in call["verdict"]["refusals"] if r["kind"] != "needs_review")
        for call in calls
    )
    return [list(codes) for codes in found if codes]
