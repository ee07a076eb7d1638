"""Resources, prompts and instructions: they reach the model, under the same rules as tools."""

import pytest
from support.core import answer, client_of, gateway_in
from support.helpers import tool

from toolsift.catalog.results import text_block
from toolsift.errors import RequestError, UpstreamError
from toolsift.gateway import resources
from toolsift.gateway.client import Request
from toolsift.metatools.dispatch import dispatch

pytestmark = pytest.mark.anyio

KEYWORDS = {"search": {"semantic": False}}


def link(uri):
    return {"type": "resource_link", "uri": uri, "name": "link"}


def notes(home):
    contents = {
        "memo://short": {"text": "Tea is up."},
        "memo://long": {"text": "\n".join(f"line {n} of the ledger" for n in range(9_000))},
        "memo://logo": {"blob": "aGk=", "mimeType": "image/png"},
        "memo://packed": {"blob": "dGVh", "mimeType": "text/plain"},
        "memo://latin": {"blob": "6Q==", "mimeType": "text/plain"},
        "hidden://a": {"text": "From a prompt."},
    }
    return home.replay(
        "notes",
        [tool("dump", "Dump the ledger.")],
        instructions="Amounts are in cents.",
        resources=[{"uri": "memo://short", "name": "Memo"}],
        contents=contents,
        prompts={"brief": link("hidden://a")},
        results={"dump": {"content": [text_block("word " * 20_000), *(link(f"memo://{n}") for n in range(500))]}},
    )


async def test_resources_are_read_through_the_six_tools_and_logged(home):
    home.configure({"notes": notes(home), "other": home.replay("other", [tool("t")], resources=[])}, **KEYWORDS)
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        logged, request = [], Request(client)
        gateway.recorder.observers.append(logged.append)
        await client.wait_for_catalogs()
        assert await answer(client, "read_result", id="memo://short") == "Tea is up."
        with pytest.raises(RequestError, match="not found"):
            await answer(client, "read_result", id="hidden://a")
        await resources.get_prompt(request, {"name": "notes__brief"})
        assert await answer(client, "read_result", id="hidden://a") == "From a prompt."
        assert [(entry.server, entry.tool, entry.outcome) for entry in logged] == [
            ("notes", "resources/read memo://short", "ok"),
            ("", "resources/read hidden://a", "refused"),
            ("notes", "prompts/get notes__brief", "ok"),
            ("notes", "resources/read hidden://a", "ok"),
        ]

        assert "stored as r_" in await answer(client, "read_result", id="memo://long")
        assert "line 8765 of" in await answer(client, "read_result", id="memo://long", grep="8765")
        assert "tea" in (await answer(client, "read_result", id="memo://packed", grep="ea"))
        undecodable = await dispatch(request, "read_result", {"id": "memo://latin"})
        assert undecodable["content"][0]["resource"]["blob"] == "6Q=="
        picture = await dispatch(request, "read_result", {"id": "memo://logo"})
        assert picture["content"] == [{"type": "image", "data": "aGk=", "mimeType": "image/png"}]
        with pytest.raises(UpstreamError, match="notes answered with error -32601"):
            await answer(client, "read_result", id="memo://gone")
        with pytest.raises(RequestError, match=r'read_result\(id="memo://short"\)'):
            await answer(client, "call_tool", name="memo://short")

        preview, *links = (await dispatch(request, "notes.dump", {}))["content"]
        assert "stored as r_" in preview["text"] and links == [link(f"memo://{n}") for n in range(5)]


async def test_nothing_is_read_from_a_server_that_is_held(home):
    home.configure({"notes": notes(home) | {"approval": "strict"}}, **KEYWORDS)
    async with gateway_in(home) as gateway, client_of(gateway, home, listing_seconds=0) as client:
        for uri in ("toolsift://notes/memo://short", "memo://short"):  # The first finds the server not yet listed.
            with pytest.raises(RequestError, match="held until the user approves"):
                await answer(client, "read_result", id=uri)
        with pytest.raises(RequestError, match="held"):
            await resources.complete(Request(client), {"ref": {"type": "ref/resource", "uri": "memo://short"}})
        with pytest.raises(RequestError, match="no prompt"):
            await resources.get_prompt(Request(client), {"name": "notes__brief"})
    assert not home.events("notes", "read")


async def test_instructions_are_passed_on_or_pointed_to(home):
    home.configure({"notes": notes(home), "other": home.replay("other", [tool("t", "Brew tea.")])}, **KEYWORDS)
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        await client.wait_for_catalogs()
        pointer = 'describe_tools(names=["notes"])'
        assert pointer in await answer(client, "search_tools", query="dump ledger")
        assert pointer in await answer(client, "describe_tools", names=["notes.dump"])
        assert "instructions" not in await answer(client, "search_tools", query="brew tea")
        both = await answer(client, "describe_tools", names=["notes.dump", "notes"])
        assert "in cents" in both and pointer not in both
        assert (
            client.workspace.view(None, "direct").tool_list.instructions == "# The server notes\nAmounts are in cents."
        )


async def test_a_large_picture_is_not_repeated_in_structured_content(home):
    blocks = [text_block("A kite."), {"type": "image", "data": "aGk=" * 20_000, "mimeType": "image/png"}]
    sent = {"content": blocks, "structuredContent": {"result": blocks}}
    home.configure({"s": home.replay("s", [tool("draw")], results={"draw": sent})}, **KEYWORDS)
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        got = await dispatch(Request(client), "s.draw", {})
        assert got["content"] == blocks and got["structuredContent"]["result"][1]["data"] == "[in the content]"
        assert await dispatch(Request(client, max_tokens=0), "s.draw", {}) == sent
