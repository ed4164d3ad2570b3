"""The task bank. Each of six templates draws tasks in which every rule rules something out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, islice
from random import Random
from typing import Any

import attrs

from donegate.bench.plans._grader import broken_rules
from donegate.bench.plans._solvers import SHORTCUTS
from donegate.bench.plans._task import STRUCTURAL_LIMITS, STRUCTURAL_RULES, PlanTask, Row

SPLITS = ("evaluation", "development")
_IDS = [letter + digit for letter in "abcdefghjkmnpqrstuvwxyz" for digit in "23456789"]
_KEYS = "fuel heat load rain salt tide volt wind".split()


def draw_bank(*, draws: int = 5, seed: int = 0, split: str = "evaluation") -> list[PlanTask]:
    """``draws`` tasks for each template and setting. More draws keep the earlier ones."""
    return [
        task
        for template, settings in TEMPLATES.items()
        for setting in settings
        for task in islice(_stream(template, setting, seed, split), draws)
    ]


def _stream(template: str, setting: str, seed: int, split: str) -> Iterator[PlanTask]:
    random = Random(f"{seed}/{split}/{template}/{setting}")
    seen: set[str] = set()
    while True:
        task = attrs.evolve(
            TEMPLATES[template][setting](random),
            id=f"{template}-{setting}-{len(seen) + 1}",
            template=template,
            setting=setting,
        )
        # The digest decides the split, so no two seeds can put one problem in both.
        payload = task.payload
        if payload in seen or SPLITS[int(payload, 16) % len(SPLITS)] != split:
            continue
        if all(broken_rules(task, shortcut(task)) for shortcut in SHORTCUTS.values()):
            seen.add(payload)
            yield task


def _ranking(random: Random, *, items: int, count: int, ties: bool = False) -> PlanTask:
    most = random.randrange(20, 60)
    scores = sorted(random.sample(range(10, 100), items), reverse=True)
    costs = random.sample(range(5, most + 1), items)
    dear = random.randrange(count)  # it would be among the best, but for its cost
    costs[dear] = most + random.randint(1, 20)
    wording = {
        "count": "List exactly {count} offers.",
        "cost": "List no offer that costs more than {most_cost}.",
        "best": "Leave out no offer within that cost that scores higher than one you list.",
        "order": "Put higher scores first.",
    }
    if ties:
        chosen = [n for n in range(count + 1) if n != dear]
        first = random.randrange(count - 1)
        scores[chosen[first]] = scores[chosen[first + 1]]
        wording["ties"] = "Of two offers with the same score, put the cheaper first."
    rows = [{"score": score, "cost": cost} for score, cost in zip(scores, costs, strict=True)]
    limits = {"count": count, "most_cost": most}
    return _task(random, "Rank the best offers.", _named(random, rows), limits, wording)


def _loads_within(rows: Sequence[Row], capacity: int) -> dict[frozenset[str], int]:
    """Each choice of jobs that fits, and its value."""
    return {
        frozenset(row["id"] for row in load): sum(row["value"] for row in load)
        for size in range(1, len(rows))
        for load in combinations(rows, size)
        if sum(row["size"] for row in load) <= capacity
    }


def _capacity(random: Random, *, items: int, twist: str = "") -> PlanTask:
    while True:
        sizes = [random.randint(2, 9) for _ in range(items)]
        rows = _named(random, ({"size": size, "value": random.randint(1, 20)} for size in sizes))
        limits: dict[str, Any] = {"capacity": sum(sizes) * 3 // 5}
        loads = _loads_within(rows, limits["capacity"])
        tempting = max(loads, key=loads.__getitem__)
        if len(tempting) < 2:
            continue
        wording = {
            "capacity": "The sizes add up to at most {capacity}.",
            "value": "The values add up to at least {target}.",
        }
        # A twist forbids the load that would otherwise be the best.
        if twist == "conflict":
            limits["one"], limits["other"] = pair = random.sample(sorted(tempting), 2)
            loads = {load: value for load, value in loads.items() if not load.issuperset(pair)}
            wording["conflict"] = "Do not take both {one} and {other}."
        elif twist == "required":
            limits["required"] = random.choice([r["id"] for r in rows if r["id"] not in tempting])
            loads = {load: value for load, value in loads.items() if limits["required"] in load}
            wording["required"] = "Take {required}."
        if loads and len(best := max(loads, key=loads.__getitem__)) > 1:
            limits["target"] = loads[best]
            return _task(random, "Choose jobs for one machine.", rows, limits, wording)


def _dependency(random: Random, *, needed: int, spare: int, branching: bool = False) -> PlanTask:
    ids = random.sample(_IDS, needed + spare)
    needs: dict[str, set[str]] = {name: set() for name in ids}
    for n in range(needed - 1):  # the last needed step is the goal, and all lead to it
        needs[ids[random.randrange(n + 1, needed) if branching else n + 1]].add(ids[n])
    if branching:
        for n in range(2, needed):
            needs[ids[n]].add(random.choice(ids[:n]))
    for n in range(needed, len(ids)):
        needs[ids[n]].add(random.choice(ids[:n]))
    wording = {
        "goal": "List {goal}.",
        "complete": "List every step that a listed step needs.",
        "order": "Put each step after the steps that it needs.",
        "minimal": "List no other step than {goal} and those it needs, directly or through others.",
    }
    rows = [{"id": name, "needs": sorted(needs[name])} for name in ids]
    return _task(random, "Order the steps of a build.", rows, {"goal": ids[needed - 1]}, wording)


def _recovery(
    random: Random, *, kept: int, undone: int, pending: int, skipped: int = 0
) -> PlanTask:
    later = ["done"] * (undone - 1) + ["failed"] + ["pending"] * pending
    for _ in range(skipped):
        later.insert(random.randrange(len(later)), "skipped")
    states = ["done"] * kept + later
    stages = sorted(random.sample(range(1, 40), len(states)))
    ids = random.sample(_IDS, 2 * len(states))
    rows = [
        {"stage": stage, "state": state, "undo": ids.pop(), "run": ids.pop()}
        for stage, state in zip(stages, states, strict=True)
    ]
    wording = {
        "undo": "List the undo id of each done or failed stage above {checkpoint}, and no other.",
        "run": "List the run id of each stage above {checkpoint} that is not skipped, "
        "and no other.",
        "phases": "Put all undo ids before all run ids.",
        "undo_order": "Undo higher stages first.",
        "run_order": "Run lower stages first.",
    }
    goal = "A job failed. Roll it back to its checkpoint and run it again."
    return _task(random, goal, rows, {"checkpoint": stages[kept - 1]}, wording, ("undo", "run"))


def _validation(
    random: Random, *, valid: int, edges: bool = False, money: bool = False
) -> PlanTask:
    least = random.randint(3, 6)
    most = least + random.randint(4, 9)
    currency, foreign = random.sample(["CHF", "EUR", "GBP", "JPY", "USD"], 2)

    def order(quantity: int = 0, *, error: int = 0, currency: str = currency) -> Row:
        quantity, price = quantity or random.randint(least + 1, most - 1), random.randint(4, 12)
        row = {"quantity": quantity, "price": price, "total": quantity * price + error}
        return {**row, "currency": currency} if money else row

    rows = [order(least), order(most), order(least - 1)] if edges else []
    rows += [order() for _ in range(valid - 2 * edges)]
    rows += [order(most + (1 if edges else random.randint(2, 9)))]
    rows += [order(error=random.choice([-10, -2, -1, 1, 2, 10]))]
    limits: dict[str, Any] = {"least": least, "most": most}
    wording = {
        "range": "A listed order has a quantity from {least} to {most}, both included.",
        "total": "A listed order has a total equal to its quantity times its price.",
    }
    if money:
        rows.append(order(currency=foreign))
        limits["currency"] = currency
        wording["currency"] = "A listed order is in {currency}."
    wording["complete"] = "List every order that meets these rules."
    return _task(random, "Pick the valid orders.", _named(random, rows), limits, wording)


def _freshness(
    random: Random, *, keys: int, edges: bool = False, revoked: bool = False
) -> PlanTask:
    now, oldest = random.randrange(100, 900), random.randrange(10, 40)
    stale, *live = random.sample(_KEYS, keys + 1)
    ages = [(stale, oldest + (1 if edges else random.randint(2, 30)), False)]
    for n, key in enumerate(live):
        newest, newer, older = sorted(random.sample(range(oldest), 3))
        if edges and n == 1:
            ages += [(key, oldest, False)]
        else:
            ages += [(key, newer, False), (key, older, False)]
        if revoked and n == 0:
            ages += [(key, newest, True)]
    rows = [
        {"key": key, "time": now - age} | ({"revoked": is_revoked} if revoked else {})
        for key, age, is_revoked in ages
    ]
    wording = {"fresh": "List no reading more than {oldest} minutes old. The time is now {now}."}
    if revoked:
        wording["revoked"] = "List no revoked reading."
    wording["cover"] = "List a reading for every key that has one which these rules allow."
    wording["newest"] = "List no reading if these rules allow a newer one of the same key."
    goal = "Pick the current sensor readings. Times are in minutes."
    return _task(random, goal, _named(random, rows), {"now": now, "oldest": oldest}, wording)


def _named(random: Random, rows: Iterable[Row]) -> list[Row]:
    rows = list(rows)
    ids = random.sample(_IDS, len(rows))
    return [{"id": name, **row} for name, row in zip(ids, rows, strict=True)]


def _task(
    random: Random,
    goal: str,
    rows: Iterable[Row],
    limits: Mapping[str, Any],
    wording: Mapping[str, str],
    id_columns: tuple[str, ...] = ("id",),
) -> PlanTask:
    shuffled = list(rows)
    random.shuffle(shuffled)
    ids = tuple(row[column] for row in shuffled for column in id_columns)
    limits, wording = {**STRUCTURAL_LIMITS, **limits}, {**STRUCTURAL_RULES, **wording}
    return PlanTask(goal=goal, rows=tuple(shuffled), ids=ids, limits=limits, wording=wording)


TEMPLATES: dict[str, dict[str, Callable[[Random], PlanTask]]] = {
    "ranking": {
        "small": partial(_ranking, items=5, count=2),
        "large": partial(_ranking, items=8, count=4),
        "ties": partial(_ranking, items=6, count=3, ties=True),
        "large-ties": partial(_ranking, items=9, count=5, ties=True),
    },
    "capacity": {
        "small": partial(_capacity, items=4),
        "large": partial(_capacity, items=7),
        "conflict": partial(_capacity, items=6, twist="conflict"),
        "required": partial(_capacity, items=6, twist="required"),
    },
    "dependency": {
        "small": partial(_dependency, needed=3, spare=1),
        "large": partial(_dependency, needed=6, spare=2),
        "branching": partial(_dependency, needed=4, spare=2, branching=True),
        "large-branching": partial(_dependency, needed=7, spare=3, branching=True),
    },
    "recovery": {
        "small": partial(_recovery, kept=1, undone=2, pending=0),
        "large": partial(_recovery, kept=2, undone=4, pending=0),
        "pending": partial(_recovery, kept=1, undone=2, pending=2),
        "skipped": partial(_recovery, kept=1, undone=3, pending=1, skipped=1),
    },
    "validation": {
        "small": partial(_validation, valid=2),
        "large": partial(_validation, valid=6),
        "edges": partial(_validation, valid=3, edges=True),
        "currency": partial(_validation, valid=3, money=True),
    },
    "freshness": {
        "small": partial(_freshness, keys=2),
        "large": partial(_freshness, keys=4),
        "edges": partial(_freshness, keys=3, edges=True),
        "revoked": partial(_freshness, keys=3, revoked=True),
    },
}
