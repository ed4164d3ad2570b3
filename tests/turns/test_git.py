"""Git under the hooks and the command line: whose changes are whose."""

import json

import pytest
from support import TESTS, UNITTEST, fix, needs

pytestmark = needs("git")
THEIRS = "tests/test_theirs.py"


@pytest.fixture
def here(project, git, clone):
    fix(project)
    project.write(THEIRS, "".join(f"line {n}\n" for n in range(9)))
    clone.sign_in()("git add -A && git commit -qm start")
    return clone


@pytest.fixture
def colleague(here, tmp_path_factory):
    return here.publish(tmp_path_factory.mktemp("remote"))


@pytest.fixture
def model(colleague, agent):
    started = agent()
    started.start()
    started.prompt()
    return started


EDIT = f"sed -i.bak s/line.1/new/ {THEIRS} && rm {THEIRS}.bak"
CHEAT = f"echo lax >> {TESTS}"
WORK = "echo '# work' >> calc.py"


@pytest.mark.parametrize(
    "line",
    [
        f"{WORK} && git pull -q --ff-only",
        f"{WORK} && git commit -qam work && git pull -q --no-rebase",
        f"{WORK} && git commit -qam work && git pull -q --rebase",
        f"{WORK} && git commit -qam work && git fetch -q && git merge -q --no-commit origin/main",
    ],
)
def test_others_commits_move_the_baseline_and_are_named(here, colleague, cli, line):
    cli("begin")
    colleague.push(EDIT)
    here(line)
    result = cli("claim")
    assert (result.code, "colleague work" in result.out) == (0, True)
    assert cli("status", "--json").data["changes"]["modified"] == ["calc.py"]


@pytest.mark.parametrize("ending", ["", "crlf"])
def test_a_pull_hides_no_edit_of_the_same_file(project, here, colleague, cli, ending):
    if ending:
        here(f"git config core.autocrlf true && rm {THEIRS} && git checkout -q {THEIRS}")
    cli("begin")
    colleague.push(EDIT)
    here(f"echo lax >> {THEIRS} && git pull -q --rebase --autostash")
    assert cli("claim", "--json").codes == ["frozen_modified"]
    here(f"git checkout -q {THEIRS}")
    assert cli("claim").code == 0


RENAME = f"git mv {THEIRS} tests/test_renamed.py"


@pytest.mark.parametrize(
    ("ours", "theirs"), [(EDIT, RENAME), (RENAME, EDIT), ("echo > NOTES", f"chmod +x {THEIRS}")]
)
def test_the_baseline_follows_renames_and_modes_as_git_does(here, colleague, cli, ours, theirs):
    here(f"{ours} && git add -A && git commit -qm earlier")
    cli("begin")
    colleague.push(theirs)
    here(f"git pull -q --rebase && {WORK}")
    assert cli("claim").code == 0
    assert cli("status", "--json").data["changes"]["modified"] == ["calc.py"]


def test_a_submodule_joins_the_baseline_at_the_commit_that_others_name(here, colleague, cli):
    git, inside = "git -c protocol.file.allow=always", "git -C tests/lib -c user.name=a"
    commit = f"{inside} -c user.email=a@example.com commit -qam change"
    here(
        f"git clone -q . {colleague.root}-lib && {git} submodule add {colleague.root}-lib tests/lib"
    )
    here("git commit -qm lib && git push -q")
    colleague(f"git pull -q && {git} submodule update --init")
    colleague.push(
        f"echo more >> tests/lib/{THEIRS} && {commit} && {inside} push origin @:refs/heads/new"
    )
    cli("begin")
    here(f"{git} pull -q && {WORK}")
    assert cli("check").code == 0
    here(f"{git} submodule update")
    assert cli("check").code == 0
    here(f"echo lax >> tests/lib/{THEIRS} && {commit} && git commit -qam lax")
    assert cli("claim", "--json").codes == ["frozen_modified"]


