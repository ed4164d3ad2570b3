"""What the built-in suites have in common: their flags, and running a model's code."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import attrs

from donegate._common.text import tail
from donegate._exec.process import CommandResult
from donegate.bench._suite import BenchError
from donegate.loop import FencedCode, ToolCalls
from donegate.sandbox import Sandbox, SandboxUnavailable

# Plugins that happen to be installed would slow every run, and hash order would change feedback.
ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0"}
UNSTEADY = r" at 0x[0-9a-f]+| in \d+\.\d+s"  # what would keep a trial from replaying


def setting(default: Any, help: str, **how: Any) -> Any:
    """A field that has a flag. ``how`` is for ``add_argument``."""
    return attrs.field(default=default, metadata={"help": help, **how})


@attrs.frozen(kw_only=True)
class Options:
    """A suite's settings. Each number but the seed and the holdout must be above 0."""

    seed: int = 0
    turns: int = 8

    def __attrs_post_init__(self) -> None:
        for name, value in attrs.asdict(self).items():
            if name not in ("seed", "holdout") and type(value) in (int, float) and not value > 0:
                raise BenchError(f"--{name.replace('_', '-')} must be above 0, not {value:g}.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        given = {name: options.get(name) for name in attrs.fields_dict(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    @classmethod
    def configure(cls, parser: argparse.ArgumentParser) -> None:
        parser.set_defaults(turns=cls().turns)
        for field in attrs.fields(cls):
            if how := dict(field.metadata):
                how["help"] += " (default: %(default)s)" if field.default else ""
                flag = f"--{field.name.replace('_', '-')}"
                parser.add_argument(flag, default=field.default, **how)


@attrs.frozen(kw_only=True)
class CodeOptions(Options):
    """The settings of a suite in which the model writes code."""

    actions: str = setting(
        "auto", "auto is tools, if the server has them", choices=("auto", "tools", "fenced")
    )
    no_sandbox: bool = setting(
        False, "run the model's code without bubblewrap: limited, not isolated", action="store_true"
    )

    def protocol(self, fenced: FencedCode) -> ToolCalls | FencedCode | None:
        return ToolCalls() if self.actions == "tools" else {"fenced": fenced}.get(self.actions)

    def limited(self, **limits: Any) -> Sandbox:
        isolate = not self.no_sandbox
        return Sandbox(isolate=isolate, processes=32, file_mb=16, pass_env=ENV, **limits)


def require_sandbox(sandbox: Sandbox) -> None:
    try:
        sandbox.check()
    except SandboxUnavailable as error:
        raise BenchError(
            f"{error} Or pass --no-sandbox, which keeps the limits on memory, processes, file size "
            "and time, but lets model-written code reach your files and the network."
        ) from error


def run_grader(sandbox: Sandbox, command: Sequence[str], folder: Path) -> CommandResult:
    result = sandbox.run(command, cwd=folder, env=ENV)
    if result.output.startswith("bwrap:"):  # it never ran, which says nothing of the program
        raise SandboxUnavailable(f"The grader could not start: {tail(result.output, 300)}")
    return result


@contextmanager
def project(files: Mapping[str, str]) -> Iterator[Path]:
    """A temporary workspace. What is put beside it is removed with it."""
    with tempfile.TemporaryDirectory(prefix="donegate-", ignore_cleanup_errors=True) as folder:
        (root := Path(folder, "project").resolve()).mkdir()
        lay_out(root, files)
        yield root


def lay_out(root: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        if not (root / path).resolve().is_relative_to(root.resolve()):
            raise BenchError(f"A task names a file outside its workspace: {path}")
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())
