"""The text of the ``donegate.toml`` that ``init`` writes."""

from __future__ import annotations

import json

from donegate.cli._detect import Detected
from donegate.cli._state import CONFIG


def render(detected: Detected, *, junit: str | None = None) -> str:
    lines = [
        '# What must hold before an agent may say "done". See docs/config.md in donegate.',
        "version = 1",
        "max_claims = 5  # how many claims may be refused before the run ends",
        'ignore = ["/.claude/settings.local.json"]  # files whose changes do not matter',
    ]
    for command in detected.commands:
        lines += ["", "[[verifiers]]", 'type = "TestsPass"', f"command = {_toml(command)}"]
        lines += [f"junit = {_toml(junit)}"] if junit else []
        lines += [
            "timeout = 300  # seconds",
            '# known_failures = "baseline"  # tolerates tests that failed before the agent began',
        ]
    lines += [
        "",
        "# Existing tests and this file stay as they are. New tests are welcome.",
        f'# To let the agent edit test files, keep only "/{CONFIG}" in patterns, and add',
        '# a copy of the TestsPass table with type = "OriginalTests". The tests as they were',
        "# must then pass too.",
        "[[verifiers]]",
        'type = "Frozen"',
        f"patterns = {_toml([*detected.tests, '/' + CONFIG])}",
        "allow_new = true",
    ]
    return "\n".join(lines) + "\n"


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
