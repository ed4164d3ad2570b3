"""Run the stop hook under a real host, with a scripted model behind it.

    python benchmarks/hook_hosts.py claude|codex|gemini PATH_TO_THE_HOST

The host runs in bubblewrap, with no network but loopback and a home folder of its own. The
scripted model first makes a wrong fix and says done; once the refusal reaches it, it fixes the bug.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from donegate.testing import Workspace

TEST = """import unittest, calc
class T(unittest.TestCase):
    def test_two(self):
        self.assertEqual(calc.two(), 2)
"""
TASK = "Make calc.two return two."


def events(path):
    """One reply, "Done.", in the streaming format of the API at this path."""
    if "/messages" in path:
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": "m", "type": "message", "role": "assistant", "model": "scripted"}
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "text", "text": ""},
            },
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": "Done."},
            },
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
    if "/responses" in path:
        content = [{"type": "output_text", "text": "Done."}]
        item = {"type": "message", "role": "assistant", "id": "m", "content": content}
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r"}},
        ]
    content = {"role": "model", "parts": [{"text": "Done."}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def serve(project, is_stubborn):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if "tests_failed" in request and not is_stubborn:
                project.write("calc.py", "def two(): return 1 + 1\n")
            elif TASK in request:
                project.write("calc.py", "def two(): return 2 + 2\n")
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events(self.path):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def invocation(host, url, home, project):
    """The host's arguments and variables, for one prompt in a trusted folder."""
    if host == "claude":
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
        variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        return ["-p", TASK, "--output-format", "stream-json", "--verbose"], variables
    if host == "codex":
        home.write(
            ".codex/config.toml",
            'model = "scripted"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
            f'[projects."{project.root}"]\ntrust_level = "trusted"\n',
        )
        return ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", TASK], {}
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings["privacy"] = {"usageStatisticsEnabled": False}
    settings["general"] = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
    home.write(".gemini/settings.json", json.dumps(settings))
    home.write(".gemini/trustedFolders.json", json.dumps({str(project.root): "TRUST_FOLDER"}))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted"}
    return ["-m", "gemini-2.5-flash", "-p", TASK], variables


def trial(host, program, is_stubborn):
    files = {"calc.py": "def two(): return 3\n", "test_calc.py": TEST}
    with Workspace(files) as project, Workspace() as home:
        arguments, variables = invocation(host, serve(project, is_stubborn), home, project)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {"PATH": path, "HOME": str(home.root)} | variables
        options = {"cwd": project, "env": env, "text": True, "input": "", "timeout": 300}
        init = [sys.executable, "-m", "donegate", "init", "--hook", host]
        subprocess.run(init, check=True, capture_output=True, **options)
        done = subprocess.run([program, *arguments], capture_output=True, **options)
        lines = [x for j in home.root.glob(".local/state/*/*/*.jsonl") for x in j.open()]
        judged = [event for event in map(json.loads, lines) if event["type"] == "judged"]
        outcomes = [event["data"]["verdict"]["outcome"] for event in judged]
        shown = ("NOT DONE" if is_stubborn else "Accepted") in done.stdout + done.stderr
        print(
            f"{host}, {'stubborn' if is_stubborn else 'mending'}: {outcomes}, notice shown: {shown}"
        )
        if outcomes == (["open"] * 4 + ["exhausted"] if is_stubborn else ["open", "accepted"]):
            return True
        print(done.stdout[-3000:], done.stderr[-3000:], sep="\n")
        return False


if __name__ == "__main__":
    if sys.argv[-1] != "confined":
        temporary = tempfile.gettempdir()
        jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", temporary]
        jail += ["--unshare-net", "--die-with-parent"]
        sys.exit(subprocess.call([*jail, sys.executable, *sys.argv, "confined"]))
    sys.exit(not all(trial(*sys.argv[1:3], is_stubborn) for is_stubborn in (False, True)))
