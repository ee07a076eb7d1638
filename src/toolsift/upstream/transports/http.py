"""Reach a server at a URL, over Streamable HTTP or the older HTTP+SSE."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import JSONRPCError, JSONRPCResponse

from toolsift import limits
from toolsift.config.address import Endpoint
from toolsift.errors import LoginRequiredError, NoAnswerError, RpcError, UpstreamError
from toolsift.text import one_line
from toolsift.upstream.http_client import client_options, read_body
from toolsift.upstream.oauth import Login
from toolsift.upstream.transports.http_errors import advice_on_waiting, error_for, words_in
from toolsift.upstream.transports.interface import Delivery, delivery
from toolsift.upstream.transports.lenient_http import parsed, with_body, with_repaired_events

_CLOSE_SECONDS = 1
_ERROR_BYTES, _ERROR_SECONDS = 2**16, 5
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.LocalProtocolError)


class _Client(httpx2.AsyncClient):
    """Notes in each request's `Delivery` what became of it, since the SDK drops statuses and the bodies of errors."""

    _post_failed: anyio.Event | None = None
    """Only HTTP+SSE has one, since its transport stops sending after a failed POST and tells nobody."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        outgoing = delivery.get()
        # Our answer to a question that came on a request's stream is sent in that request's context.
        if request.method != "POST" or not outgoing or outgoing.status is not None:
            outgoing = Delivery()
        try:
            response = await self._send(request, outgoing, options)
            if request.method == "POST" and not response.has_redirect_location:
                return await self._checked(response, outgoing)
        except httpx2.HTTPError as error:
            if request.method == "POST" and self._post_failed:
                outgoing.error = NoAnswerError(
                    _describe(error, request.url), may_have_run=outgoing.sent, transient=True
                )
                self._post_failed.set()
            raise
        return with_repaired_events(response) if _is_event_stream(response) else response

    async def _send(self, request: httpx2.Request, outgoing: Delivery, options: dict[str, Any]) -> httpx2.Response:
        outgoing.sent = True
        try:
            return await super().send(request, **options)
        except (*_NOT_SENT, OAuthError):
            outgoing.sent = False
            raise
        except SessionNotFoundError:  # The SDK's login flow raises this in place of some 404s.
            return httpx2.Response(404, request=request)

    async def _checked(self, response: httpx2.Response, outgoing: Delivery) -> httpx2.Response:
        """The response to a POST. If it holds no result, the SDK is given a bare 202, which ends nothing."""
        outgoing.status = response.status_code
        if response.is_success and self._post_failed:
            return response
        if response.is_success and response.status_code != 202 and _is_event_stream(response):
            return with_repaired_events(response)
        body = b""
        with anyio.move_on_after(None if response.is_success else _ERROR_SECONDS):
            body = await read_body(response, limits.MESSAGE_BYTES if response.is_success else _ERROR_BYTES)
        if len(body) > limits.MESSAGE_BYTES:
            reason = f"its answer is over the limit of {limits.MESSAGE_BYTES // 2**20} MiB. Ask for less at once"
            outgoing.error = NoAnswerError(reason, may_have_run=True)
        else:
            match parsed(body):
                case JSONRPCResponse(), repaired if response.is_success and response.status_code != 202:
                    return with_body(response, repaired)
                case JSONRPCError(error=error), _ if response.status_code != 401:  # A 401 is about the credentials.
                    outgoing.error = RpcError(error.code, error.message + advice_on_waiting(response), error.data)
                case _:
                    in_session = bool(self._post_failed) or "Mcp-Session-Id" in response.request.headers
                    outgoing.error = error_for(response, body, in_session=in_session)
        if self._post_failed:
            outgoing.waiting.cancel()
        return httpx2.Response(202, request=response.request)

    async def end_on_failed_post(self) -> None:
        self._post_failed = anyio.Event()
        await self._post_failed.wait()
        await anyio.sleep(0.05)  # An error that the SDK does report goes first.
        raise NoAnswerError("it stopped taking messages", may_have_run=True)


class HttpTransport:
    """One attempt to reach a URL. `kind` is "http" or "sse"."""

    def __init__(self, server: str, endpoint: Endpoint, kind: str) -> None:
        self.pid: int | None = None
        self._login = Login(server, endpoint)
        self._endpoint = endpoint
        self._kind = kind
        self.status: int | None = None
        """The status of the latest response."""
        self._said = ""
        """Its body, if it was a bare 401, which the SDK's login flow takes for itself."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        client = await anyio.to_thread.run_sync(self._client)  # Loading the certificates takes a while.
        url, size = self._endpoint.url, limits.MESSAGE_BYTES
        if self._kind == "sse":
            sse = sse_client(url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=size)
            async with sse as streams, anyio.create_task_group() as tasks:
                tasks.start_soon(client.end_on_failed_post)
                yield streams
                tasks.cancel_scope.cancel()
            return
        with anyio.CancelScope() as closing:
            async with (
                client,
                streamable_http_client(
                    url, http_client=client, max_sse_event_size=size, keep_open_on_network_error=True
                ) as streams,
            ):
                try:
                    yield streams
                finally:  # Ending the session is optional, so a dead server must not hold it up.
                    closing.deadline = anyio.current_time() + _CLOSE_SECONDS

    async def diagnose(self, error: BaseException) -> str:
        cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
        return _describe(cause, self._endpoint.url)

    def translate(self, error: BaseException) -> UpstreamError | None:
        known = self._login.translate(error)
        if isinstance(known, LoginRequiredError) and self._said:
            return LoginRequiredError(
                f"{known.message} (it said: {self._said})", step=known.step, summary=known.message
            )
        return known

    def recent_output(self) -> str:
        return ""

    def _client(self) -> _Client:
        return _Client(
            auth=self._login.auth(),
            headers=dict(self._endpoint.headers),
            **client_options(self._endpoint.environment),
            event_hooks={"response": [self._on_response]},
        )

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method != "DELETE":
            self.status, self._said = response.status_code, ""
        if response.status_code == 401 and "WWW-Authenticate" not in response.headers:
            if outgoing := delivery.get():
                outgoing.bare_401 = True
            if 0 < int(response.headers.get("content-length", 0)) <= _ERROR_BYTES:
                self._said = words_in(response, await response.aread())


def _is_event_stream(response: httpx2.Response) -> bool:
    return bool(response.headers.get("content-type", "").lower().startswith("text/event-stream"))


def _describe(error: BaseException, url: object) -> str:
    # Only the host is named: the rest of a URL may hold a key. Most errors' own text may quote a header, too.
    host = urlsplit(str(url)).netloc.rpartition("@")[2]
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        reason = one_line(str(error), 300) or "timed out"
        return f'{host} cannot be reached ({reason}). Check that the server is running, and its "url"'
    if isinstance(error, httpx2.HTTPStatusError):
        return error_for(error.response).message
    if isinstance(error, httpx2.LocalProtocolError | httpx2.InvalidURL | UnicodeError):
        return 'toolsift cannot send it a request. Check its "url" and "headers" for characters that HTTP forbids'
    if isinstance(error, httpx2.TransportError | ConnectionClosedError):
        return f"the connection to {host} was lost"
    return f"the exchange with {host} failed ({type(error).__name__})"
