import subprocess
import sys

from support import REPOSITORY


def test_the_service_loses_no_run_when_it_is_killed():
    command = [sys.executable, REPOSITORY / "examples/service.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == [
        "The first invoices: 16 accepted, 4 needs_review",
        "Killed, with 30 more submitted.",
        "After the restart: 46 accepted, 4 needs_review",
        "After the reviews: 50 accepted",
        f"In all: {sum(n + 5 for n in [*range(60, 1260, 60), *range(1, 31)])}",
    ], done.stderr
