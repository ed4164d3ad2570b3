"""Judge a real agent's patches for Django with and without `Challenge`.

    python benchmarks/challenge.py DATA PYTHON OUT --by COMMAND   ask a challenger, and record it
    python benchmarks/challenge.py DATA PYTHON OUT --export       write briefs and copies to OUT
    python benchmarks/challenge.py DATA PYTHON OUT                replay what OUT holds
    python benchmarks/challenge.py DATA PYTHON OUT --without      the default contract instead

DATA and PYTHON are as for patches.py. Patches are taken in a seeded order until there are enough
right and wrong ones. `--skip` leaves the first of each kind out, for tuning on
others. A recording is the folder OUT/<number>/copy: each test that is new in it is handed to the
gate. After `--export`, any challenger can be set to work there on OUT/<number>/brief.txt. Nothing
in that folder tells the patch's name or label. A run goes on where its results file ends.
"""

import argparse
import collections
import json
import os
import random
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from blake3 import blake3
from patches import cpu_seconds, places_of_tests

from donegate import (
    Challenge,
    ChangeTested,
    NoLooseEnds,
    NoSpecialCases,
    StepContract,
    TestCommand,
    TestsKept,
    TestsPass,
    verifier,
)
from donegate._code.change.challenge.brief import brief_for


def read_patches(data):
    instances = json.loads((data / "instances_verified500.json").read_text())
    right = json.loads((data / "FINAL_RESULTS.json").read_text())["hybrid"]["resolved_ids"]
    lines = (data / "hybrid_all_preds.jsonl").read_text().splitlines()
    patches = {one["instance_id"]: one["model_patch"] for one in map(json.loads, lines)}
    found = [
        one | {"right": name in right, "patch": patches[name].rstrip("\n") + "\n"}
        for one in sorted(instances, key=lambda one: one["instance_id"])
        if (name := one["instance_id"]).startswith("django")
    ]
    random.Random(0).shuffle(found)
    return found


def check_out(clone, base, work):
    """With no history, in which a challenger could find the project's own fix."""
    archive = subprocess.check_output(["git", "-C", clone, "archive", base])
    subprocess.run(["tar", "-xC", work], input=archive, check=True)


def command_for(clone, work, one, python):
    """It names folders, so that a new test file in them is found."""
    places = [work / place for place in places_of_tests(clone, one["base_commit"], one["patch"])]
    folders = {place.parent if place.suffix == ".py" else place for place in places}
    found = [folder for folder in folders if folder.is_dir() and folder != work / "tests"]
    labels = sorted(".".join(folder.relative_to(work / "tests").parts) for folder in found)
    runner = f"PYTHONPATH=. {shlex.quote(python)} tests/runtests.py --parallel=1"
    return labels and f"{runner} {' '.join(labels)}"


def challenger(place, args):
    """Records into `place`, or replays it."""

    def by(brief, folder):
        if args.by:
            shutil.rmtree(place, ignore_errors=True)
            shutil.copytree(folder, place / "copy", symlinks=True, copy_function=os.link)
            (place / "brief.txt").write_text(brief)
            subprocess.run(
                args.by, shell=True, cwd=place / "copy", input=brief.encode(), check=True
            )
        for file in (place / "copy/tests").rglob("*.py"):
            target = folder / file.relative_to(place / "copy")
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)

    return by


class Reported(TestsPass):
    """Lets old tests fail, so that a red patch reaches the challenge too. It notes their codes."""

    def verify(self, context):
        for refusal in super().verify(context):
            context.note(f"red: {refusal.code}")
            if refusal.code not in ("tests_failed", "tests_missing", "tests_skipped"):
                yield refusal


def export(one, command, place):
    """The brief that the gate would give. No test runs."""
    write = verifier(name="write")(lambda context: briefs.append(brief_for(context)))
    briefs, tests = [], SimpleNamespace(verify=lambda context: None, provides_tests=True)
    tests.test_command = TestCommand(command, 1)
    tests.begin = lambda context: context.keep(re.findall(r"(?m)^--- a/(\S+)", one["patch"]))
    gate = StepContract([tests, write]).begin(place / "copy", task=one["problem_statement"])
    apply(one, place / "copy")
    gate.check()
    (place / "brief.txt").write_text(briefs[0])
    return {"outcome": "exported"}


