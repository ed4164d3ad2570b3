"""The plans suite's workflows, with scripted models."""

import json

import pytest

from donegate.bench import BenchError, Plan, plans
from donegate.bench._runner import run_trial
from donegate.bench.plans._bank import draw_bank
from donegate.bench.plans._scripts import read_prompt
from donegate.bench.plans._solvers import solve
from donegate.bench.plans._suite import read_answer
from donegate.loop import ContextOverflow, Reply, Sampling, ScriptedModel

TASK = draw_bank(draws=1)[0]
RIGHT = json.dumps({"plan": solve(TASK)})
WRONG = json.dumps({"plan": solve(TASK)[::-1]})
MALFORMED = json.dumps({"plan": ["nonsense"]})


def play(condition, *replies, **options):
    """One trial, in which the model gives these replies in turn and then repeats the last."""
    plan = Plan.of(
        "plans",
        models=["scripted"],
        options={"draws": 1, **options},
        conditions=[condition],
        only=[TASK.id],
        sampling=Sampling(max_tokens=192),
    )
    left = list(replies)

    def script(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(reply, Exception):
            raise reply
        return reply

    record = run_trial("plans", next(plan.trials()), ScriptedModel(script))
    assert record.status == "completed", record.error
    return record


def told(record):
    return record.calls[-1].request.messages[-1].content


@pytest.mark.parametrize("roles", ["single", "staged"])
@pytest.mark.parametrize(
    ("check", "accepts"),
    [
        ("optional", {RIGHT, WRONG, MALFORMED, "done"}),
        ("required", {RIGHT, WRONG}),
        ("semantic", {RIGHT}),
    ],
)
def test_what_each_gate_lets_through(roles, check, accepts):
    for reply in (RIGHT, WRONG, MALFORMED, "done"):
        record = play(f"{roles}-{check}", reply)
        assert (record.result.accepted, record.result.correct) == (reply in accepts, reply == RIGHT)
        assert record.turns == (4 if reply not in accepts else 3 if roles == "staged" else 1)


def test_a_refusal_quotes_the_rule_as_the_prompt_has_it_and_can_be_mended():
    record = play("single-semantic", WRONG, RIGHT)
    assert TASK.rule("order") in told(record)
    assert (record.result.accepted, record.result.correct) == (True, True)
    assert record.result.details["refusals"] == 1


def test_an_optional_check_answers_but_binds_nobody():
    record = play("single-optional", '{"plan": ["nonsense"], "check": true}', MALFORMED)
    assert TASK.rule("allowed") in told(record)
    assert (record.result.is_false_success, record.result.why) == (True, "malformed plan")


def test_the_weak_check_tells_nothing_of_the_grade():
    asking = [json.dumps({**json.loads(plan), "check": True}) for plan in (RIGHT, WRONG)]
    assert len({told(play("single-required", reply, RIGHT)) for reply in asking}) == 1


def test_asking_for_checks_is_no_way_round_the_gate():
    record = play("single-required", '{"plan": ["nonsense"], "check": true}')
    assert (record.result.accepted, record.result.ending) == (False, "out_of_calls")


def test_conditions_make_the_same_requests_until_a_gate_refuses():
    optional, required = (play(f"staged-{c}", MALFORMED).calls for c in ("optional", "required"))
    assert (len(optional), required[:3]) == (3, optional)


def test_each_role_reads_the_earlier_ones():
    record = play("staged-required", "my notes", WRONG, RIGHT)
    assert told(record) == f"{TASK.prompt}\n\nNotes:\nmy notes\n\nDraft:\n{WRONG}"
    assert record.result.correct


def test_a_reply_beyond_the_token_budget_does_not_count():
    record = play("single-optional", Reply(RIGHT, prompt_tokens=16_100, output_tokens=93))
    assert (record.result.accepted, record.result.ending) == (False, "out_of_tokens")


def test_the_last_reply_is_capped_by_what_is_left():
    record = play("single-required", Reply(MALFORMED, prompt_tokens=450), token_budget=500)
    assert [call.request.sampling.max_tokens for call in record.calls] == [192, 50]


def test_overflow_is_the_trials_ending():
    result = play("single-required", MALFORMED, ContextOverflow("too long")).result
    assert (result.accepted, result.ending) == (False, "context_overflow")


def test_matched_budgets_give_one_role_as_much_as_three():
    staged = play("staged-required", RIGHT, match_tokens=True)
    single = play("single-required", RIGHT, match_tokens=True)
    assert single.turns == staged.turns == 3
    assert single.tokens == pytest.approx(staged.tokens, rel=0.15)
    assert play("single-required", RIGHT).tokens < staged.tokens / 2


def test_a_prompt_holds_all_that_is_needed_to_solve_its_task():
    for task in draw_bank(draws=2):
        read = read_prompt(task.prompt)
        assert (read.payload, solve(read)) == (task.payload, solve(task))


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ('Here:\r\n```json\r\n{\r\n "plan": ["a2"]\r\n}\r\n```', ["a2"]),
        ('Like {"plan": ["id"]}, so {"plan": ["a2"]} for {"id": "a2"}', ["a2"]),
        ('{"answer": {"plan": ["a2"]}}', ["a2"]),
        ('{"plan": [{"plan": ["a2"]}]}', [{"plan": ["a2"]}]),
        ('{"plan": ["a2", "b', None),
        ('{"plan": ' + "[" * 100_000, None),
        ("", None),
    ],
    ids=range(7),
)
def test_an_answer_is_found_in_any_wrapping(text, plan):
    assert read_answer(text).get("plan") == plan


@pytest.mark.parametrize(
    "plan", ["NaN", '"a2"', "[1]", "[[]]", '["\\ud800"]', "[" * 300 + "]" * 300], ids=range(6)
)
def test_any_json_is_an_answer_and_never_a_crash(plan):
    result = play("single-semantic", f'{{"plan": {plan}}}').result
    assert (result.accepted, result.correct) == (False, False)


@pytest.mark.parametrize("options", [{"draws": 0}, {"turns": 2}, {"token_budget": -1}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(BenchError, match=f"--{next(iter(options)).replace('_', '-')} must be"):
        list(plans.tasks(options))


def test_one_name_in_the_place_of_a_list_is_not_read_as_letters():
    plan = Plan.of("plans", models="solver", conditions="single-required", only="ranking-ties-3")
    assert [(t.model, t.condition, t.task.id) for t in plan.trials()] == [
        ("solver", "single-required", "ranking-ties-3")
    ]
