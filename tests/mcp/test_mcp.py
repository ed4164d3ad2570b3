"""``donegate mcp`` as a real process, with the official client and real downstream servers."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from support import REPOSITORY, is_running, wait_for

from donegate._gate.hosting import NO_ANSWER, recorded
from donegate.cli import main
from donegate.cli._project import Project
from donegate.config import ConfigError
from donegate.mcp import _settings as settings
from donegate.mcp._gate_tools import gate_tools
from donegate.report._journals import journal_metrics
from donegate.workflows import tdd

FLAKY = """\
import asyncio, os
from mcp.server.mcpserver import MCPServer
server = MCPServer("flaky")
@server.tool()
def pid() -> str: return str(os.getpid())
@server.tool()
def die() -> str: os._exit(1)
@server.tool()
async def hang() -> str: await asyncio.sleep(3600)
@server.tool()
def fail() -> str: raise OSError
server.run()
"""
CONFIG = """\
[[steps]]
name = "plan"
allowed_tools = []
verifiers = [{ type = "Plan", fields = { target = "path" } }]

[[steps]]
name = "work"
verifiers = [{ type = "Frozen", patterns = ["spec"] }]
"""


@pytest.fixture(autouse=True)
def _state(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(tmp_path_factory.mktemp("state")))


def session(workspace, script, *options, mode="auto"):
    async def run():
        arguments = ["-m", "donegate", "mcp", *map(str, options)]
        server = StdioServerParameters(
            command=sys.executable, args=arguments, cwd=workspace.root, env=dict(os.environ)
        )
        async with asyncio.timeout(240), Client(server, mode=mode) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.is_error, result.content[0].text, result.structured_content

            return await script(call)

    return asyncio.run(run())


def test_the_example_drives_a_whole_tdd_run_through_the_proxy():
    example = REPOSITORY / "examples" / "mcp" / "drive_tdd.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=300)
    for said in ("title.lower()", "[tool_not_allowed]", "[workflow_unfinished]", "'a b' != 'a-b'"):
        assert said in done.stdout, done.stderr
    assert done.stdout.endswith("Outcome: accepted\n")


def test_the_plan_is_in_the_schema_and_no_tool_approves():
    tools = gate_tools(tdd("pytest", idle_timeout=60))
    assert set(tools) == {
        *("check", "claim_done", "give_up", "complete_step", "status"),
        *("restore", "restart", "amend_plan", "resume"),
    }
    answer = tools["complete_step"]["parameters"]["properties"]["answer"]
    assert answer["required"] == ["test_file", "test_name", "implementation"]
    assert "type" not in tools["claim_done"]["parameters"]["properties"]["answer"]
    full = gate_tools(tdd("pytest", full=True))["complete_step"]["parameters"]["properties"]
    assert [schema["type"] for schema in full["answer"]["anyOf"]] == ["string", "object"]


def test_no_result_holds_the_figure_that_checks_the_answer(workspace):
    rule = 'verifiers = [{ type = "Reconcile", total = "total", parts = ["bank.json:paid"] }]'
    workspace.write_all({"donegate.toml": rule, "bank.json": '{"paid": "1540.42"}'})

    async def script(call):
        return [await call("claim_done", answer={"total": 10}), await call("status")]

    said = json.dumps(session(workspace, script))
    assert "totals_differ" in said
    assert "1540.42" not in said
    assert "1530.42" not in said


def test_a_server_that_fails_hangs_or_dies_gives_errors_and_the_gate_goes_on(
    workspace, tmp_path_factory
):
    workspace.write_all({"donegate.toml": CONFIG, "spec": "1"})
    flaky = {"command": sys.executable, "args": ["-c", FLAKY], "start_timeout": 200}
    servers = tmp_path_factory.mktemp("host") / "servers.json"
    servers.write_text(json.dumps({"mcpServers": {"a": flaky, "b": flaky | {"timeout": 5}}}))

    async def script(call):
        assert "[tool_not_allowed]" in (await call("a__die"))[1]
        await call("complete_step", answer={"target": "x"})
        assert (await call("a__fail"))[0]
        for tool in ("a__die", "a__pid"):
            failed, text, _ = await call(tool)
            assert failed
            assert "The MCP server 'a' has stopped" in text
        assert "gave no answer in 5 s" in (await call("b__hang"))[1]
        assert (await call("approve"))[0]
        assert (await call("claim_done"))[2]["outcome"] == "accepted"
        return int((await call("b__pid"))[1])

    pid = session(workspace, script, "--servers", servers)
    wait_for(lambda: not is_running(pid))
    errors = journal_metrics([Project(workspace.root).journal()])["errors"]
    assert errors == {"tool_failed": 4, "tool_blocked": 1}


def test_reconnecting_goes_on_with_the_run_and_the_config_that_it_began_with(workspace):
    workspace.write_all({"donegate.toml": CONFIG, "spec": "1"})

    async def first(call):
        failed, _, data = await call("complete_step", answer={})
        assert (failed, data["accepted"]) == (False, False)
        assert (await call("restart", rollback="no"))[0]
        assert (await call("complete_step", target="x"))[0]
        await call("complete_step", answer={"target": "x"})

    async def second(call):
        assert "[frozen_modified]" in (await call("claim_done"))[1]
        assert "Put back: spec" in (await call("restore"))[1]
        amended = (await call("amend_plan", changes={"target": "y"}))[2]
        assert amended["status"]["plan"] == {"target": "y"}
        assert (await call("restart", rollback=True))[2]["status"]["step"] == "plan"

    session(workspace, first, mode="legacy")
    workspace.write_all({"spec": "2", "donegate.toml": "not even = toml"})
    session(workspace, second)
    assert workspace.read("donegate.toml") == CONFIG
    assert Project(workspace.root).resume().outcome == "open"


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ({"command": "no-such-program"}, "No such file"),
        ({"command": sys.executable, "args": ["-c", "pass"]}, "did not start"),
        ({"command": "sleep", "args": ["600"], "start_timeout": 0.2}, "no answer in 0.2 s"),
    ],
)
def test_a_server_that_does_not_start_begins_no_run(workspace, capfd, server, said):
    workspace.write("servers.json", json.dumps({"mcpServers": {"files": server}}))
    options = ["--workspace", workspace.root, "--servers", workspace / "servers.json"]
    assert main(["mcp", "--tdd", "true", *map(str, options)]) == 2
    error = capfd.readouterr().err
    assert "'files'" in error
    assert said in error
    assert Project(workspace.root).current() is None


@pytest.mark.parametrize(
    ("servers", "said"),
    [
        ([], "servers by name"),
        ({"a__b": {"command": "x"}}, "letters and digits"),
        ({"a": {"comand": "x"}}, "Did you mean 'command'"),
        ({"a": {"command": ["x"]}}, "command must"),
        ({"a": {"command": "x", "args": "y"}}, "args"),
        ({"a": {"command": "x", "cwd": "nowhere"}}, "cwd"),
        ({"a": {"command": "x", "timeout": 0}}, "timeout"),
        ({"a": {"type": "http"}}, "stdio"),
    ],
)
def test_a_malformed_server_names_the_culprit(workspace, servers, said):
    workspace.write("servers.json", json.dumps({"mcpServers": servers}))
    with pytest.raises(ConfigError, match=said):
        settings.from_file(workspace / "servers.json", workspace.root)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_servers_file_reads_as_editors_save_it(workspace, encoding):
    text = '{\r\n"mcpServers": {"a": {"command": "café"}}}\r\n'
    workspace.write("servers.json", text.encode(encoding))
    assert settings.from_file(workspace / "servers.json", workspace.root)[0].command == "café"


SLOW = """\
import os, sys
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("slow", instructions="Ask nicely.")
@server.tool()
async def work(context: Context) -> str:
    await context.report_progress(1, 2, "half")
    return " ".join([*sys.argv[1:], os.environ["TOKEN"]])
