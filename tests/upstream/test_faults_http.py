"""Servers at a URL: lost sessions, dropped connections and error pages."""

import pytest
from support.helpers import Home, ask, eventually, free_port, refusal
from support.servers.misbehaving_control import cancelled, comes_to_rest, remote_host, remote_server, reply, runs

pytestmark = pytest.mark.anyio

ODD_EXPIRIES = {"bad_request": "400", "bad_request_id": "400 with id", "unauthorized": "401", "bare_error": "200"}


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("http"))


@pytest.fixture(scope="module")
def spare_port():
    return free_port()


@pytest.fixture(scope="module")
async def client(home, spare_port):
    port = free_port()
    servers = {name: remote_server(home, name, port, expiry=style) for name, style in ODD_EXPIRIES.items()}
    for status in (200, 400):
        servers[f"bridge{status}"] = remote_server(home, f"bridge{status}", port, expiry=f"{status} no backend")
    servers["json"] = remote_server(home, "json", port, json=True)
    for name, endpoint in (("http", "mcp"), ("sse", "sse")):  # no "type": it is detected
        servers[name] = remote_server(home, name, port, endpoint)
        servers[f"hasty_{name}"] = remote_server(home, f"hasty_{name}", port, endpoint) | {"timeout": 0.5}
        servers[f"restarts_{name}"] = remote_server(home, f"restarts_{name}", spare_port, endpoint)
    home.warm_start = None
    home.configure({name: {"timeout": 20} | server for name, server in servers.items()}, results={"maxTokens": 0})
    with remote_host(home, port):
        async with home.client() as client:
            yield client


async def prompt_refusal(client, name, **arguments):
    error = await refusal(client, name, **arguments)
    assert '"timeout"' not in error
    return error


async def test_an_expired_session_is_replaced_and_the_call_sent_once(client, home):
    await ask(client, "http.write", do="forget_sessions")
    await ask(client, "http.write", tag="after expiry")
    assert runs(home, "http", "after expiry") == 1


@pytest.mark.parametrize("name", ["bad_request", "bad_request_id", "bare_error", "sse"])
async def test_a_session_that_refuses_every_request_alike_is_replaced_unnoticed(client, home, name):
    await ask(client, f"{name}.write", do="forget_sessions")
    await ask(client, f"{name}.write", tag="unnoticed")
    assert runs(home, name, "unnoticed") == 1


async def test_a_write_that_ends_its_session_and_fails_is_not_repeated(client, home):
    error = await prompt_refusal(client, "bad_request.write", do="end_session_and_fail", tag="logout")
    assert "Logged out" in error and "may have run" in error and runs(home, "bad_request", "logout") == 1
    await ask(client, "bad_request.write")


@pytest.mark.parametrize("name", ["bridge200", "bridge400"])
async def test_a_write_after_which_every_request_fails_alike_is_not_repeated(client, home, name):
    error = await prompt_refusal(client, f"{name}.write", do="lose_backend", tag="fatal")
    assert runs(home, name, "fatal") == 1 and "Connection closed" in error and "may have run" in error
    await ask(client, f"{name}.write")


async def test_an_expiry_that_looks_like_a_bad_key_costs_one_call(client, home):
    await ask(client, "unauthorized.write", do="forget_sessions")
    assert "session not found" in await prompt_refusal(client, "unauthorized.write", tag="first")
    assert runs(home, "unauthorized", "first") == 0
    await ask(client, "unauthorized.write")


@pytest.mark.parametrize(("name", "status"), [("http", 400), ("http", 404), ("http", 422), ("json", 200), ("sse", 400)])
async def test_a_status_that_is_about_one_call_keeps_its_words_and_the_session(client, home, name, status):
    await ask(client, f"{name}.read")
    sessions, tag = len(home.events(name, "initialize")), f"locked {status}"
    answer = {"status": status, "body": '{"detail": "The ledger is locked"}', "kind": "application/json"}
    error = await prompt_refusal(client, f"{name}.write", do="status", tag=tag, **answer)
    assert f"HTTP {status}" in error and "The ledger is locked" in error and "may have run" in error
    await ask(client, f"{name}.read")
    assert (runs(home, name, tag), len(home.events(name, "initialize"))) == (1, sessions)


@pytest.mark.parametrize("body", ["Busy", '{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"Busy"}}'])
async def test_the_time_to_wait_is_passed_on_and_respected(client, home, body):
    answer = {"status": 503, "body": body, "headers": [["Retry-After", "37"]]}
    assert "Busy. Wait 37 s" in await prompt_refusal(client, "http.read", do="status", tag=body, **answer)
    assert runs(home, "http", body) == 1


