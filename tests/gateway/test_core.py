"""`Gateway`, `Workspace`, `Client` and `Request`, built in this process."""

import gc
import logging
import re
from collections import Counter

import anyio
import psutil
import pytest
from support.core import answer, client_of, gateway_in, value
from support.helpers import ROOT, eventually, hit_ids, tool

from toolsift.catalog.results import text_result
from toolsift.catalog.tool import Catalog
from toolsift.config.load import Config, load
from toolsift.errors import RequestError, ToolsiftError
from toolsift.gateway import resources
from toolsift.gateway.client import Client, Request
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.pool import Pool
from toolsift.gateway.servers import Server
from toolsift.gateway.workspace import Workspace
from toolsift.store.store import Store
from toolsift.tasks import background_tasks
from toolsift.upstream.interface import Upstream
from toolsift.view.servers import ServerView
from toolsift.view.view import View
from toolsift.wording import FOR_DASHBOARD, FOR_MODEL, FOR_TERMINAL

pytestmark = pytest.mark.anyio

KEYWORDS = {"search": {"semantic": False}}


class Doubler(Upstream):
    """The least that a new kind of upstream has to be."""

    fixed_catalog = Catalog(
        [tool("double", "Double a number.", {"n": {"type": "integer"}}, ["n"], read_only=True), tool("erase")]
    )

    async def call(self, tool, arguments, caller):
        return text_result("x" * 40_000 if tool.name == "erase" else str(2 * arguments["n"]))


def doubler(entry, _):
    return Doubler(entry.name, entry.settings)


async def test_two_clients_of_one_gateway_see_nothing_of_each_other(home):
    echo = home.replay(
        "echo", [tool("read", read_only=True), tool("write")], results={"read": text_result("x" * 90_000)}
    )
    home.configure(
        {"echo": echo | {"env": {"WHO": "${WHO}"}}, "chat": home.chatty("chat"), "other": home.chatty("other")},
        profiles={"left": {}, "right": {"exclude": ["write"]}},
        **KEYWORDS,
    )
    heard = {"left": [], "right": []}
    for side in heard:
        (home.folder / side).mkdir()

    def connect(side):
        return client_of(gateway, home, home.folder / side, {"WHO": side, "TZ": side}, profile=side)

    def listen(client):
        async def note(*notification):
            heard[client.profile].append(notification)

        async def roots():
            return {"roots": [{"uri": f"file:///{client.profile}"}]}

        client.offer_roots(roots)
        return client.listening(note)

    async with gateway_in(home) as gateway, connect("left") as left:
        async with connect("right") as right:
            with listen(left), listen(right):
                stored = [re.search(r"r_[\w-]+", await answer(client, "echo.read"))[0] for client in (left, right)]
                starts = home.events("echo", "start")
                assert [(s["cwd"], s["env"]["WHO"], s["env"]["TZ"]) for s in starts] == [
                    (str(home.folder / side), side, side) for side in heard
                ]
                for client, own, others in ((left, *stored), (right, *stored[::-1])):
                    assert await value(client, "chat.roots") == {"roots": [{"uri": f"file:///{client.profile}"}]}
                    assert "xxx" in await answer(client, "read_result", id=own)
                    with pytest.raises(RequestError, match="no stored result"):
                        await answer(client, "read_result", id=others)

                assert "echo.write" in hit_ids(await answer(left, "search_tools", query="write"))
                assert "echo.write" not in hit_ids(await answer(right, "search_tools", query="write"))

                await answer(left, "chat.link")
                assert await resources.locate(left, "secret://unlisted") == ("chat", "secret://unlisted")
                with pytest.raises(RequestError, match="not found"):
                    await resources.locate(right, "secret://unlisted")

                await left.workspace.server("chat").upstream().subscribe("note://a")
                for client in (right, left):
                    await answer(client, "chat.touch")
                await eventually(lambda: heard["left"])
                assert heard == {
                    "left": [("chat", "notifications/resources/updated", {"uri": "note://a"})],
                    "right": [],
                }

        assert [psutil.pid_exists(start["pid"]) for start in starts] == [True, False]
        assert await value(left, "echo.write", n=1) == {"n": 1}
    assert not psutil.pid_exists(starts[0]["pid"])


async def test_windows_share_what_is_worked_out_and_leave_nothing_behind(home):
    servers = {"s": home.replay("s", [tool("ping")]) | {"env": {"TOKEN": "${TOKEN:-}"}}}
    home.configure(servers, **KEYWORDS)

    def alive():
        gc.collect()
        kinds = (Workspace, Client, Server, Upstream, View, ServerView, Catalog, Config)
        return Counter(type(item).__name__ for item in gc.get_objects() if isinstance(item, kinds))

    async def visit(number):
        (folder := home.folder / str(number)).mkdir()
        async with client_of(gateway, home, folder, watch=True) as client:
            await answer(client, "s.ping")
            assert client.view.servers["s"] is first.view.servers["s"]
            home.configure(servers | {f"extra{number}": {"command": "x", "disabled": True}}, **KEYWORDS)
            for one in (client, first):
                await one.workspace.reload()
                assert hit_ids(await answer(one, "search_tools", query="ping")) == ["s.ping"]

    async with gateway_in(home) as gateway, client_of(gateway, home, watch=True) as first:
        await answer(first, "s.ping")
        await visit(0)
        before = alive()
        for number in range(1, 5):
            await visit(number)
        assert not alive() - before


