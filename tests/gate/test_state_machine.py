"""Any history of edits, checks, claims and crashes agrees with a simple model of the rules."""

import os

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from donegate import CommandSucceeds, Frozen, NotDone, StepContract, verifier
from donegate.testing import Workspace

BUDGET = 3
START = {"code.py": "evil", "test.txt": "good"}


@verifier
def power_cut(context):
    if context.answer == "crash":
        raise KeyboardInterrupt


CONTRACT = StepContract(
    [CommandSucceeds("cmp code.py test.txt && date > last.txt"), Frozen("test.txt"), power_cut],
    max_claims=BUDGET,
)


class Run(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.workspace, self.state = Workspace(START), Workspace()
        self.journal = self.state / "run.jsonl"
        self.gate = CONTRACT.begin(self.workspace, journal=self.journal)
        self.history = [START]
        self.outcome, self.left, self.accepted_on = "open", BUDGET, None

    @property
    def may_pass(self):
        is_right = self.history[-1] == {"code.py": "good", "test.txt": "good"}
        return is_right and self.outcome in ("open", "accepted")

    def lay(self):
        for path, text in self.history[-1].items():  # all the same size and time
            self.workspace.write(path, text)
            os.utime(self.workspace / path, ns=(0, 0))

    def spend(self, last):
        if self.outcome in ("open", "accepted"):
            self.left -= 1
            self.outcome = "open" if self.left else last

    @rule(path=st.sampled_from(["code.py", *START]), text=st.sampled_from(["good", "evil"]))
    def edit(self, path, text):
        self.history.append(self.history[-1] | {path: text})
        self.lay()

    @precondition(lambda self: len(self.history) > 1)
    @rule()
    def undo(self):
        self.history.pop()
        self.lay()

    @rule(fresh=st.booleans())
    def check(self, fresh):
        assert self.gate.check(fresh=fresh).accepted == self.may_pass

    @rule()
    def claim(self):
        assert self.gate.claim_done("done").accepted == self.may_pass
        if self.may_pass:
            self.outcome, self.accepted_on = "accepted", self.history[-1]
        else:
            self.spend("exhausted")

    @rule()
    def give_up(self):
        self.gate.give_up("stuck")
        if self.outcome in ("open", "accepted"):
            self.outcome = "gave_up"

    @rule()
    def reopen(self):
        self.gate.reopen()
        if self.outcome != "accepted":
            self.outcome, self.left = "open", BUDGET

    @precondition(lambda self: self.outcome in ("open", "accepted"))
    @rule(torn=st.integers(2, 60))
    def crash_in_a_claim(self, torn):
        with pytest.raises(KeyboardInterrupt):
            self.gate.claim_done("crash")
        self.journal.write_bytes(self.journal.read_bytes()[:-torn])
        self.spend("unverified")
        self.resume()

    @rule()
    def resume(self):
        self.gate = CONTRACT.resume(self.journal)

    @invariant()
    def agrees_with_the_model(self):
        assert (self.gate.outcome, self.gate.claims_left) == (self.outcome, self.left)
        if self.outcome == "accepted" and self.accepted_on == self.history[-1]:
            assert self.gate.ensure_done() == "done"
        else:
            with pytest.raises(NotDone):
                self.gate.ensure_done()


TestRun = Run.TestCase
TestRun.settings = settings(max_examples=50, stateful_step_count=30)
