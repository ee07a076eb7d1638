"""One live conversation with a server, in either era of the protocol.

It sits on the SDK's dispatcher rather than on its typed client. A gateway has to pass on what it was given, and the
typed client drops the fields that it does not know and rejects a whole listing for one odd tool.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
import httpx2
import mcp_types as types
from anyio.abc import TaskStatus
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions, ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolsift.catalog.tool import Json, as_object
from toolsift.errors import NoAnswerError, RpcError
from toolsift.text import one_line
from toolsift.upstream.transports.http import describe_status
from toolsift.upstream.transports.interface import Delivery, Transport, delivery
from toolsift.version import __version__

CLIENT_INFO = {"name": "toolsift", "version": __version__}
# What the SDK's HTTP transport says when an error response has no JSON-RPC body.
_STAND_IN_MESSAGES = ("Server returned an error response", "Not Found", "Session terminated")
_SESSION_IS_GONE = re.compile(
    r"session[ _-]?id|(invalid|unknown|expired|missing|no valid|no such) session|not initialized"
    r"|(^|: |mcp )session (is |has |was )?(not found|expired|invalid|terminated|required|ended)",
    re.IGNORECASE,
)
# What its dispatcher says when the whole connection is gone, and not just one request's.
_ALL_CLOSED_MESSAGE = "Connection closed"


class Connection:
    """Sends requests over an open transport, and turns the SDK's errors into ours."""

    on_request: Callable[[str, Json], Awaitable[Json]]
    on_notification: Callable[[str, Json], Awaitable[None]]

    def __init__(self, transport: Transport, streams: tuple[Any, Any]) -> None:
        self.transport = transport
        self.offered: Json = {}
        """Our capabilities."""
        self.capabilities: Json = {}
        self.instructions = ""
        self.version = ""
        self.closed = anyio.Event()
        self._dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(*streams)

    @property
    def modern(self) -> bool:
        return self.version in MODERN_PROTOCOL_VERSIONS

    async def run(self, *, task_status: TaskStatus[None]) -> None:
        try:
            await self._dispatcher.run(self._on_request, self._on_notification, task_status=task_status)
        finally:
            self.closed.set()

    async def request(
        self,
        method: str,
        params: Json,
        *,
        version: str | None = None,
        schema: Json | None = None,
        on_progress: ProgressFnT | None = None,
    ) -> Json:
        """Send one request. `schema` is the tool's, which may ask for arguments to be repeated in headers."""
        version = self.version if version is None else version
        options: CallOptions = {"headers": _headers(method, params, version, schema)}
        options["cancel_on_abandon"] = method not in ("initialize", "server/discover")
        if on_progress:
            options["on_progress"] = on_progress
        if version in MODERN_PROTOCOL_VERSIONS:
            params = {**params, "_meta": self._envelope(version) | as_object(params.get("_meta"))}
        token = delivery.set(outgoing := Delivery())
        try:
            return await self._dispatcher.send_raw_request(method, params, options)
        except MCPError as error:
            raise await self._translate(error, outgoing) from error
        except Exception as error:
            unknown = NoAnswerError(f"the transport failed ({type(error).__name__})", may_have_run=outgoing.sent)
            raise self.transport.translate(error) or unknown from error
        finally:
            delivery.reset(token)
            if outgoing.status == 401 and not outgoing.challenged and self.version and not self.modern:
                self.closed.set()  # some servers say this of a session that they have forgotten

    async def notify(self, method: str) -> None:
        await self._dispatcher.notify(method, None, {"headers": _headers(method, {}, self.version, None)})

    def _envelope(self, version: str) -> Json:
        return {
            types.PROTOCOL_VERSION_META_KEY: version,
            types.CLIENT_INFO_META_KEY: CLIENT_INFO,
            types.CLIENT_CAPABILITIES_META_KEY: self.offered,
        }

    async def _translate(self, error: MCPError, outgoing: Delivery) -> NoAnswerError | RpcError:
        status = outgoing.status or 0
        unreadable = error.code == types.PARSE_ERROR and error.message.startswith("Failed to parse")
        if status and self.version and not self.modern and _ends_session(error, status, unreadable):
            self.closed.set()  # the next request starts a new session
            words = "" if unreadable or error.message in _STAND_IN_MESSAGES else f" ({one_line(error.message, 200)})"
            reason = f"its session had ended{words}"
            return NoAnswerError(reason, may_have_run=status not in (400, 404, 410), transient=True)
        if status >= 400 and (error.message in _STAND_IN_MESSAGES or isinstance(error, ConnectionClosedError)):
            return NoAnswerError(describe_status(status), may_have_run=status >= 500, transient=status >= 500)
        if isinstance(error, ConnectionClosedError):
            if error.message == _ALL_CLOSED_MESSAGE:
                self.closed.set()  # `run` would say so only after the caller had tried again
            unreached = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            reason = await self.transport.diagnose(error)
            return NoAnswerError(reason, may_have_run=outgoing.sent and not unreached, transient=True)
        if unreadable:
            return NoAnswerError("its answer was not valid JSON-RPC", may_have_run=True)
        return RpcError(error.code, error.message, error.data)

    async def _on_request(self, _: object, method: str, params: Mapping[str, Any] | None) -> Json:
        try:
            return await self.on_request(method, dict(params or {}))
        except RpcError as error:
            raise MCPError(error.code, error.message, error.data) from error

    async def _on_notification(self, _: object, method: str, params: Mapping[str, Any] | None) -> None:
        await self.on_notification(method, dict(params or {}))


def _ends_session(error: MCPError, status: int, unreadable: bool) -> bool:
    """The protocol says 404. Servers also use other statuses, and errors in a 200."""
    if isinstance(error, SessionNotFoundError):
        return True
    about_session = _SESSION_IS_GONE.search(error.message) is not None
    if status < 400:
        return (unreadable and "JSON response" in error.message and "Invalid JSON" not in error.message) or (
            about_session and error.code in (-32000, -32001, types.INVALID_REQUEST) and len(error.message) < 60
        )
    return (
        status < 500
        and status not in (401, 403, 408, 413, 429)
        and (about_session or error.message in _STAND_IN_MESSAGES)
    )


def _headers(method: str, params: Json, version: str, schema: Json | None) -> dict[str, str]:
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else {}
    if version in MODERN_PROTOCOL_VERSIONS:
        headers[inbound.MCP_METHOD_HEADER] = method
        if key := inbound.NAME_BEARING_METHODS.get(method):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params[key])
        if schema and inbound.find_invalid_x_mcp_header(schema) is None:
            headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params["arguments"])
    return headers
