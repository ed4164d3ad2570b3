"""What the verifiers that run a command share: its options, and when a pass is reused."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import attrs

from donegate._common.arguments import as_env, as_flag, as_sandbox, as_seconds
from donegate._exec.process import DEFAULT_TIMEOUT, Command, Launcher, as_command
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context


# The converters' annotations are the constructors', for type checkers and for donegate.toml.
def _env(given: Mapping[str, str] | None) -> dict[str, str]:
    return as_env(given, "The command")


def as_ignore(given: Patterns) -> tuple[str, ...]:
    return as_patterns(given, "ignore")


@attrs.frozen
class RunsCommand(BuiltIn):
    needs_workspace: ClassVar[bool] = True

    command: Command
    timeout: float = attrs.field(default=DEFAULT_TIMEOUT, kw_only=True)
    cache: bool | None = attrs.field(default=None, kw_only=True)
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
    def line(self) -> str | tuple[str, ...]:
        """``command``, typed as it is stored and not as it may be given."""
        return as_command(self.command, "command")

    def recall(self, context: Context) -> str:
        """As ``context.recall``. A command reads more than files, so these alone do not serve."""
        return "never" if self.cache is False else context.recall(by_content=bool(self.cache))
