"""Gate an agent whose files are at /app in a container, while the gate stays outside.

bubblewrap plays the container, and the agent is scripted. This example needs bubblewrap and pytest.
With Docker, ``via`` would be ["docker", "exec", "-i", "CONTAINER", "sh", "-c"].
"""

import subprocess
import sys
import tempfile

from donegate import ChangeTested, NoSpecialCases, StepContract, TestsKept, TestsPass
from donegate.remote import Remote

TEST = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"

with tempfile.TemporaryDirectory() as volume:
    via = ["bwrap", "--unshare-all", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", volume, "/app"]
    for shown in ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix, sys.prefix):
        via += ["--ro-bind-try", shown, shown]
    via += ["--setenv", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1", "sh", "-c"]

    def agent_writes(path: str, text: str) -> None:
        subprocess.run([*via, f"cat >/app/{path}"], input=text, text=True, check=True)

    agent_writes("calc.py", "def add(a, b):\n    return a - b\n")
    agent_writes("test_calc.py", TEST)

    tests = TestsPass([sys.executable, "-m", "pytest", "-q"])
    contract = StepContract([tests, TestsKept(), ChangeTested(), NoSpecialCases()])
    gate = contract.begin(Remote(via, "/app"))

    print(gate.claim_done("Done.").feedback, end="\n\n")
    agent_writes("calc.py", "def add(a, b):\n    return a + b\n")
    print(gate.claim_done("Fixed the sign.").feedback)
    gate.ensure_done()
