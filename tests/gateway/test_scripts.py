"""`execute_code`, workflows and `toolsift run`, through the gateway. Each engine's own tests cover its language."""

import json
import re
import shutil

import anyio
import mcp_types as types
import pytest
from support.helpers import ROOT, ask, eventually, hit_ids, refusal, text, tool

pytestmark = pytest.mark.anyio

IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
ROWS = [{"id": n, "name": f"row {n}"} for n in range(5_000)]
RESULTS = {
    "rows": {"content": [{"type": "text", "text": json.dumps(ROWS)}]},
    "both": {"content": [{"type": "text", "text": "words"}], "structuredContent": {"n": 1}},
    "plain": {"content": [{"type": "text", "text": "007"}]},
    "wrapped": {
        "content": [{"type": "text", "text": json.dumps(row)} for row in ROWS],
        "structuredContent": {"result": ROWS},
    },
    "nothing": {"content": [], "structuredContent": {"result": []}},
    "verdict": {"content": [{"type": "text", "text": '{"result": 1}'}], "structuredContent": {"result": 1}},
    "picture": {"content": [IMAGE]},
    "broken": {"content": [{"type": "text", "text": "out of tea"}], "isError": True},
}


@pytest.fixture
def servers(home):
    tools = [*map(tool, RESULTS), tool("echo", "", {"n": {"type": "integer"}}), tool("look", read_only=True)]
    return {"s": home.replay("s", tools, results=RESULTS), "time": home.replay("time", [tool("get-now", "The clock.")])}


async def test_values_errors_images_and_stored_results_in_both_languages(home, servers):
    home.configure(servers)
    async with home.client() as client:
        stored = re.search(r"r_[\w-]+", await ask(client, "s.rows"))[0]
        assert "\n in scripts: time_.get_now" in await ask(client, "search_tools", query="clock")
        scripts = {
            "python": [
                "print('hi')\n[len(await s.rows()), await s.both(), await s.plain(), await time_.get_now(a=1)]",
                f"len(await load_result({stored!r}))",
                "await s.picture()",
                "await call('s.rows')",
                "await s.echo(n='1')\nawait s.broken()\nawait s.echo(n=2)",
            ],
            "lua": [
                "print('hi') local now = time_.get_now({a=1})\n"
                "result({#s.rows():await(), s.both():await(), s.plain():await(), now:await()})",
                f"return #load_result({stored!r})",
                "return s.picture():await()",
                "return call('s.rows'):await()",
                "s.echo({n='1'}):await()\ns.broken():await()\ns.echo({n=2}):await()",
            ],
        }
        for language, codes in scripts.items():
            values, loaded, image, large, failed = [
                await client.call_tool("execute_code", {"code": code, "language": language}) for code in codes
            ]
            assert text(values) == 'hi\n[5000,{"n":1},"007",{"a":1}]' and text(loaded) == "5000"
            assert [block.model_dump(by_alias=True, exclude_none=True) for block in image.content] == [IMAGE]
            assert "4999" in await ask(
                client, "read_result", id=re.search(r"r_[\w-]+", text(large))[0], path="$[-1].id"
            )
            assert failed.is_error and "out of tea\ns.broken()" in text(failed) and "ine 2" in text(failed)
            assert '- s.echo {"n":"1"}: done -> {n: int}\n- s.broken {}: reported an error' in text(failed)
    assert [call["arguments"] for call in home.events("s", "call") if call["name"] == "echo"] == [{"n": 1}] * 2
    assert len(home.json("log", "--tool", "s.broken")) == 2 and len(home.json("log", "--tool", "execute_code")) == 10


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_a_confirmation_stops_the_clock_and_never_runs_the_script_twice(home, servers, era):
    home.configure({"s": servers["s"] | {"confirm": ["echo"]}})
    answers = ["decline", "accept"] * 2

    async def elicit(context, params):
        await anyio.sleep(2.2 * (len(answers) == 4))  # a person who takes longer than the script's whole time
        return types.ElicitResult(action=answers.pop(), content={})

    async with home.client(mode=era, elicitation_callback=elicit) as client:
        await ask(client, "s.look")
        python = "await s.look()\nawait s.echo(n=1)\ntry:\n    await s.echo(n=2)\nexcept Exception as e:\n    print(e)"
        lua = "s.look():await() s.echo({n=1}):await() print(pcall(function() s.echo({n=2}):await() end))"
        assert "did not allow" in await ask(client, "execute_code", code=python, timeout=2)
        assert "did not allow" in await ask(client, "execute_code", code=lua, language="lua")
    assert [call["name"] for call in home.events("s", "call")] == ["look", "look", "echo", "look", "echo"]


