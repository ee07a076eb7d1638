"""Give replies over HTTP the same leniency as those on a pipe, before the SDK's strict parser sees them."""

import re
from collections.abc import AsyncIterator

import httpx2
from mcp_types import JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from toolsift import limits
from toolsift.upstream.transports.framing import Refused, frames_in
from toolsift.upstream.transports.pipes import failure_for, message_from

_DATA_LINE = re.compile(r"(?<![^\r\n])data:[^\r\n]+")


def make_lenient(response: httpx2.Response) -> None:
    texts = response.aiter_text

    async def repaired_body() -> bytes:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limits.MESSAGE_BYTES:
                too_long = failure_for(Refused(0, f"it is over the limit of {limits.MESSAGE_BYTES // 2**20} MiB"))
                assert too_long  # the SDK gives an error the id of its request
                return too_long.model_dump_json(exclude_unset=True).encode()
        response._content = whole = bytes(body)  # as the real `aread` leaves it, for whoever reads it again
        return _repaired(whole) or whole

    if response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        response.aiter_text = lambda: _repaired_events(texts())  # type: ignore[method-assign, assignment, misc]
    else:
        response.aread = repaired_body  # type: ignore[method-assign]


async def _repaired_events(chunks: AsyncIterator[str]) -> AsyncIterator[str]:
    held: list[str] = []
    size = 0
    async for chunk in chunks:
        end = max(chunk.rfind("\n"), chunk.rfind("\r")) + 1
        size += len(chunk)
        if end or size > limits.MESSAGE_BYTES:  # past the limit the SDK refuses it
            yield _DATA_LINE.sub(_repaired_line, "".join([*held, chunk[:end]]))
            held, size = [], len(chunk) - end
        held.append(chunk[end:])
    yield "".join(held)


def _repaired_line(line: re.Match[str]) -> str:
    repaired = _repaired(line[0].removeprefix("data:").encode())
    return f"data: {repaired.decode()}" if repaired else line[0]


def _repaired(data: bytes) -> bytes | None:
    """None if it is sound, or is no message at all, such as an endpoint or one line of several."""
    try:
        jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValidationError:
        if message := _salvaged(data):
            return message.model_dump_json(by_alias=True, exclude_unset=True).encode()
    return None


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
