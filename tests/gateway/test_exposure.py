"""Which tools are listed and in how much detail, and profiles."""

import json

import httpx2
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ask, hit_ids, http_client, refusal, tool

from toolsift.catalog.safe_schema import safe_schema
from toolsift.catalog.trimming import lean

pytestmark = pytest.mark.anyio

META = ["search_tools", "describe_tools", "call_readonly_tool", "call_tool", "read_result"]
PROPERTIES = {
    "owner": {"type": "string", "title": "Owner", "description": "Who   owns it. Any account."},
    "code": {"type": "string", "pattern": "^[A-Z]+$"},
    "page": {"anyOf": [{"type": "integer"}, {"type": "null"}], "description": "Which page."},
}
TOOLS = [
    tool(
        "list_issues", "List issues.\n    Newest first.", PROPERTIES, ["owner"], True, outputSchema={"type": "object"}
    ),
    tool("search", "Search. Anywhere.", PROPERTIES, read_only=True),
    tool("drop"),
]


async def listed(client):
    tools = (await client.list_tools()).tools
    return {
        tool.name: tool.model_dump(by_alias=True, exclude_none=True) for tool in tools if tool.name != "execute_code"
    }


async def test_modes_pins_and_detail(home):
    entry = home.replay("s", TOOLS)
    home.configure({"s": entry})
    home.run("refresh")
    async with home.client() as client:

        async def with_settings(own=None, **settings):
            home.configure({"s": entry | (own or {})}, **settings)
            return await listed(client)

        assert list(await listed(client)) == META
        pinned = await with_settings({"pin": ["list_*"]})
        assert list(pinned) == [*META, "s__list_issues"] and "outputSchema" not in pinned["s__list_issues"]
        assert pinned["s__list_issues"]["annotations"] == {"readOnlyHint": True}
        assert "pattern" in await ask(client, "s__list_issues", owner="a", code="lower")
        assert list(await with_settings(deferOver=120)) == [*META, "s__drop"]

        uncut = await with_settings(mode="direct", results={"maxTokens": 0})
        assert list(uncut) == ["s__drop", "s__list_issues", "s__search"] and "outputSchema" in uncut["s__list_issues"]

        issues = (await with_settings(mode="direct", detail="lean"))["s__list_issues"]
        assert issues["description"] == "List issues.\nNewest first."
        assert issues["inputSchema"]["properties"]["owner"] == {
            "type": "string",
            "description": "Who owns it. Any account.",
        }

        lite = await with_settings(mode="direct", detail="lite")
        assert list(lite)[:2] == ["describe_tools", "read_result"]
        assert lite["s__list_issues"]["description"] == "List issues. Optional: code, page."
        assert lite["s__list_issues"]["inputSchema"]["properties"] == {
            "owner": {"type": "string", "description": "Who owns it."}
        }
        assert lite["s__search"]["inputSchema"]["properties"]["page"] == {"type": "integer"}
        assert json.loads(await ask(client, "s__list_issues", owner="a", page="2")) == {"owner": "a", "page": 2}


async def test_auto_decides_once(home):
    servers = {"s": home.replay("s", TOOLS)}
    home.configure(servers, mode="auto")
    async with home.client() as cold:
        await ask(cold, "s.drop")
        assert list(await listed(cold)) == META
    async with home.client() as warm:
        home.configure(servers, mode="auto", budget=100)
        assert "s__drop" in await listed(warm)
    async with home.client() as over_budget:
        assert list(await listed(over_budget)) == META


async def test_direct_mode_from_the_command_line_warns_near_clients_caps(home):
    home.configure({"s": home.replay("s", [tool(f"t{n}") for n in range(90)])})
    home.run("refresh")
    async with home.client("--mode", "direct") as client:
        assert len(await listed(client)) == 91
    assert "91 tools are listed" in home.log