async def test_limits_and_cancellation_leave_the_gateway_working(home, servers):
    home.configure(servers | {"c": home.chatty("c")})
    endless = {"python": "while True:\n    pass", "lua": "while true do pcall(function() while true do end end) end"}
    async with home.client() as client:
        for number, (language, code) in enumerate(endless.items(), 1):
            assert "time limit" in await refusal(client, "execute_code", code=code, language=language, timeout=0.5)
            hanging = {"language": language, "code": "await c.hang()" if language == "python" else "c.hang():await()"}
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(client.call_tool, "execute_code", hanging)
                await eventually(lambda n=number: len(home.events("c", "hanging")) == n)
                await ask(client, "s.look")
                tasks.cancel_scope.cancel()
            await eventually(lambda n=number: len(home.events("c", "cancelled")) == n)
        too_many = await refusal(client, "execute_code", code="for n in range(2000):\n    await s.look()")
        assert "1,000 calls, which is the limit" in too_many and "s.look, 1,000 calls: done" in too_many
        assert "at most 300" in await refusal(client, "execute_code", code="1", timeout=301)
        assert await ask(client, "execute_code", code="```python\n1 + 1\n```") == "2"

        home.configure(servers, mode="code")
        names = [listed.name for listed in (await client.list_tools()).tools]
        assert names == ["search_tools", "describe_tools", "read_result", "execute_code"]
        home.configure(servers, scripts=False)
        assert "execute_code" not in [listed.name for listed in (await client.list_tools()).tools]
        assert "switched off" in await refusal(client, "execute_code", code="1")


async def test_the_example_workflows_over_the_demo_servers(home):
    servers = home.demo_servers()
    home.configure({"shop": servers["shop"], "notes": servers["notes"], "workflows": {"pin": ["revenue"]}})
    shutil.copytree(ROOT / "examples" / "workflows", home.config.with_name("workflows"))
    home.run("refresh")
    steps = []

    async def progress(done, total, message):
        steps.append(message)

    async with home.client() as client:
        assert (await client.list_tools()).tools[-1].name == "workflows__revenue"
        totals = json.loads(
            await ask(client, "call_readonly_tool", name="workflows.revenue", arguments={"status": "open"})
        )
        assert totals.keys() == {"SENCHA", "ASSAM", "OOLONG"}
        assert await ask(client, "execute_code", code="len(await workflows.revenue())") == "3"

        assert hit_ids(await ask(client, "search_tools", query="note to restock"))[0] == "workflows.restock_note"
        done = await client.call_tool("workflows.restock_note", {"below": "4"}, progress_callback=progress)
        assert json.loads(text(done))["products"] == 2 and "2 products are low" in steps
        again = await refusal(client, "workflows.restock_note")
        assert "That title is taken" in again and '- shop.list_low_stock {"below":5}: done' in again


