"""`toolsift log`."""

import json
import re
import sqlite3
from contextlib import closing

import anyio
import mcp_types as types
import pytest
from support.helpers import DEADLINE, ask, refusal, tool

pytestmark = pytest.mark.anyio


@pytest.fixture
def servers(home):
    failing = {"content": [{"type": "text", "text": "no row for jo, key hunter2-hunter2"}], "isError": True}
    tools = [
        tool("echo"),
        tool("fail"),
        tool("rpc", properties={"age": {"type": "integer"}, "id": {}}, required=["id"]),
    ]
    return {
        "s": home.replay("s", tools, results={"fail": failing, "rpc": {"code": -32602, "message": "not jo"}})
        | {"env": {"API_KEY": "hunter2-hunter2"}},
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


@pytest.mark.parametrize("arguments", [False, True])
async def test_a_reason_quotes_arguments_and_a_tools_words_only_if_arguments_are_logged(home, servers, arguments):
    home.configure(servers, log={"arguments": arguments})
    async with home.client() as client:
        await refusal(client, "s.fail")
        await refusal(client, "s.rpc", age="jo")
        await refusal(client, "s.rpc", age="jo", id=1)
        await refusal(client, "execute_code", code="raise ValueError('j' + 'o')")
        await refusal(client, "gone.t")
        await ask(client, "s.echo")
    *reasons, unstarted = [entry["reason"] for entry in home.json("log", "--errors")]
    assert [bool(re.search(r"\bjo\b", reason)) for reason in reasons] == [arguments] * 4
    assert reasons[0] == "The tool reported an error." + " no row for jo, key ***" * arguments
    assert '"age" should be' in reasons[1] and 'missing "id"' in reasons[1] and "-32602" in reasons[2]
    assert "nonesuch" in unstarted

    page = home.run("log", "--errors", "--limit", "2", "--offset", "2")
    assert [line.endswith(reason) for line, reason in zip(page.stdout.splitlines(), reasons[1:3], strict=True)] == [
        True
    ] * 2
    assert "--offset 4" in page.stderr
    assert [entry["tool"] for entry in home.json("log", "--grep", "NONESUCH")] == ["gone.t"]


async def test_malformed_arguments_and_a_scripts_time_limit_have_reasons(home, servers):
    home.configure(servers)
    async with home.client() as client:
        await refusal(client, "call_tool", name="s.echo", arguments='["jo"]')
        await ask(client, "call_tool", name="s.echo", arguments="{}")
        await refusal(client, "execute_code", code="while True: pass", timeout=0.1)
    assert [entry.get("reason") for entry in home.json("log")] == [
        '"arguments" should be an object, like {"key": "value"}.',
        None,
        "The script timed out.",
    ]


async def test_following_with_arguments_and_retention(home, servers):
    home.configure(servers, log={"arguments": True, "days": 1})
    home.run("call", "s.echo", "old=1")
    async with await anyio.open_process([*home.toolsift, "log", "--follow", "--json"], env=home.env) as follower:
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
