"""The task, the record of calls, and turns that are no claim, in every framework. Scripted."""

import asyncio
from functools import partial
from typing import Any

import pytest
from integrations.drivers import (
    RIGHT,
    WAYS,
    LangChain,
    LangGraph,
    OpenAIAgents,
    PydanticAI,
    Smolagents,
    call,
    is_right,
    restart,
)

from donegate import Called, NotDone, Refusal, StepContract
from donegate._gate.hosting import NO_ANSWER, recorded
from donegate.testing import refusing


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0].__name__}-{way[1]}")
def build(request):
    return partial(*request.param)


class Witness:
    """Keeps what the last claim showed."""

    def verify(self, context):
        self.task, self.calls = context.task, list(context.calls)
        self.expects_change = context.expects_change


@pytest.fixture
def seen():
    return Witness()


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def refund(refunds):
    def refund(order: str) -> Any:
        """Refund an order.

        Args:
            order: Its id.
        """
        refunds.append(order)
        return "Error: it is locked" if order == "locked" else {"status": "refunded"}

    return refund


def test_calls_are_recorded_with_their_results_and_the_gates_own_are_not(build, seen, refund):
    driver = build(StepContract([seen]), own=[refund], tools=True)
    driver.run(call("refund", order="W1"), call("check"), call("refund", order="locked"), "done")
    assert [(c.tool, c.arguments, c.result, c.ok) for c in seen.calls] == [
        ("refund", {"order": "W1"}, {"status": "refunded"}, True),
        ("refund", {"order": "locked"}, "Error: it is locked", False),
    ]


def test_a_call_that_a_verifier_objects_to_is_neither_run_nor_recorded(build, refund, refunds):
    class KnownOrders(Witness):
        def authorize(self, context, tool, arguments):
            if arguments["order"] not in context.task:
                yield Refusal("guessed", "Nobody named that order.")

    driver = build(StepContract([seen := KnownOrders()]), own=[refund])
    driver.run(call("refund", order="W2"), call("refund", order="W1"), "done", task="Refund W1.")
    assert refunds == [each.arguments["order"] for each in seen.calls] == ["W1"]
    assert "Nobody named" in driver.script.prompts[1]
    assert "claim_done" not in driver.script.prompts[1]  # it has no such tool


def test_the_task_is_the_users_messages_and_none_of_the_gates(build, seen):
    driver = build(StepContract([seen, is_right], max_claims=2))
    with pytest.raises(NotDone):
        driver.run("guess", "guess", task="First.")
    driver.run("guess", "right", task="Second.")
    assert (seen.task, seen.expects_change) == ("First.\n\nSecond.", True)
    driver.run("right", task="Thanks.")
    assert (seen.task, seen.expects_change) == ("First.\n\nSecond.\n\nThanks.", False)


def test_a_later_turn_is_not_sent_to_repeat_a_write(build, refund):
    driver = build(StepContract([Called("refund", {"order": "W1"})], max_claims=2), own=[refund])
    driver.run(call("refund", order="W1"), "done")
    driver.run("You are welcome.", task="Thanks.")  # raises NotDone if it is refused
    assert len(driver.script.prompts) == 1


@pytest.mark.parametrize("where", [None, {"order": lambda context: context.task[-2:]}])
def test_a_later_turn_that_may_ask_for_another_call_needs_its_own(build, refund, where):
    contract = StepContract([Called("refund", where)], max_claims=1)
    driver = build(contract, own=[refund], on_not_done="return")
    driver.run(call("refund", order="W1"), "done", task="Refund W1")
    assert driver.report
    driver.run("done", task="Refund W2")
    assert [refusal.code for refusal in driver.report.verdict.refusals] == ["call_missing"]


def test_a_turn_on_other_inputs_is_a_new_request(build, seen):
    driver = build(StepContract([seen]), inputs=lambda run: run.task.split()[-1])
    for task, is_new in [("Refund W1", True), ("Thanks for W1", False), ("Refund W2", True)]:
        driver.run(task=task)
        assert seen.expects_change is is_new


