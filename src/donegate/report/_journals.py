"""Metrics over any set of journals: how runs ended, and how well they kept to the process."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from donegate._common.errors import JournalError
from donegate._common.text import scrub
from donegate.report._viewer.recorded import read_journal

_GATE_CALLS = "checked claimed gave_up amended restarted restored resumed declined".split()
_SECOND_CHANCES = ("restarted", "gave_up", "timed_out", "reopened")
_SHARES = {
    "success": "Success",
    "first_pass": "First pass",
    "claimed_unfinished": "Claimed done with the workflow unfinished",
}
_COUNTED = {
    "gate_calls": "Gate calls",
    "work_calls": "Work calls",
    "gate_errors": "Gate calls refused",
    "work_errors": "Work calls blocked or failed",
    "forbidden_calls": "Work calls against a step's rule",
    "restarts": "Restarts",
    "timeouts": "Idle timeouts",
}


def journal_metrics(paths: Sequence[Path]) -> dict[str, Any]:
    """Measure these journals, and those in these folders. Each counts once.

    Raises ``JournalError`` if there is none, or one is damaged: to skip it would bend the rates.
    """
    files = [
        file.resolve()
        for path in paths
        for file in (filter(is_journal, sorted(path.rglob("*.jsonl"))) if path.is_dir() else [path])
    ]
    if not files:
        raise JournalError(f"There is no journal in {', '.join(map(str, paths))}.")
    runs = list(map(_measure, dict.fromkeys(files)))
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return {
        "runs": len(runs),
        "success": columns["outcome"].count("accepted"),
        "first_pass": sum(columns["first_pass"]),
        "claimed_unfinished": sum(columns["claimed_unfinished"]),
        "outcomes": dict(Counter(columns["outcome"]).most_common()),
        **{n: {"total": sum(columns[n]), "median": median(columns[n])} for n in _COUNTED},
        "errors": dict(sum(map(Counter, columns["errors"]), Counter[str]()).most_common()),
        "median_seconds": median(columns["seconds"]),
        "by_run": runs,
    }


def labelled(metrics: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The rows of a table."""
    total = metrics["runs"]
    yield "Runs", str(total)
    for name, label in _SHARES.items():
        yield label, f"{metrics[name]} of {total} ({metrics[name] / total:.0%})"
    yield "Outcomes", ", ".join(f"{name} {n}" for name, n in metrics["outcomes"].items())
    for name, label in _COUNTED.items():
        yield label, f"{metrics[name]['total']} (median {metrics[name]['median']:g})"
    yield "Median time", f"{metrics['median_seconds']:.1f} s"
    yield from ((f"Error: {scrub(code)}", str(n)) for code, n in metrics["errors"].items())


def is_journal(path: Path) -> bool:
    """Whether a file starts as a journal does, whatever state the rest is in."""
    try:
        with open(path, "rb") as file:
            start = file.read(400).removeprefix(b"\xef\xbb\xbf").lstrip()
        fields = json.loads(start.partition(b'"data"')[0].rstrip(b", ") + b"}")
        return bool(fields["type"] == "begun" and fields["seq"] == 0)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _measure(path: Path) -> dict[str, Any]:
    """One journal's figures. ``errors`` counts each code once for every call that got it."""
    recorded = read_journal(path)
    if recorded.damage:
        raise JournalError(f"The journal {path} is damaged: {recorded.damage}.")
    if not (recorded.state and recorded.state.stages):
        raise JournalError(f"The journal {path} holds no baseline: its run never began.")
    events, outcome = recorded.events, recorded.outcome
    types = Counter(event.type for event in events)
    tools = [event.data for event in events if event.type == "tool_called"]
    verdicts = [e.data["verdict"] for e in events if e.type in ("checked", "judged", "declined")]
    refused = list(filter(None, map(_errors_in, verdicts)))
    errors = Counter(code for codes in refused for code in codes)
    work = Counter(tool_blocked=sum(t["blocked"] for t in tools), tool_failed=types["tool_failed"])
    rollbacks = sum(event.data.get("rolled_back", False) for event in events)
    return {
        "journal": str(path),
        "outcome": outcome,
        "first_pass": outcome == "accepted" and not any(types[t] for t in _SECOND_CHANCES),
        "claimed_unfinished": "workflow_unfinished" in errors,
        "seconds": round(events[-1].time - events[0].time, 3),
        "gate_calls": sum(types[name] for name in _GATE_CALLS) - rollbacks,
        "work_calls": max(len(tools), types["tool_returned"] + types["tool_failed"]),
        "gate_errors": len(refused),
        "work_errors": work.total(),
        "forbidden_calls": sum(not tool["allowed"] for tool in tools),
        "restarts": types["restarted"],
        "timeouts": types["timed_out"],
        "errors": dict(errors + work),
    }


def _errors_in(verdict: dict[str, Any]) -> list[str]:
    """Each code once. Having to wait for a person is no error."""
    codes = (one["code"] for one in verdict["refusals"] if one["kind"] != "needs_review")
    return list(dict.fromkeys(codes))
