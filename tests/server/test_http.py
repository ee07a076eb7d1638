"""`toolsift serve --http`, and its tokens."""

import json
import socket
import sys

import anyio
import httpx2
import mcp_types as types
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from support.browser import chromium
from support.helpers import DEADLINE, HELLO, ask, eventually, free_port, hit_ids, http_client, listening, post, tool

pytestmark = pytest.mark.anyio


async def test_clients_of_both_eras_share_one_server_process(home):
    home.configure({"s": home.replay("s", [tool("echo")])})
    with home.serving_http() as url:
        async with http_client(url, mode="legacy") as old, http_client(url) as new:
            assert new.protocol_version != old.protocol_version
            for number, client in enumerate((old, new, old)):
                assert await ask(client, "call_tool", name="s.echo", arguments={"n": number}) == f'{{"n": {number}}}'
    assert len(home.events("s", "start")) == 1


async def test_a_question_reaches_the_client_whose_call_it_is_or_nobody(home):
    home.configure({"s": home.chatty("s", "legacy")})
    asked = []

    def answering(name):
        async def elicit(context, params):
            asked.append(name)
            return types.ElicitResult(action="accept", content={})

        return {"elicitation_callback": elicit}

    with home.serving_http() as url:
        async with (
            http_client(url, mode="legacy", **answering("old")) as old,
            http_client(url, **answering("new")) as new,
        ):
            for client in (old, new):
                assert json.loads(await ask(client, "s.ask"))["action"] == "accept"
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(ask, new, "s.hang")
                await eventually(lambda: home.events("s", "hanging"))
                assert json.loads((await ask(old, "s.ask")).splitlines()[0])["action"] == "cancel"
                tasks.cancel_scope.cancel()
            await eventually(lambda: home.events("s", "cancelled"))
    assert asked == ["old", "new"]


USE_THE_GATEWAY = """async ([url, token, hello]) => {
    const headers = {"Content-Type": "application/json", Accept: "application/json, text/event-stream"};
    const send = (body) => fetch(url, {method: "POST", headers, body: JSON.stringify({jsonrpc: "2.0", ...body})});
    try {
        const refused = await send(hello);
        headers.Authorization = `Bearer ${token}`;
        headers["Mcp-Session-Id"] = (await send(hello)).headers.get("Mcp-Session-Id");
        headers["Mcp-Protocol-Version"] = hello.params.protocolVersion;
        await send({method: "notifications/initialized"});
        const called = await send({id: 2, method: "tools/call", params: {name: "s.echo", arguments: {n: 4711}}});
        const answer = await called.text();
        const ended = await fetch(url, {method: "DELETE", headers});
        return [refused.headers.get("WWW-Authenticate"), answer.includes("4711"), ended.status];
    } catch (error) {
        return error.name;
    }
}"""


async def test_only_a_page_from_an_allowed_origin_can_use_the_gateway(home, tmp_path_factory):
    port, pages = free_port(), tmp_path_factory.mktemp("pages")
    home.configure({"s": home.replay("s", [tool("echo")])}, allowedHosts=[f"http://localhost:{port}"])
    token = home.token("page")
    site = [sys.executable, "-m", "http.server", str(port), "--bind", "127.0.0.1", "--directory", pages]
    with home.serving_http() as url, listening(site, port):
        async with chromium() as page:
            for host, outcome in {
                "localhost": ['Bearer realm="toolsift"', True, 200],
                "127.0.0.1": "TypeError",
            }.items():
                await page.goto(f"http://{host}:{port}")
                assert await page.evaluate(USE_THE_GATEWAY, [url, token, HELLO]) == outcome
        dashboard = post(url.replace("/mcp", "/ui"), origin=f"http://localhost:{port}")
        assert "Access-Control-Allow-Origin" not in dashboard.headers
    assert len(home.events("s", "call")) == 1


def test_host_origin_and_health(home):
    home.configure({}, allowedHosts=["host.docker.internal"])
    with home.serving_http() as url:
        own = url.removesuffix("/mcp")
        assert httpx2.get(f"{own}/health").json() == {"status": "ok"}
        assert post(f"{own}/other").status_code == 404
        for host, status in {
            "localhost:1": 200,
            "host.docker.internal:8765": 200,
            "evil.example": 421,
            "a@localhost": 421,
        }.items():
            assert post(url, host=host).status_code == status, host
        assert post(url, origin=own).status_code == 200
        for origin in ("http://evil.example", "http://localhost:1", "http://127.0.0.1:1", "null"):
            assert post(url, origin=origin).status_code == 403, origin


async def test_once_there_has_been_a_token_every_request_needs_one(home):
    home.configure({"s": home.chatty("s")})
    with home.serving_http() as url:
        assert post(url).status_code == 200
        first, second = (home.run("token", "create", name).stdout.removesuffix("\n") for name in ("first", "second"))
        assert first.isprintable() and " " not in first
        assert "already" in home.run("token", "create", "first", code=1).stderr
        assert [post(url, **h).status_code for h in ({}, {"authorization": f"Bearer {first}x"})] == [401, 401]

        async with http_client(url, first) as client:
            assert first not in await ask(client, "s.meta")
        session = {"mcp-session-id": post(url, authorization=f"Bearer {first}").headers["mcp-session-id"]}
        ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
        assert [post(url, ping, authorization=f"Bearer {t}", **session).status_code for t in (first, second)] == [
            200,
            404,
        ]

        for name in ("first", "second"):
            home.run("token", "revoke", name)
        assert [post(url, **h).status_code for h in ({}, {"authorization": f"Bearer {first}"})] == [401, 401]

    assert [bool(token["revokedAt"]) for token in home.json("token", "list")] == [True, True]
    assert not any(first.encode() in file.read_bytes() for file in home.folder.rglob("*") if file.is_file())


async def test_a_client_in_a_container_searches_and_calls_under_dockers_name_for_the_host(home):
    home.configure({"s": home.replay("s", [tool("echo", "Repeat the input")])}, allowedHosts=["host.docker.internal"])
    token = home.run("token", "create", "open-webui").stdout.strip()
    sent = set()

    async def note(request):
        sent.add((request.url.host, request.headers["host"]))

    with home.serving_http() as url:
        host = f"host.docker.internal:{httpx2.URL(url).port}"
        assert post(url, host=host).status_code == 401
        headers = {"Host": host, "Authorization": f"Bearer {token}"}
        for era in ({"mode": "legacy"}, {}):
            async with (
                httpx2.AsyncClient(headers=headers, timeout=DEADLINE, event_hooks={"request": [note]}) as http,
                Client(streamable_http_client(url, http_client=http), cache=None, **era) as client,
            ):
                assert hit_ids(await ask(client, "search_tools", query="repeat the input")) == ["s.echo"]
                assert await ask(client, "call_tool", name="s.echo", arguments={"n": 1}) == '{"n": 1}'
    assert sent == {("127.0.0.1", host)}


def test_addresses_that_are_refused(home):
    exposed = home.run("serve", "--http", "0.0.0.0:0", code=1).stderr
    assert "toolsift token create" in exposed and "allowedHosts" in exposed
    assert "give a port" in home.run("serve", "--http", "localhost", code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another host or port" in home.run("serve", "--http", taken.getsockname()[1], code=1).stderr
