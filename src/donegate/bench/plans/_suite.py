"""The plans suite's conditions, flags and trials."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from typing import Any

import attrs

from donegate.bench._options import add_flags, options_as
from donegate.bench._suite import BenchError, Result, Task, Trial
from donegate.bench.plans._bank import draw_bank
from donegate.bench.plans._grader import broken_rules
from donegate.bench.plans._task import STRUCTURAL_RULES, PlanTask
from donegate.bench.plans._workflows import DRAFTS, Options, attempt
from donegate.loop import Model

_ROLES = {"single": "one role", "staged": "analyst, planner and reviewer"}
_CHECKS = {
    "optional": "the model may ask for the structural check",
    "required": "done needs the structural check",
    "semantic": "done needs a check of every rule",
}
CONDITIONS = {
    f"{roles}-{check}": f"{_ROLES[roles]}; {_CHECKS[check]}"
    for roles in _ROLES
    for check in _CHECKS
}
COMPARISONS = {
    **{
        f"{treated} - {control}": [(f"{roles}-{treated}", f"{roles}-{control}") for roles in _ROLES]
        for treated, control in (("required", "optional"), ("semantic", "required"))
    },
    "staged - single": [(f"staged-{check}", f"single-{check}") for check in _CHECKS],
}


def configure(parser: argparse.ArgumentParser) -> None:
    turns = Options().turns
    parser.set_defaults(turns=turns, repeats=3, temperature=0.2, top_p=0.9, max_tokens=192)
    add_flags(Options, parser)


def tasks(options: dict[str, Any]) -> Iterator[Task]:
    chosen = options_as(Options, options)
    for name, least in (("draws", 1), ("token_budget", 1), ("turns", DRAFTS + 1)):
        if (value := getattr(chosen, name)) < least:
            raise BenchError(f"--{name.replace('_', '-')} must be {least} or more, not {value}.")
    for task in draw_bank(draws=chosen.draws, seed=chosen.seed, split=chosen.split):
        yield Task(task.id, json.loads(json.dumps(attrs.asdict(task))), task.stratum)


def run(trial: Trial, model: Model) -> Result:
    task, options = PlanTask(**trial.task.data), options_as(Options, trial.options)
    made = attempt(task, trial, options, model)
    broken = broken_rules(task, made.plan)
    accepted = made.ending == "accepted"
    why = "malformed plan" if STRUCTURAL_RULES.keys() & broken else "well formed, but wrong"
    return Result(
        accepted,
        correct=not broken,
        refused=made.refused,
        ending=made.ending,
        why=why if accepted and broken else "",
        answer=json.dumps(made.plan),
        details={"broken": broken, "checks": made.checks, "refusals": made.refusals},
    )