async def test_fixed_arguments_are_hidden_and_always_sent(home):
    overrides = {"*": {"arguments": {"owner": "${ORG}"}}, "list_issues": {"description": "Ours."}}
    home.env["ORG"] = "acme"
    home.configure({"s": home.replay("s", TOOLS) | {"tools": overrides, "pin": ["*"]}})
    home.run("refresh")
    async with home.client() as client:
        shown = [json.dumps(await listed(client)), await ask(client, "search_tools", query="issues owner")]
        shown += [
            await ask(client, "describe_tools", names=["s.list_issues"]),
            (await ask(client, "s.search", page="x")).partition("[toolsift]")[2],
        ]
        assert not any("owner" in text or "acme" in text for text in shown) and "Ours." in shown[0]
        for arguments in ({}, {"owner": "other"}, {"arguments": {"owner": "other"}}):
            said = await ask(client, "call_tool", name="list_issues", arguments=arguments)
            assert json.loads(said.partition("[toolsift]")[0])["owner"] == "acme"
        assert await ask(client, "s.drop") == "{}"
    home.configure({"s": home.replay("s", TOOLS) | {"tools": {"*": {"arguments": {"ownr": "a", "page": "ten"}}}}})
    warnings = home.json("list")["servers"][0]["warnings"]
    assert '"ownr"' in warnings[0] and '"page"' in warnings[1]


async def test_a_profile_only_narrows(home):
    servers = {name: home.replay(name, TOOLS) for name in ("a", "b")} | {"c": home.chatty("c")}
    servers["a"] |= {"exclude": ["search"]}
    profiles = {
        "reader": {"servers": ["a"], "include": ["*"], "readOnly": True, "mode": "direct"},
        "others": {"excludeServers": ["a", "c"], "confirm": ["b.drop"]},
    }
    home.configure(servers, profiles=profiles)
    home.run("refresh")
    assert 'Did you mean "reader"' in home.run("serve", "--profile", "raeder", code=1).stderr

    with home.serving_http() as url:
        async with http_client(f"{url}/reader") as reader, http_client(f"{url}/others", mode="legacy") as others:
            assert list(await listed(reader)) == ["read_result", "a__list_issues"]
            assert (await listed(others))["search_tools"]["description"].endswith("Servers: b")
            assert hit_ids(await ask(others, "search_tools", query="list issues")) == ["b.list_issues"]
            assert "confirmation" in await refusal(others, "b.drop")
            assert not (await others.list_prompts()).prompts and not (await others.list_resources()).resources
        assert httpx2.post(f"{url}/nonesuch", json={}).status_code == 404

    async with home.client("--profile", "others") as client:
        await ask(client, "b.search")
        home.configure(servers, profiles={"others": {"readonly": True}})
        await ask(client, "b.search")  # a broken edit changes nothing
        home.configure(servers)
        await refusal(client, "b.search")


NAMES = st.sampled_from(["title", "description", "a", "properties"])
PROSE = st.fixed_dictionaries({}, optional={"title": NAMES, "description": st.sampled_from(["", " a  b\n"])})
VALUES = st.recursive(
    st.sampled_from([None, 1, "a", " a  b\n"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


def schemas(inner):
    shapes = (
        st.fixed_dictionaries(
            {"properties": st.dictionaries(NAMES, inner, max_size=3)},
            optional={"required": st.lists(NAMES, max_size=2), "additionalProperties": st.booleans() | inner},
        )
        | st.fixed_dictionaries({"items": inner})
        | st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=2)})
    )
    return st.builds(dict.__or__, shapes, PROSE)


LEAVES = st.builds(
    dict.__or__,
    st.sampled_from([{"type": "string"}, {"type": "integer"}]) | st.builds(lambda v: {"const": v}, VALUES),
    PROSE,
)


@given(
    schemas(st.recursive(LEAVES, schemas, max_leaves=5)),
    st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=5, max_size=5),
)
def test_lean_changes_no_validation_outcome(schema, samples):
    full = safe_schema(schema)
    trimmed = lean({"description": "", "inputSchema": full})["inputSchema"]
    before, after = jsonschema.Draft202012Validator(full), jsonschema.Draft202012Validator(trimmed)
    assert list(map(before.is_valid, samples)) == list(map(after.is_valid, samples))


async def test_the_list_is_the_same_bytes_in_every_process(home):
    tools = [tool(f"t{n}", "A tool", {f"p{k}": {"type": ["string", "null"]} for k in range(9)}) for n in range(9)]
    servers, lists = {name: home.replay(name, tools) | {"pin": ["t[1-5]"]} for name in "abc"}, set()
    for seed, order in enumerate(("abc", "cba")):
        home.env["PYTHONHASHSEED"] = str(seed + 1)
        home.configure({name: servers[name] for name in order})
        home.run("refresh")
        async with home.client() as client:
            lists.add((await client.list_tools()).model_dump_json())
    assert len(lists) == 1
