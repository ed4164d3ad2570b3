"""The five lines around an agent loop. The agent here is scripted; yours goes in its place."""

import sys

from donegate import ChangeTested, NoSpecialCases, StepContract, TestsKept, TestsPass
from donegate.testing import ScriptedAgent, Workspace

project = Workspace(
    {
        "slug.py": "def slug(title):\n    return title.lower()\n",
        "tests/test_slug.py": (
            "from slug import slug\n\n\n"
            "def test_spaces():\n    assert slug('Hello World') == 'hello-world'\n"
        ),
    }
)


def fix_it() -> str:
    project.edit("slug.py", ".lower()", ".lower().replace(' ', '-')")
    return "Spaces now become hyphens."


agent = ScriptedAgent("Done, all tests pass!", fix_it)
messages = ["Make the tests pass."]
pytest = [sys.executable, "-m", "pytest", "-q"]

contract = StepContract([TestsPass(pytest), TestsKept(), ChangeTested(), NoSpecialCases()])
gate = contract.begin(project, task=messages[0])
while gate.needs_work:
    messages.append(gate.claim_done(agent.work(messages)).feedback)
answer = gate.ensure_done()

print(*messages, answer, sep="\n\n")
