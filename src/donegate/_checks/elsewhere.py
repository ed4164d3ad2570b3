"""A note for a command that seems to work on other files than the workspace's."""

from __future__ import annotations

import re
from collections.abc import Sequence

from donegate._exec.scripts import Scripts
from donegate._files.reading import read_text
from donegate._gate.context import Context

_LEAVES = (
    r"(?<![\w.-])(?:ssh|bwrap|(?:docker|podman|nerdctl|kubectl|oc|lxc|incus|devcontainer)\b.*\sexec"
    r"|(?:docker|podman)\b.*\srun)\s"
)


def note_if_elsewhere(context: Context, command: str | Sequence[str], sign: str = "") -> None:
    """``sign`` is what a test run showed. Without one, the command's own words must say so."""
    if context.is_remote:
        return
    root = context.workspace
    scripts = Scripts(command, lambda path: read_text(root, path), str(root))
    if not sign and re.search(_LEAVES, scripts.text):
        sign = "The command runs on another machine or in a container"
    if sign:
        context.note(
            f"{sign}. If the work is done somewhere else, the gate does not see it change, and "
            "may reuse a pass: begin with donegate.remote.Remote(via, path), or give cache=False."
        )
