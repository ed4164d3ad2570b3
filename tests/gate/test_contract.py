"""A malformed contract is an error at once, and the error names the culprit."""

import pickle

import pytest

from donegate import (
    CommandSucceeds,
    ContractError,
    FileCheck,
    Frozen,
    Refusal,
    StepContract,
    TestsPass,
    verifier,
)
from donegate.testing import Stub, passing


def bare(context):
    pass


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (lambda: StepContract([]), "empty"),
        (lambda: StepContract(passing()), "list of verifiers"),
        (lambda: StepContract([Frozen]), "Frozen is a class"),
        (lambda: StepContract([bare]), "'bare'.*@verifier"),
        (lambda: StepContract(["pytest"]), "'pytest' is not a verifier"),
        (lambda: StepContract([verifier(lambda: None)]), "one argument"),
        (lambda: StepContract([Frozen("a"), Frozen("a")]), "Frozen is a duplicate"),
        (lambda: StepContract([Stub(name="x"), Stub(name="x")]), "'x'"),
        (lambda: StepContract([passing()], max_claims=0), "max_claims"),
        (lambda: StepContract([passing()], name=""), "name"),
        (lambda: StepContract([Frozen("a")]).begin(), "Frozen looks at files"),
        (lambda: StepContract([passing()]).begin("no/such/place"), "no/such/place"),
        (lambda: StepContract([passing()]).begin().check(timeout=-1), "timeout"),
        (lambda: TestsPass(""), "TestsPass: a command is a string"),
        (lambda: TestsPass(["pytest", 1]), "list of strings"),
        (lambda: TestsPass("pytest", timeout=0), "TestsPass: timeout"),
        (lambda: CommandSucceeds("make", exit_codes=[]), "exit_codes"),
        (lambda: Frozen(), "at least one pattern"),
        (lambda: Frozen("../secrets"), "leaves the workspace"),
        (lambda: FileCheck("/etc/passwd"), "inside the workspace"),
        (lambda: FileCheck("a", matches="("), "matches"),
        (lambda: Refusal("a", "b", kind="fatal"), "fatal"),
    ],
)
def test_misuse_is_named(build, culprit):
    with pytest.raises(ContractError, match=culprit):
        build()


def test_a_baseline_must_be_json():
    class Odd(Stub):
        def begin(self, context):
            return {1, 2}

    with pytest.raises(ContractError, match=r"Odd\.begin\(\) must return JSON"):
        StepContract([Odd()]).begin()


def test_a_contract_is_immutable_and_can_be_sent_to_another_process():
    verifiers = [TestsPass("pytest"), Frozen("tests/**")]
    contract = StepContract(verifiers, name="fix", max_claims=2)
    verifiers.clear()
    with pytest.raises(AttributeError):
        contract.max_claims = 99
    assert len(contract.verifiers) == 2
    assert pickle.loads(pickle.dumps(contract)) == contract


def test_two_of_a_kind_get_their_own_names(workspace):
    verdict = StepContract([FileCheck("a"), FileCheck("b")]).begin(workspace).check()
    assert [refusal.verifier for refusal in verdict.refusals] == ["FileCheck", "FileCheck#2"]
