"""One connection to the daemon. `relay/link.py` describes what passes over it."""

import asyncio
import json
import logging
import secrets
import socket
from contextlib import suppress
from typing import Self

import anyio

from toolsift import limits
from toolsift.catalog.tool import Json, as_object
from toolsift.daemon.listener import Listener
from toolsift.relay.link import STDERR

_CHUNK_BYTES = 2**18
_LINE_BYTES = 6 * limits.CONFIG_BYTES + 2**20
"""Room for all that a command may read from stdin, escaped."""
_HELLO_SECONDS = 30
_UNREAD_WARNINGS_BYTES = 2**20


class Connection:
    """It uses asyncio's streams, which read and write with fewer turns of the event loop than anyio's."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._loop = asyncio.get_running_loop()
        self.level = logging.INFO
        """The lowest level of the log that its stderr gets."""

    @classmethod
    async def over(cls, link: socket.socket) -> Self:
        return cls(*await asyncio.open_connection(sock=link, limit=_LINE_BYTES))

    async def hello(self, listener: Listener) -> Json:
        """What the client wants. It is empty if the client has not proved itself, or has gone."""
        with anyio.move_on_after(_HELLO_SECONDS), suppress(OSError, ValueError):
            if secrets.compare_digest((await self._reader.readline()).strip(), listener.client_secret.encode()):
                await self.write(f"{listener.daemon_secret}\n".encode())
                return as_object(json.loads(await self._reader.readline()))
        return {}

    async def read(self) -> bytes:
        if chunk := await self._reader.read(_CHUNK_BYTES):
            return chunk
        raise anyio.EndOfStream

    async def read_line(self) -> bytes:
        return await self._reader.readline()

    async def write(self, data: bytes) -> None:
        """It waits while the client is not reading."""
        self.send(data)
        await self._writer.drain()

    def send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    def send_json(self, kind: bytes, value: object) -> None:
        self.send(kind + json.dumps(value).encode() + b"\n")

    def send_if_read(self, kind: bytes, value: object) -> None:
        """For what a client that has stopped reading can do without."""
        if self._writer.transport.get_write_buffer_size() < _UNREAD_WARNINGS_BYTES:
            self.send_json(kind, value)

    def warn(self, text: str) -> None:
        """Print a line on the client's stderr. It may be called from any thread, and never waits."""
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.send_if_read, STDERR, text)

    def abort(self) -> None:
        self._writer.transport.abort()

    async def close(self) -> None:
        self._writer.close()
        with anyio.move_on_after(1, shield=True), suppress(OSError):
            await self._writer.wait_closed()
        if self._writer.transport.get_write_buffer_size():  # The client has stopped reading.
            self.abort()
