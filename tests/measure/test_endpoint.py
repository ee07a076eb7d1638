"""OpenAI's reasoning models take other parameters than every other server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.helpers import tool

from toolsift.measure.endpoint import measure


class ReasoningModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = {"usage": {"prompt_tokens": 9 + 100 * len(request.get("tools", []))}}
        if "max_tokens" in request:
            answer = {"error": {"param": "max_tokens", "message": "Unsupported. Use 'max_completion_tokens' instead."}}
        elif request["max_completion_tokens"] < 200:
            answer = {"error": {"message": "The output limit was reached."}}
        self.server.statuses.append(status := 400 if "error" in answer else 200)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.mark.parametrize("proxy", ["", "socks://127.0.0.1:1"])
def test_a_model_that_refuses_max_tokens_is_measured_and_refuses_only_once(proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy)  # A model on this machine is reached without it.
    with ThreadingHTTPServer(("127.0.0.1", 0), ReasoningModel) as server:
        server.statuses = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        report = measure(f"http://127.0.0.1:{server.server_port}", "m", {"all": [tool("t")]}, {"all": 100}, print)
        server.shutdown()

    assert report["promptTokens"] == {"none": 9, "all": 109} and report["warnings"] == []
    assert server.statuses == [400, 200, 200]
