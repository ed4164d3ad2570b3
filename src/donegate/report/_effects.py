"""Effects between a benchmark's conditions, paired by task."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from donegate.bench.stats import Pair, paired_bootstrap

if TYPE_CHECKING:
    from donegate.bench import Plan, Result, Results

_Key = tuple[str, str, int]  # task, condition, repeat


def effects(results: Results) -> list[dict[str, Any]]:
    """JSON data: treated minus control, for each model, comparison and yes-or-no outcome.

    They are over assigned trials. One that did not complete is a missing outcome.
    """
    plan, found = results.plan, []
    for model in plan.models:
        outcomes: dict[str, dict[_Key, bool]] = {}
        for record in results.records:
            if record.model == model and record.result:
                for name, value in _outcomes(record.result).items():
                    key = record.task, record.condition, record.repeat
                    outcomes.setdefault(name, {})[key] = value
        for comparison, sides in _comparisons(plan).items():
            treated, control = (list(side) for side in zip(*sides, strict=True))
            for name, known in outcomes.items():
                pairs = list(_pairs(plan, known, treated, control))
                effect = paired_bootstrap(pairs, seed=plan.seed)
                found.append(
                    {
                        "model": model,
                        "comparison": comparison,
                        "treated": treated,
                        "control": control,
                        "outcome": name,
                        "tasks": effect.tasks,
                        "missing": sum([*p.treated, *p.control].count(None) for p in pairs),
                        "bounds": list(effect.bounds),
                        "interval": list(effect.interval),
                        "includes_zero": effect.includes_zero,
                    }
                )
    return found


def scores_of(result: Result) -> dict[str, bool | float]:
    """The truth values and finite numbers in ``details["scores"]``."""
    scores = result.details.get("scores")
    return {
        name: value
        for name, value in (scores.items() if isinstance(scores, dict) else ())
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    }


def _outcomes(result: Result) -> dict[str, bool]:
    own = {"false_successes": result.is_false_success, "correct": result.correct}
    scores = scores_of(result).items()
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