server.run()
"""


@pytest.mark.parametrize("delay", [0, 5])
def test_a_servers_variables_instructions_and_progress_are_passed_on(workspace, delay):
    arguments = ["-c", f"import time; time.sleep({delay})\n{SLOW}", "${UNSET:-plain}", "$HOME"]
    slow = {"command": "${PROGRAM}", "args": arguments, "env": {"TOKEN": "t-${env:WORD}"}}
    workspace.write("servers.json", json.dumps({"mcpServers": {"slow": slow}}))
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "Changed"\n')
    with pytest.raises(ConfigError, match="slow: the variable PROGRAM is not set"):
        settings.from_file(workspace / "servers.json", workspace.root)
    proxy = StdioServerParameters(
        command=sys.executable,
        args=["-m", "donegate", "mcp", "--servers", "servers.json"],
        cwd=workspace.root,
        env=os.environ | {"PROGRAM": sys.executable, "WORD": "1"},
    )
    heard = []

    async def hear(*progress):
        heard.append(progress)

    async def run():
        async with asyncio.timeout(240), Client(proxy) as client:
            described = (await client.list_tools()).tools[-1].description
            is_greeted_with = "slow__*:\nAsk nicely." in client.instructions
            assert is_greeted_with != ("Ask nicely." in described)
            assert not (delay and is_greeted_with)
            return await client.call_tool("slow__work", {}, progress_callback=hear)

    assert asyncio.run(run()).content[0].text == "plain $HOME t-1"
    assert heard == [(1, 2, "half")]


HELD_UP = """\
import pathlib, time
class HeldUp:
    def begin(self, context):
        while not pathlib.Path("greeted").exists():
            time.sleep(0.02)
        time.sleep(0.5)
        return pathlib.Path("sent").exists()
    def authorize(self, context, tool, arguments):
        assert arguments["to"] != "guessed"
    def verify(self, context):
        assert (context.baseline, context.task) == (False, "Mail Ann.")
        assert [(call.result, call.ok) for call in context.calls] == [
            ({"sent": "ann"}, True), ("Error: nobody", False)
        ]
