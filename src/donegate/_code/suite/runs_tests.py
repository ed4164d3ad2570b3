"""What the verifiers that run a test command share: its options, and their checks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal

import attrs

from donegate._common.arguments import as_env, as_sandbox, as_seconds, as_texts
from donegate._common.errors import ContractError
from donegate._exec.attach import TO_THE_END
from donegate._exec.process import Command, Launcher, as_command
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.built_in import BuiltIn

if TYPE_CHECKING:
    from donegate._code.runners.run import TestCommand

_Fields = tuple[
    str | tuple[str, ...],
    float,
    str | None,
    tuple[str, ...],
    dict[str, str],
    Launcher | None,
    str | None,
]


@attrs.frozen
class RunsTests(BuiltIn):
    needs_workspace: ClassVar[bool] = True

    command: str | tuple[str, ...]
    timeout: float
    junit: str | None
    may_change: tuple[str, ...]
    env: Mapping[str, str] = attrs.field(hash=False, repr=False)
    sandbox: Launcher | None
    name: str | None

    def _checked(
        self,
        command: Command,
        timeout: float,
        junit: str | os.PathLike[str] | None,
        may_change: Patterns,
        env: Mapping[str, str] | None,
        sandbox: Launcher | None,
        name: str | None,
    ) -> _Fields:
        """The values of this class's fields."""
        what = type(self).__name__
        if not (junit is None or (isinstance(junit, str | os.PathLike) and os.fspath(junit))):
            raise ContractError(f"{what}: junit must be the path of a report, not {junit!r}")
        return (
            as_command(command, what),
            as_seconds(timeout, f"{what}: timeout"),
            None if junit is None else os.fspath(junit),
            as_patterns(may_change, "may_change"),
            as_env(env, what),
            as_sandbox(sandbox, what),
            name,
        )

    @property
    def test_command(self) -> TestCommand:
        """The command and its options, for ``context.run_tests``."""
        from donegate._code.runners.run import TestCommand  # a remembered pass needs none of it

        env = {**self.env, **TO_THE_END} if getattr(self, "known_failures", ()) else self.env
        cache = getattr(self, "cache", True)
        return TestCommand(self.command, self.timeout, self.junit, env, self.sandbox, cache)


def as_known_failures(given: str | Iterable[str] | bool) -> tuple[str, ...] | Literal["baseline"]:
    if isinstance(given, bool):
        return "baseline" if given else ()
    return "baseline" if given == "baseline" else as_texts(given, "known_failures")