@pytest.mark.parametrize(("name", "fault"), [("http", "drop"), ("http", "cut_stream"), ("sse", "drop")])
async def test_after_a_dropped_connection_only_a_read_is_sent_again(client, home, name, fault):
    assert "may have run" in await prompt_refusal(client, f"{name}.write", do=fault, once=True, tag=f"write {fault}")
    await ask(client, f"{name}.read", do=fault, once=True, tag=f"read {fault}")
    assert (runs(home, name, f"write {fault}"), runs(home, name, f"read {fault}")) == (1, 2)
    await comes_to_rest(home)


@pytest.mark.parametrize(("status", "words"), [(502, "may have run"), (429, "did not run"), (403, "did not run")])
async def test_an_error_page_names_its_status_and_costs_one_call(client, home, status, words):
    error = await prompt_refusal(client, "http.write", do="status", status=status, tag=status)
    assert str(status) in error and words in error
    await comes_to_rest(home)
    await ask(client, "http.write")
    assert runs(home, "http", status) == 1


@pytest.mark.parametrize(("status", "kind"), [(200, "text/html"), (200, "application/json"), (202, "text/plain")])
async def test_a_success_that_holds_no_answer_fails_at_once(client, home, status, kind):
    await prompt_refusal(client, "http.write", do="status", status=status, kind=kind, tag=kind)
    await ask(client, "http.write")
    assert runs(home, "http", kind) == 1


async def test_an_event_stream_that_was_closed_while_idle_is_opened_again(client, home):
    await ask(client, "sse.write", do="answer_and_hang_up")
    await comes_to_rest(home)
    await ask(client, "sse.write", tag="after idling")
    assert runs(home, "sse", "after idling") == 1


async def test_a_server_that_goes_down_is_explained_and_used_again_when_it_is_back(client, home, spare_port):
    names = ("restarts_http", "restarts_sse")

    async def both_answer():
        return not any([(await client.call_tool(f"{name}.write", {})).is_error for name in names])

    with remote_host(home, spare_port):
        await eventually(both_answer)
        # The stream cannot be resumed, as nothing listens any more. That is no proof that the call never arrived.
        assert "may have run" in await prompt_refusal(client, "restarts_http.write", do="die_in_resumable_stream")
    await comes_to_rest(home)
    for name in names:
        error = await prompt_refusal(client, f"{name}.write")
        assert "cannot be reached" in error and "may have run" not in error
    with remote_host(home, spare_port):
        await eventually(both_answer)


@pytest.mark.parametrize("name", ["hasty_http", "hasty_sse"])
async def test_a_call_with_no_answer_times_out_and_is_cancelled(client, home, name):
    assert '"timeout"' in await refusal(client, f"{name}.write", do="wait", tag="hung")
    await eventually(lambda: cancelled(home, name, "hung"))
    assert runs(home, name, "hung") == 1


@pytest.mark.parametrize("name", ["http", "json", "sse"])
async def test_an_event_of_several_megabytes_arrives_whole(client, name):
    assert await ask(client, f"{name}.read", do="large", size=3 * 2**20) == "x" * 3 * 2**20


@pytest.mark.parametrize("name", ["http", "json", "sse"])
@pytest.mark.parametrize(("result", "expected"), [("null", ""), (r'{"content":["cut \ud83d"]}', "cut \ufffd")])
async def test_a_sloppy_reply_still_arrives(client, name, result, expected):
    assert await ask(client, f"{name}.write", do="raw", line=reply(result)) == expected


@pytest.mark.parametrize("name", ["http", "json", "sse"])
async def test_a_reply_over_the_nesting_limit_says_so(client, name):
    assert "nested" in await refusal(client, f"{name}.write", do="raw", line=reply("[" * 210 + "]" * 210))


@pytest.mark.parametrize("name", ["http", "json", "sse"])
async def test_a_tools_own_error_about_some_session_keeps_its_words_and_the_session(client, home, name):
    await ask(client, f"{name}.read")
    sessions = len(home.events(name, "initialize"))
    line = '{"jsonrpc":"2.0","id":$ID,"error":{"code":-32000,"message":"Unknown session_id: 42"}}'
    assert "-32000: Unknown session_id: 42" in await refusal(client, f"{name}.write", do="raw", line=line)
    await ask(client, f"{name}.read")
    assert len(home.events(name, "initialize")) == sessions


@pytest.mark.parametrize("name", ["http", "json", "sse"])
async def test_an_error_with_a_null_id_reaches_the_call(client, name):
    await ask(client, f"{name}.read")
    line = '{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"The ledger is locked"}}'
    assert "The ledger is locked" in await prompt_refusal(client, f"{name}.write", do="raw", line=line)
