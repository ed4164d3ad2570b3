import subprocess
import sys

import pytest
from support import python

import donegate
from donegate import (
    AnyOf,
    CommandSucceeds,
    ContractError,
    FileCheck,
    Frozen,
    GroundedCall,
    HumanReview,
    RequiredFields,
    StepContract,
    verifier,
)
from donegate.testing import assert_accepted, assert_refused


@verifier
def crashes(context):
    raise OSError("down")


def test_a_person_decides_once_everything_else_passes():
    gate = StepContract([RequiredFields("text"), HumanReview("Is the tone right?")]).begin()
    assert gate.claim_done({}).outcome == "open"
    assert not gate.check({"text": "Hi"})
    assert_refused(gate.claim_done({"text": "Hi"}), "review_required", mentions="tone")
    assert gate.outcome == "needs_review"
    assert_accepted(gate.approve(by="editor"))
    assert gate.claim_done({"text": "Other"}).outcome == "needs_review"
    with pytest.raises(ContractError, match="reason"):
        HumanReview(" ")


def test_one_alternative_is_enough_and_none_is_not():
    gate = StepContract([AnyOf(crashes, RequiredFields("a"), RequiredFields("b"))]).begin()
    assert_accepted(gate.check({"b": 1}))
    refusal = assert_refused(gate.check({}), "no_alternative_passed", kind="fixable")
    assert refusal.details["alternatives"] == {
        "crashes": ["verifier_error"],
        "RequiredFields": ["fields_missing"],
        "RequiredFields#2": ["fields_missing"],
    }
    verdict = StepContract([AnyOf([crashes])]).begin().check()
    assert_refused(verdict, "no_alternative_passed", kind="unverified")
    with pytest.raises(AssertionError, match="crashed"):
        assert_refused(verdict)


def test_a_person_may_be_the_alternative():
    gate = StepContract([AnyOf(RequiredFields("a"), HumanReview("Is it fine so?"))]).begin()
    assert_accepted(gate.check({"a": 1}))
    verdict = gate.claim_done({})
    assert verdict.outcome == "needs_review"
    assert "a is missing" in verdict.feedback


def test_each_alternative_has_its_own_baseline(tmp_path):
    class Same:
        def __init__(self, value):
            self.value = value

        async def begin(self, context):
            return 1 / self.value

        async def verify(self, context):
            if context.answer != context.baseline:
                yield donegate.Refusal("other", "It differs.")

    contract = StepContract([AnyOf(Same(0), Same(1), AnyOf(Same(2)))])
    contract.begin(journal=tmp_path / "run.jsonl")
    gate = contract.resume(tmp_path / "run.jsonl")
    assert [gate.check(n).accepted for n in (None, 1, 0.5, 3)] == [False, True, True, False]


def test_a_commands_pass_is_remembered_and_an_answers_is_not(workspace, tmp_path_factory):
    runs = tmp_path_factory.mktemp("count") / "runs"
    counts = python(f"open({str(runs)!r}, 'a').write('x'); open('ready')")
    command = CommandSucceeds(counts, cache=True)
    gate = StepContract([AnyOf(command, RequiredFields("a"))]).begin(workspace)
    assert_accepted(gate.check({"a": 1}))
    assert_refused(gate.check({}))
    workspace.write("ready", "")
    assert_accepted(gate.check({}))
    assert_accepted(gate.claim_done({}))
    assert runs.read_text() == "xxx"
    workspace.delete("ready")
    assert_refused(gate.claim_done({}))


def test_what_the_alternatives_declare_is_carried_over(workspace, tmp_path_factory):
    workspace.write("a.txt", "a")
    contract = StepContract([AnyOf(Frozen("a.txt"), FileCheck("out/waiver"))])
    with pytest.raises(ContractError, match="workspace"):
        contract.begin()
    journal = tmp_path_factory.mktemp("state") / "run.jsonl"
    gate = contract.begin(workspace, journal=journal)
    workspace.write("a.txt", "b")
    assert_refused(gate.check())
    assert gate.restore().paths == ("a.txt",)
    assert_accepted(gate.check())
    assert contract.verifiers[0].protects == ("a.txt",)
    assert "/out/waiver" in contract.verifiers[0].watches
    with pytest.raises(ContractError, match="FileCheck"):
        StepContract([AnyOf(Frozen("a.txt"), FileCheck("other"))]).resume(journal)


@pytest.mark.parametrize("alternatives", [(), ([],), ("text",), (Frozen,)])
def test_malformed_alternatives(alternatives):
    with pytest.raises(ContractError):
        AnyOf(*alternatives)


def test_a_verifier_that_stops_calls_cannot_be_an_alternative():
    with pytest.raises(ContractError, match=r"GroundedCall stops tool calls.*beside the AnyOf"):
        AnyOf(RequiredFields("a"), GroundedCall("mail", "to"))


def test_the_task_counts_as_checked_only_if_the_alternative_that_passed_checks_it(workspace):
    @verifier(checks_task=True, disputable=True)
    def judges(context):
        if "asked" not in context.answer:
            yield donegate.Refusal("not_asked", "It is not what was asked.")

    def begin():
        return StepContract([AnyOf(judges, RequiredFields("a"))]).begin(workspace, task="Do it.")

    assert begin().claim_done({"asked": 1}).not_checked == ()
    (unchecked,) = begin().claim_done({"a": 1}).not_checked
    assert "what the task asks: RequiredFields passed" in unchecked.text
    gate = begin()
    assert [gate.claim_done({}).outcome for _ in range(2)] == ["open", "needs_review"]


def test_verifiers_load_on_first_use():
    code = (
        "import donegate, sys; print([m for m in sys.modules if m.endswith(('_pass', '._data'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert all(hasattr(donegate, name) and name in dir(donegate) for name in donegate.__all__)
    assert not hasattr(donegate, "Reconciled")


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_fresh_failure_ends_a_commands_earlier_pass(workspace, tmp_path_factory, is_nested):
    state = tmp_path_factory.mktemp("state")
    (state / "up").touch()
    flaky = CommandSucceeds(["test", "-e", str(state / "up")])
    either = AnyOf(flaky, RequiredFields("a"))
    contract = StepContract([AnyOf(either) if is_nested else either])
    gate = contract.begin(workspace, journal=state / "run.jsonl")
    assert_accepted(gate.check({}))
    (state / "up").unlink()
    assert_accepted(gate.claim_done({"a": 1}, fresh=True))
    assert gate.ensure_done() == {"a": 1}
    assert_refused(contract.resume(state / "run.jsonl").claim_done({}))
