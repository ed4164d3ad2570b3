"""The text of the ``donegate.toml`` that ``init`` writes."""

from __future__ import annotations

import json
from collections.abc import Sequence

from donegate._code.syntax.parsing import grammar_of
from donegate._common.errors import MissingExtra
from donegate._turns.store import CONFIG
from donegate.cli._suites.checks import Check
from donegate.cli._suites.folder import Way

JUDGES = {
    "TestsKept": "Tests may be added to. If they demand less or something else, a person decides.",
    "ChangeTested": "A test must run the new code, and notice when it is wrong.",
    "NoSpecialCases": "The code must solve the problem, and not only the tests.",
    "NoLooseEnds": "Nothing may still use a name that the change removed or renamed.",
}
_HEAD = """\
# What must hold before an agent may say "done". See docs/init.md in donegate.
version = 1
max_claims = 5  # how many claims may be refused before the run ends
ignore = {ignore}  # files whose changes do not matter
"""
_KNOWN_FAILURES = (
    '# known_failures = "baseline"  # tolerates tests that failed before the agent began\n'
)


def render(suites: Sequence[Way], checks: Sequence[Check]) -> str:
    ignored = ["/.claude/settings.local.json", *(path for way in suites for path in way.outputs)]
    parts = [_HEAD.format(ignore=_toml(ignored))]
    for way in suites:
        keys = {"command": way.command, "junit": way.junit, "timeout": way.timeout}
        parts.append(_table("TestsPass", "The tests run, and pass.", **keys) + _KNOWN_FAILURES)
    for check in checks:
        keys = {"name": check.name, "command": check.way.command, "timeout": check.way.timeout}
        parts.append(_table("CommandSucceeds", f"Read from {_toml(check.way.source)}.", **keys))
    parts += [_table(name, purpose) for name, purpose in JUDGES.items()]
    parts.append(
        _table("Frozen", "This file stays as it is.", patterns=[f"/{CONFIG}"], allow_new=True)
    )
    return "".join(parts)


def challenge(by: list[str], timeout: int) -> str:
    purpose = "A second model reads the task and the change, and may object with a failing test."
    return _table("Challenge", purpose, by=by, timeout=timeout)


def _table(kind: str, purpose: str, **keys: object) -> str:
    lines = (f"{key} = {_toml(value)}\n" for key, value in {"type": kind, **keys}.items() if value)
    return f"\n# {purpose}\n[[verifiers]]\n{''.join(lines)}"


def missing_parsers(languages: frozenset[str]) -> list[str]:
    """A remark if the project's tests are in a language that needs the ``syntax`` extra."""
    try:
        for language in sorted(languages - {"python"}):
            grammar_of(language)
    except MissingExtra as error:
        return [f"{error}\nUntil then, every edit to the {language} tests goes to review."]
    return []


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
