"""``donegate bench regrade DIR``: replay a saved run, and list what comes out differently."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from donegate._common.text import count, scrub
from donegate.bench import BenchError, regrade

_DIFFERS = 1


def run(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "donegate bench regrade",
        description="Replay every trace without a model, check the input hashes, and report any "
        "outcome that differs. This imports the suite that the folder names.",
    )
    parser.add_argument("folder", metavar="DIR", help="a benchmark's results; left as they are")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="replays at a time")
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run recorded code without bubblewrap"
    )
    flags = parser.parse_args(words)
    if flags.jobs < 1:
        parser.error(f"argument --jobs: must be 1 or more, not {flags.jobs}")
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