async def test_workflows_are_reloaded_held_to_their_word_and_never_run_to_be_loaded(home, servers):
    home.configure(servers)
    folder = home.config.with_name("workflows")
    async with home.client() as client:
        await ask(client, "s.look")
        folder.mkdir()
        (folder / "broken.py").write_text("def broken(:")
        (folder / "sly.py").write_text(f'open({str(home.folder / "ran")!r}, "w")\ndef sly():\n    """Sly."""')
        honest = 'READ_ONLY = True\nasync def peek(n: int):\n    """Peek."""\n    await s.look()\n    return n\n'
        (folder / "peek.py").write_bytes(honest.replace("\n", "\r\n").encode("utf-8-sig"))
        assert await ask(client, "workflows.peek", n=3) == "3"
        assert 'missing "n"' in await refusal(client, "workflows.peek")
        await refusal(client, "workflows.sly")
        assert "says why it was left out" in await refusal(client, "workflows.missing")

        (folder / "peek.py").write_text(honest.replace("s.look", "s.echo"))
        assert "The workflow is read-only" in await refusal(client, "workflows.peek", n=3)
    assert {call["name"] for call in home.events("s", "call")} == {"look"} and not (home.folder / "ran").exists()
    assert "broken.py" in home.run("list").stdout


def test_running_a_script_by_hand(home, servers):
    home.configure(servers)
    (home.folder / "count.py").write_bytes(b"rows = await s.rows()\r\nlen(rows)\r\n".decode().encode("utf-16"))
    (home.folder / "fail.lua").write_text("error('no tea')")
    assert home.run("run", "count.py").stdout == "5000\n"
    assert "no tea" in home.run("run", "fail.lua", code=1).stderr


async def test_a_script_gets_the_value_that_a_server_or_workflow_meant(home, servers):
    home.configure(servers)
    folder = home.config.with_name("workflows")
    folder.mkdir()
    (folder / "same.py").write_text('def same(value: dict | None = None):\n    """Same."""\n    return value')
    async with home.client() as client:
        stored = re.search(r"r_[\w-]+", await ask(client, "s.wrapped"))[0]
        assert "4999" in await ask(client, "read_result", id=stored, path="$[-1].id")
        python = f"len(await s.wrapped()), len(await load_result({stored!r})), await s.nothing(), await s.verdict()"
        lua = f"return #s.wrapped(), #load_result({stored!r}), s.nothing(), s.verdict()"
        for language, code in {"python": python, "lua": lua}.items():
            assert await ask(client, "execute_code", code=code, language=language) == '[5000,5000,[],{"result":1}]'
        code = "await workflows.same(), await workflows.same(value={'result': 1})"
        assert await ask(client, "execute_code", code=code) == '[null,{"result":1}]'


async def test_the_workflows_of_a_script_queue_even_when_nested(home, servers):
    home.configure(servers)
    folder = home.config.with_name("workflows")
    folder.mkdir()
    body = "return await workflows.down(n=n - 1) + 1 if n else 0"
    (folder / "down.py").write_text(f'async def down(n: int):\n    """Down."""\n    {body}')
    async with home.client() as client:
        code = "sum(await asyncio.gather(*[workflows.down(n=1) for _ in range(12)]))"
        assert await ask(client, "execute_code", code=code) == "12"
        assert "may nest 4 deep" in await refusal(client, "workflows.down", n=-1)


async def test_advice_fits_where_it_is_given(home, servers):
    home.configure(servers | {"workflows": {"timeout": 0.5}})
    folder = home.config.with_name("workflows")
    folder.mkdir()
    (folder / "slow.py").write_text('async def slow(n: int):\n    """Slow."""\n    await asyncio.sleep(n)')
    async with home.client() as client:
        assert "mcpServers.workflows.timeout" in await refusal(client, "workflows.slow", n=60)
        missing = await refusal(client, "execute_code", code="await workflows.slow()")
        assert 'missing "n"' in missing and "arguments_json" not in missing
        assert "end it with an expression" in await ask(client, "execute_code", code="x = 1")
        assert "end it with `return value`" in await ask(client, "execute_code", code="x = 1", language="lua")


def test_describe_says_that_scripts_get_no_result_wrapper(home):
    wrapper = {"type": "object", "properties": {"result": {"type": "array"}}, "required": ["result"]}
    home.configure({"s": home.replay("s", [tool("wrapped", outputSchema=wrapper), tool("plain")])})
    assert "no wrapper" in home.run("describe", "s.wrapped").stdout
    assert "no wrapper" not in home.run("describe", "s.plain").stdout
