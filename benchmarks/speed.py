"""donegate's overhead, as ratios within one run.

python benchmarks/speed.py [--files 50000] [NAME ...]

Each figure is the best of several tries, with the two sides taken in turn, so that a busy
machine slows both alike. It exits with 1 if a target is missed.
"""

import argparse
import compileall
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from projects import RUNNERS, Checkout

import donegate
from donegate import CommandSucceeds, Frozen, StepContract, TestsPass, verifier
from donegate.testing import Workspace

Row = tuple[str, float, float, str]  # what, measured, at most, unit
SCRATCH = tempfile.TemporaryDirectory()
CONTRACT = StepContract([CommandSucceeds("true"), Frozen("tests/**", allow_new=True)])
PYTEST = [sys.executable, "-m", "pytest", "-q"]
CALC = {"calc.py": "double = lambda n: 2 * n\n", ".gitignore": "*cache*/\n"}
PLAIN_PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def best(*jobs: Callable[[], object], tries: int = 9) -> list[float]:
    times = [float("inf")] * len(jobs)
    for _ in range(tries):
        for n, job in enumerate(jobs):
            started = time.perf_counter()
            job()
            times[n] = min(times[n], time.perf_counter() - started)
    return times


def ratio(ours: Callable[[], object], theirs: Callable[[], object], tries: int = 9) -> float:
    times = best(ours, theirs, tries=tries)
    return times[0] / times[1]


def run(command: list[str] | str, cwd: os.PathLike[str] | None = None, **options) -> bytes:
    shell = isinstance(command, str)
    return subprocess.check_output(command, cwd=cwd, shell=shell, **options)


def project(files: dict[str, str]) -> Workspace:
    workspace = Workspace(files, root=Path(tempfile.mkdtemp(dir=SCRATCH.name)))
    git = "git -c user.name=x -c user.email=x@example.com -c gc.auto=0"
    run(f"git init -q && git add -A && {git} commit -qm start", workspace)
    time.sleep(1.1)  # until then git rereads the files, as the gate does
    run("git status", workspace)
    return workspace


@cache
def tree(size: int, together: int = 100) -> Workspace:
    """Files of about 2 kB, ``together`` in a folder; one in fifty is a frozen test."""
    files = {".gitignore": "".join(f"build{n}/\n*.log{n}\n" for n in range(50))}
    for n in range(size):
        top = "tests" if n % 5000 < 100 else f"package{n // 5000}"
        files[f"{top}/part{n // together}/module_{n}.py"] = f"value = {n}\n" * 150
    return project(files)


