"""The gate's record of tool calls, the task, and when an earlier pass may serve a claim."""

import json

import pytest

from donegate import ContractError, NotDone, Refusal, StepContract, verifier
from donegate.testing import assert_accepted, assert_refused, passing, refusing


def watching(seen, **options):
    return StepContract([verifier(name="look")(lambda context: seen.append(context))], **options)


@pytest.mark.parametrize(
    ("ending", "ok"),
    [
        ({"result": "Refunded."}, True),
        ({"result": None}, True),
        ({"result": "Errors found: 0"}, True),
        ({"result": {"error": None, "id": 1}}, True),
        ({"result": "Error: the order is locked"}, False),
        ({"result": {"error": "locked"}}, False),
        ({"result": '{"error": {"code": 409}}'}, False),
        ({"result": {"isError": True, "content": []}}, False),
        ({"error": TimeoutError()}, False),
        ({"result": "Error 404 is explained here.", "ok": True}, True),
    ],
)
def test_a_call_fails_in_the_ordinary_ways(ending, ok):
    gate = watching(seen := []).begin()
    gate.record_call("refund", {"order": "W1"}, **ending)
    gate.claim_done()
    assert [call.ok for call in seen[0].calls] == [ok]


def test_the_owner_says_what_success_is_for_a_tool():
    contract = watching(seen := [], succeeded={"pay": lambda result: result["status"] == "paid"})
    gate = contract.begin()
    for result in ({"status": "paid"}, {"status": "declined"}, "unreadable"):
        gate.record_call("pay", {}, result=result)
    gate.claim_done()
    assert [call.ok for call in seen[0].calls] == [True, False, False]


def test_a_journal_masks_and_bounds_a_call_and_says_that_it_did(tmp_path):
    contract, journal = watching(seen := []), tmp_path / "run.jsonl"
    gate, rows = contract.begin(journal=journal), [{"id": n} for n in range(20_000)]
    gate.record_call("list", {}, result=rows, id="a")
    gate.record_call("login", {"password": "Tr0ub4dor"}, result="ok", id="b")
    gate.record_call("ping", {"host": "db"}, result="ok", id="c")
    gate.check()
    resumed = contract.resume(journal)
    resumed.record_call("ping", {"host": "db"}, result="ok", id="c")
    resumed.check()
    assert (seen[0].calls[0].result, all(call.is_whole for call in seen[0].calls)) == (rows, True)
    assert [call.is_whole for call in seen[1].calls] == [False, False, True]
    assert "Tr0ub4dor" not in journal.read_text()
    assert journal.stat().st_size < 60_000


def test_a_call_outdates_an_acceptance_and_a_review():
    gate = StepContract([passing()]).begin()
    gate.claim_done("Refunded.")
    gate.record_call("cancel_refund", {}, result="ok")
    with pytest.raises(NotDone, match="changed_since_accepted"):
        gate.ensure_done()
    assert_accepted(gate.claim_done("Refunded."))
    assert gate.ensure_done() == "Refunded."

    gate = StepContract([refusing(kind="needs_review")]).begin()
    gate.claim_done()
    gate.authorize("refund")
    assert_refused(gate.approve(by="owner"), "review_outdated")


@pytest.mark.parametrize("block_tools", [True, False])
def test_a_verifier_stops_a_call_before_it_is_made(block_tools):
    def only_small(context, tool, arguments):
        if arguments["amount"] > 10:
            yield Refusal("too_much", "That is more than 10.")

    rule = verifier(name="small", authorize=only_small)(lambda context: None)
    gate = StepContract([rule], block_tools=block_tools).begin()
    assert gate.authorize("pay", {"amount": 10})
    assert_refused(gate.authorize("pay", {"amount": 11}), "too_much")
    assert_refused(gate.authorize("pay", {}), "verifier_error")


def test_the_task_grows_and_outlasts_a_resume(tmp_path):
    contract, journal = watching(seen := []), tmp_path / "run.jsonl"
    contract.begin(task="Add half().", journal=journal).set_task("Add half(). And third().")
    contract.resume(journal).claim_done()
    assert seen[0].task == "Add half(). And third()."
    assert json.loads(journal.read_text().splitlines()[0])["data"]["task"] == "Add half()."
    with pytest.raises(ContractError, match="must be text"):
        contract.begin(task=["Add half()."])


@pytest.mark.parametrize(
    ("is_watched", "between", "runs"),
    [
        (True, lambda gate: None, 1),
        (False, lambda gate: None, 2),
        (True, lambda gate: gate.authorize("shell"), 2),
        (True, lambda gate: gate.record_call("shell"), 2),
        (True, lambda gate: gate.reopen(), 2),
        (True, lambda gate: gate.watch_calls(), 2),
    ],
    ids=["quiet", "unwatched", "call begun", "call ended", "reopened", "next turn"],
)
def test_a_pass_serves_a_claim_only_if_nothing_happened_since(workspace, is_watched, between, runs):
    made = []

    @verifier
    def costly(context):
        if context.recall(by_content=False) != "passed":
            context.remember()
            made.append(1)

    gate = StepContract([costly]).begin(workspace)
    if is_watched:
        gate.watch_calls()
    gate.check()
    between(gate)
    assert gate.claim_done().receipt == ""
    assert len(made) == runs


def test_a_pass_that_is_reused_by_content_is_named_in_the_receipt(workspace):
    @verifier
    def costly(context):
        if context.recall() != "passed":
            context.remember()

    gate = StepContract([costly]).begin(workspace)
    gate.check()
    assert "reused its earlier pass" in gate.claim_done().feedback


def test_a_missing_answer_is_the_agents_to_mend_and_another_crash_is_not():
    reads = StepContract([verifier(name="reads")(lambda context: context.answer.strip() or None)])
    assert_refused(reads.begin().claim_done(), "no_answer", kind="fixable")
    crashes = StepContract([verifier(name="crashes")(lambda context: None.strip())])
    assert_refused(crashes.begin().claim_done(), "verifier_error")
