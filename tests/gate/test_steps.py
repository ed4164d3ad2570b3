"""Steps in order, preconditions, invariants, restarts and timeouts."""

import asyncio
import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import python

from donegate import (
    Changed,
    CommandSucceeds,
    ContractError,
    FileCheck,
    Frozen,
    NotDone,
    Refusal,
    StepContract,
    Verdict,
    Workflow,
    verifier,
)
from donegate.testing import assert_accepted, assert_refused, passing, refusing
from donegate.workflows import Approval, Invariant


def step(name, *verifiers, **options):
    return StepContract(verifiers or [passing()], name=name, **options)


def test_a_finished_step_is_accepted_and_leaves_the_run_open():
    gate = Workflow([step("a"), step("b", instructions="Now do b.")]).begin()
    verdict = gate.complete_step()
    assert (verdict.accepted, verdict.outcome, verdict.step) == (True, "open", "a")
    assert "Now do b." in verdict.feedback
    assert Verdict.from_dict(verdict.to_dict()) == verdict
    with pytest.raises(NotDone) as raised:
        gate.ensure_done()
    assert not raised.value.verdict
    assert gate.claim_done("it").outcome == "accepted"
    assert gate.ensure_done() == "it"
    assert gate.status().finished == ("a", "b")


def test_an_early_claim_is_refused_and_spends_the_open_steps_budget():
    gate = Workflow([step("a", max_claims=2), step("b")]).begin()
    assert assert_refused(gate.claim_done(), "workflow_unfinished").details["steps"] == ["a", "b"]
    assert gate.claim_done().outcome == "exhausted"
    assert_refused(gate.complete_step(), "run_over")


def test_completing_the_last_step_is_the_claim():
    gate = Workflow([step("a"), step("b")]).begin()
    assert asyncio.run(gate.acomplete_step()).outcome == "open"
    assert gate.complete_step().outcome == "accepted"
    assert StepContract([passing()]).begin().complete_step().outcome == "accepted"


def test_status_says_where_the_run_is_and_what_to_do():
    first = step("a", refusing(times=1), instructions="Read {all}.", allowed_tools=["read_*"])
    gate = Workflow([first, step("b")]).begin()
    assert "complete_step" in gate.complete_step().feedback
    status = gate.status()
    assert str(status) == (
        "Step 1 of 2: a.\nRead {all}.\nTools allowed: read_*.\n"
        "When ready, call complete_step. 4 claims left."
    )
    assert json.loads(json.dumps(status.to_dict()))["steps"] == ["a", "b"]
    gate.complete_step()
    assert (gate.status().is_last, gate.claims_left) == (True, 5)


def test_each_step_has_its_own_baseline_and_can_read_the_runs(workspace):
    seen = []

    @verifier
    def look(context):
        seen.append((context.changes.paths, context.since().changes.paths, context.results))

    gate = Workflow([step("a", Changed("a")), step("b", look)]).begin(workspace)
    workspace.write("a", "1")
    gate.complete_step("first")
    workspace.write("b", "1")
    gate.claim_done()
    assert seen == [(("b",), ("a", "b"), {"a": "first"})]


def test_a_step_opens_only_when_its_preconditions_hold(workspace):
    flow = Workflow([step("a"), step("b", preconditions=[FileCheck("ready")])])
    gate = flow.begin(workspace)
    assert_refused(gate.complete_step(), mentions="Before the step 'b'")
    assert (gate.status().step, gate.claims_left) == ("a", 4)
    workspace.write("ready", "yes")
    assert_accepted(gate.complete_step())


def test_a_run_does_not_begin_against_its_first_precondition(workspace, tmp_path):
    flow = Workflow([step("a", preconditions=[FileCheck("ready")])])
    with pytest.raises(ContractError, match=r"precondition of 'a'.*ready"):
        flow.begin(workspace, journal=tmp_path / "run.jsonl")
    assert not (tmp_path / "run.jsonl").exists()


def test_what_a_precondition_writes_is_not_the_agents_change(workspace):
    writes = CommandSucceeds(python("open('out.txt', 'w').write('x')"))
    flow = Workflow([step("a"), step("b", Changed(), preconditions=[writes])])
    gate = flow.begin(workspace)
    assert_accepted(gate.complete_step())
    assert_refused(gate.claim_done(), "not_changed")


def test_a_step_that_cannot_take_its_baseline_holds_up_the_one_before(workspace):
    gate = Workflow([step("a"), step("b", Frozen("spec.txt"))]).begin(workspace)
    assert_refused(gate.complete_step(), "step_cannot_open", mentions="spec.txt")
    workspace.write("spec.txt", "1")
    assert_accepted(gate.complete_step())


