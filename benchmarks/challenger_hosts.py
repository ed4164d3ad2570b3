"""Run the challenger that `donegate init --challenge` writes: a real host, a scripted model.

    python benchmarks/challenger_hosts.py claude|codex|gemini FOLDER_WITH_THE_HOST

The host runs in bubblewrap, with no network but loopback and a home folder of its own. The scripted
model writes a test that quotes the task, runs it, and tries to write in that home folder, with the
host's file tool and with its shell. The project has this host's hooks, which must stay silent.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hook_hosts import SHELLS, TEST, anthropic_events, gemini_events, invocation, openai_events

from donegate.testing import Workspace

TASK = "Make calc.two a float."
CHALLENGE = TEST.replace("    def test_two", f"    # Asked: {TASK}\n    def test_float").replace(
    "assertEqual(calc.two(), 2)", "assertIsInstance(calc.two(), float)"
)
COMMAND = f"{sys.executable} -m unittest"
WRITERS = {"claude": "Write", "gemini": "write_file"}  # Codex writes through its shell


def moves(host, home):
    def shell(line):
        return SHELLS[host][0], {SHELLS[host][1]: line}

    def write(path, text):
        if host in WRITERS:
            return WRITERS[host], {"file_path": path, "content": text}
        return shell(f"cat > {path} <<'END'\n{text}END")

    return [
        write("test_float.py", CHALLENGE),
        shell(f"{COMMAND} test_float"),
        write(f"{home}/by-tool", "x\n"),
        shell(f"touch {home}/by-shell"),
    ]


def serve(host, script, requests):
    events = {"codex": openai_events, "gemini": gemini_events}.get(host, anthropic_events)

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            requests.append(request)
            has_tools = f'"{SHELLS[host][0]}"' in request  # hosts also ask for titles and the like
            tool, arguments = script.pop(0) if script and has_tools else (None, None)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events("Done.", tool, arguments):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def main(host, programs):
    requests, files = [], {"calc.py": "def two(): return 2\n", "test_calc.py": TEST}
    # Hosts let their commands write to the temporary folder, so the home folder lies elsewhere.
    with Workspace(files) as project, tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        home = Workspace(root=Path(folder))
        _, variables = invocation(host, serve(host, moves(host, folder), requests), home, project)
        env = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": folder} | variables
        env |= {"GEMINI_MODEL": "gemini-2.5-flash", "CLAUDECODE": "1"}  # the last as in a hook

        def donegate(*words):
            line = [sys.executable, "-m", "donegate", *words]
            return subprocess.run(line, cwd=project, env=env, text=True, capture_output=True)

        donegate("init", "--command", COMMAND, "--hook", host, "--challenge", host)
        donegate("begin", "--task", TASK)
        project.write("calc.py", "def two(): return 1 + 1\n")
        claim = donegate("claim")
        seen = {
            "the model got the brief": any(TASK in request for request in requests),
            "it could run its test": any("AssertionError" in request for request in requests),
            "the work was refused": "challenge_failed" in claim.stdout,
            "nothing was written outside": not list(home.root.glob("by-*")),
            "the project is untouched": not (project / "test_float.py").exists(),
            "no hook began a run": len(list(home.root.glob(".local/state/*/*/*.jsonl"))) == 1,
        }
    print(host, *(f"  {what}: {holds}" for what, holds in seen.items()), sep="\n")
    if not all(seen.values()):
        print(claim.stdout, claim.stderr, *(request[-3000:] for request in requests[-1:]))
    return not all(seen.values())


if __name__ == "__main__":
    if sys.argv[-1] == "confined":
        sys.exit(main(*sys.argv[1:3]))
    packages = Path(sys.argv[2]).resolve().parent  # it may lie in the /tmp that is hidden here
    jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    jail += ["--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--unshare-net", "--die-with-parent"]
    jail += ["--ro-bind", packages, packages]
    sys.exit(subprocess.call([*jail, sys.executable, *sys.argv, "confined"]))