"""
MAIL = """\
import pathlib
from mcp.server.mcpserver import MCPServer
server = MCPServer("mail")
@server.tool()
def send(to: str) -> str:
    with open("sent", "a") as file:
        file.write(to)
    return '{"sent": "%s"}' % to if to else "Error: nobody"
server.run()
"""


def test_the_greeting_does_not_wait_for_the_baseline_but_every_call_does(workspace):
    mail = {"command": sys.executable, "args": ["-c", MAIL]}
    workspace.write("servers.json", json.dumps({"mcpServers": {"mail": mail}}))
    workspace.write_all(
        {"rules.py": HELD_UP, "donegate.toml": 'verifiers = [{type = "rules:HeldUp"}]'}
    )

    async def script(call):
        workspace.write("greeted", "")
        failed = [(await call("mail__send", to=to))[0] for to in ("ann", "guessed", "")]
        return failed, (await call("claim_done"))[2]["outcome"]

    options = "--servers", "servers.json", "--task", "Mail Ann."
    assert session(workspace, script, *options) == ([0, 1, 0], "accepted")
    assert workspace.read("sent") == "ann"


BANK = """\
import asyncio, pathlib
from mcp.server.mcpserver import MCPServer
server = MCPServer("bank")
@server.tool()
async def pay(to: str) -> str:
    pathlib.Path(to).touch()
    await asyncio.sleep(3600)
server.run()
"""


def test_a_cancelled_call_is_on_record_since_it_may_have_had_its_effect(workspace):
    bank = {"command": sys.executable, "args": ["-c", BANK], "start_timeout": 200}
    workspace.write("servers.json", json.dumps({"mcpServers": {"bank": bank}}))
    workspace.write("donegate.toml", 'verifiers = [{type = "NoOtherWrites", tools = ["bank__*"]}]')

    async def script(call):
        paying = asyncio.create_task(call("bank__pay", to="ann"))
        while not (workspace / "ann").exists():
            await asyncio.sleep(0.02)
        paying.cancel()
        await asyncio.wait([paying])
        return (await call("claim_done"))[1]

    assert "Accepted, but bank__pay got no" in session(
        workspace, script, "--servers", "servers.json"
    )
    [call] = recorded(Project(workspace.root).journal()).calls
    assert (call.tool, call.arguments, call.ok) == ("bank__pay", {"to": "ann"}, False)
    assert call.result == NO_ANSWER
