"""Finding a tool step by step, and narrowing a query."""

import re

import pytest
from support.helpers import ask, hit_ids, refusal, tool

pytestmark = pytest.mark.anyio

NOUNS = ("invoice", "credit_note", "customer", "category")
VERBS = ("create", "get", "update", "delete", "archive", "export")


@pytest.fixture
def books(home):
    tools = [tool(f"{verb}_{noun}", f"{verb} one {noun}. More.") for noun in NOUNS for verb in VERBS]
    tools += [tool("whoami", "Say who is signed in."), tool("remind", "Chase an invoice that is late.")]
    overrides = {"export_*": {"category": "Reports"}}
    fields = {"note": {"type": "string"}, "customer": {"type": "string"}}
    home.configure(
        {
            "books": home.replay("books", tools) | {"tags": ["finance"], "description": "Accounts", "tools": overrides},
            "small": home.replay("small", [tool("create_invoice", "Make one.", fields, ["customer"], read_only=True)]),
        }
    )
    return home


async def test_servers_then_categories_then_tools(books):
    async with books.client() as client:

        async def lines(**arguments):
            return (await ask(client, "search_tools", **arguments)).splitlines()[:-1]

        assert await lines() == ["books (26 tools; tags: finance): Accounts", "small (1 tool)"]
        labels = [line.partition(":")[0] for line in (await lines(server="books"))[1:]]
        assert labels == [
            "categories (5)",
            "credit notes (5)",
            "customers (5)",
            "invoices (6)",
            "Reports (4)",
            "other (1)",
        ]
        invoices = await lines(server="books", category="Invoice")
        assert (
            "books.get_invoice() get one invoice." in invoices
            and "books.remind() Chase an invoice that is late." in invoices
        )
        assert await lines(server="small") == ["small.create_invoice(customer, …) [read-only] Make one."]
        assert await lines(tag="FINANCE") == (await lines())[:1]
        assert "invoices (6)" in await ask(client, "describe_tools", names=["books"])


async def test_filters_narrow_a_query(books):
    async with books.client() as client:

        async def hits(**filters):
            return hit_ids(await ask(client, "search_tools", query="create", **filters))

        assert "small.create_invoice" in await hits()
        assert "small.create_invoice" not in await hits(tag="finance")
        assert await hits(category="customers") == ["books.create_customer"]
        assert await hits(server="books", category="notes") == ["books.create_credit_note"]
        assert 'Did you mean "customers"' in await refusal(client, "search_tools", server="books", category="costumers")
        assert "The tags are: finance" in await refusal(client, "search_tools", tag="dev")


async def test_long_lists_come_in_pages_that_say_how_to_go_on(home):
    tools = [tool(f"t{n}", "A long first sentence. " * 9) for n in range(300)]
    home.configure({"s": home.replay("s", tools) | {"tools": {"*": {"category": "all"}}}})
    async with home.client() as client:
        for arguments in ({"server": "s", "category": "all"}, {"query": "sentence", "limit": 1000}):
            seen, offset = [], 0
            while offset is not None:
                page = await ask(client, "search_tools", **arguments, offset=offset)
                assert len(page) < 4_000
                seen += re.findall(r"^s\.(t\d+)", page, re.MULTILINE)
                offset = (more := re.search(r"offset=(\d+)", page)) and int(more[1])
            assert seen == [definition["name"] for definition in tools]
