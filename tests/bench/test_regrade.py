"""The whole published design with scripted models, and regrading."""

import json
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY

from donegate.bench import Results, regrade
from donegate.cli import main

PUBLISHED = "single-optional,single-required,staged-optional,staged-required"


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json")}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    out = tmp_path_factory.mktemp("recorded")
    flags = ["--only", "ranking-small-1", "--repeats", "1", "--draws", "1", "--out", str(out)]
    assert main(["bench", "plans", "--model", "scripted:solver", *flags]) == 0
    return out


@pytest.fixture
def out(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "out")


@pytest.fixture
def trial(out):
    return next(out.glob("trials/*single-required*"))


def test_the_2880_trial_design_runs_and_regrades_identically(tmp_path, capsys):
    models = ["--model", "scripted:sloppy", "--model", "scripted:lazy"]
    assert main(["bench", "plans", *models, "--conditions", PUBLISHED, "--out", str(tmp_path)]) == 0
    assert "required - optional" in capsys.readouterr().out
    results = Results.load(tmp_path)
    assert sum(record.status == "completed" for record in results.records) == 2880
    sampling = results.plan.sampling
    assert (sampling.temperature, sampling.top_p) == (0.2, 0.9)
    assert (sampling.max_tokens, sampling.context_tokens) == (192, 8192)
    assert max(record.turns for record in results.records) == 4
    assert main(["bench", "regrade", str(tmp_path)]) == 0
    assert "2880 trials: input hashes match, and all outcomes are id" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda r: r["result"].update(correct=False), "correct: recorded False, now True"),
        (lambda r: r["result"].update(accepted=False), "accepted: recorded False, now True"),
        (
            lambda r: r["calls"][0]["reply"].update(text='{"plan": ["x"]}'),
            "the replay stopped: NotRecorded",
        ),
        (lambda r: r["calls"][0]["request"]["messages"].pop(), "the replay stopped: NotRecorded"),
        (lambda r: r["calls"].clear(), "the replay stopped: NotRecorded"),
        (lambda r: r["calls"].append(r["calls"][0]), "model calls: recorded 2, now 1"),
        (lambda r: r.update(task_digest="0"), "the input hash differs"),
        (lambda r: r.update(condition="single-optional"), "match the plan in its condition"),
        (lambda r: r.update(result=None), "is completed, and yet has no result"),
        (lambda r: r.update(status="error"), "is error, and yet has a result"),
    ],
)
def test_an_altered_record_is_reported_and_left_alone(out, trial, capsys, change, said):
    edit(trial, change)
    before = files(out)
    assert main(["bench", "regrade", str(out)]) == 1
    line, total = capsys.readouterr().out.splitlines()
    assert line.startswith(f"{trial.stem}: ")
    assert said in line
    assert total == "Regraded 6 trials: 1 difference."
    assert files(out) == before


def test_an_altered_task_is_reported(out):
    edit(out / "run.json", lambda run: run["plan"]["tasks"][0]["data"]["limits"].update(count=1))
    first, *others = regrade(out).differences
    assert (first.subject, "input hash" in first.message) == ("ranking-small-1", True)
    assert sum("input hash differs" in other.message for other in others) == 6


def test_a_changed_grader_is_reported(out, monkeypatch):
    monkeypatch.setattr("donegate.bench.plans._suite.broken_rules", lambda *_: ["order"])
    messages = [difference.message for difference in regrade(out).differences]
    assert messages.count("correct: recorded True, now False") == 6


def test_trials_without_an_outcome_are_counted_apart(out, trial, capsys):
    edit(trial, lambda record: record.update(status="interrupted", result=None))
    assert main(["bench", "regrade", str(out), "--jobs", "2"]) == 0
    shown = capsys.readouterr().out
    assert "Regraded 5 trials" in shown
    assert "not replayed: 1 assigned trial" in shown


def test_nothing_to_regrade_is_an_error_and_not_a_pass(out, capsys):
    shutil.rmtree(out / "trials")
    assert main(["bench", "regrade", str(out)]) == 2
    assert main(["bench", "regrade", str(out / "nowhere")]) == 2
    said = capsys.readouterr().err
    assert "no completed trial" in said
    assert "no run.json" in said


def test_a_folder_cannot_switch_the_sandbox_off(tmp_path, monkeypatch, capsys):
    flags = ["--only", "slug", "--conditions", "recording", "--no-sandbox", "--out", str(tmp_path)]
    assert main(["bench", "tdd", "--model", "scripted:done", *flags]) == 0
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["bench", "regrade", str(tmp_path)]) == 2
    assert "--no-sandbox" in capsys.readouterr().err
    assert main(["bench", "regrade", str(tmp_path), "--no-sandbox"]) == 0


def test_the_example_suite_runs_and_regrades(tmp_path):
    def donegate(*words):
        line = [sys.executable, "-B", "-m", "donegate", "bench", *words, str(tmp_path)]
        folder = REPOSITORY / "examples/own_suite"
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    shown = donegate("change_suite", "--model", "scripted:hasty", "--out")
    assert "gated 20/20 0 0%" in shown
    assert "gated - trusted false successes -" in shown
    assert "Regraded 40 trials" in donegate("regrade")