async def test_a_new_kind_of_upstream_gets_the_whole_call_path(home):
    home.configure({"sums": {"command": "unused", "confirm": ["erase"]}}, **KEYWORDS)
    with Store(home.config.parent) as store:
        async with background_tasks() as tasks, client_of(gateway := Gateway(store, tasks, doubler), home) as client:
            assert hit_ids(await answer(client, "search_tools", query="double a number")) == ["sums.double"]
            assert await answer(client, "call_readonly_tool", name="sums.double", arguments={"n": "21"}) == "42"
            with pytest.raises(RequestError, match='missing "n"'):
                await answer(client, "sums.double")
            with pytest.raises(RequestError, match="needs the user's confirmation"):
                await answer(client, "sums.erase")
            with pytest.raises(RequestError, match="only tools"):
                await client.workspace.server("sums").upstream().request("prompts/get", {}, Request(client))
            await gateway.close()
        assert [entry.outcome for _, entry in store.log.newest_first()] == ["refused", "refused", "ok", "ok"]


async def test_the_pool_shares_an_upstream_only_for_the_same_launch_and_scope(home):
    home.configure({"s": {"command": "program"}})
    (home.folder / "other").mkdir()

    def entry(folder=".", **variables):
        return load(home.config, (home.folder / folder).resolve(), home.env | variables).servers["s"]

    async with background_tasks() as tasks:
        pool, observers = Pool(doubler, tasks), [object(), object()]
        first, second = (pool.acquire(entry(NOT_INHERITED=str(id(one))), "scope", one) for one in observers)
        others = [(entry(), "another scope"), (entry("other"), "scope"), (entry(HTTPS_PROXY="http://p"), "scope")]
        assert first is second and len({first, *(pool.acquire(*pair, object()) for pair in others)}) == 4
        assert [pool.release(first, one) for one in observers] == [False, True]
        assert pool.acquire(entry(), "scope", object()) is not first


async def test_each_face_words_the_next_step(home):
    home.configure({"s": home.replay("s", [tool("write")]), "off": {"command": "x", "disabled": True}}, **KEYWORDS)
    expected = {
        "s": ['search_tools(server="s") lists', '`toolsift search --server "s"` lists', "`toolsift search --server"],
        "zzz": ["with search_tools.", "with `toolsift search`.", "under Tools."],
        "off.t": ["The user can run `toolsift enable off", "Run `toolsift enable off", "` in a terminal."],
    }
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        for name, phrases in expected.items():
            with pytest.raises(ToolsiftError) as caught:
                await answer(client, "call_tool", name=name)
            for wording, phrase in zip((FOR_MODEL, FOR_TERMINAL, FOR_DASHBOARD), phrases, strict=True):
                assert phrase in caught.value.worded(wording) and phrase not in caught.value.message


async def test_a_failed_task_is_logged_and_the_others_go_on(caplog):
    rounds, done = [], anyio.Event()

    async def fail():
        raise RecursionError("in a task")

    async def step():
        rounds.append(None)
        if len(rounds) == 1:
            raise KeyError("in a loop")
        done.set()
        await anyio.sleep_forever()

    with caplog.at_level(logging.ERROR):
        async with background_tasks() as tasks:
            tasks.start(fail)
            tasks.repeat(step)
            await done.wait()
    assert "RecursionError: in a task" in caplog.text and "KeyError: 'in a loop'" in caplog.text


async def test_a_workflow_that_cannot_be_read_costs_only_itself(home):
    home.configure({}, **KEYWORDS)
    (folder := home.config.with_name("workflows")).mkdir()
    async with gateway_in(home) as gateway, client_of(gateway, home, watch=True) as client:
        (folder / "deep.py").write_text(f"def deep(x: {' | '.join(['int'] * 1_200)}):\n    return x\n")
        (folder / "plain.py").write_text("def plain():\n    'Plain.'\n    return 7\n")
        await client.workspace.reload()
        assert await answer(client, "workflows.plain") == "7"
        assert [warning for warning in client.workspace.server("workflows").catalog.warnings if "deep.py" in warning]


def test_only_the_faces_read_the_process_s_variables_and_folder():
    below = ("catalog", "gateway", "metatools", "results", "scripting", "store", "upstream", "view")
    files = [file for package in below for file in (ROOT / "src" / "toolsift" / package).rglob("*.py")]
    reading = [
        f.name for f in files if re.search(r"(?<!`)os\.(environ|getenv|getcwd)|Path\.(cwd|home)", f.read_text("utf-8"))
    ]
    assert files and reading == []
