from concurrent.futures import ThreadPoolExecutor

import pytest

from donegate import ContractError, Grounded, GroundedCall, StepContract
from donegate.testing import assert_accepted, assert_refused

CONTRACT = StepContract([GroundedCall("send", "to")])


def allowed(value, given):
    """Whether the value may be sent, for each way in which the agent may have been given it."""
    gates = [CONTRACT.begin(task=str(given)), CONTRACT.begin(inputs={"a": given}), CONTRACT.begin()]
    gates[2].record_call("look_up", result=given)
    return {gate.authorize("send", {"to": value}).accepted for gate in gates}


@pytest.mark.parametrize(
    ("value", "given"),
    [
        ("ann@example.com", "Write to Ann@Example.com."),
        ("ann@example.com", '{"text": "Ann\\nann@example.com"}'),
        ("ann@example.com", repr(["Ann\nann@example.com"])),
        (["a@example.com", "b@example.com"], "<a@example.com>, b@example.com"),
        ("a@example.com, b@example.com", "b@example.com and a@example.com"),
        ("DE89370400440532013000", "IBAN DE89 3704 0044 0532 0130 00"),
        ("+15551234567", "Call +1 (555) 123-4567"),
        ("#W100", {"#W100": {"state": "open"}}),
        ("Ann Lee", "ann  lee wrote"),
        (59.9, "It cost $59.90."),
        ("2026-03-25", "on 25 March 2026"),
        (None, ""),
        ([], ""),
    ],
)
def test_a_value_that_was_given_may_be_sent(value, given):
    assert allowed(value, given) == {True}


@pytest.mark.parametrize(
    ("value", "given"),
    [
        ("ann@example.com", "joann@example.com, ann@example.com.au, eu.ann@example.com"),
        ("ann.lee@example.com", "Ann Lee of example.com; annlee@example.com"),
        ("ann_lee_12", "Ann Lee, 12 Main Street"),
        ("annlee", "Ann Lee"),
        ("ann", "ann@example.com"),
        ("W10", "W100"),
        (59, "$59.90"),
        (["a@example.com", "b@example.com"], "a@example.com"),
        ("a@example.com, b@example.com", "a@example.com"),
        ({"email": "b@example.com"}, "a@example.com"),
    ],
)
def test_a_guess_is_stopped(value, given):
    assert allowed(value, given) == {False}


def test_only_a_successful_result_or_the_task_grounds():
    gate = CONTRACT.begin(task="Mail the treasurer.")
    gate.record_call("find", {"q": "t@example.com"}, result="Error: t@example.com is unknown")
    verdict = gate.authorize("send", '{"to": "t@example.com"}')
    assert_refused(verdict, "argument_guessed", kind="fixable", mentions="t@example.com")
    assert gate.authorize("find", {"to": "t@example.com"})
    gate.set_task("Mail the treasurer.\n\nIt is t@example.com.")
    assert gate.authorize("send", {"to": "t@example.com"})
    assert_accepted(gate.claim_done())


def test_a_path_checks_what_stands_in_the_place_of_the_form_that_it_names():
    gate = StepContract([GroundedCall("send", "to[*].email")]).begin(task="a@example.com")
    assert gate.authorize("send", {"to": [{"email": "a@example.com", "name": "Made Up"}]})
    for arguments in ({"to": "b@example.com"}, {"to": ["b@example.com"]}, "b@example.com"):
        assert not gate.authorize("send", arguments)


def test_a_guess_that_was_sent_without_asking_goes_to_a_person():
    gate = CONTRACT.begin()
    gate.record_call("send", {"to": "t@example.com"}, result="Sent to t@example.com")
    assert_refused(gate.claim_done(), "guess_sent", kind="needs_review")


def test_a_result_that_the_journal_cut_grounds_no_fragment_and_calls_nothing_a_guess(tmp_path):
    contract = StepContract([*CONTRACT.verifiers, Grounded("$", source="calls")])
    gate = contract.begin(journal=tmp_path / "run.jsonl")
    numbers = [f"N{n:08}" for n in range(5000)]
    gate.record_call("list", result=" and ".join(numbers))
    assert gate.authorize("send", {"to": numbers[2500]})
    gate.record_call("send", {"to": numbers[2500]}, result="ok")
    gate = contract.resume(tmp_path / "run.jsonl")
    assert gate.authorize("send", {"to": numbers[0]})
    assert_refused(gate.authorize("send", {"to": numbers[2500]}), "call_not_kept")
    assert gate.check([numbers[2500]]).codes == ("call_not_kept",)
    before, after = (tmp_path / "run.jsonl").read_text().split(" [...] ")[:2]
    for fragment in (before.split()[-1], after.split()[0]):
        assert not gate.authorize("send", {"to": fragment}) or fragment == "and"


def test_calls_may_be_asked_about_at_once():
    gate = CONTRACT.begin()
    addresses = [f"u{n}@example.com" for n in range(200)]
    for address in addresses:
        gate.record_call("find", result=address)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda to: gate.authorize("send", {"to": to}), addresses))


def test_an_argument_that_no_call_had_is_named_as_not_checked():
    gate = CONTRACT.begin()
    gate.record_call("send", {"recipient": "t@example.com"})
    assert [one.text for one in gate.claim_done().not_checked] == ["send: no call had to"]


def test_it_needs_an_argument():
    with pytest.raises(ContractError, match="at least one argument"):
        GroundedCall("send")
