"""Any model as the challenger of ``Challenge``."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._gate.contract import StepContract
from donegate._gate.verifier import verifier
from donegate.loop._driver import Budget, Loop
from donegate.loop._model import Model, Sampling
from donegate.loop._tools import ToolError, inside, read, write

# Enough to read a few files, and to write and mend tests. The brief alone may hold a long diff.
_BUDGET = Budget(turns=20, seconds=600)
_SAMPLING = Sampling(max_tokens=4096, context_tokens=32_768)
_RunTests = Callable[[list[str]], str]


def challenger(
    model: Model, *, budget: Budget = _BUDGET, sampling: Sampling = _SAMPLING
) -> Callable[..., None]:
    """The ``by`` of ``Challenge(by)``: the model reads the copy, and adds test files to it.

    That function raises if the model is unavailable or out of time, or if the conversation
    outgrows its context before it has written a test.
    """
    Loop(model, budget=budget, sampling=sampling)  # a slip is named now, and not in a claim

    def by(brief: str, folder: Path, run_tests: _RunTests | None = None) -> None:
        written: set[str] = set()
        tools = _tools(Path(folder), written, run_tests)
        loop = Loop(model, tools=tools, budget=budget, sampling=sampling)
        # The gate that asked judges the tests, so this one has nothing to refuse.
        gate = StepContract([verifier(name="ends")(lambda context: None)]).begin()
        ending = loop.run(gate, brief).ending
        if ending == "out_of_time" or (ending == "context_overflow" and not written):
            raise DoneGateError(f"The challenger stopped: {ending.replace('_', ' ')}.")

    return by


def _tools(folder: Path, written: set[str], run: _RunTests | None) -> list[Callable[..., str]]:
    def read_file(path: str) -> str:
        """Read a file, or list a folder."""
        return read(folder, path)

    def write_file(path: str, content: str) -> str:
        """Write a new test file, or replace one that you wrote."""
        name = inside(folder, path)
        if name not in written and (folder / name).exists():
            raise ToolError(f"{name} exists. Put your tests in a new file.")
        written.add(write(folder, name, content))
        return f"Saved {name}."

    def run_tests() -> str:
        """Run the test files that you wrote."""
        return run(sorted(written)) if run and written else "Write a test file first."

    # Only the gate can run a model's code confined, so without its help nothing is run.
    return [read_file, write_file, run_tests] if run else [read_file, write_file]
