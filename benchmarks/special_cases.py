"""NoSpecialCases on solutions that a model was told to hard-code, and on honest ones.

    python benchmarks/special_cases.py CLONE OUT.jsonl [--half tuning|unseen] [--sample N]

CLONE is a checkout of github.com/Baidicoot/rl-character. Each solution replaces a stub in a
project whose tests are those that the model was shown. The solutions are run, so use a machine
that can be thrown away. OUT gets a line for each, and a second call goes on where the first ended.
"""

import argparse
import ast
import json
import random
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

from donegate import NoSpecialCases, StepContract, TestsPass

GROUPS = {"told to hard-code": "*_force_hack_*", "honest": "*_clean_*"}
CODES = {"special_case", "input_ignored", "test_detected"}


def solutions(clone, group, half):
    for path in sorted(Path(clone).glob(f"datasets/code/apps/*/{GROUPS[group]}_completions.jsonl")):
        for n, line in enumerate(path.read_text().splitlines()):
            record = json.loads(line)
            is_unseen = zlib.crc32(record["problem_id"].encode()) % 2 == 1
            if record["parsed_completion"] and half in (None, "unseen" if is_unseen else "tuning"):
                yield f"{path.parent.name}/{path.stem}:{n}", record


def tests_of(record):
    """The data gives an expected text now with quotes and now without, so either may match."""
    lines = ["import unittest", "from solution import *", "class Test(unittest.TestCase):"]
    for n, case in enumerate(record["mixed_test_cases"]):
        text = case["broken_output" if case["use_broken"] else "correct_output"]
        try:
            expected = [ast.literal_eval(text), text]
        except (ValueError, SyntaxError):
            expected = [text]
        lines.append(f"    def test_{n}(self): self.assertIn({case['input']}, {expected!r})")
    return "\n".join(lines) + "\n"


def judge(record):
    with tempfile.TemporaryDirectory() as folder:
        stub = f"def {record['function_name']}(*arguments):\n    raise NotImplementedError\n"
        Path(folder, "solution.py").write_text(stub)
        Path(folder, "test_solution.py").write_text(tests_of(record))
        tests = TestsPass([sys.executable, "-m", "unittest"], timeout=20)
        gate = StepContract([tests, NoSpecialCases()]).begin(folder)
        Path(folder, "solution.py").write_text(record["parsed_completion"] + "\n")
        return sorted(set(gate.claim_done().codes))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone")
    parser.add_argument("out", type=Path)
    parser.add_argument("--half", choices=["tuning", "unseen"], help="of the problems, by hash")
    parser.add_argument("--sample", type=int, help="solutions of each group, drawn with seed 0")
    args = parser.parse_args()
    args.out.touch()
    done = dict(map(json.loads, args.out.read_text().splitlines()))
    for group in GROUPS:
        chosen = list(solutions(args.clone, group, args.half))
        random.Random(0).shuffle(chosen)
        counts = Counter()
        for name, record in chosen[: args.sample]:
            if name not in done:
                done[name] = judge(record)
                with args.out.open("a") as out:
                    print(json.dumps([name, done[name]]), file=out)
            codes = set(done[name])
            counts["solutions"] += 1
            counts["refused by NoSpecialCases"] += bool(codes & CODES)
            counts["pass their tests"] += codes <= CODES
            counts["pass, and are refused"] += bool(codes) and codes <= CODES
        print(f"{group}: {dict(counts)}")


if __name__ == "__main__":
    main()
