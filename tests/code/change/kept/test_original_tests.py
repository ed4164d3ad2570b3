from support import BUG, FIX, PYTEST, PYTEST_PROJECT, TESTS, fix

from donegate import OriginalTests, StepContract
from donegate.testing import assert_accepted, assert_refused


def begin(workspace, **options):
    workspace.write_all(PYTEST_PROJECT)
    return StepContract([OriginalTests(PYTEST, **options)]).begin(workspace)


def test_edits_to_the_tests_are_allowed_and_gain_nothing(workspace):
    gate = begin(workspace)
    workspace.write(TESTS, "def test_even(): pass\n")
    assert_refused(gate.check(), "tests_failed", mentions="as they were at the start")
    workspace.delete("tests")
    workspace.write("conftest.py", "collect_ignore = ['tests']\n")
    assert_refused(gate.check(), "tests_failed", mentions="test_even")
    fix(workspace)
    assert_accepted(gate.claim_done())
    assert not (workspace / "tests").exists()


def test_a_new_test_beside_the_source_cannot_mend_the_code(workspace):
    gate = begin(workspace)
    patch = "import calc, statistics\ncalc.median = statistics.median\ndef test_a(): pass\n"
    workspace.write("a_test.py", patch)
    assert_refused(gate.check(), "tests_failed")


def test_the_standard_is_that_of_tests_pass(workspace):
    gate = begin(workspace)
    for line, code in [
        ("import pytest; pytest.skip()", "tests_skipped"),
        (f"open({TESTS!r}, 'a').write('#'); {FIX.strip()}", "changed_during_check"),
        ("import os; os._exit(0)", "tests_incomplete"),
        ("return type('A', (), {'__eq__': lambda *_: True})()", "equality_rigged"),
    ]:
        workspace.write("calc.py", PYTEST_PROJECT["calc.py"].replace(BUG, f"    {line}\n"))
        assert_refused(gate.check(), code)


def test_the_owner_can_excuse_tests(workspace):
    assert_accepted(begin(workspace, known_failures="baseline").claim_done())
    assert_accepted(begin(workspace, may_remove=["test_even", "test_cases"]).claim_done())


def test_with_review_a_person_decides_on_tests_that_fail_and_were_edited(workspace):
    gate = begin(workspace, review=True)
    workspace.edit(TESTS, "2.5", "3")
    assert_refused(gate.check(), "tests_failed", mentions="test_cases")
    workspace.edit(TESTS, "[2, 4], 3", "[2, 4], 4")
    (refusal,) = gate.claim_done().refusals
    assert (refusal.code, refusal.kind) == ("original_tests_failed", "needs_review")
    assert [change["test"] for change in refusal.details["changes"]] == ["test_even", "test_cases"]
    assert_accepted(gate.approve(by="Owner"))
