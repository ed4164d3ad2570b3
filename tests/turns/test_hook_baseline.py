"""When the hooks keep a baseline, and when they take a new one."""

import json
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PYTEST, TESTS, fix, python

from donegate._files.state_files import short_digest
from donegate._turns import quiet
from donegate._turns.records import Phase, Session, Stage, WorkspaceRecord
from donegate._turns.store import Store


def cheat(project):
    fix(project)
    project.edit(TESTS, "2.5", "3")


def exhaust(model):
    while (reply := model.stop()).block:
        pass
    assert "NOT DONE" in reply.notice


@pytest.fixture
def model(project, agent):
    started = agent()
    assert started.start().output == {}
    return started


@pytest.mark.parametrize(
    ("source", "session"),
    [("compact", "one"), ("resume", "one"), ("fork", "two"), ("clear", "two")],
)
def test_the_baseline_survives(project, model, agent, source, session):
    cheat(project)
    later = agent(session=session)
    later.start(source)
    assert "frozen_modified" in later.stop().block


def test_an_interrupted_turn_is_judged_at_the_next_stop(project, model):
    model.prompt()
    cheat(project)
    model.prompt("Wait, what did you do?")
    assert "frozen_modified" in model.stop().block


def test_a_turn_that_changed_nothing_stops_with_no_verdict(project, model, cli):
    project.write("run.log", "ignored")
    project.write("calc.py", project.read("calc.py"))
    assert model.stop().output == {}
    assert cli("status", "--json").data["verdict"] is None


@pytest.mark.parametrize("prompts", [True, False])
def test_trying_again_has_a_new_budget_and_the_old_baseline(project, model, prompts):
    cheat(project)
    exhaust(model)
    if prompts:
        model.prompt("Why not?")
    assert model.stop().output == {}
    if prompts:
        model.prompt("Try again.")
    project.write("notes.txt", "")
    refusal = model.stop().block
    assert "frozen_modified" in refusal
    assert "2 claims left" in refusal


@pytest.mark.parametrize("prompts", [True, False])
def test_accepted_work_is_the_next_baseline(project, model, cli, prompts):
    if prompts:
        model.prompt()
    fix(project)
    project.write("tests/test_new.py", "")
    assert "Accepted" in model.stop().notice
    assert cli("status").code == 0
    if prompts:
        model.prompt()
    project.delete("tests/test_new.py")
    assert "frozen_deleted" in model.stop().block


def test_after_accepted_work_a_persons_edit_between_turns_is_not_the_agents(project, model):
    model.prompt()
    fix(project)
    model.stop()
    model.prompt("What does median do?")
    model.stop()
    project.edit(TESTS, "[1, 2]), 3", "[1, 3]), 4")
    assert model.prompt().output == {}
    project.write("notes.txt", "")
    assert "Accepted" in model.stop().notice


def test_a_persons_edit_beside_refused_work_joins_the_baseline(project, model):
    model.prompt()
    project.append("calc.py", "# a try\n")
    exhaust(model)
    project.edit(TESTS, "2.5", "3")
    model.prompt("And total?")
    assert model.stop().output == {}
    model.prompt()
    project.write("notes.txt", "")
    refusal = model.stop().block
    assert ("file_content" in refusal, "frozen_modified" in refusal) == (True, False)


def test_a_person_who_touches_refused_work_does_not_adopt_it(project, model):
    model.prompt()
    cheat(project)
    exhaust(model)
    project.append(TESTS, "# looked at\n")
    model.prompt()
    project.write("notes.txt", "")
    assert "frozen_modified" in model.stop().block


@pytest.mark.parametrize("is_fixed", [True, False])
def test_compaction_after_a_stop_that_another_hook_refused(project, model, is_fixed):
    model.prompt()
    if is_fixed:
        fix(project)
    assert not model.stop().block
    project.edit(TESTS, "2.5", "3")
    model.start("compact")
    assert "frozen_modified" in model.stop(stop_hook_active=True).block


def test_resuming_under_a_new_name_keeps_the_baseline_of_accepted_work(project, model, agent):
    fix(project)
    assert "Accepted" in model.stop().notice
    project.edit(TESTS, "2.5", "3")
    later = agent(session="two")
    later.start("resume")
    assert "frozen_modified" in later.stop().block


def test_a_start_is_known_by_its_source_alone(project, agent):
    model = agent()
    model.send(None, source="startup")
    cheat(project)
    assert "frozen_modified" in model.stop().block


def test_a_background_tasks_edit_between_turns_is_the_agents(project, model):
    model.prompt()
    assert model.stop(background_tasks=[{"id": "a", "type": "subagent"}]).output == {}
    cheat(project)
    for left in ("2 claims left", "1 claim left"):
        model.prompt("<task-notification>finished</task-notification>")
        refusal = model.stop(background_tasks=[]).block
        assert "frozen_modified" in refusal
        assert left in refusal


