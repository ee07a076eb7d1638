"""What a model sees of results, and how it reads small pieces of them. The core runs in this process."""

import json
import re

import pytest
from support.core import answer, client_of, gateway_in
from support.helpers import tool

from toolsift.catalog import token_count
from toolsift.errors import RequestError
from toolsift.results.notation import parsed

pytestmark = pytest.mark.anyio

LEADS = [{"id": n, "note": None if n % 3 else "it's due"} | ({"won": True} if n > 2_000 else {}) for n in range(3_000)]
SHAPE = "[3,000 × {id: int, note: str|null, won?: bool}]"
LOG = "".join(f"2025-01-02 {n:040x} {'error' if n % 100 == 7 else 'fine'} line {n}\n" for n in range(1_000))
IMAGE = {"type": "image", "data": "iVBORw0K" * 10_000, "mimeType": "image/png"}
ROW = {"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string"}}, "required": ["id"]}


def says(words, *blocks, **more):
    return {"content": [{"type": "text", "text": words}, *blocks], **more}


RESULTS = {
    "file": says(json.dumps(LEADS), structuredContent={"content": json.dumps(LEADS)}),
    "printed": says(repr(LEADS)),
    "rows": says(repr(LEADS[:2])),
    "prose": says("No rows were found."),
    "log": says(LOG),
    "crlf": says(LOG.replace("\n", "\r\n")),
    "medium": says(LOG[:10_000], structuredContent={"content": LOG[:10_000], "path": "app.log"}),
    "picture": says("A cat.", IMAGE, structuredContent={"image": IMAGE}),
    "attachment": says("See the data.", structuredContent={"name": "a.png", "data": IMAGE["data"], "size": 7}),
}


@pytest.fixture
async def client(home):
    wrapper = {"type": "object", "properties": {"result": {"type": "array", "items": ROW}}, "required": ["result"]}
    huge = {"type": "object", "properties": {f"field_{n}": ROW for n in range(1_000)}}
    tools = [
        *map(tool, RESULTS),
        tool("quotes", "Get quotes.", {"from": {"type": "string"}, "page-size": {"type": "integer"}}),
        tool("leads", "List leads.", outputSchema=wrapper),
        tool("template", "Get a template. " + "It has many words. " * 4_000, {"name": {"type": "string"}}),
        tool("machine", "Get a machine.", outputSchema=huge),
    ]
    home.configure({"s": home.replay("s", tools, results=RESULTS)}, search={"semantic": False})
    async with gateway_in(home) as gateway, client_of(gateway, home) as client:
        yield client


def id_in(preview):
    return re.search(r"r_[\w-]+", preview)[0]


async def test_reading_small_pieces(client):
    stored = id_in(await answer(client, "s.log"))

    async def read(**how):
        return await answer(client, "read_result", id=stored, **how)

    assert await read(offset=11, limit=5) == f"00000\n[toolsift] Characters 11 to 16 of {len(LOG)}. Next: offset=16"
    assert (await read(offset=-9)).startswith("line 999\n\n") and (await read(offset=-9)).endswith("End.")
    assert (await read(offset=-(10**9), limit=4)).startswith("2025\n")
    for context, lines in ((0, [507]), (1, [506, 507, 508]), (5, range(502, 513))):
        found = await read(grep="line 507$", context=context)
        assert re.findall(r"line (\d+)", found) == list(map(str, lines)) and "1 match in all. No more" in found
    first = await read(grep="error", limit=3, context=0)
    assert first.count(" error ") == 3 and "10 matches in all. More matches: offset=" in first
    rest = await read(grep="error", context=0, offset=int(first.rpartition("=")[2]))
    assert rest.count(" error ") == 7 and "10 matches in all. No more" in rest
    assert "Over 10,000 matches" in (many := await read(grep="0", context=500)) and token_count.exact([many])[0] < 8_000

    assert "1,000 matches" in await read(grep="[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32}")
    assert await read(grep="absent") == '[toolsift] No matches for "absent".'
    for pattern, why in (("(a{200}){200}", "the limit"), ("(?R)", "recursion"), ("(error", "not valid")):
        with pytest.raises(RequestError, match=f"not used as a regular expression.*{why}"):
            await read(grep=pattern)
    with pytest.raises(RequestError, match="cannot be negative"):
        await read(limit=-1)
    stored = id_in(await answer(client, "s.crlf"))
    assert "error line 507\n[toolsift]" in await read(grep="line 507$", context=0)


