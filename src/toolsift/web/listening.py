"""Listen on a port, and run an ASGI app there."""

import ipaddress
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.types import ASGIApp

from toolsift.errors import ConfigError


def listening_socket(host: str, port: int, if_exposed: Callable[[], None] = lambda: None) -> socket.socket:
    """`if_exposed` runs first if other machines could connect, and may refuse by raising."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not ipaddress.ip_address(address[0]).is_loopback:
            if_exposed()
        listener = socket.create_server(address, family=family, backlog=1_024)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {reason.partition(' (')[0]}. Choose another host or port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_until_cancelled(app: ASGIApp, listener: socket.socket) -> None:
    options = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    web = _WebServer(options)

    async def run() -> None:
        with anyio.CancelScope(shield=True):  # it ends by `should_exit`, closing its connections
            await web.serve([listener])

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run)
        try:
            await anyio.sleep_forever()
        finally:
            web.should_exit = True
            logging.getLogger("uvicorn").setLevel(logging.CRITICAL)  # it reports each stream that is cut short


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the command's business."""
        yield