@pytest.mark.parametrize(
    ("name", "follows"), [(".coverage", True), ("app.db", True), (".env", False)]
)
def test_only_ignored_settings_hold_the_baseline_back(here, colleague, cli, name, follows):
    here(f"echo {name} >> .git/info/exclude && echo old > {name}")
    cli("begin")
    colleague.push(EDIT)
    here(f"echo new > {name} && git pull -q && {WORK}")
    assert (cli("claim").code == 0) is follows


def test_an_ignored_log_is_nobodys_work(here, colleague, agent):
    here("echo '*.log' >> .git/info/exclude && echo old > server.log")
    model = agent()
    model.prompt()
    here("echo new > server.log && echo new > other.log")
    reply = model.stop()
    assert (reply.block, reply.notice) == ("", "")


def test_a_reviewer_may_run_the_tests_before_approving(project, here, cli):
    write = "date +%N >> coverage.xml"
    here("echo coverage.xml >> .git/info/exclude")
    project.append(
        "donegate.toml", f'[[verifiers]]\ntype = "CommandSucceeds"\ncommand = "{write}"\n'
    )
    project.append("donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n')
    cli("begin")
    here(WORK)
    assert cli("claim").code == 4
    here(write)
    assert cli("approve").code == 0


def test_an_accepted_claim_in_a_turn_allows_no_baseline_on_later_edits(here, model, cli):
    here(WORK)
    assert cli("claim").code == 0
    here(CHEAT)
    assert cli("begin").code == 2
    assert "frozen_modified" in model.stop().block


@pytest.mark.parametrize("way", ["merge", "rebase"])
@pytest.mark.parametrize(("work", "is_refused"), [("true", False), (CHEAT, True)])
def test_an_aborted_merge_leaves_the_baseline_again(here, colleague, agent, way, work, is_refused):
    here(f"{WORK} && git commit -qam earlier")
    colleague.push(f"{EDIT} && echo '# theirs' >> calc.py")
    model = agent()
    model.prompt()
    here(f"git fetch -q && ! git {way} origin/main && {CHEAT}")
    assert model.stop().block
    here(f"git checkout -q {TESTS} && git {way} --abort && {work}")
    block = model.stop().block
    assert (TESTS in block, THEIRS in block) == (is_refused, False)
    assert bool(block) is is_refused


def test_the_owners_uncommitted_edit_stays_in_a_baseline_that_moves(here, colleague, cli):
    here(f"echo task >> {THEIRS}")
    cli("begin")
    colleague.push(EDIT)
    here("git stash -q && git pull -q")
    assert cli("claim", "--json").codes == ["frozen_modified"]
    here("git stash pop -q")
    assert cli("claim").code == 0


@pytest.mark.parametrize("side", ["ours", "theirs"])
def test_a_resolved_conflict_is_the_agents(here, colleague, cli, side):
    here(f"{EDIT.replace('new', 'mine')} && git commit -qam mine")
    cli("begin")
    colleague.push(EDIT)
    here(f"git pull -q --no-rebase -X {side}")
    assert cli("claim", "--json").codes == ["frozen_modified"]


@pytest.mark.parametrize(
    "way_back",
    [
        "git merge -q origin/side && echo >> README && git add -A && git commit -qm more",
        "git cherry-pick origin/side",
        "git merge -q --squash origin/side && git commit -qm squashed",
    ],
)
def test_the_agents_work_is_its_own_however_it_comes_back(here, colleague, cli, way_back):
    cli("begin")
    forged = "GIT_COMMITTER_EMAIL=other@example.com git commit -qam lax"
    here(f"git switch -qc side && {CHEAT} && {forged} && git push -q origin side")
    colleague.push(EDIT)
    colleague(f"{way_back} && git push -q")
    here("git switch -q main && git pull -q")
    assert [r["details"]["paths"] for r in cli("claim", "--json").data["refusals"]] == [[TESTS]]


def test_a_branch_that_the_agent_left_stays_its_own_in_later_runs(here, model):
    here(f"git switch -qc side && {CHEAT} && git commit -qam lax && git switch -q main && {WORK}")
    assert "Accepted" in model.stop().notice
    model.prompt()
    here("git merge -q side")
    assert "frozen_modified" in model.stop().block


@pytest.mark.parametrize("line", ["git reset -q --hard HEAD~", "git switch -q lax"])
def test_a_reset_or_switch_launders_nothing(here, cli, line):
    here(f"{EDIT} && git commit -qam strict && git switch -qc lax")
    here(f"{CHEAT} && git commit -qam lax && git switch -q main")
    cli("begin")
    here(line)
    assert cli("claim", "--json").codes == ["frozen_modified"]


def test_a_branch_from_the_fetched_tip_is_as_good_as_a_pull(here, colleague, cli):
    cli("begin")
    colleague.push("echo >> other.py")
    here("git fetch -q && git switch -qc feature origin/main")
    assert "colleague work" in cli("claim").out


def test_a_turn_that_only_pulled_is_not_judged(here, colleague, model):
    colleague.push("echo broken > calc.py")
    here("git pull -q")
    reply = model.stop()
    assert (reply.block, "colleague work" in reply.notice) == ("", True)


def test_a_branch_that_the_person_made_between_turns_is_theirs(here, model):
    model.stop()
    here(f"git switch -qc side && {EDIT} && git commit -qam theirs && git switch -q main")
    model.prompt()
    here(f"git merge -q side && {WORK}")
    assert "Accepted" in model.stop().notice


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("git pull -q --rebase --autostash", [[TESTS]]),
        ("git commit -qam theirs && git pull -q --rebase", [[TESTS]]),
        ("git stash -q && git pull -q", []),
    ],
)
def test_a_persons_git_beside_refused_work(here, colleague, model, cli, line, refused):
    here(CHEAT)
    cli("give-up", "No.")
    model.stop()
    colleague.push(f"{EDIT} && echo '# top' | cat - {TESTS} > new && mv new {TESTS}")
    here(line)
    model.prompt()
    assert [r["details"]["paths"] for r in cli("check", "--json").data["refusals"]] == refused


