"""The text of the ``donegate.toml`` that ``init`` writes."""

from __future__ import annotations

import json
from collections.abc import Iterable

from donegate._code.syntax.parsing import grammar_of
from donegate._common.errors import MissingExtra
from donegate.cli._state import CONFIG
from donegate.cli._suites.folder import Way

JUDGES = {
    "TestsKept": "Tests may be added to. If they demand less or something else, a person decides.",
    "ChangeTested": "A test must run the new code, and notice when it is wrong.",
    "NoSpecialCases": "The code must solve the problem, and not only the tests.",
}


def render(ways: Iterable[Way]) -> str:
    ways = list(ways)
    ignored = ["/.claude/settings.local.json", *(path for way in ways for path in way.outputs)]
    lines = [
        '# What must hold before an agent may say "done". See docs/config.md in donegate.',
        "version = 1",
        "max_claims = 5  # how many claims may be refused before the run ends",
        f"ignore = [{', '.join(map(_toml, ignored))}]  # files whose changes do not matter",
    ]
    for way in ways:
        lines += ["", "[[verifiers]]", 'type = "TestsPass"', f"command = {_toml(way.command)}"]
        lines += [f"junit = {_toml(way.junit)}"] if way.junit else []
        lines += [
            f"timeout = {way.timeout}  # seconds",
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


def missing_parsers(languages: frozenset[str]) -> list[str]:
    """A remark if the project's tests are in a language that needs the ``syntax`` extra."""
    try:
        for language in sorted(languages - {"python"}):
            grammar_of(language)
    except MissingExtra as error:
        return [f"{error}\nUntil then, every edit to the {language} tests goes to review."]
    return []


def _toml(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
