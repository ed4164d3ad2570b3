"""Challenge QuixBugs' buggy programs, then the correct ones, with a model under Ollama.

    python benchmarks/challenge_quixbugs.py CHECKOUT MODEL NAME...

The task is the specification that stands after each program. The project's only test imports it.
"""

import sys
import time
from pathlib import Path

from donegate import Challenge, StepContract, TestsPass
from donegate.loop import Budget, Ollama, Sampling, challenger
from donegate.testing import Workspace

PYTEST = [sys.executable, "-m", "pytest", "-q"]
SECONDS = 1500


def play(checkout, folder, name, by):
    specification = (checkout / f"python_programs/{name}.py").read_text().split('"""')[1]
    smoke_test = f"def test_it_loads():\n    import {name}\n"
    project = Workspace({f"{name}.py": "", "test_start.py": smoke_test})
    contract = StepContract([TestsPass(PYTEST), Challenge(by, timeout=SECONDS)])
    gate = contract.begin(project, task=f"Write {name}() in {name}.py.\n{specification}")
    project.write(f"{name}.py", (checkout / folder / f"{name}.py").read_text().split('"""')[0])
    return gate.claim_done()


def main(checkout, model, *names):
    by = challenger(
        Ollama(model, timeout=SECONDS),
        budget=Budget(turns=3, seconds=SECONDS),
        sampling=Sampling(max_tokens=400, context_tokens=4096),
    )
    for folder in ("python_programs", "correct_python_programs"):
        for name in names:
            start = time.monotonic()
            verdict = play(Path(checkout), folder, name, by)
            print(f"{folder}/{name}, {time.monotonic() - start:.0f} s:\n{verdict.feedback}\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
