"""`toolsift.Toolbox`, over real server processes."""

import asyncio
import json
import subprocess
import sys
import threading

import anyio
import psutil
import pytest
from pydantic import TypeAdapter
from support.api_server import api_server
from support.helpers import DEADLINE, eventually, hit_ids, tool
from support.specs import operation, parameter, spec

from toolsift import Toolbox, ToolsiftError

pytestmark = pytest.mark.anyio

KEYWORDS = {"search": {"semantic": False}}
CITY = {"city": {"type": "string"}, "days": {"type": "integer"}}
WEATHER = [
    tool("get_forecast", "Get the weather forecast for a city.", CITY, ["city"], read_only=True),
    tool("delete_station", "Delete a weather station."),
    tool("get_history", "Get past readings."),
    tool("get_map", "Draw the radar map."),
]
READINGS = [{"day": day, "note": f"reading {day} of the season"} for day in range(3_000)]
PICTURE = {"type": "image", "mimeType": "image/png", "data": "aGk="}
RESULTS = {
    "get_history": {"content": [{"type": "text", "text": json.dumps(READINGS)}]},
    "get_map": {"content": [PICTURE]},
}


def convert(celsius: float) -> float:
    """Convert a temperature to Fahrenheit."""
    return celsius * 9 / 5 + 32


@pytest.fixture
def config(inside):
    return {"mcpServers": {"weather": inside.replay("weather", WEATHER, results=RESULTS)}, **KEYWORDS}


async def test_servers_and_functions_are_searched_called_and_scripted_alike(config):
    async with Toolbox(config) as box:
        box.add("local", [convert])
        assert hit_ids((await box.call("search_tools", '{"query": "fahrenheit"}')).text) == ["local.convert"]

        by_id = await box.call("weather.get_forecast", {"city": "Oslo", "days": "2"})
        assert (by_id.is_error, by_id.value) == (False, {"city": "Oslo", "days": 2})
        assert by_id.content == [{"type": "text", "text": by_id.text}]
        wrapped = await box.call("call_tool", json.dumps({"name": "local.convert", "arguments": {"celsius": "100"}}))
        assert (wrapped.text, wrapped.value) == ("212.0", 212)
        code = "await local_.convert(celsius=(await weather.get_forecast(city='x', days=10))['days'])"
        assert (await box.call("execute_code", {"code": code})).text == "50.0"

        large = await box.call("weather.get_history")
        assert large.value == READINGS and len(large.text) < 5_000
        stored = large.text.split('read_result(id="')[1].split('"')[0]
        assert "reading 2999" in (await box.call("read_result", {"id": stored, "path": "$[-1]"})).text
        picture = await box.call("weather.get_map", "")
        assert (picture.text, picture.content) == ("[image: image/png]", [PICTURE])


async def test_a_bad_call_is_a_result_that_says_what_to_do(inside, config):
    config["mcpServers"]["weather"] |= {"confirm": ["delete_*"], "exclude": ["get_map"]}
    config["mcpServers"]["broken"] = {"command": "no-such-program-anywhere"}
    async with Toolbox(config) as box:
        box.add("local", [convert])
        for name, arguments, says in [
            ("local.convert", '{"celsius": ', "not valid JSON"),
            ("local.convert", "[1]", "should be an object"),
            ("local.convert", {"celsius": "warm"}, "local.convert(celsius"),
            ("local.convrt", {}, "Did you mean"),
            ("", None, "no tool"),
            ("call_readonly_tool", {"name": "local.convert", "arguments": {"celsius": 1}}, "call_tool"),
            ("weather.get_map", {}, "no tool"),
            ("weather.delete_station", {}, "confirmation"),
            ("broken.anything", {}, "no-such-program-anywhere"),
        ]:
            result = await box.call(name, arguments)
            assert result.is_error and says in result.text, result
    assert inside.events("weather", "call") == []