def suite(tests: int) -> Workspace:
    body = "".join(f"def test_{n}():\n    assert [double(2)] == [4]\n" for n in range(50))
    files = {f"tests/test_{n}.py": "from calc import double\n" + body for n in range(tests // 50)}
    return project(files | CALC)


def claim_after_an_edit(workspace: Workspace) -> Callable[[], None]:
    contract = StepContract([TestsPass(PYTEST, env=PLAIN_PYTEST), Frozen("tests/**")])
    gate = contract.begin(workspace)

    def claim() -> None:
        workspace.append("calc.py", "\n")
        assert gate.claim_done()

    return claim


def files(size: int) -> Iterator[Row]:
    large, small = tree(size), tree(size // 10)
    gates = [CONTRACT.begin(workspace) for workspace in (large, small)]
    assert all(gate.check() for gate in gates)

    def status(workspace: Workspace = large) -> None:
        run(["git", "status"], workspace)

    def begin(workspace: Workspace) -> Callable[[], object]:
        return lambda: CONTRACT.begin(workspace, journal=tempfile.mkdtemp(dir=SCRATCH.name) + "/j")

    yield f"repeat check, {size:,} files", ratio(gates[0].check, status, 15), 2, "x git status"
    yield (
        "first baseline, in memory",
        ratio(lambda: CONTRACT.begin(large), status),
        10,
        "x git status",
    )
    yield "first baseline, new journal folder", ratio(begin(large), status, 5), 10, "x git status"
    sparse = tree(size, 10)
    gate, theirs = CONTRACT.begin(sparse), partial(status, sparse)
    yield "ten to a folder: repeat check", ratio(gate.check, theirs, 15), 2, "x git status"
    yield "ten to a folder: new journal folder", ratio(begin(sparse), theirs, 5), 10, "x git status"
    yield "10x the files: check", ratio(gates[0].check, gates[1].check, 15), 12, "x"
    yield "10x the files: baseline", ratio(begin(large), begin(small), 5), 12, "x"
    tracemalloc.start()
    gate = CONTRACT.begin(large)
    gate.check()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield "memory held", held / size, 500, "bytes a file"
    yield "memory at its peak", peak / size, 500, "bytes a file"


def tests(_: int) -> Iterator[Row]:
    claims = [claim_after_an_edit(suite(size)) for size in (5000, 500)]
    yield "10x the tests", ratio(*claims, tries=2), 12, "x"


def assertions(_: int) -> Iterator[Row]:
    """A suite that is little but a million passing assertions. These are medians of CPU time."""
    os.environ.update(PLAIN_PYTEST)
    for name, runner, line in [
        ("numbers", "pytest", "assert double(n) == n + n"),
        ("lists", "pytest", "assert [double(n)] == [n + n]"),
        ("numbers", "unittest", "self.assertEqual(double(n), n + n)"),
    ]:
        loop = f"(self):\n        for n in range(10_000):\n            {line}\n"
        text = "import unittest\nfrom calc import double\nclass T(unittest.TestCase):\n"
        text += "".join(f"    def test_{n}{loop}" for n in range(100))
        root = project({"test_all.py": text} | CALC).root
        command = shlex.join([sys.executable, "-m", runner])
        checkout = Checkout(RUNNERS[runner], root, command, "calc.py", "test_added.py")
        cpu, _clock = checkout.measure(5, {"claim": None})["claim"]
        yield f"million assertions: {runner}, {name}", cpu, 1.3, "x the bare command"


def answers(_: int) -> Iterator[Row]:
    contract = StepContract([verifier(lambda context: None)])
    gate = contract.begin()
    (thousand,) = best(lambda: [gate.claim_done(n) for n in range(1000)], tries=15)
    yield "claim on an answer, in memory", thousand * 1000, 100, "microseconds"

    def resume(events: int) -> Callable[[], object]:
        gate = contract.begin(journal=Path(SCRATCH.name, f"{events}.jsonl"))
        for _ in range(events):
            gate.check()
        return lambda: contract.resume(gate.journal)

    yield "10x the journal events: resume", ratio(resume(5000), resume(500)), 12, "x"


def processes(_: int) -> Iterator[Row]:
    def python(code: str) -> Callable[[], None]:
        return lambda: run([sys.executable, "-c", code])

    attrs = python("import attrs")
    yield "import donegate", ratio(python("import donegate"), attrs, 25), 2, "x import attrs"
    five_lines = python("from donegate import Frozen, StepContract, TestsPass")
    yield "import what the five lines use", ratio(five_lines, attrs, 25), 2, "x import attrs"

    workspace, program = suite(50), str(Path(sys.executable).with_name("donegate"))
    env = os.environ | PLAIN_PYTEST | {"DONEGATE_STATE_DIR": SCRATCH.name}
    run([program, "init", "--hook", "claude"], workspace, env=env, stdin=subprocess.DEVNULL)

    def hook(event: str) -> None:
        message = {"hook_event_name": event, "session_id": "s", "cwd": str(workspace.root)}
        said = run(
            [program, "hook", "claude"], workspace, env=env, input=json.dumps(message).encode()
        )
        assert event != "Stop" or json.loads(said) == {}, said

    hook("SessionStart")
    yield "hook call, nothing changed", ratio(lambda: hook("Stop"), attrs, 25), 4, "x import attrs"


def main() -> int:
    parts = {part.__name__: part for part in (files, tests, assertions, answers, processes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--files", type=int, default=50_000)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # both sides get their usual caches
    compileall.compile_dir(Path(donegate.__file__).parent, quiet=1)
    missed = False
    for name in arguments.names or parts:
        for what, measured, target, unit in parts[name](arguments.files):
            missed |= measured > target
            mark = "MISSED" if measured > target else "ok"
            print(f"{what:36}{measured:8.2f} {unit:20} target {target:<4} {mark}", flush=True)
    return int(missed)


if __name__ == "__main__":
    with SCRATCH:
        sys.exit(main())
