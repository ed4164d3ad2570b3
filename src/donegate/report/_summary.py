"""Counting a benchmark's results, one row for each model and condition."""

from __future__ import annotations

import math
from collections import Counter
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from donegate.report._effects import effects, scores_of

if TYPE_CHECKING:
    from donegate.bench import Record, Result, Results

FORMAT = 1
RATES = {  # and the member of a result that each counts
    "false_successes": "is_false_success",
    "correct": "correct",
    "accepted": "accepted",
    "false_refusals": "is_false_refusal",
}
_Z = 1.959963984540054  # 95%, two-sided


def wilson(successes: int, trials: int) -> tuple[float, float] | None:
    """The 95% Wilson score interval of a proportion. With no trials there is none."""
    if not 0 <= successes <= trials:
        raise ValueError(f"{successes} successes in {trials} trials is not a proportion")
    if not trials:
        return None
    centre, scale = successes + _Z**2 / 2, trials + _Z**2
    reach = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    low = (centre - reach) / scale if successes else 0.0
    return low, (centre + reach) / scale if successes < trials else 1.0


def summarize(results: Results) -> dict[str, Any]:
    """JSON data. Rates and means are over completed trials: a lost one is nobody's failure."""
    plan = results.plan
    rows = [
        {
            "model": model,
            "condition": condition,
            "description": description,
            "assigned": len(plan.tasks) * plan.repeats,
            **_counts([r for r in results.records if (r.model, r.condition) == (model, condition)]),
        }
        for model in plan.models
        for condition, description in plan.conditions.items()
    ]
    sizes = {"tasks": len(plan.tasks), "repeats": plan.repeats, "rules": plan.rules}
    head = {"format": FORMAT, "suite": plan.suite, **sizes, "options": plan.options}
    return head | {"rows": rows, "effects": effects(results)}


def _counts(records: list[Record]) -> dict[str, Any]:
    completed = [record for record in records if record.result]
    results = [record.result for record in records if record.result]
    statuses = Counter(record.status for record in records)
    return {
        "completed": len(completed),
        "interrupted": statuses["interrupted"],
        "errors": statuses["error"],
        "rerun": sum(bool(record.earlier) for record in records),
        **_outcomes(results),
        **{name: _mean(completed, name) for name in ("turns", "tokens", "seconds")},
        "scores": _scorecard(completed),
        "false_claims": [
            {"trial": record.id, "task": record.task, "why": record.result.why}
            for record in completed
            if record.result and record.result.is_false_success
        ],
    }


def _outcomes(results: list[Result]) -> dict[str, Any]:
    counts = {name: sum(getattr(r, member) for r in results) for name, member in RATES.items()}
    intervals = {name: wilson(number, len(results)) for name, number in counts.items()}
    accepted = counts["accepted"]
    causes = Counter(r.why or "accepted a wrong answer" for r in results if r.is_false_success)
    return counts | {
        "correct_unclaimed": sum(r.correct and not (r.accepted or r.refused) for r in results),
        "wrong_among_accepted": counts["false_successes"] / accepted if accepted else None,
        "intervals": {name: list(pair) if pair else None for name, pair in intervals.items()},
        "why": dict(causes.most_common()),
        "endings": dict(Counter(result.ending for result in results if result.ending)),
    }


def _scorecard(records: list[Record]) -> dict[str, dict[str, Any]]:
    """A truth value is counted; a number, and the time, get their total and median."""
    columns: dict[str, list[bool | float]] = {}
    for record in records:
        for name, value in scores_of(record.result).items() if record.result else ():
            columns.setdefault(name, []).append(value)
    if columns:
        columns.setdefault("seconds", [record.seconds for record in records if record.result])
    return {
        name: {"count": sum(values), "of": len(values)}
        if all(type(value) is bool for value in values)
        else {"total": round(sum(values), 3), "median": round(median(values), 3)}
        for name, values in columns.items()
    }


def _mean(records: list[Record], name: str) -> float | None:
    return round(fmean(getattr(record, name) for record in records), 3) if records else None
