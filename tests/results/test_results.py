"""Large results: previews, `read_result` and `toolsift result`."""

import json
import re
import sqlite3
from contextlib import closing

import anyio
import pytest
import toktok
from support.helpers import ask, http_client, refusal, text, tool

pytestmark = pytest.mark.anyio

ROWS = {"items": [{"id": n, "name": f"row {n}", "price": n % 50} for n in range(3_000)], "next": None}
IMAGE = {"type": "image", "data": "aGk=" * 50_000, "mimeType": "image/png"}


def tokens(words):
    return toktok.batch_count([words], "o200k_base")[0]


def says(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def serving(home, results, /, **settings):
    home.configure({"s": home.replay("s", list(map(tool, results)), results=results)}, **settings)


def id_in(preview):
    return re.search(r"r_[\w-]+", preview)[0]


def store(home):
    return closing(sqlite3.connect(home.config.with_name("toolsift.db"), isolation_level=None))


async def test_a_large_result_is_previewed_and_can_be_selected_from(home):
    rows = {"content": [*says(json.dumps(ROWS))["content"], IMAGE], "structuredContent": ROWS, "_meta": {"k": 1}}
    half = {"words": "word " * 5_000}
    results = {
        "rows": rows,
        "image": {"content": [IMAGE]},
        "half": says(half["words"]),
        "both": says(half["words"], structuredContent=half),
    }
    results["wrapped"] = says(json.dumps(ROWS), structuredContent={"result": json.dumps(ROWS)})
    serving(
        home,
        results | {"aside": says("See the data.", structuredContent=ROWS), "emoji": says("🧑‍🔧" * 9_000, isError=True)},
    )
    async with home.client(mode="legacy") as client:
        wrapped = id_in(await ask(client, "s.wrapped"))
        assert '"row 7"' in await ask(client, "read_result", id=wrapped, path="$.items[7].name")
        cut = await client.call_tool("s.rows", {})
        assert cut.structured_content is None and cut.meta == {"k": 1} and cut.content[1].data == IMAGE["data"]
        assert tokens(text(cut)) <= 1_000 and "{items: [3,000 × {id: int, name: str, price: int}], next: null}" in text(
            cut
        )
        assert tokens(await refusal(client, "s.emoji")) <= 1_000
        assert await ask(client, "s.image") == "" and await ask(client, "s.half") == half["words"]
        assert await ask(client, "s.both") == half["words"]
        assert "row 2999" in await ask(client, "read_result", id=id_in(await ask(client, "s.aside")), grep="row 2999")

        async def read(outcome=ask, **how):
            return await outcome(client, "read_result", id=id_in(text(cut)), **how)

        assert (await read(path="$.items[?@.id > 2997].name")).splitlines()[:2] == ['"row 2998"', '"row 2999"']
        assert json.loads((await read(path="items[-1]")).splitlines()[0]) == ROWS["items"][-1]
        assert "Next: offset=" in (many := await read(path="$.items[*]")) and tokens(many) <= 8_000
        assert "Nothing matches" in await read(path="$.nothing")
        assert "not valid JSONPath" in await read(refusal, path="$.items[")
        assert "More matches: offset=" in await read(grep="ROW \\d+")
        assert "past the end" in await read(refusal, offset=10**9)
    assert home.json("result", id_in(text(cut))) == rows
    assert json.loads(home.run("call", "s.rows").stdout.splitlines()[0]) == ROWS


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
async def test_paging_twenty_megabytes_gives_them_back_exactly(home):
    whole = "".join(f"line {n} of a long report, naïve 茶 🍵\r\n" for n in range(430_000)) + "the needle\nlast"
    assert len(whole.encode()) > 20_000_000
    serving(home, {"big": says(whole)}, results={"maxTokens": 50_000})
    async with home.client() as client:
        result_id, pages, offset = id_in(await ask(client, "s.big")), [], 0
        while offset is not None:
            content, note = (await client.call_tool("read_result", {"id": result_id, "offset": offset})).content
            pages.append(content.text)
            offset = (more := re.search(r"offset=(\d+)", note.text)) and int(more[1])
        assert "".join(pages) == whole and tokens(pages[1]) <= 50_000
        assert "line 429999 of a long report, naïve 茶 🍵\r\nthe needle\nlast" in await ask(
            client, "read_result", id=result_id, grep="needle$"
        )
        assert "text, not JSON" in await refusal(client, "read_result", id=result_id, path="$.a")


async def test_runaway_queries_are_stopped(home):
    serving(home, {"t": says(json.dumps({"a": "a" * 60 + "!", "rows": ROWS}))})
    home.main = ["-c", "from toolsift import cli, limits; limits.READ_SECONDS = 2; cli.main()"]
    async with home.client() as client, anyio.create_task_group() as tasks:
        result_id = id_in(await ask(client, "s.t"))

        async def refused(how):
            assert "which is the limit" in await refusal(client, "read_result", id=result_id, **how)

        tasks.start_soon(refused, {"grep": "(a|aa)+$"})
        tasks.start_soon(refused, {"path": "$..[?count($..[?count($..*) > 0]) > 0]"})
        assert '"a"' in await ask(client, "read_result", id=result_id)


async def test_results_belong_to_their_caller_and_expire(home):
    serving(home, {"t": says("word " * 20_000)}, profiles={"p": {}})
    mine, theirs = (home.run("token", "create", name).stdout.strip() for name in ("mine", "theirs"))
    with home.serving_http() as url:
        async with (
            http_client(url, mine) as me,
            http_client(url, theirs) as them,
            http_client(f"{url}/p", mine) as narrowed,
        ):
            result_id = id_in(await ask(me, "s.t"))
            await ask(me, "read_result", id=result_id)
            for other in (them, narrowed):
                assert "no stored result" in await refusal(other, "read_result", id=result_id)
            with store(home) as db:
                db.execute("UPDATE results SET stored_at = stored_at - 90000")
                assert "no stored result" in await refusal(me, "read_result", id=result_id)
                first = id_in(await ask(me, "s.t"))
                db.execute("UPDATE results SET size = 512 * 1024 * 1024")
                second = id_in(await ask(me, "s.t"))
                assert db.execute("SELECT id FROM results").fetchall() == [(second,)] and first != second


async def test_if_storing_fails_the_beginning_is_returned(home):
    serving(home, {"t": says("word " * 20_000)})
    home.run("refresh")
    with store(home) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON results BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    async with home.client() as client:
        answer = await ask(client, "s.t")
    assert 6_000 < tokens(answer) <= 8_000 and "succeeded" in answer and "the rest was not kept" in answer


async def test_the_bulk_of_a_result_is_what_is_selected_from_and_escapes_hide_no_match(home):
    people = json.dumps([{"name": f"Müller {n}"} for n in range(4_000)])
    link = {"type": "resource_link", "uri": "file:///a", "name": "a"}
    results = {
        "summed": says(people, structuredContent={"count": 4_000, "ok": True}),
        "linked": {"content": [*says("word " * 20_000)["content"], link]},
    }
    serving(home, results)
    async with home.client() as client:
        stored = id_in(await ask(client, "s.summed"))
        assert "Müller 7" in await ask(client, "read_result", id=stored, path="$[7].name")
        assert "ller 3999" in await ask(client, "read_result", id=stored, grep="MÜLLER 3999")
        assert "JSON shape" not in await ask(client, "s.linked")