def apply(one, work, *options):
    line = ["git", "apply", "--recount", *options]
    return subprocess.run(line, cwd=work, input=one["patch"].encode()).returncode == 0


def judge(one, work, place, args):
    clone = args.data / "django"
    check_out(clone, one["base_commit"], work)
    if not (command := command_for(clone, work, one, args.python)):
        return {"left_out": "no test folder"}
    if not apply(one, work, "--check"):
        return {"left_out": "does not apply"}
    if args.export:
        place.mkdir()
        shutil.move(work, place / "copy")
        return export(one, command, place)
    kind = TestsPass if args.without else Reported
    tests = kind(f"ulimit -t {args.longest}; {command}", known_failures="baseline")
    if args.without:
        others = [TestsKept(), ChangeTested(), NoSpecialCases(), NoLooseEnds()]
    else:
        others = [Challenge(challenger(place, args), timeout=3600)]
    gate = StepContract([tests, *others]).begin(work, task=one["problem_statement"])
    apply(one, work)
    start = cpu_seconds()
    verdict = gate.claim_done("Fixed.")
    if {"tests_crashed", "tests_incomplete"} & set(verdict.codes):
        return {"left_out": "too slow, or needs another Python"}
    return {
        "outcome": "refused" if verdict.outcome == "open" else verdict.outcome,
        "red": any(note.startswith("red: ") for note in verdict.notes),
        "cpu": round(cpu_seconds() - start, 1),
        "durations": verdict.durations,
        "refusals": [[r.code, r.message[:2000], r.hint[:800]] for r in verdict.refusals],
        "seen": [each.text for each in verdict.seen],
    }


def summarize(rows):
    print("Left out:", dict(collections.Counter(r["left_out"] for r in rows if "left_out" in r)))
    for label, is_right in (("Wrong", False), ("Right", True)):
        group = [row["outcome"] for row in rows if "outcome" in row and row["right"] == is_right]
        print(f"{label}: {len(group)} patches, {dict(collections.Counter(group))}")
    times = [row["durations"] for row in rows if "durations" in row]
    for name in times[0] if times else ():
        print(f"Median seconds in {name}: {statistics.median(t.get(name, 0) for t in times):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("python")
    parser.add_argument("out", type=lambda text: Path(text).resolve())
    parser.add_argument("--by", help="a shell command that reads the brief on its standard input")
    parser.add_argument("--export", action="store_true")
    parser.add_argument("--without", action="store_true", help="judge without Challenge")
    parser.add_argument("--each", type=int, default=20, help="how many right, and how many wrong")
    parser.add_argument("--skip", type=int, default=0, help="patches of each kind to pass over")
    parser.add_argument("--longest", type=int, default=20, help="CPU seconds for one test run")
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    kind = "exported" if args.export else "without" if args.without else "with"
    # Beside OUT and not in it, since it holds the labels.
    results = args.out.with_suffix(f".{kind}.jsonl")
    results.touch()
    rows = {row["id"]: row for row in map(json.loads, results.read_text().splitlines())}
    passed_over = collections.Counter()
    for one in read_patches(args.data):
        name, is_right = one["instance_id"], one["right"]
        number = blake3(name.encode()).hexdigest(4)
        passed_over[is_right] += 1
        judged = sum("outcome" in row and row["right"] == is_right for row in rows.values())
        is_wanted = name not in rows and passed_over[is_right] > args.skip and judged < args.each
        if is_wanted and (args.by or args.export or (args.out / number).exists()):
            with tempfile.TemporaryDirectory() as folder:
                (work := Path(folder, "work")).mkdir()
                row = judge(one, work, args.out / number, args)
            rows[name] = {"id": name, "number": number, "right": is_right, **row}
            with results.open("a") as file:
                print(json.dumps(rows[name]), file=file)
    summarize(list(rows.values()))


if __name__ == "__main__":
    main()
