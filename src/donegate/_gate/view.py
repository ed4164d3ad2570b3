"""What the verifiers of one check share, and what each of them leaves behind."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from donegate._common.serial import Payload
from donegate._exec.control import Control
from donegate._files.ignore import Rules
from donegate._files.tree import Scan, Tree
from donegate._gate.verdict import Observation, Refusal

if TYPE_CHECKING:
    from donegate._files.workspace import Changes, Workspace
    from donegate._gate.events import Call, Ran
    from donegate._gate.members import Members
    from donegate._gate.state import Stage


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
    run_id: str
    runs: Mapping[str, Mapping[str, Ran]] = attrs.Factory(dict)
    results: tuple[Any, ...] = ()
    plan: Mapping[str, Any] = attrs.Factory(dict)
    uses: tuple[str, ...] | None = None
    plan_step: int | None = None
    answer: Any = None
    is_claim: bool = False
    fresh: bool = False
    told: Container[object] = ()  # the findings with which earlier claims were refused
    verifiers: Mapping[str, Members] = attrs.Factory(dict)
    baselines: Mapping[str, Any] | None = None  # while a step opens: those taken so far
    test_runs: list[Any] = attrs.Factory(list)  # made for this view, so that none is made twice
    reuses_failures: bool = False  # whether a remembered test run may be one with failures
    rules: Rules = attrs.Factory(Rules)
    confines_all: bool = False  # the whole workspace is an altered copy, as in the audit
    task: str = ""
    expects_change: bool = False
    follows_accepted: bool = False
    calls: Sequence[Call] = ()
    memos: dict[str, dict[Any, Any]] = attrs.Factory(dict)  # the run's, by verifier
    current: Container[Ran] = ()  # the passes since which the gate saw that nothing happened
    watch: Mapping[str, Any] = attrs.Factory(dict)  # what verifiers want the test run to observe
    computed: dict[object, Any] = attrs.Factory(dict)  # by Context.once, for this content

    def start_pass(self, verifiers: Mapping[str, Members], baselines: Any = None) -> None:
        self.verifiers, self.baselines = verifiers, baselines
        self.test_runs, self.watch, self.computed = [], {}, {}

    def changes_since(self, tree: Tree) -> Changes:
        assert self.workspace is not None
        key, given = ("changes", id(tree)), (self.scan, self.outputs)
        known = self.computed.get(key)
        if not (known and known[0] is self.scan and known[1] is self.outputs):
            changes = self.workspace.changes(tree, self.scan.tree, self.outputs)
            known = self.computed[key] = (*given, changes)
        found: Changes = known[2]
        return found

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

    name: str
    refusals: list[Refusal] = attrs.Factory(list)
    notes: list[str] = attrs.Factory(list)
    seen: list[Observation] = attrs.Factory(list)
    not_checked: list[Observation] = attrs.Factory(list)
    inner: list[Trace] = attrs.Factory(list)  # of the verifiers that it called
    looked: bool = False  # at any file
    read_answer: bool = False
    planned: bool = False  # it read the plan
    ran: bool = False  # any command
    read_only: bool = False  # the verifier promises to write no file
    recalled: bool = False  # a pass
    reads: dict[str, str] | None = None  # set by remember()
    data: Any = None  # likewise

    def all(self) -> Iterator[Trace]:
        yield self
        for inner in self.inner:
            yield from inner.all()

    def shown(self) -> Iterator[Trace]:
        """Those whose remarks belong in the verdict: not one whose refusals were overruled."""
        yield self
        for inner in self.inner:
            if not inner.refusals or any(refusal in self.refusals for refusal in inner.refusals):
                yield from inner.shown()

    def any(self, *flags: str) -> bool:
        return any(getattr(trace, flag) for trace in self.all() for flag in flags)
