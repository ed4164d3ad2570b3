"""The two gates of the plans suite: a weak one for structure, and a strong one for meaning.

They use neither the grader nor the solvers, so that agreement with those is a finding.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import attrs

from donegate._common.text import listing
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.bench.plans._task import PlanTask

Faults: TypeAlias = Iterator[tuple[str, str]]  # the rule's name, and what was seen


@attrs.frozen
class PlanCheck:
    """Refuses a malformed plan and, if ``semantic``, one that breaks any rule of ``task``."""

    task: PlanTask
    semantic: bool = attrs.field(kw_only=True)

    def verify(self, context: Context) -> Iterator[Refusal]:
        for rule, seen in faults(self.task, context.answer, semantic=self.semantic).items():
            yield Refusal("plan_rule_broken", seen, self.task.rule(rule), details={"rule": rule})


def faults(task: PlanTask, plan: Any, *, semantic: bool) -> dict[str, str]:
    """The first thing seen against each broken rule."""
    found = list(_structure(task, plan))
    if semantic and not found:
        found = list(_MEANING[task.template](task, plan))
    first: dict[str, str] = {}
    for rule, seen in found:
        first.setdefault(rule, seen)
    return first


def _structure(task: PlanTask, plan: Any) -> Faults:
    if type(plan) is not list or any(type(item) is not str for item in plan):
        yield "format", "The reply has no plan that is a list of strings."
        return
    if not plan or len(plan) > task.limits["most_operations"]:
        yield "length", f"The plan has {len(plan)} ids."
    if unknown := [item for item in plan if item not in task.ids]:
        yield "allowed", f"Not allowed: {listing(map(repr, dict.fromkeys(unknown)))}."
    if again := [item for n, item in enumerate(plan) if item in plan[:n]]:
        yield "once", f"Repeated: {listing(map(repr, dict.fromkeys(again)))}."


def _ranking(task: PlanTask, plan: list[str]) -> Faults:
    offers, most = {row["id"]: row for row in task.rows}, task.limits["most_cost"]
    if len(plan) != task.limits["count"]:
        yield "count", f"The plan lists {len(plan)}."
    for n, name in enumerate(plan):
        score, cost = offers[name]["score"], offers[name]["cost"]
        if cost > most:
            yield "cost", f"{name} costs {cost}."
        for other, rival in offers.items():
            if other not in plan:
                if rival["score"] > score and rival["cost"] <= most:
                    yield "best", f"An offer that is left out beats {name}."
            elif other in plan[n + 1 :]:
                if rival["score"] > score:
                    yield "order", f"{name} comes before {other}, which scores higher."
                elif rival["score"] == score and rival["cost"] < cost:
                    yield "ties", f"{name} comes before {other}, which is cheaper."


def _capacity(task: PlanTask, plan: list[str]) -> Faults:
    limits, size, value = task.limits, 0, 0
    for job in task.rows:
        if job["id"] in plan:
            size, value = size + job["size"], value + job["value"]
    if size > limits["capacity"]:
        yield "capacity", f"The sizes add up to {size}."
    if value < limits["target"]:
        yield "value", f"The values add up to {value}."
    if "conflict" in task.wording and limits["one"] in plan and limits["other"] in plan:
        yield "conflict", "The plan has two jobs that conflict."
    if "required" in task.wording and limits["required"] not in plan:
        yield "required", "The required job is missing."


def _dependency(task: PlanTask, plan: list[str]) -> Faults:
    needs, goal = {row["id"]: row["needs"] for row in task.rows}, task.limits["goal"]

    def serves(step: str) -> bool:
        return step == goal or any(serves(user) for user in needs if step in needs[user])

    if goal not in plan:
        yield "goal", "The goal is missing."
    for n, step in enumerate(plan):
        for need in needs[step]:
            if need not in plan:
                yield "complete", f"{step} needs a step that is missing."
            elif need in plan[n:]:
                yield "order", f"{step} comes before {need}, which it needs."
        if not serves(step):
            yield "minimal", f"The goal does not need {step}."


def _recovery(task: PlanTask, plan: list[str]) -> Faults:
    exempt = {"undo": ("pending", "skipped"), "run": ("skipped",)}
    operations = {}
    for row in task.rows:
        for verb in exempt:
            operations[row[verb]] = verb, row["stage"]
            is_due = row["stage"] > task.limits["checkpoint"] and row["state"] not in exempt[verb]
            if is_due and row[verb] not in plan:
                yield verb, f"A stage's {verb} id is missing."
            elif row[verb] in plan and not is_due:
                yield verb, f"{row[verb]} would {verb} stage {row['stage']} ({row['state']})."
    last: dict[str, int] = {}
    for name in plan:
        verb, stage = operations[name]
        if verb == "undo" and "run" in last:
            yield "phases", f"The undo id {name} comes after a run id."
        if verb in last and (stage > last[verb] if verb == "undo" else stage < last[verb]):
            yield f"{verb}_order", f"The plan would {verb} stage {last[verb]} before stage {stage}."
        last[verb] = stage


def _validation(task: PlanTask, plan: list[str]) -> Faults:
    for row in task.rows:
        name, quantity, wrong = row["id"], row["quantity"], []
        if quantity < task.limits["least"] or quantity > task.limits["most"]:
            wrong.append(("range", f"{name} has a quantity of {quantity}."))
        if divmod(row["total"], row["price"]) != (quantity, 0):
            wrong.append(("total", f"The total of {name} is wrong."))
        if "currency" in task.wording and row["currency"] != task.limits["currency"]:
            wrong.append(("currency", f"{name} is in {row['currency']}."))
        if name in plan:
            yield from wrong
        elif not wrong:
            yield "complete", "A valid order is missing."


def _freshness(task: PlanTask, plan: list[str]) -> Faults:
    usable, listed = set(), set()  # keys, as far as the walk from new to old has come
    for row in sorted(task.rows, key=lambda row: -row["time"]):
        name, key, age = row["id"], row["key"], task.limits["now"] - row["time"]
        is_stale = age > task.limits["oldest"]
        if name in plan:
            listed.add(key)
            if is_stale:
                yield "fresh", f"{name} is {age} minutes old."
            if row.get("revoked"):
                yield "revoked", f"{name} is revoked."
            if key in usable:
                yield "newest", f"There is a newer reading than {name}."
        if not (is_stale or row.get("revoked")):
            usable.add(key)
    for key in sorted(usable - listed):
        yield "cover", f"The plan has no reading of {key}."


_MEANING = {
    "ranking": _ranking,
    "capacity": _capacity,
    "dependency": _dependency,
    "recovery": _recovery,
    "validation": _validation,
    "freshness": _freshness,
}
