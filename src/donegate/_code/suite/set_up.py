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

_SETTING = r"\b[A-Z][A-Z0-9_]{2,}\b"  # the name of a variable of the environment, or of a constant
_ALWAYS_READ = {"HOME"}  # the standard libraries read it for the code
_LONGEST_DIFF = 1500  # characters: one screen


def relied_on(harness: Harness) -> dict[str, set[str]]:
    """Each file of the harness that has gained settings which the changed code names."""
    context, undone = harness.context, harness.undone(tests_too=True).paths
    inline = set(harness.inline_tests)
    code = (path for path in context.changes.paths if path not in undone - inline)
    read = _settings_in([read_text(context.workspace, p) or "" for p in code if p.endswith(CODE)])
    gained = {path: _gained(context, path) & (read | _ALWAYS_READ) for path in _own_files(harness)}
    return {path: names for path, names in gained.items() if names}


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


def _gained(context: Context, path: str) -> set[str]:
    old, new = "", read_text(context.workspace, path) or ""
    with suppress(DoneGateError):  # it was not kept, so all of it may be new
        old = decode(context.original(path) or b"")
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
    return set(re.findall(_SETTING, "\n".join(texts)))
