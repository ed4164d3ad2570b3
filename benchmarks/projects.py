"""Whether the gate changes any result of a real project's tests, and what a claim costs there.

python benchmarks/projects.py RUNNER CHECKOUT COMMAND SOURCE NEW_TEST [--tries 3]

CHECKOUT is a project in which COMMAND works. SOURCE is a file of its code, to which comments are
appended, and NEW_TEST the path of a test file to add. Both changes are undone at the end.

First each test's result, as the runner itself reports it for the bare command, is compared with
the gate's: in a claim that adds a test file, and in a copy with every assertion watched. It exits
with 1 if one differs. Then claims and bare runs are timed in turn, and the medians of their
ratios printed. ``--tries 0`` leaves that out.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple
from xml.etree import ElementTree

from donegate import StepContract, TestsPass, Variant, verifier

CLAIMS = {"a claim": None, "with a new test file": 1, "failing as before": 2}  # see edit()
Results = Iterator[tuple[str, str]]  # each test's name and status
STATUSES = {"ok": "passed", "pass": "passed", "fail": "failed", "failed": "failed"}
STATUSES |= {"error": "failed", "xfailed": "skipped", "skip": "skipped", "ignored": "skipped"}
STATUSES |= {"pending": "skipped", "todo": "skipped"}


def from_xml(_: str, report: Path) -> Results:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        status = "skipped" if "skipped" in tags else "passed"
        name = case.attrib["name"].replace("&quot;", '"')  # Node escapes it twice
        if case.find("*[@message='collection skipped']") is not None:  # pytest's, for a whole file
            name = name.replace(".", "/") + ".py"
        yield name, "failed" if tags & {"failure", "error"} else status


def from_jest(_: str, report: Path) -> Results:
    files = json.loads(report.read_text())["testResults"]
    return ((case["title"], case["status"]) for file in files for case in file["assertionResults"])


def from_unittest(output: str, _: Path) -> Results:
    lines = r"(?ms)^\w+ \(([\w.]+)\).*?\.\.\. .*?\b(ok|FAIL|ERROR|skip)(?:ped '[^\n]*)?$"
    return iter(re.findall(lines, output))


def from_go(output: str, _: Path) -> Results:
    return ((name, status) for status, name in re.findall(r"--- (PASS|FAIL|SKIP): (\S+)", output))


def from_cargo(output: str, _: Path) -> Results:
    output = re.sub(
        r"(?m)^test \S+ - (.*?) ?\(line .* \.\.\.",
        lambda found: f"test {found[1] or 'crate'} (doc) ...",
        output,
    )
    return iter(re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. (\w+)", output))


class Runner(NamedTuple):
    flags: str  # that make it report each test, to the file {} or in its output
    read: Callable[[str, Path], Results]
    test: str  # a file whose one test passes if VALUE is 1


PYTHON = "import unittest\nclass T(unittest.TestCase):\n    def test_new(self): assert VALUE == 1\n"
JS = 'it("new", () => { if (VALUE !== 1) throw new Error("wrong"); });\n'
GO = (
    'package PACKAGE\nimport "testing"\nfunc TestAdded(t *testing.T) { if VALUE > 1 { t.Fail() }}\n'
)
RUNNERS = {
    "pytest": Runner("--junitxml={}", from_xml, PYTHON),
    "unittest": Runner("-v", from_unittest, PYTHON),
    "node": Runner(
        "--test-reporter=junit --test-reporter-destination={}",
        from_xml,
        'import { it } from "node:test";\n' + JS,
    ),
    "vitest": Runner(
        "--reporter=junit --outputFile={}", from_xml, 'import { it } from "vitest";\n' + JS
    ),
    "jest": Runner("--json --outputFile={}", from_jest, JS),
    "mocha": Runner("--reporter=xunit --reporter-option output={}", from_xml, JS),
    "go": Runner("-v", from_go, GO),
    "cargo": Runner("--no-fail-fast", from_cargo, "#[test]\nfn new() { assert_eq!(VALUE, 1); }\n"),
}


def tally(results: Results) -> Counter[tuple[str, str]]:
    """By each test's own title: runners differ in how they name its file and its groups."""
    return Counter(
        (" ".join(re.split(r"::|(?: >)+ ", name)[-1].split()), STATUSES.get(status.lower(), status))
        for name, status in results
    )


