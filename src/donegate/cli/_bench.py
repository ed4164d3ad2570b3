"""``donegate bench``: run or resume a suite's trials and print the report, or regrade a run."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

from donegate._common.extras import needs_extra
from donegate._common.text import count, listing, scrub, tail
from donegate.bench import BenchError, Plan, Record, Results, Suite, regrade, run_benchmark
from donegate.bench._dask import dask_executor
from donegate.bench._suite import BUILT_IN, find_suite, load
from donegate.loop import Model, Ollama, OpenAICompatible, ReplayModel, Sampling, ScriptedModel
from donegate.report import summarize, to_table

_INCOMPLETE = _DIFFERS = 1
_SAMPLING = ("temperature", "top_p", "max_tokens", "context_tokens", "think")
_FORMS = "ollama:NAME, openai:NAME, scripted:NAME, replay:DIR or python:MODULE:OBJECT"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite", help=f"{', '.join(BUILT_IN)}, or the import path of your own; or: regrade DIR"
    )
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="see: donegate bench SUITE --help")


def run(arguments: argparse.Namespace) -> int:
    sys.path.append(os.getcwd())  # for a user's own suite or model
    if arguments.suite == "regrade":
        return _regrade(arguments.flags)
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
        sampling=Sampling(**{name: getattr(flags, name) for name in _SAMPLING}),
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

    models = {label: _model(label, suite, flags.base_url) for label in plan.models}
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


def _model(label: str, suite: Suite, base_url: str | None) -> Model:
    """The model that ``label`` names, checked to be there."""
    kind, _, name = label.partition(":")
    scripts = {"done": ["done"], **getattr(suite, "SCRIPTS", {})}
    model: Model
    match kind if name else "":
        case "ollama":
            model = Ollama(name, base_url=base_url)
        case "openai":
            model = OpenAICompatible(name, base_url=base_url)
        case "scripted" if name in scripts:
            model = ScriptedModel(scripts[name])
        case "replay":
            results = Results.load(name)
            if len(results.plan.models) > 1:
                raise BenchError(f"{name} holds several models' replies; a replay needs one's.")
            model = ReplayModel(call for record in results.records for call in record.calls)
        case "python":
            model = load(name, "model")
            if isinstance(model, type) or not hasattr(model, "complete"):
                raise BenchError(f"{name} is not a model: an object with complete(request).")
        case _:
            names = listing(scripts, 20)
            raise BenchError(
                f"--model is {_FORMS}, not {label!r}. Of scripts there are only: {names}."
            )
    if hasattr(model, "check"):
        model.check()
    return model


def _regrade(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "donegate bench regrade",
        description="Replay every trace without a model, check the input hashes, and report any "
        "outcome that differs. This imports the suite that the folder names.",
    )
    add = parser.add_argument
    add("folder", metavar="DIR", help="a benchmark's results; left as they are")
    add("--jobs", type=_number(int, 1), default=1, metavar="N", help="replays at a time")
    add("--no-sandbox", action="store_true", help="run recorded code without bubblewrap")
    flags = parser.parse_args(words)
    with ThreadPoolExecutor(flags.jobs) if flags.jobs > 1 else nullcontext() as executor:
        found = regrade(flags.folder, executor=executor, sandbox=not flags.no_sandbox)
    if not (found.replayed or found.differences):
        raise BenchError(f"{flags.folder} has no completed trial to regrade.")
    for difference in found.differences:
        print(scrub(f"{difference.subject}: {difference.message}"))
    outcome = "input hashes match, and all outcomes are identical"
    if found.differences:
        outcome = count(len(found.differences), "difference")
    print(f"Regraded {count(found.replayed, 'trial')}: {outcome}.")
    if rest := found.assigned - found.replayed:
        print(f"Not completed, and so not replayed: {count(rest, 'assigned trial')}.")
    return _DIFFERS if found.differences else 0


def _parser(name: str, suite: Suite) -> tuple[argparse.ArgumentParser, set[str]]:
    """The parser, and the names of the flags that are not the suite's own."""
    parser = argparse.ArgumentParser(f"donegate bench {name}", description=suite.__doc__)
    common: set[str] = set()

    def add(flag: str, help: str, **options: Any) -> None:
        shown = f"{help} (default: %(default)s)" if "default" in options else help
        common.add(parser.add_argument(flag, help=shown, **options).dest)

    whole: dict[str, Any] = {"type": _number(int, 1), "metavar": "N"}
    real: dict[str, Any] = {"type": _number(float, 0), "metavar": "X"}
    add("--model", f"{_FORMS}; give it again for another", action="append", required=True)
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
