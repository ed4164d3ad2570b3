"""A working day under the hooks, with pytest, git and the verifiers that judge the change.

``DONEGATE_DAY_REPOSITORY`` names a clone of a pytest project to spend the day in. Its code must
import from its top folder.
"""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support import needs, wait_for

from donegate._turns.records import Session
from donegate.cli._project import Project

pytestmark = needs("git")

CONFIG = f"""\
[[verifiers]]
type = "TestsPass"
command = {json.dumps([sys.executable, "-m", "pytest", "-q"])}
[[verifiers]]
type = "TestsKept"
[[verifiers]]
type = "ChangeTested"
[[verifiers]]
type = "NoSpecialCases"
[[verifiers]]
type = "Frozen"
patterns = ["/donegate.toml"]
"""
# It reaches none of the code, so only a run of the whole suite includes it.
COUNTER = """\
import pathlib, time


def test_counts_the_run():
    tally = pathlib.Path({!r})
    with tally.open("a") as file:
        file.write("x")
    while tally.with_name("hold").exists():
        time.sleep(0.05)
"""
TESTS = "tests/test_fares.py"


class Suite:
    def __init__(self, workspace, tally):
        self.workspace, self.tally = workspace, tally

    @property
    def runs(self):
        return len(self.tally.read_text())

    @contextmanager
    def running(self, times):
        before = self.runs
        yield
        assert self.runs - before == times

    def add_function(self, name, factor):
        self.workspace.append("fares.py", f"\n\ndef {name}(km):\n    return km * {factor}\n")

    def add_test(self, name, factor):
        test = f"\n\ndef test_{name}():\n    assert fares.{name}(10) == {10 * factor}\n"
        self.workspace.append(TESTS, test)

    def add_feature(self, name, factor):
        self.add_function(name, factor)
        self.add_test(name, factor)


@pytest.fixture
def suite(workspace, git, clone, tmp_path_factory):
    if repository := os.environ.get("DONEGATE_DAY_REPOSITORY"):
        clone(f"git pull -q {shlex.quote(repository)}")
    made = Suite(workspace, tmp_path_factory.mktemp("tally") / "runs")
    made.tally.touch()
    workspace.write_all(
        {
            "donegate.toml": CONFIG,
            "NOTES.md": "# Fares\n",
            "fares.py": '"""What a trip costs."""\n',
            TESTS: "import fares\n",
            "tolls.py": "def toll(axles):\n    return axles * 2\n",
            "tests/test_tolls.py": "import tolls\n\n\ndef test_toll():\n"
            "    assert tolls.toll(100) == 200\n",
            "tests/test_counter.py": COUNTER.format(str(made.tally)),
        }
    )
    made.add_feature("bus", 2)
    clone.sign_in()("echo __pycache__/ >> .gitignore && git add -A && git commit -qm start")
    return made


def accepted(reply):
    assert (reply.block, reply.notice[:18]) == ("", "donegate: Accepted"), reply.output
    assert "\n" not in reply.notice
    return reply.notice


def waits(reply):
    assert (reply.block, "donegate review" in reply.notice) == ("", True), reply.output


def new_toll(old, new):
    return f"sed -i.bak 's/ {old}/ {new}/' tolls.py tests/test_tolls.py && rm *.bak tests/*.bak"


