"""Listen on a port, and run an ASGI app there."""

import ipaddress
import logging
import selectors
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import formatdate
from typing import Any

import anyio
import uvicorn
from anyio.abc import TaskStatus
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolsift.errors import ConfigError

_TURNS_TO_ACCEPT = 4
"""The event loop takes this many turns from accepting a connection to reading from it."""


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


class WebServer(uvicorn.Server):
    """uvicorn on a socket that is already listening. It leaves signals alone, and ends when it is cancelled."""

    def __init__(self, app: ASGIApp) -> None:
        async def dated(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_dated(message: Message) -> None:
                if message["type"] == "http.response.start":
                    message["headers"] = [*message.get("headers", ()), (b"date", formatdate(usegmt=True).encode())]
                await send(message)

            await app(scope, receive, send_dated)

        quiet: Any = {"log_config": None, "access_log": False, "date_header": False}
        super().__init__(uvicorn.Config(dated, lifespan="off", ws="none", timeout_graceful_shutdown=1, **quiet))
        self._ended = anyio.Event()

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to look for its end and to refresh the Date header."""
        await self.on_tick(0)
        await self._ended.wait()

    async def serve_until_cancelled(
        self, listener: socket.socket, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED
    ) -> None:
        async def run() -> None:
            with anyio.CancelScope(shield=True):  # uvicorn ends by itself, and closes its connections.
                await self.serve([listener])

        self._listener = listener
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run)
            task_status.started()
            try:
                await anyio.sleep_forever()
            finally:
                self._ended.set()
                # uvicorn would report each stream that is cut short.
                logging.getLogger("uvicorn").setLevel(logging.CRITICAL)

    async def stop_accepting(self) -> None:
        """A connection that is refused can go to another replica, but one that is half accepted would be reset."""
        quiet_turns = 0
        with anyio.move_on_after(1), selectors.DefaultSelector() as waiting:
            waiting.register(self._listener, selectors.EVENT_READ)
            while quiet_turns < _TURNS_TO_ACCEPT:
                await anyio.lowlevel.checkpoint()
                quiet_turns = 0 if waiting.select(0) else quiet_turns + 1
        for server in self.servers if self.started else ():
            server.close()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the command's business."""
        yield
