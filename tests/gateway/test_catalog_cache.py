"""When servers start, and when their catalogs are read again."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import anyio
import pytest
from support.helpers import ask, eventually, hit_ids, refusal, tool

from toolsift.store.store import Store

pytestmark = pytest.mark.anyio


def store(home):
    return closing(sqlite3.connect(home.config.with_name("toolsift.db"), isolation_level=None))


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
async def test_with_a_warm_cache_only_a_call_starts_its_server(home):
    home.configure({name: home.replay(name, [tool("ping")]) for name in ("a", "b")})
    elsewhere = home.folder / "elsewhere"
    elsewhere.mkdir()
    home.run("refresh", cwd=elsewhere)

    async with home.client() as client:
        await client.list_tools()
        assert hit_ids(await ask(client, "search_tools", query="ping")) == ["a.ping", "b.ping"]
        await ask(client, "describe_tools", names=["a.ping", "b"])
        assert len(home.events("a", "start")) == 1
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(ask, client, "a.ping")
    assert [len(home.events(name, "start")) for name in "ab"] == [2, 1]


async def test_with_a_cold_cache_nothing_waits_for_a_slow_server(home):
    gate = home.folder / "gate"
    slow = {name: home.replay(name, [tool("ping")], gate=str(gate)) for name in ("slow", "slower")}
    home.configure(slow | {"quick": home.replay("quick", [tool("ping")])})

    async with home.client() as client:
        assert (await client.list_tools()).tools
        await eventually(lambda: home.events("slow", "start") and home.events("slower", "start"))
        answer = await ask(client, "search_tools", query="ping")
        assert hit_ids(answer) == ["quick.ping"] and "Still starting, so not included: slow, slower" in answer
        assert "full id" in await refusal(client, "call_tool", name="ping")
        assert "slow is still starting" in await refusal(client, "execute_code", code="await slow.ping()")
        await ask(client, "quick.ping")

        gate.touch()
        await ask(client, "slow.ping")
        await ask(client, "slower.ping")
        assert len(hit_ids(await ask(client, "search_tools", query="ping"))) == 3


async def test_a_start_reads_the_catalog_again_before_the_call(home):
    home.configure({"s": home.replay("s", [tool("t", "", {"old": {}}, ["old"])])}, approval="off")
    home.run("refresh")
    home.replay("s", [tool("t"), tool("brand_new")])
    async with home.client() as client:
        await ask(client, "s.t")
    assert home.json("list")["servers"][0]["tools"] == 2


def test_changed_settings_mean_a_new_catalog(home):
    home.configure({"s": home.replay("s", [tool("old_name")])}, approval="off")
    home.run("refresh")
    entry = home.replay("s", [tool("new_name")])
    home.configure({"s": entry | {"description": "cosmetic"}}, approval="off")
    assert "s.old_name" in home.run("search", "name").stdout
    home.configure({"s": entry | {"env": {"MODE": "other"}}}, approval="off")
    assert hit_ids(home.run("search", "name").stdout) == ["s.new_name"]


def test_the_same_command_in_two_projects_has_two_catalogs(home):
    home.configure({"app": {"command": sys.executable, "args": ["-m", "server"]}}, approval="off")
    for name in ("one", "two"):
        script, *args = home.replay(name, [tool(name)])["args"][1:]
        project = home.folder / name
        project.mkdir()
        (project / "server.py").write_text(
            f"import runpy, sys; sys.argv += {args}; runpy.run_path({script!r}, None, '__main__')"
        )
        assert [hit["id"] for hit in home.json("search", "--server", "app", cwd=project)["hits"]] == [f"app.{name}"]


async def test_a_day_old_catalog_is_read_again_after_the_first_search(home):
    home.configure({"s": home.replay("s", [tool("old_name")])}, approval="off")
    home.run("refresh")
    home.replay("s", [tool("new_name")])
    with store(home) as db:
        db.execute("UPDATE catalogs SET listed_at = listed_at - 90000")

    async with home.client() as client:

        async def found_new():
            return "s.new_name" in await ask(client, "search_tools", query="name")

        await ask(client, "describe_tools", names=["s.old_name"])
        assert len(home.events("s", "start")) == 1
        assert not await found_new()
        await eventually(found_new)
    assert len(home.events("s", "start")) == 2


async def test_a_broken_server_is_named_and_costs_the_others_nothing(home):
    good = home.replay("good", [tool("ping")])
    home.configure({"good": good, "gone": {"command": "no-such-program"}, "wrong": {"args": []}})
    async with home.client() as client:
        answer = await ask(client, "search_tools", query="ping")
        assert hit_ids(answer) == ["good.ping"] and "Unavailable: gone, wrong" in answer
        assert "Install it" in await refusal(client, "call_tool", name="gone.ping")
        assert "Install it" in await refusal(client, "describe_tools", names=["gone"])
        assert 'neither a "command"' in await refusal(client, "call_tool", name="wrong.ping")


def test_several_processes_can_create_the_store_at_once(home):
    home.configure({"s": home.replay("s", [tool("t")])})
    processes = [subprocess.Popen([*home.toolsift, "list"], env=home.env, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    with store(home) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_damaged_or_newer_store_is_reported_and_left_alone(home):
    home.run("list")
    with store(home) as db:
        db.execute("PRAGMA user_version = 999")
    assert "newer toolsift" in home.run("list", code=1).stderr
    home.config.with_name("toolsift.db").write_text("not a database" * 20)
    assert "Move it aside" in home.run("list", code=1).stderr
    assert home.config.with_name("toolsift.db").read_text().startswith("not a database")


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
async def test_a_refresh_reaches_a_gateway_that_is_connected_to_a_server_that_announces_nothing(home):
    home.configure({"s": home.replay("s", [tool("old")], live=True)})
    async with home.client() as client:
        await ask(client, "s.old")
        home.replay("s", [tool("old", read_only=True), tool("new")], live=True)
        home.run("refresh")

        async def hears():
            return "2 tools on s" in await ask(client, "search_tools", query="new")

        await eventually(hears)
        await refusal(client, "s.old")
        home.run("approve", "--all", "--yes")
        await ask(client, "s.new")
    assert len(home.events("s", "start")) == 2


async def test_every_refresh_reaches_a_connected_gateway_which_does_not_answer_it(home):
    home.configure({"s": home.replay("s", [tool("old")], live=True)}, approval="off")
    async with home.client() as client:
        await ask(client, "s.old")
        for name in ("apple", "zebra"):
            home.replay("s", [tool(name)], live=True)
            home.run("refresh")
            refreshed = time.time()

            async def hears(name=name):
                return f"s.{name}" in await ask(client, "search_tools", query=name)

            await eventually(hears)
    # A listing that it stored would be news to other gateways, and theirs to it.
    with Store(home.config.parent) as store:
        assert max(store.listing_times().values()) < refreshed
