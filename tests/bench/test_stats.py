import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate.bench.stats import Pair, effect_bounds, paired_bootstrap


def side(correct, missing, assigned=720):
    return [True] * correct + [None] * missing + [False] * (assigned - correct - missing)


@pytest.mark.parametrize(
    ("treated", "control", "points"),
    [(side(122, 1), side(124, 0), [-0.28, -0.14]), (side(1, 2), side(4, 1), [-0.56, -0.14])],
)
def test_the_published_bounds(treated, control, points):
    assert [round(100 * bound, 2) for bound in effect_bounds(treated, control)] == points


def test_sides_may_differ_in_size_and_be_wholly_missing():
    assert effect_bounds([True, False], iter([True, False, False, False])) == (0.25, 0.25)
    assert effect_bounds([None], [None, None]) == (-1, 1)


outcomes = st.lists(st.sampled_from([True, False, None]), min_size=1, max_size=8)


@given(outcomes, outcomes, st.randoms())
def test_the_bounds_hold_however_the_missing_turn_out(treated, control, chance):
    def rate(values):
        return sum(chance.random() < 0.5 if v is None else v for v in values) / len(values)

    low, high = effect_bounds(treated, control)
    assert low - 1e-12 <= rate(treated) - rate(control) <= high + 1e-12
    assert effect_bounds(control, treated) == (-high, -low)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: effect_bounds([], [True]), "treated is empty"),
        (lambda: effect_bounds([True], ["False"]), "control holds 'False'"),
        (lambda: effect_bounds([0.5], [True]), "treated holds 0.5"),
        (lambda: paired_bootstrap([]), "at least one pair"),
        (lambda: paired_bootstrap([Pair([True], [True])], confidence=95), "confidence"),
        (lambda: paired_bootstrap([Pair([True], [True])], resamples=0), "resamples"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def study(chance, effect):
    """The published shape. Tasks differ in difficulty and in gain, so repeats are correlated."""
    for stratum in range(24):
        for _ in range(5):
            base = 0.2 + stratum / 60 + chance.uniform(-0.1, 0.1)
            gained = base + effect + chance.choice([-0.2, 0.2])
            treated, control = ([chance.random() < p for _ in range(3)] for p in (gained, base))
            yield Pair(treated, control, stratum=stratum)


def test_the_interval_covers_a_known_effect_at_about_its_nominal_rate():
    chance = random.Random(1)
    intervals = [
        paired_bootstrap(study(chance, 0.1), resamples=400, seed=n).interval for n in range(600)
    ]
    assert 0.93 <= sum(low <= 0.1 <= high for low, high in intervals) / 600 <= 0.97


def test_repeats_of_a_task_add_no_false_precision():
    pairs = list(study(random.Random(2), 0.1))
    repeated = [Pair(p.treated * 10, p.control * 10, stratum=p.stratum) for p in pairs]
    assert paired_bootstrap(repeated, resamples=200) == paired_bootstrap(pairs, resamples=200)


def test_the_order_of_tasks_does_not_matter():
    pairs = list(study(random.Random(3), 0.1))
    assert paired_bootstrap(pairs[::-1], resamples=200) == paired_bootstrap(pairs, resamples=200)


def test_differences_between_strata_are_not_noise():
    def tasks(stratified):
        for name, (treated, control) in enumerate([(True, False), (False, True)]):
            for n in range(20):
                yield Pair([treated and n > 0], [control and n > 0], stratum=stratified and name)

    assert (
        paired_bootstrap(tasks(True)).interval[1] < paired_bootstrap(tasks(False)).interval[1] / 3
    )


def test_strata_of_one_task_are_pooled_rather_than_taken_as_certain():
    effect = paired_bootstrap(Pair([n < 3], [n == 9], stratum=n) for n in range(10))
    assert effect.bounds == (0.2, 0.2)
    assert effect.interval[0] < 0 < effect.interval[1]
    assert effect.includes_zero


def test_missing_outcomes_widen_the_interval():
    known = [Pair([n < 12], [False]) for n in range(20)]
    assert not paired_bootstrap(known + [Pair([False], [False])] * 12).includes_zero
    assert paired_bootstrap(known + [Pair([False], [None])] * 12).includes_zero


@pytest.mark.parametrize(("tasks", "includes_zero"), [(1, True), (5, True), (6, False)])
def test_unanimous_tasks_convince_only_when_a_sign_test_would(tasks, includes_zero):
    effect = paired_bootstrap([Pair([True], [False])] * tasks)
    assert (effect.bounds, effect.interval[1], effect.includes_zero) == ((1, 1), 1, includes_zero)


def test_no_difference_seen_is_not_proof_of_none():
    effect = paired_bootstrap([Pair([False], [False])] * 100)
    assert effect.interval == pytest.approx((-0.036, 0.036), abs=0.001)
