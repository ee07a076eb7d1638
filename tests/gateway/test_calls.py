"""Names, rules, repairs and results, through `toolsift serve`."""

import json

import pytest
from support.helpers import ask, refusal, tool

pytestmark = pytest.mark.anyio

ISSUE = {
    "title": {"type": "string", "description": "What is wrong"},
    "count": {"type": "integer", "minimum": 1},
    "draft": {"type": "boolean"},
    "labels": {"type": "array", "items": {"type": "string"}},
    "state": {"type": "string", "enum": ["open", "closed"]},
}


@pytest.fixture
def tracker(home):
    tools = [
        tool("create_issue", "Create an issue.", ISSUE, ["title"]),
        tool("list_issues", "List issues.", read_only=True),
        tool("close_issue", "Close an issue.", read_only=False),
        tool("execute_sql"),
    ]
    home.configure({"tracker": home.replay("tracker", tools), "db": home.replay("db", [tool("execute_sql")])})
    return home


async def test_every_spelling_of_a_name_works_in_every_route(tracker):
    spellings = ["list_issues", *(f"tracker{mark}list_issues" for mark in (".", "/", ":", "__", "_"))]
    async with tracker.client() as client:
        for name in spellings:
            await ask(client, "call_tool", name=name)
            await ask(client, "call_readonly_tool", name=name)
            await ask(client, name)
            assert "List issues." in await ask(client, "describe_tools", names=[name])
    assert [call["name"] for call in tracker.events("tracker", "call")] == ["list_issues"] * 18


async def test_unknown_and_ambiguous_names_run_nothing(tracker):
    async with tracker.client() as client:
        assert "db.execute_sql, tracker.execute_sql" in await refusal(client, "call_tool", name="execute_sql")
        assert "tracker.create_issue(title, count?: int" in await refusal(
            client, "call_tool", name="tracker.create_isue"
        )
        assert "search_tools" in await refusal(client, "launch_rocket")
        assert "is a server" in await refusal(client, "call_tool", name="db")
        assert "directly" in await refusal(client, "call_tool", name="search_tools")
        assert '"name"' in await refusal(client, "call_tool", arguments={})
        assert len(await refusal(client, "call_tool", name="x" * 1_000_000)) < 200
    assert not tracker.events("tracker", "call") and not tracker.events("db", "call")


async def test_an_argument_called_name_or_server_never_redirects_a_call(tracker):
    async with tracker.client() as client:
        await refusal(client, "call_tool", tool="tracker.create_issue", arguments={"name": "close_issue"})
        await refusal(client, "call_tool", arguments={"name": "close_issue"})
        await refusal(client, "call_tool", name="close_issue", server="db")
        assert await ask(client, "call_tool", name="execute_sql", server="db") == "{}"
    assert not tracker.events("tracker", "call")


async def test_an_invalid_field_in_a_block_does_not_cost_the_result(home):
    blocks = [{"type": "text", "text": "done", "annotations": {"priority": 5}}, {"type": "video", "url": "u"}]
    home.configure({"s": home.replay("s", [tool("t")], results={"t": {"content": blocks}})})
    async with home.client() as client:
        assert await ask(client, "s.t") == 'done\n{"type":"video","url":"u"}'


async def test_names_with_separators_are_looked_up_not_split(home):
    home.configure({"a.b": home.replay("one", [tool("c"), tool("x/y")]), "a": home.replay("two", [tool("b.c")])})
    home.run("refresh")
    async with home.client() as client:
        assert "a/b.c, a.b/c" in await refusal(client, "call_tool", name="a.b.c")
        for name in ("a.b/c", "a.b.x/y", "a/b.c"):
            await ask(client, "call_tool", name=name)
    assert [call["name"] for call in home.events("one", "call")] == ["c", "x/y"]
    assert [call["name"] for call in home.events("two", "call")] == ["b.c"]


