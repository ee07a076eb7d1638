"""Servers at a URL, behind each kind of proxy. The server's name resolves nowhere, so only a proxy can reach it."""

import gc
from contextlib import asynccontextmanager, suppress

import anyio
import pytest
from support.core import answer, client_of, gateway_in
from support.helpers import free_port
from support.servers.misbehaving_control import remote_host, remote_server

from toolsift.errors import UpstreamError

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def listener(handle):
    async def quietly(stream):
        with suppress(anyio.BrokenResourceError, anyio.EndOfStream):
            async with stream:
                await handle(stream)

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as sockets, anyio.create_task_group() as tasks:
        tasks.start_soon(sockets.serve, quietly)
        yield f"127.0.0.1:{sockets.extra(anyio.abc.SocketAttribute.local_port)}"
        tasks.cancel_scope.cancel()


async def copy(source, sink):
    with suppress(anyio.BrokenResourceError):
        async for chunk in source:
            await sink.send(chunk)
    with suppress(OSError):
        await sink.send_eof()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
async def test_proxies_are_used_named_in_errors_and_bypassed(home):
    port, dead, asked_for = free_port(), f"127.0.0.1:{free_port()}", []

    async def socks(stream):
        await stream.receive()
        await stream.send(b"\x05\x00")
        asked_for.append((await stream.receive())[5:-2])
        await stream.send(b"\x05\x00\x00\x01" + bytes(6))
        async with await anyio.connect_tcp("127.0.0.1", port) as server, anyio.create_task_group() as tasks:
            tasks.start_soon(copy, stream, server)
            tasks.start_soon(copy, server, stream)

    async def overloaded(stream):
        await stream.receive()
        await stream.send(b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 8\r\nConnection: close\r\n\r\nNo route")
        async for _ in stream:
            pass

    async def outcome(name, **variables):
        async with client_of(gateway, home, variables=variables) as client:
            try:
                return await answer(client, f"{name}.read")
            except UpstreamError as error:
                return str(error)

    near = remote_server(home, "s", port)
    far = {"url": near["url"].replace("127.0.0.1", "server.invalid")}
    home.configure({"near": near, "far": far}, search={"semantic": False})
    home.env = {name: text for name, text in home.env.items() if not name.lower().endswith("_proxy")}
    with remote_host(home, port):
        async with gateway_in(home) as gateway, listener(socks) as tunnel, listener(overloaded) as busy:
            assert await outcome("far", ALL_PROXY=f"socks://{tunnel}") == "{}"
            assert set(asked_for) == {b"server.invalid"}
            assert await outcome("far", http_proxy=f"127.0.0.1:{port}", ALL_PROXY=f"socks5://{dead}") == "{}"
            assert await outcome("near", HTTP_PROXY=busy) == "{}"
            assert await outcome("near", ALL_PROXY=f"socks5://{dead}", NO_PROXY="<-loopback>, 127.0.0.0/24") == "{}"

            blamed = await outcome("far", HTTP_PROXY=f"http://me:hunter2@{busy}")
            assert f"the proxy {busy} in HTTP_PROXY, answered HTTP 503" in blamed and "No route" in blamed
            assert "hunter2" not in blamed
            for proxy in (dead, busy):
                assert f"through the proxy {proxy} in ALL_PROXY" in await outcome("far", ALL_PROXY=f"socks5h://{proxy}")
            assert "ALL_PROXY is not an http" in await outcome("far", ALL_PROXY=f"socks4://{tunnel}")
            gc.collect()  # httpcore2 leaves the socket of a failed SOCKS handshake to the collector.
