import pickle
from itertools import permutations

import pytest

from donegate import AnyOf, Called, ContractError, NoOtherWrites, StepContract, Workflow
from donegate.config import load
from donegate.testing import assert_accepted, assert_refused

REFUND = ("refund", {"order": "W100", "amount": 59.9, "on": "2026-03-25"})
OTHER = ("refund", {"order": "W7", "amount": 5})
INPUTS = {"order": "W100", "refund": {"order": "W100", "amount": "$59.90"}}


def claim(verifiers, *calls, journal=None):
    contract = StepContract(verifiers)
    gate = contract.begin(inputs=INPUTS, journal=journal)
    for tool, arguments, *result in calls:
        gate.record_call(tool, arguments, result=result[0] if result else "ok")
    return (contract.resume(journal) if journal else gate).claim_done("Refunded.")


@pytest.mark.parametrize(
    "where",
    [
        None,
        {"amount": "59,90 €", "on": "25 March 2026"},
        {"order": "W100", "note": None},
        {"order": "inputs.order"},
        {"order": lambda inputs: inputs["order"]},
        "inputs.refund",
        lambda inputs: inputs["refund"],
    ],
)
def test_arguments_compare_by_meaning_and_may_come_from_the_inputs(where):
    assert_accepted(claim([Called("refund", where)], ("look_up", {}), REFUND))
    assert_refused(claim([Called("refund", where)], ("look_up", {})), "call_missing")
    assert_refused(claim([Called("refund", where)], (*REFUND, "Error: locked")), mentions="failed")
    if where:
        assert_refused(claim([Called("refund", where)], OTHER), "call_missing", kind="fixable")


def test_arguments_may_be_json_text():
    assert_accepted(claim([Called("ref*", {"order": "W1"})], ("refund", '{"order": "W1"}')))


def test_a_refusal_names_the_argument_and_hands_over_no_value(tmp_path):
    rule = Called("refund", {"order": "W7", "amount": 61.25})
    verdict = claim([rule], OTHER, journal=tmp_path / "run.jsonl")
    refusal = assert_refused(verdict, "call_missing", mentions="amount differs")
    assert "61.25" not in verdict.feedback
    assert "61.25" in refusal.details["revealed"]
    assert "61.25" not in (tmp_path / "run.jsonl").read_text().splitlines()[0]


@pytest.mark.parametrize(
    ("times", "made", "outcome"),
    [
        (None, 2, "accepted"),
        (2, 1, "open"),
        (2, 2, "accepted"),
        (2, 3, "needs_review"),
        (0, 0, "accepted"),
        (0, 1, "needs_review"),
    ],
)
def test_too_few_calls_are_the_agents_to_mend_and_too_many_a_persons(times, made, outcome):
    assert claim([Called("refund", times=times)], *[REFUND] * made).outcome == outcome


def test_a_path_that_the_inputs_lack_is_the_owners_fault():
    assert_refused(claim([Called("refund", {"order": "inputs.id"})], REFUND), kind="unverified")


def test_a_write_that_nobody_asked_for_goes_to_a_person():
    rules = [Called("refund", {"order": "W100"}), NoOtherWrites("refund", "cancel*")]
    assert_accepted(claim(rules, ("look_up", {}), REFUND, (*OTHER, {"error": "locked"})))
    for extra in (OTHER, REFUND, ("cancel_order", {"order": "W7"})):
        verdict = claim(rules, REFUND, extra)
        refusal = assert_refused(verdict, "unasked_write", kind="needs_review", mentions=extra[0])
        assert refusal.details["calls"] == [1]


def test_a_loose_rule_does_not_use_up_the_call_of_a_strict_one():
    rules = [Called("refund"), Called("refund", {"order": "W100"}), NoOtherWrites("refund")]
    for ordered in permutations(rules):
        assert_accepted(claim(ordered, REFUND, OTHER))
        assert_accepted(claim(ordered, OTHER, REFUND))
        assert_refused(claim(ordered, OTHER, REFUND, OTHER), "unasked_write")


def test_alternatives_cover_one_call_between_them():
    rules = [AnyOf(Called("refund"), Called("exchange")), NoOtherWrites("refund", "exchange")]
    assert_accepted(claim(rules, ("exchange", {})))
    assert_refused(claim(rules, REFUND, ("exchange", {})), "unasked_write")


def test_a_later_step_does_not_answer_for_an_earlier_ones_writes():
    steps = [
        StepContract([Called(tool), NoOtherWrites("refund", "mail")], name=tool)
        for tool in ("refund", "mail")
    ]
    gate = Workflow(steps).begin()
    gate.record_call(*REFUND)
    assert gate.complete_step()
    gate.record_call("mail")
    assert_accepted(gate.check())
    gate.record_call(*REFUND)
    assert_refused(gate.check(), "unasked_write")


