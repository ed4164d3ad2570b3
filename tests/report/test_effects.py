"""Effects and scorecards in the report."""

import csv

import attrs
import bench_suite
import pytest

from donegate.bench import BenchError, Plan, Record, Result, Results
from donegate.report import summarize, to_csv, to_table


def results(plan, outcome):
    """``outcome(trial)`` gives a result, or None for a trial that was interrupted."""
    made = ((trial, outcome(trial)) for trial in plan.trials())
    status = {True: "completed", False: "interrupted"}
    return Results(plan, [Record.of(t, status=status[bool(r)], result=r) for t, r in made])


def simple(size=30, **options):
    return Plan.of("bench_suite", models=["m"], options={"size": size}, **options)


def gating(trial):
    """The gate stops every wrong answer and mends none."""
    correct = trial.task.data["n"] % 3 == 0
    return Result(correct or trial.condition == "trusting", correct)


def lines(summary):
    return [" ".join(line.split()) for line in to_table(summary).splitlines()]


def test_the_report_says_when_an_interval_includes_zero_and_only_then():
    summary = summarize(results(simple(), gating))
    false, correct = (line for line in lines(summary) if line.startswith("gated - trusting"))
    assert false.startswith("gated - trusting false successes -66.67 [-")
    assert "zero" not in false
    assert correct.endswith("includes zero: no effect is shown")
    assert [effect["includes_zero"] for effect in summary["effects"]] == [False, True]
    _, row = csv.DictReader(to_csv(summary).splitlines())
    assert row["effect (gated - trusting) on correct: includes_zero"] == "True"


def test_the_published_effect_comes_out_of_a_run_with_its_counts():
    conditions = ["single-optional", "single-required", "staged-optional", "staged-required"]
    plan = Plan.of("plans", models=["coder"], conditions=conditions, repeats=3)
    left = {"required": [None] + [True] * 122, "optional": [True] * 124}

    def outcome(trial):
        side = left[trial.condition.partition("-")[2]]
        correct = side.pop() if side else False
        return None if correct is None else Result(True, correct)

    summary = summarize(results(plan, outcome))
    assert {e["comparison"] for e in summary["effects"]} == {
        "required - optional",
        "staged - single",
    }
    (line,) = (line for line in lines(summary) if line.startswith("required - optional correct"))
    assert " -0.28 to -0.14 [" in line
    assert line.endswith("includes zero: no effect is shown; 1 missing")


def test_trials_that_never_started_are_missing_outcomes():
    whole = results(simple(), gating)
    effect = summarize(attrs.evolve(whole, records=whole.records[:12]))["effects"][0]
    assert (effect["missing"], effect["includes_zero"]) == (48, True)


def test_one_condition_has_no_effects_and_few_tasks_get_a_warning():
    assert summarize(results(simple(conditions=["gated"]), gating))["effects"] == []
    assert "With 3 tasks, their intervals are rough." in lines(
        summarize(results(simple(3), gating))
    )


def test_a_suites_scores_are_counted_or_totalled_and_compared():
    def scored(trial):
        n = trial.task.data["n"]
        scores = {"tidy": trial.condition == "gated", "calls": n * n, "remark": "text"}
        return Result(True, True, details={"scores": scores})

    summary = summarize(results(simple(3), scored))
    assert {"tidy 0/3 0% 3/3 100%", "calls 5 (median 1) 5 (median 1)"} <= set(lines(summary))
    assert [e["outcome"] for e in summary["effects"]] == ["false_successes", "correct", "tidy"]
    assert [row["score tidy: count"] for row in csv.DictReader(to_csv(summary).splitlines())] == [
        "0",
        "3",
    ]


@pytest.mark.parametrize("pairs", [[("gated", "typo")], ("gated", "trusting")])
def test_a_malformed_comparison_is_named_before_the_run(monkeypatch, pairs):
    monkeypatch.setattr(bench_suite, "COMPARISONS", {"mine": pairs}, raising=False)
    with pytest.raises(BenchError, match="The comparison 'mine'"):
        simple()
