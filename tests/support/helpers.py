"""A user's machine in a temporary folder, and the real programs to run in it."""

import json
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import cycle
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

ROOT = Path(__file__).parents[2]
SERVERS = ROOT / "tests" / "support" / "servers"
SHARED = ROOT.parent / "shared" / "data"
NODE = ROOT / "tests" / "node"
TOOLSIFT = [sys.executable, "-m", "toolsift"]
DEADLINE = 60
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""For clients of plain HTTP, each of which would otherwise load the system's."""
# Variables that would lead toolsift out of a temporary home, to this machine's own files.
ELSEWHERE = ("TOOLSIFT_", "XDG_", "CLAUDE_", "CODEX_", "COPILOT_", "CLINE_", "GEMINI_", "OPENCODE_")
ELSEWHERE += ("APPDATA", "LOCALAPPDATA")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of a thousand processes would compile toolsift again
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}},
}


def require(available, what):
    """Skip where something is missing, except in CI, which must run everything."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(path):
    require((SHARED / path).exists(), "the data in ../shared")
    return SHARED / path


def node_program(path):
    script = NODE / "node_modules" / "@modelcontextprotocol" / path
    require(shutil.which("node") and script.exists(), "Node and the packages in tests/node")
    return [shutil.which("node"), str(script)]


def tool(name, description="", properties=None, required=(), read_only=None, **more):
    schema = {"type": "object", "properties": properties or {}, "required": list(required)}
    hints = {} if read_only is None else {"annotations": {"readOnlyHint": read_only}}
    return {"name": name, "description": description, "inputSchema": schema, **hints, **more}


def text(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def hit_ids(answer):
    """The ids in a search answer: each hit starts a line with one."""
    starts = (line.split("(")[0] for line in answer.splitlines() if "(" in line)
    return [start for start in starts if "." in start and " " not in start]


async def ask(client, meta_tool, /, **arguments):
    """The text of a call that must succeed."""
    result = await client.call_tool(meta_tool, arguments)
    assert not result.is_error, text(result)
    return text(result)


async def refusal(client, meta_tool, /, **arguments):
    """The text of a call that must fail."""
    result = await client.call_tool(meta_tool, arguments)
    assert result.is_error, text(result)
    assert "Traceback" not in text(result)
    return text(result)


async def eventually(check):
    """Wait for something that happens in another process and sends no signal. `check` may be async."""
    with anyio.fail_after(DEADLINE):
        while True:
            outcome = check()
            if outcome := await outcome if hasattr(outcome, "__await__") else outcome:
                return outcome
            await anyio.sleep(0.05)


@contextmanager
def ungrouped():
    """Raise a failure as itself, not inside the exception groups that the SDK's client wraps it in."""
    try:
        yield
    except ExceptionGroup as group:
        error = group
        while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from None


@asynccontextmanager
async def http_client(url, token=None, verify=NO_CERTIFICATES, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with ungrouped():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=DEADLINE, verify=verify) as http,
            Client(streamable_http_client(url, http_client=http), cache=None, **options) as client,
        ):
            yield client


def post(url, body=HELLO, token=None, http=httpx2, **headers):
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    accepted = {"accept": "application/json, text/event-stream"}
    own = {"verify": NO_CERTIFICATES} if http is httpx2 else {}
    return http.post(url, json=body, headers=accepted | headers, timeout=DEADLINE, **own)


def request(url, token, name, arguments=None, http=httpx2, **params):
    """One stateless tool call, from a client that can be asked questions."""
    about = {"protocolVersion": "2026-07-28", "clientCapabilities": {"elicitation": {}}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in about.items()}
    params = {"name": name, "arguments": arguments or {}, "_meta": meta, **params}
    headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name}
    return post(url, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, token, http, **headers)


def own_ports():
    """Below the range that the system hands out, and apart for each worker, so none is taken before it is used."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(16_000 + worker % 32, 32_000, 32))
    random.SystemRandom().shuffle(ports)  # Another run on this machine may have the same ones.
    return cycle(ports)


OWN_PORTS = own_ports()


def free_port():
    for _ in range(100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(OWN_PORTS)))
            return port
    raise AssertionError("no port is free")


@contextmanager
def listening(command, port, **options):
    """Run a program until the block ends, entering once it accepts connections."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(command, **options) as process:
        try:
            deadline = time.monotonic() + DEADLINE
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None and time.monotonic() < deadline, f"{command} did not start"
                time.sleep(0.02)
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            finally:
                process.kill()


