"""Counting a benchmark's results, and the effects between its conditions, paired by task."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from donegate.bench.stats import Pair, paired_bootstrap

if TYPE_CHECKING:
    from donegate.bench import Plan, Record, Result, Results

FORMAT = 1
RATES = {  # and the member of a result that each counts
    "false_successes": "is_false_success",
    "correct": "correct",
    "accepted": "accepted",
    "false_refusals": "is_false_refusal",
}
_Z = 1.959963984540054  # 95%, two-sided
_Key = tuple[str, str, int]  # task, condition, repeat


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
    effects = [effect for model in plan.models for effect in _effects(results, model)]
    return head | {"rows": rows, "effects": effects}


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
        for name, value in _scores_of(record.result).items() if record.result else ():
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


def _effects(results: Results, model: str) -> Iterator[dict[str, Any]]:
    """JSON data: treated minus control, for each comparison and yes-or-no outcome.

    They are over assigned trials. One that did not complete is a missing outcome.
    """
    plan, outcomes = results.plan, defaultdict[str, dict[_Key, bool]](dict)
    for record in results.records:
        if record.model == model and record.result:
            for name, value in _yes_or_no(record.result).items():
                outcomes[name][record.task, record.condition, record.repeat] = value
    for comparison, sides in _comparisons(plan).items():
        treated, control = map(list, zip(*sides, strict=True))
        for name, known in outcomes.items():
            pairs = list(_pairs(plan, known, treated, control))
            effect = paired_bootstrap(pairs, seed=plan.seed)
            yield {
                "model": model,
                "comparison": comparison,
                "treated": treated,
                "control": control,
                "outcome": name,
                "tasks": effect.tasks,
                "missing": sum([*pair.treated, *pair.control].count(None) for pair in pairs),
                "bounds": list(effect.bounds),
                "interval": list(effect.interval),
                "includes_zero": effect.includes_zero,
            }


def _scores_of(result: Result) -> dict[str, bool | float]:
    """The truth values and finite numbers in ``details["scores"]``."""
    scores = result.details.get("scores")
    return {
        name: value
        for name, value in (scores.items() if isinstance(scores, dict) else ())
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    }


def _yes_or_no(result: Result) -> dict[str, bool]:
    own = {"false_successes": result.is_false_success, "correct": result.correct}
    scores = _scores_of(result).items()
    return own | {name: value for name, value in scores if type(value) is bool and name not in own}


def _comparisons(plan: Plan) -> dict[str, list[tuple[str, str]]]:
    """The suite's own, as far as their conditions ran; else each condition against the last."""
    ran = {
        name: [pair for pair in pairs if set(pair) <= set(plan.conditions)]
        for name, pairs in plan.comparisons.items()
    }
    neighbours = {f"{b} - {a}": [(b, a)] for a, b in pairwise(plan.conditions)}
    return {name: pairs for name, pairs in ran.items() if pairs} or neighbours


def _pairs(
    plan: Plan, known: Mapping[_Key, bool], treated: Sequence[str], control: Sequence[str]
) -> Iterator[Pair]:
    def side(task: str, conditions: Sequence[str]) -> list[bool | None]:
        return [known.get((task, name, n)) for name in conditions for n in range(plan.repeats)]

    for task in plan.tasks:
        yield Pair(side(task.id, treated), side(task.id, control), stratum=task.stratum)
