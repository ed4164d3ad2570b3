"""Many runs at once on one event loop: is any verdict lost, and how long is the loop held up?

python benchmarks/concurrency.py [--runs 1000] [--rounds 3] [--rare-gc]

Each run has a typed answer, a sync and an async verifier, and an async observer. It is refused
once and then accepted, and all the first claims are in flight at the same moment. A stall is how
late a timer of one millisecond fires. It exits with 1 if a verdict is lost or a stall passes 50 ms.
"""

import argparse
import asyncio
import gc
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path

from donegate import Context, Event, Refusal, StepContract, verifier

TICK, LONGEST_STALL = 0.001, 0.05  # seconds


@dataclass
class Answer:
    number: int


@verifier
def is_right(context: Context[Answer]) -> Refusal | None:
    return None if context.answer.number == context.inputs else Refusal("wrong", "Not this one.")


async def longest_stalls(work: Awaitable[object]) -> tuple[float, float]:
    """The longest of all, and the longest once the garbage collector's pauses are taken out."""
    collecting = longest = longest_own = 0.0

    def on_collection(phase: str, _: object) -> None:
        nonlocal collecting
        collecting += time.perf_counter() * (1 if phase == "stop" else -1)

    gc.callbacks.append(on_collection)
    task = asyncio.ensure_future(work)
    while not task.done():
        due, before = time.perf_counter() + TICK, collecting
        await asyncio.sleep(TICK)
        late, paused = time.perf_counter() - due, collecting - before
        longest = max(longest, late)
        if 0 <= paused <= late + TICK:  # else another thread is inside the callback
            longest_own = max(longest_own, late - paused)
    gc.callbacks.remove(on_collection)
    await task
    return longest, longest_own


async def measure(runs: int, folder: Path | None) -> bool:
    everyone, heard, right = asyncio.Barrier(runs), Counter[str](), []

    @verifier
    async def waits_for_the_others(context: Context[Answer]) -> None:
        if context.answer.number < 0:
            await everyone.wait()

    async def observe(event: Event) -> None:
        heard[event.run_id] += event.type == "judged"

    contract = StepContract([waits_for_the_others, is_right], answer=Answer)

    async def run(number: int) -> None:
        journal = folder and folder / f"{number}.jsonl"
        gate = await contract.abegin(inputs=number, journal=journal, on_event=observe)
        codes = [(await gate.aclaim_done({"number": n})).codes for n in (-1, number)]
        kept = await contract.aresume(journal) if journal else gate
        seen = codes, await kept.aensure_done(), heard[gate.run_id]
        right.append(seen == ([("wrong",), ()], Answer(number), 2))

    started = time.perf_counter()
    longest, own = await longest_stalls(asyncio.gather(*map(run, range(runs))))
    seconds = time.perf_counter() - started
    idle, _ = await longest_stalls(asyncio.sleep(1))
    print(
        f"{'journals' if folder else 'in memory'}: {sum(right)} of {runs} right in {seconds:.1f} s."
        f" Longest stall {longest * 1000:.0f} ms; without garbage collection {own * 1000:.0f} ms;"
        f" of an idle loop {idle * 1000:.0f} ms",
        flush=True,
    )
    return sum(right) == runs and longest <= LONGEST_STALL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rare-gc", action="store_true", help="put off full garbage collections")
    arguments = parser.parse_args()
    if arguments.rare_gc:
        gc.set_threshold(700, 10, 1000)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a claim holds a lock
    results = []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            results += [asyncio.run(measure(arguments.runs, f)) for f in (None, Path(folder))]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