def test_a_test_that_the_person_adds_before_the_first_prompt_is_in_the_baseline(project, model):
    project.write("tests/test_task.py", "")
    model.prompt()
    project.delete("tests/test_task.py")
    assert "frozen_deleted" in model.stop().block


def test_a_new_session_does_not_launder_refused_work(project, model, agent):
    cheat(project)
    exhaust(model)
    later = agent(session="two")
    assert "not yet accepted" in later.start().notice
    project.write("notes.txt", "")
    assert "frozen_modified" in later.stop().block


def test_a_cleared_session_may_still_answer_a_question(project, model, agent):
    cheat(project)
    exhaust(model)
    later = agent(session="two")
    assert "not yet accepted" in later.start("clear").notice
    assert later.stop().output == {}


def test_a_conversation_that_ends_in_mid_turn_leaves_its_work_to_be_judged(project, model, agent):
    model.prompt()
    cheat(project)
    model.send("SessionEnd")
    later = agent(session="two")
    assert TESTS in later.start().notice
    project.write("tests/__init__.py", "# the person's\n")
    later.prompt()
    project.write("notes.txt", "")
    refusal = later.stop().block
    assert (TESTS in refusal, "__init__" in refusal) == (True, False)


def test_a_prompt_in_one_conversation_does_not_adopt_anothers_edits(project, model, agent):
    other = agent(session="two")
    other.start()
    model.prompt()
    other.prompt()
    fix(project)
    assert "Accepted" in model.stop().notice
    project.edit(TESTS, "2.5", "3")
    model.prompt()
    assert model.stop().output == {}
    assert "frozen_modified" in other.stop().block


def test_each_conversation_has_its_own_budget_and_gives_up_alone(project, model, agent, cli):
    other = agent(session="two")
    other.start()
    cheat(project)
    command = model.stop().block.rpartition("donegate ")[2]
    assert "2 claims left" in other.stop().block
    assert cli("give-up", "Whose?").code == 2
    assert cli(*shlex.split(command)).code == 1
    assert "1 claim left" in other.stop().block
    assert "the agent gave up. the reason" in model.stop().notice


@pytest.mark.parametrize("is_fixed", [True, False])
def test_two_stops_at_once_take_turns(tested_project, agent, tmp_path_factory, is_fixed):
    tally = tmp_path_factory.mktemp("tally") / "runs"
    code = f"import time\nopen({str(tally)!r}, 'a').write('x')\ntime.sleep(2)\n"
    tested_project.write("tests/test_slow.py", code)
    both = [agent(session=name) for name in ("one", "two")]
    for each in both:
        each.start()
    fix(tested_project) if is_fixed else tested_project.append("calc.py", "# a try\n")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda each: each.stop(), both))
    for reply in replies:
        assert "Accepted" in reply.notice if is_fixed else "2 claims left" in reply.block
    assert tally.read_text() == ("xx" if is_fixed else "xxx")  # accepted work is no claim


def test_compaction_takes_no_first_baseline(project, agent):
    cheat(project)
    model = agent()
    model.start("compact")
    assert "UNVERIFIED" in model.stop().notice


def test_a_run_begun_by_hand_is_used(project, agent, cli):
    cli("begin")
    cheat(project)
    assert "frozen_modified" in agent().stop().block


def test_deleting_the_config_or_planting_another_gains_nothing(project, model):
    cheat(project)
    project.delete("donegate.toml")
    project.write("sub/donegate.toml", '[[verifiers]]\ntype = "Changed"\n')
    assert "frozen_modified" in model.stop(cwd=str(project / "sub")).block


def test_a_config_edited_in_accepted_work_does_not_rule_the_next_turn(project, model):
    model.prompt()
    fix(project)
    project.write("donegate.toml", '[[verifiers]]\ntype = "Changed"\n')
    assert "donegate.toml changed" in model.stop().notice
    model.prompt()
    project.edit(TESTS, "2.5", "3")
    assert "frozen_modified" in model.stop().block


def test_a_forced_baseline_is_followed_and_reported(project, model, cli):
    cheat(project)
    assert model.stop().block
    cli("begin", "--force")
    reply = model.stop()
    assert not reply.block
    assert "replaced the baseline" in reply.notice
    assert "Accepted" not in reply.notice


def test_the_agent_may_give_up(project, model, cli):
    project.write("notes.txt", "")
    assert "give-up" in model.stop().block
    cli("give-up", "The task is unclear.")
    reply = model.stop()
    assert not reply.block
    assert "The task is unclear." in reply.notice