class Home:
    uses_daemon = False
    """Each daemon is a cold start, so only its own tests use one, unless pytest is given --daemon."""
    warm_start = None
    """A quicker way to start Python: see warm.py. A test that watches the process sets it to None."""

    def __init__(self, folder, store=None):
        self.store = store
        self.main = TOOLSIFT[1:]
        """The arguments with which Python runs toolsift."""
        self.gateways = {}
        self.folder = folder
        self.config = folder / "toolsift" / "config.json"
        self.config.parent.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ELSEWHERE)}
        self.env |= {
            "HOME": str(folder),
            "USERPROFILE": str(folder),
            "TOOLSIFT_HOME": str(self.config.parent),
            "TOOLSIFT_SYSTEM_CONFIG": str(folder / "etc"),
            "TOOLSIFT_DAEMON": str(int(self.uses_daemon)),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            # Unless a test asks for the model, there is none and no way to get it.
            "HF_HUB_CACHE": str(folder / "hub"),
            "HF_HUB_OFFLINE": "1",
            # Nothing here is on the internet, and each HTTP client would spend 40 ms on the system's certificates.
            "SSL_CERT_DIR": str(folder),
        }
        self.env.pop("SSL_CERT_FILE", None)

    @property
    def python(self):
        """The quickest command that does what `python` does with this home's variables."""

        def read_by_python(variables):
            return {
                k: v
                for k, v in variables.items()
                if k.startswith(("PYTHON", "LC_", "LANG", "TZ")) and "KEYRING" not in k
            }

        is_same = read_by_python(self.env) == read_by_python(os.environ)
        return self.warm_start if self.warm_start and is_same else [sys.executable]

    @property
    def toolsift(self):
        return [*self.python, *self.main]

    def python_entry(self, *arguments):
        """The config entry of a Python program that imports the MCP SDK."""
        command, *args = [*self.python, *map(str, arguments)]
        return {"command": command, "args": args}

    def demo_servers(self):
        from toolsift.demo.tour import example_config

        servers = example_config(self.folder)["mcpServers"]
        return {name: entry | self.python_entry(*entry["args"]) for name, entry in servers.items()}

    def configure(self, servers, **settings):
        store = {"store": self.store} if self.store else {}
        self.config.write_text(json.dumps({"mcpServers": servers, **store, **settings}, indent=2))

    def token(self, name, *options):
        return self.run("token", "create", name, *options).stdout.strip()

    def replay(self, name, tools, **catalog):
        """The config entry of a server that lists `tools`. Calling this again changes what it lists next time."""
        file = self.folder / f"{name}.catalog.json"
        file.write_text(json.dumps({"tools": tools, **catalog}))
        journal = self.folder / f"{name}.journal"
        return {"command": sys.executable, "args": ["-S", str(SERVERS / "replay.py"), str(file), str(journal)]}

    def chatty(self, name, era="legacy"):
        """The config entry of a server that asks questions, reports progress, and has prompts and resources."""
        journal = self.folder / f"{name}.journal"
        return {"command": sys.executable, "args": ["-S", str(SERVERS / "chatty.py"), era, str(journal), name]}

    def events(self, name, kind):
        journal = self.folder / f"{name}.journal"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def run(self, *arguments, code=0, cwd=None, stdin=""):
        done = subprocess.run(
            [*self.toolsift, *map(str, arguments)],
            env=self.env,
            cwd=cwd or self.folder,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    @property
    def log(self):
        """What gateways wrote to stderr."""
        return (self.folder / "gateway.log").read_text()

    @contextmanager
    def serving_http(self, *arguments):
        """`toolsift serve --http`, for as long as the block runs. Gives the URL of its MCP route."""
        port = free_port()
        with (self.folder / "gateway.log").open("a") as log:
            command = [*self.toolsift, "serve", "--http", str(port), "--drain", "4", *arguments]
            with listening(command, port, env=self.env, cwd=self.folder, stderr=log) as process:
                self.gateways[url := f"http://127.0.0.1:{port}/mcp"] = process
                yield url
                killed = process.returncode == -9 or os.name == "nt"  # by the test; and Windows has no gentler way
        assert (killed or process.returncode == 0) and "Traceback" not in self.log, self.log

    @asynccontextmanager
    async def client(self, *arguments, **options):
        """The SDK's client, talking to `toolsift serve` in a subprocess."""
        command, *args = [*self.toolsift, "serve", *map(str, arguments)]
        server = StdioServerParameters(command=command, args=args, env=self.env, cwd=self.folder)
        with (self.folder / "gateway.log").open("a") as log, ungrouped():
            async with Client(stdio_client(server, errlog=log), cache=None, **options) as client:
                yield client
        assert "Traceback" not in self.log, self.log
