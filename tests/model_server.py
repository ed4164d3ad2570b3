"""A scripted HTTP server that stands in for a model's."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """``answer(path, body)`` gives a status, a body and perhaps headers.

    Yields the URL and the requests seen.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            seen.append({"path": self.path, "body": body, "key": self.headers["Authorization"]})
            status, data, *headers = answer(self.path, body)
            if status:
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write((data if isinstance(data, str) else json.dumps(data)).encode())

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def chat(text="hi", prompt=7, reason="stop", **message):
    """One reply in the shapes of both APIs."""
    message = {"role": "assistant", "content": text, **message}
    return 200, {
        "message": message,
        "done_reason": reason,
        "prompt_eval_count": prompt,
        "eval_count": 3,
        "choices": [{"message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": 3},
    }
