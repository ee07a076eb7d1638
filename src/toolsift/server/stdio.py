"""Serve one client on stdin and stdout.

The SDK's own transport has no limit on a line, and reads in a thread that a signal cannot interrupt.
"""

import atexit
import os
import stat
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio
import mcp_types as types
from mcp.os.win32.utilities import rebind_std_handle_to_fd
from mcp.shared.message import SessionMessage

from toolsift import limits, memory
from toolsift.gateway.client import Client
from toolsift.server.app import App
from toolsift.upstream.transports.framing import Refused
from toolsift.upstream.transports.pipes import MessageReader, MessageWriter

_CHUNK_BYTES = 2**18
_LAST_REPLIES_SECONDS = 1.5
_EXPENDABLE = ("notifications/message", "notifications/resources/updated")
"""A server may send these without end, outside any call."""
_TASK_BYTES = 5_000
"""What a message costs besides its text, while its task waits for it to be read."""


async def serve_stdio(client: Client) -> None:
    stdin, stdout = _take_standard_streams()
    memory.done_loading()
    await serve_pipes(App(client), stdin.read, stdout.write)


async def serve_pipes(
    app: App, read: Callable[[], Awaitable[bytes]], write: Callable[[bytes], Awaitable[None]]
) -> None:
    """Until `read` raises EndOfStream."""
    replies = _Replies(write)
    await app.run(_Requests(read, replies), replies, app.create_initialization_options())


def _take_standard_streams() -> tuple["_Pipe", "_Pipe"]:
    """Move the client's pipes to descriptors that no library knows of.

    What a library prints must not land in the protocol. And on Windows, a DLL that inspects stdin as it loads, as
    numpy's OpenBLAS does, waits for as long as another thread is reading from it.
    """
    pipes = _Pipe(os.dup(0)), _Pipe(os.dup(1))
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    for descriptor in (0, 1):
        rebind_std_handle_to_fd(descriptor)
    return pipes


class _Pipe:
    """One end of the client's pipes. It is polled where the system allows that, and else used from a thread."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        mode = os.fstat(descriptor).st_mode
        self._pollable = sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))
        self._unwritten = bytearray()
        self._writing = anyio.Lock(fast_acquire=True)
        if sys.platform == "win32":
            import msvcrt

            msvcrt.setmode(descriptor, os.O_BINARY)
        elif self._pollable:
            # The flag is shared with whoever writes to the pipe after us, such as a wrapper script.
            atexit.register(os.set_blocking, descriptor, os.get_blocking(descriptor))
            os.set_blocking(descriptor, False)

    async def read(self) -> bytes:
        if self._pollable:
            await anyio.wait_readable(self._descriptor)
            chunk = os.read(self._descriptor, _CHUNK_BYTES)
        else:
            chunk = await anyio.to_thread.run_sync(os.read, self._descriptor, _CHUNK_BYTES, abandon_on_cancel=True)
        if not chunk:
            raise anyio.EndOfStream
        return chunk

    async def write(self, data: bytes) -> None:
        """If this is cancelled halfway, the next write finishes the line."""
        self._unwritten += data
        async with self._writing:
            while self._unwritten:
                if not self._pollable:
                    written = await anyio.to_thread.run_sync(os.write, self._descriptor, bytes(self._unwritten))
                    del self._unwritten[:written]
                    continue
                with suppress(BlockingIOError):
                    del self._unwritten[: os.write(self._descriptor, self._unwritten)]
                if self._unwritten:
                    await anyio.wait_writable(self._descriptor)


class _Replies(MessageWriter):
    """Knows which requests are still to be answered, and how far behind the client is with its reading."""

    def __init__(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        super().__init__(self._counted)
        self.owed: set[object] = set()
        self._to_client = write
        self._given = self._taken = self._waiting_for_room = 0

    async def room(self) -> None:
        """If the client is far behind, wait until it has caught up."""
        if self._given - self._taken > limits.UNREAD_REPLY_BYTES:
            self._waiting_for_room += 1
            try:
                with suppress(OSError):
                    await self._counted(b"")
            finally:
                self._waiting_for_room -= 1

    async def _counted(self, data: bytes) -> None:
        """A write that is cancelled leaves its bytes queued, so they count until a later one is through."""
        end = self._given = self._given + len(data) + _TASK_BYTES
        await self._to_client(data)
        self._taken = max(self._taken, end)

    async def send(self, item: SessionMessage) -> None:
        if getattr(item.message, "method", "") in _EXPENDABLE:
            if self._waiting_for_room:
                return
            await self.room()
        await super().send(item)
        if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
            self.owed.discard(item.message.id)


class _Requests(MessageReader):
    def __init__(self, read: Callable[[], Awaitable[bytes]], replies: _Replies) -> None:
        super().__init__(read, lambda _: None, self._refuse_request)
        self._replies = replies

    async def receive(self) -> SessionMessage:
        await self._replies.room()
        try:
            item = await super().receive()
        except anyio.EndOfStream:  # requests that were piped in deserve their replies
            with anyio.move_on_after(_LAST_REPLIES_SECONDS):
                while self._replies.owed:  # noqa: ASYNC110 - only while shutting down
                    await anyio.sleep(0.01)
            raise
        match item.message:
            case types.JSONRPCRequest(method=method, id=request_id) if method != "subscriptions/listen":
                self._replies.owed.add(request_id)
            case types.JSONRPCNotification(
                method="notifications/cancelled", params={"requestId": int() | str() as gone}
            ):
                self._replies.owed.discard(gone)
        return item

    async def _refuse_request(self, message: Refused) -> None:
        error = types.ErrorData(code=types.INVALID_REQUEST, message=f"The message was refused: {message.reason}.")
        await self._replies.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=message.id, error=error)))
