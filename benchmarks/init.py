"""Is `donegate init`, with no flags, right on real repositories?

    python benchmarks/init.py FOLDER OUT.jsonl

FOLDER holds a checkout of each repository in init.json, under its name and at its commit, with its
dependencies installed as its contributors would. init.json also has the numbers of tests that run
and that fail under the project's own command, as that command printed them without donegate.

`init` is right if its run shows the same numbers, and the gate then judges the unchanged checkout
as those numbers demand. OUT gets a line for each, and a second call goes on where the first ended.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def measure(root, known):
    with tempfile.TemporaryDirectory() as state:

        def donegate(*words):
            line = [sys.executable, "-m", "donegate", *words, "--json"]
            env = os.environ | {"DONEGATE_STATE_DIR": state}
            done = subprocess.run(line, cwd=root, env=env, input="", capture_output=True, text=True)
            return done, json.loads(done.stdout or "{}")

        (root / "donegate.toml").unlink(missing_ok=True)
        done, found = donegate("init")
        if done.returncode:
            return {"right": False, "message": done.stderr}
        suites = found["suites"]
        counts = [sum(s["tests"] for s in suites), sum(len(s["failing"]) for s in suites)]
        donegate("begin")
        check, verdict = donegate("check")
        codes = sorted({refusal["code"] for refusal in verdict.get("refusals", ())})
        is_judged = codes == ["tests_failed"] if known["failing"] else check.returncode == 0
        right = is_judged and counts == [known["tests"], known["failing"]]
        commands = [suite["command"] for suite in suites]
        return {"right": right, "commands": commands, "counts": counts, "codes": codes}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    args.out.touch()
    done = dict(map(json.loads, args.out.read_text().splitlines()))
    for name, known in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
        root = args.folder / name.partition("/")[2]
        if name not in done and root.is_dir():
            done[name] = measure(root, known)
            with args.out.open("a") as out:
                print(json.dumps([name, done[name]]), file=out)
        print(name, done.get(name, "has no checkout"), flush=True)
    print(f"Right on {sum(result['right'] for result in done.values())} of {len(done)}.")


if __name__ == "__main__":
    main()
