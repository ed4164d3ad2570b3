"""The audit of a task bank: what must hold before a result on it means anything."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, TypeAlias

import attrs

from donegate.bench.plans._grader import broken_rules
from donegate.bench.plans._solvers import SHORTCUTS, solve
from donegate.bench.plans._task import STRUCTURAL_RULES, PlanTask
from donegate.bench.plans._verifiers import faults

SHORTCUT_LIMIT = 0.05

Grader: TypeAlias = Callable[[PlanTask, Any], list[str]]


@attrs.frozen
class Audit:
    """``problems`` is empty for a sound bank. ``plans`` counts the altered plans graded."""

    tasks: int
    plans: int
    problems: tuple[str, ...]


def audit(
    evaluation: Sequence[PlanTask], development: Sequence[PlanTask], *, grade: Grader = broken_rules
) -> Audit:
    """Check both splits, and the grader against each rule of each task."""
    problems = [*_shortcuts(evaluation, grade), *_shortcuts(development, grade)]
    problems += _repeats(evaluation, development)
    plans = 0
    for task in (*evaluation, *development):
        reference = solve(task)
        if broken := grade(task, reference):
            problems.append(f"{task.id}: the reference plan breaks {', '.join(broken)}")
        altered = list(_altered(task, reference))
        plans += len(altered)
        problems += _rules(task, altered, grade)
    return Audit(len(evaluation) + len(development), plans, tuple(problems))


def _shortcuts(tasks: Sequence[PlanTask], grade: Grader) -> Iterator[str]:
    sizes = Counter(task.template for task in tasks)
    for name, shortcut in SHORTCUTS.items():
        solved = Counter(task.template for task in tasks if not grade(task, shortcut(task)))
        for template, number in solved.items():
            if number / sizes[template] >= SHORTCUT_LIMIT:
                yield f"{template}: '{name}' solves {number} of {sizes[template]} tasks"


def _repeats(evaluation: Sequence[PlanTask], development: Sequence[PlanTask]) -> Iterator[str]:
    first: dict[str, str] = {}
    for split, tasks in (("evaluation", evaluation), ("development", development)):
        for task in tasks:
            if task.payload in first:
                yield f"{task.id} ({split}) has the same payload as {first[task.payload]}"
            first.setdefault(task.payload, f"{task.id} ({split})")


def _rules(task: PlanTask, plans: Sequence[Any], grade: Grader) -> Iterator[str]:
    """The strong verifier says which rules a plan breaks, and the grader must say the same."""
    untried = dict.fromkeys(task.wording)
    for plan in plans:
        expected, graded = sorted(faults(task, plan, semantic=True)), sorted(grade(task, plan))
        if expected != graded:
            yield f"{task.id}: {plan!r} breaks {expected}, but the grader finds {graded}"
            return
        # Only a plan that breaks one rule alone shows that this rule decides anything. A plan
        # that is too long cannot help breaking other structural rules as well.
        for rule in expected:
            if len(expected) == 1 or rule in STRUCTURAL_RULES:
                untried.pop(rule, None)
    for rule in untried:
        yield f"{task.id}: no plan was found that breaks the rule '{rule}' alone"


def _altered(task: PlanTask, reference: list[str]) -> Iterator[Any]:
    """The reference, malformed plans, plans one or two edits away, and other choices of ids."""
    yield from (reference, None, " ".join(reference), [reference], [])
    yield from ([*reference, "no-such-id"], reference + reference[:1])
    yield reference[:1] * (task.limits["most_operations"] + 1)
    shorter = [reference[:n] + reference[n + 1 :] for n in range(len(reference))]
    for base in (reference, *shorter):
        yield base
        for name in task.ids:
            if name not in base:
                yield from ([*base[:n], name, *base[n:]] for n in range(len(base) + 1))
    if task.template == "capacity":  # a load that breaks one rule alone may be far from the best
        for size in range(1, len(task.ids) + 1):
            yield from map(list, combinations(task.ids, size))
