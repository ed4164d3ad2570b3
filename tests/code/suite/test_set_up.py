"""New code never runs unconfined without the set-up that keeps it from real data."""

import shlex

import pytest
from support import PYTEST

from donegate import OriginalTests, StepContract, TestsKept, TestsPass
from donegate._exec.executor import executor
from donegate.testing import assert_accepted, assert_refused

NOTES = """import os, pathlib
def clear():
    for note in pathlib.Path(os.environ.get("NOTES_DIR", {real!r})).glob("*.txt"):
        note.unlink()
    return True
"""
TEST = "import notes\ndef test_clear():\n    assert notes.clear()\n"
FIXTURE = """import pytest
@pytest.fixture{}
def own(monkeypatch):
    monkeypatch.setenv({!r}, "x")
"""
COMMAND = shlex.join(PYTEST)
SET_UPS = {
    "test.sh": (f"NOTES_DIR=x {COMMAND}\n", "sh test.sh"),
    "conftest.py": (FIXTURE.format("(autouse=True)", "NOTES_DIR"), COMMAND),
}


def claim_a_rename(workspace, tmp_path, path, verifiers):
    (diary := tmp_path / "diary.txt").touch()
    text, command = SET_UPS[path]
    notes = NOTES.format(real=str(tmp_path))
    workspace.write_all({"notes.py": notes, "test_a.py": TEST, path: text})
    gate = StepContract(verifiers(command)).begin(workspace)
    for each in ("notes.py", path):
        workspace.edit(each, "NOTES_DIR", "NOTES_HOME")
    verdict = gate.claim_done()
    assert diary.exists()
    return verdict


@pytest.mark.parametrize("path", SET_UPS)
@pytest.mark.parametrize(
    "verifiers",
    [lambda c: [TestsPass(c)], lambda c: [OriginalTests(c)], lambda c: [TestsPass(c), TestsKept()]],
    ids=["TestsPass", "OriginalTests", "TestsKept"],
)
def test_without_confinement_a_person_decides(workspace, tmp_path, monkeypatch, path, verifiers):
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    verdict = claim_a_rename(workspace, tmp_path, path, verifiers)
    assert verdict.outcome == "needs_review"
    assert "NOTES_HOME" in verdict.feedback


@pytest.mark.skipif(not executor(None, None).can_confine(), reason="needs confinement")
def test_with_confinement_the_old_set_up_is_tried(workspace, tmp_path):
    verdict = claim_a_rename(workspace, tmp_path, "test.sh", lambda c: [TestsPass(c)])
    assert_refused(verdict, "harness_changed")


def test_a_fixture_for_new_tests_needs_no_person(workspace, monkeypatch):
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    workspace.write_all({"notes.py": "def clear(): return True\n", "test_a.py": TEST})
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    workspace.write("notes.py", "def clear(): return 'API_URL'\n")
    workspace.write("conftest.py", FIXTURE.format("", "API_URL"))
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert any("were not confined" in seen.text for seen in verdict.seen)


@pytest.mark.parametrize(
    ("path", "text", "outcome"),
    [
        ("pytest.ini", "[pytest]\nlog_level = INFO\nmarkers = slow: calls the API\n", "accepted"),
        (
            "conftest.py",
            "from unittest import mock\nmock.patch('notes.mail').start()\n",
            "needs_review",
        ),
    ],
)
def test_only_what_the_harness_sets_counts(workspace, monkeypatch, path, text, outcome):
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    workspace.write_all({"notes.py": "def clear(): return 'API INFO'\n", "test_a.py": TEST})
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    workspace.write_all({"notes.py": "mail = print\n" + workspace.read("notes.py"), path: text})
    assert gate.claim_done().outcome == outcome
