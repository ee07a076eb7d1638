"""`search_tools` and `describe_tools`, and the tool list that introduces them."""

import pytest
from support.helpers import ask, eventually, hit_ids, refusal, tool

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
        " path: Where the file is",
    ]
    assert hit_ids(answer) == ["files.readFile", "files.delete_file", "files.manage", "mail.send_message"]
    assert answer.count("Where the file is") == 1


async def test_lesser_hits_keep_what_a_call_needs(home):
    schema = {
        "type": "object",
        "properties": {
            "noteId": {"type": "integer", "description": "The ID of the note."},
            "folder": {"type": "string", "description": "(Optional) Folder ID"},
            "draft": {"type": "boolean"},
        },
        "required": ["noteId"],
    }
    tools = [{"name": f"{letter}_note", "inputSchema": schema} for letter in "bce"]
    tools.append({"name": "f_note", "inputSchema": schema | {"required": []}})
    home.configure({"s": home.replay("s", tools), "z": home.replay("z", [tool("other")])})
    async with home.client() as client:
        assert (await ask(client, "search_tools", query="draft")).splitlines()[:-1] == [
            "s.b_note(noteId: int, folder?: str, draft?: bool)",
            " folder: Folder ID",
            "s.c_note(noteId: int, folder?, draft?: bool)",
            "s.e_note(noteId: int, …)",
            "s.f_note(noteId?: int, folder?, draft?: bool)",
        ]
        assert (await ask(client, "search_tools", query="*_note")).count("draft?") == 4
        assert (await client.list_tools()).tools[0].description.endswith("Servers: s z")


async def test_a_note_keeps_what_the_signature_does_not_say_about_need(home):
    notes = {
        "issues": "JSON array of objects with summary (required) and assignee (optional)",
        "board": "Its slug (required).",
        "token": "Who is asking. Required.",
        "cursor": "Optional. Null at first.",
        "limit": "At most 50 (optional)",
    }
    properties = {name: {"type": "string", "description": note} for name, note in notes.items()}
    home.configure({"s": home.replay("s", [tool("file_issues", "", properties, ["issues", "cursor", "token"])])})
    async with home.client() as client:
        assert (await ask(client, "search_tools", query="file issues")).splitlines()[1:6] == [
            " issues: JSON array of objects with summary (required) and assignee (optional)",
            " token: Who is asking.",
            " cursor: Optional. Null at first.",
            " board: Its slug (required).",
            " limit: At most 50",
        ]


async def test_the_best_hit_shows_a_default_that_would_cut_its_result_short(home):
    defaults = {"max_count": 10, "page": 1, "all": True, "order": "new"}
    kinds = {int: "integer", bool: "boolean", str: "string"}
    properties = {name: {"type": kinds[type(value)], "default": value} for name, value in defaults.items()}
    home.configure({"s": home.replay("s", [tool("history", "", properties)])})
    async with home.client() as client:
        answer = await ask(client, "search_tools", query="history")
    assert answer.startswith("s.history(max_count?: int=10, page?: int, all?: bool, order?: str)")


async def test_the_footer_says_only_what_is_news(semantic_home):
    wide = {"type": "object", "properties": {f"option_{n}": {"type": "integer"} for n in range(80)}}
    narrow = {
        "type": "object",
        "properties": {"id": {"type": "string"}, "all": {"type": "boolean"}},
        "required": ["id"],
    }
    tools = [
        {"name": f"{verb}_invoice", "description": f"{verb} an invoice.", "inputSchema": narrow}
        for verb in ("send", "get", "pay", "print", "archive", "copy")
    ]
    tools.append({"name": "export_ledger", "description": "Export the ledger.", "inputSchema": wide})
    semantic_home.configure({"s": semantic_home.replay("s", tools)})
    semantic_home.run("refresh")
    async with semantic_home.client() as client:

        async def last_line(**arguments):
            return (await ask(client, "search_tools", **arguments)).splitlines()[-1]

        async def has_model():
            return "By keywords" not in await last_line(query="pay an invoice")

        await eventually(has_model)
        assert "_invoice(id, …) " in await last_line(query="pay an invoice")
        assert await last_line(query="export the ledger") == "… = see describe_tools."
        assert await last_line(query="pay an invoice", limit=2) == "More: offset=2."
        assert await last_line(query="*_invoice") == "More: offset=5."
        assert "More: offset=5." in await last_line(query="water the garden")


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


