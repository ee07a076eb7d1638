"""Other people's clients, each searching and then calling through the gateway."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.helpers import DEADLINE, hit_ids, node_program, tool

QUERY = "weather forecast for a city"
CITY = {"city": "Tromsø"}


@pytest.fixture
def gateway(home):
    """The entry that a client's config would have, for a gateway with two servers."""
    weather = [
        tool("list_stations", "List the measuring stations.", read_only=True),
        tool("get_forecast", "Get the weather forecast for a city.", {"city": {"type": "string"}}, ["city"], True),
    ]
    mail = [tool("send_email", "Send an email.", {"to": {"type": "string"}})]
    home.configure({"mail": home.replay("mail", mail), "weather": home.replay("weather", weather)})
    home.run("refresh")
    return home.python_entry(*home.main, "serve") | {"env": home.env}


def calls_received(home):
    return [(call["name"], call["arguments"]) for call in home.events("weather", "call")]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_inspector_searches_then_calls(home, gateway, era):
    inspector = node_program("inspector/clients/launcher/build/index.js")
    config = home.folder / "inspector.json"
    config.write_text(json.dumps({"mcpServers": {"toolsift": gateway}}))

    def call(meta_tool, /, **arguments):
        command = [*inspector, "--cli", "--config", config, "--server", "toolsift", "--protocol-era", era]
        command += ["--method", "tools/call", "--tool-name", meta_tool, "--tool-args-json", json.dumps(arguments)]
        env = home.env | {"MCP_INSPECTOR_SECRET_STORE": "memory"}  # or it opens the system's keychain
        done = subprocess.run(
            command, env=env, cwd=home.folder, input="", capture_output=True, encoding="utf-8", timeout=DEADLINE
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["content"][0]["text"]

    best = hit_ids(call("search_tools", query=QUERY))[0]
    assert json.loads(call("call_readonly_tool", name=best, arguments=CITY)) == CITY
    assert calls_received(home) == [("get_forecast", CITY)]


def next_message(request):
    """A model that knows no tool's id: it searches, calls the best hit that it is shown, and repeats the result."""

    def call(meta_tool, /, **arguments):
        function = {"name": meta_tool, "arguments": json.dumps(arguments)}
        return {"tool_calls": [{"id": meta_tool, "type": "function", "function": function}]}

    last = request["messages"][-1]
    if last["role"] == "user":
        return call("search_tools", query=last["content"])
    shown = "".join(part["text"] for part in last["content"])
    if last["tool_call_id"] == "search_tools":
        return call("call_readonly_tool", name=hit_ids(shown)[0], arguments=CITY)
    return {"content": shown}


class ChatCompletions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", **next_message(request)}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if "content" in message else "tool_calls"}
        reply = {"id": "1", "object": "chat.completion", "created": 0, "model": request["model"], "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def model_url():
    with HTTPServer(("127.0.0.1", 0), ChatCompletions) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.mark.anyio
async def test_openai_agents_loop_searches_then_calls(home, gateway, model_url, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")  # or it uploads each run
    # Imported here because it takes seconds, which every run of other tests would pay.
    from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner
    from agents.mcp import MCPServerStdio
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient

    no_proxy = DefaultAsyncHttpxClient(trust_env=False)
    async with (
        AsyncOpenAI(base_url=model_url, api_key="unused", max_retries=0, http_client=no_proxy) as openai,
        MCPServerStdio(gateway, client_session_timeout_seconds=DEADLINE) as toolsift,
    ):
        agent = Agent("forecaster", model=OpenAIChatCompletionsModel("mock", openai), mcp_servers=[toolsift])
        run = await Runner.run(agent, QUERY, run_config=RunConfig(tracing_disabled=True))

    assert json.loads(run.final_output) == CITY
    assert calls_received(home) == [("get_forecast", CITY)]
