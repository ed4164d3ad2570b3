"""What holds in every framework, however it is run. The models are scripted."""

import asyncio
import json
import pickle
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pytest
from integrations.drivers import RIGHT, WAYS, LangChain, LangGraph, call, is_right, restart

from donegate import ContractError, Frozen, NotDone, StepContract, Workflow, verifier
from donegate.testing import crashing, passing, refusing
from donegate.workflows import Plan


def named(way):
    return f"{way[0].__name__}-{way[1]}"


@pytest.fixture(params=WAYS, ids=named)
def build(request):
    return partial(*request.param)


def fails(driver, *moves, **options):
    with pytest.raises(NotDone) as raised:
        driver.run(*moves, **options)
    assert raised.value.report is driver.report
    return raised.value


def events(journal, kind):
    lines = map(json.loads, journal.read_text().splitlines())
    return [line["data"] for line in lines if line["type"] == kind]


def test_the_refusal_reaches_the_model_and_the_loop_goes_on(build, tmp_path):
    driver = build(RIGHT, journal=tmp_path / "runs")
    assert driver.run("guess", "right") == "right"
    assert ["wrong_answer" in prompt for prompt in driver.script.prompts] == [False, True]
    assert driver.script.offered == (
        ["write"] if isinstance(driver, LangGraph) else ["give_up", "write"]
    )
    [report] = driver.reports
    assert (report.outcome, report.answer, report.verdict.claims_left) == ("accepted", "right", 2)
    assert RIGHT.resume(report.journal).ensure_done() == "right"
    assert len(events(report.journal, "claimed")) == 2


@pytest.mark.parametrize(
    ("check", "outcome", "calls"),
    [
        (refusing(), "exhausted", 2),
        (crashing(), "unverified", 2),
        (refusing(kind="needs_review"), "needs_review", 1),
    ],
)
def test_a_run_that_is_not_accepted_raises(build, check, outcome, calls):
    driver = build(StepContract([check], max_claims=2))
    error = fails(driver, "a", "b", "c")
    assert (error.outcome, len(driver.script.prompts)) == (outcome, calls)
    assert pickle.loads(pickle.dumps(error)).report == error.report
    assert NotDone(error.outcome, error.verdict).report is None


def test_a_returned_failure_does_not_read_as_the_answer(build):
    driver = build(RIGHT, on_not_done="return")
    assert str(driver.run("a", "b", "All done!")).startswith("Not done.")
    assert not driver.report
    assert (driver.report.outcome, driver.report.answer) == ("exhausted", None)


@dataclass
class Reply:
    word_of_the_day: str


def test_a_typed_answer_is_asked_for_and_a_misfit_is_sent_back(build):
    driver = build(StepContract([is_right], answer=Reply))
    output = driver.run('{"word": 1}', '{"word_of_the_day": "right"}')
    assert driver.report.answer == Reply("right")
    assert "schema_violated" in driver.script.prompts[1]
    assert ("word_of_the_day" in driver.script.prompts[0]) != isinstance(driver, LangGraph)
    assert output == Reply("right") or isinstance(driver, LangChain)  # that gives a message


def test_fresh_and_timeout_reach_checks_and_claims(build):
    seen = []

    @verifier
    def notes_how(context):
        seen.append((context.fresh, context.time_left <= 30))

    build(StepContract([notes_how]), tools=True, fresh=True, timeout=30).run(call("check"), "done")
    assert seen == [(True, True)] * 2


def test_the_agent_can_check_for_free(build):
    driver = build(RIGHT, tools=True)
    assert driver.run(call("check", answer="guess"), call("check"), "right") == "right"
    assert driver.script.offered == ["check", "give_up", "write"]
    assert "wrong_answer" in driver.script.prompts[1]
    assert driver.report.verdict.claims_left == 3


def test_giving_up_is_final(build, tmp_path):
    driver = build(RIGHT, tools=True)
    late = call("write", path=str(tmp_path / "late"), text="")
    error = fails(driver, call("give_up", reason="no database"), late, "right")
    assert error.outcome == "gave_up"
    assert "no database" in str(error)
    assert not (tmp_path / "late").exists()
    assert driver.run("right") == "right"


def test_a_model_error_propagates_and_accepts_nothing(build):
    driver = build(RIGHT)
    with pytest.raises(Exception, match="server is down"):
        driver.run("guess", RuntimeError("server is down"))
    assert not any(driver.reports)


