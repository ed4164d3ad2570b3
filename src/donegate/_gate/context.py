"""What a verifier can see and do."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy, deepcopy
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Generic, Literal, TypeVar

from donegate._common.errors import ContractError, DoneGateError
from donegate._common.secrets import is_secret_file
from donegate._common.serial import fingerprint, plain
from donegate._common.text import decode
from donegate._exec.control import twin
from donegate._exec.process import (
    DEFAULT_TIMEOUT,
    Command,
    CommandResult,
    Confinement,
    Launcher,
)
from donegate._files.patterns import as_patterns, select
from donegate._files.tree import CACHES, chunks, file_digest
from donegate._gate.answer_type import AnswerT
from donegate._gate.calling import call, refusals_of, settings_of
from donegate._gate.disputes import finding_of
from donegate._gate.members import members_of, name_of
from donegate._gate.refusals import signed
from donegate._gate.verdict import Observation, Refusal
from donegate._gate.view import RunView, Trace

if TYPE_CHECKING:
    from donegate._code.runners.report import Case
    from donegate._code.suite.test_runs import TestCommand, TestRun, TestRuns
    from donegate._files.scratch import Scratch
    from donegate._files.variant import Variant
    from donegate._files.workspace import Changes, Workspace
    from donegate._gate.events import Call

_T = TypeVar("_T")


class Context(Generic[AnswerT]):
    """A verifier's view of one run. The gate makes these; verifiers receive them."""

    def __init__(self, view: RunView, name: str) -> None:
        stage = view.stage_of(name)
        self.baseline: Any = (view.baselines or stage.opened.baselines).get(name)
        """What this verifier's ``begin`` returned. Read it; do not change it."""
        self.is_claim: bool = view.is_claim
        """False in ``gate.check()`` and in ``begin``."""
        self.fresh: bool = view.fresh
        """Whether the caller asked for every command to run again."""
        self.task: str = view.task
        """What the agent was asked. Empty if the host did not say."""
        self.calls: Sequence[Call] = view.calls
        """This run's tool calls that have ended, in order. Read them; do not change them."""
        self.expects_change: bool = view.expects_change
        """False where a turn may rightly change nothing, as under the hooks."""
        self.follows_accepted: bool = view.follows_accepted
        """Whether this turn follows accepted work in the same conversation."""
        self._answer: AnswerT = view.answer
        self._view = view
        self._tree = stage.tree
        self._members = view.verifiers.get(name)
        self._trace = Trace(name, read_only=bool(self._members and self._members.read_only))

    @property
    def answer(self) -> AnswerT:
        """What the agent gave to ``check`` or ``claim_done``, as the contract's type."""
        self._trace.read_answer = True
        return self._answer

    @answer.setter
    def answer(self, answer: AnswerT) -> None:
        self._answer = answer

    @property
    def step(self) -> str:
        """The name of the step that is being judged or opened."""
        return self._view.stages[-1].name

    @property
    def plan(self) -> dict[str, Any]:
        """A copy of the frozen plan's values that this step ``uses``. Empty until there is one."""
        self._trace.planned = True
        # A step sees only the keys that it declares, so none depends on another unnoticed.
        uses = self._view.uses
        return {key: value for key, value in self.whole_plan.items() if uses is None or key in uses}

    @property
    def whole_plan(self) -> dict[str, Any]:
        """All of the plan, for reads that an amendment need not reopen this step for."""
        return deepcopy(dict(self._view.plan))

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
    def origin(self) -> Path:
        """The path by which commands know the workspace. For a remote one, that over there."""
        return self._files.origin

    @property
    def is_remote(self) -> bool:
        """Whether commands run on another side. ``workspace`` is then a mirror, for reading."""
        return bool(self._view.workspace and self._view.workspace.executor)

    @property
    def changes(self) -> Changes:
        """What was added, modified and deleted since the baseline, less what checks wrote."""
        _ = self._files
        return self._view.changes_since(self._tree)

    def once(self, function: Callable[[Context], _T]) -> _T:
        """``function(context)``, computed once for this check and shared by all its verifiers."""
        self._trace.looked = True
        key, computed = (function, id(self._tree)), self._view.computed
        if key not in computed:
            computed[key] = function(self)
        result: _T = computed[key]
        return result

    @property
    def digest(self) -> str:
        """Names the content that is judged: the same whenever the files are, within one run."""
        return self._view.digest()

    @property
    def memo(self) -> dict[Any, Any]:
        """This verifier's own memory for this run, in this process only: for an index, say."""
        return self._view.memos.setdefault(self._trace.name, {})

    def may_hold_secrets(self, path: str) -> bool:
        """Whether this file's content must be shown to nobody: it is secret, or git ignores it."""
        return is_secret_file(path) or self._view.rules.is_ignored(path)

    def stands_by(self, refusal: Refusal) -> bool:
        """Whether the agent has been told of this finding, and claims done all the same."""
        finding = finding_of(signed(refusal, self._trace.name.partition("/")[0]))
        return self.is_claim and finding in self._view.told

    @property
    def outputs(self) -> set[str]:
        """The files that hold what checks wrote, such as reports."""
        return {path for path, entry in self._view.outputs.items() if entry}

    def sees(self, path: str) -> bool:
        """Whether a change to this path would be among the ``changes``."""
        skipped = tuple(folder + "/" for folder in self._view.scan.skipped)
        is_hidden = f"{path}/".startswith(skipped) or {*CACHES, ".git"} & {*path.split("/")}
        return not is_hidden and bool(self._files.changes({}, {path: "f"}, {}))

    @property
    def time_left(self) -> float:
        """Seconds until the caller's ``timeout``; infinite without one."""
        return self._view.control.deadline - time.monotonic()

    def note(self, text: str) -> None:
        """Add a remark to the verdict. A note never refuses."""
        self._trace.notes.append(str(text))

    def saw(self, text: str, *, caveat: bool = False, **details: Any) -> None:
        """Add evidence to the verdict's receipt. A ``caveat`` qualifies the word "accepted"."""
        self._trace.seen.append(Observation(str(text), self._trace.name, details, caveat))

    def not_checked(self, what: str, why: str, **details: Any) -> None:
        """Say in the verdict's receipt what this verifier could not judge. That refuses nothing."""
        self._trace.not_checked.append(Observation(f"{what}: {why}", self._trace.name, details))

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
        return b"".join(self._files.store.content(path, entry))

    def diff(self, path: str) -> str:
        """A kept or new file's change since the baseline, as a unified diff."""
        from difflib import unified_diff

        now = b"".join(chunks(self.workspace / path)) if path in self._view.scan.tree else None
        old, new = (decode(content or b"").splitlines() for content in (self.original(path), now))
        return "\n".join(unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm=""))

    def scratch(self) -> AbstractContextManager[Scratch]:
        """A throw-away copy of the workspace, to change and to ``run`` commands in."""
        return self._files.scratch(self._view.scan.skipped, self._tree)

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
        stdin: IO[bytes] | None = None,
        confined: Confinement = False,
    ) -> CommandResult:
        """Run a command in the workspace, or in ``scratch``. It never loads stale bytecode.

        ``env`` adds variables. ``writable`` names more folders that a ``sandbox`` must share.
        ``on_output`` sees all the output, of which the result holds only the start and the end.
        A ``confined`` command changes nothing outside its folder, and reaches no network.
        """
        from donegate._gate.commands import run_command  # not every run has commands

        self._trace.ran = True
        return run_command(
            self._view,
            command,
            timeout=timeout,
            env=env,
            scratch=scratch,
            sandbox=sandbox,
            writable=writable,
            on_output=on_output,
            stdin=stdin,
            confined=confined,
        )

    @property
    def can_confine(self) -> bool:
        """Whether commands can be ``confined`` here. Code that was altered on purpose must be."""
        from donegate._exec.executor import executor

        return executor(None, self._files.executor).can_confine()

    @property
    def verifiers(self) -> tuple[Any, ...]:
        """The verifiers of this step, this one among them."""
        return tuple(each.verifier for each in self._view.verifiers.values())

    def baseline_of(self, verifier: Any) -> Any:
        """What the ``begin`` of another of the step's ``verifiers`` returned."""
        return self._of(verifier).baseline

    @property
    def test_commands(self) -> tuple[TestCommand, ...]:
        """How the contract runs its tests: one for each ``TestsPass``."""
        return tuple(verifier.test_command for verifier in self._providers)

    @property
    def tests_at_start(self) -> dict[str, Case]:
        """Each test's result at the baseline, by id."""
        return {case.id: case for v in self._providers for case in v.tests_at_start(self._of(v))}

    @property
    def test_files(self) -> set[str]:
        """The baseline's test files, and all that lies or lay in their folders."""
        return {path for v in self._providers for path in v.test_files(self._of(v))}

    def run_tests(
        self,
        tests: TestCommand | None = None,
        variant: Variant | None = None,
        *,
        only: Iterable[str] = (),
        timeout: float | None = None,
        watch: Mapping[str, Any] | None = None,
        control: bool = True,
        fresh: bool = False,
        confined: Confinement = False,
    ) -> TestRun:
        """Run tests, by default the contract's: in the workspace, or in a copy for a ``variant``.

        A run that was made before is not made again, unless ``fresh``. ``only`` are test ids, and
        ``watch`` holds settings for the probe. Without ``control``, call ``control`` yourself.
        """
        tests, watch = tests or next(iter(self.test_commands), None), dict(watch or {})
        if tests is None:
            raise ContractError("context.run_tests() needs a TestsPass in the contract")
        runs, only = self._runs(tests), tuple(sorted(only))
        run = runs.run(tests, variant, only, timeout, watch, fresh, confined=confined)
        return runs.control(run) if control else run

    def control(self, run: TestRun) -> TestRun:
        """The run to believe: this one, or a wider one if its tests fail whenever they run alone.

        Raises ``CannotVerify`` if a variant's failure shows in any unaltered copy too.
        """
        return self._runs(run.command).control(run)

    def begin(self, verifier: Any, *, name: str = "") -> Any:
        """Take the baseline of a verifier that this one holds, to give to ``evaluate`` later."""
        begin = members_of(verifier).begin
        return call(begin, self._inner(verifier, None, name), self._view.control) if begin else None

    def evaluate(self, verifier: Any, baseline: Any = None, *, name: str = "") -> list[Refusal]:
        """The refusals of a verifier that this one holds. Its passes are remembered by ``name``."""
        inner = self._inner(verifier, baseline, name)
        name = name or name_of(verifier)
        inner._trace.refusals = refusals_of(name, verifier.verify, inner, self._view.control)
        return list(inner._trace.refusals)

    async def arun(self, command: Command, **options: Any) -> CommandResult:
        """``run``, without blocking the event loop."""
        return await twin(self.run, within=True)(command, **options)

    arun_tests = twin(run_tests, within=True)
    acontrol = twin(control, within=True)
    abegin = twin(begin, within=True)
    aevaluate = twin(evaluate, within=True)

    def restore(self, verifier: Any, baseline: Any = None) -> list[str]:
        """The paths that a verifier which this one holds would have put back."""
        restore = members_of(verifier).restore
        return list(restore(self._inner(verifier, baseline, ""))) if restore else []

    def recall(self, *, by_content: bool = True) -> Literal["passed", "failed", "stale", "never"]:
        """How this verifier last fared on exactly this content, if it called ``remember``.

        ``stale`` means that it only ran on other content, or that the caller wants a fresh run.
        Without ``by_content``, so is a pass, unless the gate saw that nothing happened since.
        """
        runs, trace = self._view.runs.get(self._trace.name, {}), self._trace
        last = runs.get(self._view.digest())
        if last is None:
            return "stale" if runs else "never"
        if self.fresh or not self._files.still_holds(last.reads):
            return "stale"
        if not last.passed:
            return "failed"
        is_current = last in self._view.current
        if not (is_current or by_content):
            return "stale"
        trace.recalled, trace.reads, trace.data = True, last.reads, last.data
        trace.notes += last.notes
        trace.seen += last.seen
        trace.not_checked += last.not_checked
        if not is_current:
            self.saw(f"{trace.name.partition('/')[0]} reused its earlier pass on the same files")
        return "passed"

    def remember(self, *, reads: Iterable[str] = (), data: Any = None) -> None:
        """Have the gate record this call's result, pass or fail, against the content judged.

        Only for results that depend on the files alone. ``reads`` names files in skipped
        folders that the result depends on too. ``data`` is JSON, and comes back as ``remembered``.
        """
        tree, reads = self._view.scan.tree, list(reads)
        if reads:
            self._files.follow(self._view.control, reads)
        self._trace.reads = {p: file_digest(self.workspace / p) for p in reads if p not in tree}
        self._trace.data = plain(data)

    @property
    def remembered(self) -> Any:
        """The ``data`` of this verifier's last remembered call, on whatever content."""
        runs = self._view.runs.get(self._trace.name)
        return list(runs.values())[-1].data if runs else None

    @property
    def remembered_here(self) -> Any:
        """The ``data`` of its last remembered call on exactly this content, pass or fail."""
        last = self._view.runs.get(self._trace.name, {}).get(self.digest)
        return last.data if last else None

    @property
    def _providers(self) -> list[Any]:
        return [each.verifier for each in self._view.verifiers.values() if each.provides_tests]

    def _runs(self, tests: TestCommand) -> TestRuns:
        # TestsPass has judged the failures of this content already, if it made no run itself.
        is_judging = self._view.baselines is None
        follows_tests = is_judging and bool(self._members and self._members.needs_tests)
        return tests.runs(self._view, self._tree, self._files, self._trace, follows_tests)

    def _of(self, verifier: Any) -> Context:
        members = self._view.verifiers.items()
        name = next((name for name, each in members if each.verifier is verifier), None)
        if name is None:
            raise ContractError(f"{verifier!r} is not one of this step's verifiers")
        return Context(self._view, name)

    def _inner(self, verifier: Any, baseline: Any, name: str) -> Context:
        # No two share a name, or one could recall another's pass.
        settings = fingerprint(settings_of(verifier))[:8]
        name = f"{self._trace.name}/{name or name_of(verifier)} {settings}"
        name += "+" * sum(trace.name.rstrip("+") == name for trace in self._trace.inner)
        inner = copy(self)
        inner.baseline = baseline
        inner._trace = Trace(name, read_only=members_of(verifier).read_only)
        self._trace.inner.append(inner._trace)
        return inner

    @property
    def _files(self) -> Workspace:
        if self._view.workspace is None:
            raise ContractError("This verifier looks at files: call contract.begin(workspace).")
        self._trace.looked = True
        return self._view.workspace