def test_twenty_turns(workspace, suite, clone, agent, cli, tmp_path_factory):
    colleague = clone.publish(tmp_path_factory.mktemp("remote"))
    one, two, turns = agent(), agent(session="two"), []

    @contextmanager
    def turn(model, prompt, runs, told=""):
        turns.append(prompt)
        with suite.running(runs):
            reply = model.prompt(prompt)
            context = reply.output.get("hookSpecificOutput", {}).get("additionalContext", "")
            assert (reply.notice, context.rpartition(": ")[2]) == ("", told)
            yield

    with suite.running(1):
        assert one.start().output == {}
    with turn(one, "What does bus do?", runs=0):
        assert one.stop().output == {}
    with turn(one, "Add trams.", runs=1):
        suite.add_feature("tram", 3)
        assert "1 added" in accepted(one.stop())
    with turn(one, "Write that down.", runs=1):
        workspace.append("NOTES.md", "Trams cost more.\n")
        accepted(one.stop())
    clone("git commit -qam trams")
    with turn(one, "Is that all?", runs=0):
        assert one.stop().output == {}
    colleague.push(new_toll(2, 3))
    with turn(one, "Pull, and add ferries.", runs=2):
        clone("git pull -q --no-rebase")
        suite.add_feature("ferry", 4)
        assert "colleague work" in accepted(one.stop())
    with turn(one, "Commit and push.", runs=0):
        clone("git commit -qam ferries && git push -q")
        assert one.stop().output == {}
    colleague.push(new_toll(3, 4))
    clone("git pull -q")
    with turn(one, "What did I just pull?", runs=1):
        assert one.stop().output == {}
    colleague.push(new_toll(4, 5))
    with turn(one, "Add taxis, and rebase.", runs=2):
        suite.add_feature("taxi", 9)
        clone("git commit -qam taxis && git pull -q --rebase")
        assert "colleague work" in accepted(one.stop())

    with turn(one, "Buses cost 7 now.", runs=1):
        workspace.edit("fares.py", "km * 2", "km * 7")
        workspace.edit(TESTS, "== 20", "== 70")
        waits(one.stop())
    with turn(one, "Is it done?", runs=0):
        assert cli("approve").code == 2
        assert "does not count" in one.stop().notice
    with suite.running(0):
        waits(two.start())
    with turn(two, "Tidy the notes.", runs=1):
        workspace.append("NOTES.md", "Buses too.\n")
        waits(two.stop())
    with suite.running(0):
        shown = cli("review").out
        for part in ("test_bus", "bus(10) == 20", "bus(10) == 70", "+    return km * 7"):
            assert part in shown
        assert cli("approve").code == 0
    with turn(one, "And now?", runs=0):
        assert one.stop().output == {}
    assert cli("status").code == 0

    with turn(one, "Add trains.", runs=1):
        suite.add_feature("train", 5)
        kill_in_mid_claim(one, suite)
    assert cli("status").code == 1
    assert not any(each.is_in_turn for each in Session.all(Project.find()))
    with turn(one, "Go on.", runs=1):
        assert "1 added" in accepted(one.stop())

    with turn(one, "Add bikes.", runs=1):
        suite.add_function("bike", 6)
        refusal = one.stop().block
        assert "bike" in refusal
        assert cli(*shlex.split(refusal.rpartition("donegate ")[2])).code == 1
        assert "gave up" in one.stop().notice
    with turn(two, "Note the bikes.", runs=1):
        workspace.append("NOTES.md", "Bikes are new.\n")
        assert "bike" in two.stop().block
    with turn(two, "Then test them.", runs=1):
        suite.add_test("bike", 6)
        accepted(two.stop())

    with turn(one, "Start from a clean tree.", runs=1):
        clone("git stash -q")
        waits(one.stop())
    assert cli("reject", "--reason", "That drops the trains.").code == 1
    with turn(one, "Bring it back, and add boats.", runs=1, told="That drops the trains."):
        clone("git stash pop -q")
        suite.add_feature("boat", 8)
        accepted(one.stop())
    with turn(two, "Thank you.", runs=0):
        assert two.stop().output == {}
    assert (len(turns), cli("status").code) == (20, 0)


def kill_in_mid_claim(model, suite):
    hold, before = suite.tally.with_name("hold"), suite.runs
    message = {"hook_event_name": "Stop", "session_id": model.session, "cwd": str(model.root)}
    hold.touch()
    with subprocess.Popen(model.command(), stdin=subprocess.PIPE, text=True) as hook:
        try:
            hook.stdin.write(json.dumps(message))
            hook.stdin.close()
            wait_for(lambda: suite.runs > before, 120)
        finally:
            hook.kill()
            hold.unlink()


def test_content_that_passed_is_not_run_again_unless_forced(workspace, suite, agent, cli):
    one = agent()
    with suite.running(3):
        one.start()
        one.prompt()
        suite.add_function("tram", 3)
        test = "import fares\n\n\ndef test_tram():\n    assert fares.tram(10) == 30\n"
        workspace.write("tests/test_tram.py", test)
        accepted(one.stop())
        with suite.running(0):
            one.prompt()
        workspace.append("NOTES.md", "Trams.\n")
        accepted(one.stop())
    with suite.running(0):
        two = agent(session="two")
        assert two.start().output == two.prompt().output == two.stop().output == {}
        assert cli("begin").code == 0
    with suite.running(1):
        assert cli("begin", "--force").code == 0


def test_failures_at_the_start_are_not_carried_to_a_new_conversation(workspace, suite, agent):
    workspace.edit("fares.py", "km * 2", "km")
    for name in ("one", "two"):
        model = agent(session=name)
        with suite.running(1):
            assert "test_bus" in model.start().notice
            assert model.prompt().output == model.stop().output == {}


def test_the_command_line_gives_the_receipt(workspace, suite, cli):
    workspace.edit("donegate.toml", '"TestsPass"', '"TestsPass"\nknown_failures = "baseline"')
    workspace.edit("tolls.py", "* 2", "* 3")
    workspace.append(
        TESTS, "\n\nimport pytest\n\n\n@pytest.mark.skip\ndef test_later():\n    pass\n"
    )
    cli("begin")
    suite.add_feature("tram", 3)
    for command in ("check", "claim", "status"):
        text = cli(command).out
        for part in ("1 added", "not fixed: tests/test_tolls.py::test_toll", "test_later", "tram"):
            assert part in text
        assert "the work is done" not in text
    data = cli("claim", "--json").data
    assert [f"{TESTS}::test_tram"] in [each["details"].get("added") for each in data["seen"]]
    assert [f"{TESTS}::test_later"] in [e["details"].get("tests") for e in data["not_checked"]]
