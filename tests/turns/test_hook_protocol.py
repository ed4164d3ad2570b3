"""Each hook as a separate process, on its host's messages."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import BUG, TESTS, fix, is_running, python, wait_for

from donegate.cli._hosts import CURSOR, understand
from donegate.cli._project import Project


def custom(project, source):
    project.write("checks.py", source)
    project.append("donegate.toml", '[[verifiers]]\ntype = "checks:Own"\n')


def test_a_false_claim_is_blocked_and_the_fix_is_let_go(project, agent, host):
    model = agent(host)
    model.start()
    model.prompt()
    project.edit(TESTS, "2.5", "3")
    assert "frozen_modified" in model.stop().block
    project.edit(TESTS, "4]), 3", "4]), 2.5")
    fix(project)
    reply = model.stop()
    assert not reply.followup
    assert "Accepted" in reply.notice


def test_retries_approve_nothing_and_the_budget_ends_them(project, agent, host):
    model = agent(host)
    model.start()
    project.write("notes.txt", "thinking")
    for _ in range(2):
        refusal = model.stop().block
        assert "file_content" in refusal
        model.prompt(refusal)  # as Gemini CLI and Cursor hand it over
    reply = model.stop()
    assert not reply.block
    assert "NOT DONE" in reply.notice
    if host == "cursor":
        assert "NOT DONE" in reply.followup
        model.prompt(reply.followup)
        assert not model.stop().followup


def test_a_stop_with_no_baseline_is_visibly_unverified(project, agent, host):
    model = agent(host)
    fix(project)
    reply = model.stop()
    assert not reply.block
    assert "UNVERIFIED: no baseline" in reply.notice
    assert not model.stop().followup


@pytest.mark.parametrize("data", [b"", b"\xff\x00{", b"[1]", b'{"cwd": 7}'])
def test_bad_input_is_reported(agent, host, data):
    reply = agent(host).raw(data)
    assert not reply.followup
    assert "cannot read" in reply.notice


def test_a_broken_config_is_named_at_the_start_and_at_the_stop(project, agent, host):
    project.edit("donegate.toml", "allow_new", "alow_new")
    model = agent(host)
    for reply in (model.start(), model.stop()):
        assert not reply.block
        assert "UNVERIFIED" in reply.notice
        assert "Did you mean 'allow_new'" in reply.notice


def hanging_suite(project, pid_file):
    code = (
        "import os, time\nif os.path.exists('hang'):\n"
        f"    open({str(pid_file)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    )
    table = f'[[verifiers]]\ntype = "TestsPass"\ncommand = {json.dumps(python(code))}\n'
    project.append("donegate.toml", table)


def test_a_hanging_suite_meets_the_hooks_own_deadline(project, agent, host, tmp_path_factory):
    hanging_suite(project, pid_file := tmp_path_factory.mktemp("pid") / "pid")
    agent(host).start()
    model = agent(host, options=["--timeout", "2"])
    fix(project)
    project.write("hang", "")
    assert "[timeout]" in model.stop().block
    if host == "codex":  # which would go on for ever
        reply = model.stop()
        assert not reply.block
        assert "UNVERIFIED" in reply.notice
    if pid_file.exists() and pid_file.read_text():
        wait_for(lambda: not is_running(int(pid_file.read_text())))


def test_a_suite_that_hangs_at_the_start_gives_no_baseline(project, agent, tmp_path_factory):
    hanging_suite(project, tmp_path_factory.mktemp("pid") / "pid")
    project.write("hang", "")
    model = agent(options=["--timeout=1.5"])
    assert "deadline" in model.start().notice
    assert model.prompt().output == {}
    assert "UNVERIFIED" in model.stop().notice


def test_a_hang_outside_the_gate_is_answered_too(project, agent):
    custom(project, "import time\ntime.sleep(600)")
    assert "no answer by its deadline" in agent(options=["--timeout", "0.1"]).start().notice


def test_what_a_verifier_prints_stays_out_of_the_reply(project, agent):
    custom(project, "import os\nclass Own:\n    def verify(self, c):\n        os.system('echo hi')")
    model = agent("gemini")
    model.start()
    fix(project)
    reply = model.stop()
    assert "Accepted" in reply.notice
    assert "hi" in reply.stderr


@pytest.mark.parametrize("damage", ["garbage", "gone"])
def test_a_damaged_journal_is_unverified(project, agent, state, damage):
    model = agent()
    model.start()
    (journal,) = state.glob("*/*.jsonl")
    journal.unlink() if damage == "gone" else journal.write_text("nonsense\n")
    fix(project)
    assert "UNVERIFIED" in model.stop().notice


def test_other_events_and_interruptions_claim_nothing(project, agent):
    cursor = agent("cursor")
    cursor.start()
    project.edit("calc.py", BUG, "    return 0\n")
    assert cursor.stop(status="aborted").output == {}
    assert agent().send("SubagentStop").output == {}
    message = {
        "status": "completed",
        "conversation_id": "one",
        "workspace_roots": [str(project.root)],
    }
    assert "2 claims left" in cursor.raw(b"\xef\xbb\xbf" + json.dumps(message).encode()).block


def test_cursor_running_claudes_hooks_claims_once(project, agent, cli):
    cursor = agent("cursor")
    own = cursor.command
    cursor.command = lambda: own("claude")
    cursor.start()
    project.write("notes.txt", "")
    assert "2 claims left" in cursor.stop().block
    cli("init", "--hook", "cursor")
    assert cursor.stop().output == {}


@pytest.mark.parametrize("words", [[], ["clod"], ["claude", "--timeout", "soon"]])
def test_misuse_is_not_the_status_that_blocks(words):
    done = subprocess.run([sys.executable, "-m", "donegate", "hook", *words], capture_output=True)
    assert done.returncode == 1
    assert b"usage" in done.stderr


def test_an_unchanged_turn_loads_nothing_slow(project, agent):
    project.write(".gitignore", "build/\n")
    model = agent()
    model.start()
    model.prompt()
    model.stop()
    model.command = lambda: [sys.executable, "-Ximporttime", "-m", "donegate", "hook", "claude"]
    for reply in (model.prompt(), model.stop()):
        assert reply.output == {}
        loaded = {line.rpartition("|")[2].strip() for line in reply.stderr.splitlines()}
        assert "donegate._turns.quiet" in loaded
        assert not loaded & {"argparse", "cattrs", "filelock", "pathspec", "tomllib"}


def test_a_stop_that_awaits_a_subagent_spends_no_claim(project, agent):
    model = agent()
    model.start()
    project.write("notes.txt", "")
    subagent, shell = ({"type": kind, "status": "running"} for kind in ("subagent", "shell"))
    assert "not verified yet" in model.stop(background_tasks=[shell, subagent]).notice
    assert "2 claims left" in model.stop(background_tasks=[shell]).block


@pytest.mark.parametrize("sender", [{"agent_id": "a1"}, {"source": "system"}])
def test_only_a_persons_prompt_renews_the_budget(project, agent, sender):
    model = agent("codex")
    model.start()
    project.write("notes.txt", "")
    model.stop()
    model.send("UserPromptSubmit", prompt="Look at this.", **sender)
    assert "1 claim left" in model.stop().block


def test_geminis_earlier_responses_are_no_part_of_the_answer(project, agent, cli):
    model = agent("gemini")
    model.start()
    project.write("notes.txt", "")
    for said in ("One.", "One.\nTwo.", "One.\nTwo.\nThree."):
        model.stop(prompt_response=said)
    assert Project.find().resume()._state.answer.value == "Three."


@pytest.mark.parametrize(
    "message", [{"hook_event_name": "Halt"}, {"session_id": ["one"]}, {"status": "paused"}]
)
def test_a_newer_hosts_message_is_named_and_loses_nothing(project, agent, message):
    model = agent()
    model.start()
    project.write("notes.txt", "")
    assert "upgrade donegate" in model.stop(**message).notice
    assert "2 claims left" in model.stop(field_of_the_future={"a": 1}).block


def test_a_review_is_the_persons_alone(project, agent, host, cli):
    project.append("donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n')
    model = agent(host)
    model.start()
    fix(project)
    reply = model.stop()
    assert "donegate review" in reply.notice
    assert not re.search("donegate (review|approve)", reply.followup)
    model.prompt("Is it done?")
    assert cli("approve").code == 2
    assert "does not count" in model.stop().notice
    assert cli("status").code == 4


def test_a_state_folder_that_cannot_be_written_names_the_setting(project, agent, cli, monkeypatch):
    monkeypatch.delenv("DONEGATE_STATE_DIR")
    monkeypatch.setenv("XDG_STATE_HOME", os.devnull)  # which not even root can make a folder in
    assert "DONEGATE_STATE_DIR" in agent().start().notice
    assert "DONEGATE_STATE_DIR" in cli("begin").err


@pytest.mark.parametrize(("host", "event"), [("claude", "StopFailure"), ("codex", "Interrupt")])
def test_a_turn_that_ends_with_no_stop_holds_up_no_approval(project, agent, cli, host, event):
    project.append("donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n')
    model = agent(host)
    model.start()
    fix(project)
    model.stop()
    model.prompt()
    assert model.send(event).output == {}
    assert cli("approve").code == 0
    project.edit(TESTS, "2.5", "3")  # perhaps by a task that the turn left running
    model.prompt()
    assert "frozen_modified" in model.stop().block


def test_vs_code_runs_claudes_hooks_and_reads_the_decision_elsewhere(project, agent, cli):
    def send(event):
        common = {"timestamp": "2026-02-09T10:30:00Z", "cwd": str(project.root), "sessionId": "a"}
        return agent().raw(json.dumps({"hookEventName": event} | common).encode()).output

    send("UserPromptSubmit")
    project.write("notes.txt", "")
    decision = send("Stop")["hookSpecificOutput"]
    assert (decision["hookEventName"], decision["decision"]) == ("Stop", "block")
    assert "file_content" in decision["reason"]
    cli("init", "--hook", "copilot")  # which it runs too
    assert send("Stop") == {}


def test_copilot_cli_names_no_event_and_keeps_the_last_message_in_its_transcript(
    project, agent, tmp_path_factory, monkeypatch
):
    def send(**fields):
        message = json.dumps({"sessionId": "a", "timestamp": 1, "cwd": str(project.root)} | fields)
        done = subprocess.run(
            agent("copilot").command(), input=message, capture_output=True, text=True
        )
        return [json.loads(line) for line in done.stdout.splitlines()]

    def stop(said):
        events = [
            {"type": "assistant.message", "data": {"content": said}},
            {"type": "hook.start", "data": {"hookType": "agentStop"}},
        ]
        path = tmp_path_factory.mktemp("session") / "events.jsonl"
        path.write_text("\n".join(map(json.dumps, events)))
        return send(stopReason="end_turn", transcriptPath=str(path))

    monkeypatch.setenv("COPILOT_CLI", "1")
    assert send(source="new", initialPrompt="Go.") == send(prompt="Go.") == [{}]
    project.write("notes.txt", "")
    assert [line["decision"] for line in stop("Done.")] == ["block"]
    progress, reply = stop("GIVE UP: too hard.")
    assert (progress["type"], "decision" in reply) == ("progress", False)
    assert "gave up. too hard." in progress["message"]


def test_cursors_root_on_windows_is_a_path():
    message = understand(CURSOR, {"status": "completed", "workspace_roots": ["/c:/x", "/code"]})
    assert message.folders == ["c:/x", "/code"]


def test_a_challengers_copy_sets_off_no_hook(project, agent, state, monkeypatch, tmp_path_factory):
    model, challenger = agent(), agent(session="two")
    model.start()
    challenger.root = shutil.copytree(project, tmp_path_factory.mktemp("copy") / "project")
    monkeypatch.setenv("DONEGATE_CHALLENGER", "1")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))  # as it is inherited from a hook
    project.write("notes.txt", "")
    before = sorted(state.rglob("*"))
    assert challenger.start().output == challenger.prompt().output == challenger.stop().output == {}
    assert sorted(state.rglob("*")) == before
    assert "file_content" in model.stop().block


def test_a_note_on_the_baseline_reaches_the_person_at_the_start(project, agent):
    custom(
        project,
        "class Own:\n    def begin(self, c):\n        c.note('Nothing can pass.')\n"
        "    def verify(self, c):\n        return ()",
    )
    assert "Nothing can pass." in agent().prompt().notice
