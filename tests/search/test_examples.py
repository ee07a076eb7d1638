"""Example requests in the gateway: from the config, built in, and taught."""

import pytest
from support.core import answer, client_of, gateway_in
from support.helpers import eventually, hit_ids, tool

from toolsift.catalog.tool import Tool
from toolsift.search.examples import digest_of
from toolsift.store.store import Store

pytestmark = pytest.mark.anyio

TOOLS = [tool("put_object", "Put an object."), tool("make_report", "Write a report."), tool("op7", "Runs op 7.")]
KEYWORDS = {"semantic": False}


async def found(client, query):
    return hit_ids(await answer(client, "search_tools", query=query))


def test_the_configs_examples_count_by_meaning_and_are_never_shown(semantic_home):
    examples = {"op7": {"examples": ["water the plants in the greenhouse"]}}
    others = [*TOOLS, tool("get_forecast", "Get the weather forecast for a garden.")]
    semantic_home.configure({"s": semantic_home.replay("s", others) | {"tools": examples}})
    result = semantic_home.json("search", "irrigate the greenhouse plants", "--explain")
    best, why = result["hits"][0], result["hits"][0]["explain"]
    assert best["id"] == "s.op7" and why["examples"] > why["meaning"]
    assert best["score"] == pytest.approx(sum(why[part] for part in ("meaning", "keywords", "server", "examples")))
    assert "greenhouse" not in result["text"] and "keywords alone" not in result["text"]


async def test_the_built_in_examples_can_be_switched_off(home, real_catalogs):
    servers = {"clock": home.replay("clock", real_catalogs["time"]["tools"])}
    async with gateway_in(home) as gateway:
        for on, hits in ((True, ["clock.convert_time"]), (False, [])):
            home.configure(servers, search=KEYWORDS | {"examples": on})
            async with client_of(gateway, home) as client:
                assert await found(client, "Berlin") == hits


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
async def test_taught_examples_hold_for_their_config_and_definition_until_forgotten(home):
    home.configure({"s": home.replay("s", TOOLS)}, search=KEYWORDS)
    async with home.client() as client:

        async def finds(query, hits):
            result = await client.call_tool("search_tools", {"query": query})
            return hit_ids(result.content[0].text) == hits

        assert await finds("upload", [])
        with Store(home.store or home.config.parent) as store:
            put, _, other = (digest_of(Tool("s", definition)) for definition in TOOLS)
            store.examples.teach("another config", "s", "op7", other, ["upload anything"])
            store.examples.teach("default", "s", "make_report", put, ["upload, for a former definition"])
            store.examples.teach("default", "s", "put_object", put, ["replaced"])
            store.examples.teach("default", "s", "put_object", put, [*(f"upload {n}" for n in range(10)), "eleventh"])
            await eventually(lambda: finds("upload", ["s.put_object"]))
            assert await finds("replaced eleventh", [])

            assert store.examples.forget("default", ["elsewhere"]) == 0 and store.examples.forget("default") == 2
            await eventually(lambda: finds("upload", []))
            assert store.examples.taught("another config") == {("s", "op7"): other}


async def test_views_with_the_same_tools_and_examples_share_a_ranker(home):
    home.configure({"s": home.replay("s", TOOLS)}, search=KEYWORDS)
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        assert await found(client, "report") == ["s.make_report"]
        index, first = client.workspace.index, client.view
        client.workspace.changes.notify()
        assert client.view is not first and index.compare(client.view, "")[0] is index.compare(first, "")[0]
