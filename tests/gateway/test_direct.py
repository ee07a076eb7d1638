"""`"mode": "direct"`: the tools themselves, under names and schemas that every client takes."""

import re

import pytest
from support.helpers import ask, eventually, refusal, tool

pytestmark = pytest.mark.anyio


async def test_every_listed_name_is_safe_distinct_and_reaches_its_tool(home):
    odd = ["albums.add", "albums_add", "docs:search", "查询", "天气", "x" * 60 + "1", "x" * 60 + "2", "shared"]
    bare = ["shared", "own", "search_tools"]
    servers = {"my server": home.replay("a", list(map(tool, odd)))}
    servers |= {
        name: home.replay(name, list(map(tool, bare[:n]))) | {"prefix": False} for name, n in (("b", 3), ("c", 1))
    }
    home.configure(servers, mode="direct", results={"maxTokens": 0})
    home.run("refresh")

    async with home.client() as client:
        names = [listed.name for listed in (await client.list_tools()).tools]
        for name in names:
            await ask(client, name)
    assert len(set(names)) == 12 and all(re.fullmatch(r"[A-Za-z0-9_-]{1,47}", name) for name in names)
    assert names[:4] == ["own", "b__search_tools", "b__shared", "c__shared"]
    assert [[call["name"] for call in home.events(name, "call")] for name in "abc"] == [
        sorted(odd),
        sorted(bare),
        bare[:1],
    ]


async def test_until_a_server_is_listed_its_tools_are_reached_by_search(home):
    gate = home.folder / "gate"
    home.configure(
        {"s": home.replay("s", [tool("t", "Do.", read_only=True)], gate=str(gate))},
        mode="direct",
        results={"maxTokens": 0},
    )
    async with home.client() as client:

        async def listed():
            return {tool.name: tool for tool in (await client.list_tools()).tools}

        async def only_direct():
            return list(await listed()) == ["s__t"]

        assert {"search_tools", "call_tool"} <= (await listed()).keys()
        gate.touch()
        await eventually(only_direct)
        assert (await listed())["s__t"].annotations.read_only_hint is True
        assert "no tool" in await refusal(client, "s__other")
