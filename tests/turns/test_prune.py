"""Old run state goes; a run that may go on never does."""

import os
import time

from support import TESTS, fix

from donegate._turns.pruning import prune_daily
from donegate.cli._project import Project

LOCKS = ("lock", "workspace.lock", "claim.lock")


def let_pass(state, days):
    then = time.time() - days * 24 * 3600
    for path in state.rglob("*"):
        os.utime(path, (then, then))
    prune_daily(state)


def test_an_accepted_run_goes_after_30_days_with_its_kept_files(project, cli, state):
    cli("begin")
    project.write(TESTS, "gutted")
    cli("restore")
    fix(project)
    cli("claim")
    assert cli("view").code == 0
    let_pass(state, 29)
    assert cli("status").code == 0
    let_pass(state, 31)
    assert {p.name for p in state.rglob("*") if p.is_file()} <= {"current", "pruned", *LOCKS}
    assert cli("begin").code == 0


def test_an_open_run_stays_whole_and_a_replaced_one_goes(project, cli, state):
    cli("begin")
    replaced = Project.find().journal()
    project.append(TESTS, "# the owner's\n")
    cli("begin", "--force")
    original = project.read(TESTS)
    project.write(TESTS, "gutted")
    let_pass(state, 400)
    assert not replaced.exists()
    kept = [path.read_text() for path in state.glob("*/.donegate/objects/*")]
    assert original in kept
    assert original.removesuffix("# the owner's\n") not in kept
    cli("restore")
    assert project.read(TESTS) == original


def test_the_run_under_way_stays_though_an_accepted_one_is_shown(project, agent, state):
    model = agent()
    model.start()
    fix(project)
    model.stop()
    let_pass(state, 400)
    assert len(list(state.glob("*/*.jsonl"))) == 1
    project.edit(TESTS, "2.5", "3")
    assert "frozen_modified" in model.stop().block


def test_begin_prunes_and_passes_over_what_it_cannot_read(project, cli, state):
    cli("begin")
    replaced = Project.find().journal()
    cli("begin", "--force")
    (state / "other").mkdir()
    (state / "other/current").write_text("nonsense")
    then = time.time() - 40 * 24 * 3600
    for path in state.rglob("*"):
        os.utime(path, (then, then))
    assert cli("begin", "--force").code == 0
    assert not replaced.exists()
    assert (state / "other/current").exists()