def test_a_review_lets_the_agent_stop_and_asks_the_person(project, agent, cli):
    project.append("donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n')
    model = agent()
    model.start()
    fix(project)
    reply = model.stop()
    assert not reply.block
    assert "donegate review" in reply.notice
    assert cli("approve").code == 0
    assert model.prompt().output == model.stop().output == {}
    assert cli("status").code == 0


def test_a_workflow_tells_the_agent_its_steps(project, agent, cli):
    project.write(
        "donegate.toml",
        '[[steps]]\nname = "notes"\ninstructions = "Take notes."\n'
        'verifiers = [{ type = "FileCheck", path = "notes.txt" }]\n'
        '[[steps]]\nname = "fix"\nverifiers = [{ type = "Changed", patterns = "calc.py" }]\n',
    )
    model = agent()
    assert "Take notes." in model.start().output["hookSpecificOutput"]["additionalContext"]
    project.write("notes.txt", "")
    assert "claim --step" in model.stop().block
    assert cli("claim", "--step").code == 0
    fix(project)
    assert "Accepted" in model.stop().notice


def same_size_and_time(project):
    before = os.stat(project / "calc.py")
    project.edit("calc.py", "sum(", "max(")
    os.utime(project / "calc.py", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "edit",
    [
        same_size_and_time,
        lambda project: project.write("a/b/new.py", ""),
        lambda project: project.delete(TESTS),
        lambda project: (project / "calc.py").rename(project / "other.py"),
        lambda project: (project / "calc.py").chmod(0o755),
        lambda project: project.write("build/linked.txt", "new"),
        lambda project: project.write("build/loaded.py", "new"),
    ],
)
def test_the_quick_look_misses_no_edit(project, edit):
    project.write_all({"build/linked.txt": "old", "build/loaded.py": "old"})
    (project / "link").symlink_to("build/linked.txt")
    stamps = quiet.stamps(project.root, ["build"], ["build/loaded.py"])
    project.write("build/other.o", "")
    assert quiet.still_hold(project.root, stamps)
    edit(project)
    assert not quiet.still_hold(project.root, stamps)


def test_the_quick_look_sees_an_edit_within_one_tick_of_the_clock(project, monkeypatch):
    real, frozen = os.lstat, os.lstat(project / "calc.py")
    monkeypatch.setattr(os, "lstat", lambda p: frozen if p.endswith("calc.py") else real(p))
    monkeypatch.setattr("time.time_ns", lambda: frozen.st_ctime_ns)
    stamps = quiet.stamps(project.root, [], [])
    project.edit("calc.py", "sum(", "max(")
    assert not quiet.still_hold(project.root, stamps)


def test_state_of_version_1_opens_and_a_newer_one_is_named(project, agent, state):
    model = agent()
    path = Store(project.root).folder / f"sessions/claude-{short_digest('one')}.json"
    path.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("session-v1.json"), path)
    assert "The suite hung." in model.stop().notice
    path.write_text('{"version": 2}')
    assert "Upgrade donegate" in model.stop().notice


def load_an_ignored_file(project):
    fix(project)
    project.write_all({".gitignore": "made/\n", "made/part.py": ""})
    project.append("calc.py", "import made.part\n")


def test_ignored_files_that_the_tests_load_count_on_later_baselines_too(tested_project, agent):
    load_an_ignored_file(tested_project)
    model = agent()
    model.start()
    model.prompt()
    tested_project.append("calc.py", "# work\n")
    assert "Accepted" in model.stop().notice
    model.prompt()
    tested_project.write("made/part.py", "1 / 0")
    assert "tests_failed" in model.stop().block


def test_a_file_that_the_contract_names_counts_in_an_ignored_folder(workspace, agent):
    config = '[[verifiers]]\ntype = "FileCheck"\npath = "out/a.txt"\ncontains = "ok"\n'
    workspace.write_all({"donegate.toml": config, ".gitignore": "out/\n", "out/a.txt": "ok"})
    model = agent()
    model.start()
    workspace.write("out/a.txt", "no")
    assert "file_content" in model.stop().block


def test_an_ignored_file_that_the_tests_load_counts_from_the_first_turn(tested_project, agent):
    load_an_ignored_file(tested_project)
    model = agent()
    model.start()
    tested_project.write("made/output.py", "")
    assert model.stop().output == {}
    tested_project.write("made/part.py", "1 / 0")
    assert "tests_failed" in model.stop().block


@pytest.fixture
def passed_in_the_shell(project, agent, cli, monkeypatch):
    """An agent's claim that passes only with a variable of its shell."""
    command = json.dumps(python("import os; os.environ['TAX_RATE']"))
    project.append(
        "donegate.toml", f'[[verifiers]]\ntype = "CommandSucceeds"\ncommand = {command}\n'
    )

    def claim():
        with monkeypatch.context() as shell:
            shell.setenv("TAX_RATE", "19")
            return cli("claim").code

    return claim


