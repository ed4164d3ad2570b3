"""Round trips and bytes of a remote workspace, through a real sshd with 50 ms added to each trip.

python benchmarks/remote.py [--files 10000]

A trip that runs the test command is counted apart. It exits with 1 if a target is missed.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from donegate import ChangeTested, NoSpecialCases, StepContract, TestsKept, TestsPass
from donegate.remote import Remote
from donegate.testing import Workspace

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from remote_sides import sshd

WIRE = 'sleep 0.05; echo >>"$0/trips"; tee -a "$0/bytes" | "$@" | tee -a "$0/bytes"'
TEST = "from {0} import {0}\n\n\ndef test_{0}():\n    assert {0}(2, 3) == {1}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=10_000)
    count, seeded, missed = parser.parse_args().files, random.Random(0), []
    files = {f"data/{n % 100}/{n}.txt": seeded.randbytes(500).hex() for n in range(count)}
    files |= {"add.py": "def add(a, b):\n    return a - b\n", "test_add.py": TEST.format("add", 5)}
    with (
        tempfile.TemporaryDirectory() as name,
        Workspace(files) as project,
        sshd(folder := Path(name)) as ssh,
    ):
        command = f"echo >>{folder}/runs; {sys.executable} -m pytest -q"
        contract = StepContract([TestsPass(command), TestsKept(), ChangeTested(), NoSpecialCases()])
        remote, journal = Remote(["sh", "-c", WIRE, name, *ssh], project), folder / "run.jsonl"

        def measure(what, call, most=None):
            counters = [folder / counter for counter in ("trips", "runs", "bytes")]
            for counter in counters:
                counter.write_bytes(b"")
            started = time.perf_counter()
            result = call()
            seconds = time.perf_counter() - started
            trips, runs, size = (counter.stat().st_size for counter in counters)
            print(
                f"| {what} | {trips - runs} | {most or ''} | {runs} | {size / 1000:,.0f} kB ",
                end="",
            )
            print(f"| {seconds:.1f} s |", flush=True)
            missed.append(most and trips - runs > most)
            return result

        print("| | Trips | At most | Test runs | Travels | Time |\n|---|---|---|---|---|---|")
        measure("One bare trip", lambda: subprocess.run([*remote.via, ":"], input=b"", check=True))
        gate = measure("The baseline", lambda: contract.begin(remote, journal=journal))
        project.write("add.py", "def add(a, b):\n    return a + b\n")
        assert measure("A check after a fix", gate.check, 8).accepted
        assert measure("A repeat check", gate.check, 2).accepted
        assert measure("The same, resumed", lambda: contract.resume(journal).check(), 2).accepted
        project.write("times.py", "def times(a, b):\n    return a * b\n")
        project.write("test_times.py", TEST.format("times", 6))
        (project.root / "data/0/0.txt").unlink()
        what = "A claim that adds a function and its test, and deletes a file"
        assert measure(what, gate.claim_done, 8).accepted
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
