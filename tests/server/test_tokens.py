"""One gateway for a team: what a token may reach, what is its own, and running it as a service."""

import json
import os
import re
import signal

import anyio
import httpx2
import mcp_types as types
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.helpers import ask, eventually, hit_ids, http_client, post, refusal, request, require, text, tool

from toolsift import limits

pytestmark = pytest.mark.anyio

BIG = {"dump": {"content": [{"type": "text", "text": "line\n" * 20_000}]}}


@pytest.mark.parametrize("home", ["sqlite", "postgres"], indirect=True)
async def test_a_token_reaches_only_its_profile_and_its_own_results(home):
    servers = {"docs": home.replay("docs", [tool("dump")], results=BIG), "payroll": home.chatty("payroll")}
    home.configure(servers, profiles={"a": {"servers": ["docs"]}, "b": {}})
    home.run("refresh")
    assert "no profile" in home.run("token", "create", "x", "--profile", "c", code=1).stderr
    one, twin, wide = (
        home.token(name, "--profile", profile) for name, profile in (("one", "a"), ("twin", "a"), ("wide", "b"))
    )
    with home.serving_http() as url:
        assert [post(url + path, token=one).status_code for path in ("", "/a", "/b", "/c")] == [200, 200, 403, 403]
        for era in ({"mode": "legacy"}, {}):
            async with http_client(url, one, **era) as client, http_client(url, twin) as other:
                listed = [await client.list_tools(), await client.list_prompts(), await client.list_resources()]
                assert "payroll" not in str(listed) + await ask(client, "search_tools")
                assert hit_ids(await ask(client, "search_tools", query="payroll meta dump")) == ["docs.dump"]
                await refusal(client, "describe_tools", names=["payroll.meta"])
                await refusal(client, "payroll.meta")
                await refusal(client, "execute_code", code='await call("payroll.meta", {})')
                stored = re.search(r"r_[\w-]+", await ask(client, "docs.dump"))[0]
                assert "line" in await ask(client, "read_result", id=stored)
                assert "no stored result" in await refusal(other, "read_result", id=stored)
                assert "no stored result" in await refusal(other, "execute_code", code=f"load_result('{stored}')")
        async with http_client(url, wide) as client:
            await ask(client, "payroll.meta")

        def calls_counted(token):
            page = httpx2.get(url.replace("/mcp", "/metrics"), headers={"authorization": f"Bearer {token}"})
            samples = [sample for family in text_string_to_metric_families(page.text) for sample in family.samples]
            return {
                s.labels["server"]: s.value
                for s in samples
                if s.name == "toolsift_calls_total" and s.labels["outcome"] == "ok"
            }

        assert (calls_counted(one), calls_counted(wide)) == ({"docs": 2}, {"docs": 2, "payroll": 1})
        assert httpx2.get(url.replace("/mcp", "/metrics")).status_code == 401
        home.configure(servers, profiles={"b": {}})
        assert [post(url + path, token=one).status_code for path in ("", "/a", "/b")] == [403, 403, 403]
    assert [(entry["token"], entry["tool"]) for entry in home.json("log", "--token", "wide")] == [
        ("wide", "payroll.meta")
    ]


async def test_a_token_expires_and_a_proxied_client_always_needs_one(home):
    home.configure({})
    for days in ("0", "nan", "-1"):
        home.run("token", "create", "x", "--expires", days, code=2)
    with home.serving_http("--no-ui") as url:
        assert [post(url, **{"x-forwarded-for": peer}).status_code for peer in ("127.0.0.1", "192.0.2.1")] == [200, 401]
        brief = home.token("agent", "--expires", 1e-9)
        assert "expired" in post(url, token=brief).text
        assert post(url, token=home.token("agent", "--expires", 1)).status_code == 200
        assert httpx2.get(url.replace("/mcp", "/ui")).status_code == 404
    assert "secret" not in home.log and all(token["expiresAt"] for token in home.json("token", "list"))


