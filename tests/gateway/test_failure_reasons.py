"""What the log and a server's state say of a failure, and what they must leave out."""

import json
import os
import shlex
from typing import Annotated

import pytest
from pydantic import AfterValidator
from support.api_server import api_server
from support.helpers import refusal, tool
from support.specs import STRING, operation, parameter, spec

from toolsift.catalog.functions import FunctionTool
from toolsift.errors import RequestError

pytestmark = pytest.mark.anyio

PRIVATE = "jo-private"


def state_of(home):
    return {server["name"]: server["state"] for server in home.json("list")["servers"]}


def quoting_server(got):
    """Each tool is named after the way in which it fails."""
    message = json.loads(got.body or b"{}")
    reply, params = {"jsonrpc": "2.0", "id": message.get("id")}, message.get("params", {})
    match message.get("method"), params.get("name"):
        case "initialize", _:
            about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "s", "version": "1"}}
            return reply | {"result": about | {"capabilities": {"tools": {}}}}
        case "tools/list", _:
            return reply | {"result": {"tools": [tool("stray"), tool("revoked")]}}
        case "tools/call", "stray":
            event = json.dumps(reply | {"id": None, "error": {"code": -32600, "message": PRIVATE}})
            return 200, {"Content-Type": "text/event-stream"}, f"data: {event}\n\n".encode()
        case "tools/call", "revoked":
            return 401, {}, reply | {"error": {"code": -32001, "message": PRIVATE}}
    return (202 if message else 405), {}, b""


async def test_refused_credentials_are_an_error_and_a_servers_words_are_not_kept(home):
    with api_server() as host:
        host.routes["/mcp"] = quoting_server
        host.routes["/spec.json"] = spec({"/me": {"get": operation("me", parameter("q", schema=STRING))}})
        host.routes["/me"] = lambda got: (401, {}, {"error": PRIVATE})
        open_server = {"url": f"{host.url}/mcp", "protocol": "legacy"}
        keyed = open_server | {"headers": {"Authorization": "Bearer the-key"}}
        home.configure({"open": open_server, "keyed": keyed, "api": {"openapi": f"{host.url}/spec.json"}})
        async with home.client() as client:
            for name in ("open.stray", "open.revoked", "keyed.revoked", "api.me"):
                assert PRIVATE in await refusal(client, name)
        assert set(state_of(home).values()) == {"error"}
        assert ["HTTP 401" in entry["reason"] for entry in home.json("log")] == [False, True, True, True]
        assert PRIVATE not in home.run("log").stdout + home.run("list").stdout


async def test_a_program_on_a_clients_path_is_ready_while_it_is_there(home):
    entry, program = home.replay("s", [tool("echo")]), home.folder / "bin" / "clients-own"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {shlex.join([entry['command'], *entry['args']])}")
    program.chmod(0o755)
    home.configure({"s": {"command": program.name}})
    terminal = home.env["PATH"]
    home.env["PATH"] = f"{program.parent}{os.pathsep}{terminal}"
    home.run("call", "s.echo")
    home.env["PATH"] = terminal
    assert state_of(home) == {"s": "ready"}
    program.unlink()
    assert state_of(home) == {"s": "error"}


@pytest.mark.parametrize("kind", [ValueError, KeyError])
def test_a_functions_validator_is_not_quoted_in_the_log(kind):
    def refuse(value):
        raise kind(value)

    def greet(name: Annotated[str, AfterValidator(refuse)]):
        pass

    with pytest.raises(RequestError, match=PRIVATE) as refused:
        FunctionTool(greet).with_arguments({"name": PRIVATE})
    assert "nothing was run" in refused.value.summary and PRIVATE not in refused.value.summary
