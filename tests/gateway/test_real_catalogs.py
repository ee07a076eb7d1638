"""Thirty-four real catalogs, replayed behind the gateway: what they cost, and whether search finds the tool."""

import json
from statistics import mean

import pytest
import toktok
from support.helpers import ask, hit_ids, shared

pytestmark = pytest.mark.anyio


def tokens(text):
    return toktok.batch_count([text], "o200k_base")[0]


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


async def list_cost(client):
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools]
    return tokens(compact(tools)) + tokens(client.instructions)


def replay_all(home, catalogs, **settings):
    servers = {name: home.replay(name, c["tools"], instructions=c.get("instructions")) for name, c in catalogs.items()}
    home.configure(servers, **settings)
    home.run("refresh")


@pytest.mark.slow
@pytest.mark.timeout(600)  # It embeds every real tool and its examples.
async def test_cost_and_recall(semantic_home, real_catalogs, record_property):
    replay_all(semantic_home, real_catalogs)
    queries = map(json.loads, shared("retrieval/real/queries.jsonl").read_text().splitlines())
    queries = [query for query in queries if query["kind"] == "agent"]

    async with semantic_home.client() as client:
        listed = await list_cost(client)
        description = (await client.list_tools()).tools[0].description
        answers = [await ask(client, "search_tools", query=query["query"]) for query in queries]

    expected = [{name.replace("/", ".", 1) for name in query["expected"]} for query in queries]
    recall = mean(bool(right & set(hit_ids(answer))) for right, answer in zip(expected, answers, strict=True))
    print(f"list {listed}, mean answer {mean(map(tokens, answers)):.0f}, top-5 {recall:.1%} of {len(queries)}")
    assert listed <= 600
    assert all(name in description for name in real_catalogs)
    assert all(len(hit_ids(answer)) == 5 for answer in answers)
    assert listed + mean(map(tokens, answers)) <= 800
    assert recall >= 0.94


async def test_the_six_meta_tools_stay_small_at_any_number_of_servers(home):
    about = {"command": "${UNSET}", "description": "Issues, pull requests and code of our own organisation"}
    async with home.client() as client:
        for servers, keys, most in ((10, {"command": "${UNSET}"}, 650), (34, about, 800), (1_000, about, 1_200)):
            home.configure({f"server-number-{n}": keys for n in range(servers)})
            print(servers, cost := await list_cost(client))
            assert cost <= most and len((await client.list_tools()).tools) == 6


async def test_every_tool_can_be_described(home, real_catalogs):
    replay_all(home, real_catalogs, results={"maxTokens": 0})
    tools = [
        (f"{server}.{tool['name']}", tool) for server, catalog in real_catalogs.items() for tool in catalog["tools"]
    ]
    assert len(tools) == 1187

    async with home.client() as client:
        for start in range(0, len(tools), 20):
            batch = tools[start : start + 20]
            page = await ask(client, "describe_tools", names=[tool_id for tool_id, _ in batch])
            for tool_id, tool in batch:
                assert tool_id in page
                assert tool.get("description", "").strip() in page
                assert compact(tool["inputSchema"]) in page


async def test_every_tool_is_three_small_steps_away(home, real_catalogs):
    replay_all(home, real_catalogs)
    pages, found, categories = [], [], {}

    async with home.client() as client:

        async def entries(**arguments):
            pages.append(await ask(client, "search_tools", **arguments))
            *lines, footer = [line for line in pages[-1].splitlines() if not line.startswith("Server instructions:")]
            assert "offset" not in footer
            return lines

        assert await list_cost(client) <= 600
        description = (await client.list_tools()).tools[0].description
        assert all(name in description for name in real_catalogs)
        for server in [line.split()[0] for line in await entries()]:
            lines = await entries(server=server)
            if not lines[0].startswith(f"{server}."):
                categories[server] = [line.partition(" (")[0] for line in lines[1:]]
                lines = [line for name in categories[server] for line in await entries(server=server, category=name)]
            found += [line.partition("(")[0] for line in lines]
        for query in ("update", "create dashboard", "*a*"):
            pages.append(await ask(client, "search_tools", query=query, limit=50))

    print(f"largest page {max(map(tokens, pages))}")
    assert sorted(found) == sorted(
        f"{s}.{tool['name']}" for s, catalog in real_catalogs.items() for tool in catalog["tools"]
    )
    assert max(map(tokens, pages)) <= 1000
    assert {"issues", "pull requests", "repositories", "notifications"} <= set(categories["github"])
    assert {"issues", "merge requests", "pipelines", "deployments"} <= set(categories["gitlab"])
    assert {"jira issues", "jira sprints", "confluence pages"} <= set(categories["atlassian"])
    assert {"gmail", "drive", "docs", "sheets", "contacts"} <= set(categories["google-workspace"])
