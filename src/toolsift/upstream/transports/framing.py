"""Bytes on a pipe to JSON-RPC messages, forgiving what real programs print there. No I/O."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from toolsift import large_json, limits

_EDGE_BYTES = 256
_MOST_GLUED_ATTEMPTS = 16
_MOST_DIGITS = 4_000
_ESCAPE = re.compile(r"\\(?:ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2})|.)", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"(?:jsonrpc|id|result|error|method|params)"')
_ID = rb'"id"\s*:\s*(-?\d{1,30}|"[^"\\]{0,100}")'
_PLAIN_MEMBERS = rb'(?:\s*,?\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,?\s*)*'
_ID_AT_START = re.compile(rb"\s*\{\s*" + _PLAIN_MEMBERS + _ID)
_REQUEST_START = re.compile(rb'\s*\{(?:\s*"(?:jsonrpc|id)"\s*:[^,]{1,110},){0,2}\s*"(?:method|params)"')
_ID_AT_END = re.compile(_ID + _PLAIN_MEMBERS + rb"\s*\}\s*\Z")


@dataclass(frozen=True)
class Noise:
    text: str


@dataclass(frozen=True)
class Refused:
    """A message past a limit. Its id, if that stood at either end, lets its request fail at once."""

    id: int | str | None
    reason: str
    is_request: bool = False


Frame = dict[str, Any] | Noise | Refused


class Framer:
    """Cuts a stream into lines and parses each. Of a line over the limit it keeps only the two ends."""

    def __init__(self, limit: int = limits.MESSAGE_BYTES) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        """They are joined once, which copies a long line without stopping other threads."""
        self.waiting = 0
        """The bytes of the line that has not ended yet."""

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._add(end)
            yield from self.flush()
        self._add(rest)

    def flush(self) -> Iterator[Frame]:
        """End the current line."""
        line, too_long = b"".join(self._pieces), self.waiting > self._limit
        self._pieces, self.waiting = [], 0
        if too_long:
            yield _refused(line, f"it is over the limit of {self._limit / 2**20:g} MiB")
        elif line and not line.isspace():
            yield from frames_in(line)

    def _add(self, piece: bytes) -> None:
        if piece:
            self._pieces.append(piece)
            self.waiting += len(piece)
        if self.waiting > self._limit:
            line = b"".join(self._pieces)
            self._pieces = [line[:_EDGE_BYTES], line[_EDGE_BYTES:][-_EDGE_BYTES:]]


def frames_in(line: bytes) -> Iterator[Frame]:
    try:
        value = large_json.loads(line)
    except ValueError as error:
        yield from [_too_deep(line)] if "recursion limit" in str(error) else _salvage(line)
        return
    messages = [item for item in (value if isinstance(value, list) else [value]) if _is_message(item)]
    yield from messages or [Noise(line[:2_000].decode(errors="replace"))]


def _salvage(line: bytes) -> Iterator[Frame]:
    """The slow way: bad UTF-8, half a character, NaN, a huge integer, or a message with other output glued to it."""
    text = _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], line.decode(errors="replace"))
    text = text.strip().lstrip("\ufeff")
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None, parse_int=_integer)
    position = consumed = 0
    for _ in range(_MOST_GLUED_ATTEMPTS):
        if not (start := _OBJECT_START.search(text, position)):
            break
        try:
            value, position = decoder.raw_decode(text, start.start())
            value = from_json(json.dumps(value))  # so that both ways have the same limit on nesting
        except (ValueError, RecursionError) as error:
            if isinstance(error, RecursionError) or "recursion limit" in str(error):
                yield _too_deep(text[start.start() :].encode())
                return
            position = start.end()
            continue
        before = text[consumed : start.start()].strip()
        # After other text, a request is more likely a log line that quotes one of ours.
        if _is_message(value) and not (before and "method" in value and "id" in value):
            yield from [Noise(before[:2_000]), value] if before else [value]
            consumed = position
    if rest := text[consumed:].strip():
        yield Noise(rest[:2_000])


def _integer(digits: str) -> int | str:
    """Python neither reads nor prints one much longer, so it goes on as text."""
    return int(digits) if len(digits) <= _MOST_DIGITS else digits


def _is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    is_reply = "id" in value and ("result" in value or "error" in value)
    return value.get("jsonrpc") == "2.0" or (is_reply and value.keys() <= {"id", "result", "error"})


def _too_deep(line: bytes) -> Refused:
    return _refused(line, "it is nested more than 200 deep, which is the limit")


def _refused(line: bytes, reason: str) -> Refused:
    found = _ID_AT_START.match(line[:_EDGE_BYTES]) or _ID_AT_END.search(line[-_EDGE_BYTES:])
    try:
        return Refused(json.loads(found[1]) if found else None, reason, bool(_REQUEST_START.match(line)))
    except ValueError:
        return Refused(None, reason)
