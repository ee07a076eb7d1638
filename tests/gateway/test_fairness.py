"""Each client's share of one process, and what it is told at a limit."""

import json
import threading

import anyio
import httpx2
import pytest
from support.core import answer, client_of, gateway_in
from support.helpers import DEADLINE, HELLO, tool

from toolsift import limits
from toolsift.fairness import current_client, in_thread, is_large
from toolsift.server.app import App
from toolsift.server.tenants import Tenant

pytestmark = pytest.mark.anyio

KEYWORDS = {"search": {"semantic": False}}


async def test_a_clients_blocked_work_takes_two_threads_and_nobody_elses():
    release, running = threading.Event(), []

    def block():
        running.append(1)
        release.wait(DEADLINE)

    async with anyio.create_task_group() as tasks:
        current_client.set("greedy")
        for _ in range(50):
            tasks.start_soon(in_thread, block)
        await anyio.wait_all_tasks_blocked()
        current_client.set("modest")
        assert await in_thread(int, "1") == await anyio.to_thread.run_sync(int, "1")
        assert len(running) <= 2
        release.set()
    assert len(running) == 50


def test_a_value_is_large_by_its_text_or_by_its_parts():
    assert not any(map(is_large, (None, "x" * 50_000, {"rows": [{"id": 1}] * 500})))
    assert all(map(is_large, ({"a": ["x" * 200_000]}, [0] * 3_000, {"rows": [{"id": 1}] * 1_500})))


async def test_a_window_searches_while_anothers_index_is_being_built(home):
    home.configure(
        {"s": home.replay("s", [tool("echo"), tool("other")])}, profiles={"few": {"exclude": ["s.other"]}}, **KEYWORDS
    )
    async with (
        gateway_in(home) as gateway,
        client_of(gateway, home) as first,
        client_of(gateway, home, profile="few") as second,
    ):
        await first.wait_for_catalogs()
        with first.workspace.index._corpus(first.view).building:
            assert "s.echo" in await answer(second, "search_tools", query="echo")


async def test_the_session_past_the_limit_is_told_the_limit_and_the_remedy(home, monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS_PER_TOKEN", 1)
    home.configure({}, **KEYWORDS)
    async with gateway_in(home) as gateway, client_of(gateway, home) as client, anyio.create_task_group() as tasks:
        await tasks.start((tenant := Tenant(App(client))).run)
        headers = {"Accept": "application/json, text/event-stream"}
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(tenant), headers=headers) as http:
            first, second = [await http.post("http://127.0.0.1/mcp", json=HELLO) for _ in range(2)]
        await tenant.close()
    assert (first.status_code, second.status_code) == (200, 503)
    assert "which is the limit. End each session with DELETE" in json.loads(second.content)["error"]["message"]
