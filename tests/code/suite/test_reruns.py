"""Flaky tests: a bounded rerun, only when asked for, and always named."""

import pytest
from support import UNITTEST

from donegate import ContractError, StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

SUITE = """\
import os, pathlib, unittest

class Moody(unittest.TestCase):
    def test_steady(self):
        pass

    def test_moody(self):
        plan = pathlib.Path(os.environ["PLAN"])
        now, later = plan.read_text()[0], plan.read_text()[1:]
        plan.write_text(later)
        if now == "s":
            self.skipTest("not today")
        self.assertEqual(now, "p")
"""


def claim(workspace, plan, moods, **options):
    """``moods`` has a letter for each run after the baseline's: pass, fail or skip."""
    plan.write_text("p" + moods)
    workspace.write("test_moody.py", SUITE)
    tests = TestsPass(UNITTEST, env={"PLAN": str(plan)}, cache=False, **options)
    return StepContract([tests]).begin(workspace).claim_done()


@pytest.mark.parametrize(
    ("moods", "options", "left"),
    [("fp", {}, "p"), ("fffp", {"reruns": 2}, "p"), ("fsp", {"reruns": 2}, "p")],
)
def test_a_failure_stands_without_a_passing_rerun(workspace, tmp_path, moods, options, left):
    verdict = claim(workspace, tmp_path / "plan", moods, **options)
    assert_refused(verdict, "tests_failed")
    assert (tmp_path / "plan").read_text() == left
    assert not verdict.notes


def test_a_test_that_passes_on_a_rerun_is_named(workspace, tmp_path):
    verdict = claim(workspace, tmp_path / "plan", "ffpf", reruns=5)
    assert_accepted(verdict)
    assert verdict.notes == ("Passed only on a rerun: test_moody.Moody.test_moody.",)
    assert (tmp_path / "plan").read_text() == "f"


@pytest.mark.parametrize("reruns", [-1, 11, True, "2", 1.5])
def test_reruns_are_bounded(reruns):
    with pytest.raises(ContractError, match="reruns must be 0 to 10"):
        TestsPass("pytest", reruns=reruns)


def begin(workspace, plan, moods):
    plan.write_text(moods)
    workspace.write("test_moody.py", SUITE)
    return StepContract([TestsPass(UNITTEST, env={"PLAN": str(plan)})]).begin(workspace)


def test_a_test_that_failed_on_these_very_files_is_named_beside_accepted(workspace, tmp_path):
    gate = begin(workspace, tmp_path / "plan", "pfpppp")
    assert not gate.claim_done()
    assert gate.check()
    feedback = gate.claim_done().feedback
    assert feedback.startswith("Accepted, but test_moody.Moody.test_moody failed on these very")


@pytest.mark.parametrize(("changed", "is_code"), [("README.md", False), ("calc.py", True)])
def test_a_failure_at_the_start_is_never_called_fixed(workspace, tmp_path, changed, is_code):
    gate = begin(workspace, tmp_path / "plan", "fp")
    workspace.write(changed, "# new")
    feedback = gate.claim_done().feedback
    assert "2 tests passed (1 had failed at the start)" in feedback
    assert "fixed" not in feedback
    assert ("may be flaky" in feedback) != is_code
