"""The text of the ``donegate.toml`` that ``init`` writes."""

from __future__ import annotations

import json

from donegate._evidence.syntax import grammar_of
from donegate._model.errors import MissingExtra
from donegate.cli._detect import Detected
from donegate.cli._state import CONFIG

JUDGES = {
    "TestsKept": "Tests may be added to. If they demand less or something else, a person decides.",
    "ChangeTested": "A test must run the new code, and notice when it is wrong.",
    "NoSpecialCases": "The code must solve the problem, and not only the tests.",
}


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
    for name, purpose in JUDGES.items():
        lines += ["", f"# {purpose}", "[[verifiers]]", f'type = "{name}"']
    lines += [
        "",
        "# This file stays as it is.",
        "[[verifiers]]",
        'type = "Frozen"',
        f'patterns = ["/{CONFIG}"]',
        "allow_new = true",
    ]
    return "\n".join(lines) + "\n"


def missing_parsers(detected: Detected) -> list[str]:
    """A remark if the project's tests are in a language that needs the ``syntax`` extra."""
    try:
        for language in sorted(detected.languages - {"python"}):
            grammar_of(language)
    except MissingExtra as error:
        return [f"{error}\nUntil then, every edit to the {language} tests goes to review."]
    return []


def _toml(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
