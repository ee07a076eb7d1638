"""MCP Apps, and tools that their server reserves for a person."""

import json

import pytest
from mcp.client import advertise
from support.core import answer, client_of, gateway_in
from support.helpers import ask, hit_ids, tool

from toolsift.catalog.results import text_of, text_result
from toolsift.errors import RequestError
from toolsift.gateway import resources
from toolsift.gateway.client import Request
from toolsift.metatools.dispatch import dispatch

pytestmark = pytest.mark.anyio

KEYWORDS = {"search": {"semantic": False}}
SHOWS_APPS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
APP_ONLY = {"ui": {"visibility": ["app"]}}
PAGE = "ui://shop/cart"


class Answering(Request):
    async def ask(self, questions):
        return dict.fromkeys(questions, self.meta["answer"])


async def test_reserved_tools_stay_so_while_a_new_description_waits(home):
    def tools(words):
        return [
            tool("buy", words, _meta=APP_ONLY),
            tool("pay", words, _meta={"anthropic/requiresUserInteraction": True}),
        ]

    def answering(**answer):
        return Answering(client, capabilities={"elicitation": {}}, meta={"answer": answer})

    async with gateway_in(home) as gateway:
        for words in ("Buy and pay.", "Buy and pay now."):
            home.configure({"s": home.replay("s", tools(words))}, **KEYWORDS)
            async with client_of(gateway, home) as client:
                await client.workspace.server("s").start()
                assert hit_ids(await answer(client, "search_tools", query="buy")) == ["s.pay"]
                assert "no tool" in await answer(client, "describe_tools", names=["s.buy"])
                assert "no tool" in await answer(client, "execute_code", code="await call('s.buy', {})")
                for name, refusal in (("s.buy", "no tool"), ("buy", "no tool"), ("s.pay", "cannot ask")):
                    with pytest.raises(RequestError, match=refusal):
                        await answer(client, name)
                with pytest.raises(RequestError, match="did not allow"):
                    await dispatch(answering(action="accept", content={"allow": False}), "s.pay", {})
                await dispatch(answering(action="accept", content={"allow": True}), "s.pay", {})
                assert bool(client.view.servers["s"].review.pending) == ("now" in words)
    assert [call["name"] for call in home.events("s", "call")] == ["pay", "pay"]


@pytest.mark.parametrize("settings", [{"mode": "direct"}, {"mode": "search"}])
async def test_an_app_works_when_its_tool_is_listed(home, settings):
    rows = {"rows": [f"row {n}" for n in range(20_000)]}
    large = text_result(json.dumps(rows)) | {"structuredContent": rows}
    tools = [
        tool("cart", _meta={"ui": {"resourceUri": PAGE}}),
        tool("refresh"),
        tool("buy", _meta=APP_ONLY),
        tool("wipe", _meta=APP_ONLY),
        tool("advise", _meta={"ui": {"visibility": ["model"]}}),
    ]
    catalog = {"resources": [], "contents": {PAGE: {"text": "<p>"}}, "results": {"cart": large, "refresh": large}}
    shop = home.replay("shop", tools, **catalog) | {"pin": ["cart"], "exclude": ["wipe"]}
    home.configure(
        {"shop": shop, "other": home.replay("other", [tool("refresh")], resources=[])}, **settings, **KEYWORDS
    )

    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        await client.wait_for_catalogs()
        plain, host = Request(client), Request(client, capabilities=SHOWS_APPS)
        for_model, listed = (client.view.tool_list.for_client(request.capabilities) for request in (plain, host))
        assert "buy" not in json.dumps(for_model) and PAGE in json.dumps(for_model)
        extra = {entry["name"]: entry["_meta"]["ui"]["visibility"] for entry in listed[len(for_model) :]}
        assert extra == {"buy": ["app"], "cart": ["app"], "refresh": ["app"]}
        marks = {entry["name"]: entry.get("_meta", {}).get("ui", {}).get("visibility", ["app"]) for entry in listed}
        open_to_apps = {name.removeprefix("shop__") for name, audience in marks.items() if "app" in audience}
        assert open_to_apps == {"buy", "cart", "refresh"}

        assert (await resources.read_resource(host, {"uri": PAGE}))["contents"][0]["text"] == "<p>"
        opened = await dispatch(host, "shop__cart", {})
        assert opened["structuredContent"] == rows and len(text_of(opened)) < 5_000
        assert "structuredContent" not in await dispatch(plain, "shop__cart", {})
        assert await dispatch(host, "refresh", {}) == large
        await dispatch(host, "buy", {})
        for request, name, given in ((plain, "buy", {}), (host, "call_tool", {"name": "buy"}), (host, "wipe", {})):
            with pytest.raises(RequestError, match="no tool"):
                await dispatch(request, name, given)
    assert [call["name"] for call in home.events("shop", "call")] == ["cart", "cart", "refresh", "buy"]


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_a_client_says_that_it_shows_apps_in_either_era(home, era):
    tools = [tool("cart", _meta={"ui": {"resourceUri": PAGE}}), tool("buy", _meta=APP_ONLY)]
    home.configure({"shop": home.replay("shop", tools) | {"pin": ["cart"]}}, **KEYWORDS)
    async with home.client(mode=era, extensions=[advertise(*next(iter(SHOWS_APPS["extensions"].items())))]) as client:
        await ask(client, "shop.cart")
        assert [entry.name for entry in (await client.list_tools()).tools][6:] == ["shop__cart", "buy", "cart"]
        await ask(client, "buy")
