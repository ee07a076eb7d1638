"""Two promises to the users of each release: their programs keep working, and what they stored opens whole.

`scripts/record_release.py` made the files in tests/data/released with the release itself. If a test here fails, mend
the code and leave those files as they are.
"""

import json

import pytest
from released import saved_home, surface
from support.helpers import ask, hit_ids, http_client, post, refusal

import toolsift

pytestmark = pytest.mark.anyio


@pytest.fixture(params=sorted(saved_home.RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def home(home, release):
    saved_home.load(release / "home", home)
    return home


@pytest.fixture
def handed_out(release):
    return json.loads((release / "handed-out.json").read_bytes())


def waiting(home, *options):
    return sorted((f"{entry['server']}.{entry['tool']}", entry["held"]) for entry in home.json(*options, "pending"))


def test_the_version_is_not_the_first_releases():
    """`pipx upgrade` and `pip install --upgrade` keep what is installed if the number has not grown."""
    assert toolsift.__version__ != "0.1.0"


def test_nothing_that_a_program_could_use_is_gone_or_needs_more(home, release, handed_out):
    then, now = set((release / "surface.txt").read_text().splitlines()), surface.facts(home, handed_out)

    assert sorted(fact for fact in then - now if surface.REQUIRES not in fact) == []
    demands = (fact for fact in now - then if surface.REQUIRES in fact)
    assert sorted(fact for fact in demands if fact.partition(surface.REQUIRES)[0] in then) == []


@pytest.mark.windows
async def test_catalogs_approvals_and_the_secret_are_as_they_were_left(home):
    assert waiting(home) == [("shop.export_customers", True), ("shop.refund", False)]
    assert waiting(home, "--config", "strict.json") == [("notes.burn_note", True)]
    async with home.client() as client:
        assert "shop__list_orders" in [tool.name for tool in (await client.list_tools()).tools]
        found = await ask(client, "search_tools", query="reimburse")
        assert hit_ids(found)[0] == "shop.refund" and "in other words" not in found
        assert home.events("shop", "start") == home.events("notes", "start") == []

        await ask(client, "call_tool", name="shop.ship")
        await ask(client, "call_tool", name="notes.read_note")
        await ask(client, "call_tool", name="workflows.undo", arguments={"order": 3})
        await refusal(client, "call_tool", name="shop.export_customers")
        await refusal(client, "call_tool", name="shop.delete_shop")

    calls = [(call["name"], call["arguments"]) for call in home.events("shop", "call")]
    assert calls == [("ship", {}), ("refund", {"order": 3, "currency": "EUR"})]
    assert home.events("shop", "start")[0]["env"]["SHOP_KEY"] == "not-a-real-key"
    assert home.events("notes", "start")[0]["env"]["BOOK"] == "café"
    assert waiting(home) == [("shop.export_customers", True), ("shop.refund", False)]
    home.run("approve", "shop.export_customers", "--yes")
    home.run("call", "shop.export_customers")


async def test_the_log_the_stored_result_and_the_tokens_are_still_there(home, handed_out):
    entries = [(e["kind"], e["tool"], e["outcome"], e.get("arguments")) for e in home.json("log")]
    assert entries == [
        ("call", "shop.refund", "ok", {"order": "7"}),
        ("search", "shop.list_orders", "ok", None),
        ("call", "shop.list_orders", "ok", {}),
    ]

    orders = [{"order": number, "product": "Sencha ☕"} for number in range(60)]
    assert json.loads(home.run("result", handed_out["result"]).stdout) == orders
    async with home.client() as client:
        assert "Sencha ☕" in await ask(client, "read_result", id=handed_out["result"], path="$[59].product")

    tokens = handed_out["tokens"]
    with home.serving_http() as url:
        assert [post(url, token=token).status_code for token in (tokens["laptop"], tokens["lost"], None)] == [
            200,
            401,
            401,
        ]
        async with http_client(url, tokens["reader"]) as client:
            await ask(client, "call_tool", name="shop.list_orders")
            await refusal(client, "call_tool", name="shop.ship")


@pytest.mark.parametrize("set_up_again", [False, True])
def test_restore_undoes_the_releases_setup(home, release, set_up_again):
    [backup] = (release / "home" / "toolsift" / "backups").glob("cursor-*")
    if set_up_again:
        home.run("setup", "--client", "cursor", "--yes")
    home.run("restore")

    assert (home.folder / ".cursor" / "mcp.json").read_bytes() == backup.read_text("utf-8").encode()
    assert "// A comment, which every edit must keep." in home.config.read_text("utf-8")
