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
