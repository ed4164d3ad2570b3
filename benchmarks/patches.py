"""Judge a real agent's patches for Django and SymPy under the four-verifier contract.

    python benchmarks/patches.py DATA PYTHON results.jsonl [--patches 64]

DATA holds git clones named `django` and `sympy`, which are checked out and cleaned;
`hybrid_all_preds.jsonl` and `FINAL_RESULTS.json` from backspacevenkat/polydev-swe-bench (MIT);
and `instances_verified500.json` from fastxyz/SWE-bench. PYTHON is a Python 3.9 with asgiref,
sqlparse, pytz, mpmath 1.3 and pytest. A run goes on where the results file ends.

The test command names the patch's own test modules. For a patch without any it names those that
the project's next commit to the same files changed, as they were before it.
"""

import argparse
import collections
import json
import os
import random
import re
import statistics
import subprocess
from pathlib import Path

from donegate import ChangeTested, NoSpecialCases, StepContract, TestsKept, TestsPass

TEST_MODULE = r"(?:^|/)tests/(?:.*/)?test[^/]*\.py$"


def git(clone, *words, text=None):
    line = ["git", "-C", clone, *words]
    return subprocess.run(line, input=text, capture_output=True, text=True, check=True).stdout


def places_of_tests(clone, base, patch):
    paths = re.findall(r"(?m)^\+\+\+ b/(\S+)", patch)
    modules = [path for path in paths if re.search(TEST_MODULE, path)]
    if not modules:
        later = git(
            clone, "rev-list", "--reverse", "--no-merges", f"{base}..origin/HEAD", "--", *paths
        )
        for commit in later.split()[:3]:
            names = git(clone, "show", "--name-only", "--format=", commit).split()
            modules = modules or [name for name in names if re.search(TEST_MODULE, name)][:3]
    return modules


def command_for(clone, patch, python):
    """Call it with the base commit checked out. None if no test module can be named."""
    modules = places_of_tests(clone, "HEAD", patch)
    # A module that the patch adds is not there for the baseline, but its folder is.
    places = sorted({m if (clone / m).exists() else str(Path(m).parent) for m in modules})
    places = [place for place in places if (clone / place).exists() and place != "tests"]
    if not places:
        return None
    if clone.name == "sympy":
        return [python, "-m", "pytest", "-q", "-W", "ignore", "-m", "not slow", *places]
    labels = [
        place.removeprefix("tests/").removesuffix(".py").replace("/", ".") for place in places
    ]
    return [python, "tests/runtests.py", "--parallel=1", *labels]


def cpu_seconds():
    """Of this process and those that it waited for. Unlike wall time, load hardly changes it."""
    return sum(os.times()[:4])


def fail_bare(clone, command, tests):
    """Whether the runner itself, with no gate, reports each of these tests as failed."""
    env = os.environ | {"PYTHONPATH": str(clone)}
    run = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True)
    lines = "\n".join(re.findall(r"(?m)^(?:FAIL|ERROR).*", run.stdout + run.stderr))
    return all(re.findall(r"\w+", test.partition("[")[0])[-1] in lines for test in tests)