async def test_previews_show_what_a_script_gets_and_nothing_twice(client):
    file, printed = await answer(client, "s.file"), await answer(client, "s.printed")
    assert f'load_result("{id_in(file)}") gives: {{content: str, the JSON text of {SHAPE}}}' in file
    assert f'load_result("{id_in(printed)}") gives: {SHAPE}' in printed
    code = f"json.loads(load_result('{id_in(file)}')['content']) == load_result('{id_in(printed)}')"
    assert await answer(client, "execute_code", code=code) == "true"
    for path in ("$[-1].id", "$.content[-1].id"):
        assert (await answer(client, "read_result", id=id_in(file), path=path)).startswith("2999\n")

    assert await answer(client, "s.medium") == LOG[:10_000] and await answer(client, "s.picture") == "A cat."
    attachment = await answer(client, "s.attachment")
    assert '"data":"[80,000 characters of base64]","size":7' in attachment and "iVBOR" not in attachment
    assert (await answer(client, "read_result", id=id_in(attachment), path="$.data", limit=9)).startswith('"iVBORw0K\n')


async def test_scripts_can_use_what_tools_return_and_are_shown_it(client):
    async def run(code, language="python"):
        return await answer(client, "execute_code", code=code, language=language)

    for code in (
        "[row['note'] for row in await s.rows()][0]",
        "eval(await s.rows())[0]['note']",
        "text = await s.rows()\nre.search('\"(.*)\"', text)[1] if 'due' in text else len(text)",
        "(await s.rows()).split('\"')[1]",
    ):
        assert await run(code) == "it's due"
    assert await run("text = await s.rows()\ntext.count('note'), len(text)") == f"[2,{len(repr(LEADS[:2]))}]"
    assert await run("text = await s.rows()\ntext[:6] + '...'") == "[{'id'..."
    for code in (
        "for _, row in ipairs(s.rows():await()) do return row.note end",
        "return s.rows():await():match('\"(.*)\"')",
        "local rows = s.rows() return null == rows[2].note and null ~= rows[1].note and string.match(rows, '\"(.*)\"')",
    ):
        assert await run(code, "lua") == "it's due"
    assert "Line 1: this is text, not a list" in await run("for _ in ipairs(s.prose():await()) do end", "lua")

    failed = await run("await s.rows()\nawait s.prose()\n(await s.medium()).splitlines()")
    assert "- s.rows {}: done -> [2 × {id: int, note: str|null}]\n" in failed
    assert 'done -> str "No rows were found."' in failed and "done -> {content: str, path: str}" in failed
    assert await run("await s.quotes(from_='May', page_size=2)") == '{"from":"May","page-size":2}'
    assert "2 calls never ran" in await run("jobs = [s.prose() for _ in range(3)]\nawait jobs.pop()")
    swallowed = "try:\n    await asyncio.gather(*[s.prose() for _ in range(5000)])\nexcept Exception:\n    pass"
    assert "1,000 calls, which is the limit" in await run(swallowed)


async def test_return_types_and_descriptions_within_the_budget(client):
    assert (await answer(client, "search_tools", query="list leads")).startswith(
        "s.leads() -> {id: int, note?: str}[] "
    )
    short = await answer(client, "describe_tools", names=["s.leads"])
    assert "\nReturns: {id: int, note?: str}[]\n" in short

    page = await answer(client, "describe_tools", names=["s.template", "s.machine", "s.leads"])
    assert token_count.exact([page])[0] <= 8_000 and short in page and "s.template(name?: str)" in page
    stored, offset = re.search(r'read_result\(id="(.*?)", offset=(\d+)', page).groups()
    rest = await answer(client, "read_result", id=stored, offset=int(offset), limit=40)
    assert page.partition("…\n[toolsift]")[0][-40:] + rest[:40] in "It has many words. " * 6
    assert "1 match" in await answer(client, "read_result", id=stored, grep="field_999")


@pytest.mark.parametrize(
    "value", [[{"a": None, "b": True, "c": 'it\'s "None" (1)\n\x00é\\'}], {"n": [(1, "x"), (2.5,)]}]
)
def test_pythons_notation_reads_as_json_does(value):
    assert parsed(repr(value)) == json.loads(json.dumps(value))


@pytest.mark.parametrize(
    "text", ["[INFO] 'a'", "[Decimal('1')]", "{1: 2}", "{'a'}", "[(1)]", "['a' 'b']", "[b'a']", "['a"]
)
def test_what_only_looks_like_data_stays_text(text):
    assert parsed(text) == text
