"""A journalled run is killed at 200 seeded points, and resumed after each."""

import json
import random
import subprocess

from support import python

# In a process of its own, so that it can fork cheaply. Each child kills itself on a chosen line
# of donegate's code, or part-way through a write.
VICTIMS = """\
import json, os, signal, sys
from pathlib import Path
import donegate
from donegate import FileCheck, JournalError, NotDone, StepContract

contract = StepContract([FileCheck("state", contains="good")], max_claims=3)
home = os.path.dirname(donegate.__file__)


def work(folder, fuse, say):
    def burn():
        fuse[0] -= 1
        if fuse[0] == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def trace(frame, event, argument):
        if frame.f_code.co_filename.startswith(home) and "text.py" not in frame.f_code.co_filename:
            burn()
            return trace

    def write(descriptor, data):
        for _ in range(40):
            burn()
        return real(descriptor, data[:97])

    (folder / "w").mkdir(parents=True)
    real, os.write = os.write, write
    sys.settrace(trace)
    gate = contract.begin(folder / "w", journal=folder / "run.jsonl")
    say("begun")
    for state in ("evil", "good", "evil", "good"):
        (folder / "w/state").write_text(state)
        say(gate.claim_done(state).to_dict())
    sys.settrace(None)
    os.write = real


def aftermath(folder):
    try:
        gate = contract.resume(folder / "run.jsonl")
    except JournalError as error:
        return {"error": str(error), "exists": (folder / "run.jsonl").exists()}
    events = [json.loads(line) for line in open(gate.journal) if line.endswith("\\n")]
    try:
        answer = gate.ensure_done()
    except NotDone:
        answer = None
    return {
        "verdicts": [e["data"]["verdict"] for e in events if e["type"] == "judged"],
        "claims": [e["data"]["answer"]["value"] for e in events if e["type"] == "claimed"],
        "done": answer and (folder / "w/state").read_text(),
        "left": gate.claims_left,
    }


base = Path(sys.argv[1])
for name in ("cold", "warm"):
    fuse = [0]
    work(base / name, fuse, lambda _: None)
    aftermath(base / name)
for number, fraction in enumerate(json.loads(sys.argv[2])):
    folder = base / str(number)
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        pipe = open(writing, "w", buffering=1)
        work(folder, [1 + int(-fuse[0] * fraction)], lambda x: print(json.dumps(x), file=pipe))
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        returned = [json.loads(line) for line in pipe]
    killed = os.waitpid(pid, 0)[1] != 0
    print(json.dumps({"killed": killed, "returned": returned, **aftermath(folder)}), flush=True)
"""


def test_every_returned_verdict_survives_and_nothing_is_wrongly_accepted(tmp_path):
    seeded = random.Random(0)
    points = json.dumps([seeded.random() * 0.9 for _ in range(200)])
    output = subprocess.check_output([*python(VICTIMS), tmp_path, points], text=True)
    runs = [json.loads(line) for line in output.splitlines()]
    assert [run["killed"] for run in runs] == [True] * 200
    assert {len(run["returned"]) for run in runs} == {0, 1, 2, 3, 4}
    for run in runs:
        if "error" in run:
            assert (run["returned"], run["exists"]) == ([], False), run  # so begin() can be tried
            continue
        returned = [{k: v for k, v in r.items() if k != "feedback"} for r in run["returned"][1:]]
        assert run["verdicts"][: len(returned)] == returned
        assert run["done"] in (None, "good")
        judged = list(zip(run["claims"], run["verdicts"], strict=True))
        assert all(claim == "good" for claim, verdict in judged if verdict["accepted"])
        assert run["left"] == 3 - sum(not verdict["accepted"] for _, verdict in judged)
