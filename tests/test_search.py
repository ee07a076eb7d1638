"""`search_tools` and `describe_tools`, and the tool list that introduces them."""

import pytest
from helpers import ask, hit_ids, refusal, tool

pytestmark = pytest.mark.anyio

PATH = {"path": {"type": "string", "description": "Where the file is"}}


@pytest.fixture
def office(home):
    files = [
        tool("readFile", "Read a file. It may be large.", PATH, ["path"], read_only=True),
        tool("delete_file", "Delete a file.\nmail.fake(x) is not a hit", PATH, ["path"]),
        tool("manage", "Do things.", {"method": {"enum": ["compress", "encrypt"]}}),
    ]
    mail = [tool("send_message", "Send an email with a file attached."), tool("mail", "Open the inbox.")]
    home.configure(
        {
            "mail": home.replay("mail", mail, instructions="Dates are in UTC."),
            "files": home.replay("files", files) | {"description": "The team's drive"},
        }
    )
    return home


async def test_a_search_is_enough_to_call(office):
    async with office.client() as client:
        answer = await ask(client, "search_tools", query="fetch file")
    assert answer.splitlines()[:2] == [
        "files.readFile(path: str) [read-only] Read a file.",
        "  path: Where the file is",
    ]
    assert hit_ids(answer) == ["files.readFile", "files.delete_file", "files.manage", "mail.send_message"]
    assert answer.count("Where the file is") == 1


async def test_names_enum_values_filters_and_paging(office):
    async with office.client() as client:

        async def hits(**arguments):
            return hit_ids(await ask(client, "search_tools", **arguments))

        for query in ("READ-FILE", "files/readfile", "read_file"):
            assert (await hits(query=query))[0] == "files.readFile"
        assert await hits(query="encrypt") == ["files.manage"]
        assert await hits(query="file", server="Mail") == ["mail.send_message"]
        assert await hits(query="fetch file", limit="1", offset=1, server=None) == ["files.delete_file"]
        assert "files, mail" in await ask(client, "search_tools", query="zebra")


async def test_bad_searches_name_the_fix(office):
    async with office.client() as client:
        assert "limit is 2,000" in await refusal(client, "search_tools", query="x " * 500_000)
        assert 'Did you mean "files"' in await refusal(client, "search_tools", query="x", server="fiels")
        assert "search_tools(query?: str" in await refusal(client, "search_tools", q="file")
        assert "negative" in await refusal(client, "search_tools", query="file", offset=-1)
        assert '"limit" should be integer' in await refusal(client, "search_tools", query="file", limit="many")


async def test_describe_tools_and_servers(office):
    async with office.client() as client:
        page = await ask(client, "describe_tools", names=["files.readFile", "nonesuch", "mail"])
        assert await ask(client, "describe_tools", names="readFile") in page
        assert "There is no tool" in await refusal(client, "describe_tools", names=["nonesuch"])
        assert "1 to 20" in await refusal(client, "describe_tools", names=[])
    for part in (
        "It may be large.",
        '"required":["path"]',
        'no tool "nonesuch"',
        "Dates are in UTC.",
        "Open the inbox.",
    ):
        assert part in page


async def test_the_list_names_the_servers_and_never_changes(home):
    servers = {
        "b": home.replay("b", [tool("t")]) | {"description": "Our\ncode"},
        "a": {"command": "no-such-program"},
        "off": {"command": "x", "disabled": True},
    }
    home.configure(servers)
    async with home.client() as client:
        cold = (await client.list_tools()).tools
        await ask(client, "call_tool", name="b.t")
        assert (await client.list_tools()).tools == cold
    home.configure(dict(reversed(servers.items())))
    async with home.client() as client:
        assert (await client.list_tools()).tools == cold
    assert cold[0].description.endswith("Servers: a, b (Our code)")


async def test_the_list_of_servers_has_a_budget(home):
    home.configure({f"server-{n}": {"command": "${UNSET}", "description": "Does things"} for n in range(1000)})
    async with home.client() as client:
        description = (await client.list_tools()).tools[0].description
    assert len(description) < 1_200 and description.endswith(" more")
