"""A full temporary folder is the operator's trouble, wherever in the run it shows."""

import subprocess
import sys

import pytest
from support import needs

pytestmark = needs("bwrap")

PROGRAM = """\
import os, sys
from donegate import StepContract, TestsPass
gate = StepContract([TestsPass([sys.executable, "-m", "unittest"])]).begin(".", journal=sys.argv[1])
open("calc.py", "w").write(sys.argv[2])
exec(sys.argv[3])
print(*((refusal.code, refusal.kind.value) for refusal in gate.claim_done().refusals))
"""
FILL = "import os; os.system('cat /dev/zero >$TMPDIR/filler')"
TEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"


@pytest.mark.parametrize("when", [("#", FILL), (FILL, "")], ids=["before", "during"])
def test_it_is_unverified(workspace, tmp_path, when):
    workspace.write_all({"calc.py": "", "test_it.py": TEST})
    (small := tmp_path / "small").mkdir()
    line = ["bwrap", "--dev-bind", "/", "/", "--size", "1000000", "--tmpfs", small]
    line += ["--setenv", "TMPDIR", small, sys.executable, "-c", PROGRAM, tmp_path / "j/run", *when]
    said = subprocess.check_output(line, cwd=workspace, text=True)
    assert said == "('no_room', 'unverified')\n"
