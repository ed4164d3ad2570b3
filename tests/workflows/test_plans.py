"""Plans: typed, frozen, only data, and amended on the record."""

import json
import sys

import pytest
from support import python

from donegate import (
    Changed,
    CommandSucceeds,
    ContractError,
    Frozen,
    StepContract,
    Workflow,
    verifier,
)
from donegate.testing import assert_accepted, assert_refused, passing
from donegate.workflows import Approval, Field, FromPlan, Plan

FIELDS = {
    "spec": "path",
    "sources": "paths",
    "size": Field("integer", required=False),
    "risk": {"type": "text", "choices": ["low", "high"], "required": False},
}
PLAN = {"spec": "spec.txt", "sources": ["a.py"]}
PLANNING = StepContract([Plan(FIELDS)], name="plan", ignore="*.log")


def flow():
    writes = FromPlan(lambda plan: Changed(plan["spec"]))
    freezes = FromPlan(lambda plan: Frozen(plan["spec"]))
    builds = FromPlan(lambda plan: Changed(*plan["sources"]))
    return Workflow(
        [
            PLANNING,
            StepContract([writes], name="specify", uses=["spec"], instructions="Write {spec}."),
            StepContract([freezes, builds], name="build", uses=["spec", "sources"]),
        ]
    )


def at_build(workspace, **options):
    gate = flow().begin(workspace, **options)
    assert "Write spec.txt." in gate.complete_step(PLAN).feedback
    workspace.write("spec.txt", "1")
    assert_accepted(gate.complete_step())
    return gate


def test_all_of_a_plans_problems_are_reported_at_once(workspace):
    verdict = (
        flow().begin(workspace).complete_step({"spec": "../x", "size": True, "risk": "?", "y": 1})
    )
    assert [(r.details["field"], r.code) for r in verdict.refusals] == [
        ("spec", "plan_path"),
        ("sources", "plan_incomplete"),
        ("size", "plan_invalid"),
        ("risk", "plan_invalid"),
        ("y", "plan_invalid"),
    ]


@pytest.mark.parametrize("answer", [None, "done!", 3, ["spec.txt"], PLAN | {"sources": "a.py"}])
def test_an_answer_that_is_no_plan_is_the_agents_to_fix(workspace, answer):
    assert_refused(flow().begin(workspace).complete_step(answer), kind="fixable")


@pytest.mark.parametrize(
    "path",
    [
        *("..", "a/../../b", "..\\b", "/elsewhere/b", "C:\\b", "~/b", ".", "out/b", "a\0b", "a\nb"),
        *("--help", "a; touch b", "$(touch b)", "`b`", "*.txt", "!a", ".git/config", "build/a"),
        "ignored.log",
    ],
)
def test_a_path_is_a_plain_name_inside_the_watched_workspace(workspace, tmp_path_factory, path):
    workspace.write_all({".gitignore": "build/\n", "build/old": ""})
    (workspace / "out").symlink_to(tmp_path_factory.mktemp("outside"))
    assert_refused(flow().begin(workspace).complete_step(PLAN | {"spec": path}), "plan_path")


def test_an_absolute_path_may_name_the_workspace_through_a_link(workspace, tmp_path_factory):
    (link := tmp_path_factory.mktemp("outside") / "link").symlink_to(workspace.root)
    gate = flow().begin(workspace)
    assert_accepted(gate.complete_step(PLAN | {"spec": f"{link}/spec.txt"}))
    assert gate.status().plan["spec"] == "spec.txt"


def test_the_same_plan_has_the_same_digest_however_it_is_spelled(workspace):
    spellings = [
        PLAN,
        json.dumps(PLAN),
        f"```json\r\n{json.dumps(PLAN)}\r\n```",
        {"sources": ["./a.py", "a.py"], "spec": workspace / "spec.txt", "risk": None},
    ]
    gates = [flow().begin(workspace) for _ in spellings]
    for gate, answer in zip(gates, spellings, strict=True):
        assert_accepted(gate.complete_step(answer))
        assert gate.status().plan == PLAN
    assert len({gate.status().plan_digest for gate in gates}) == 1


def test_nobody_can_change_the_frozen_plan_in_place():
    @verifier
    def meddles(context):
        context.plan["sources"].append("b.py")

    gate = Workflow([PLANNING, StepContract([meddles])]).begin()
    answer = {"spec": "spec.txt", "sources": ["a.py"]}
    gate.complete_step(answer)
    answer["sources"].append("c.py")
    gate.status().plan["sources"].append("d.py")
    gate.check()
    assert gate.status().plan == PLAN


def test_later_steps_are_built_from_the_plan_in_any_process(workspace, tmp_path):
    gate = flow().resume(at_build(workspace, journal=tmp_path / "run.jsonl").journal)
    workspace.write("spec.txt", "2")
    assert gate.claim_done().codes == ("frozen_modified", "not_changed")
    gate.restore()
    workspace.write("a.py", "")
    assert gate.claim_done().outcome == "accepted"


def test_checks_that_only_read_scan_the_tree_once(workspace, monkeypatch):
    gate, scans = at_build(workspace), []
    files = gate._run.workspace
    scan = files.scan
    monkeypatch.setattr(files, "scan", lambda **how: scans.append(1) or scan(**how))
    gate.check()
    assert scans == [1]


