"""A run's parts, and the work on them that decides nothing: views of it, and opening its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import attrs

from donegate._common.errors import CannotVerify, ContractError
from donegate._common.serial import Payload, fingerprint
from donegate._exec.control import Control, OutOfTime
from donegate._files.tree import ABSENT, Scan, Tree, difference
from donegate._gate import events
from donegate._gate import refusals as refuse
from donegate._gate.answers import Answers
from donegate._gate.calling import refusals_of
from donegate._gate.context import Context
from donegate._gate.judge import judge, out_of_time, take_baselines
from donegate._gate.log import Log
from donegate._gate.state import Stage
from donegate._gate.verdict import Refusal
from donegate._gate.view import RunView

if TYPE_CHECKING:
    from donegate._files.workspace import Workspace
    from donegate._gate.step import Step

_NO_FILES = Scan({})
_LARGEST_KEPT = 32 << 20  # bytes; a workspace may hold data that is too large to copy


@attrs.frozen(slots=False, eq=False, repr=False)
class Run:
    """The parts that a gate works with."""

    steps: Sequence[Step]
    log: Log
    workspace: Workspace | None
    passed_again: tuple[Payload, Payload] | None = None  # a journal's inputs, and the real ones
    confines_all: bool = False
    memos: dict[str, dict[Any, Any]] = attrs.Factory(dict)
    secret_files: set[str] = attrs.Factory(set)
    searched: set[str] = attrs.Factory(set)  # paths; to test all again would cost more than a scan

    @property
    def inputs(self) -> Payload:
        recorded, again = self.log.state.inputs, self.passed_again
        return again[1] if again and again[0] is recorded else recorded

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.steps)

    @cached_property
    def plan_step(self) -> int | None:
        plans = (any(each.freeze for each in step._members.values()) for step in self.steps)
        return next((index for index, has_plan in enumerate(plans) if has_plan), None)

    def first_view(self, control: Control, inputs: Payload) -> RunView:
        if self.workspace:
            self.workspace.refresh(control)
        scan, step = _scan(self.workspace), self.steps[0]
        stages = (Stage(step.name, scan.tree),)
        return RunView(
            workspace=self.workspace,
            control=control,
            inputs=inputs,
            scan=scan,
            stages=stages,
            outputs={},
            held=step._held,
            run_id=self.log.run_id,
            memos=self.memos,
            confines_all=self.confines_all,
        )

    def learn_secrets(self, view: RunView | None = None) -> None:
        """Without a view, the secret files are those that are known, or need no scan to find."""
        if self.workspace:
            from donegate._files.secret_files import learn_secrets

            if view:
                rules, tree, skipped = view.rules, view.scan.tree, view.scan.skipped
            else:
                begun = self.log.state.begun
                rules, tree, skipped = begun.rules, begun.tree, ()
                self.secret_files.update(begun.secret_files)
            new = tree.keys() - self.searched
            paths = [*sorted(self.secret_files), *new]
            self.secret_files.update(learn_secrets(self.workspace.root, rules, paths, skipped))
            self.searched.update(new)

    def view(self, control: Control, index: int | None = None, *, fresh: bool = False) -> RunView:
        """The files as they are now, for the open step or an earlier one.

        Raises ``CannotVerify`` if they are on another side that cannot be read.
        """
        if self.workspace:
            self.workspace.refresh(control, fresh=fresh)
        return self.last_view(control, index, fresh=fresh)

    def last_view(
        self, control: Control, index: int | None = None, *, fresh: bool = False
    ) -> RunView:
        """The same, with a remote workspace as it was when it was last read."""
        view = self.view_without_files(control, index)
        view.scan, view.fresh = _scan(self.workspace, fresh), fresh
        self.learn_secrets(view)
        return view

    def view_without_files(self, control: Control, index: int | None = None) -> RunView:
        state = self.log.state
        index = state.step if index is None else index
        step = self.steps[index]
        return RunView(
            workspace=self.workspace,
            control=control,
            inputs=self.inputs,
            scan=_NO_FILES,
            stages=state.stages[: index + 1],
            outputs=state.outputs,
            held=step._held,
            run_id=self.log.run_id,
            runs=state.runs if index == state.step else {},
            results=tuple(self.answers.of(n, result) for n, result in enumerate(state.results)),
            plan=state.plan.values if state.plan else {},
            uses=step.uses,
            plan_step=self.plan_step,
            verifiers=step._members,
            rules=state.begun.rules,
            task=state.task,
            expects_change=state.begun.expects_change,
            follows_accepted=state.begun.follows_accepted and self._has_its_first_inputs(),
            calls=state.calls,
            memos=self.memos,
            confines_all=self.confines_all,
        )

    def _has_its_first_inputs(self) -> bool:
        """Other inputs are another request."""
        now, first = self.log.state.inputs, self.log.state.begun.inputs
        return now is first or fingerprint(now.value) == fingerprint(first.value)

    def objections(self, tool: str, arguments: Any) -> list[Refusal]:
        """Why the step's verifiers would stop this tool call."""
        step = self.steps[self.log.state.step]
        asked = {name: each.authorize for name, each in step._members.items() if each.authorize}
        if not asked:
            return []
        view = self.view_without_files(Control.for_call())
        view.workspace = None  # a scan for every call would cost more than most calls do
        found = []
        for name, authorize in asked.items():
            ask = partial(_asking, authorize, tool, arguments)
            refusals = refusals_of(name, ask, Context(view, name), view.control)
            found += [refuse.signed(refusal, name) for refusal in refusals]
        return found

    def frozen_plan(self, view: RunView) -> events.Planned | None:
        """The plan in the view's answer, if its step is the one that declares it."""
        for name, each in self.steps[len(view.stages) - 1]._members.items():
            if each.freeze:
                values = each.freeze(Context(view, name))
                return events.Planned(values, fingerprint(values))
        return None

    def open_next(
        self, judged: RunView, plan: events.Planned | None, answered: Sequence[Refusal]
    ) -> tuple[events.Opened | None, Sequence[Refusal]]:
        """The next step, opened on the very content that was judged; or why it cannot open.

        ``answered`` are the questions that a person has just approved.
        """
        step = self.steps[len(judged.stages)]
        self.keep(difference(judged.stages[-1].tree, judged.scan.tree))
        view = attrs.evolve(
            judged,
            stages=(*judged.stages, Stage(step.name, judged.scan.tree)),
            held=step._held,
            runs={},
            results=(*judged.results, judged.answer),
            plan=plan.values if plan else {},
            uses=step.uses,
            answer=None,
            is_claim=False,
        )
        try:
            unmet = [refusal for refusal in self.unmet(view) if refusal not in answered]
            judged.outputs = view.outputs
            return (None, unmet) if unmet else (self.open(view), ())
        except ContractError as error:  # such as a file to freeze that the agent never wrote
            return None, [refuse.cannot_open(step.name, error)]
        except CannotVerify as error:
            return None, [refuse.cannot_verify(error)]
        except OutOfTime:
            return None, [out_of_time(view.control, f"The step {step.name!r} had not opened")]

    def unmet(self, view: RunView) -> Sequence[Refusal]:
        """What the preconditions of the view's step refuse. The view learns what they wrote."""
        index = len(view.stages) - 1
        preconditions = self.steps[index]._before
        if not preconditions:
            return ()
        trial = attrs.evolve(view, held={}, runs={})
        opened = take_baselines(index, preconditions, trial)
        trial.stages = (*view.stages[:-1], attrs.evolve(view.stages[-1], opened=opened))
        trial.scan, trial.outputs = _scan(view.workspace), view.outputs | opened.outputs
        trial.is_claim = trial.fresh = True
        refusals = judge(preconditions, trial).refusals
        view.scan, view.outputs = trial.scan, trial.outputs
        return [refuse.precondition(self.steps[index].name, refusal) for refusal in refusals]

    def open(self, view: RunView, only: Iterable[str] | None = None) -> events.Opened:
        """Take the baselines of the view's step. An invariant keeps the one that it has."""
        index = len(view.stages) - 1
        step = self.steps[index]
        names = [n for n in step._members if step._held.get(n, index) == index]
        wanted = {n: step._members[n] for n in (names if only is None else only)}
        opened = take_baselines(index, wanted, view)
        written = difference(self.log.state.outputs, view.outputs)  # by preconditions
        return attrs.evolve(opened, outputs=written | opened.outputs)

    def keep(self, tree: Tree) -> None:
        """Save these files' contents, for rollbacks and for steps that open again."""
        if self.workspace:
            root, small = self.workspace.root, []
            for path, entry in tree.items():
                with suppress(OSError):
                    if (root / path).lstat().st_size <= _LARGEST_KEPT:
                        small.append((path, entry))
            self.workspace.store.keep(root, small)

    def edits(self, view: RunView) -> tuple[Tree, int]:
        """What a journal records of the agent's changes at a claim, and how many there are."""
        if not (self.workspace and self.log.journal):
            return {}, 0
        from donegate._files.edits import keep_edits

        paths = view.changes_since(view.start).paths
        edits = {path: view.scan.tree.get(path, ABSENT) for path in paths}
        return keep_edits(self.workspace, view.rules, view.start, edits), len(paths)


def _asking(authorize: Callable[..., Any], tool: str, arguments: Any, context: Context) -> Any:
    return authorize(context, tool, arguments)


def _scan(workspace: Workspace | None, fresh: bool = False) -> Scan:
    return workspace.scan(fresh=fresh) if workspace else _NO_FILES
