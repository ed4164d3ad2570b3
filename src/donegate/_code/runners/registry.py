"""The runners that donegate reads, and what follows from all of them together."""

from __future__ import annotations

from collections.abc import Container

from donegate._code.runners import cargo, go, javascript, junit, node, python
from donegate._code.runners.report import Case
from donegate._code.runners.runner import TestRunner
from donegate._code.runners.settings import restored

RUNNERS: tuple[TestRunner, ...] = (
    python.Pytest(),
    python.Unittest(),
    node.NodeTest(),
    javascript.Vitest(),
    javascript.Jest(),
    javascript.Mocha(),
    go.Go(),
    cargo.Cargo(),
    junit.JUnit(),
)
HARNESS_FILES = tuple(dict.fromkeys(pattern for one in RUNNERS for pattern in one.harness))
SHARED_FILES = tuple(dict.fromkeys(name for one in RUNNERS for name in one.settings))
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


def with_original_settings(path: str, old: bytes | None, current: bytes | None) -> bytes | None:
    """One of ``SHARED_FILES`` with the test settings of ``old``; itself if it has them."""
    name = path.rpartition("/")[2]
    return restored([one.settings[name] for one in RUNNERS if name in one.settings], old, current)