def test_an_amendment_reopens_only_the_steps_that_use_it(workspace, tmp_path):
    events = []
    gate = at_build(workspace, journal=tmp_path / "run.jsonl", on_event=events.append)
    digest = gate.status().plan_digest
    assert gate.amend({"size": 3}, reason="larger")
    assert (events[-1].type, events[-1].data["reopened"]) == ("amended", [])
    assert gate.status().plan_digest != digest
    assert gate.amend({"spec": "other.txt", "size": None})
    assert events[-2].data["reopened"] == ["specify", "build"]
    status = flow().resume(gate.journal).status()
    assert (status.step, status.plan) == ("specify", PLAN | {"spec": "other.txt"})
    assert_refused(gate.complete_step(), "not_changed", mentions="other.txt")


def test_an_amendment_launders_no_edit_and_refunds_no_claim(workspace):
    gate = at_build(workspace)
    workspace.write_all({"spec.txt": "2", "b.py": ""})
    gate.claim_done()
    assert gate.amend({"sources": ["b.py"]})
    assert (gate.status().step, gate.claims_left) == ("build", 4)
    assert gate.claim_done().codes == ("frozen_modified",)


def test_a_baseline_that_is_taken_again_sees_the_files_as_they_were(workspace):
    class Reads:
        def begin(self, context):
            return (context.workspace / context.plan["spec"]).read_text()

        def verify(self, context):
            context.note(context.baseline)

    workspace.write_all({"spec.txt": "first", "other.txt": "old"})
    gate = Workflow([PLANNING, StepContract([Reads()])]).begin(workspace)
    gate.complete_step(PLAN)
    workspace.write("other.txt", "new")
    gate.amend({"spec": "other.txt"})
    assert gate.check().notes == ("old",)


def test_an_amended_plan_must_be_approved_and_accepted_again():
    steps = [PLANNING, StepContract([Approval()], name="ask"), StepContract([passing()])]
    gate = Workflow(steps).begin()
    gate.complete_step(PLAN)
    gate.complete_step()
    gate.approve(by="ops")
    assert gate.claim_done().outcome == "accepted"
    assert gate.amend({"size": 9}).outcome == "open"
    assert gate.complete_step().outcome == "needs_review"


def test_a_plan_that_a_person_approved_is_not_amended_behind_their_back():
    steps = [StepContract([Plan(FIELDS), Approval()], name="plan"), StepContract([passing()])]
    gate = Workflow(steps).begin()
    assert (gate.complete_step(PLAN).outcome, gate.status().plan) == ("needs_review", None)
    assert gate.approve(by="ops")
    assert_refused(gate.amend({"size": 9}), "bad_amendment", mentions="Restart")
    assert gate.status().plan == PLAN


def test_a_bad_amendment_changes_nothing(workspace):
    assert_refused(flow().begin(workspace).amend({"size": 1}), "no_plan")
    gate = at_build(workspace)
    before = gate.status()
    assert_refused(gate.amend({"spec": "../x"}), "plan_path")
    assert_refused(gate.amend({"spec": None}), "plan_incomplete")
    assert_refused(gate.amend({"spec": "spec.txt"}), "bad_amendment")
    assert_refused(gate.amend("spec"), "bad_amendment")
    assert gate.status() == before


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (lambda text: f"echo {text}", "x; touch made"),
        (lambda text: ["sh", "-c", f"echo {text}"], "x; touch made"),
        (lambda text: ["env", "sh", "-c", f"echo {text}"], "x; touch made"),
        (lambda text: [text, "made"], "touch"),
        (lambda text: [sys.executable, text, "open('made', 'w')"], "-c"),
    ],
)
def test_a_value_never_becomes_shell_text_a_program_or_an_option(workspace, command, text):
    runs = FromPlan(lambda plan: CommandSucceeds(command(plan["text"])))
    steps = [StepContract([Plan({"text": "text"})], name="plan"), StepContract([runs])]
    gate = Workflow(steps).begin(workspace)
    gate.complete_step({"text": text})
    assert_refused(gate.claim_done(), "verifier_error")
    assert not (workspace / "made").exists()


def test_a_value_may_be_an_argument(workspace):
    script = python("import sys; sys.exit(len(sys.argv[1]) != 4)")
    runs = FromPlan(lambda plan: CommandSucceeds([*script, plan["text"]]))
    steps = [StepContract([Plan({"text": "text"})], name="plan"), StepContract([runs])]
    gate = Workflow(steps).begin(workspace)
    gate.complete_step({"text": "x; y"})
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (lambda: Plan({}), "mapping"),
        (lambda: Plan({"a": "str"}), "field a: 'str' is none of"),
        (lambda: Plan({"a b": "text"}), "'a b'"),
        (lambda: Workflow([StepContract([FromPlan(Frozen)])]), "needs a Plan"),
        (lambda: Workflow([PLANNING, StepContract([Plan(FIELDS)])]), "second Plan"),
        (lambda: Workflow([PLANNING, StepContract([passing()], uses="spek")]), "uses spek"),
    ],
)
def test_a_malformed_plan_names_the_culprit(build, culprit):
    with pytest.raises(ContractError, match=culprit):
        build()
