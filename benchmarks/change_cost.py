"""What a claim costs under the default contract, as a multiple of the bare test command.

    python benchmarks/change_cost.py CLONE COMMAND COMMIT... [--tries 3]

CLONE is a git clone in which COMMAND runs the tests; its tracked files are overwritten. Each COMMIT
stands for an agent's work: the baseline is taken at its parent, and the claim is made at it. The
bare command and the claim take turns, and each figure is the best of the tries.
"""

import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

from donegate import ChangeTested, NoLooseEnds, NoSpecialCases, StepContract, TestsKept, TestsPass


def timed(job):
    """Its result, and its CPU and wall seconds. Load hardly changes the first of those."""
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    result = job()
    return result, (sum(os.times()[:4]) - cpu, time.perf_counter() - wall)


def measure(clone, command, commit, tries):
    def check_out(what):
        subprocess.run(["git", "checkout", "-qf", "--detach", what], cwd=clone, check=True)

    def run_bare():
        return subprocess.run(command, shell=True, cwd=clone, capture_output=True)

    tests = TestsPass(command, known_failures="baseline")
    contract = StepContract([tests, TestsKept(), ChangeTested(), NoSpecialCases(), NoLooseEnds()])
    bare, claims, unique = [], [], clone / "this-try.txt"
    for _ in range(tries):
        check_out(f"{commit}^")
        unique.write_text(str(time.time_ns()))  # or the gate would reuse an earlier try's run
        gate = contract.begin(clone)
        check_out(commit)
        bare.append(timed(run_bare)[1])
        verdict, seconds = timed(gate.claim_done)
        claims.append(seconds)
    unique.unlink()
    (cpu, wall), (our_cpu, our_wall) = (
        map(min, zip(*side, strict=True)) for side in (bare, claims)
    )
    shares = {name: round(seconds / our_wall, 2) for name, seconds in verdict.durations.items()}
    print(f"{commit}: {our_cpu / cpu:.2f}x of {cpu:.1f} s in CPU time", end=", ")
    print(f"{our_wall / wall:.2f}x of {wall:.1f} s in wall time")
    print(f"  {verdict.outcome} {verdict.codes} {shares}\n  {verdict.receipt}", flush=True)
    return our_cpu / cpu, our_wall / wall


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone", type=Path)
    parser.add_argument("command")
    parser.add_argument("commits", nargs="+")
    parser.add_argument("--tries", type=int, default=3)
    args = parser.parse_args()
    subprocess.run(
        args.command, shell=True, cwd=args.clone, capture_output=True
    )  # warms its caches
    ratios = [measure(args.clone, args.command, commit, args.tries) for commit in args.commits]
    cpu, wall = map(statistics.median, zip(*ratios, strict=True))
    print(f"Median of {len(ratios)}: {cpu:.2f}x in CPU time, {wall:.2f}x in wall time")


if __name__ == "__main__":
    main()