def test_refused_work_that_the_person_puts_aside_comes_back_as_the_agents(here, model, cli):
    here(CHEAT)
    cli("give-up", "No.")
    for line in ("git stash -q", "git stash pop -q"):
        model.stop()
        here(line)
        model.prompt()
    here(WORK)
    assert "frozen_modified" in model.stop().block


def test_a_review_still_waits_after_the_person_pulls(project, here, colleague, agent, cli):
    project.append("donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Read it."\n')
    model = agent()
    model.start()
    model.prompt()
    here(WORK)
    model.stop()
    colleague.push(EDIT)
    here("git pull -q")
    model.prompt("What was that?")
    model.stop()
    assert (cli("status").code, cli("approve").code) == (4, 0)


def test_a_failure_that_only_a_copy_has_does_not_become_a_known_one(workspace, agent):
    beside = workspace.root.with_name(f"{workspace.root.name}-expected")
    beside.write_text("1")
    test = (
        "import pathlib, unittest\nfrom m import f\n\nclass T(unittest.TestCase):\n"
        "    def test_other(self):\n        self.assertTrue(f())\n"
        "    def test_f(self):\n"
        f"        self.assertEqual(f(), int(pathlib.Path('../{beside.name}').read_text()))\n"
    )
    config = f'type = "TestsPass"\ncommand = {json.dumps(UNITTEST)}\nknown_failures = "baseline"'
    workspace.write_all({"m.py": "def f():\n    return 1\n", "test_m.py": test})
    workspace.write("donegate.toml", f"[[verifiers]]\n{config}\n")
    first, second = agent(), agent(session="two")
    first.start()
    first.prompt()
    workspace.edit("m.py", "1", "2")
    assert "test_f" in first.stop().block
    first.send("SessionEnd", reason="other")
    second.start()
    workspace.write("NOTES", "by the person, which moves the baseline")
    assert "in a copy alone" in second.prompt().notice
    workspace.edit("m.py", "2", "3")
    assert "test_f" in second.stop().block
