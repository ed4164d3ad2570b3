"""A claim that is repeated against disputable findings goes to a person."""

from donegate import Refusal, StepContract, verifier


def finder(found, **members):
    return verifier(lambda _: [Refusal("found", text) for text in found], **members)


def test_a_repeated_claim_goes_to_a_person_with_its_reason(tmp_path):
    found, journal = ["f on line 3"], tmp_path / "run.jsonl"
    contract = StepContract([finder(found, name="a", disputable=True)], max_claims=2)
    gate = contract.begin(journal=journal)
    gate.check()
    first = gate.claim_done("Done.")
    assert first.outcome == "open"
    assert "say done again and say why" in first.feedback
    found[:] = ["f on line 4"]
    gate.reopen()  # as a hook does on a new turn, in a new process
    gate = contract.resume(journal)
    second = gate.claim_done("It needs the hardware.")
    assert (second.outcome, second.codes) == ("needs_review", ("disputed", "found"))
    assert "It needs the hardware." in second.feedback
    assert gate.approve(by="reviewer").outcome == "accepted"


def test_a_new_finding_or_another_verifiers_is_sent_round():
    doubtful, certain = ["f"], ["g"]
    verifiers = [finder(doubtful, name="a", disputable=True), finder(certain, name="b")]
    gate = StepContract(verifiers, max_claims=9).begin()
    assert [gate.claim_done().outcome for _ in range(2)] == ["open", "open"]
    certain.clear()
    doubtful.append("h")
    assert [gate.claim_done().outcome for _ in range(2)] == ["open", "needs_review"]


def test_a_dispute_does_not_get_past_a_final_verifier():
    verifiers = [finder(["f"], name="a", disputable=True), finder(["g"], name="b", final=True)]
    gate = StepContract(verifiers).begin()
    gate.claim_done()
    verdict = gate.claim_done("It is right.")
    assert verdict.outcome == "open"
    assert [refusal.message for refusal in verdict.refusals] == ["f", "g"]