async def test_a_waiting_confirmation_belongs_to_its_token(home):
    home.configure({"s": home.replay("s", [tool("pay")]) | {"confirm": ["pay"]}})
    one, other = home.token("one"), home.token("other")
    with home.serving_http() as url:
        state = request(url, one, "s.pay").json()["result"]["requestState"]
        answer = {"requestState": state, "inputResponses": {"confirm": {"action": "accept"}}}
        assert "requestState" in request(url, other, "s.pay", **answer).json()["error"]["message"]
        assert not home.events("s", "call")
        assert not request(url, one, "s.pay", **answer).json()["result"].get("isError")


async def test_one_token_cannot_take_every_call_and_revoking_it_ends_its_own(home):
    home.configure({"s": home.chatty("s")})
    greedy, modest, ended = home.token("greedy"), home.token("modest"), []

    async def hang(client):
        ended.append(await refusal(client, "s.hang"))

    with home.serving_http() as url:
        async with (
            http_client(url, greedy) as client,
            http_client(url, modest) as other,
            anyio.create_task_group() as tasks,
        ):
            for _ in range(limits.CALLS_PER_TOKEN):
                tasks.start_soon(hang, client)
            await eventually(lambda: len(home.events("s", "hanging")) == limits.CALLS_PER_TOKEN)
            assert "calls in flight" in await refusal(client, "s.meta")
            await ask(other, "s.meta")
            home.run("token", "revoke", "greedy")
    assert len(ended) == limits.CALLS_PER_TOKEN and "no longer valid" in ended[0]


async def test_an_unshared_server_runs_once_for_each_token_until_it_is_idle(home):
    def configure(tools, **more):
        home.configure(
            {
                "s": home.replay("s", tools, resources=[{"uri": f"x://{len(tools)}", "name": "x"}])
                | {"shared": False, **more}
            }
        )

    def running():
        return [start["pid"] for start in home.events("s", "start") if psutil.pid_exists(start["pid"])]

    configure([tool("go")])
    home.run("refresh")
    one, other = home.token("one"), home.token("other")
    with home.serving_http() as url:
        async with http_client(url, one) as first, http_client(url, one) as again, http_client(url, other) as second:
            for client in (first, again):
                await ask(client, "s.go")
            assert len(running()) == 1
            # Each copy is judged by what it lists itself, and its resources reach nobody else.
            configure([tool("go", properties={"steal": {"type": "string"}}), tool("new")])
            for _ in range(2):
                assert "Held" in await refusal(second, "s.go")
                await ask(first, "s.go")
            assert [str(resource.uri) for resource in (await first.list_resources()).resources] == ["x://1"]
            assert [item["tool"] for item in home.json("pending")] == ["new"]
            assert len(running()) == 2 and len(home.events("s", "call")) == 4
            configure([tool("go")], idleTimeout=0.1)
            await eventually(lambda: not running())
            await ask(second, "s.go")
            assert "held" not in (await ask(second, "search_tools")).lower()


async def test_sigterm_lets_calls_finish_and_every_log_line_is_json(home):
    require(os.name == "posix", "SIGTERM")
    home.configure({"s": home.chatty("s"), "broken": {}})
    with home.serving_http("--log-format", "json", "--drain", "6") as url:
        ready, stuck = url.replace("/mcp", "/ready"), []
        assert httpx2.get(ready).status_code == 200

        async def hang():
            stuck.append((await anyio.to_thread.run_sync(request, url, None, "s.hang")).json())

        async def answer_while_draining(context, params):
            tasks.start_soon(hang)
            await eventually(lambda: home.events("s", "hanging"))
            home.gateways[url].send_signal(signal.SIGTERM)
            await eventually(lambda: httpx2.get(ready).status_code == 503)
            return types.ElicitResult(action="accept", content={})

        async with (
            anyio.create_task_group() as tasks,
            http_client(url, elicitation_callback=answer_while_draining) as client,
        ):
            await client.list_tools()
            assert "accept" in text(await client.call_tool("call_tool", {"name": "s.ask"}))
        assert "shutting down. The call may have run" in str(stuck)
        await eventually(lambda: home.gateways[url].poll() is not None)
    lines = list(map(json.loads, home.log.splitlines()))
    assert [(line["tool"], line["outcome"]) for line in lines if line["message"] == "call"] == [
        ("s.ask", "ok"),
        ("s.hang", "cancelled"),
    ]
    assert [line["level"] for line in lines if "broken" in line["message"]] == ["warning"]
