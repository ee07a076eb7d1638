"""No process outlives its use, however the server or the gateway ends."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from mcp import Client
from support.helpers import TOOLSIFT, ask, eventually, free_port, listening, refusal
from support.servers.misbehaving_control import is_alive, runs, stdio_server, survivors

pytestmark = pytest.mark.anyio

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def behind_a_launcher(server):
    """As under npx: the process that toolsift starts is not the server."""
    return {"command": "sh", "args": ["-c", '"$@"; true', "sh", server["command"], *server["args"]]}


@contextmanager
def piped_gateway(home):
    with (
        (home.folder / "gateway.log").open("w") as log,
        subprocess.Popen(
            [*TOOLSIFT, "serve"],
            env=home.env,
            cwd=home.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
        ) as gateway,
    ):
        try:
            yield gateway
        finally:
            gateway.kill()


def send(gateway, **message):
    gateway.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


async def all_end(processes):
    try:
        await eventually(lambda: not any(is_alive(process.pid) for process in processes))
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM", "SIGINT", "SIGKILL"])
async def test_no_process_outlives_the_gateway(home, ending):
    if ending == "SIGKILL" and sys.platform != "linux":
        pytest.skip("promised on Linux only")
    home.env["TOOLSIFT_DAEMON"] = "0"  # It looks for the servers among the process's children.
    home.configure(
        {
            "busy": behind_a_launcher(stdio_server(home, "busy", stubborn=True, worker=True)),
            "polite": stdio_server(home, "polite", worker=True),
            "starting": stdio_server(home, "starting", stubborn=True, worker=True, gated=True),
        }
    )
    with piped_gateway(home) as gateway:
        send(gateway, id=1, method="initialize", params=HELLO)
        assert "result" in json.loads(gateway.stdout.readline())
        send(gateway, method="notifications/initialized")
        send(gateway, id=2, method="tools/call", params={"name": "busy.write", "arguments": {"do": "wait", "tag": 1}})
        await eventually(lambda: runs(home, "busy", 1) and len(survivors(home, "busy", "polite", "starting")) == 6)
        descendants = psutil.Process(gateway.pid).children(recursive=True)
        assert set(survivors(home, "busy", "polite", "starting")) <= {process.pid for process in descendants}

        if ending == "end of input":
            gateway.stdin.close()
        else:
            gateway.send_signal(signal.Signals[ending])
        await all_end([psutil.Process(gateway.pid), *descendants])
        assert ending != "end of input" or gateway.wait() == 0
    assert [len(home.events(name, "start")) for name in ("busy", "polite", "starting")] == [1, 1, 1]
    assert "Traceback" not in home.log


async def test_a_server_that_ends_takes_its_children_with_it(home):
    stubborn = behind_a_launcher(stdio_server(home, "idle", stubborn=True, worker=True))
    home.configure({"crashes": stdio_server(home, "crashes", worker=True), "idle": stubborn | {"idleTimeout": 0.2}})
    async with home.client() as client:
        await ask(client, "idle.write")
        # The worker holds the pipe open, so there is no end of output to tell of the crash.
        assert "code 3" in await refusal(client, "crashes.write", do="crash")
        await ask(client, "idle.write")
        await eventually(lambda: not survivors(home, "crashes", "idle"))
    assert all(start["alone"] for start in home.events("idle", "start"))


async def test_http_clients_share_one_process_which_ends_with_the_gateway(home):
    home.configure({"s": stdio_server(home, "s", worker=True)})
    port = free_port()
    with listening([*TOOLSIFT, "serve", "--http", str(port)], port, env=home.env, cwd=home.folder) as gateway:
        for era in ("legacy", "auto", "legacy"):
            async with Client(f"http://127.0.0.1:{port}/mcp", mode=era) as client:
                await ask(client, "s.write")
        assert len(home.events("s", "start")) == 1
        descendants = psutil.Process(gateway.pid).children(recursive=True)
    assert len(descendants) >= 2
    await all_end(descendants)
