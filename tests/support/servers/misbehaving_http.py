"""The misbehaving server on loopback, with the faults that only a network has.

    misbehaving_http.py FOLDER PORT

Each NAME with a quirks file in FOLDER is a server of its own: Streamable HTTP at /NAME/mcp and HTTP+SSE at /NAME/sse.
"""

import json
import os
import signal
import socket
import sys
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from misbehaving import LONGEST_LIFE_SECONDS, Server

NO_SESSION = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
NO_BACKEND = {"code": -32000, "message": "Connection closed"}


class RemoteServer(Server):
    def __init__(self, folder, name):
        super().__init__(folder, name)
        self.sessions = {}

    def do_status(self, request, status, body="<html>Sorry</html>", kind="text/html", headers=()):
        request.wire.respond(status, body, kind, headers)

    def do_die_in_resumable_stream(self, request):
        request.wire.write(b"id: 1\nretry: 200\ndata:\n\n")
        os._exit(1)

    def do_end_session_and_fail(self, request):
        self.sessions.clear()
        self.do_status(request, 400, "Logged out")

    def do_lose_backend(self, request):
        self.sessions.clear()
        request.wire.refuse(self.quirks["expiry"], {})

    def do_drop(self, request):
        request.wire.hang_up()

    def do_cut_stream(self, request):
        request.wire.write(b'event: message\ndata: {"jsonrpc": "2.0", "res')
        request.wire.hang_up()

    def do_forget_sessions(self, request):
        self.sessions.clear()
        self.do_echo(request)

    def do_answer_and_hang_up(self, request):
        self.do_echo(request)
        request.wire.hang_up()


class Exchange(BaseHTTPRequestHandler):
    """One HTTP request. Its response is the wire that the server answers on."""

    def setup(self):
        super().setup()
        self.streaming = self.as_json = False
        self.session = None
        self.closed = threading.Event()
        self.lock = threading.Lock()

    def route(self):
        _, name, endpoint, *session = urlsplit(self.path).path.split("/")
        if name not in servers:
            servers.setdefault(name, RemoteServer(sys.argv[1], name))
        return servers[name], endpoint, session[0] if session else self.headers["Mcp-Session-Id"]

    def do_GET(self):
        server, endpoint, _ = self.route()
        if endpoint != "sse":
            self.respond(405)
            return
        server.sessions[session := uuid.uuid4().hex] = self
        self.write(f"event: endpoint\ndata: /{server.name}/messages/{session}\n\n".encode())
        self.closed.wait()
        server.sessions.pop(session, None)

    def do_DELETE(self):
        self.respond(200)

    def do_POST(self):
        server, endpoint, session = self.route()
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.as_json = "json" in server.quirks
        if endpoint == "sse":
            self.respond(405)
        elif endpoint == "mcp" and message.get("method") == "initialize":
            self.session = uuid.uuid4().hex
            server.sessions[self.session] = self
            server.handle(message, self)
        elif (opener := server.sessions.get(session)) is None:
            self.refuse(server.quirks.get("expiry", "404") if session else "400", message)
        elif endpoint == "messages" and message.get("params", {}).get("arguments", {}).get("do") == "status":
            server.handle(message, self)
        elif endpoint == "messages" or "id" not in message:
            self.respond(202)
            server.handle(message, opener)
        else:
            server.handle(message, self)

    def refuse(self, style, message):
        status, body = {
            "404": (404, "Session not found"),
            "400": (400, {"jsonrpc": "2.0", "id": None, "error": NO_SESSION}),
            "400 with id": (400, {"jsonrpc": "2.0", "id": message.get("id"), "error": NO_SESSION}),
            "401": (401, {"error": "Unauthorized: session not found"}),
            "200": (200, {"error": NO_SESSION}),
            "200 no backend": (200, {"jsonrpc": "2.0", "id": message.get("id"), "error": NO_BACKEND}),
            "400 no backend": (400, {"detail": NO_BACKEND["message"]}),
        }[style]
        self.respond(status, json.dumps(body), "application/json")

    def respond(self, status, body="", kind="text/plain", headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def send(self, message):
        self.send_bytes(json.dumps(message).encode())

    def send_bytes(self, line):
        self.write(line if self.as_json else b"event: message\ndata: " + line + b"\n\n")

    def write(self, data):
        with self.lock, suppress(OSError):
            if not self.streaming:
                self.streaming = True
                self.send_response(200)
                self.send_header("Content-Type", "application/json" if self.as_json else "text/event-stream")
                if self.session:
                    self.send_header("Mcp-Session-Id", self.session)
                self.end_headers()
            self.wfile.write(data)

    def hang_up(self):
        self.connection.shutdown(socket.SHUT_RDWR)
        self.closed.set()

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    request_queue_size = 128


servers = {}

if __name__ == "__main__":
    signal.alarm(LONGEST_LIFE_SECONDS)
    Listener(("127.0.0.1", int(sys.argv[2])), Exchange).serve_forever()
