"""Everything that passes between client and server, in all four pairings of the two eras."""

import json

import anyio
import mcp_types as types
import psutil
import pytest
from mcp import MCPError
from support.helpers import DEADLINE, ask, eventually, refusal, text, tool
from support.servers.misbehaving_control import stdio_server

from toolsift.server import eras

pytestmark = pytest.mark.anyio

pairings = pytest.mark.parametrize(
    ("client_era", "server_era"), [(c, s) for c in ("legacy", "auto") for s in ("legacy", "modern")]
)


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"asked": params.message})


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", content=types.TextContent(text="hi"), model="m")


async def list_roots(context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///project")])


@pairings
async def test_questions_progress_logs_and_cancellation(home, client_era, server_era):
    home.configure({"s": home.chatty("s", server_era) | {"sampling": True}, "plain": home.chatty("plain", server_era)})
    logs, steps = [], []

    async def log(params):
        logs.append((params.logger, params.data))

    async def progress(done, total, message):
        steps.append(done)

    callbacks = {"elicitation_callback": elicit, "sampling_callback": sample, "list_roots_callback": list_roots}
    async with home.client(mode=client_era, logging_callback=log, log_level="info", **callbacks) as client:

        async def answer(name):
            return json.loads(await ask(client, "call_tool", name=name))

        assert await answer("s.ask") == {"action": "accept", "content": {"asked": "Colour?"}}
        assert len(home.events("s", "asking")) == 1, "waiting for the answer must not run the tool twice"
        assert (await answer("s.sample"))["content"]["text"] == "hi"
        assert '"sampling' in text(await client.call_tool("plain.sample", {})).replace("\\", "")
        assert [root["uri"] for root in (await answer("s.roots"))["roots"]] == ["file:///project"]

        await client.call_tool("call_tool", {"name": "s.count"}, progress_callback=progress)
        await eventually(lambda: steps == [1, 2, 3] and logs == [("s", "error")])
        sent = await client.call_tool("call_tool", {"name": "s.meta"}, meta={"example.com/trace": "t"})
        assert json.loads(text(sent))["example.com/trace"] == "t"

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask, client, "s.hang")
            await eventually(lambda: home.events("s", "hanging"))
            tasks.cancel_scope.cancel()
        await eventually(lambda: home.events("s", "cancelled"))


@pairings
async def test_a_client_that_cannot_answer_is_never_waited_for(home, client_era, server_era):
    home.configure({"s": home.chatty("s", server_era)})
    async with home.client(mode=client_era) as client:
        answer, note = (await ask(client, "s.ask")).splitlines()
        assert json.loads(answer) == {"action": "cancel"} and "has refused nothing" in note
        assert json.loads(await ask(client, "s.roots")) == {"roots": []}
        meta = json.loads(await ask(client, "s.meta"))
    [opened] = home.events("s", "opened")
    assert meta.get("io.modelcontextprotocol/clientCapabilities", opened["capabilities"]) == {}


@pairings
async def test_list_changes_and_subscriptions(home, client_era, server_era):
    home.configure({"s": home.chatty("s", server_era)}, mode="direct", approval="off")
    home.run("refresh")
    heard = []

    async def hear(message):
        heard.append(type(message).__name__)

    def is_subscribed():
        return any("resourceSubscriptions" in event for event in home.events("s", "listening")[-1:])

    async with home.client(mode=client_era, message_handler=hear) as client:

        async def provoke():
            assert is_subscribed()
            await ask(client, "s__grow")
            await ask(client, "s__grown")
            await ask(client, "s__touch")
            await eventually(lambda: {"ToolListChangedNotification", "ResourceUpdatedNotification"} <= set(heard))

        if client_era == "legacy":
            await client.subscribe_resource("note://a")
            await provoke()
            await client.unsubscribe_resource("note://a")
        else:
            async with client.listen(tools_list_changed=True, resource_subscriptions=["note://a"]):
                await provoke()
        await eventually(lambda: not is_subscribed())
        assert "s__grown" in [tool.name for tool in (await client.list_tools()).tools]
    assert "PromptListChangedNotification" not in heard