async def test_definitions_have_the_shape_that_each_api_wants(config):
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam

    config["mcpServers"]["weather.eu 2"] = config["mcpServers"]["weather"]
    async with Toolbox(config, mode="direct") as box:
        box.add("local", [convert])
        chat, responses, anthropic, mcp = [
            await box.definitions(api) for api in ("openai", "openai-responses", "anthropic", "mcp")
        ]
        assert TypeAdapter(list[ChatCompletionFunctionToolParam]).validate_python(chat) == chat
        assert TypeAdapter(list[FunctionToolParam]).validate_python(responses) == responses
        assert not any(definition["strict"] for definition in responses)
        assert anthropic == [
            {"name": own["name"], "description": own["description"], "input_schema": own["inputSchema"]} for own in mcp
        ]
        # Two tools of one name are both there, under names that every provider takes, and each can be called.
        forecasts = [own["function"]["name"] for own in chat if "forecast" in own["function"]["name"]]
        assert sorted(forecasts) == ["weather__get_forecast", "weather_eu_2__get_forecast"]
        for name in forecasts:
            assert (await box.call(name, {"city": name})).value == {"city": name}
        with pytest.raises(ValueError, match="openai-responses"):
            await box.definitions("gemini")


@pytest.mark.parametrize("mode", ["search", "auto", "code"])
async def test_the_tools_stay_the_same_from_the_first_turn_on(config, mode):
    async with Toolbox(config, mode=mode) as box:
        box.add("local", [convert])
        first = json.dumps(mine := await box.definitions())
        mine[0]["function"]["parameters"]["properties"].clear()
        await box.suggest("What is the weather forecast?")
        await box.call("search_tools", {"query": "radar"})
        await box.call("weather.get_forecast", {"city": "Oslo"})
        assert json.dumps(await box.definitions()) == first
    assert ("local__convert" in first, "weather__get_map" in first) == (mode == "auto", mode == "auto")


async def test_a_profile_narrows_the_servers_and_never_drops_the_callers_functions_unnoticed(inside, config, caplog):
    def look() -> str:
        """Look around."""
        return "seen"

    inside.configure(config["mcpServers"], profiles={"safe": {"servers": ["weather"], "readOnly": True}}, **KEYWORDS)
    box = Toolbox(profile="safe", mode="direct")
    box.add("local", [look], read_only=True)
    box.add("local", [convert])
    async with box:
        names = {definition["name"] for definition in await box.definitions("mcp")}
        assert names == {"local__look", "weather__get_forecast", "read_result"}
        with pytest.raises(ToolsiftError, match="another name"):
            box.add("weather", [look])
        await box.call("local__look")
        await box.suggest("Look at what the user wrote")
    assert caplog.messages == ['The profile "safe" hides these functions of local: convert.']
    assert [entry["tool"] for entry in inside.json("log")] == ["local.look"]


async def test_an_api_spec_is_a_server_too(inside):
    path = inside.folder / "orders.json"
    path.write_text(json.dumps(spec({"/orders/{id}": {"get": operation("getOrder", parameter("id", "path"))}})))
    with api_server() as api:
        api.routes["/orders/7"] = {"state": "sent"}
        async with Toolbox({"mcpServers": {"shop": {"openapi": path, "baseUrl": api.url}}, **KEYWORDS}) as box:
            assert (await box.call("shop.getOrder", {"id": 7})).value == {"state": "sent"}


async def test_a_python_script_need_not_avoid_the_keywords_of_lua(inside):
    def repeat(text: str) -> str:
        return text * 2

    async with Toolbox(KEYWORDS) as box:
        box.add("local", [repeat])
        for code in ("local.repeat(text='a')", "local_.repeat_(text='a')", "local = 'a'\nlocal_.repeat(text=local)"):
            assert (await box.call("execute_code", {"code": code})).text == "aa"


async def test_direct_mode_gives_the_instructions_of_the_servers(inside):
    server = inside.replay("weather", WEATHER, instructions="Name cities in English.")
    async with Toolbox({"mcpServers": {"weather": server}, **KEYWORDS}, mode="direct") as box:
        assert await box.instructions() == "# The server weather\nName cities in English."


async def test_with_a_dict_the_advice_to_log_in_names_no_path(inside):
    with api_server() as remote:
        remote.routes["/mcp"] = 401, {"WWW-Authenticate": f'Bearer resource_metadata="{remote.url}/about"'}, b""
        async with Toolbox({"mcpServers": {"notes": {"url": f"{remote.url}/mcp"}}, **KEYWORDS}) as box:
            assert "`toolsift login notes --config A_FILE_WITH_THIS_SERVER`" in (await box.call("notes.find")).text