async def test_the_read_only_tool_refuses_whatever_is_not_marked(tracker):
    async with tracker.client() as client:
        for name in ("tracker.close_issue", "tracker.execute_sql"):
            assert "call_tool" in await refusal(client, "call_readonly_tool", name=name)
        hints = {
            t.name: bool(t.annotations and t.annotations.read_only_hint) for t in (await client.list_tools()).tools
        }
    assert not tracker.events("tracker", "call")
    assert hints == {
        "search_tools": True,
        "describe_tools": True,
        "call_readonly_tool": True,
        "call_tool": False,
        "read_result": True,
        "execute_code": False,
    }


async def test_a_tool_that_stopped_being_read_only_is_refused_despite_the_cache(tracker):
    tracker.configure({"tracker": tracker.replay("tracker", [tool("list_issues", read_only=True)])}, approval="off")
    tracker.run("refresh")
    tracker.replay("tracker", [tool("list_issues", read_only=False)])
    async with tracker.client() as client:
        await refusal(client, "call_readonly_tool", name="tracker.list_issues")
    assert not tracker.events("tracker", "call")


async def test_arguments_as_models_send_them(tracker):
    wanted = {"title": "007", "count": 7, "draft": False, "labels": ["a"]}
    name = "tracker.create_issue"
    envelopes = [
        {"arguments": wanted},
        {"arguments": json.dumps(wanted)},
        {"arguments": {}, "arguments_json": json.dumps(wanted)},
        {"arguments": wanted, "arguments_json": ""},
        {"arguments": {"title": "007", "count": "7", "draft": "false", "labels": '["a"]'}},
        {"arguments": {"name": name, "arguments": wanted}},
        {"arguments": {"name": "create_issue", "arguments": json.dumps(wanted)}},
        {"arguments": {"arguments": wanted}},
        {"args": wanted},
        wanted,
        {"title": "007", "arguments": {"count": 7, "draft": False, "labels": ["a"]}},
    ]
    async with tracker.client() as client:
        for envelope in envelopes:
            assert json.loads(await ask(client, "call_tool", name=name, **envelope)) == wanted, envelope
        answer = await ask(client, "call_tool", name=name, arguments={"title": "", "state": "", "count": None})
    assert answer.startswith('{"title": ""}\n[toolsift]') and "state, count" in answer


async def test_unreadable_arguments_and_a_write_that_lacks_one_show_the_signature_and_run_nothing(tracker):
    async with tracker.client() as client:

        async def error(**envelope):
            return await refusal(client, "call_tool", name="tracker.create_issue", **envelope)

        empty = await error()
        assert 'missing "title"' in empty and "tracker.create_issue(title: str, count?: int" in empty
        assert "title: What is wrong" in empty and "arguments_json" in empty
        assert "not valid JSON" in await error(arguments="{title: x}")
        assert "should be an object" in await error(arguments="[1]")
        assert "twice" in await error(title="x", arguments={"title": "y"})
        assert "nested" in await error(arguments_json='{"title":' + "[" * 500 + "]" * 500 + "}")
    assert not tracker.events("tracker", "call")


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_results_pass_through_intact(home, era):
    result = {
        "content": [
            {"type": "text", "text": "it failed", "annotations": {"priority": 1}, "_meta": {"k": 1}},
            {"type": "image", "data": "aGk=", "mimeType": "image/png"},
            {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "file:///a", "blob": "aGk="}},
            {"type": "resource_link", "uri": "file:///b", "name": "b"},
        ],
        "structuredContent": {"n": 2**70, "none": None, "list": [None]},
        "isError": True,
        "_meta": {"example.com/trace": "t"},
    }
    home.configure({"s": home.replay("s", [tool("t")], results={"t": result})})
    async with home.client(mode=era) as client:
        got = (await client.call_tool("call_tool", {"name": "s.t"})).model_dump(by_alias=True, exclude_unset=True)
    got.pop("resultType", None)
    assert got["_meta"].pop("io.modelcontextprotocol/serverInfo", {"name": "toolsift"})["name"] == "toolsift"
    assert got == result


async def test_the_details_of_a_protocol_error_reach_the_model(home):
    error = {"code": -32602, "message": "Invalid params", "data": {"date": "must be YYYY-MM-DD"}}
    home.configure({"s": home.replay("s", [tool("book")], results={"book": error})})
    async with home.client() as client:
        assert 'Invalid params {"date":"must be YYYY-MM-DD"}' in await refusal(client, "s.book")