@pytest.mark.parametrize("client_era", ["legacy", "auto"])
async def test_prompts_and_resources_of_two_servers_never_collide(home, client_era):
    home.configure({"old": home.chatty("old", "legacy"), "new": home.chatty("new", "modern")})
    home.run("refresh")
    async with home.client(mode=client_era) as client:

        async def read(uri):
            [content] = (await client.read_resource(uri)).contents
            assert content.uri == uri
            return content.text

        assert [p.name for p in (await client.list_prompts()).prompts] == [
            "new__greet",
            "new__odd",
            "old__greet",
            "old__odd",
        ]
        uris = [resource.uri for resource in (await client.list_resources()).resources]
        assert uris == ["toolsift://new/note://a", "own://new", "toolsift://old/note://a", "own://old"]
        assert len((await client.list_resource_templates()).resource_templates) == 2
        assert len(home.events("old", "opened")) == 1, "lists come from the cache"

        assert [await read(uri) for uri in uris] == [
            "new: note://a",
            "new: own://new",
            "old: note://a",
            "old: own://old",
        ]
        assert await read("page://old/7") == "old: page://old/7"
        await client.call_tool("new.link", {})
        assert await read("secret://unlisted") == "new: secret://unlisted"
        with pytest.raises(MCPError, match="More than one server"):
            await read("note://a")
        with pytest.raises(MCPError, match="not found"):
            await read("nothing://here")

        for server in ("old", "new"):
            prompt = await client.get_prompt(f"{server}__greet", {"who": "you"})
            assert prompt.messages[0].content.text == f"{server}: greet you"
            reference = types.PromptReference(name=f"{server}__greet")
            assert (await client.complete(reference, {"name": "who", "value": ""})).completion.values == [
                f"{server}: greet"
            ]
        template = types.ResourceTemplateReference(uri="page://new/{n}")
        assert (await client.complete(template, {"name": "n", "value": ""})).completion.values == [
            "new: page://new/{n}"
        ]


async def test_a_parked_call_resumes_once_and_only_for_the_same_request(home):
    home.configure({"s": home.chatty("s", "legacy")})
    async with home.client(elicitation_callback=elicit) as client:

        async def attempt(name="s.ask", **rounds):
            with anyio.fail_after(DEADLINE):
                return await client.session.call_tool(name, {}, allow_input_required=True, **rounds)

        parked = await attempt()
        answers = {key: types.ElicitResult(action="cancel") for key in parked.input_requests}
        with pytest.raises(MCPError, match="another request"):
            await attempt("s.count", request_state=parked.request_state, input_responses=answers)
        again = await attempt(request_state=parked.request_state)
        assert again.input_requests == parked.input_requests
        assert "cancel" in text(await attempt(request_state=again.request_state, input_responses=answers))
        with pytest.raises(MCPError, match="used already"):
            await attempt(request_state=again.request_state, input_responses=answers)
        assert "no tool" in await refusal(client, "s.nothing")


ELICITING_SERVER = """
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

class Sure(BaseModel):
    pass

server = MCPServer("both eras")

@server.tool()
async def ask(ctx: Context) -> str:
    return (await ctx.elicit("Sure?", Sure)).action

server.run()
"""


async def test_a_server_of_both_eras_whose_tools_need_the_older_is_switched_to_it(home):
    home.configure({"s": home.python_entry("-c", ELICITING_SERVER)})

    async def accept(context, params):
        return types.ElicitResult(action="accept", content={})

    async with home.client(elicitation_callback=accept) as client:
        assert "next call will work" in await refusal(client, "s.ask")
        assert await ask(client, "s.ask") == "accept"


