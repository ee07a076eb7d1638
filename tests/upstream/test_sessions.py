"""What a server is offered, which call its words belong to, and how its lists stay fresh."""

import json
import threading
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
import pytest
from support.core import answer, client_of, gateway_in, value
from support.helpers import eventually, tool
from support.servers.misbehaving_control import open_gate, reply, runs, set_quirks, stdio_server

from toolsift.catalog.results import text_of
from toolsift.errors import StoreError, UpstreamError
from toolsift.gateway import servers
from toolsift.gateway.calls import call
from toolsift.gateway.client import Client, Request
from toolsift.upstream.mcp import listing

pytestmark = pytest.mark.anyio

STRAY = '{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"The ledger is locked"}}'


@dataclass(eq=False)
class Attentive(Request):
    heard: list = field(default_factory=list)

    async def ask(self, questions):
        self.heard.append("question")
        return {key: {"action": "accept"} for key in questions}

    async def progress(self, done, total, message):
        self.heard.append(done)

    async def log(self, params):
        self.heard.append(params["data"])


@asynccontextmanager
async def connected(home, settings=(), **quirks):
    entry = stdio_server(home, "s", **quirks) | dict(settings)
    home.configure({"s": entry}, search={"semantic": False}, approval="off")
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        yield client


@asynccontextmanager
async def window(gateway, home, capabilities):
    async def ignore(*_):
        pass

    async with client_of(gateway, home) as client:
        client.capabilities = capabilities
        with client.listening(ignore):
            yield client


def offers(home):
    return [event["offer"] for event in home.events("s", "initialize")]


async def test_a_windows_server_is_offered_what_it_has_and_costs_other_windows_no_tools(home):
    apps = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
    able = {"elicitation": {}, "sampling": {"tools": {}}, **apps}
    async with connected(home, {"sampling": True}, asking_tools=[tool("interview")]) as nobody:
        await answer(nobody, "s.interview")
        gateway = nobody.workspace.gateway
        async with window(gateway, home, {"experimental": {"x": {}}}) as plain:
            await answer(plain, "s.read")
            assert not plain.view.names.matches("s.interview")
            async with window(gateway, home, able) as capable:
                await answer(capable, "s.interview")
    everything = {"elicitation": {"form": {}, "url": {}}, "roots": {"listChanged": True}, "sampling": {}, **apps}
    assert offers(home) == [everything, {}, able]


@pytest.mark.parametrize(
    ("unknown", "taken"), [("form", {"elicitation": {}, "roots": {"listChanged": True}}), ("elicitation", {})]
)
async def test_a_server_that_refuses_the_offer_gets_a_plainer_one(home, unknown, taken):
    async with connected(home, unknown_words=[unknown]) as client:
        await answer(client, "s.write")
    assert offers(home)[-1] == taken and len(home.events("s", "start")) == 1


async def test_a_server_that_refuses_meta_is_called_without(home):
    async with connected(home, no_meta=True) as client:
        assert await value(client, "s.write", tag="once") == {"tag": "once"}
    assert runs(home, "s", "once") == 1


async def test_a_call_after_a_change_of_roots_waits_for_them(home):
    async with connected(home, roots=True) as first, window(first.workspace.gateway, home, {"roots": {}}) as client:
        for uri in ("file:///a", "file:///b"):

            async def roots(uri=uri):
                await anyio.sleep(0.2)
                return {"roots": [{"uri": uri}]}

            client.offer_roots(roots)
            assert await value(client, "s.read", do="roots") == [uri]
    assert len(home.events("s", "start")) == 1


async def test_an_error_with_a_null_id_fails_the_call_that_is_left_unanswered(home):
    async with connected(home) as client, anyio.create_task_group() as tasks:

        async def other_call():
            assert await value(client, "s.write", do="wait", seconds=1.5, tag="other")

        tasks.start_soon(other_call)
        await eventually(lambda: runs(home, "s", "other"))
        for _ in range(2):
            with pytest.raises(UpstreamError, match=r"The ledger is locked\. The call may have run"):
                await answer(client, "s.write", do="raw", line=STRAY)


async def test_an_error_that_answers_a_notification_fails_no_request(home):
    async with connected(home, answers_notifications=True, list_seconds=1.3) as client:
        assert await value(client, "s.read") == {}


async def test_an_integer_too_long_for_python_arrives_as_text(home):
    line = reply('{"content":[],"structuredContent":{"n":' + "7" * 5_000 + "}}")
    async with connected(home) as client:
        result = await call(Request(client, max_tokens=0), "s.read", {"do": "raw", "line": line})
    assert result["structuredContent"] == {"n": "7" * 5_000}


async def test_an_answer_that_came_while_toolsift_was_stopped_counts(home):
    async with connected(home, {"timeout": 1}) as client, anyio.create_task_group() as tasks:

        async def stop_the_loop():
            await eventually(lambda: runs(home, "s", "stopped"))
            open_gate(home, "s")
            threading.Event().wait(1.5)

        tasks.start_soon(stop_the_loop)
        assert await value(client, "s.write", do="answer_when_let", tag="stopped")


