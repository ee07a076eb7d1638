"""An HTTP server on loopback, in the test's own process, that records what it is sent and answers as it is told."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(received := Received(self.command, self.path, self.headers, body))
        answer = self.server.routes.get(self.path.partition("?")[0], {"ok": True})
        if (answer := answer(received) if callable(answer) else answer) is None:
            return
        status, headers, data = answer if isinstance(answer, tuple) else (200, {}, answer)
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass


class ApiServer(ThreadingHTTPServer):
    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = context.wrap_socket(self.socket, server_side=True) if context else self.socket
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.server_port}"
        self.received = []
        self.routes = {}
        """By path: JSON, (status, headers, body), None to hang up, or a function of the request that gives one."""

    def at(self, path):
        return [request for request in self.received if request.target.partition("?")[0] == path]

    def handle_error(self, *_):
        """A client may hang up."""


@contextmanager
def api_server(context=None):
    with ApiServer(context) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