@pytest.mark.parametrize("is_guarded_throughout", [False, True])
@pytest.mark.parametrize(("tool", "codes"), [("mail", ()), ("refund", ("unasked_write",))])
def test_a_restart_leaves_each_write_with_its_step(tmp_path, is_guarded_throughout, tool, codes):
    guard = NoOtherWrites("refund", "mail", "book")
    own, held = ([], [guard]) if is_guarded_throughout else ([guard], [])
    steps = [StepContract([Called(name), *own], name=name) for name in ("book", "mail")]
    workflow = Workflow(steps, invariants=held)
    gate = workflow.begin(journal=tmp_path / "run.jsonl")
    gate.record_call("book")
    assert gate.complete_step()
    for name in {tool, "mail"}:
        gate.record_call(name)
    gate.restart()
    gate = workflow.resume(gate.journal)
    assert gate.complete_step()
    assert gate.claim_done().codes == codes


def test_a_turn_after_accepted_work_owes_its_calls_once_it_tries_one():
    def turn(*calls):
        rules = [
            Called("refund", "inputs.order"),
            AnyOf(Called("mail", {"id": 2})),
            NoOtherWrites("refund", "cancel"),
        ]
        gate = StepContract(rules).begin(inputs={"order": {"id": 2}}, continued=True)
        for tool, result in calls:
            gate.record_call(tool, {"id": 2}, result=result)
        return gate.claim_done("You are welcome.")

    for verdict in (turn(), turn(("look_up", "paid"))):
        assert_accepted(verdict)
        assert verdict.feedback.startswith("Accepted, but refund was not called in this turn")
    assert_refused(turn(("refund", "Error: locked"), ("mail", "ok")), "call_missing")
    assert_refused(turn(("mail", "ok")), "call_missing")
    assert_refused(turn(("refund", "ok")), "no_alternative_passed")
    assert not turn(("cancel", "ok"))
    assert turn(("refund", "ok"), ("mail", "ok")).feedback.startswith("Accepted:")


def test_a_turn_after_accepted_work_needs_its_call_once_it_gets_other_inputs():
    contract = StepContract([Called("refund", {"id": "inputs.id"})])
    gate = contract.begin(inputs={"id": 1}, continued=True)
    gate.reopen(inputs={"id": 1})
    assert_accepted(gate.check())
    gate.reopen(inputs={"id": 2})
    assert_refused(gate.claim_done(), "call_missing")


@pytest.mark.parametrize("arguments", [{"password": "Tr0ub4dor-3"}, {"body": "word " * 9000}])
def test_what_the_journal_did_not_keep_neither_passes_nor_is_called_wrong(tmp_path, arguments):
    rules = [Called("send", arguments), NoOtherWrites("send")]
    assert_accepted(claim(rules, ("send", arguments)))
    verdict = claim(rules, ("send", arguments), journal=tmp_path / "run.jsonl")
    assert {(r.code, r.kind) for r in verdict.refusals} == {("call_not_kept", "unverified")}


def test_a_result_that_was_cut_leaves_the_arguments_to_be_judged(tmp_path):
    rule, result = Called("refund", {"order": "W100"}), "word " * 9000
    assert_accepted(claim([rule], (*REFUND, result), journal=tmp_path / "a.jsonl"))
    assert_refused(claim([rule], (*OTHER, result), journal=tmp_path / "b.jsonl"), "call_missing")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Called(""),
        lambda: Called(len),
        lambda: Called("refund", times=-1),
        lambda: Called("refund", times=True),
        lambda: Called("refund", [{"order": 1}]),
        lambda: Called("refund", 5),
        lambda: Called("refund", {"order": "inputs.["}),
        NoOtherWrites,
    ],
)
def test_a_rule_that_cannot_work_is_refused_when_it_is_made(make):
    with pytest.raises(ContractError):
        make()


def test_the_rules_can_be_written_in_a_file_and_pickled(tmp_path):
    (tmp_path / "donegate.toml").write_text(
        """
[[verifiers]]
type = "Called"
tool = "refund"
where = { order = "inputs.order", amount = 59.90 }
times = 1

[[verifiers]]
type = "NoOtherWrites"
tools = ["refund"]

[[verifiers]]
type = "GroundedCall"
tool = "refund"
arguments = ["order"]
"""
    )
    rules = pickle.loads(pickle.dumps(load(tmp_path / "donegate.toml").contract.verifiers))
    assert_accepted(claim(rules, REFUND))
    assert claim(rules, OTHER).codes == ("call_missing", "unasked_write", "guess_sent")