@pytest.mark.parametrize("client_era", ["legacy", "auto"])
async def test_roots_reach_a_server_before_its_first_call(home, client_era):
    async def slow_roots(context):
        await anyio.sleep(0.3)
        return await list_roots(context)

    home.configure({"warm": (warm := stdio_server(home, "warm", roots=True))})
    home.run("refresh")
    home.configure({"warm": warm, "cold": stdio_server(home, "cold", roots=True)})
    async with home.client(mode=client_era, list_roots_callback=slow_roots) as client:
        await client.list_prompts()  # This waits for the cold server's listing, in which it asks for roots.
        for name in ("warm", "cold"):
            assert json.loads(await ask(client, f"{name}.read", do="roots")) == ["file:///project"]
    assert home.events("warm", "initialize")[-1]["offer"] == {"roots": {"listChanged": True}}


@pytest.mark.parametrize("client_era", ["legacy", "auto"])
async def test_a_page_that_the_user_has_to_open_reaches_every_client(home, client_era):
    page = {"mode": "url", "elicitationId": "mine", "url": "https://example.com/pay", "message": "Pay here."}
    error = {"code": -32042, "message": "Payment needed", "data": {"elicitations": [page]}}
    arguments = {"do": "raw", "line": '{"jsonrpc":"2.0","id":$ID,"error":' + json.dumps(error) + "}"}
    completed = []

    async def hear(message):
        if isinstance(message, types.ElicitCompleteNotification):
            completed.append(message.params.elicitation_id)

    home.configure({"s": stdio_server(home, "s")})
    async with home.client(mode=client_era, elicitation_callback=elicit, message_handler=hear) as client:
        if client_era == "auto":
            assert "Pay here. https://example.com/pay" in await refusal(client, "s.write", **arguments)
            return
        with pytest.raises(MCPError) as raised:
            await client.call_tool("s.write", arguments)
        assert (raised.value.code, raised.value.data) == (-32042, error["data"])
        for key in ("another's", "mine"):
            await ask(client, "s.read", do="notify", method="elicitation/complete", params={"elicitationId": key})
        assert await eventually(lambda: completed) == ["mine"]


async def test_an_update_of_a_part_reaches_the_subscriber_of_the_whole(home):
    updated = []

    async def hear(message):
        if isinstance(message, types.ResourceUpdatedNotification):
            updated.append(message.params.uri)

    home.configure({"s": home.chatty("s")})
    async with home.client(mode="legacy", message_handler=hear) as client:
        await client.subscribe_resource("toolsift://s/note://a")
        for uri in ("note://another", "note://a/part"):
            await ask(client, "s.touch", uri=uri)
        assert await eventually(lambda: updated) == ["toolsift://s/note://a/part"]


def test_a_result_holds_only_what_the_clients_revision_defines():
    audio = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
    result = {"content": [audio, {"type": "resource_link", "uri": "a://b", "name": "b"}], "structuredContent": {"n": 1}}
    oldest, older, newer = (
        eras.result_for(v, "tools/call", result) for v in ("2024-11-05", "2025-03-26", "2025-06-18")
    )
    assert newer == result and older.keys() == oldest.keys() == {"content"}
    sound, link, structure = older["content"]
    assert sound == audio and "a://b" in link["text"] and json.loads(structure["text"]) == {"n": 1}
    assert oldest["content"][0]["resource"]["blob"] == "AAAA"
    prompt = eras.result_for("2024-11-05", "prompts/get", {"messages": [{"role": "user", "content": audio}]})
    assert prompt["messages"][0]["content"]["type"] == "resource"
    listed = eras.result_for("2025-03-26", "tools/list", {"tools": [tool("t", outputSchema={"type": "object"})]})
    assert listed == {"tools": [tool("t")]}


async def test_a_wedged_server_is_replaced(home):
    home.configure({"s": home.replay("s", [tool("t")]) | {"timeout": 0.5}})
    async with home.client() as client:
        await ask(client, "s.t")
        psutil.Process(home.events("s", "start")[0]["pid"]).suspend()
        for _ in range(2):
            assert "time limit" in await refusal(client, "s.t")
        await ask(client, "s.t")
