"""Odd listings, and storms of change notices."""

import anyio
import pytest
from support.helpers import Home, ask, eventually, refusal, tool
from support.servers.misbehaving_control import comes_to_rest, stdio_server

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("listing"))


@pytest.fixture(scope="module")
def notices():
    return []


@pytest.fixture(scope="module")
async def client(home, notices):
    async def note(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            notices.append(message)

    quirks = {
        "paged": {"tools": [tool(f"t{n}") for n in range(698)], "page": 50},
        "stuck": {"tools": [tool(f"t{n}") for n in range(6)], "stuck_cursor": True},
        "endless": {"endless_cursor": True},
        "junk": {"tools": [None, 7, {}, {"name": 3}, {"name": ""}, {"name": "bare"}, tool("write", "Again.")]},
        "nagging": {"notice_after_listing": True},
        "racing": {"add_while_listing": "second"},
        "noisy": {},
    }
    home.warm_start = None
    home.configure(
        {name: stdio_server(home, name, **own) for name, own in quirks.items()},
        mode="direct",
        approval="off",
        results={"maxTokens": 0},
    )
    async with home.client(mode="legacy", message_handler=note) as client:
        for name in quirks:
            await ask(client, f"{name}__write")
        yield client


async def listed(client, server):
    page = await client.list_tools()
    assert page.next_cursor is None
    return [entry.name.removeprefix(f"{server}__") for entry in page.tools if entry.name.startswith(f"{server}__")]


async def appears(client, server, name):
    async def is_listed():
        return name in await listed(client, server)

    await eventually(is_listed)


async def test_every_page_is_read_and_served_as_one(client):
    assert len(set(await listed(client, "paged"))) == 700
    await ask(client, "paged__t697")


async def test_a_listing_that_goes_wrong_keeps_what_is_usable_and_warns(client, home):
    assert len(await listed(client, "stuck")) == 8
    assert sorted(await listed(client, "endless")) == ["read", "write"]
    assert sorted(await listed(client, "junk")) == ["bare", "read", "write"]
    warnings = {server["name"]: " ".join(server["warnings"]) for server in home.json("list")["servers"]}
    assert "cursor" in warnings["stuck"] and "pages" in warnings["endless"] and "twice" in warnings["junk"]
    assert not warnings["paged"]


async def test_a_notice_after_every_listing_is_no_loop_and_hides_no_change(client, home):
    await refusal(client, "nagging__write", do="crash")  # so that the notices start afresh
    await ask(client, "nagging__write")
    before = len(home.events("nagging", "list"))
    await anyio.sleep(1)
    assert len(home.events("nagging", "list")) - before < 10
    await ask(client, "nagging__write", do="add", tool="fresh")
    await appears(client, "nagging", "fresh")


async def test_a_change_during_a_listing_is_not_lost(client):
    await ask(client, "racing__write", do="add", tool="first")
    await appears(client, "racing", "second")


async def test_the_client_hears_only_of_real_changes(client, home, notices):
    await comes_to_rest(home)
    notices.clear()
    await ask(client, "noisy__write", do="notices", count=300)
    await eventually(lambda: len(home.events("noisy", "list")) > 1)
    await comes_to_rest(home)
    assert not notices and len(home.events("noisy", "list")) < 20

    await ask(client, "noisy__write", do="add", tool="fresh")
    await eventually(lambda: notices)
    assert "fresh" in await listed(client, "noisy")


async def test_a_new_tool_can_be_called_by_a_client_that_never_lists_again(tmp_path):
    home = Home(tmp_path)
    home.configure({"s": stdio_server(home, "s")}, approval="off")
    async with home.client() as client:
        await ask(client, "call_tool", name="s.write", arguments={"do": "add", "tool": "fresh"})
        await ask(client, "call_tool", name="s.fresh")
        assert "s.fresh" in await ask(client, "search_tools", query="fresh")
