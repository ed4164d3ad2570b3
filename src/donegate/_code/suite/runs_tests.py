"""What the verifiers that run a test command share: the options that only tests have."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import attrs

from donegate._checks.runs_command import RunsCommand
from donegate._common.arguments import as_texts
from donegate._common.errors import ContractError
from donegate._exec.attach import TO_THE_END
from donegate._files.patterns import Patterns, as_patterns

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestCommand


# The converters' annotations are the constructors', for type checkers and for donegate.toml.
def _junit(given: str | os.PathLike[str] | None) -> str | None:
    if not (given is None or (isinstance(given, str | os.PathLike) and os.fspath(given))):
        raise ContractError(f"junit must be the path of a report, not {given!r}")
    return None if given is None else os.fspath(given)


def _may_change(given: Patterns) -> tuple[str, ...]:
    return as_patterns(given, "may_change")


def as_known_failures(given: str | Iterable[str] | bool) -> tuple[str, ...] | Literal["baseline"]:
    if isinstance(given, bool):
        return "baseline" if given else ()
    return "baseline" if given == "baseline" else as_texts(given, "known_failures")


def as_may_remove(given: str | Iterable[str]) -> tuple[str, ...]:
    return as_texts(given, "may_remove")


@attrs.frozen
class RunsTests(RunsCommand):
    junit: str | None = attrs.field(default=None, converter=_junit, kw_only=True)
    may_change: tuple[str, ...] = attrs.field(default=(), converter=_may_change, kw_only=True)
    # True was once the default, and so is in no journal.
    cache: bool | None = attrs.field(default=None, kw_only=True, metadata={"unset": True})

    @property
    def test_command(self) -> TestCommand:
        """The command and its options, for ``context.run_tests``."""
        from donegate._code.suite.test_runs import TestCommand  # slow to import

        env = {**self.env, **TO_THE_END} if getattr(self, "known_failures", ()) else self.env
        return TestCommand(self.line, self.timeout, self.junit, env, self.sandbox, self.cache)
