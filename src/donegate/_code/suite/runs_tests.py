"""What the verifiers that run a test command share: its options, and when a pass is reused."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal

import attrs

from donegate._common.arguments import as_env, as_flag, as_sandbox, as_seconds, as_texts
from donegate._common.errors import ContractError
from donegate._exec.attach import TO_THE_END
from donegate._exec.process import DEFAULT_TIMEOUT, Command, Launcher, as_command
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestCommand


# The converters' annotations are the constructors', for type checkers and for donegate.toml.
def _junit(given: str | os.PathLike[str] | None) -> str | None:
    if not (given is None or (isinstance(given, str | os.PathLike) and os.fspath(given))):
        raise ContractError(f"junit must be the path of a report, not {given!r}")
    return None if given is None else os.fspath(given)


def _may_change(given: Patterns) -> tuple[str, ...]:
    return as_patterns(given, "may_change")


def _env(given: Mapping[str, str] | None) -> dict[str, str]:
    return as_env(given, "The test command")


def as_known_failures(given: str | Iterable[str] | bool) -> tuple[str, ...] | Literal["baseline"]:
    if isinstance(given, bool):
        return "baseline" if given else ()
    return "baseline" if given == "baseline" else as_texts(given, "known_failures")


def as_may_remove(given: str | Iterable[str]) -> tuple[str, ...]:
    return as_texts(given, "may_remove")


def as_ignore(given: Patterns) -> tuple[str, ...]:
    return as_patterns(given, "ignore")


@attrs.frozen
class RunsTests(BuiltIn):
    needs_workspace: ClassVar[bool] = True

    command: Command
    timeout: float = attrs.field(default=DEFAULT_TIMEOUT, kw_only=True)
    junit: str | None = attrs.field(default=None, converter=_junit, kw_only=True)
    may_change: tuple[str, ...] = attrs.field(default=(), converter=_may_change, kw_only=True)
    # True was once the default, and so is in no journal.
    cache: bool | None = attrs.field(default=None, kw_only=True, metadata={"unset": True})
    env: Mapping[str, str] = attrs.field(
        default=None, converter=_env, kw_only=True, hash=False, repr=False
    )
    sandbox: Launcher | None = attrs.field(default=None, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        kind = type(self).__name__
        object.__setattr__(self, "command", as_command(self.command, kind))
        as_seconds(self.timeout, f"{kind}: timeout")
        as_sandbox(self.sandbox, kind)
        if self.cache is not None:
            as_flag(self.cache, f"{kind}: cache")

    @property
    def test_command(self) -> TestCommand:
        """The command and its options, for ``context.run_tests``."""
        from donegate._code.suite.test_runs import TestCommand  # slow to import

        line = as_command(self.command, "command")
        env = {**self.env, **TO_THE_END} if getattr(self, "known_failures", ()) else self.env
        return TestCommand(line, self.timeout, self.junit, env, self.sandbox, self.cache)

    def recall(self, context: Context) -> str:
        """As ``context.recall``. Tests depend on more than files, so these alone do not serve."""
        return "never" if self.cache is False else context.recall(by_content=bool(self.cache))
