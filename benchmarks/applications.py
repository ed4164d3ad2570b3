"""How the contract that `donegate init` writes judges work on five applications.

    python benchmarks/applications.py unfinished NAME CHECKOUT OUT.jsonl [--bare N]
    python benchmarks/applications.py commits NAME CHECKOUT OUT.jsonl [--bare N] [--tests-only]
    python benchmarks/applications.py summary OUT.jsonl

NAME is a table of applications.toml, and CHECKOUT a clone with its dependencies installed. Its
tracked files are overwritten, and untracked ones that git does not ignore are removed. `init` runs
there unless it has a donegate.toml already.

`unfinished` applies each of the eight changes. `commits` replays the newest commits that touch the
application, each from its parent, with the tests that fail there as known failures. It leaves out
the other checks that fail there, or with `--tests-only` all of them. For the first N of either, the
contract's commands run bare before the claim, to compare their CPU time. OUT gets a line for each,
and a second call goes on where the first ended.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import attrs

from donegate import CommandSucceeds, StepContract, TestsPass
from donegate.config import load

APPLICATIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
NEWEST = 22  # commits of an application, unless its table names another number


def timed(job):
    before = sum(os.times()[:4])
    return job(), sum(os.times()[:4]) - before


class Checkout:
    def __init__(self, name, clone):
        self.known = APPLICATIONS[name]
        self.root = clone.resolve() / self.known.get("folder", "")
        self.move_to(self.known["commit"])
        if not (self.root / "donegate.toml").exists():
            subprocess.run([sys.executable, "-m", "donegate", "init"], cwd=self.root, check=True)
        self.contract = load(self.root).contract

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.root, text=True)

    def move_to(self, commit):
        self.git("checkout", "-qf", "--detach", commit)
        self.git("clean", "-qfd", "-e", "donegate.toml")
        self.edit(e for e in self.known.get("setup", ()) if (self.root / e["path"]).exists())
        if "install" in self.known:
            subprocess.run(self.known["install"], shell=True, cwd=self.root, check=True)

    def edit(self, edits):
        for edit in edits:
            file = self.root / edit["path"]
            file.parent.mkdir(exist_ok=True)
            text = file.read_text() if file.exists() else ""
            file.write_text(
                text.replace(edit["old"], edit["new"]) if "old" in edit else text + edit["new"]
            )

    def passes(self, verifier):
        # Vitest would wait for edits, and Go would print an earlier result without running a test.
        how = {"cwd": self.root, "env": os.environ | {"CI": "1", "GOFLAGS": "-count=1"}}
        done = subprocess.run(verifier.command, shell=True, input=b"", capture_output=True, **how)
        return done.returncode == 0

    def claim(self, contract, gate, with_bare):
        found = {}
        if with_bare:
            commands = [v for v in contract.verifiers if isinstance(v, TestsPass | CommandSucceeds)]
            found["passes"], found["bare"] = timed(lambda: list(map(self.passes, commands)))
        verdict, found["cpu"] = timed(gate.claim_done)
        refused = [f"[{r.code}] {r.message}" for r in verdict.refusals]
        doubts = [seen.text for seen in verdict.seen if seen.caveat]
        unchecked = [seen.text for seen in verdict.not_checked]
        outcome = {"open": "sent back", "needs_review": "review"}.get(
            verdict.outcome, verdict.outcome
        )
        outcome = "accepted, but" if verdict.accepted and doubts else outcome
        return found | {
            "outcome": outcome,
            "refused": refused,
            "doubts": doubts,
            "unchecked": unchecked,
        }


def unfinished(checkout, done, options):
    contract = checkout.contract
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder, "start.jsonl")
        contract.begin(checkout.root, journal=start)
        for n, change in enumerate(checkout.known["changes"]):
            if change["task"] not in done:
                checkout.edit(change["edits"])
                gate = contract.resume(shutil.copy(start, start.with_name(f"{n}.jsonl")))
                gate.set_task(change["task"])
                found = checkout.claim(contract, gate, with_bare=n < options.bare)
                checkout.move_to(checkout.known["commit"])
                said = " ".join(found["refused"] + found["doubts"])
                found["named"] = any(name in said for name in change["names"])
                yield change["task"], found | {"kind": change["kind"]}


def commits(checkout, done, options):
    newest = checkout.known.get("commits", NEWEST)
    log = checkout.git("log", f"-{newest}", "--no-merges", "--format=%h %s", "--", ".").splitlines()
    for n, line in enumerate(log):
        if line not in done:
            commit, _, subject = line.partition(" ")
            checkout.move_to(f"{commit}^")
            verifiers = [
                attrs.evolve(v, known_failures="baseline") if isinstance(v, TestsPass) else v
                for v in checkout.contract.verifiers
                if not isinstance(v, CommandSucceeds) or (options.checks and checkout.passes(v))
            ]
            contract = StepContract(verifiers, ignore=checkout.contract.ignore)
            gate = contract.begin(checkout.root, task=subject)
            checkout.move_to(commit)
            yield line, checkout.claim(contract, gate, with_bare=n < options.bare)


def summary(rows):
    for work in ("unfinished", "commits"):
        chosen = [row for row in rows if row["work"] == work]
        print(f"{work}: {len(chosen)}", dict(Counter(row["outcome"] for row in chosen)))
        if work == "unfinished":
            print(f"  sent back or named for their fault: {sum(row['named'] for row in chosen)}")
    for name in (*APPLICATIONS, ""):
        ratios = [r["cpu"] / r["bare"] for r in rows if "bare" in r and name in ("", r["name"])]
        if ratios:
            middle = statistics.median(ratios)
            print(
                f"CPU, {name or 'all'} ({len(ratios)}):",
                f"median {middle:.2f}x, most {max(ratios):.2f}x",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    works = parser.add_subparsers(dest="work", required=True)
    for work in ("unfinished", "commits"):
        sub = works.add_parser(work)
        sub.add_argument("name", choices=APPLICATIONS)
        sub.add_argument("checkout", type=Path)
        sub.add_argument("out", type=Path)
        sub.add_argument("--tests-only", dest="checks", action="store_false")
        sub.add_argument("--bare", type=int, default=NEWEST)
    works.add_parser("summary").add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.touch()
    rows = list(map(json.loads, options.out.read_text().splitlines()))
    if options.work == "summary":
        return summary(rows)
    measure = unfinished if options.work == "unfinished" else commits
    checkout, done = Checkout(options.name, options.checkout), {row["what"] for row in rows}
    for what, found in measure(checkout, done, options):
        with options.out.open("a") as out:
            row = {"work": options.work, "name": options.name, "what": what} | found
            print(json.dumps(row), file=out)
        print(f"{found['outcome']}: {what}", flush=True)


if __name__ == "__main__":
    main()