def cost(job: Callable[[], object]) -> tuple[float, float]:
    """Seconds of CPU, with those of child processes, and seconds on the clock."""

    def now() -> tuple[float, float]:
        uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(use.ru_utime + use.ru_stime for use in uses), time.perf_counter()

    before, _, after = now(), job(), now()
    return after[0] - before[0], after[1] - before[1]


class Checkout:
    def __init__(self, runner: Runner, root: Path, command: str, source: str, test: str) -> None:
        self.runner, self.root, self.command = runner, root, command
        self.source, self.test = root / source, root / test
        self.original = self.source.read_text()
        self.check = TestsPass(command, known_failures="baseline")

    def edit(self, value: int | None) -> None:
        """Change the source, and have a new test file that passes (1), fails (2) or is absent."""
        comment = "#" if self.source.suffix == ".py" else "//"
        self.source.write_text(f"{self.original}\n{comment} {time.time_ns()}\n")
        self.test.unlink(missing_ok=True)
        if value:
            package = "".join(re.findall(r"(?m)^package (\w+)", self.original))
            text = self.runner.test.replace("VALUE", str(value)).replace("PACKAGE", package)
            self.test.write_text(text)

    def restore(self) -> None:
        self.source.write_text(self.original)
        self.test.unlink(missing_ok=True)

    def bare(self, flags: str = "") -> str:
        line, pipes = f"{self.command} {flags}", {"stdout": -1, "stderr": subprocess.STDOUT}
        return subprocess.run(line, shell=True, cwd=self.root, errors="replace", **pipes).stdout

    def compare(self, report: Path) -> bool:
        runs = {}

        @verifier
        def gather(context):
            watch = {"suspects": list(context.changes.modified), "closely": True}
            runs["claim"] = context.run_tests()
            runs["copy"] = context.run_tests(variant=Variant(), watch=watch, control=False)

        gate = StepContract([self.check, gather]).begin(self.root)
        self.edit(1)
        bare = tally(self.runner.read(self.bare(self.runner.flags.format(report)), report))
        verdict = gate.claim_done()
        print(f"bare: {dict(Counter(status for _, status in bare.elements()))}")
        print("accepted" if verdict.accepted else verdict.feedback)
        is_same = verdict.accepted and bool(bare)
        for name, run in runs.items():
            gated = tally((case.id, case.status) for case in run.report.cases)
            is_same &= gated == bare
            print(f"{name}: {(bare & gated).total()} of {bare.total()} results are the same")
            for side, more in (("bare", bare - gated), ("gate", gated - bare)):
                for title, status in list(more)[:10]:
                    print(f"  only {side}: {status} {title}")
        return is_same

    def measure(self, tries: int, claims: dict[str, int | None]) -> dict[str, list[float]]:
        """The bare command's seconds, and each claim's ratio to them: CPU, then clock."""
        self.bare()  # the first build, as begin() makes the gate's
        gate = StepContract([self.check]).begin(self.root)

        def timed(value: int | None) -> tuple[float, float]:
            def claim() -> None:
                verdict = gate.check()
                assert verdict.accepted == (value != 2), verdict.feedback

            self.edit(value)
            return cost(claim)

        rounds = []
        for _ in range(tries):
            self.edit(None)
            rounds.append({"bare": cost(self.bare)})
            for name, value in claims.items():
                if value == 2:
                    timed(value)  # the whole run in which it fails first
                rounds[-1][name] = timed(value)
        found = {"bare, in seconds": [median(one["bare"][n] for one in rounds) for n in (0, 1)]}
        for name in claims:
            found[name] = [median(one[name][n] / one["bare"][n] for one in rounds) for n in (0, 1)]
        return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runner", choices=RUNNERS)
    for name in ("checkout", "command", "source", "new_test"):
        parser.add_argument(name)
    parser.add_argument("--tries", type=int, default=3)
    parser.add_argument("--no-compare", action="store_true")
    given = parser.parse_args()
    root = Path(given.checkout).resolve()
    if (root / given.new_test).exists():
        parser.error(f"{given.new_test} exists already")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # both sides get their usual caches
    checkout = Checkout(RUNNERS[given.runner], root, given.command, given.source, given.new_test)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DONEGATE_STATE_DIR"] = folder
        try:
            is_same = given.no_compare or checkout.compare(Path(folder, "report.xml"))
            if given.tries:
                checkout.restore()
                for name, (cpu, clock) in checkout.measure(given.tries, CLAIMS).items():
                    print(f"{name:24}{cpu:6.2f} CPU {clock:6.2f} clock")
        finally:
            checkout.restore()
    return int(not is_same)


if __name__ == "__main__":
    sys.exit(main())
