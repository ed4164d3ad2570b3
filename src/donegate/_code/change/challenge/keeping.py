"""Copying a challenger's passing tests into the project, when a person asks for it."""

from __future__ import annotations

import os
from pathlib import Path

from donegate._code.change.challenge.challenge import files_of
from donegate._common.errors import DoneGateError
from donegate._gate.hosting import recorded


def keep_tests(journal: Path) -> list[str]:
    """Write each file of the run's last challenge in which no test failed. Returns their paths."""
    state = recorded(journal)
    latest = (list(runs.values())[-1].data for runs in state.runs.values())
    drawn = next((data for data in latest if isinstance(data, dict) and "passing" in data), None)
    if not (drawn and drawn["passing"]):
        raise DoneGateError("The last claim has no file of challenge tests that all passed.")
    if state.begun.remote or not state.begun.workspace:
        raise DoneGateError("Challenge tests can be kept only in a workspace on this machine.")
    root, files = Path(state.begun.workspace), files_of(drawn)
    wanted = [path for path in files if path in drawn["passing"] or path.endswith("/__init__.py")]
    new = [path for path in wanted if not os.path.lexists(root / path)]
    for path in set(wanted).difference(new):
        if (root / path).read_bytes() != files[path]:
            raise DoneGateError(f"{path} exists already, with other content. Nothing was written.")
    for path in new:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(files[path])
    return wanted
