"""With cache=True a pass belongs to content: what outdates it, and what counts as output."""

import os

import pytest

from donegate import Changed, CommandSucceeds, Frozen, StepContract, verifier
from donegate.testing import assert_accepted, assert_refused

FILES = {"app.py": "good", "data.txt": "1", ".env": "A=1", ".gitignore": ".env\nbuild/\n*.bin\n"}


@pytest.fixture
def counted(workspace, tmp_path):
    """Starts a gate on a command, with a function that says how often that has run."""

    def begin(command="grep -q good app.py", *others, **options):
        workspace.write_all(FILES)
        log = tmp_path / "runs"
        log.touch()
        check = CommandSucceeds(f"echo >> {log}; {command}", **{"cache": True} | options)
        return StepContract([check, *others]).begin(workspace), lambda: len(log.read_text())

    return begin


def test_an_edit_outdates_a_pass_and_undoing_it_revives_the_pass(workspace, counted):
    gate, runs = counted()
    assert gate.check()
    workspace.write("app.py", "evil")
    assert not gate.check()
    assert not gate.check()  # a failure is never remembered
    workspace.write("app.py", "good")
    assert gate.claim_done()
    assert runs() == 3


def test_a_later_failure_on_the_same_content_revokes_the_pass(counted, tmp_path):
    gate, _ = counted(f"test ! -e {tmp_path}/down")
    assert gate.check()
    (tmp_path / "down").touch()
    assert gate.check()
    assert not gate.check(fresh=True)
    assert not gate.claim_done()


def test_a_check_of_the_outside_world_runs_every_time(counted):
    gate, runs = counted(cache=False)
    assert (bool(gate.check()), bool(gate.check()), runs()) == (True, True, 2)


def hidden_by_a_marker(workspace):
    workspace.write_all({"lib/pyvenv.cfg": "", "lib/bin/python": ""})


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (lambda w: w.write(".env", "A=2"), True),
        (lambda w: w.write_all({".gitignore": "*\n", "new/x.py": ""}), True),
        (lambda w: (w / "app.py").chmod(0o755), True),
        (lambda w: (w / "data.txt").rename(w / "moved.txt"), True),
        (lambda w: (w / "link").symlink_to("link"), True),
        (lambda w: os.mkfifo(w / "pipe"), True),
        (lambda w: w.write(os.fsdecode(b"caf\xe9\n.txt"), ""), True),
        (lambda w: w.write("build/out.o", ""), False),
        (lambda w: w.write("a/__pycache__/x.pyc", ""), False),
        (lambda w: w.write("node_modules/x/index.js", ""), False),
        (lambda w: w.write_all({"env/pyvenv.cfg": "", "env/bin/python": ""}), False),
        (lambda w: w.write_all({"target/.rustc_info.json": "", "target/debug/app": ""}), False),
        (lambda w: w.write_all({"new/CACHEDIR.TAG": "", "new/debug/code.py": ""}), True),
        (lambda w: w.write(".git/index", ""), False),
        (lambda w: os.utime(w / "app.py"), False),
    ],
)
def test_what_counts_as_a_change(workspace, counted, change, counts):
    gate, runs = counted()
    assert gate.check()
    change(workspace)
    assert gate.check()
    assert runs() == 1 + counts


def test_a_marker_does_not_turn_source_into_an_environment(workspace, tmp_path):
    workspace.write("lib/a.py", "1")
    contract = StepContract([Changed("lib/a.py", only="lib/bin/")])
    contract.begin(workspace, journal=tmp_path / "run.jsonl")
    hidden_by_a_marker(workspace)
    assert contract.resume(tmp_path / "run.jsonl").check().codes == ("not_changed", "out_of_scope")


@pytest.mark.parametrize("output", ["made.txt", "old.log", "app.bin", "build/x.py"])
def test_what_a_check_writes_outdates_nothing(workspace, counted, output):
    workspace.write_all({"old.log": "", "app.bin": "", "build/x.py": ""})
    gate, runs = counted(f"date +%N >> {output}", Changed(only="app.py"))
    for content in ("one", "two"):
        workspace.write("app.py", content)
        assert_accepted(gate.check())
    before = runs()
    workspace.write("app.py", "one")
    assert_accepted(gate.claim_done("ok"))
    assert (gate.ensure_done(), runs()) == ("ok", before)


def test_a_log_that_a_killed_check_left_is_not_the_agents_work(workspace, counted):
    gate, _ = counted("echo same > build.log", Changed())
    workspace.write("build.log", "same\n")
    assert gate.check().codes == ("not_changed",)


def test_a_report_that_the_agent_made_stays_its_work_when_a_check_repeats_it(workspace, counted):
    gate, _ = counted("echo same > report.md", Changed("report.md"))
    workspace.write("report.md", "same\n")
    assert_accepted(gate.check())


def test_an_output_counts_again_once_the_agent_edits_it(workspace, counted):
    gate, _ = counted("test -e state || echo good > state; grep -q good state")
    assert gate.check()
    workspace.write("state", "evil")
    assert not gate.claim_done()


@pytest.mark.parametrize(
    "command",
    [
        "echo '# more' >> app.py",
        "rm app.py",
        "echo 2 > data.txt",
        "printf evil > app.py; printf good > app.py",
    ],
)
def test_source_that_changes_under_a_check_gives_no_pass(counted, command):
    gate, _ = counted(command)
    assert_refused(gate.check(), "changed_during_check")


@pytest.mark.parametrize("path", ["new.txt", "coverage/new.py"])
def test_a_check_cannot_pass_on_a_new_file_and_then_spoil_it(workspace, counted, path):
    gate, _ = counted(f"grep -q good {path} && echo evil | tee {path} {path}.html")
    workspace.write(path, "good")
    assert_refused(gate.check(), "command_failed")


def test_old_source_is_no_part_of_a_report_beside_it(workspace, counted):
    workspace.write("coverage/plans.py", "good")
    gate, _ = counted("echo '# more' | tee -a coverage/plans.py coverage/index.html")
    assert_refused(gate.check(), "changed_during_check")


def test_a_folder_is_no_report_by_its_name_alone(workspace, counted):
    gate, _ = counted("echo formatted > app/coverage/plans.py")
    workspace.write("app/coverage/plans.py", "good")
    assert_refused(gate.check(), "changed_during_check")


def test_an_edit_during_any_verifier_gives_no_pass(workspace):
    workspace.write("app.py", "good")
    edits = verifier(lambda _: workspace.write("app.py", "evil"))
    assert_refused(StepContract([edits]).begin(workspace).claim_done(), "changed_during_check")


def test_ignore_names_more_outputs_but_never_a_frozen_file(workspace, counted):
    gate, _ = counted("echo 2 >> data.txt", ignore="*.txt")
    assert_accepted(gate.check())
    gate, _ = counted("echo 2 >> data.txt", Frozen("data.txt"), ignore="*.txt")
    assert_refused(gate.check(), "frozen_modified")
