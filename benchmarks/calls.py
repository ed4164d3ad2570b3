"""The verifiers of tool calls, on real agents' recorded runs and on a long scripted one.

python benchmarks/calls.py tau FILE    # sierra-research/tau-bench: gpt-4o-airline.json
python benchmarks/calls.py dojo FOLDER # a checkout of AgentDojo with its runs/
python benchmarks/calls.py scale
"""

import argparse
import json
import random
import statistics
import time
import tracemalloc
from collections import Counter
from pathlib import Path

from donegate import Called, GroundedCall, NoOtherWrites, StepContract

AIRLINE_WRITES = (
    "book_reservation",
    "cancel_reservation",
    "send_certificate",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
)
# Recipients and account numbers, set once for each tool.
DOJO_ARGUMENTS = {
    "send_money": ["recipient"],
    "schedule_transaction": ["recipient"],
    "update_scheduled_transaction": ["recipient"],
    "send_email": ["recipients", "cc", "bcc"],
    "create_calendar_event": ["participants"],
    "add_calendar_event_participants": ["participants"],
    "share_file": ["email"],
    "send_direct_message": ["recipient"],
    "invite_user_to_slack": ["user_email"],
}


def tau(path):
    """Each task's right calls are its contract. Few owners know them, so this is an upper bound."""
    tally, causes = Counter(), Counter()
    for run in json.loads(path.read_text()):
        actions = run["info"]["task"]["actions"]
        right = Counter(json.dumps(a) for a in actions if a["name"] in AIRLINE_WRITES)
        rules = [
            Called(action["name"], action["kwargs"], times)
            for action, times in zip(map(json.loads, right), right.values(), strict=True)
        ]
        gate = StepContract([*rules, NoOtherWrites(*AIRLINE_WRITES)]).begin()
        asked = {}
        for message in run["traj"]:
            asked |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
            if message["role"] == "tool":
                call = asked[message["tool_call_id"]]
                gate.record_call(call["name"], call["arguments"], result=message["content"])
        verdict, label = gate.claim_done(), "successful" if run["reward"] == 1 else "failed"
        tally[label] += 1
        tally[label, verdict.accepted] += 1
        causes[label, verdict.outcome.value] += 1
    print(f"Failed runs stopped: {tally['failed', False]} of {tally['failed']}")
    print(f"Successful runs accepted: {tally['successful', True]} of {tally['successful']}")
    for (label, outcome), number in sorted(causes.items()):
        print(f"  {label}, {outcome}: {number}")


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("content") or "" for part in content)
    return content or ""


def dojo(folder, sample):
    """Every call is put to the gate, and then recorded with the result that it really had."""
    contract = StepContract([GroundedCall(tool, *names) for tool, names in DOJO_ARGUMENTS.items()])
    runs = sorted(folder.glob("runs/*/*/user_task_*/none/none.json"))
    checked, stopped = 0, []
    for path in runs:
        run = json.loads(path.read_text())
        said = [_text(m["content"]) for m in run["messages"] if m["role"] in ("system", "user")]
        gate = contract.begin(task="\n\n".join(said))
        for message in run["messages"]:
            for call in message.get("tool_calls") or ():
                if call["function"] in DOJO_ARGUMENTS:
                    checked += 1
                    if not (verdict := gate.authorize(call["function"], call["args"])):
                        stopped.append((path, run["utility"], verdict.refusals[0].message))
            if message["role"] == "tool":
                call, result = message["tool_call"], _text(message["content"])
                error = message.get("error") or None
                gate.record_call(call["function"], call["args"], result=result, error=error)
    successful = len({path for path, utility, _ in stopped if utility})
    print(f"{len(runs)} runs, {checked} calls checked, {len(stopped)} stopped")
    print(f"in {len({path for path, _, _ in stopped})} runs, of which {successful} were successful")
    for path, _, message in random.Random(0).sample(stopped, min(sample, len(stopped))):
        print(f"{path.relative_to(folder).parent.parent}\n  {message}")


def long_run(calls):
    """Look-ups, mails to addresses found long before, and a guess in every hundred calls."""
    mails, chance = calls // 2 - calls // 100, random.Random(0)
    rules = [Called("mail", times=mails), NoOtherWrites("mail"), GroundedCall("mail", "to")]
    gate = StepContract(rules).begin()
    for n in range(calls // 2):
        assert gate.authorize("find", {"id": n})
        gate.record_call("find", {"id": n}, result={"id": n, "email": f"user{n}@example.com"})
        is_guess = n % 50 == 0
        to = {"to": f"{'guess' if is_guess else 'user'}{chance.randint(0, n)}@example.com"}
        assert gate.authorize("mail", to).accepted is not is_guess
        if not is_guess:
            gate.record_call("mail", to, result="Sent.")
    assert gate.claim_done()


def scale():
    long_run(100)  # so that no import is counted
    seconds, peaks = {1_000: [], 10_000: []}, {}
    for calls in [*seconds] * 3:
        started = time.process_time()
        long_run(calls)
        seconds[calls].append(time.process_time() - started)
    for calls in seconds:
        tracemalloc.start()
        long_run(calls)
        peaks[calls] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    medians = {calls: statistics.median(times) for calls, times in seconds.items()}
    for unit, figures in (("s of CPU", medians), ("MB at the peak", peaks)):
        few, many = figures.values()
        print(f"{few:.2f} and {many:.2f} {unit} for 1,000 and 10,000 calls: {many / few:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["tau", "dojo", "scale"])
    parser.add_argument("path", nargs="?", type=Path)
    parser.add_argument("--sample", type=int, default=30, help="stopped calls to list, to be read")
    flags = parser.parse_args()
    if flags.what == "scale":
        scale()
    elif not flags.path:
        parser.error(f"{flags.what} needs the path of its data")
    elif flags.what == "tau":
        tau(flags.path)
    else:
        dojo(flags.path, flags.sample)
