"""The demo, and the example servers behind it."""

import json
import re

import pytest
from support.helpers import ask, refusal


@pytest.mark.parametrize("machine", ["home", pytest.param("semantic_home", marks=pytest.mark.windows)])
def test_the_demo_runs_with_or_without_the_model_and_leaves_nothing(request, machine):
    home = request.getfixturevalue(machine)
    home.config.write_text("the user's own config is not read")
    home.env["TMPDIR"] = str(home.folder)
    before = set(home.folder.rglob("*"))

    shown = home.run("demo").stdout

    assert "   shop.refund_order(order_id: int)" in shown and '"refunded"' in shown
    assert '{"orders":200,' in shown
    without, with_toolsift = (int(n.replace(",", "")) for n in re.findall(r"with(?:out)? toolsift +([\d,]+)", shown))
    assert 0 < with_toolsift < without
    assert set(home.folder.rglob("*")) == before


@pytest.mark.anyio
async def test_the_example_servers_really_work(home):
    home.configure(home.demo_servers())
    async with home.client() as client:
        assert json.loads(await ask(client, "shop.place_order", sku="ASSAM", quantity=3))["total"] == 1950
        assert "not enough" in await refusal(client, "shop.place_order", sku="ASSAM")
        await ask(client, "notes.create_note", title="Stock", body="Assam ran out")
        assert "Stock" in await ask(client, "notes.search_notes", words="assam")
        await ask(client, "files.write_file", path="a/b.txt", content="one\ntwo")
        assert "a/b.txt: two" in await ask(client, "files.grep_files", text="tw")
        assert "outside" in await refusal(client, "files.read_file", path="../notes/notes.json")