async def test_globs_near_misses_and_abbreviations(home):
    names = ["list_issues", "get_issue", "get_issue_comments", "merge_pull_request", "list_workflows"]
    home.configure({"github": home.replay("github", list(map(tool, names))), "b": home.replay("b", [tool("issue")])})
    async with home.client() as client:

        async def hits(query):
            return [name.partition(".")[2] for name in hit_ids(await ask(client, "search_tools", query=query))]

        assert sorted(await hits("github.*issue*")) == ["get_issue", "get_issue_comments", "list_issues"]
        assert sorted(await hits("LIST_*")) == ["list_issues", "list_workflows"]
        assert await hits("github.*zebra*") == []
        assert await hits("github__*issue_*") == await hits("github.*issue_.*") == ["get_issue_comments"]
        for query, best in {
            "lsit_issues": "list_issues",
            "get_isue": "get_issue",
            "issues_list": "list_issues",
            "github.merge_pull_requets": "merge_pull_request",
            "PR": "merge_pull_request",
            "work flows": "list_workflows",
        }.items():
            assert (await hits(query))[0] == best, query


@pytest.mark.parametrize("machine", ["home", "semantic_home"])
async def test_what_is_indexed(request, machine):
    home = request.getfixturevalue(machine)
    deep = {
        "type": "object",
        "properties": {"zorblax": {"anyOf": [{"enum": ["quux"]}, {"description": "Frobnicates"}]}},
    }
    referring = {"type": "object", "properties": {"a": {"$ref": "#/$defs/used"}}, "$defs": {"used": deep}}
    tools = [
        tool("first", "Send an email.", {"to": {"type": "string"}}),
        tool("nested", "Do a thing.") | {"inputSchema": referring},
        tool("output", "Do another thing.", outputSchema={"type": "object", "properties": {"wibbleCount": {}}}),
        tool("weather", "查询城市的天气预报"),
        tool("invoice", "Создать счёт. Crée un reçu."),
        tool("renamed", "Original words."),
    ]
    mine = {"ren*": {"keywords": ["snarf"]}, "renamed": {"description": "Water the garden."}}
    tagged = home.replay("t", [tool("thing")]) | {"tags": ["xyzzy"]}
    home.configure({"s": home.replay("s", tools) | {"tools": mine}, "t": tagged})
    home.run("refresh")
    expected = {
        "s.nested": ["zorblax", "quux", "frobnicates"],
        "s.output": ["wibble"],
        "s.weather": ["北京明天天气"],
        "s.invoice": ["СЧЁТ", "recu"],
        "s.renamed": ["snarf", "garden"],
        "t.thing": ["xyzzy"],
    }
    async with home.client() as client:
        for best, queries in expected.items():
            for query in queries:
                assert hit_ids(await ask(client, "search_tools", query=query))[0] == best, query
        assert "Weak match" not in await ask(client, "search_tools", query="send email")
        assert "English words" in await ask(client, "search_tools", query="send a submarine to the bottom of the sea")
        assert "English words" in await ask(client, "search_tools", query="properties anyOf string")


async def test_a_search_within_a_server_also_reads_its_instructions_and_resources(home):
    instructions = "Be brief. " * 1000 + "Refunds need a manager's approval."
    resources = [{"uri": f"doc://{n}", "name": f"page {n}"} for n in range(50)]
    resources.append({"uri": "doc://policy", "name": "policy", "title": "Refund policy"})
    home.configure({"s": home.replay("s", [tool("refund")], instructions=instructions, resources=resources)})
    async with home.client() as client:
        within = await ask(client, "search_tools", query="refund", server="s")
        everywhere = await ask(client, "search_tools", query="refund")
        described = await ask(client, "describe_tools", names=["s"])
    assert within.splitlines()[1:] == [
        "Its instructions say: Refunds need a manager's approval.",
        "Resource: Refund policy <doc://policy>",
        'Server instructions: describe_tools(names=["s"])',
    ]
    assert "manager" not in everywhere
    assert "Be brief." in described and "page 0 <doc://0>" in described and len(described) < 4_000


def test_explain_accounts_for_the_score(semantic_home, office):
    hits = office.json("search", "fetch file", "--explain")["hits"]
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    why = hits[0]["explain"]
    assert why["words"].keys() == {"file", "read"} and sum(why["words"].values()) == pytest.approx(why["keywords"])
    assert why["meaning"] == pytest.approx(0.7 * why["cosine"])
    assert f"files.readFile     {hits[0]['score']:.3f}" in office.run("search", "fetch file", "--explain").stdout


async def test_bad_searches_name_the_fix(office):
    async with office.client() as client:
        assert "limit is 2,000" in await refusal(client, "search_tools", query="x " * 500_000)
        assert 'Did you mean "files"' in await refusal(client, "search_tools", query="x", server="fiels")
        assert "search_tools(query?: str" in await refusal(client, "search_tools", wanted="file")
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
