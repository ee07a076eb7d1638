"""Give replies over HTTP the same leniency as those on a pipe, before the SDK's strict parser sees them."""

import re
from collections.abc import AsyncIterator

import httpx2
from mcp_types import JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from toolsift import limits, memory
from toolsift.upstream.transports.framing import Refused, frames_in
from toolsift.upstream.transports.pipes import failure_for, message_from

_DATA_LINE = re.compile(rb"(?<![^\r\n])data:[^\r\n]+")


def with_repaired_events(response: httpx2.Response) -> httpx2.Response:
    headers = {key: value for key, value in response.headers.items() if key != "content-encoding"}
    return httpx2.Response(response.status_code, headers=headers, stream=_Events(response), request=response.request)


def with_body(response: httpx2.Response, body: bytes) -> httpx2.Response:
    headers = {key: value for key, value in response.headers.items() if not key.startswith("content-")}
    headers["content-type"] = "application/json"
    return httpx2.Response(response.status_code, headers=headers, content=body, request=response.request)


def parsed(data: bytes) -> tuple[JSONRPCMessage | None, bytes]:
    """The message, if it is one, and the bytes to give the SDK for it."""
    memory.expect(len(data))
    try:
        return jsonrpc_message_adapter.validate_json(data, by_name=False), data
    except ValidationError:
        message = _salvaged(data)
    return message, message.model_dump_json(by_alias=True, exclude_unset=True).encode() if message else data


class _Events(httpx2.AsyncByteStream):
    """An event stream whose data lines are repaired as each becomes complete."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held: list[bytes] = []
        size = 0
        async for chunk in self._response.aiter_bytes():
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            size += len(chunk)
            if end or size > limits.MESSAGE_BYTES:  # Past the limit the SDK refuses it.
                yield _DATA_LINE.sub(_repaired_line, b"".join([*held, chunk[:end]]))
                held, size = [], len(chunk) - end
            held.append(chunk[end:])
        yield b"".join(held)

    async def aclose(self) -> None:
        await self._response.aclose()


def _repaired_line(line: re.Match[bytes]) -> bytes:
    """What is no message at all, such as an endpoint or one line of several, stays as it is."""
    return b"data:" + parsed(line[0].removeprefix(b"data:"))[1]


def _salvaged(data: bytes) -> JSONRPCMessage | None:
    match list(frames_in(data)):
        case [Refused() as refused]:
            return failure_for(refused)
        case [dict() as frame] if "jsonrpc" in frame:
            try:
                return message_from(frame)
            except ValidationError:
                return None
    return None
