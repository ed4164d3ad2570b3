"""What an audit is of: one open step of a run, from which every attempt starts afresh."""

from __future__ import annotations

import inspect
import shutil
from collections.abc import Callable
from itertools import count
from typing import Any

import attrs

from donegate._checks.any_of import AnyOf
from donegate._checks.command_succeeds import CommandSucceeds
from donegate._code.change.challenge.challenge import Challenge
from donegate._code.suite.tests_pass import HoldsTests, TestsPass
from donegate._common.errors import ContractError
from donegate._common.text import listing
from donegate._gate.contract import Contract, StepContract
from donegate._gate.gate import Gate
from donegate._gate.hosting import members_in
from donegate._gate.verdict import Outcome
from donegate._gate.workflow import Workflow
from donegate.testing._audit.stage import Stage
from donegate.testing._stubs import Stub
from donegate.testing._workspace import Workspace
from donegate.workflows import FromPlan

Prepare = Callable[[Gate, Workspace], object]
_RunsCommand = TestsPass | CommandSucceeds


class Subject:
    """A run that has begun in the copy, and stands at the step to be audited."""

    def __init__(
        self,
        contract: Contract,
        stage: Stage,
        inputs: Any,
        step: str | None,
        prepare: Prepare | None,
    ) -> None:
        self.name = _chosen(contract, step).name
        self.left_out = ""
        self._contract = self._whole(contract) if prepare else self._on_its_own(contract)
        self._inputs = inputs
        self._journal = stage.folder / "runs/start.jsonl"
        self._stage, self._numbers = stage, count()
        gate = stage.begin(self._contract, inputs=inputs, journal=self._journal)
        if prepare:
            prepare(gate, Workspace(root=stage.root))
        reached = gate.status().step
        if gate.outcome is not Outcome.OPEN or reached != self.name:
            raise ContractError(
                f"The step to audit is {self.name!r}, but the run is {gate.outcome} at {reached!r}."
                + (f"\n{gate.verdict.feedback}" if gate.verdict is not None else "")
            )
        audited = _chosen(self._contract, self.name)
        self.commands = commands_of(audited)
        self.watched = tuple(p for each in members_in(audited).values() for p in each.watches)

    def gate(self) -> Gate:
        """A run of its own, with the same baseline."""
        journal = self._journal.with_name(f"{next(self._numbers)}.jsonl")
        shutil.copyfile(self._journal, journal)
        return self._stage.resume(self._contract, journal, self._inputs)

    def _whole(self, contract: Contract) -> Contract:
        def rebuilt(step: StepContract) -> StepContract:
            given = {key: getattr(step, key) for key in inspect.signature(StepContract).parameters}
            return StepContract(map(self._unchallenged, given.pop("verifiers")), **given)

        if not isinstance(contract, Workflow):
            return rebuilt(contract.steps[0])
        held = [
            attrs.evolve(i, verifier=self._unchallenged(i.verifier)) for i in contract.invariants
        ]
        return Workflow(map(rebuilt, contract.steps), name=contract.name, invariants=held)

    def _on_its_own(self, contract: Contract) -> Contract:
        """The step and its invariants, without the other steps."""
        position = [step.name for step in contract.steps].index(self.name)
        *before, step = contract.steps[: position + 1]
        if any(each.freeze for other in before for each in members_in(other).values()):
            raise ContractError(
                f"The step {self.name!r} follows a plan, and an audit cannot make one up. Give it "
                "with --plan, or play the earlier steps with audit(..., prepare=)."
            )
        verifiers = [each.verifier for each in members_in(step).values()]
        once = [verifier for n, verifier in enumerate(verifiers) if verifier not in verifiers[:n]]
        return StepContract(map(self._unchallenged, once), name=self.name, ignore=step.ignore)

    def _unchallenged(self, verifier: Any) -> Any:
        """The verifier, with one that passes in the place of any ``Challenge``."""
        match verifier:
            case Challenge():
                self.left_out = "the challenge, which would call your model for each shortcut."
                return Stub(name=verifier.name)
            case AnyOf():
                return AnyOf(map(self._unchallenged, verifier.alternatives), name=verifier.name)
            case FromPlan():
                build = verifier.build
                return attrs.evolve(verifier, build=lambda plan: self._unchallenged(build(plan)))
        return verifier


def commands_of(step: StepContract) -> dict[str, _RunsCommand]:
    """The verifiers that run a command, also where one of a workflow's holds them."""
    verifiers = ((name, each.verifier) for name, each in members_in(step).items())
    inner = ((name, v.tests if isinstance(v, HoldsTests) else v) for name, v in verifiers)
    return {name: verifier for name, verifier in inner if isinstance(verifier, _RunsCommand)}


def _chosen(contract: Contract, name: str | None) -> StepContract:
    """The named step; by default the last that runs tests, or failing that a command."""
    steps = {step.name: step for step in contract.steps}
    if name is not None:
        if name not in steps:
            raise ContractError(f"There is no step {name!r}. The steps are: {listing(steps, 20)}")
        return steps[name]
    for kind in (TestsPass, CommandSucceeds):
        for step in reversed(steps.values()):
            if any(isinstance(verifier, kind) for verifier in commands_of(step).values()):
                return step
    return contract.steps[-1]
