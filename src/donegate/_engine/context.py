"""What a verifier can see and do."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy, deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import attrs

from donegate._exec import process
from donegate._exec.control import Control
from donegate._exec.executor import executor
from donegate._exec.process import DEFAULT_TIMEOUT, Command, CommandResult, Job, Launcher
from donegate._files.patterns import as_patterns, select
from donegate._files.scanner import Scan
from donegate._files.scratch import Scratch, scratch_copy
from donegate._files.tree import Tree, file_digest
from donegate._files.workspace import Changes, Workspace
from donegate._model.arguments import as_seconds
from donegate._model.errors import ContractError, DoneGateError
from donegate._model.serial import Payload
from donegate._runners.attach import PROBE, attached

if TYPE_CHECKING:
    from donegate._engine.events import Ran
    from donegate._engine.state import Stage
    from donegate._runners.run import TestCommand, TestRun


@attrs.define(slots=False, eq=False, repr=False)
class RunView:
    """The run and its files as one check, claim or baseline sees them. Its verifiers share it."""

    workspace: Workspace | None
    control: Control
    inputs: Payload
    scan: Scan
    stages: tuple[Stage, ...]  # from the first step to the one in question
    outputs: Tree
    held: Mapping[str, int]  # the step's invariants, and the stage at which each began
    runs: Mapping[str, Mapping[str, Ran]] = attrs.Factory(dict)
    results: tuple[Any, ...] = ()
    plan: Mapping[str, Any] = attrs.Factory(dict)
    uses: tuple[str, ...] | None = None
    plan_step: int | None = None
    answer: Any = None
    is_claim: bool = False
    fresh: bool = False

    @property
    def start(self) -> Tree:
        """The run's baseline."""
        return self.stages[0].tree

    def digest(self) -> str:
        if not self.workspace:
            return ""
        return self.workspace.digest(self.start, self.scan.tree, self.outputs)

    def stage_of(self, verifier: str) -> Stage:
        """Where a verifier took its baseline."""
        return self.stages[self.held.get(verifier, -1)]


@attrs.define(slots=False, eq=False, repr=False)
class Trace:
    """What one call of a verifier did with its context."""

    notes: list[str] = attrs.Factory(list)
    looked: bool = False  # at any file
    planned: bool = False  # it read the plan
    ran: bool = False  # any command
    read_only: bool = False  # said for this call, by a verifier that is built anew each time
    recalled: bool = False  # a pass
    reads: dict[str, str] | None = None  # set by remember()


