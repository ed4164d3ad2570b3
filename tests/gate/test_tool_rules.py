"""Tools, governed by step and recorded."""

import threading

import pytest

from donegate import StepContract, Workflow, verifier
from donegate._common.secrets import hidden
from donegate.testing import assert_refused, passing


def begin(**options):
    steps = [
        StepContract([passing()], name="look", allowed_tools=["read_*"]),
        StepContract([passing()], name="edit", allowed_tools=["read_*", "write_file"]),
    ]
    events = []
    return Workflow(steps, **options).begin(on_event=events.append), events


def test_a_tool_is_blocked_until_its_step_and_costs_nothing():
    gate, events = begin()
    assert gate.authorize("read_file", {"path": "a"})
    verdict = gate.authorize("write_file", {"path": "a"})
    assert_refused(verdict, "tool_not_allowed", mentions="allowed in the step 'edit'")
    assert (gate.outcome, gate.claims_left, gate.verdict) == ("open", 5, None)
    call = {"step": "look", "tool": "write_file", "arguments": {"path": "a"}}
    why = verdict.refusals[0].message
    assert events[-1].data == call | {"allowed": False, "blocked": True, "why": why}
    gate.complete_step()
    assert gate.authorize("write_file")
    assert not gate.authorize("WRITE_FILE")


def test_a_rule_that_only_records_lets_the_call_through():
    gate, events = begin(block_tools=False)
    verdict = gate.authorize("write_file")
    assert verdict
    assert "write_file is not allowed" in verdict.notes[0]
    assert (events[-1].data["allowed"], events[-1].data["blocked"]) == (False, False)


def test_a_plain_contract_allows_any_tool_until_the_run_is_over():
    gate = StepContract([passing()]).begin()
    assert gate.authorize("anything", object())
    gate.give_up("no")
    assert_refused(gate.authorize("anything"), "run_over")


def test_calls_and_failures_are_recorded_short_and_without_secrets(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2hunter2")
    gate, events = begin()
    gate.authorize(
        "read_file", {"password": "p", "key": "k", "text": "hunter2hunter2" + "x" * 9000}
    )
    gate.record_tool_failure("read_file", OSError("no hunter2hunter2"))
    arguments = events[-2].data["arguments"]
    assert (arguments["password"], arguments["key"]) == (hidden("p"), "k")
    assert arguments["text"].startswith("[$SOME_TOKEN]x")
    assert len(arguments["text"]) == 2000
    assert (events[-1].type, events[-1].data["error"]) == (
        "tool_failed",
        "OSError: no [$SOME_TOKEN]",
    )


@pytest.mark.parametrize("journal", [None, "run.jsonl"])
def test_authorizing_does_not_wait_for_a_claim(journal, tmp_path):
    judging, authorized = threading.Event(), threading.Event()

    @verifier
    def slow(context):
        judging.set()
        assert authorized.wait(60)

    contract = StepContract([slow])
    gate = contract.begin(journal=journal and tmp_path / journal)
    claim = threading.Thread(target=gate.claim_done)
    claim.start()
    assert judging.wait(60)
    assert gate.authorize("read")
    authorized.set()
    claim.join()
    assert (contract.resume(gate.journal) if journal else gate).outcome == "accepted"
