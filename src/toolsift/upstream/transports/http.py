"""Reach a server at a URL, over Streamable HTTP or the older HTTP+SSE."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from toolsift import limits
from toolsift.config.address import Endpoint
from toolsift.errors import NoAnswerError, UpstreamError
from toolsift.text import one_line
from toolsift.upstream.http_client import client_options
from toolsift.upstream.oauth import Login
from toolsift.upstream.transports.interface import delivery
from toolsift.upstream.transports.lenient_http import make_lenient

_CLOSE_SECONDS = 1
_ADVICE = {
    401: '. Check the credentials in its "headers"',
    403: '. Check the credentials in its "headers", and what they are allowed to do',
    404: '. Check its "url"; most end in /mcp',
    405: '. Check its "url" and "type"',
    429: ". Wait before the next call",
}


class _Client(httpx2.AsyncClient):
    """After a failed POST, the SDK's SSE transport stops sending and tells nobody. This ends it instead."""

    _post_failed: anyio.Event | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        failed = True
        try:
            response = await super().send(request, **options)
            failed = response.is_error
            make_lenient(response)
            return response
        except OAuthError:
            failed = False  # the transport reports this one and goes on, so other calls need not be cut off
            raise
        finally:
            if failed and request.method == "POST" and self._post_failed:
                self._post_failed.set()

    async def end_on_failed_post(self) -> None:
        self._post_failed = anyio.Event()
        await self._post_failed.wait()
        await anyio.sleep(0.05)  # an error that the SDK does report goes first
        raise NoAnswerError("it stopped taking messages", may_have_run=True)


class HttpTransport:
    def __init__(self, server: str, endpoint: Endpoint, kind: str) -> None:
        self.pid: int | None = None
        self._login = Login(server, endpoint)
        self._endpoint = endpoint
        self._kind = kind
        self.status: int | None = None
        """Of the latest response."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        client = await anyio.to_thread.run_sync(self._client)  # loading the certificates takes a while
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
                finally:  # ending the session is a courtesy, which a dead server must not hold up
                    closing.deadline = anyio.current_time() + _CLOSE_SECONDS

    async def diagnose(self, error: BaseException) -> str:
        cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
        # Only the host is named: the rest of a URL may hold a key.
        host = urlsplit(self._endpoint.url).netloc.rpartition("@")[2]
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            reason = one_line(str(cause), 160) or "timed out"
            return f'{host} cannot be reached ({reason}). Check that the server is running, and its "url"'
        if isinstance(cause, httpx2.HTTPStatusError):
            return describe_status(cause.response.status_code)
        return f"the connection to {host} was lost"

    def translate(self, error: BaseException) -> UpstreamError | None:
        return self._login.translate(error)

    def recent_output(self) -> str:
        return ""

    def _client(self) -> _Client:
        return _Client(
            auth=self._login.auth(),
            headers=dict(self._endpoint.headers),
            **client_options(self._endpoint.environment),
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )

    async def _on_request(self, request: httpx2.Request) -> None:
        if outgoing := delivery.get():
            outgoing.sent = True

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method != "DELETE":
            self.status = response.status_code
        if response.request.method == "POST" and (outgoing := delivery.get()):
            outgoing.status = response.status_code
            outgoing.challenged = "WWW-Authenticate" in response.headers


def describe_status(status: int) -> str:
    phrase = next((f" ({known.phrase})" for known in HTTPStatus if known == status), "")
    return f"it answered HTTP {status}{phrase}{_ADVICE.get(status, '')}"