class Context:
    """A verifier's view of one run. The gate makes these; verifiers receive them."""

    def __init__(self, view: RunView, name: str) -> None:
        stage = view.stage_of(name)
        self.answer: Any = view.answer
        """What the agent gave to ``check`` or ``claim_done``."""
        self.baseline: Any = stage.opened.baselines.get(name)
        """What this verifier's ``begin`` returned. Read it; do not change it."""
        self.is_claim: bool = view.is_claim
        """False in ``gate.check()`` and in ``begin``."""
        self.fresh: bool = view.fresh
        """Whether the caller asked for every command to run again."""
        self._view = view
        self._tree = stage.tree
        self._runs = view.runs.get(name, {})
        self._trace = Trace()

    @property
    def step(self) -> str:
        """The name of the step that is being judged or opened."""
        return self._view.stages[-1].name

    @property
    def plan(self) -> dict[str, Any]:
        """A copy of the frozen plan's values that this step ``uses``. Empty until there is one."""
        self._trace.planned = True
        # A step sees only the keys that it declares, so none depends on another unnoticed.
        plan, uses = self._view.plan, self._view.uses
        return {key: deepcopy(value) for key, value in plan.items() if uses is None or key in uses}

    @property
    def results(self) -> dict[str, Any]:
        """The answers that finished the earlier steps, by name. For the plan's, see ``plan``."""
        view = self._view
        return {
            stage.name: self.plan if n == view.plan_step else view.results[n]
            for n, stage in enumerate(view.stages[:-1])
        }

    def since(self, step: str | None = None, *, verifier: str = "") -> Context:
        """This context as seen from the run's start, or from where an earlier step opened.

        Its ``changes``, originals and scratch copies go by that moment, and its ``baseline`` is
        the one that the named ``verifier`` took then.
        """
        stage = next((s for s in self._view.stages if step in (None, s.name)), None)
        if stage is None:
            raise ContractError(f"context.since({step!r}): no step of that name has opened")
        earlier = copy(self)
        earlier._tree, earlier.baseline = stage.tree, stage.opened.baselines.get(verifier)
        return earlier

    @property
    def inputs(self) -> Any:
        """This run's data, as given to ``contract.begin``."""
        if not self._view.inputs.exact:
            raise DoneGateError(
                "The journal could not hold this run's inputs whole: "
                "pass them again, with contract.resume(journal, inputs=...)."
            )
        return self._view.inputs.value

    @property
    def workspace(self) -> Path:
        """The workspace's absolute path. Raises if the run has none."""
        return self._files.root

    @property
    def has_workspace(self) -> bool:
        return self._view.workspace is not None

    @property
    def changes(self) -> Changes:
        """What was added, modified and deleted since the baseline, less what checks wrote."""
        return self._files.changes(self._tree, self._view.scan.tree, self._view.outputs)

    @property
    def time_left(self) -> float:
        """Seconds until the caller's ``timeout``; infinite without one."""
        return self._view.control.deadline - time.monotonic()

    def note(self, text: str) -> None:
        """Add a remark to the verdict. A note never refuses."""
        self._trace.notes.append(str(text))

    def files(self, *patterns: str, original: bool = False) -> list[str]:
        """The paths that match, or all: now, or with ``original`` at the baseline."""
        _ = self._files
        tree = self._tree if original else self._view.scan.tree
        return sorted(select(as_patterns(patterns, "context.files"), tree) if patterns else tree)

    def keep(self, paths: Iterable[str]) -> None:
        """In ``begin``: save these files' contents for ``original``, reverts and restores."""
        baseline = self._tree
        self._files.store.keep(self.workspace, ((p, baseline[p]) for p in paths if p in baseline))

    def original(self, path: str) -> bytes | None:
        """A kept file's content at the baseline, or None if the file did not exist."""
        entry = self._tree.get(path)
        if entry is None:
            return None
        self.keep([path])
        return self._files.store.find(path, entry).read_bytes()

    def scratch(self) -> AbstractContextManager[Scratch]:
        """A throw-away copy of the workspace, to change and to ``run`` commands in."""
        return scratch_copy(self.workspace, self._view.scan.skipped, self._tree, self._files.store)

    def run(
        self,
        command: Command,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        env: Mapping[str, str] | None = None,
        scratch: Scratch | None = None,
        sandbox: Launcher | None = None,
        writable: Sequence[Path] = (),
        on_output: Callable[[bytes], None] | None = None,
    ) -> CommandResult:
        """Run a command in the workspace, or in ``scratch``. It never loads stale bytecode.

        ``env`` adds variables. ``writable`` names more folders that a ``sandbox`` must share.
        ``on_output`` sees all the output, of which the result holds only the start and the end.
        """
        self._trace.ran = True
        line = process.as_command(command, "context.run")
        variables = {**os.environ, **(env or {})}
        cwd, readable = Path.cwd(), []
        if workspace := self._view.workspace:
            cwd, readable = scratch.cwd if scratch else workspace.root, [PROBE]
            # Compiled code is not shared with a sandbox, which could leave anything there.
            cache = None if scratch or sandbox else workspace.store.folder("bytecode")
            line, variables = attached(line, variables, workspace.root, cwd, cache)
        seconds, control = as_seconds(timeout, "context.run timeout"), self._view.control
        arguments = process.arguments_of(line)
        job = Job(
            arguments, cwd, variables, seconds, control, readable, writable, on_output, scratch
        )
        return executor(sandbox).run(job)

    def run_tests(
        self, tests: TestCommand, scratch: Scratch | None = None, suspects: Iterable[str] = ()
    ) -> TestRun:
        """``suspects`` are the source files whose objects may be tried for a rigged equality."""
        workspace, watch = self.workspace, {"suspects": sorted(suspects)}

        def run(scratch: Scratch | None) -> TestRun:
            def launch(env: dict[str, str], folder: Path) -> CommandResult:
                return self.run(
                    tests.command,
                    timeout=tests.timeout,
                    env=env,
                    scratch=scratch,
                    sandbox=tests.sandbox,
                    writable=[folder],
                )

            if scratch:
                for path, text in tests.reattached(workspace, scratch.root).items():
                    scratch.write(path, text.encode(errors="surrogateescape"))
            root = scratch.root if scratch else workspace
            return tests.run(workspace, root, self.files(), watch, launch)

        found = run(scratch)
        if scratch or found.report.runners or found.result.timed_out:
            return found
        # A script that sets PYTHONPATH or NODE_OPTIONS drops the probe. A copy of it need not.
        if not tests.reattached(workspace, workspace):
            return found
        with self.scratch() as copy:
            return run(copy)

    async def arun(self, command: Command, **options: Any) -> CommandResult:
        """``run``, for an async verifier: it does not block the event loop."""
        import asyncio

        return await asyncio.to_thread(partial(self.run, command, **options))

    def recall(self) -> Literal["passed", "failed", "stale", "never"]:
        """How this verifier last fared on exactly this content, if it called ``remember``.

        ``stale`` means that it only ran on other content, or that the caller wants a fresh run.
        """
        last = self._runs.get(self._view.digest())
        if last is None:
            return "stale" if self._runs else "never"
        if self.fresh or not self._files.still_holds(last.reads):
            return "stale"
        if not last.passed:
            return "failed"
        self._trace.recalled, self._trace.reads = True, last.reads
        self._trace.notes += last.notes
        return "passed"

    def remember(self, *, reads: Iterable[str] = ()) -> None:
        """Have the gate record this call's result, pass or fail, against the content judged.

        Only for results that depend on the files alone. ``reads`` names files in skipped
        folders that the result depends on too.
        """
        tree = self._view.scan.tree
        self._trace.reads = {p: file_digest(self.workspace / p) for p in reads if p not in tree}

    @property
    def _files(self) -> Workspace:
        if self._view.workspace is None:
            raise ContractError("This verifier looks at files: call contract.begin(workspace).")
        self._trace.looked = True
        return self._view.workspace