@pytest.mark.parametrize("ending", ["exhausted", "crashed"])
def test_a_thread_keeps_its_baseline_until_it_is_accepted(build, workspace, ending):
    workspace.write("spec", "strict")
    edit = partial(call, "write", path=str(workspace / "spec"))
    driver = build(StepContract([Frozen("spec")], max_claims=2), workspace=workspace)
    with pytest.raises(Exception, match=r"exhausted|crashed"):
        driver.run(edit(text="lax"), "done", "done" if ending == "exhausted" else OSError(ending))
    assert fails(driver, task="Try again.").outcome == "exhausted"
    assert len(driver.script.prompts) == 2  # a whole new budget
    assert driver.run(edit(text="strict"), "done") == "done"
    workspace.write("spec", "the owner's next task")
    assert driver.run("done") == "done"


@pytest.mark.parametrize("has_journal", [False, True])
def test_the_owner_can_have_a_baseline_forgotten(build, workspace, tmp_path_factory, has_journal):
    workspace.write("spec", "strict")
    journal = tmp_path_factory.mktemp("runs") if has_journal else None
    contract = StepContract([Frozen("spec")], max_claims=1)
    driver = build(contract, workspace=workspace, journal=journal)
    fails(driver, call("write", path=str(workspace / "spec"), text="lax"))
    driver.forget()
    assert driver.run("done") == "done"


def test_inputs_are_each_runs_own_even_on_a_kept_baseline(build, workspace):
    @verifier
    def echoes(context):
        assert context.answer == context.inputs

    contract = StepContract([echoes], max_claims=1)
    driver = build(contract, workspace=lambda run: workspace, inputs=lambda run: run.task)
    fails(driver, "nothing", task="first")
    fails(driver, "first", task="second")
    assert driver.run("third", task="third") == "third"


def test_a_person_can_approve_a_paused_run(build):
    driver = build(StepContract([refusing(kind="needs_review")]))
    gate = fails(driver, "ship it").report.gate
    gate.approve(by="the owner")
    assert gate.ensure_done() == "ship it"


def test_a_start_that_fails_does_not_lose_the_run_under_review(build, workspace):
    contract = StepContract([refusing(kind="needs_review")])
    driver = build(contract, workspace=workspace, inputs=lambda run: run.task)
    gate = fails(driver, task="first").report.gate
    for _ in range(2):
        with pytest.raises(ContractError, match="had other inputs"):
            driver.run(task="second")
    gate.reject(by="the owner", reason="Not yet.")
    assert fails(driver, task="second").report.gate is gate


@pytest.mark.parametrize("is_new_process", [False, True])
def test_a_journal_carries_the_baseline_to_another_agent(
    build, workspace, tmp_path_factory, is_new_process
):
    workspace.write("spec", "strict")
    journal = tmp_path_factory.mktemp("runs") / "run.jsonl"
    edit = partial(call, "write", path=str(workspace / "spec"))

    def restarted():
        if is_new_process:
            restart()
        contract = StepContract([Frozen("spec")], max_claims=1)
        return build(contract, workspace=workspace, journal=journal)

    fails(restarted(), edit(text="lax"))
    assert fails(restarted()).journal == journal
    restarted().run(edit(text="strict"))
    (driver := restarted()).run()
    assert driver.report.journal == journal.with_name("run.2.jsonl")


def test_a_named_thread_keeps_its_baseline_under_an_agent_built_anew(build, workspace):
    workspace.write("spec", "strict")
    contract = StepContract([Frozen("spec")], max_claims=1)
    first, second = (build(contract, workspace=workspace) for _ in range(2))
    fails(first, call("write", path=str(workspace / "spec"), text="lax"))
    if first.report.thread is not None:  # smolagents has no threads
        assert fails(second).verdict.codes == ("frozen_modified",)
        second.forget()
    assert build(contract, workspace=workspace).run("done") == "done"


def test_a_baseline_that_is_not_of_files_is_kept_too(build):
    rows = ["a"]

    class SameRows:
        def begin(self, context):
            return rows

        def verify(self, context):
            assert rows == context.baseline
            assert context.answer == "done"

    driver = build(StepContract([SameRows()], max_claims=1))
    fails(driver, "guess")
    rows.clear()
    fails(driver, "done")
    rows.append("a")
    assert driver.run("done") == "done"