async def test_a_tool_that_needs_a_task_is_called_like_any_other(home):
    research = tool("research", execution={"taskSupport": "required"})
    async with connected(home, tools=[research]) as client, anyio.create_task_group() as tasks:
        assert await answer(client, "s.research") == "task done"
        tasks.start_soon(call, request := Attentive(client), "s.research", {"hang": True})
        assert await eventually(lambda: request.heard) == [1]
        tasks.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            await eventually(lambda: home.events("s", "task cancelled"))


async def test_what_may_be_about_another_clients_call_is_not_passed_on(home):
    home.configure({"s": home.chatty("s")}, search={"semantic": False})
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:

        async def heard_by(one, name):
            result = await call(request := Attentive(one, capabilities={"elicitation": {}}), name, {})
            return [item for item in request.heard if isinstance(item, str)], text_of(result)

        assert (await heard_by(client, "s.count"))[0] == ["debug", "error"]
        assert (await heard_by(Client(client.workspace), "s.count"))[0] == []
        assert (await heard_by(client, "s.ask"))[0] == ["question"]

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call, Request(client), "s.hang", {})
            await eventually(lambda: home.events("s", "hanging"))
            tasks.cancel_scope.cancel()
        heard, text = await heard_by(client, "s.ask")  # It is another connection, as over HTTP with no tokens.
        assert not heard and json.loads(text.splitlines()[0]) == {"action": "cancel"} and "has not seen it" in text


async def test_a_server_with_a_subscription_is_restarted_unasked(home):
    async with connected(home) as client:
        await (await client.workspace.server("s").start()).subscribe("note://a")
        with pytest.raises(UpstreamError, match="exited"):
            await answer(client, "s.write", do="crash")
        await eventually(lambda: len({event["pid"] for event in home.events("s", "subscribe")}) == 2)


@pytest.mark.parametrize(("ttl", "name"), [(500, "s.read"), (0, "s.new")])
async def test_a_list_is_read_again_on_use_once_its_time_is_up(home, ttl, name):
    async def is_listed():
        try:
            await answer(client, name)
        except Exception as error:
            assert "no tool" in str(error)
        return client.view.names.matches("s.new")

    async with connected(home, probe="modern", ttl=ttl) as client:
        await answer(client, "s.write", do="add_in_silence", tool="new")
        await eventually(is_listed)
    assert len(home.events("s", "list")) <= 3


@pytest.mark.parametrize(("probe", "names"), [("modern", ["read", "write"]), ("legacy", ["read"])])
async def test_an_empty_cursor_ends_a_list_only_in_the_handshake_era(home, probe, names):
    async with connected(home, probe=probe, empty_cursor=True) as client:
        await client.workspace.server("s").start()
        assert [tool.name for tool in client.view.tools] == names


async def test_a_running_server_is_listed_again_each_day(home, monkeypatch):
    async with connected(home) as client:
        await (server := client.workspace.server("s")).start()
        clock = type("Clock", (), {"now": time.time(), "time": lambda self: self.now})()
        monkeypatch.setattr(servers, "time", clock)
        for hours, listings in ((25, 2), (1, 2), (25, 3)):
            clock.now += hours * 3_600
            server.list_if_stale()
            if server.listing:
                await server.listing.done.wait()
            assert len(home.events("s", "list")) == listings


async def test_a_slow_list_keeps_its_last_entries_until_it_arrives(home, monkeypatch):
    async with connected(home, prompts=["old"]) as client:
        await (server := client.workspace.server("s")).start()
        server.stop()
        set_quirks(home, "s", prompts=["new"], gated_prompts=True)
        monkeypatch.setattr(listing, "_EXTRAS_SECONDS", 0.1)
        await answer(client, "s.read")
        assert (
            server.catalog.prompts == [{"name": "old"}] and "prompts may be out of date" in server.catalog.warnings[0]
        )
        open_gate(home, "s")
        await eventually(lambda: server.catalog.prompts == [{"name": "new"}] and not server.catalog.warnings)


async def test_a_catalog_that_was_not_saved_is_saved_later_whatever_else_was(home, monkeypatch):
    def save_unless_locked(*arguments):
        if locked:
            raise StoreError("The store is locked.")
        save(*arguments)

    async with connected(home) as client:
        gateway, server = client.workspace.gateway, client.workspace.server("s")
        locked, save = True, gateway.store.save_catalog
        monkeypatch.setattr(gateway.store, "save_catalog", save_unless_locked)
        await server.start()
        await server.failed(UpstreamError("It broke."))
        assert not gateway.store.catalog(server.entry.address.key)
        locked = False
        server.apply(server.read_update({}))
        await eventually(lambda: gateway.store.catalog(server.entry.address.key))
