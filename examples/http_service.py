"""A service that answers "created" may store the record late, or never.

The service runs here, on a free local port. The agent is scripted: it trusts the answer.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener

from donegate import ReadBack, StepContract

tickets = {}


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        ticket = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if ticket["id"] != "lost":
            threading.Timer(0.3, tickets.update, [{ticket["id"]: ticket}]).start()
        self.reply(201, {"status": "created"})

    def do_GET(self):
        name = self.path.removeprefix("/tickets/")
        if name == "unreadable":
            self.reply(503, {})
        else:
            self.reply(200 if name in tickets else 404, tickets.get(name, {}))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/tickets"
client = build_opener(ProxyHandler({}))


def read(inputs):
    """A 404 says that the ticket is absent. Any other failure says nothing about it."""
    with client.open(f"{url}/{inputs['id']}", timeout=5) as response:
        return json.load(response)


contract = StepContract([ReadBack(read, expect="inputs", timeout=2)])

for name in ("late", "lost", "unreadable"):
    ticket = {"id": name, "title": "Printer on fire"}
    gate = contract.begin(inputs=ticket)
    with client.open(url, json.dumps(ticket).encode(), timeout=30) as response:
        print(f"{name}: the service said {json.load(response)}")
    print(gate.claim_done("The ticket is filed.").feedback, end="\n\n")
server.shutdown()
