"""One live conversation with a server, in either era of the protocol.

It sits on the SDK's dispatcher rather than on its typed client. A gateway has to pass on what it was given, and the
typed client drops the fields that it does not know and rejects a whole listing for one odd tool.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import TaskStatus
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions, ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolsift.catalog.tool import Json, as_object
from toolsift.errors import NoAnswerError, RpcError, UpstreamError
from toolsift.masking import masked
from toolsift.text import one_line
from toolsift.upstream.interface import HttpStatusError
from toolsift.upstream.mcp.stray_errors import Incoming, StrayErrors
from toolsift.upstream.transports.interface import Delivery, Transport, delivery
from toolsift.version import __version__

CLIENT_INFO = {"name": "toolsift", "version": __version__}
_SESSION_CODES = (-32000, -32001, types.INVALID_REQUEST)
"""Some servers send these in an HTTP 200 for a session that they have forgotten. Tools fail with them too."""
_NAMES_SESSION = re.compile("session|initiali[sz]", re.IGNORECASE)
_CHECK_SECONDS = 5


class Connection:
    """Sends requests over an open transport, and turns the SDK's errors into ours."""

    on_request: Callable[[str, Json], Awaitable[Json]]
    on_notification: Callable[[str, Json], Awaitable[None]]
    room_to_read: Callable[[], Awaitable[None]]
    on_forgotten: Callable[[], None]
    """For when the server turns out to have forgotten the session. Calls in flight may still be answered."""

    def __init__(self, transport: Transport, streams: tuple[Any, Any]) -> None:
        self.transport = transport
        self.offered: Json = {}
        """The capabilities that toolsift states in the handshake."""
        self.offered_for_lists: Json = {}
        """Those that it states in the newer era with each request but a call, which states its caller's."""
        self.capabilities: Json = {}
        self.instructions = ""
        self.version = ""
        self.closed = anyio.Event()
        self.takes_meta = True
        self.stray_errors = StrayErrors()
        incoming = Incoming(streams[0], self.stray_errors.received, self.closed.set, lambda: self.room_to_read())
        self._dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(incoming, streams[1])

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
        try:
            return await self._send(method, params, options, outgoing := Delivery())
        except UpstreamError as error:
            if self.version and not self.modern:
                if outgoing.bare_401:
                    self.on_forgotten()  # Some servers say this of a session that they have forgotten.
                elif _may_be_about_session(error, outgoing):
                    await self._check_session(error, outgoing.status)
            raise

    async def notify(self, method: str) -> None:
        self.stray_errors.sent_unanswerable()
        await self._dispatcher.notify(method, None, {"headers": _headers(method, {}, self.version, None)})

    async def _send(self, method: str, params: Json, options: CallOptions, outgoing: Delivery) -> Json:
        token, answered = delivery.set(outgoing), False
        if method != "subscriptions/listen":
            self.stray_errors.sent(outgoing)
        try:
            with outgoing.waiting:
                result = await self._dispatcher.send_raw_request(method, params, options)
                answered = True
                return result
        except MCPError as error:
            answered = True
            raise await self._translate(error, outgoing) from error
        except Exception as error:
            unknown = NoAnswerError(f"the transport failed ({type(error).__name__})", may_have_run=outgoing.sent)
            raise self.transport.translate(error) or unknown from error
        finally:
            delivery.reset(token)
            self.stray_errors.ended(outgoing, answered=answered)
        raise outgoing.error or NoAnswerError(
            self.stray_errors.latest, may_have_run=True, summary=self.stray_errors.summary
        )

    async def _check_session(self, error: UpstreamError, status: int | None) -> None:
        """The protocol says 404 for a forgotten session, but servers use other statuses, and so do their tools.

        So it is put to the test with requests that run no tool. Some servers refuse every ping, hence the second.
        """
        same_message = False
        with anyio.move_on_after(_CHECK_SECONDS) as waited:
            for method in ("ping", "tools/list"):
                try:
                    options: CallOptions = {"headers": _headers(method, {}, self.version, None)}
                    await self._send(method, {}, options, check := Delivery())
                    return
                except UpstreamError as refusal:
                    if check.status != status or not _may_be_about_session(refusal, check):
                        return
                    same_message = refusal.message == error.message
        if not waited.cancelled_caught:
            self.on_forgotten()
            # The same message is not proof enough: a bridge whose program died in this call goes on repeating it.
            turned_away = status == 404 or (same_message and _NAMES_SESSION.search(error.message))
            may_have_run = not turned_away and getattr(error, "may_have_run", True)
            summary = "its session had ended"
            reason = f"{summary} ({one_line(masked(error.message), 2_000)})"
            raise NoAnswerError(reason, may_have_run=may_have_run, transient=True, summary=summary) from error

    def _envelope(self, version: str) -> Json:
        return {
            types.PROTOCOL_VERSION_META_KEY: version,
            types.CLIENT_INFO_META_KEY: CLIENT_INFO,
            types.CLIENT_CAPABILITIES_META_KEY: self.offered_for_lists,
        }

    async def _translate(self, error: MCPError, outgoing: Delivery) -> NoAnswerError | RpcError:
        if isinstance(error, ConnectionClosedError) and not (outgoing.sent or error.__cause__):
            self.closed.set()  # Nothing can be written any more, though the server's output may still be open.
        if outgoing.error:
            return outgoing.error
        if isinstance(error, ConnectionClosedError):
            return NoAnswerError(await self.transport.diagnose(error), may_have_run=outgoing.sent, transient=True)
        if error.code == types.PARSE_ERROR and outgoing.status == 200:  # This is the SDK's, about an event.
            summary = "its answer was not valid JSON-RPC"
            reason = f"{summary} ({one_line(masked(error.message), 300)})"
            return NoAnswerError(reason, may_have_run=True, summary=summary)
        return RpcError(error.code, error.message, error.data)

    async def _on_request(self, _: object, method: str, params: Mapping[str, Any] | None) -> Json:
        try:
            return await self.on_request(method, dict(params or {}))
        except RpcError as error:
            raise MCPError(error.code, error.message, error.data) from error
        finally:
            self.stray_errors.sent_unanswerable()

    async def _on_notification(self, _: object, method: str, params: Mapping[str, Any] | None) -> None:
        await self.on_notification(method, dict(params or {}))


def _may_be_about_session(error: UpstreamError, outgoing: Delivery) -> bool:
    if (status := outgoing.status) is None:
        return False
    if status < 400:
        return error.code in _SESSION_CODES if isinstance(error, RpcError) else isinstance(error, HttpStatusError)
    return status < 500 and status not in (401, 403, 407, 408, 413, 429)


def _headers(method: str, params: Json, version: str, schema: Json | None) -> dict[str, str]:
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else {}
    if version in MODERN_PROTOCOL_VERSIONS:
        headers[inbound.MCP_METHOD_HEADER] = method
        if key := inbound.NAME_BEARING_METHODS.get(method):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params[key])
        if schema and inbound.find_invalid_x_mcp_header(schema) is None:
            headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params["arguments"])
    return headers
