"""The runners that donegate reads, and what follows from all of them together."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress

from donegate._code.runners import cargo, go, junit, node, python
from donegate._code.runners.report import Case
from donegate._code.runners.runner import TestRunner

RUNNERS: tuple[TestRunner, ...] = (
    python.Pytest(),
    python.Unittest(),
    node.NodeTest(),
    node.Vitest(),
    node.Jest(),
    node.Mocha(),
    go.Go(),
    cargo.Cargo(),
    junit.JUnit(),
)
HARNESS_FILES = tuple(dict.fromkeys(pattern for one in RUNNERS for pattern in one.harness))
SHARED_FILES = tuple(dict.fromkeys(part.file for one in RUNNERS for part in one.settings))
INLINE_TESTS = tuple(pattern for one in RUNNERS for pattern in one.inline_tests)
TEST_DATA = tuple(dict.fromkeys(name for one in RUNNERS for name in one.test_data))
VARIABLES = "|".join(dict.fromkeys(one.variables for one in RUNNERS))
ORIGINALS = (*HARNESS_FILES, *SHARED_FILES, *INLINE_TESTS)
"""Patterns of the files whose originals must be kept, to run under the original harness."""

_BY_SUFFIX = {suffix: one for one in reversed(RUNNERS) for suffix in one.suffixes}
_PLAIN = TestRunner()


def runner_of(subject: str | Case) -> TestRunner:
    """The runner whose rules hold for a path, or for the file that a test is in."""
    path = subject if isinstance(subject, str) else subject.file or subject.id.partition("::")[0]
    return _BY_SUFFIX.get(path[path.rfind(".") :], _PLAIN)


def may_configure(runners: Container[str], path: str) -> bool:
    return any(one.may_configure(path) for one in RUNNERS if one.name in runners)


def with_original_settings(path: str, before: bytes | None, now: bytes | None) -> bytes | None:
    """One of ``SHARED_FILES`` with the test settings that it had; ``now`` itself if it has them.

    If they cannot be told from the rest, that is the whole file as it was ``before``.
    """
    name = path.rpartition("/")[2]
    parts = [part for one in RUNNERS for part in one.settings if part.file == name]
    with suppress(ValueError, AttributeError, RecursionError):
        old, new = ((data or b"").decode("utf-8-sig") for data in (before, now))
        changed = [part for part in parts if part.read(old) != part.read(new)]
        if not changed:
            return now
        for part in changed:
            new = part.restore(old, new)
        if now is not None and all(part.read(old) == part.read(new) for part in parts):
            return new.encode()
    return before