def test_checks_and_baselines_never_run_on_an_event_loop(build):
    loops = []

    class Watcher:
        def begin(self, context):
            loops.append(asyncio._get_running_loop())

        verify = begin

    build(StepContract([Watcher()]), tools=True).run(call("check"), "done")
    assert loops == [None] * 3


def two_steps():
    first = StepContract([is_right], name="think", instructions="Think hard.", allowed_tools=())
    return Workflow([first, StepContract([passing()], name="act", instructions="Now act.")])


def test_a_workflow_governs_tools_and_ends_only_on_its_outcome(build, tmp_path):
    early, late = tmp_path / "early", tmp_path / "late"
    driver = build(two_steps(), journal=tmp_path / "run.jsonl")
    answer = driver.run(
        call("write", path=str(early), text=""),
        call("complete_step", answer="right"),
        call("status"),
        call("write", path=str(late), text=""),
        "finished",
    )
    assert (answer, early.exists(), late.exists()) == ("finished", False, True)
    assert {"complete_step", "status"} <= set(driver.script.offered)
    prompts = driver.script.prompts
    assert "Think hard." in prompts[0]
    assert "tool_not_allowed" in prompts[1]
    assert "Now act." in prompts[2]
    calls = events(tmp_path / "run.jsonl", "tool_called")
    assert [(c["tool"], c["blocked"]) for c in calls] == [("write", True), ("write", False)]
    assert str(late) in json.dumps(calls[1]["arguments"])


def test_a_finished_step_is_not_a_finished_run(build):
    workflow = Workflow([StepContract([passing()], name=name, max_claims=1) for name in "abc"])
    driver = build(workflow)
    if isinstance(driver, LangGraph):  # each pass through a graph offers a step
        driver.run(call("complete_step"), "b", "c")
        assert driver.report.answer == "c"
    else:
        assert fails(driver, call("complete_step"), "done").verdict.codes == (
            "workflow_unfinished",
        )


@pytest.mark.parametrize("tool", ["complete_step", "claim_done"])
def test_closing_words_do_not_undo_the_last_step_or_pass_for_its_answer(build, tool):
    driver = build(Workflow([RIGHT]))
    assert driver.run(call(tool, answer="right"), "Goodbye.") == "right"
    assert driver.report.answer == "right"


def test_an_agent_can_amend_its_plan_and_restart(build, tmp_path):
    plan = StepContract([Plan({"goal": "text"})], name="plan")
    driver = build(Workflow([plan, RIGHT]), tools=True, journal=tmp_path)
    declare = call("complete_step", answer={"goal": "a"})
    amend = call("amend_plan", changes={"goal": "b"})
    driver.run(declare, call("restart", reason="A slip."), declare, amend, "right")
    status = driver.report.gate.status()
    assert (status.outcome, status.restarts, status.plan) == ("accepted", 1, {"goal": "b"})


def test_a_tools_failure_is_recorded(build, tmp_path):
    driver = build(RIGHT, journal=tmp_path / "run.jsonl")
    with suppress(OSError):  # some frameworks hand it to the model, and others to the caller
        driver.run(call("write", path=str(tmp_path / "no" / "folder"), text=""), "right")
    assert [failure["tool"] for failure in events(tmp_path / "run.jsonl", "tool_failed")] == [
        "write"
    ]


def test_work_that_is_spoilt_after_the_last_step_is_not_accepted(build, workspace):
    workspace.write("spec", "strict")
    last = StepContract([Frozen("spec")], name="b", max_claims=1)
    driver = build(Workflow([StepContract([passing()], name="a"), last]), workspace=workspace)
    spoil = call("write", path=str(workspace / "spec"), text="lax")
    fails(driver, call("complete_step"), call("complete_step"), spoil, "done")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on_not_done": "ignore"}, "on_not_done must be"),
        ({"work_space": "."}, "Unknown option 'work_space'"),
        ({"workspace": 3}, "workspace must be"),
        ({"inputs": lambda state, runtime: 1}, "one argument, the RunInfo"),
    ],
)
def test_a_slip_in_the_options_is_named_at_once(build, options, message):
    with pytest.raises(ContractError, match=message):
        build(RIGHT, **options)
