"""CommandSucceeds: a build, a linter or any other command ends as expected."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import attrs

from donegate._checks.elsewhere import note_if_elsewhere
from donegate._checks.runs_command import RunsCommand, as_ignore
from donegate._common.arguments import as_texts
from donegate._common.errors import ContractError
from donegate._common.text import clip, tail
from donegate._exec.process import shown
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal


def _exit_codes(given: int | Iterable[int]) -> tuple[int, ...]:
    codes = tuple(given) if isinstance(given, Iterable) else (given,)
    if not codes or any(type(code) is not int for code in codes):
        raise ContractError(f"CommandSucceeds: exit_codes must be whole numbers: {given!r}")
    return tuple(sorted(codes))


def _wanted(given: str | Iterable[str]) -> tuple[str, ...]:
    return as_texts(given, "output_contains")


def _unwanted(given: str | Iterable[str]) -> tuple[str, ...]:
    return as_texts(given, "output_lacks")


@attrs.frozen
class CommandSucceeds(RunsCommand):
    """A command exits with one of ``exit_codes``, and prints what it should and no more.

    A check's pass serves a claim only if the gate saw that nothing happened in between. With
    ``cache=True`` it serves until a file changes, and with ``cache=False`` never. For tests use
    ``TestsPass``: an exit status is easy to fake.
    """

    exit_codes: tuple[int, ...] = attrs.field(default=0, converter=_exit_codes, kw_only=True)
    output_contains: tuple[str, ...] = attrs.field(default=(), converter=_wanted, kw_only=True)
    output_lacks: tuple[str, ...] = attrs.field(default=(), converter=_unwanted, kw_only=True)
    ignore: tuple[str, ...] = attrs.field(default=(), converter=as_ignore, kw_only=True)

    def verify(self, context: Context) -> Iterator[Refusal]:
        if self.recall(context) == "passed":
            return
        if self.cache is not False:
            context.remember()
            note_if_elsewhere(context, self.line)
        search = _Search(self.output_contains + self.output_lacks)
        result = context.run(
            self.line,
            timeout=self.timeout,
            env=self.env,
            sandbox=self.sandbox,
            on_output=search.feed,
        )
        command, output = f"`{clip(shown(self.line), 120)}`", tail(result.output, 1200)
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
        program = self.line.split()[0] if isinstance(self.line, str) else self.line[0]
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
