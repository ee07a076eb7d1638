"""Servers that hang, crash, start slowly or do not start."""

import anyio
import pytest
from support.helpers import Home, ask, eventually, hit_ids, refusal, text
from support.servers.misbehaving_control import (
    cancelled,
    comes_to_rest,
    is_alive,
    open_gate,
    pid_of,
    runs,
    set_quirks,
    stdio_server,
    survivors,
)

pytestmark = pytest.mark.anyio

TIMEOUT = 0.6
PROBE_REACTIONS = ("exit", "silence", "invalid", "flood")


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("supervision"))


@pytest.fixture(scope="module")
async def client(home):
    """One gateway. A test that leaves a mark on a server has that server to itself."""
    settings = {name: {} for name in ("well", "crashes", "retried", "poisoned", "turned", "mute", "keyless", "stuck")}
    settings |= {name: {"timeout": TIMEOUT} for name in ("hasty", "deaf", "slow")}
    settings |= {"late": {"startTimeout": 2}, "idle": {"idleTimeout": 0.3}}
    servers = {name: stdio_server(home, name) | more for name, more in settings.items()}
    servers |= {f"probe_{how}": stdio_server(home, f"probe_{how}", probe=how) for how in PROBE_REACTIONS}
    set_quirks(home, "late", gated=True, stderr="warming the cache\n")
    home.warm_start = None
    home.configure(servers)
    async with home.client() as client:
        yield client


async def crash(client, home, name, **next_quirks):
    await pid_of(client, name)
    set_quirks(home, name, **next_quirks)
    return await refusal(client, f"{name}.write", do="crash", tag="crash")


async def recovers(client, name):
    async def answers():
        return not (await client.call_tool(f"{name}.write", {})).is_error

    await eventually(answers)


async def test_a_call_with_no_answer_times_out_and_is_cancelled(client, home):
    pid = await pid_of(client, "hasty")
    error = await refusal(client, "hasty.write", do="answer_too_late", tag="hung")
    assert '"timeout"' in error and "may have run" in error
    await eventually(lambda: cancelled(home, "hasty", "hung") and home.events("hasty", "late"))
    assert await pid_of(client, "hasty") == pid

    assert '"timeout"' in await refusal(client, "hasty.read", do="wait", tag="hung read")
    assert runs(home, "hasty", "hung") == runs(home, "hasty", "hung read") == 1


async def test_progress_extends_the_time_out_whether_or_not_the_client_asked_for_it(client):
    reports, arguments = [], {"do": "progress", "seconds": 2 * TIMEOUT}

    async def report(progress, total, message):
        reports.append(message)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: ask(client, "hasty.write", **arguments))
        result = await client.call_tool("hasty.write", arguments, progress_callback=report)
    assert not result.is_error, text(result)
    assert set(reports) == {"working"}


async def test_neither_endless_progress_nor_a_full_pipe_holds_a_call_for_ever(client, home):
    async def times_out(name, **arguments):
        assert '"timeout"' in await refusal(client, name, **arguments)

    await ask(client, "deaf.write", do="stop_reading")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: times_out("deaf.write", more_than_a_pipe_holds="x" * 2**20))
        await times_out("hasty.write", do="progress", seconds=13 * TIMEOUT, tag="endless")  # the cap is ten times
    await eventually(lambda: cancelled(home, "hasty", "endless"))


async def test_the_clients_cancellation_reaches_the_server(client, home):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(client.call_tool, "call_tool", {"name": "well.write", "arguments": {"do": "wait", "tag": "c"}})
        await eventually(lambda: runs(home, "well", "c"))
        tasks.cancel_scope.cancel()
    await eventually(lambda: cancelled(home, "well", "c"))


async def test_a_crash_fails_each_write_once_and_the_next_call_restarts_the_server(client, home):
    async def bystander():
        assert "may have run" in await refusal(client, "crashes.write", do="wait", tag="bystander")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(bystander)
        await eventually(lambda: runs(home, "crashes", "bystander"))
        error = await crash(client, home, "crashes")
    assert "code 3" in error and "may have run" in error
    assert "out of cheese" in error and "early output" not in error and len(error) < 5_000
    await comes_to_rest(home)
    assert len(home.events("crashes", "start")) == 1

    await ask(client, "crashes.write")
    assert runs(home, "crashes", "crash") == runs(home, "crashes", "bystander") == 1


async def test_a_read_only_call_is_sent_again_but_only_once(client, home):
    await ask(client, "retried.read", do="crash", once=True, tag="read")
    assert runs(home, "retried", "read") == 2
    assert "out of cheese" in await refusal(client, "poisoned.read", do="crash", tag="read")
    assert runs(home, "poisoned", "read") == 2


async def test_a_tool_that_restarts_as_a_write_is_not_sent_again(client, home):
    await pid_of(client, "turned")
    set_quirks(home, "turned", no_hints=True)
    await refusal(client, "turned.read", do="crash", once=True, tag="read")
    assert runs(home, "turned", "read") == 1


async def test_a_server_that_closes_its_output_is_replaced(client):
    pid = await pid_of(client, "mute")
    assert "may have run" in await refusal(client, "mute.write", do="close_stdout")
    assert await pid_of(client, "mute") != pid and not is_alive(pid)


async def test_failed_starts_back_off_and_then_recover(client, home):
    await crash(client, home, "keyless", exit=2, stderr="API_KEY is not set\n")
    for _ in range(30):
        error = await refusal(client, "keyless.write")
        assert "code 2" in error and "API_KEY is not set" in error
    assert len(home.events("keyless", "start")) < 10
    set_quirks(home, "keyless")
    await recovers(client, "keyless")


async def test_a_start_may_take_longer_than_a_call(client, home):
    await crash(client, home, "slow", gated=True)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask, client, "slow.write")
        await eventually(lambda: len(home.events("slow", "start")) == 2)
        await anyio.sleep(2 * TIMEOUT)
        open_gate(home, "slow")
    assert len(home.events("slow", "start")) == 2


async def test_a_start_that_never_ends_is_stopped_and_explained(client, home):
    error = await refusal(client, "late.write")
    assert '"startTimeout"' in error and "warming the cache" in error
    await eventually(lambda: not survivors(home, "late"))


async def test_one_sick_server_holds_up_nothing_else(client, home):
    await crash(client, home, "stuck", gated=True)
    with anyio.fail_after(30):  # far less than the sick server's time-outs
        async with anyio.create_task_group() as tasks:
            for _ in range(100):
                tasks.start_soon(ask, client, "stuck.write")
            await eventually(lambda: len(home.events("stuck", "start")) == 2)
            assert (await client.list_tools()).tools
            await ask(client, "well.write")
            assert "well.write" in hit_ids(await ask(client, "search_tools", query="write", server="well"))
            open_gate(home, "stuck")
    assert len(home.events("stuck", "start")) == 2


async def test_an_idle_server_is_stopped_but_never_during_a_call(client, home):
    await ask(client, "idle.write", do="wait", seconds=1)
    await eventually(lambda: not survivors(home, "idle"))
    assert "idle.write" in await ask(client, "describe_tools", names=["idle.write"])
    assert not survivors(home, "idle")
    await ask(client, "idle.write")


@pytest.mark.parametrize("reaction", PROBE_REACTIONS)
async def test_an_old_server_survives_the_probe_and_is_probed_only_once(client, home, reaction):
    name = f"probe_{reaction}"
    await crash(client, home, name, probe=reaction)
    await ask(client, f"{name}.write")
    assert len(home.events(name, "probe")) == 1
    assert all(start["alone"] for start in home.events(name, "start"))
