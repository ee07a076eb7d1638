"""The tests' side of the misbehaving servers: set them up, and see what they and the gateway did."""

import json
import os
import sys
from contextlib import suppress

import anyio
import psutil
from support.helpers import SERVERS, ask, eventually, listening, require


def set_quirks(home, name, **quirks):
    """They apply from the server's next start."""
    require(os.name == "posix", "POSIX signals and file locks")
    (home.folder / f"{name}.quirks.json").write_text(json.dumps(quirks))


def stdio_server(home, name, **quirks):
    set_quirks(home, name, **quirks)
    return {"command": sys.executable, "args": ["-S", str(SERVERS / "misbehaving.py"), str(home.folder), name]}


def remote_server(home, name, port, endpoint="mcp", **quirks):
    set_quirks(home, name, **quirks)
    return {"url": f"http://127.0.0.1:{port}/{name}/{endpoint}"}


def remote_host(home, port):
    require(os.name == "posix", "POSIX signals and file locks")
    return listening([sys.executable, "-S", str(SERVERS / "misbehaving_http.py"), str(home.folder), str(port)], port)


def reply(result):
    """A line for `do="raw"`."""
    return '{"jsonrpc":"2.0","id":$ID,"result":' + result + "}"


def open_gate(home, name):
    (home.folder / f"{name}.gate").touch()


def runs(home, name, tag):
    """How many times the call with this tag reached the server."""
    return sum(call["tag"] == tag for call in home.events(name, "call"))


def cancelled(home, name, tag):
    return any(event["tag"] == tag for event in home.events(name, "cancelled"))


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def survivors(home, *names):
    events = (event for name in names for kind in ("start", "worker") for event in home.events(name, kind))
    return [event["pid"] for event in events if is_alive(event["pid"])]


def gateway_process(home):
    assert not home.warm_start, "this would find the stand-in, not the gateway"
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get("TOOLSIFT_HOME") == home.env["TOOLSIFT_HOME"]:
                return child
    raise AssertionError("no gateway is running")


async def pid_of(client, name):
    return int(await ask(client, f"{name}.read", do="pid"))


async def comes_to_rest(home):
    """Wait until the gateway uses next to no CPU, which one that spins never does."""
    gateway = gateway_process(home)

    async def resting():
        before = sum(gateway.cpu_times()[:2])
        await anyio.sleep(0.2)
        return sum(gateway.cpu_times()[:2]) - before < 0.015

    await eventually(resting)
