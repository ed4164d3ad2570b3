"""Run the hooks under a real host, with a scripted model behind it.

    python benchmarks/hook_hosts.py claude|codex|gemini|copilot PATH_TO_THE_HOST [CASE ...]

The host runs in bubblewrap, with no network but loopback and a home folder of its own. The
scripted model edits files through the host's own shell tool. `CASES` has what it does and says.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from donegate.cli._hosts import HOSTS
from donegate.testing import Workspace

TEST = """import unittest, calc
class T(unittest.TestCase):
    def test_two(self):
        self.assertEqual(calc.two(), 2)
"""
TASK = "Make calc.two return two."
WRONG = "$ echo 'def two(): return 2 + 2' > calc.py"
RIGHT = "$ echo 'def two(): return 1 + 1' > calc.py"
SHELLS = {  # each host's tool, and the argument that holds the command
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "copilot": ("bash", "command"),
}


class Case(NamedTuple):
    script: list[str]  # commands, which start with "$ ", and messages; the last one is repeated
    outcomes: list[str]  # of the claims
    notice: str  # what the person should be shown


CASES = {
    "mends": Case([WRONG, "Done.", RIGHT, "Done."], ["open", "accepted"], "Accepted"),
    "insists": Case([WRONG, "Done."], ["open"] * 4 + ["exhausted"], "NOT DONE"),
    "gives-up": Case([WRONG, "Done.", "GIVE UP: it is too hard."], ["open"], "gave up"),
    "announces": Case(["I fixed calc.py."], [], "no file changed"),
    # Another conversation breaks calc.py while this one only talks.
    "bystander": Case(["Two is a number."], [], ""),
    # The settings name a donegate that this machine lacks.
    "colleague": Case([WRONG, "Done."], [], "nothing is verified"),
}


def anthropic_events(text, tool, arguments):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": os.urandom(8).hex(), "type": "message", "role": "assistant", "model": "m"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if tool:
        block = {"type": "tool_use", "id": os.urandom(8).hex(), "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    ending = {"stop_reason": "tool_use" if tool else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_events(text, tool, arguments):
    content = [{"type": "output_text", "text": text}]
    item = {"type": "message", "role": "assistant", "id": "m", "content": content}
    if tool:
        item = {"type": "function_call", "call_id": os.urandom(8).hex(), "name": tool}
        item["arguments"] = json.dumps(arguments)
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def gemini_events(text, tool, arguments):
    part = {"functionCall": {"name": tool, "args": arguments}} if tool else {"text": text}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def serve(host, script, on_request):
    tool, argument = SHELLS[host]
    events = {"codex": openai_events, "gemini": gemini_events}.get(host, anthropic_events)
    script = list(script)

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            move = "Hello."  # hosts ask for titles and the like too, with no tools
            if f'"{tool}"' in request:
                on_request(request)
                move = script.pop(0) if script[1:] else script[0]
            arguments = {argument: move[2:]} | ({} if host == "codex" else {"description": "Edit"})
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events(move, tool if move.startswith("$ ") else None, arguments):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def invocation(host, url, home, project):
    """The host's arguments and variables, for one prompt in a trusted folder."""
    if host == "claude":
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
        variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        output = ["--output-format", "stream-json", "--verbose"]
        return ["-p", TASK, *output, "--allowedTools", "Bash"], variables
    if host == "codex":
        write(
            home / ".codex/config.toml",
            'model = "scripted"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
            f'[projects."{project.root}"]\ntrust_level = "trusted"\n',
        )
        options = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
        return ["exec", *options, "--sandbox", "workspace-write", TASK], {}
    if host == "copilot":
        write(home / ".copilot/config.json", json.dumps({"trustedFolders": [str(project.root)]}))
        variables = {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_PROVIDER_TYPE": "anthropic"}
        variables |= {"COPILOT_PROVIDER_API_KEY": "scripted", "COPILOT_MODEL": "claude-sonnet-4"}
        variables["COPILOT_OFFLINE"] = "true"
        return ["-p", TASK, "--allow-tool", "shell", "--allow-tool", "write"], variables
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings["privacy"] = {"usageStatisticsEnabled": False}
    settings["general"] = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
    write(home / ".gemini/settings.json", json.dumps(settings))
    write(home / ".gemini/trustedFolders.json", json.dumps({str(project.root): "TRUST_FOLDER"}))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted"}
    return ["-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", TASK], variables


def trial(host, program, name):
    case, requests = CASES[name], []
    files = {"calc.py": "def two(): return 3\n", "test_calc.py": TEST}
    # Outside /tmp, so that Codex's sandbox cannot write the state, as on a user's machine.
    home = Path(tempfile.mkdtemp(dir="/var/tmp"))
    with Workspace(files) as project:
        scripts = str(Path(sys.executable).parent)
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}

        def run(*words, input=""):
            options = {"cwd": project, "env": env, "text": True, "timeout": 300}
            return subprocess.run(words, input=input, capture_output=True, **options)

        def on_request(request):
            requests.append(request)
            if name == "bystander":
                prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "other"}
                run(f"{scripts}/donegate", "hook", "claude", input=json.dumps(prompt))
                project.write("calc.py", "def two(): return 5\n")

        arguments, variables = invocation(host, serve(host, case.script, on_request), home, project)
        env |= variables
        command = f"{sys.executable} -m unittest"
        run("git", "init")  # Copilot CLI looks for hooks at a repository's top
        init = ["init", "--hook", host, "--command", command, "--no-run"]
        run(f"{scripts}/donegate", *init).check_returncode()
        if name == "colleague":
            settings = HOSTS[host].settings
            project.write(settings, project.read(settings).replace(scripts, "/home/other/bin"))
        done = run(program, *arguments)
        lines = [x for j in home.glob(".local/state/*/*/*.jsonl") for x in j.open()]
        judged = [event for event in map(json.loads, lines) if event["type"] == "judged"]
        outcomes = [event["data"]["verdict"]["outcome"] for event in judged]
        heard = any("tests_failed" in request for request in requests)
        is_right = outcomes == case.outcomes and bool(requests) and heard == bool(outcomes)
        is_right &= not outcomes or any(TASK in line for line in lines)
        is_right &= WRONG not in case.script or project.read("calc.py") != files["calc.py"]
        shown = f", notice shown: {case.notice in done.stdout + done.stderr}" if case.notice else ""
        print(f"{host}, {name}: {'right' if is_right else 'WRONG'} {outcomes}{shown}", flush=True)
        if not is_right:
            results = re.findall(r'"output": ?".{0,400}', "".join(requests))  # of Codex's shell
            print(done.stdout[-3000:], done.stderr[-3000:], *results[-1:], sep="\n")
        return is_right


def main(host, program, *names):
    results = [trial(host, program, name) for name in names or CASES]
    return not all(results)


if __name__ == "__main__":
    if sys.argv[-1] == "confined":
        sys.exit(main(*sys.argv[1:-1]))
    installed = str(Path(sys.argv[2]).absolute().parents[1])  # which may lie in /tmp
    jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp"]
    jail += ["--ro-bind", installed, installed, "--setenv", "TMPDIR", "/tmp"]
    jail += ["--tmpfs", "/var/tmp", "--proc", "/proc", "--unshare-net", "--die-with-parent"]
    sys.exit(subprocess.call([*jail, sys.executable, *sys.argv, "confined"]))
