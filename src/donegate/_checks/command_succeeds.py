"""CommandSucceeds: a build, a linter or any other command ends as expected."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

import attrs

from donegate._checks.elsewhere import note_if_elsewhere
from donegate._common.arguments import as_env, as_flag, as_sandbox, as_seconds, as_texts
from donegate._common.errors import ContractError
from donegate._common.text import clip, tail
from donegate._exec.process import DEFAULT_TIMEOUT, Command, Launcher, as_command, shown
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal


@attrs.frozen(init=False)
class CommandSucceeds(BuiltIn):
    """A command exits with one of ``exit_codes``, and prints what it should and no more.

    A check's pass serves a claim only if the gate saw that nothing happened in between. With
    ``cache=True`` it serves until a file changes, and with ``cache=False`` never. For tests use
    ``TestsPass``: an exit status is easy to fake.
    """

    needs_workspace: ClassVar[bool] = True

    command: str | tuple[str, ...]
    exit_codes: tuple[int, ...]
    output_contains: tuple[str, ...]
    output_lacks: tuple[str, ...]
    timeout: float
    cache: bool | None
    ignore: tuple[str, ...]
    env: Mapping[str, str] = attrs.field(hash=False, repr=False)
    sandbox: Launcher | None
    name: str | None

    def __init__(
        self,
        command: Command,
        *,
        exit_codes: int | Iterable[int] = 0,
        output_contains: str | Iterable[str] = (),
        output_lacks: str | Iterable[str] = (),
        timeout: float = DEFAULT_TIMEOUT,
        cache: bool | None = None,
        ignore: Patterns = (),
        env: Mapping[str, str] | None = None,
        sandbox: Launcher | None = None,
        name: str | None = None,
    ) -> None:
        codes = tuple(exit_codes) if isinstance(exit_codes, Iterable) else (exit_codes,)
        if not codes or any(type(code) is not int for code in codes):
            raise ContractError(
                f"CommandSucceeds: exit_codes must be whole numbers: {exit_codes!r}"
            )
        self.__attrs_init__(
            as_command(command, "CommandSucceeds"),
            tuple(sorted(codes)),
            as_texts(output_contains, "output_contains"),
            as_texts(output_lacks, "output_lacks"),
            as_seconds(timeout, "CommandSucceeds: timeout"),
            None if cache is None else as_flag(cache, "CommandSucceeds: cache"),
            as_patterns(ignore, "ignore"),
            as_env(env, "CommandSucceeds"),
            as_sandbox(sandbox, "CommandSucceeds"),
            name,
        )

    def verify(self, context: Context) -> Iterator[Refusal]:
        if self.cache is not False:
            if context.recall(by_content=bool(self.cache)) == "passed":
                return
            context.remember()
            note_if_elsewhere(context, self.command)
        search = _Search(self.output_contains + self.output_lacks)
        result = context.run(
            self.command,
            timeout=self.timeout,
            env=self.env,
            sandbox=self.sandbox,
            on_output=search.feed,
        )
        command, output = f"`{clip(shown(self.command), 120)}`", tail(result.output, 1200)
        details = {"returncode": result.returncode}
        if result.timed_out:
            message = f"{command} did not finish in {self.timeout:g} s.\n{output}"
            yield Refusal("command_timed_out", message, "Look for an endless loop or wait.")
        elif result.returncode in self.exit_codes:
            seen = search.found | {text for text in search.texts if text in result.output}
            faults = [f"lacks {text!r}" for text in self.output_contains if text not in seen]
            faults += [f"contains {text!r}" for text in self.output_lacks if text in seen]
            if faults:
                message = f"The output of {command} {' and '.join(faults)}:\n{output}"
                yield Refusal("command_output", message, "Fix what makes the output differ.")
            else:
                context.saw(f"{command} exited with status {result.returncode}")
        elif result.not_found and not self._runs_a_project_script():
            hint = "The operator must install the program, or correct the command."
            message = f"{command} could not be run.\n{output}"
            yield Refusal("command_missing", message, hint, kind=Kind.UNVERIFIED, details=details)
        else:
            expected = " or ".join(map(str, self.exit_codes))
            message = f"{command} exited with status {result.returncode}, not {expected}.\n{output}"
            yield Refusal("command_failed", message, "Fix what it reports.", details=details)

    def _runs_a_project_script(self) -> bool:
        """If so, it is for the agent to write or mend."""
        program = self.command.split()[0] if isinstance(self.command, str) else self.command[0]
        return program.startswith("./") and not program.startswith(("./.", "./node_modules"))


class _Search:
    """Looks for texts in a stream, since the middle of a long output is not kept."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self.texts = texts
        self.found: set[str] = set()
        self._overlap = 4 * max(map(len, texts), default=1)
        self._window = b""

    def feed(self, chunk: bytes) -> None:
        self._window = self._window[-self._overlap :] + chunk
        self.found.update(text for text in self.texts if text.encode() in self._window)
