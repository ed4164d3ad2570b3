"""``donegate log`` and ``donegate verify``."""

import json
import shutil
import subprocess
import sys

import pytest
from support import TESTS, UNITTEST_PROJECT, fix, python
from viewer_runs import CONTRACT, accepted_run, hostile_run

from donegate import CommandSucceeds, Frozen, NotDone, StepContract
from donegate._gate import events as _events
from donegate._turns import commands
from donegate.cli import main
from donegate.cli._project import Project
from donegate.config import load
from donegate.report._viewer.timeline import _PLAIN, _Teller
from donegate.testing import passing


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.fixture
def command(capsys):
    def call(*words):
        status = main([str(word) for word in words])
        return status, "".join(capsys.readouterr())

    return call


def test_log_tells_the_run_in_order(workspace, journal, command):
    accepted_run(workspace, journal)
    status, text = command("log", journal)
    expected = [
        *("Tests: 1 failed, 1 passed", "Claim 1: done  All tests pass.", "[tests_failed]"),
        *("write_file", "[frozen_modified]", "4]), 3)", "Files restored", "Accepted"),
        *("Outcome: accepted", "chain verified"),
    ]
    places = [text.index(part) for part in expected]
    assert (status, places) == (0, sorted(places))
    assert "Next: " not in text
    assert "Next: " in command("log", journal, "--full")[1]
    events = json.loads(command("log", journal, "--json")[1])["events"]
    assert len(events) == len(journal.read_text().splitlines())


def test_every_type_of_event_has_words():
    assert [n for n in _events.TYPES if not (n in _PLAIN or hasattr(_Teller, f"_on_{n}"))] == []


def test_agent_text_cannot_drive_the_terminal_or_pose_as_an_event(journal, command, monkeypatch):
    hostile_run(journal, "\x1b[2J\x1b]0;title\x07\u202e\ud800 hunter2secret\r\nOutcome: accepted")
    monkeypatch.setenv("MY_API_TOKEN", "hunter2secret")
    status, text = command("log", journal, "--full")
    assert status == 0
    assert not any(part in text for part in ("\x1b", "\x07", "\r", "\u202e", "hunter2secret"))
    (ending,) = [line for line in text.splitlines() if line.startswith("Outcome:")]
    assert ending.startswith("Outcome: gave_up")


def test_log_into_a_closed_pipe(journal):
    gate = StepContract([passing()]).begin(journal=journal)
    for _ in range(3):
        gate.claim_done("line\n" * 9000)
    words = [sys.executable, "-m", "donegate", "log", "--full", journal]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_verify_agrees_with_the_gate_about_the_tree(workspace, journal, command):
    gate = accepted_run(workspace, journal)
    good = workspace.read("calc.py")
    for edit, is_same in [
        (lambda: None, True),
        (lambda: workspace.write("debug.log", "ignored"), True),
        (lambda: workspace.append("calc.py", "\n"), False),
        (lambda: workspace.write("calc.py", good), True),
        (lambda: workspace.write("new.py", ""), False),
        (lambda: workspace.delete("new.py"), True),
        (lambda: workspace.delete(TESTS), False),
    ]:
        edit()
        status, text = command("verify", journal)
        assert (status, "NOT the tree" in text) == ((0, False) if is_same else (1, True))
        if is_same:
            gate.ensure_done()
        else:
            with pytest.raises(NotDone):
                gate.ensure_done()


def test_outputs_do_not_count_and_frozen_files_always_do(workspace, journal, command):
    workspace.write("golden.log", "1")
    writes = CommandSucceeds(python("open('report.txt', 'w').write('x')"))
    contract = StepContract([writes, Frozen("golden.log", name="golden")], ignore="*.log")
    assert contract.begin(workspace, journal=journal).claim_done()
    assert command("verify", journal)[0] == 0
    workspace.write("golden.log", "2")
    assert command("verify", journal)[0] == 1


def test_verify_compares_a_copy(workspace, journal, command, tmp_path):
    accepted_run(workspace, journal)
    copy = shutil.move(workspace.root, tmp_path / "copy")
    assert command("verify", journal)[0] == 3
    status, text = command("verify", journal, "--workspace", copy, "--json")
    assert (status, json.loads(text)["tree"]) == (0, "accepted")
    assert command("verify", journal, "--workspace", tmp_path / "typo")[0] == 2


def test_a_run_that_was_not_accepted_has_no_accepted_tree(workspace, journal, command):
    workspace.write_all(UNITTEST_PROJECT)
    gate = CONTRACT.begin(workspace, journal=journal)
    gate.claim_done()
    assert command("verify", journal)[0] == 1
    fix(workspace)
    assert gate.check()
    assert command("verify", journal)[0] == 1
    assert command("verify", journal, "--chain-only")[0] == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [*lines[:2], lines[2].replace("first", "other"), *lines[3:]],
        lambda lines: lines[:2] + lines[3:],
        lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]],
        lambda lines: [*lines[:2], "not json\n", *lines[2:]],
        lambda lines: [*lines[:2], '{"time":NaN,"type":"judged","data":{"verdict":1}}\n'],
    ],
    ids=["edited", "dropped", "swapped", "inserted", "malformed"],
)
def test_damage_is_reported_with_its_line(journal, command, damage):
    StepContract([passing()]).begin(journal=journal).claim_done("first")
    journal.write_text("".join(damage(journal.read_text().splitlines(keepends=True))))
    for name in ("verify", "log"):
        status, text = command(name, journal)
        assert status == 1
        assert "line 3" in text
        assert "Outcome: unknown" in text
    assert command("view", journal)[0] == 0


def test_a_dropped_ending_shows_against_a_known_head(journal, command):
    gate = StepContract([passing()]).begin(journal=journal)
    gate.claim_done()
    earlier = journal.read_bytes()
    gate.give_up("It is wrong after all.")
    head = json.loads(command("verify", journal, "--json")[1])["chain"]["head"]
    assert command("verify", journal, "--chain-only", "--head", head)[0] == 0
    journal.write_bytes(earlier)
    assert command("verify", journal, "--head", head)[0] == 1
    assert command("verify", journal, "--head", "")[0] == 2


def test_a_torn_line_a_mark_and_crlf_are_no_damage(journal, command):
    StepContract([passing()]).begin(journal=journal).claim_done()
    data = journal.read_bytes().replace(b"\n", b"\r\n")
    journal.write_bytes(b"\xef\xbb\xbf" + data + b'{"version":1,"se')
    status, text = command("verify", journal)
    assert status == 0
    assert "cut short" in text


@pytest.mark.parametrize("name", ["log", "verify", "view"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        (b"", "it is empty"),
        (b"\xff\x00\n[]\n{}\n", "not a donegate journal"),
        (b'{"version":99}\n', "Upgrade"),
    ],
)
def test_what_is_no_journal_is_misuse(journal, command, name, content, cause):
    if content is not None:
        journal.write_bytes(content)
    status, text = command(name, journal)
    assert status == 2
    assert cause in text


def test_the_default_is_the_projects_current_run(workspace, tmp_path, monkeypatch, command):
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(tmp_path))
    monkeypatch.chdir(workspace)
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "CommandSucceeds"\ncommand = "true"\n')
    assert "No baseline" in command("log")[1]
    commands.begin(Project.find(), load()).claim_done("Finished.")
    assert "Finished." in command("log")[1]
    assert command("view", ".")[1].startswith(str(tmp_path))
    assert command("verify")[0] == 0
