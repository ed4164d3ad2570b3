"""Every way out of a smolagents run. The models are scripted."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import smolagents
from integrations.drivers import RIGHT, Script, SmolModel, call, write
from smolagents.agents import ActionOutput

from donegate import ContractError, FileCheck, Frozen, NotDone, StepContract, Workflow
from donegate.integrations.smolagents import guard
from donegate.testing import passing


@pytest.fixture(params=[smolagents.CodeAgent, smolagents.ToolCallingAgent])
def agent(request):
    def build(*moves, **options):
        model = SmolModel(Script(*moves))
        return request.param([smolagents.tool(write)], model, verbosity_level=-1, **options)

    return build


def test_the_answer_after_max_steps_is_judged(agent):
    assert guard(agent("a", "right", max_steps=1), RIGHT).run("Do it.") == "right"
    with pytest.raises(NotDone, match="max_steps") as raised:
        guard(agent("a", "All done!", max_steps=1), RIGHT).run("Do it.")
    assert raised.value.verdict.codes == ("stopped_early", "wrong_answer")


def test_python_dash_o_skips_nothing():
    program = """
import smolagents
from donegate import StepContract
from donegate.integrations.smolagents import guard
from donegate.testing import refusing

class Scripted(smolagents.Model):
    def generate(self, messages, **options):
        return smolagents.ChatMessage("assistant", "<code>final_answer(1)</code>")

agent = smolagents.CodeAgent([], Scripted(), verbosity_level=-1)
guard(agent, StepContract([refusing(times=2)])).run("Do it.")
print(__debug__, agent.donegate.report.outcome, agent.donegate.report.verdict.claims_left)
"""
    ran = subprocess.run([sys.executable, "-O", "-c", program], capture_output=True, text=True)
    assert ran.stdout == "False accepted 3\n", ran.stderr


def test_a_stream_announces_only_the_accepted_answer(agent):
    steps = guard(agent("guess", "right"), RIGHT).run("Do it.", stream=True)
    finals = [s.output for s in steps if isinstance(s, ActionOutput) and s.is_final_answer]
    assert finals == ["right"]


def test_a_stream_that_is_left_is_not_done(agent):
    gated = guard(agent("right"), RIGHT)
    steps = gated.run("Do it.", stream=True)
    next(steps)
    steps.close()
    assert gated.donegate.report.outcome == "unverified"


def test_a_full_result_does_not_say_success(agent):
    result = guard(agent(), RIGHT, on_not_done="return").run("Do it.", return_full_result=True)
    assert (result.state, result.output.outcome) == ("not_done", "exhausted")


def test_the_agents_own_checks_still_apply(agent):
    checks = [lambda answer, memory, agent: answer == "right again"]
    gated = guard(agent("right", "right again", final_answer_checks=checks), RIGHT)
    assert gated.run("Do it.") == gated.donegate.report.answer == "right again"


def test_an_answer_that_a_callback_replaces_is_judged_again(agent):
    callbacks = {smolagents.FinalAnswerStep: lambda step: setattr(step, "output", "other")}
    with pytest.raises(NotDone, match="wrong_answer"):
        guard(agent("right", step_callbacks=callbacks), RIGHT).run("Do it.")


def test_an_answer_that_a_callback_edits_in_place_is_judged_again(agent):
    callbacks = {smolagents.FinalAnswerStep: lambda step: step.output.clear()}
    gated = guard(agent(call("final_answer", answer=["right"]), step_callbacks=callbacks), RIGHT)
    with pytest.raises(NotDone, match="wrong_answer"):
        gated.run("Do it.")


def test_a_refused_answer_that_is_repeated_at_max_steps_is_judged_on_the_new_work(agent, workspace):
    worker = agent(
        "done", call("write", path=str(workspace / "out"), text="x"), "done", max_steps=2
    )
    gated = guard(worker, StepContract([FileCheck("out")]), workspace=workspace)
    assert gated.run("Do it.") == "done"


def test_a_manager_cannot_launder_a_managed_agents_edit_by_asking_again(agent, workspace):
    workspace.write("spec", "strict")
    spoil = call("write", path=str(workspace / "spec"), text="lax")
    worker = agent(spoil, name="worker", description="Works.")
    guard(worker, StepContract([Frozen("spec")], max_claims=1), workspace=workspace)
    ask = call("worker", task="Do it.")
    manager = guard(agent(ask, ask, "right", managed_agents=[worker]), RIGHT)
    assert manager.run("Delegate.") == "right"
    assert "The run is not done" in manager.model.script.prompts[1]
    assert worker.donegate.report.outcome == "exhausted"


def test_a_workflow_governs_calls_of_managed_agents(agent):
    worker = agent(name="worker", description="Works.")
    workflow = Workflow([StepContract([passing()], allowed_tools=["write"])])
    manager = guard(agent(call("worker", task="Go."), "done", managed_agents=[worker]), workflow)
    manager.run("Delegate.")
    assert worker.model.script.prompts == []
    assert "tool_not_allowed" in manager.model.script.prompts[1]


def test_an_interrupt_propagates(agent):
    gated = guard(agent("guess", step_callbacks=[lambda step, agent: agent.interrupt()]), RIGHT)
    with pytest.raises(smolagents.AgentError, match="interrupted"):
        gated.run("Do it.")
    assert gated.donegate.report.outcome == "unverified"


def test_a_generated_system_exit_propagates():
    model = SmolModel(Script("<code>raise SystemExit(0)</code>"))
    gated = guard(smolagents.CodeAgent([], model, verbosity_level=-1), RIGHT)
    with pytest.raises(SystemExit):
        gated.run("Do it.")
    assert gated.donegate.report.outcome == "unverified"


def test_driving_the_steps_by_hand_is_refused(agent):
    step = smolagents.ActionStep(step_number=1, timing=smolagents.Timing(start_time=0))
    with pytest.raises(ContractError, match=r"step\(\) is not supported"):
        guard(agent("right"), RIGHT).step(step)


def test_threads_that_share_an_agent_each_read_their_own_report(agent):
    gated = guard(agent(), RIGHT, on_not_done="return")

    def run(task):
        gated.run(task)
        return gated.donegate.report.answer

    def answer(prompt):
        return next((f"right {n}" for n in range(0, 8, 2) if f"task-{n}" in str(prompt)), "no")

    gated.model.script.next = answer
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(run, [f"task-{n}" for n in range(8)]))
    assert answers == [None if n % 2 else f"right {n}" for n in range(8)]


def test_misuse_is_named(agent):
    with pytest.raises(ContractError, match="already gated"):
        guard(guard(agent(), RIGHT), RIGHT)
    clashing = agent(managed_agents=[agent(name="check", description="Checks.")])
    with pytest.raises(ContractError, match="a tool named 'check'"):
        guard(clashing, RIGHT, tools=True)


def test_a_gated_agent_can_still_be_written_out():
    gated = guard(smolagents.ToolCallingAgent([], SmolModel(Script())), RIGHT)
    assert [tool["name"] for tool in gated.to_dict()["tools"]] == ["final_answer"]
    assert "give_up" in gated.tools
