"""Each client's share of one process, and what it is told at a limit."""

import json
import threading
import tracemalloc

import anyio
import httpx2
import pytest
from pydantic_core import from_json, to_json
from support.core import answer, client_of, gateway_in
from support.helpers import DEADLINE, HELLO, tool

from toolsift import large_json, limits
from toolsift.fairness import current_client, in_thread
from toolsift.large_json import is_large
from toolsift.server.app import App
from toolsift.server.tenants import Tenant
from toolsift.text import compact_json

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


@pytest.mark.parametrize("encode", [compact_json, to_json])
def test_json_written_in_pieces_is_the_same(encode):
    rows, text = [{"id": n, "tags": ["é", None, 1.5]} for n in range(3_000)], 'a"\\\n😀' * 50_000
    for value in (rows, text, [1, text, [], rows, {}], {"a": {"b": rows}, 7: text, 'q"': dict(enumerate(rows))}):
        assert is_large(value) and large_json.dumps(value, encode) == encode(value)


@pytest.mark.parametrize(
    "last",
    ["1e2", '"\\ud83d\\ude00"', '"\\ud83d"', "NaN", "[" * 150 + "]" * 150, "[" * 250 + "]" * 250, "[" * 5_000, "{"],
    ids=lambda last: f"{last[:8]}{len(last)}",
)
def test_json_read_in_turns_is_accepted_or_refused_as_usual(last):
    def outcome(read):
        try:
            return read(data)
        except ValueError as error:
            return "recursion limit" in str(error)

    data = ("[" + '{"id": 1, "name": "a name that is long enough for a megabyte"},' * 21_000 + last + "]").encode()
    assert outcome(large_json.loads) == outcome(lambda data: from_json(data, allow_inf_nan=False))


def test_the_pieces_do_not_wait_for_the_collector():
    tracemalloc.start()
    try:
        large_json.dumps(["x" * 2**22], compact_json)
        assert tracemalloc.get_traced_memory()[0] < 2**20
    finally:
        tracemalloc.stop()


def test_the_beginning_of_a_value_is_written_as_the_whole_begins():
    value = {"a": [{"id": n, "tags": ["x"]} for n in range(1_000)], "b": 1}
    assert compact_json(large_json.beginning(value, 100))[:100] == compact_json(value)[:100]
    assert len(compact_json(large_json.beginning(value, 100))) < 1_000 and large_json.beginning(value, 10**6) == value
    assert large_json.beginning({"a": ["abcdef", 1]}, 100, chars=3) == {"a": ["abc", 1]}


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
