"""What a relay has to remember of an MCP session, so that a new daemon can take it over. It does no I/O."""

import json
import re
from typing import Any

Json = dict[str, Any]

_REPEATED = "toolsift-repeated-"
_HEAD = re.compile(rb'\{"jsonrpc":"2\.0","id":(-?\d+|"(?:[^"\\]|\\.)*"),"(method)?')
"""How toolsift starts a reply or a request, so that a result of many megabytes need not be parsed."""
_CANCELLED = "notifications/cancelled"
_LISTEN = "subscriptions/listen"
_HARMLESS = ("initialize", "server/discover", "ping", "logging/setLevel", "resources/subscribe", _LISTEN)
_IDS_PER_DAEMON = 1_000_000
_LOST = "toolsift was restarted during this request. It may have run, so check before repeating it."


class Conversation:
    """It sees every message between a client and its daemon. The two directions may be fed from two threads."""

    def __init__(self) -> None:
        self._unanswered: dict[int | str, Json] = {}
        self._state: dict[object, Json] = {}
        """The messages that made the session what it is: the handshake, the log level and the subscriptions."""
        self._questions: set[int] = set()
        self._first_id = 0
        """Added to the ids of the daemon's questions. Each counts from 1, and a late answer must fit no other."""
        self._acknowledgements = 0

    def from_client(self, line: bytes) -> tuple[bytes, Json]:
        """The line to send on, and its message, which then has to go to `sent` or `not_sent`."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):  # The daemon will answer or ignore it, as any gateway would.
            return line, {}
        if not isinstance(message, dict) or not isinstance(key := message.get("id", ""), int | str):
            return line, {}
        if "method" in message:
            if "id" in message:
                self._unanswered[key] = message
        elif isinstance(key, int):
            self._questions.discard(key)
            if self._first_id:
                line = _line({**message, "id": key - self._first_id})
        return line, message

    def sent(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params")
        params = params if isinstance(params, dict) else {}
        if method in ("initialize", "notifications/initialized", "logging/setLevel"):
            self._state[method] = message
        elif method == "tools/call":
            params.pop("arguments", None)  # A call is never sent again, and they may be large.
        elif method == "resources/subscribe":
            self._state[method, str(params.get("uri"))] = message
        elif method == "resources/unsubscribe":
            self._state.pop(("resources/subscribe", str(params.get("uri"))), None)
        elif method == _CANCELLED and isinstance(key := params.get("requestId"), int | str):
            self._unanswered.pop(key, None)

    def not_sent(self, message: Json) -> None:
        if "method" in message:
            self._unanswered.pop(message.get("id", ""), None)

    def from_daemon(self, line: bytes) -> bytes:
        """The line for the client, or nothing."""
        if head := _HEAD.match(line):
            key = json.loads(head[1])
            if head[2] and isinstance(key, int):
                self._questions.add(key + self._first_id)
                return _line({**json.loads(line), "id": key + self._first_id}) if self._first_id else line
            self._unanswered.pop(key, None)
            return b"" if str(key).startswith(_REPEATED) else line
        if _CANCELLED.encode() in line[:80]:
            message = json.loads(line)
            if isinstance(message["params"].get("requestId"), int):
                message["params"]["requestId"] += self._first_id
                self._questions.discard(message["params"]["requestId"])
            return _line(message)
        if self._acknowledgements and b"notifications/subscriptions/acknowledged" in line[:80]:
            self._acknowledgements -= 1
            return b""
        return line

    def lose_daemon(self, *, everything: bool, text: str = _LOST) -> bytes:
        """What to tell the client. A request that only sets up or lists is left for the next, unless `everything`."""
        lines = [_line({"method": _CANCELLED, "params": {"requestId": key}}) for key in self._questions]
        self._questions.clear()
        self._first_id += _IDS_PER_DAEMON
        for key, request in list(self._unanswered.items()):
            if everything or not (request["method"] in _HARMLESS or str(request["method"]).endswith("/list")):
                lines.append(failure(self._unanswered.pop(key), text))
        return b"".join(lines)

    def resume(self) -> bytes:
        """What to tell a new daemon first."""
        waiting = list(self._unanswered.values())
        self._acknowledgements = sum(request["method"] == _LISTEN for request in waiting)
        state = [
            message if "id" not in message or message in waiting else {**message, "id": f"{_REPEATED}{number}"}
            for number, message in enumerate(self._state.values())
        ]
        return b"".join(map(_line, [*state, *(request for request in waiting if request not in state)]))


def failure(request: Json, text: str) -> bytes:
    """A call fails with a result, which its model gets to read."""
    if request["method"] != "tools/call":
        return _line({"id": request["id"], "error": {"code": -32603, "message": text}})
    meta = params.get("_meta") if isinstance(params := request.get("params"), dict) else None
    is_modern = isinstance(meta, dict) and "io.modelcontextprotocol/protocolVersion" in meta
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    return _line({"id": request["id"], "result": result | ({"resultType": "complete"} if is_modern else {})})


def _line(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"
