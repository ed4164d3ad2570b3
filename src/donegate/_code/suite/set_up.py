"""Changes to the harness on which the changed code relies, such as a variable renamed in both.

Without such a change the code falls back to its default, which may be the real database. So the
gate undoes it only in a run that is fully confined, and else asks a person.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress

from donegate._code.suite.harness import Harness
from donegate._code.suite.test_runs import TestRun
from donegate._code.syntax.nodes import Node
from donegate._code.syntax.parsing import Unreadable
from donegate._code.syntax.tree import read_tree
from donegate._common.errors import DoneGateError
from donegate._common.text import decode, listing
from donegate._files.reading import read_text
from donegate._files.workspace import CODE
from donegate._gate.context import Context
from donegate._gate.diffs import shown_changes
from donegate._gate.verdict import Kind, Refusal

_NAME = r"[A-Z][A-Z0-9_]{2,}"  # of a variable of the environment, or of a constant
_SETS = (  # each captures what a line of the harness gives a value
    rf"\b({_NAME}) *(?:[:?+]?=|:)",
    rf"""(?<![=:] )["']({_NAME})["']""",
    r"""(?:setattr|patch|patch\.object)\((?:[\w.]+, *)?["'](?:\w+\.)*(\w+)["']""",
)
_LONGEST_DIFF = 1500  # characters: one screen


def relied_on(harness: Harness) -> dict[str, set[str]]:
    """Each file of the harness that now sets something which the changed code uses."""
    context = harness.context
    gained = {path: _gained(context, path) for path in _own_files(harness)}
    if not any(gained.values()):
        return {}
    undone = harness.undone(tests_too=True).paths.difference(harness.inline_tests)
    used = {"HOME"}  # the standard libraries read it for the code
    for path in (p for p in context.changes.paths if p not in undone and p.endswith(CODE)):
        then, now = (set(re.findall(r"\w+", text)) for text in _versions(context, path))
        # To patch a function that the code always had is rather to rig the tests.
        used |= {word for word in now if word.isupper() or word not in then}
    return {path: names & used for path, names in gained.items() if names & used}


def untried_set_up(harness: Harness, run: TestRun) -> list[Refusal]:
    """The question for a person, if this run of the original tests had to keep such a change."""
    if run.confined is True or not (kept := relied_on(harness)):
        return []
    names = listing(sorted(set().union(*kept.values())))
    diff = shown_changes(
        harness.context, dict.fromkeys([*kept, *_own_files(harness)]), limit=_LONGEST_DIFF
    )
    message = (
        f"The tests' set-up now gives {names} to the changed code. Without that the tests might "
        f"reach real data, and they cannot run confined here, so the gate did not try.\n{diff}"
    )
    hint = "This edit can stay: a person reviews it. Say in your answer why it was needed."
    details = {"paths": list(kept)}
    return [Refusal("set_up_changed", message, hint, kind=Kind.NEEDS_REVIEW, details=details)]


def _own_files(harness: Harness) -> list[str]:
    """Those that changed, and are no tests."""
    return sorted(set(harness.changed) - harness.new_tests - set(harness.inline_tests))


def _versions(context: Context, path: str) -> tuple[str, str]:
    old = ""
    with suppress(DoneGateError):  # it was not kept, so all of it may be new
        old = decode(context.original(path) or b"")
    return old, read_text(context.workspace, path) or ""


def _gained(context: Context, path: str) -> set[str]:
    old, new = _versions(context, path)
    parts = [new]
    if path.endswith(".py"):
        with suppress(Unreadable):
            tree = read_tree(path, new.encode(errors="replace"), context)
            parts = [tree.text(n) for n in tree.root.children if not _is_for_new_tests(n, old)]
    return _settings_in(parts) - _settings_in([old])


def _is_for_new_tests(statement: Node, old: str) -> bool:
    """A new fixture runs only for a test that asks for it, and imports set nothing."""
    if statement.kind != "function":
        return statement.kind == "import"
    marks = statement.children[0]
    is_asked_for = "fixture" in marks.words and all(n.text != "autouse" for n in marks.walk())
    return is_asked_for and f"def {statement.text}(" not in old


def _settings_in(texts: Collection[str]) -> set[str]:
    return {name for pattern in _SETS for text in texts for name in re.findall(pattern, text)}