@pytest.mark.parametrize("framework", [LangChain, LangGraph, OpenAIAgents, PydanticAI])
def test_a_cancelled_call_is_on_record_since_it_may_have_had_its_effect(framework, tmp_path):
    async def pay(to: str) -> str:
        """Pay someone."""
        is_paying.set()
        await asyncio.Event().wait()

    async def cancel():
        asked = {"messages": [("user", "Pay.")]}, {"configurable": {"thread_id": "t"}}
        agent = driver.agent
        run = agent.ainvoke(*asked) if isinstance(driver, LangChain) else agent.run("Pay.")
        task = asyncio.create_task(run)
        await is_paying.wait()
        task.cancel()
        await asyncio.wait([task])

    is_paying, journal = asyncio.Event(), tmp_path / "run.jsonl"
    driver = framework("", RIGHT, own=[pay], journal=journal)
    driver.script.moves = [call("pay", to="ann")]
    asyncio.run(cancel())
    assert [(c.arguments, c.result, c.ok) for c in recorded(journal).calls] == [
        ({"to": "ann"}, NO_ANSWER, False)
    ]


def test_a_forgotten_thread_does_not_follow_accepted_work(seen):
    driver = OpenAIAgents("run_sync", StepContract([seen]))
    driver.run(task="First.")
    driver.forget()
    driver.run(task="Second.")
    assert (seen.task, seen.expects_change) == ("Second.", True)


@pytest.mark.parametrize("journal", ["runs", "run.jsonl"])
def test_only_a_threads_own_journal_shows_that_it_follows_accepted_work(seen, tmp_path, journal):
    agent = OpenAIAgents("run_sync", StepContract([seen]), journal=tmp_path / journal).agent
    thanks = [{"role": "user", "content": text} for text in ("Refund W2.", "Thanks.")]
    turns = [("a", "Refund W1.", True), ("b", "Refund W2.", True), ("b", thanks, False)]
    for thread, asked, is_new in turns:
        restart()
        agent.run_sync(asked, thread=thread)
        assert seen.expects_change is is_new


def test_a_question_ends_the_turn_and_the_answer_goes_on_with_the_run(build, seen, refund):
    driver = build(StepContract([seen], max_claims=1), own=[refund], asks=True)
    ask = call("ask_user", question="Refund W2 too?")
    assert driver.run(call("refund", order="W1"), ask, "done", task="Help.") == "Refund W2 too?"
    asked = driver.report
    assert (asked.outcome, asked.question, bool(asked)) == ("open", "Refund W2 too?", False)
    assert (asked.verdict.claims_left, len(driver.script.prompts)) == (1, 2)
    assert driver.run(call("refund", order="W2"), "done", task="Yes.") == "done"
    assert driver.report.gate is asked.gate
    assert (seen.task, len(seen.calls)) == ("Help.\n\nYes.", 2)


def test_nothing_runs_beside_a_question(build, refund, refunds):
    driver = build(RIGHT, own=[refund], asks=True)
    together = [call("refund", order="W1"), call("ask_user", question="May I?")]
    if "code" in driver.how:  # code runs line by line, so only what follows can be stopped
        together.reverse()
    assert (driver.run(together), refunds) == ("May I?", [])


def test_the_model_can_give_up_by_default_and_the_user_reads_its_reason(build):
    driver = build(RIGHT, on_not_done="return")
    if isinstance(driver, LangGraph):  # a graph binds its own tools
        driver = build(RIGHT, on_not_done="return", tools=True)
    said = driver.run(call("give_up", reason="The order is locked."))
    assert (str(said), driver.report.outcome) == ("Not done. The order is locked.", "gave_up")


def test_a_failure_ends_in_words_for_the_user(build):
    said = str(build(StepContract([refusing("secret_rule")]), on_not_done="return").run())
    assert said == "Not done. The work did not pass its checks."


def test_the_agents_own_give_up_wins(build, seen):
    def give_up(reason: str) -> str:
        """Hand over to a colleague.

        Args:
            reason: Why.
        """
        return "handed over"

    assert build(StepContract([seen]), own=[give_up]).run(call("give_up", reason="x"), "ok") == "ok"
    assert [each.result for each in seen.calls] == ["handed over"]


def test_tools_false_offers_nothing(build):
    driver = build(RIGHT, tools=False)
    driver.run("right")
    assert driver.script.offered == ["write"]


@pytest.mark.parametrize("acts_between", [False, True])
def test_a_check_serves_the_claim_only_where_every_action_is_seen(
    build, refund, workspace, acts_between
):
    runs = []

    class Costly:
        def verify(self, context):
            if context.recall(by_content=False) != "passed":
                runs.append(1)
                context.remember()

    driver = build(StepContract([Costly()]), workspace=workspace, own=[refund], tools=True)
    driver.run(call("check"), *([call("refund", order="W1")] if acts_between else []), "done")
    runs_code = isinstance(driver, Smolagents) and "code" in driver.how
    assert len(runs) == (2 if acts_between or runs_code or isinstance(driver, LangGraph) else 1)