def test_an_invariant_keeps_one_baseline_over_its_steps_and_no_others(workspace):
    workspace.write("spec", "1")
    held = Invariant(Frozen("spec"), first="b", last="c")
    gate = Workflow([step(name) for name in "abcd"], invariants=[held]).begin(workspace)
    workspace.write("spec", "2")
    assert gate.complete_step()
    assert gate.complete_step()
    workspace.write("spec", "3")
    assert_refused(gate.complete_step(), "frozen_modified")
    assert gate.restore().paths == ("spec",)
    assert workspace.read("spec") == "2"
    assert gate.complete_step()
    workspace.write("spec", "4")
    assert gate.claim_done().outcome == "accepted"


def test_an_invariant_goes_by_its_own_start_and_not_the_steps(workspace):
    flow = Workflow([step("a"), step("b", Changed("b"))], invariants=[Changed("a")])
    gate = flow.begin(workspace)
    workspace.write("a", "1")
    assert gate.complete_step()
    workspace.write("b", "1")
    assert_accepted(gate.check())
    workspace.delete("a")
    assert assert_refused(gate.claim_done(), "not_changed").verifier == "Changed#2"


def test_a_pass_is_not_lent_to_the_next_steps_verifier_of_the_same_name(workspace):
    good, bad = CommandSucceeds(python("pass")), CommandSucceeds(python("exit(1)"))
    gate = Workflow([step("a", good), step("b", bad)]).begin(workspace)
    assert gate.complete_step()
    assert not gate.claim_done()


def test_a_restart_keeps_the_baseline_and_the_budget(workspace):
    workspace.write("spec", "1")
    flow = Workflow([step("a", Frozen("spec")), step("b", refusing(), max_claims=2)])
    gate = flow.begin(workspace)
    gate.complete_step()
    gate.claim_done()
    workspace.write("spec", "2")
    assert gate.restart(reason="again").outcome == "open"
    assert_refused(gate.complete_step(), "frozen_modified")
    gate.restore()
    assert gate.complete_step()
    assert (gate.claims_left, gate.status().restarts) == (1, 1)
    assert gate.claim_done().outcome == "exhausted"
    assert_refused(gate.restart(), "run_over")


def test_a_rollback_puts_the_files_back_and_keeps_what_it_replaces(workspace, tmp_path):
    workspace.write_all({"edited": "1", "deleted": "1", "swapped": "1"})
    gate = Workflow([step("a"), step("b")]).begin(workspace, journal=tmp_path / "run.jsonl")
    workspace.delete("deleted")
    workspace.delete("swapped")
    work = {"edited": "2", "new/file": "3", "swapped/file": "4"}
    workspace.write_all(work)
    gate.complete_step()
    backup = Path(gate.restart(rollback=True).notes[0].rpartition(" in ")[2])
    files = {p.name: p.read_text() for p in workspace.root.rglob("*") if p.is_file()}
    assert files == {"edited": "1", "deleted": "1", "swapped": "1"}
    assert {path: (backup / path).read_text() for path in work} == work


def test_a_rollback_that_lacks_a_content_changes_nothing(workspace):
    workspace.write("unkept", "a plain contract keeps no copy of this")
    gate = step("a").begin(workspace)
    workspace.write_all({"unkept": "2", "new": "3"})
    assert_refused(gate.restart(rollback=True), "cannot_roll_back", mentions="unkept")
    assert (workspace.read("new"), gate.status().restarts) == ("3", 0)


