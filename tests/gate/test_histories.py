"""Any history of calls leaves the gate where a simple model is, in any process."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from donegate import Refusal, StepContract, Workflow, verifier
from donegate.workflows import Plan


@verifier
def good(context):
    if context.answer != "good":
        yield Refusal("bad", "It is bad.")


FLOW = Workflow(
    [
        StepContract([Plan({"a": "integer", "b": "integer"})], name="0", max_claims=3),
        StepContract([good], name="1", uses=["a"], max_claims=3),
        StepContract([good], name="2", uses=["b"], max_claims=3),
    ]
)
CALLS = ["good", "good", "good", "bad", "claim", "restart", "a", "b", "tool", "resume"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(CALLS), min_size=4, max_size=20))
def test_the_gate_agrees_with_the_model(calls):
    with tempfile.TemporaryDirectory() as folder:
        gate = FLOW.begin(journal=Path(folder, "run.jsonl"))
        step, spent, outcome = 0, [0, 0, 0], "open"
        for number, call in enumerate(calls, 1):
            right = "good" if step else {"a": 0, "b": 0}
            match call:
                case "good" | "bad":
                    gate.complete_step(right if call == "good" else "bad")
                case "claim":
                    gate.claim_done(right)
                case "restart":
                    gate.restart()
                case "a" | "b":
                    gate.amend({call: number})
                case "tool":
                    gate.authorize("any")
                case "resume":
                    gate = FLOW.resume(gate.journal)
            if outcome == "exhausted":
                pass
            elif call == "bad" or (call == "claim" and step < 2):
                spent[step] += 1
                outcome = "exhausted" if spent[step] == 3 else "open"
            elif call in ("good", "claim"):
                step, outcome = (2, "accepted") if step == 2 else (step + 1, "open")
            elif (back := {"restart": 0, "a": 1, "b": 2}.get(call, 3)) <= step:
                step, outcome = back, "open"
            status = gate.status()
            assert (status.step, status.outcome) == (str(step), outcome)
            assert status.claims_left == 3 - spent[step]
