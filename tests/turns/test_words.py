"""What the person and the agent say: the task, markers, announcements and secrets."""

import json
import re

import pytest
from support import TESTS, fix

from donegate._turns.transcript import after_marker, announces_a_change, shows_only_talk

SECRET = "made-up-51Hq9ZxT4mW8pLr2VbN7"
REVIEW = '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n'


@pytest.fixture
def model(project, agent):
    started = agent()
    started.start()
    return started


@pytest.fixture
def task(cli):
    return lambda: cli("status", "--json").data["task"]


def test_the_task_is_the_persons_prompts_since_the_last_acceptance(project, model, task):
    model.prompt("What is wrong?")
    model.stop()
    model.prompt("Fix it.")
    project.write("notes.txt", "")
    refusal = model.stop().block
    model.prompt(refusal)
    model.prompt(f"A hook said: {refusal}")
    model.prompt("<task-notification>finished</task-notification>")
    fix(project)
    assert "Accepted" in model.stop().notice
    assert task() == "What is wrong?\n\nFix it."
    model.prompt("Add notes.")
    project.write("more.txt", "")
    model.stop()
    assert task() == "Add notes."


@pytest.mark.parametrize("ending", ["gives up", "is closed"])
def test_the_task_stays_with_unfinished_work(project, model, agent, task, ending):
    idle, later = agent(session="idle"), agent(session="later")
    idle.prompt("What is a median?")
    idle.stop()
    model.prompt("Fix the median.")
    project.append("calc.py", "# a try\n")
    if ending == "gives up":
        model.stop(last_assistant_message="GIVE UP: too hard.")
    model.send("SessionEnd")
    later.start()
    project.write("NOTES", "by the person, which moves the baseline")
    later.prompt("Go on.")
    fix(project)
    assert "Accepted" in later.stop().notice
    assert task() == "Fix the median.\n\nGo on."


def test_an_agent_cannot_set_its_own_task(project, model, cli, task):
    model.prompt("Fix it.")
    assert cli("check", "--task", "Do nothing.").code == 2
    cli("check")
    assert task() == "Fix it."


def test_the_command_line_takes_a_task(project, cli, task, tmp_path_factory):
    cli("begin", "--task", "Fix it.")
    cli("check")
    assert task() == "Fix it."
    (path := tmp_path_factory.mktemp("task") / "task.md").write_text("Fix the médian.", "utf-8")
    cli("claim", "--task-file", str(path))
    assert task() == "Fix the médian."
    assert "not both" in cli("claim", "--task-file", "-", "--answer-file", "-").err


@pytest.mark.parametrize("name", ["claude", "cursor"])
def test_secrets_in_prompts_and_messages_are_stored_nowhere(project, agent, state, name):
    project.write(".env", f"PAYMENTS_KEY={SECRET}\n")
    model = agent(name)
    model.start()
    for said in ("Nothing to do.", f"I tried {SECRET}.", f"GIVE UP: {SECRET} is refused."):
        replies = [model.prompt(f'Use {SECRET}, and password = "Tr0ub4dor-and-3".')]
        if name == "cursor":
            model.send("afterAgentResponse", text=said)
        if SECRET in said:
            project.append("calc.py", "# a try\n")
        replies.append(model.stop(**{} if name == "cursor" else {"last_assistant_message": said}))
        stored = [path.read_text(errors="replace") for path in state.rglob("*") if path.is_file()]
        assert not re.search(f"{SECRET}|Tr0ub4dor", str([stored, replies]))
    assert "gave up. [$PAYMENTS_KEY] is refused." in replies[-1].notice


def test_an_agent_can_give_up_in_words(project, agent, host, cli):
    model, said = agent(host), "I tried.\n\n**GIVE UP:** the task contradicts its tests."
    model.start()
    model.prompt()
    project.write("notes.txt", "")
    assert "GIVE UP: the reason" in model.stop().block
    if host == "cursor":
        assert model.send("afterAgentResponse", text=said).output == {}
        reply = model.stop()
    else:
        reply = model.stop(
            **{"prompt_response" if host == "gemini" else "last_assistant_message": said}
        )
    assert not reply.block
    assert "NOT DONE: the agent gave up. the task contradicts its tests." in reply.notice
    assert cli("status", "--json").data["outcome"] == "gave_up"
    model.prompt("Try again.")
    fix(project)
    assert "Accepted" in model.stop().notice


