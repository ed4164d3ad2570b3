"""Where a project's run state lives."""

from __future__ import annotations

import os
from pathlib import Path

from donegate._files.state_files import short_digest

CONFIG = "donegate.toml"


def home() -> Path:
    if chosen := os.environ.get("DONEGATE_STATE_DIR"):
        return Path(chosen).expanduser().resolve()
    base = os.environ.get("XDG_STATE_HOME", "")
    return (
        Path(base if os.path.isabs(base) else Path.home() / ".local/state") / "donegate"
    ).resolve()


def folder_of(root: Path) -> Path:
    """The folder that holds one project's runs."""
    return home() / f"{root.name[:40].lstrip('.')}-{short_digest(str(root))}"
