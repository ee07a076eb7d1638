"""`toolsift log`."""

import json
import sqlite3
from contextlib import closing

import anyio
import mcp_types as types
import pytest
from support.helpers import DEADLINE, TOOLSIFT, ask, refusal, tool

pytestmark = pytest.mark.anyio


@pytest.fixture
def servers(home):
    failing = {"content": [{"type": "text", "text": "no"}], "isError": True}
    return {
        "s": home.replay("s", [tool("echo"), tool("fail")], results={"fail": failing}),
        "gone": {"command": "nonesuch"},
    }


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
async def test_each_search_and_call_is_logged_and_can_be_filtered(home, servers):
    home.configure(servers)
    async with home.client(client_info=types.Implementation(name="editor\x1b[2J", version="1")) as client:
        await ask(client, "search_tools", query="echo")
        await ask(client, "search_tools", query="zebra")
        await ask(client, "call_tool", name="echo", arguments={"private": 1})
        for name in ("s.fail", "s.nothing", "gone.t"):
            await refusal(client, "call_tool", name=name)
    home.run("call", "s.echo")

    entries = home.json("log")
    assert [(entry["kind"], entry["tool"], entry["outcome"]) for entry in entries] == [
        ("search", "s.echo", "ok"),
        ("search", None, "empty"),
        ("call", "s.echo", "ok"),
        ("call", "s.fail", "error"),
        ("call", "s.nothing", "refused"),
        ("call", "gone.t", "failed"),
        ("call", "s.echo", "ok"),
    ]
    assert entries[2]["size"] == len('{"private": 1}') and entries[2]["durationMs"] > 0
    assert entries[1]["query"] == "zebra" and "private" not in json.dumps(entries)
    assert home.json("log", "--client", "cli") == home.json("log", "-n", "1", "--since", "1h") == entries[-1:]
    assert home.json("log", "--server", "s", "--tool", "f*", "--kind", "call") == entries[3:4]
    assert "editor\\u001b[2J" in home.run("log").stdout


async def test_following_with_arguments_and_retention(home, servers):
    home.configure(servers, log={"arguments": True, "days": 1})
    home.run("call", "s.echo", "old=1")
    async with await anyio.open_process([*TOOLSIFT, "log", "--follow", "--json"], env=home.env) as follower:
        try:
            with anyio.fail_after(DEADLINE):
                assert json.loads(await follower.stdout.receive())["arguments"] == {"old": "1"}
                with closing(sqlite3.connect(home.config.with_name("toolsift.db"), isolation_level=None)) as db:
                    db.execute("UPDATE log SET time = time - 90000")
                home.run("call", "s.echo", "new=1")
                assert json.loads(await follower.stdout.receive())["arguments"] == {"new": "1"}
        finally:
            follower.terminate()
    assert len(home.json("log")) == 1