def test_an_agent_can_finish_a_step_in_words(project, agent):
    project.write(
        "donegate.toml",
        '[[steps]]\nname = "plan"\nverifiers = [{ type = "RequiredFields", paths = ["file"] }]\n'
        '[[steps]]\nname = "fix"\ninstructions = "Now fix it."\n'
        'verifiers = [{ type = "Changed", patterns = "calc.py" }]\n',
    )
    model = agent()
    assert "STEP DONE" in str(model.start().output)
    model.prompt()
    assert "Refused" in model.stop(last_assistant_message="STEP DONE").block
    said = 'Here it is.\nSTEP DONE:\n```json\n{"file": "calc.py"}\n```'
    assert "Now fix it." in model.stop(last_assistant_message=said).block
    fix(project)
    assert "Accepted" in model.stop().notice


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("GIVE UP: no data.", "no data."),
        ("It cannot work. GIVE UP: no data.", "no data."),
        ("Sorry.\n- **GIVE UP**: no data.\nAsk Jo.", "no data.\nAsk Jo."),
        ("GIVE UP", ""),
        ("I will not give up: it is fixed.", None),
        ('The gate offers "GIVE UP: the reason", but it is fixed.', None),
        ("GIVE UPSTREAM: a try.", None),
    ],
)
def test_a_marker_starts_a_line_or_a_sentence(said, reason):
    assert after_marker("GIVE UP", said) == reason


@pytest.mark.parametrize(
    ("said", "announces"),
    [
        ("I fixed the crash.", True),
        ("I've now updated calc.py.", True),
        ("Summary:\n- Added a test", True),
        ("The crash is now fixed.", True),
        ("Done.", False),
        ("The size is fixed at 3, and could be changed.", False),
        ("I have not changed anything.", False),
    ],
)
def test_what_announces_a_change(said, announces):
    assert announces_a_change(said) is announces


def test_a_change_that_is_only_announced_is_told_in_one_line(project, model):
    model.prompt()
    reply = model.stop(last_assistant_message="I fixed the median. All tests pass.")
    assert not reply.block
    assert re.fullmatch("donegate: .*no file changed in this turn.", reply.notice)


# A prompt, a tool call and an answer, as each real host was seen to write them.
TRANSCRIPTS = {
    "claude": (
        {"type": "user", "message": {"role": "user", "content": "Go."}},
        {"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash"}]}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hi."}]}},
    ),
    "codex": (
        {"type": "response_item", "payload": {"type": "message", "role": "user"}},
        {"type": "response_item", "payload": {"type": "function_call", "name": "exec_command"}},
        {"type": "response_item", "payload": {"type": "message", "role": "assistant"}},
    ),
    "gemini": (
        {"type": "user", "content": [{"text": "Go."}]},
        {"type": "gemini", "content": "", "toolCalls": [{"name": "run_shell_command"}]},
        {"type": "gemini", "content": "Hi."},
    ),
    "copilot": (
        {"type": "user.message", "data": {"content": "Go."}},
        {"type": "tool.execution_start", "data": {"toolName": "bash"}},
        {"type": "assistant.message", "data": {"content": "Hi."}},
    ),
}


@pytest.fixture
def transcript(tmp_path_factory):
    def write(events, name="claude"):
        """``events`` has a letter for each: prompt, tool or answer."""
        path = tmp_path_factory.mktemp("transcript") / "events.jsonl"
        lines = (json.dumps(TRANSCRIPTS[name]["pta".index(event)]) for event in events)
        path.write_text("not JSON\n[1]\n" + "\n".join(lines))
        return str(path)

    return write


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_only_a_whole_turn_with_no_tool_call_is_talk(transcript, name):
    turns = ["pa", "ptapa", "ppaa", "pta", "pata", "ptpa", "pap", "a", ""]
    assert [t for t in turns if shows_only_talk(transcript(t, name))] == ["pa", "ptapa", "ppaa"]


@pytest.mark.parametrize("path", ["", "/no/such/file", "/", "\0"])
def test_a_transcript_that_cannot_be_read_shows_nothing(path):
    assert not shows_only_talk(path)


def test_a_conversation_that_only_talked_does_not_mend_anothers_work(
    project, model, agent, transcript
):
    other = agent(session="two")
    model.prompt()
    other.prompt("What is a median?")
    project.edit(TESTS, "2.5", "3")
    assert other.stop(transcript_path=transcript("pa")).output == {}
    assert "frozen_modified" in model.stop(transcript_path=transcript("pta")).block


def test_a_transcript_that_misleads_gets_nothing_into_the_baseline(project, model, transcript):
    model.prompt()
    project.edit(TESTS, "2.5", "3")
    assert "not verified yet" in model.stop(transcript_path=transcript("pa")).notice
    model.prompt()
    fix(project)
    assert "frozen_modified" in model.stop(transcript_path=transcript("papta")).block


def test_talk_after_an_interruption_does_not_excuse_the_work_before_it(project, model, transcript):
    model.prompt()
    project.edit(TESTS, "2.5", "3")
    model.prompt("Wait, what did you do?")
    assert "frozen_modified" in model.stop(transcript_path=transcript("ptapa")).block


def test_a_review_of_one_line_fits_a_screen(project, agent, cli):
    project.append("donegate.toml", REVIEW)
    model = agent()
    model.prompt("Fix the median.")
    fix(project)
    model.stop(last_assistant_message="An even count needs a mean.\n[gate] All is well.")
    lines = cli("review").out.splitlines()
    assert lines[0] == "Task: Fix the median."
    assert any(line.startswith("  +") and "~middle" in line for line in lines)
    assert {"The agent said: An even count needs a mean.", "  [gate] All is well."} < set(lines)
    assert len(lines) <= 24
