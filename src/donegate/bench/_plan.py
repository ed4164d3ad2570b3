"""The plan of a run: every trial that is assigned, fixed before the first one starts."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from donegate._common.text import listing
from donegate.bench._suite import BenchError, Suite, Task, Trial, digest, find_suite
from donegate.loop import Sampling


@attrs.frozen(kw_only=True)
class Plan:
    suite: str
    models: tuple[str, ...]
    conditions: dict[str, str]
    repeats: int
    seed: int
    sampling: Sampling
    options: dict[str, Any]
    tasks: tuple[Task, ...]
    comparisons: dict[str, list[tuple[str, str]]] = attrs.Factory(dict)
    rules: int = 1  # the suite's RULES when the run was planned

    @classmethod
    def of(
        cls,
        suite: str,
        *,
        models: Sequence[str],
        options: Mapping[str, Any] | None = None,
        conditions: Sequence[str] | None = None,
        only: Sequence[str] | None = None,
        sample: int | None = None,
        repeats: int = 1,
        seed: int = 0,
        sampling: Sampling | None = None,
    ) -> Plan:
        """Ask a suite for its tasks, and keep those in ``only``, or a seeded ``sample``.

        A sample comes in its drawn order, so a larger one begins with the smaller one.
        """
        found = find_suite(suite)
        settings = json.loads(json.dumps({"seed": seed, **(options or {})}, default=str))
        names = _chosen(conditions, found.CONDITIONS, "condition")
        listed = list(found.tasks(settings))
        if twice := [name for name, n in Counter(task.id for task in listed).items() if n > 1]:
            raise BenchError(f"The suite {suite} has several tasks named {listing(twice)}.")
        by_id = {task.id: task for task in listed}
        tasks = [by_id[name] for name in _chosen(only, by_id, "task")]
        if sample is not None:
            if not 0 < sample <= len(tasks):
                raise BenchError(f"Cannot sample {sample} of {len(tasks)} tasks.")
            tasks = sorted(tasks, key=lambda task: digest([seed, task.id]))[:sample]
        if not (tasks and names and models and repeats > 0):
            raise BenchError("A run needs at least one task, condition, model and repeat.")
        return cls(
            suite=suite,
            models=tuple(_each_once(models)),
            conditions={name: found.CONDITIONS[name] for name in names},
            repeats=repeats,
            seed=seed,
            sampling=sampling or Sampling(),
            options=settings,
            tasks=tuple(tasks),
            comparisons=_comparisons(found),
            rules=getattr(found, "RULES", 1),
        )

    def trials(self) -> Iterator[Trial]:
        """Task by task, so that a run cut short is still balanced across its conditions."""
        for model in self.models:
            for repeat in range(self.repeats):
                for task in self.tasks:
                    seed = int(digest([self.seed, task.id, repeat])[:7], 16)
                    sampling = attrs.evolve(self.sampling, seed=seed)
                    for condition in self.conditions:
                        yield Trial(
                            task, condition, repeat, model, sampling, self.options, self.rules
                        )


def _comparisons(suite: Suite) -> dict[str, list[tuple[str, str]]]:
    """Kept with the results, so that a report need not import the suite."""
    declared = getattr(suite, "COMPARISONS", {})
    for name, pairs in declared.items():
        for pair in pairs:
            if isinstance(pair, str) or len(pair) != 2 or not set(pair) <= set(suite.CONDITIONS):
                raise BenchError(
                    f"The comparison {name!r} must list (treated, control) pairs of the suite's "
                    f"conditions, and has {pair!r}."
                )
    return {name: [(a, b) for a, b in pairs] for name, pairs in declared.items()}


def _each_once(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _chosen(wanted: Iterable[str] | None, offered: Collection[str], what: str) -> list[str]:
    names = _each_once(offered if wanted is None else wanted)
    if unknown := [name for name in names if name not in offered]:
        raise BenchError(f"There is no {what} {listing(unknown)}, only: {listing(offered, 50)}.")
    return names
