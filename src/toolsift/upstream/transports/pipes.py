"""The SDK's message streams over any pair of byte pipes, with our framing."""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import INTERNAL_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, JSONRPCResponse, jsonrpc_message_adapter
from pydantic import ValidationError
from pydantic_core import to_json

from toolsift import large_json
from toolsift.catalog.tool import Json, as_object
from toolsift.fairness import in_thread
from toolsift.text import quoted
from toolsift.upstream.transports.framing import Frame, Framer, Noise, Refused
from toolsift.upstream.transports.interface import delivery

_LONG_LINE_BYTES = 2**20
_FILLER: Json = {"id": "", "result": {}}
"""The SDK holds on to the last message until the next comes. So a long one is followed by this reply to nothing."""

Refusal = Callable[[Refused], Awaitable[JSONRPCMessage | None]]
"""Deals with a message that is past a limit, and may give one to read in its place."""


class MessageReader(ObjectReceiveStream[SessionMessage | Exception]):
    def __init__(self, read: Callable[[], Awaitable[bytes]], noise: Callable[[str], None], refuse: Refusal) -> None:
        self._read = read
        self._noise = noise
        self._refuse = refuse
        self._framer = Framer()
        self._frames: deque[Frame] = deque()
        self._ended = False

    async def receive(self) -> SessionMessage:
        while True:
            while not self._frames:
                await self._fill()
            if message := await self._message(self._frames.popleft()):
                return SessionMessage(message)

    async def aclose(self) -> None:
        self._ended = True

    async def _fill(self) -> None:
        if self._ended:
            raise anyio.EndOfStream
        try:
            frames = self._framer.feed(chunk := await self._read())
            ends_long_line = self._framer.waiting > _LONG_LINE_BYTES and b"\n" in chunk
            self._frames += [*await in_thread(lambda: list(frames)), _FILLER] if ends_long_line else frames
        except (anyio.EndOfStream, anyio.ClosedResourceError, anyio.BrokenResourceError, OSError):
            self._ended = True
            self._frames += self._framer.flush()

    async def _message(self, frame: Frame) -> JSONRPCMessage | None:
        if isinstance(frame, Refused):
            return await self._refuse(frame)
        if isinstance(frame, Noise):
            self._noise(frame.text)
            return None
        try:
            return message_from(frame)
        except ValidationError:
            request_id = frame["id"] if type(frame.get("id")) in (int, str) else None
            return await self._refuse(Refused(request_id, "it is not valid JSON-RPC", "method" in frame))


class MessageWriter(ObjectSendStream[SessionMessage]):
    def __init__(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        self._write = write

    async def send(self, item: SessionMessage) -> None:
        # The bytes are queued at once. A cancellation must not wait for a peer that has stopped reading.
        is_cancellation = getattr(item.message, "method", "") == "notifications/cancelled"
        try:
            with anyio.move_on_after(0.05) if is_cancellation else nullcontext():
                await self._write(await _line_for(item.message))
        except OSError as error:
            raise anyio.BrokenResourceError from error
        if outgoing := delivery.get():
            outgoing.sent = True

    async def aclose(self) -> None:
        """The pipe belongs to whoever opened it."""


async def _line_for(message: JSONRPCMessage) -> bytes:
    if not large_json.is_large(getattr(message, "result" if isinstance(message, JSONRPCResponse) else "params", None)):
        return message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
    fields = {name: value for name, value in message if name in message.model_fields_set}
    encode = partial(to_json, inf_nan_mode="null")
    return await in_thread(lambda: b"".join((large_json.dumps(fields, encode), b"\n")))


def failure_for(message: Refused) -> JSONRPCError | None:
    """The reply to read in place of a server's refused one, so that its call fails at once."""
    if message.id is None or message.is_request:
        return None
    text = f"toolsift could not accept the answer: {message.reason}. The call may have run. Ask for less at once."
    return JSONRPCError(jsonrpc="2.0", id=message.id, error=ErrorData(code=INTERNAL_ERROR, message=text))


def message_from(frame: Json) -> JSONRPCMessage:
    """A reply is accepted however sloppy it is, since dropping it would leave its call hanging."""
    if "method" in frame:
        return jsonrpc_message_adapter.validate_python({**frame, "jsonrpc": "2.0"}, by_name=False)
    request_id: Any = frame.get("id")
    if (error := frame.get("error")) is not None:
        code, message = as_object(error).get("code"), as_object(error).get("message", error)
        data = ErrorData(
            code=code if isinstance(code, int) else INTERNAL_ERROR,
            message=message if isinstance(message, str) else quoted(message, 2_000),
            data=as_object(error).get("data"),
        )
        return JSONRPCError(jsonrpc="2.0", id=request_id, error=data)
    result = frame.get("result")
    if not isinstance(result, dict):
        result = {} if result is None else {"content": result}
    return JSONRPCResponse(jsonrpc="2.0", id=request_id, result=result)
