"""An HTTP server in the place of a model. It holds each of the model's turns open until the test decides on it."""

import json
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

from support.real_clients.apis import APIS


@dataclass
class Turn:
    api: object
    request: dict
    answer: Future = field(default_factory=Future)
    """A `Call`, or None to end the conversation."""


class StandIn(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.turns = SimpleQueue()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for api in APIS if self.path.partition("?")[0].endswith(api.path)), None)
        if not api:  # Clients also ask for counts of tokens, and make do with their own estimate.
            self.send_error(404)
            return
        call = None
        if api.tools(request):  # A request without tools is the client's own business, such as a title for the chat.
            self.server.turns.put(turn := Turn(api, request))
            call = turn.answer.result()
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in api.events(call):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