@pytest.fixture
def later(monkeypatch):
    def wait(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return wait


def test_an_idle_run_times_out_and_resumes_with_the_same_budget(later, tmp_path):
    flow = Workflow([step("a"), step("b", refusing(times=1))], idle_timeout=600)
    gate = flow.begin(journal=tmp_path / "run.jsonl")
    gate.complete_step()
    later(400)
    gate.authorize("read")
    later(400)
    assert gate.claim_done().outcome == "open"
    later(700)
    other = flow.resume(gate.journal)
    assert (other.outcome, gate.status().timed_out) == ("unverified", True)
    assert_refused(gate.claim_done(), "idle_timeout")
    assert_refused(gate.authorize("read"), "idle_timeout")
    assert other.resume().outcome == "open"
    assert (gate.status().step, gate.claims_left) == ("b", 4)
    assert gate.claim_done().outcome == "accepted"


def test_resuming_does_not_revive_a_run_that_ended_otherwise():
    gate = Workflow([step("a", refusing(kind="unverified"), max_claims=1)]).begin()
    gate.claim_done()
    assert assert_refused(gate.resume(), "run_over")
    assert gate.outcome == "unverified"


def approved():
    steps = [step("ask", Approval("Deploy?")), step("deploy", Changed("deployed"))]
    return Workflow(steps, idle_timeout=3600)


def test_a_person_approves_from_another_process(workspace, tmp_path):
    gate = approved().begin(workspace, journal=tmp_path / "run.jsonl")
    assert gate.complete_step().outcome == "needs_review"
    assert gate.complete_step().outcome == "needs_review"
    code = "import pickle, sys; pickle.load(sys.stdin.buffer).resume(sys.argv[1]).approve(by='ops')"
    subprocess.run([sys.executable, "-c", code, gate.journal], input=pickle.dumps(approved()))
    assert (gate.outcome, gate.status().step) == ("open", "deploy")
    workspace.write("deployed", "1")
    assert gate.claim_done().outcome == "accepted"


def test_a_rejection_or_an_edit_keeps_the_step_open_and_waiting_is_not_idleness(workspace, later):
    gate = approved().begin(workspace)
    gate.complete_step()
    later(10_000)
    assert_refused(gate.reject(by="ops", reason="not today"), "rejected", mentions="not today")
    gate.complete_step()
    workspace.write("sneaked", "1")
    assert_refused(gate.approve(by="ops"), "review_outdated")
    assert gate.status().step == "ask"


def test_an_approval_can_be_a_precondition_and_each_question_is_asked(tmp_path):
    flow = Workflow([step("a", Approval("Good?")), step("b", preconditions=[Approval("Go on?")])])
    journal = flow.begin(journal=tmp_path / "run.jsonl").journal
    assert_refused(flow.resume(journal).complete_step(), mentions="Good?")
    assert_refused(flow.resume(journal).approve(by="ops"), mentions="Go on?")
    assert flow.resume(journal).approve(by="ops").outcome == "open"
    assert flow.resume(journal).status().step == "b"


def test_an_approval_does_not_cover_other_answers_of_earlier_steps():
    gate = Workflow([step("say"), step("ask", Approval()), step("do")]).begin()
    gate.complete_step("pay 1")
    gate.complete_step()
    gate.approve(by="ops")
    gate.restart()
    gate.complete_step("pay 1000")
    assert gate.complete_step().outcome == "needs_review"


def test_another_workflow_cannot_resume_the_run(tmp_path):
    journal = Workflow([step("a"), step("b")]).begin(journal=tmp_path / "run.jsonl").journal
    for other, culprit in [
        (Workflow([step("a")]), "steps were"),
        (Workflow([step("a"), step("b", allowed_tools=["x"])]), "allowed_tools was added"),
        (Workflow([step("a"), step("b")], idle_timeout=1), "idle_timeout"),
    ]:
        with pytest.raises(ContractError, match=culprit):
            other.resume(journal)


def test_reopening_with_new_inputs_judges_by_them(tmp_path):
    @verifier
    def same(context):
        if context.answer != context.inputs:
            yield Refusal("differs", "It differs.")

    contract = StepContract([same])
    gate = contract.begin(inputs=1, journal=tmp_path / "run.jsonl")
    gate.reopen(inputs=2)
    gate.reopen()
    assert not gate.claim_done(1)
    assert contract.resume(gate.journal).claim_done(2)


def test_steps_without_names_are_numbered():
    flow = Workflow([StepContract([passing()]), StepContract([passing()])])
    assert flow.begin().status().steps == ("step 1", "step 2")


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (lambda: Workflow([]), "empty"),
        (lambda: Workflow(step("a")), "list of steps"),
        (lambda: Workflow([passing()]), "is not one"),
        (lambda: Workflow([step("a"), step("a")]), "Duplicate step name 'a'"),
        (lambda: Workflow([step("a")], idle_timeout=0), "idle_timeout"),
        (lambda: Workflow([step("a")], invariants=[print]), "print"),
        (lambda: Workflow([step("a")], invariants=[Invariant(passing(), last="z")]), "'z'"),
        (
            lambda: Workflow(
                [step("a"), step("b")], invariants=[Invariant(passing(), first="b", last="a")]
            ),
            "ends before",
        ),
        (lambda: Workflow([step("a", uses=["x"])]), "uses x"),
        (lambda: step("a").begin().restart(rollback="no"), "rollback"),
        (lambda: step("a", allowed_tools=[1]), "allowed_tools"),
        (lambda: step("a", preconditions=passing()), "preconditions"),
    ],
)
def test_a_malformed_workflow_names_the_culprit(build, culprit):
    with pytest.raises(ContractError, match=culprit):
        build()


@pytest.mark.parametrize("then", ["true", "false"])
def test_a_pass_does_not_outlive_what_a_later_command_wrote(workspace, then):
    checks = [
        CommandSucceeds("grep -q good new.txt"),
        CommandSucceeds(f"echo bad > new.txt; {then}"),
    ]
    gate = StepContract(checks).begin(workspace)
    workspace.write("new.txt", "good")
    for _ in range(2):
        assert "CommandSucceeds" in [refusal.verifier for refusal in gate.claim_done().refusals]
