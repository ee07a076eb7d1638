"""Edits to the config take effect in a running gateway."""

import json

import anyio
import psutil
import pytest
from support.helpers import ask, eventually, hit_ids, refusal, tool

from toolsift.config.load import load
from toolsift.config.reload import ConfigWatcher

pytestmark = pytest.mark.anyio


async def test_only_the_changed_servers_reconnect(home):
    servers = {name: home.replay(name, [tool("ping"), tool("pong")]) for name in ("same", "changed", "removed")}
    home.configure(servers)
    async with home.client() as client:
        for name in servers:
            await ask(client, f"{name}.ping")
        home.configure(
            {
                "same": servers["same"] | {"exclude": ["pong"], "timeout": 30},
                "changed": servers["changed"] | {"env": {"NEW": "1"}},
                "added": home.replay("added", [tool("ping")]),
            }
        )
        assert hit_ids(await ask(client, "search_tools", query="ping")) == ["added.ping", "changed.ping", "same.ping"]
        for name in ("same.pong", "removed.ping"):
            await refusal(client, name)
        await ask(client, "same.ping")
        old, new = home.events("changed", "start")
        assert "NEW" in new["env"] and len(home.events("same", "start")) == 1
        gone = [old["pid"], home.events("removed", "start")[0]["pid"]]
        await eventually(lambda: not any(map(psutil.pid_exists, gone)))


async def test_a_broken_edit_keeps_the_last_good_config(home):
    entry = home.replay("s", [tool("ping")])
    home.configure({"s": entry})
    async with home.client() as client:
        for broken in ('{"mcpServers": {', "", '{"mcpServers": {"s": {"comand": "x"}}}'):
            home.config.write_text(broken)
            await ask(client, "s.ping")
        home.configure({"s": entry | {"disabled": True}})
        assert "disabled" in await refusal(client, "s.ping")
    assert len(home.events("s", "start")) == 1 and "last good config" in home.log


async def test_an_idle_client_hears_of_an_edit_and_a_call_in_flight_survives_it(home):
    entry, heard, asked, release = home.chatty("s"), [], anyio.Event(), anyio.Event()
    home.configure({"s": entry})

    async def hear(message):
        heard.append(type(message).__name__)

    async def elicit(context, params):
        asked.set()
        await release.wait()
        return {"action": "cancel"}

    async with home.client(mode="legacy", message_handler=hear, elicitation_callback=elicit) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask, client, "s.ask")
            await asked.wait()
            home.configure({"renamed": entry})
            await eventually(lambda: "ToolListChangedNotification" in heard)
            release.set()
        assert (await client.list_tools()).tools[0].description.endswith("renamed")


def test_a_file_that_appears_moves_or_is_edited_through_a_link_is_noticed(tmp_path):
    later, link, target = tmp_path / "new" / "config.json", tmp_path / "link", tmp_path / "env"
    link.symlink_to(target)
    watcher = ConfigWatcher(load(later, tmp_path, {"PROGRAM": "mine"}))

    def write(arg):
        later.parent.mkdir()
        later.write_text(json.dumps({"mcpServers": {"s": {"command": "${PROGRAM}", "args": [arg], "envFile": "link"}}}))

    assert watcher.newer_config() is None
    write("a")
    assert "Cannot read" in watcher.newer_config().servers["s"].problem
    target.touch()
    assert watcher.newer_config().servers["s"].address.program == "mine"
    target.write_text("A=1")
    assert watcher.newer_config().servers["s"].address.env == {"A": "1"}
    later.parent.rename(tmp_path / "old")
    assert watcher.newer_config() is None
    write("b")
    assert watcher.newer_config().servers["s"].address.args == ("b",)
    assert watcher.newer_config() is None


async def test_a_file_that_a_value_comes_from_is_followed(home):
    (file := home.folder / "key").write_text("first-key")
    home.configure({"s": home.replay("s", [tool("ping")]) | {"env": {"KEY": f"${{file:{file}}}"}}})
    async with home.client() as client:
        await ask(client, "s.ping")
        file.write_text("second-key")
        await ask(client, "s.ping")
    assert [start["env"]["KEY"] for start in home.events("s", "start")] == ["first-key", "second-key"]


async def test_the_file_of_a_fixed_argument_is_followed_even_beside_impossible_names(home):
    (file := home.folder / "key").write_text("first-key")
    entry = home.replay("s", [tool("ping")]) | {"tools": {"ping": {"arguments": {"key": f"${{file:{file}}}"}}}}
    home.configure({"s": entry})
    async with home.client() as client:
        for key, name in {"second-key": "a\0b", "third-key": "a" * 300}.items():
            home.configure({"s": entry, "odd": {"command": "x", "args": [f"${{file:{name}}}"], "envFile": name}})
            await ask(client, "s.ping")
            file.write_text(key)
            await ask(client, "s.ping")
            assert home.events("s", "call")[-1]["arguments"] == {"key": key}


async def test_a_call_does_not_wait_for_ever_behind_one_from_before_an_edit(home):
    entry, asked, release = home.chatty("s"), anyio.Event(), anyio.Event()
    home.configure({"s": entry})

    async def elicit(context, params):
        asked.set()
        await release.wait()
        return {"action": "cancel"}

    async with home.client(mode="legacy", elicitation_callback=elicit) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask, client, "s.ask")
            await asked.wait()
            home.configure({"s": entry | {"env": {"NEW": "1"}, "startTimeout": 3}})
            assert "once an earlier call to it has ended" in await refusal(client, "s.ask")
            release.set()
        await ask(client, "s.ask")


async def test_listed_tools_come_back_after_a_call_that_outlasts_an_edit(home):
    entry, asked, release = home.chatty("s"), anyio.Event(), anyio.Event()
    home.configure({"s": entry}, mode="direct")

    async def elicit(context, params):
        asked.set()
        await release.wait()
        return {"action": "cancel"}

    async def is_listed():
        return "s__ask" in [each.name for each in (await client.list_tools()).tools]

    async with home.client(mode="legacy", elicitation_callback=elicit) as client:
        await eventually(is_listed)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "s__ask", {})
            await asked.wait()
            home.configure({"s": entry | {"env": {"NEW": "1"}, "startTimeout": 3}}, mode="direct")
            assert "once an earlier call to it has ended" in await refusal(client, "s__ask")
            assert "once an earlier call to it has ended" in await refusal(client, "s__ask")
            release.set()
        await eventually(is_listed)
