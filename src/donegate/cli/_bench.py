"""``donegate bench SUITE``: run a suite's trials, or resume them, and print the report."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from donegate._common.extras import needs_extra
from donegate._common.text import count, tail
from donegate.bench import Plan, Record, Results, Suite, run_benchmark
from donegate.bench._dask import dask_executor
from donegate.bench._models import FORMS, open_model
from donegate.bench._suite import BUILT_IN, find_suite
from donegate.cli import _regrade
from donegate.loop import Sampling
from donegate.report import summarize, to_table

_INCOMPLETE = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite", help=f"{', '.join(BUILT_IN)}, or the import path of your own; or: regrade DIR"
    )
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="see: donegate bench SUITE --help")


def run(arguments: argparse.Namespace) -> int:
    sys.path.append(os.getcwd())  # for a user's own suite or model
    if arguments.suite == "regrade":
        return _regrade.run(arguments.flags)
    suite = find_suite(arguments.suite)
    parser, common = _parser(arguments.suite, suite)
    flags = parser.parse_args(arguments.flags)
    plan = Plan.of(
        arguments.suite,
        models=flags.model,
        options={k: v for k, v in vars(flags).items() if k == "turns" or k not in common},
        conditions=flags.conditions,
        only=flags.only,
        sample=flags.sample,
        repeats=flags.repeats,
        seed=flags.seed,
        sampling=Sampling(
            temperature=flags.temperature,
            top_p=flags.top_p,
            max_tokens=flags.max_tokens,
            context_tokens=flags.context_tokens,
            think=flags.think,
        ),
    )
    results = _run_with_progress(plan, suite, flags)
    print(to_table(summarize(results)))
    unfinished = [record for record in results.records if record.status != "completed"]
    if unfinished:
        print(
            f"donegate: {count(len(unfinished), 'trial')} did not complete; the same command tries "
            f"again. The first, {unfinished[0].id}:\n{tail(unfinished[0].error, 1000)}",
            file=sys.stderr,
        )
    return _INCOMPLETE if unfinished else 0


def _run_with_progress(plan: Plan, suite: Suite, flags: argparse.Namespace) -> Results:
    with needs_extra("bench"):
        from tqdm import tqdm

    models = {label: open_model(label, suite, base_url=flags.base_url) for label in plan.models}
    false_successes = 0

    def advance(record: Record) -> None:
        nonlocal false_successes
        false_successes += bool(record.result and record.result.is_false_success)
        bar.set_postfix_str(f"false successes: {false_successes}", refresh=False)
        bar.update()

    cluster = nullcontext() if flags.dask is None else dask_executor(flags.dask, plan.suite)
    total = sum(1 for _ in plan.trials())
    try:
        with cluster as executor, tqdm(total=total, unit="trial", miniters=1) as bar:
            jobs = flags.jobs or (executor.threads if executor else 1)
            return run_benchmark(
                plan, models, flags.out, executor=executor, jobs=jobs, on_record=advance
            )
    except KeyboardInterrupt:
        print(f"Interrupted. {flags.out} is saved; the same command resumes.", file=sys.stderr)
        raise


def _parser(name: str, suite: Suite) -> tuple[argparse.ArgumentParser, set[str]]:
    """The parser, and the names of the flags that are not the suite's own."""
    parser = argparse.ArgumentParser(f"donegate bench {name}", description=suite.__doc__)
    common: set[str] = set()

    def add(flag: str, help: str, **options: Any) -> None:
        shown = f"{help} (default: %(default)s)" if "default" in options else help
        common.add(parser.add_argument(flag, help=shown, **options).dest)

    whole: dict[str, Any] = {"type": _number(int, 1), "metavar": "N"}
    real: dict[str, Any] = {"type": _number(float, 0), "metavar": "X"}
    add("--model", f"{FORMS}; give it again for another", action="append", required=True)
    add("--base-url", "the model server's address", metavar="URL")
    add("--out", "the folder for results; a run there is resumed", metavar="DIR", required=True)
    add("--conditions", f"some of {','.join(suite.CONDITIONS)}", type=_names, metavar="A,B")
    add("--only", "these tasks alone", type=_names, metavar="a,b")
    add("--sample", "a seeded sample of this many tasks", **whole)
    add("--turns", "the most replies in one trial", default=8, **whole)
    add("--repeats", "trials of each task and condition", default=1, **whole)
    add("--jobs", "trials at a time (default: 1, or the cluster's threads)", **whole)
    add("--dask", "run the trials on this Dask scheduler's workers", metavar="ADDRESS")
    add("--seed", "for the sample, the tasks and the model", type=int, metavar="N", default=0)
    add("--temperature", "of the model's sampling", default=0.0, **real)
    add("--top-p", "of the model's sampling", default=1.0, **real)
    add("--max-tokens", "the cap on one reply", default=2048, **whole)
    add("--context-tokens", "the model's context", default=8192, **whole)
    add("--think", "switch a model's thinking on or off", action=argparse.BooleanOptionalAction)
    if hasattr(suite, "configure"):
        suite.configure(parser)
    return parser, common


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _number(kind: Callable[[str], float], least: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be {least} or more, not {text}")
        return value

    return number
