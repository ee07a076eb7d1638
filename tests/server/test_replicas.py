"""Two replicas on PostgreSQL, behind nginx."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress

import anyio
import httpx2
import psutil
import pytest
from support.helpers import NO_CERTIFICATES, Home, ask, eventually, free_port, http_client, post, refusal, request, tool
from support.services import nginx

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("home", ["postgres"], indirect=True)]

BIG = {"dump": {"content": [{"type": "text", "text": "line\n" * 20_000}]}}
PROMISED_SECONDS = 2


@contextmanager
def replicas(home):
    """The second has its own state folder, and its config in another place."""
    elsewhere = Home(home.folder / "elsewhere")
    with home.serving_http() as first, elsewhere.serving_http("--config", str(home.config)) as second:
        home.gateways |= elsewhere.gateways
        yield first, second


def failed(response):
    return response.status_code != 200 or response.json()["result"].get("isError", False)


async def test_what_happens_on_one_replica_holds_on_the_other(home):
    servers = {"s": home.replay("s", [tool("dump"), tool("pay")], results=BIG) | {"confirm": ["pay"]}}
    home.configure(servers)
    home.run("refresh")
    home.replay("s", [tool("dump"), tool("pay"), tool("new")], results=BIG)
    with replicas(home) as (first, second):
        token = home.token("agent")
        async with http_client(first, token) as one, http_client(second, token) as two:
            stored = re.search(r"r_[\w-]+", await ask(one, "s.dump"))[0]
            assert "line" in await ask(two, "read_result", id=stored)
            await eventually(lambda: "Held" in request(second, token, "s.new").text)
            assert len(home.events("s", "start")) == 2

        state = request(first, token, "s.pay").json()["result"]["requestState"]
        assert "the replica that asked" in request(second, token, "s.pay", requestState=state).text
        session = {"mcp-session-id": post(first, token=token).headers["mcp-session-id"]}
        lost = post(second, {"jsonrpc": "2.0", "id": 2, "method": "ping"}, token=token, **session)
        assert lost.status_code == 404 and "another replica" in lost.text

        home.run("approve", "s.new", "--yes")
        since = time.monotonic()
        await eventually(lambda: not any(failed(request(url, token, "s.new")) for url in (first, second)))
        approved_in = time.monotonic() - since
        home.run("token", "revoke", "agent")
        since = time.monotonic()
        await eventually(lambda: [post(url, token=token).status_code for url in (first, second)] == [401, 401])
        assert max(approved_in, time.monotonic() - since) < PROMISED_SECONDS
    assert {entry["tool"] for entry in home.json("log", "--outcome", "ok")} == {"s.dump", "s.new"}
    assert not list(home.folder.rglob("toolsift.db"))


@pytest.mark.parametrize("ending", ["kill", "terminate"])
async def test_when_a_replica_goes_under_load_only_its_calls_in_flight_fail(home, ending):
    from toolsift.gateway import access_tokens as making
    from toolsift.store.store import Store

    home.configure({"s": home.replay("s", [tool("echo")])})
    home.run("refresh")
    home.warm_start = None
    with Store(home.store) as store:  # with so many, both replicas get some
        tokens = [making.create(store, f"agent{number}", None, None) for number in range(24)]
    answered, failures = Counter(), Counter()

    async def work(http, token):
        while not done.is_set():
            call = {"who": token, "n": answered[token] + failures[token]}
            outcome = failures
            with suppress(httpx2.TransportError):
                outcome = failures if failed(await request(url, token, "s.echo", call, http)) else answered
            outcome[token] += 1
            await anyio.sleep(0.15)  # within the rate limits

    with replicas(home) as urls, nginx(home.folder, [httpx2.URL(url).port for url in urls]) as (url, tls):
        done, doomed = anyio.Event(), home.gateways[urls[0]]
        async with httpx2.AsyncClient(verify=tls, timeout=60) as http, anyio.create_task_group() as tasks:
            for token in tokens:
                tasks.start_soon(work, http, token)
            await eventually(lambda: len(answered) == len(tokens))
            assert not failures and len(home.events("s", "start")) == 3
            getattr(doomed, ending)()
            await eventually(lambda: doomed.poll() is not None)
            before = answered.copy()
            await eventually(lambda: all(answered[token] > before[token] + 3 for token in tokens))
            done.set()
    assert max(failures.values(), default=0) <= (ending == "kill")
    ran = Counter(json.dumps(call["arguments"]) for call in home.events("s", "call"))
    assert max(ran.values()) == 1 and len(ran) >= answered.total()


async def test_nginx_keeps_sessions_and_questions_together_and_limits_each_token(home):
    import mcp_types as types

    async def accept(context, params):
        return types.ElicitResult(action="accept", content={})

    home.configure({"s": home.replay("s", [tool("pay")]) | {"confirm": ["pay"]}})
    with replicas(home) as urls, nginx(home.folder, [httpx2.URL(url).port for url in urls]) as (url, tls):
        token = home.token("agent")
        for era in ({"mode": "legacy"}, {}):
            async with http_client(url, token, verify=tls, elicitation_callback=accept, **era) as client:
                for number in range(3):
                    assert await ask(client, "s.pay", n=number) == f'{{"n": {number}}}'
        with httpx2.Client(verify=tls) as http:
            assert {http.get(url.replace("/mcp", path)).status_code for path in ("/ui", "/metrics")} == {404}
            assert any(
                http.get(url, headers={"authorization": f"Bearer {' ' * n}flood"}).status_code == 429
                for n in range(380)
            )
            assert not failed(request(url, token, "search_tools", http=http))


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


@contextmanager
def frozen(postgres):
    processes = [server := psutil.Process(postgres.pid), *server.children()]
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@pytest.mark.parametrize("outage", [stopped, frozen])
async def test_without_the_database_nothing_new_gets_through_and_it_recovers(home, postgres, outage):
    home.configure({"s": home.replay("s", [tool("dump"), tool("echo")], results=BIG)})
    home.run("refresh")
    token, revoked = home.token("agent"), home.token("gone")
    home.run("token", "revoke", "gone")
    home.replay("s", [tool("dump"), tool("echo"), tool("new")], results=BIG)
    with home.serving_http() as url:
        ready = url.replace("/mcp", "/ready")
        async with http_client(url, token) as client:
            with outage(postgres):
                await eventually(lambda: httpx2.get(ready, verify=NO_CERTIFICATES).status_code == 503)
                assert [post(url, token=other).status_code for other in (revoked, "ts_guess", None)] == [401, 503, 503]
                await ask(client, "s.echo", n=1)
                assert "Held" in await refusal(client, "s.new")
                assert "line" in await ask(client, "s.dump")
            await eventually(lambda: httpx2.get(ready, verify=NO_CERTIFICATES).status_code == 200)
            await eventually(lambda: [item["tool"] for item in home.json("pending")] == ["new"])
            home.run("approve", "s.new", "--yes")
            await eventually(lambda: not failed(request(url, token, "s.new")))
    assert len(home.json("log", "--tool", "s.echo")) == 1 and "pg-password" not in home.log


async def test_after_a_long_outage_even_a_known_token_waits_for_the_database(home, postgres):
    home.configure({"s": home.replay("s", [tool("echo")])})
    token = home.token("agent")
    impatient = "from toolsift import cli, limits; limits.STORE_GRACE_SECONDS = 1; cli.main()"
    home.main = ["-c", impatient]
    with home.serving_http() as url:
        assert not failed(request(url, token, "s.echo"))
        with stopped(postgres):
            await eventually(lambda: post(url, token=token).status_code == 503)
            assert "the store is away" in request(url, token, "s.echo").text
        await eventually(lambda: not failed(request(url, token, "s.echo")))
    assert len(home.events("s", "call")) == 2


def test_mistakes_in_the_setting_name_the_fix_and_never_the_password(home):
    for store, fix in {
        f"postgresql://me:pg-password@127.0.0.1:{free_port()}/db": "Check that it is running",
        "postgresql://me:pg-password%zz@127.0.0.1/db": "percent-encoded",
        "mysql://me:pg-password@127.0.0.1/db": "postgresql://",
        "${NO_SUCH_VARIABLE}": "is not set",
    }.items():
        home.configure({}, store=store)
        said = home.run("token", "list", code=1).stderr
        assert fix in said and "pg-password" not in said
    home.config.write_text(json.dumps({"stor": home.store}))
    assert 'Did you mean "store"' in home.run("list", code=1).stderr
    home.configure({})
    without_extra = "import sys; sys.modules['psycopg'] = None; from toolsift.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", without_extra, "list"], env=home.env, capture_output=True, text=True)
    assert done.returncode == 1 and "[postgres]" in done.stderr