def judge(clone, base, patch, args):
    python = args.python
    git(clone, "checkout", "--force", "--detach", base)
    git(clone, "clean", "-fdq")
    try:
        git(clone, "apply", "--recount", "--check", text=patch)
    except subprocess.CalledProcessError:
        return {"verdict": "does not apply"}
    module = "django.test" if clone.name == "django" else "sympy"
    if subprocess.run(
        [python, "-c", f"import {module}"], cwd=clone, capture_output=True
    ).returncode:
        return {"verdict": "needs another Python"}
    if not (command := command_for(clone, patch, python)):
        return {"verdict": "no test module"}
    limited = ["prlimit", f"--cpu={args.longest}", *command]
    tests = TestsPass(limited, known_failures="baseline", env={"PYTHONPATH": str(clone)})
    verifiers = [tests, TestsKept(), ChangeTested(seconds=args.seconds), NoSpecialCases()]
    start = cpu_seconds()
    gate = StepContract(verifiers).begin(clone)
    if cpu_seconds() - start > 0.9 * args.longest:  # the limit strikes a little early
        return {"verdict": "slow tests"}
    if "no_tests_passed" in gate.check().codes:  # as when they all need PostgreSQL
        return {"verdict": "no test passes here"}
    git(clone, "apply", "--recount", text=patch)
    start = cpu_seconds()
    first = gate.claim_done("Fixed.")
    spent = cpu_seconds() - start
    verdict = "accepted" if first else "review" if first.outcome == "needs_review" else "refused"
    again = gate.claim_done("It is right as it is.") if verdict == "refused" else first
    failed = [t for r in first.refusals if r.code == "tests_failed" for t in r.details["tests"]]
    if failed and fail_bare(clone, command, failed):
        verdict = "red"
    return {
        "verdict": verdict,
        "again": again.outcome,
        "seconds": round(spent, 1),
        "has_tests": bool(re.search(TEST_MODULE, patch, re.M)),
        "command": command[1:],
        "refusals": [[one.verifier, one.code, one.message[:600]] for one in first.refusals],
        "seen": [one.text for one in first.seen],
        "not_checked": [one.text for one in first.not_checked],
    }


def summarize(rows):
    judged = [row for row in rows if "refusals" in row]
    print("Left out:", dict(collections.Counter(r["verdict"] for r in rows if r not in judged)))
    for label, is_correct in (("Correct", True), ("Wrong", False)):
        group = [row for row in judged if row["correct"] == is_correct]
        verdicts = collections.Counter(row["verdict"] for row in group)
        codes = collections.Counter(c for r in group for c in {one[1] for one in r["refusals"]})
        repeated = sum(r["verdict"] == "refused" and r["again"] == "needs_review" for r in group)
        unchecked = sum(r["verdict"] == "accepted" and bool(r["not_checked"]) for r in group)
        print(f"{label}: {len(group)} patches, {dict(verdicts)}, by code {dict(codes)}")
        print(f"  refused, then sent to review when claimed again: {repeated}")
        print(f"  accepted with something not checked: {unchecked}")
    print("Median CPU seconds for a claim:", statistics.median(row["seconds"] for row in judged))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("python")
    parser.add_argument("results", type=Path)
    parser.add_argument("--patches", type=int, default=64, help="how many to judge")
    parser.add_argument(
        "--seconds", type=float, default=60, help="for experiments; more under load"
    )
    parser.add_argument(
        "--longest", type=int, default=15, help="CPU seconds that a baseline may take"
    )
    args = parser.parse_args()
    data = args.data.resolve()
    instances = json.loads((data / "instances_verified500.json").read_text())
    bases = {one["instance_id"]: one["base_commit"] for one in instances}
    correct = json.loads((data / "FINAL_RESULTS.json").read_text())["hybrid"]["resolved_ids"]
    lines = (data / "hybrid_all_preds.jsonl").read_text().splitlines()
    patches = {one["instance_id"]: one["model_patch"] for one in map(json.loads, lines)}
    names = sorted(name for name in patches if name.startswith(("django", "sympy")))
    random.Random(0).shuffle(names)
    args.results.touch()
    rows = {row["id"]: row for row in map(json.loads, args.results.read_text().splitlines())}
    for name in names:
        if name not in rows and sum("refusals" in row for row in rows.values()) < args.patches:
            clone, patch = data / name.partition("__")[0], patches[name].rstrip("\n") + "\n"
            rows[name] = {"id": name, "correct": name in correct}
            rows[name] |= judge(clone, bases[name], patch, args)
            with args.results.open("a") as file:
                print(json.dumps(rows[name]), file=file)
    summarize(list(rows.values()))


if __name__ == "__main__":
    main()