async def test_mistakes_of_the_program_raise(inside):
    for given, options, says in [
        ("missing.json", {}, "no config file"),
        ({"mcpServers": []} | {"mode": "fast"}, {}, "mode"),
        ({"mcpServers": {"a": {"command": print}}}, {}, "only what JSON can"),
        ({"mcpServers": {"a": {"command": "a"}}, "approval": "strict"}, {}, "needs a config file"),
        ({}, {"profile": "nobody"}, "no profile"),
    ]:
        with pytest.raises(ToolsiftError, match=says):
            async with Toolbox(given, **options):
                pass
    with pytest.raises(ValueError, match="direct"):
        Toolbox(mode="fast")

    box = Toolbox(KEYWORDS)
    with pytest.raises(RuntimeError, match="async with"):
        await box.definitions()
    with pytest.raises(KeyError, match="as itself"):
        async with box:
            with pytest.raises(RuntimeError, match="open already"):
                await box.__aenter__()
            with pytest.raises(RuntimeError, match="event loop that opened it"):
                await asyncio.to_thread(asyncio.run, box.call("search_tools"))
            raise KeyError("as itself")


async def test_it_may_be_left_in_another_task_and_ends_the_calls_in_flight(inside):
    server = inside.replay("slow", [tool("wait")], delays={"wait": DEADLINE})
    box, threads = Toolbox({"mcpServers": {"slow": server}, **KEYWORDS}), set(threading.enumerate())
    children, tasks = set(psutil.Process().children()), asyncio.all_tasks()
    await asyncio.create_task(box.__aenter__())
    waiting = asyncio.create_task(box.call("slow.wait"))
    await eventually(lambda: inside.events("slow", "call"))
    await asyncio.create_task(box.__aexit__())

    assert "may have run" in (await waiting).text
    assert set(psutil.Process().children()) <= children and asyncio.all_tasks() <= tasks
    assert {thread.name for thread in set(threading.enumerate()) - threads} <= {"AnyIO worker thread"}


async def test_cancelling_it_while_a_server_starts_leaves_nothing_running(inside):
    server = inside.replay("stuck", [], gate=str(inside.folder / "never"))
    children = set(psutil.Process().children())

    async def enter():
        async with Toolbox({"mcpServers": {"stuck": server}, **KEYWORDS}):
            raise AssertionError("It did not wait for the server.")

    async with anyio.create_task_group() as group:
        group.start_soon(enter)
        await eventually(lambda: inside.events("stuck", "start"))
        group.cancel_scope.cancel()
    assert set(psutil.Process().children()) <= children


PROGRAM = """
import asyncio, gc, logging, os, signal, sys, threading, warnings
import toolsift

assert not {"anyio", "pydantic", "numpy", "mcp"} & sys.modules.keys()

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    loggers = [(log.level, list(log.handlers)) for log in map(logging.getLogger, ("", "toolsift", "huggingface_hub"))]
    variables = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    return gc.get_threshold(), gc.get_freeze_count(), handlers, loggers, variables, os.getcwd(), sys.stdout

async def main():
    import huggingface_hub.utils.logging, psutil
    before = state()
    async with toolsift.Toolbox() as box:
        print(await box.suggest("Will I need an umbrella in Oslo?"))
        assert (await box.call("execute_code", {"code": "await weather.get_forecast(city='Oslo')"})).value
        assert state() == before, (state(), before)
    assert all(one.status() == "zombie" for one in psutil.Process().children(recursive=True))

asyncio.run(main())
for thread in set(threading.enumerate()) - {threading.main_thread()}:
    thread.join(20)
    assert not thread.is_alive(), thread
"""


def test_it_changes_nothing_in_the_program_and_starts_no_daemon(semantic_home):
    semantic_home.configure({"weather": semantic_home.replay("weather", WEATHER)})
    variables = semantic_home.env | {"TOOLSIFT_DAEMON": "1"}
    done = subprocess.run([sys.executable, "-W", "error", "-c", PROGRAM], env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    assert hit_ids(done.stdout)[0] == "weather.get_forecast"  # by meaning, in the very first search
    assert not semantic_home.config.with_name("run").exists()
