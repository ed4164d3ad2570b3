"""Many runs at once on one event loop: is any verdict lost, and how long is the loop held up?

python benchmarks/concurrency.py [--runs 1000] [--rounds 3]

Each run has a typed answer, a sync and an async verifier, and an async observer. It is refused
once and then accepted, and all the first claims are in flight at the same moment. A stall is how
late a timer of one millisecond fires. It exits with 1 if a verdict is lost or a stall passes 50 ms.
"""

import argparse
import asyncio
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


async def stalls_during(work: Awaitable[object]) -> list[float]:
    task, stalls = asyncio.ensure_future(work), []
    while not task.done():
        due = time.perf_counter() + TICK
        await asyncio.sleep(TICK)
        stalls.append(time.perf_counter() - due)
    await task
    return sorted(stalls)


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
    stalls = await stalls_during(asyncio.gather(*map(run, range(runs))))
    seconds = time.perf_counter() - started
    idle = await stalls_during(asyncio.sleep(seconds))
    kind = "journals" if folder else "in memory"
    print(
        f"{kind:10} {sum(right)} of {runs} right in {seconds:.1f} s;"
        f" longest stall {stalls[-1] * 1000:.0f} ms (idle loop: {idle[-1] * 1000:.0f} ms)",
        flush=True,
    )
    return sum(right) == runs and stalls[-1] <= LONGEST_STALL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a claim holds a lock
    results = []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            results += [asyncio.run(measure(arguments.runs, f)) for f in (None, Path(folder))]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
