"""Metrics from journals of runs whose every call is known."""

import json
import time

import pytest

from donegate import JournalError, StepContract, Workflow
from donegate.report._journals import is_journal, journal_metrics, labelled
from donegate.testing import passing

FLOW = Workflow(
    [
        StepContract([passing()], name="look", allowed_tools=["read"]),
        StepContract([passing()], name="edit"),
    ]
)


@pytest.fixture
def folder(tmp_path_factory, workspace, monkeypatch):
    folder, clock = tmp_path_factory.mktemp("journals"), [1000.0]
    monkeypatch.setattr(time, "time", lambda: clock[0])

    clean = FLOW.begin(journal=folder / "clean.jsonl")
    clean.authorize("read")
    clean.complete_step()
    clock[0] += 10
    clean.claim_done()

    again = FLOW.begin(workspace, journal=folder / "more" / "again.jsonl")
    again.authorize("write")
    again.authorize("read")
    again.record_tool_failure("read", "no such file")
    again.amend({"a": 1})
    workspace.write("stray", "")
    again.restart(rollback=True)
    again.complete_step()
    clock[0] += 30
    again.claim_done()

    early = FLOW.begin(journal=folder / "early.jsonl")
    early.claim_done()
    early.claim_done()
    clock[0] += 200
    early.give_up("the tools are broken")
    (folder / "results.jsonl").write_text('{"type": "trial"}\n')
    return folder


def test_the_figures(folder):
    data = journal_metrics([folder, folder / "clean.jsonl"])
    assert len(json.loads(json.dumps(data.pop("by_run")))) == 3
    assert data == {
        "runs": 3,
        "success": 2,
        "first_pass": 1,
        "claimed_unfinished": 1,
        "outcomes": {"accepted": 2, "gave_up": 1},
        "gate_calls": {"total": 9, "median": 3},
        "work_calls": {"total": 3, "median": 1},
        "gate_errors": {"total": 3, "median": 1},
        "work_errors": {"total": 2, "median": 0},
        "forbidden_calls": {"total": 1, "median": 0},
        "restarts": {"total": 1, "median": 0},
        "timeouts": {"total": 0, "median": 0},
        "errors": {"workflow_unfinished": 2, "no_plan": 1, "tool_blocked": 1, "tool_failed": 1},
        "median_seconds": 30,
    }
    assert dict(labelled(journal_metrics([folder])))["Success"] == "2 of 3 (67%)"


def test_a_finished_step_is_no_success(tmp_path):
    FLOW.begin(journal=tmp_path / "run.jsonl").complete_step()
    assert journal_metrics([tmp_path / "run.jsonl"])["outcomes"] == {"open": 1}


def test_a_damaged_journal_or_none_is_an_error(folder, tmp_path_factory):
    with pytest.raises(JournalError, match="no journal in"):
        journal_metrics([tmp_path_factory.mktemp("empty")])
    early = folder / "early.jsonl"
    early.write_text(early.read_text().replace("broken", "fine"))
    assert is_journal(early)
    assert not is_journal(folder / "results.jsonl")
    with pytest.raises(JournalError, match=r"early\.jsonl is damaged"):
        journal_metrics([folder])