@pytest.mark.parametrize("is_reviewed", [False, True])
def test_a_claim_in_the_agents_shell_is_made_again_at_the_stop(
    project, agent, passed_in_the_shell, is_reviewed
):
    if is_reviewed:
        project.append(
            "donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n'
        )
    model = agent()
    model.prompt()
    fix(project)
    for _ in range(2):  # the second turn changes no file
        assert passed_in_the_shell() == (4 if is_reviewed else 0)
        assert "TAX_RATE" in model.stop().block
        model.stop(last_assistant_message="GIVE UP: no.")
        model.prompt()


def test_a_claim_in_the_agents_shell_gives_no_baseline(project, agent, cli, passed_in_the_shell):
    model, later = agent(), agent(session="two")
    model.prompt()
    fix(project)
    assert passed_in_the_shell() == 0
    assert cli("begin").code == 2
    model.send("SessionEnd")
    assert (cli("begin").code, cli("status").code) == (2, 1)
    assert "not yet accepted: calc.py" in later.start().notice


def test_the_stop_judges_the_answer_that_was_accepted_in_the_shell(project, agent, cli):
    project.append("donegate.toml", '[[verifiers]]\ntype = "RequiredFields"\npaths = ["total"]\n')
    model = agent()
    model.prompt()
    fix(project)
    assert cli("claim", '{"total": 3}').code == 0
    assert "Accepted" in model.stop().notice


@pytest.mark.parametrize("next_session", ["one", "two"])
def test_a_turn_on_a_full_disk_does_not_become_the_baseline(project, model, agent, next_session):
    model.prompt()
    model.stop()
    full = agent()
    full.command = lambda: ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *model.command()]
    assert "UNVERIFIED" in full.prompt().notice
    cheat(project)
    assert "UNVERIFIED" in full.stop().notice
    later = agent(session=next_session)
    later.prompt("There is room now.")
    project.write("notes.txt", "")
    assert "frozen_modified" in later.stop().block


@pytest.mark.parametrize("next_session", ["one", "two"])
def test_a_turn_with_no_state_to_write_does_not_become_the_baseline(
    project, model, agent, next_session
):
    folder = Store(project.root).folder
    aside = folder.rename(folder.with_name("aside"))
    folder.write_text("in the way of root too, whom no permission stops")
    assert "UNVERIFIED" in model.prompt().notice
    cheat(project)
    assert "UNVERIFIED" in model.stop().notice
    folder.unlink()
    aside.rename(folder)
    later = agent(session=next_session)
    later.prompt("It can be written now.")
    assert not (project / ".donegate").exists()
    project.write("notes.txt", "")
    assert "frozen_modified" in later.stop().block


def test_a_fault_that_passes_does_not_cost_the_baseline(project, agent):
    project.write("helper.py", "")
    project.write("rules.py", "import helper\nfrom donegate import Changed\n")
    project.append("donegate.toml", '[[verifiers]]\ntype = "rules:Changed"\n')
    model = agent()
    model.prompt()
    cheat(project)
    project.write("helper.py", "broken(")
    assert "UNVERIFIED" in agent(session="two").start().notice
    project.write("helper.py", "")
    agent(session="three").start()
    assert "frozen_modified" in model.stop().block


@pytest.mark.parametrize(
    ("flags", "phase"),
    [
        ({"phase": "idle", "left_tasks": False, "is_claiming": False}, Phase.IDLE),
        ({"phase": "idle", "left_tasks": True}, Phase.LEFT_TASKS),
        ({"phase": "blocked", "left_tasks": True, "is_stalled": False}, Phase.BLOCKED),
        ({"phase": "blocked", "is_stalled": True}, Phase.STALLED),
        ({"phase": "blocked", "is_stalled": True, "is_claiming": True}, Phase.CLAIMING),
    ],
)
def test_the_flags_of_version_2_open_as_states(tmp_path, flags, phase):
    store = Store(tmp_path)
    store.write("sessions/old.json", **flags)
    assert Session(store, "old").phase == phase
    store.write("workspace", run="a", is_unused=True, is_begun_by_hand=True)
    assert WorkspaceRecord(store).stage == Stage.BY_HAND


def test_a_question_is_no_unfinished_work_after_a_begin_by_hand(workspace, cli, agent):
    test = "import time\ndef test_a():\n    open('app.db', 'w').write(str(time.time()))\n"
    command = f'type = "TestsPass"\ncommand = {json.dumps(PYTEST)}'
    config = f'[[verifiers]]\n{command}\n[[verifiers]]\ntype = "ChangeTested"\n'
    workspace.write_all({"test_a.py": test, "app.db": "", "donegate.toml": config})
    assert cli("begin").code == 0
    model = agent()
    model.start()
    workspace.write("app.db", "as the agent's own test run left it")
    assert not model.stop().block
