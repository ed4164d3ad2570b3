"""The audit of the task bank, and proof that it can fail."""

import re
from collections import Counter

import attrs
import pytest
from bench_audit import audit
from hypothesis import given
from hypothesis import strategies as st

from donegate.bench.plans._bank import draw_bank
from donegate.bench.plans._grader import broken_rules
from donegate.bench.plans._solvers import solve
from donegate.bench.plans._verifiers import faults

BANK = draw_bank()
FIRSTS = BANK[::5]
RULES = {(task.template, rule): task for task in FIRSTS for rule in task.wording}


def first(template):
    return next(task for task in BANK if task.template == template)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_bank_passes_its_audit(seed):
    found = audit(draw_bank(seed=seed), draw_bank(seed=seed, split="development"))
    assert (found.tasks, found.problems) == (240, ())


def test_six_templates_have_four_settings_each():
    assert Counter(task.template for task in FIRSTS) == dict.fromkeys(
        ["ranking", "capacity", "dependency", "recovery", "validation", "freshness"], 4
    )
    assert len({task.id for task in BANK}) == 120


def test_a_seed_fixes_the_bank_and_more_draws_keep_the_earlier_ones():
    assert draw_bank(draws=1) == FIRSTS
    assert not {t.payload for t in draw_bank(draws=1, seed=1)} & {t.payload for t in FIRSTS}


@pytest.mark.parametrize(("template", "rule"), RULES)
def test_the_audit_finds_a_grader_that_omits_a_rule(template, rule):
    def lax(task, plan):
        return [name for name in broken_rules(task, plan) if name != rule]

    problems = audit([RULES[template, rule]], [], grade=lax).problems
    assert any(f"'{rule}'" in problem and "the grader finds" in problem for problem in problems)


def test_the_audit_finds_a_template_that_input_order_solves():
    task = first("dependency")
    rows = tuple(task.rows[task.ids.index(name)] for name in solve(task))
    easy = attrs.evolve(task, rows=rows, ids=tuple(solve(task)))
    problems = audit([easy], []).problems
    assert "dependency: 'input order' solves 1 of 1 tasks" in problems
    assert f"{task.id}: no plan was found that breaks the rule 'minimal' alone" in problems


def test_the_audit_finds_an_unsolvable_task():
    task = first("capacity")
    hard = attrs.evolve(task, limits={**task.limits, "target": 999})
    assert f"{task.id}: the reference plan breaks value" in audit([hard], []).problems


def test_the_audit_finds_duplicates_and_overlap_even_when_shuffled():
    task = first("ranking")
    twin = attrs.evolve(task, id="twin", rows=task.rows[::-1], ids=task.ids[::-1])
    assert audit([task, twin], []).problems == (
        f"twin (evaluation) has the same payload as {task.id} (evaluation)",
    )
    assert audit([task], [twin]).problems == (
        f"twin (development) has the same payload as {task.id} (evaluation)",
    )


def test_every_limit_is_stated_and_no_rule_has_a_number_of_its_own():
    for task in FIRSTS:
        wording = " ".join(task.wording.values())
        assert set(re.findall(r"\{(\w+)\}", wording)) == set(task.limits)
        assert re.findall(r"\d+", wording) == ["1"]
        assert all(task.rule(name) in task.prompt for name in task.wording)


def test_prompt_verifier_and_grader_follow_one_limit():
    task = first("ranking")
    strict = attrs.evolve(task, limits={**task.limits, "most_operations": 1})
    assert "from 1 to 1 ids" in strict.prompt
    assert list(faults(strict, solve(task), semantic=False)) == ["length"]
    assert broken_rules(strict, solve(task)) == ["length"]


def test_the_structural_check_is_weaker_than_the_grader():
    for task in FIRSTS:
        assert not faults(task, list(task.ids), semantic=False)
        assert broken_rules(task, list(task.ids))


@given(st.data())
def test_the_strong_verifier_and_the_grader_agree_on_any_plan(data):
    for task in data.draw(st.lists(st.sampled_from(BANK), min_size=5, max_size=5)):
        plan = data.draw(st.lists(st.sampled_from(task.ids), unique=True))
        assert sorted(faults(task, plan, semantic=True)) == sorted(broken_rules(task, plan))
