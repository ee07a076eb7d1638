"""Reach a server by whichever way works, and hold the connection while it is in use."""

from collections.abc import Awaitable, Callable

import anyio

from toolsift.config.address import Address, Command
from toolsift.errors import LoginRequiredError, NoAnswerError, RpcError, UpstreamError
from toolsift.masking import masked
from toolsift.text import one_line
from toolsift.upstream.mcp.connection import Connection
from toolsift.upstream.mcp.handshake import handshake
from toolsift.upstream.mcp.session import Session
from toolsift.upstream.transports.http import HttpTransport
from toolsift.upstream.transports.interface import Transport
from toolsift.upstream.transports.stdio import StdioTransport

_WRONG_TRANSPORT = (400, 404, 405, 406)


class Connector:
    """The SDK's transports must be opened and closed by one task, so this calls `use` rather than returning."""

    def __init__(self, server: str, address: Address, session_for: Callable[[Connection], Session]) -> None:
        self._session_for = session_for
        self._server = server
        self._address = address
        self._transport: Transport | None = None
        self._opened = False

    def recent_output(self) -> str:
        return self._transport.recent_output() if self._transport else ""

    async def hold(self, use: Callable[[Session], Awaitable[None]], *, probe: bool) -> None:
        if isinstance(self._address, Command):
            try:
                await self._attempt(StdioTransport(self._server, self._address), use, probe)
            except NoAnswerError:
                if self._opened or not probe:
                    raise
                # The probe may have killed the server, so it is started again without one.
                await self._attempt(StdioTransport(self._server, self._address), use, False)
            return

        transport = HttpTransport(self._server, self._address, self._address.transport or "http")
        try:
            await self._attempt(transport, use, probe and self._address.transport != "sse")
        except UpstreamError as error:
            if self._opened or self._address.transport or transport.status not in _WRONG_TRANSPORT:
                raise
            try:
                await self._attempt(HttpTransport(self._server, self._address, "sse"), use, False)
            except UpstreamError as second:
                if self._opened or isinstance(second, LoginRequiredError):
                    raise
                raise error from None

    async def _attempt(self, transport: Transport, use: Callable[[Session], Awaitable[None]], probe: bool) -> None:
        self._transport = transport
        try:
            async with transport.open() as streams, anyio.create_task_group() as tasks:
                session = self._session_for(connection := Connection(transport, streams))
                await tasks.start(connection.run)
                await handshake(connection, probe=probe)
                self._opened = True
                await use(session)
                tasks.cancel_scope.cancel()
        except Exception as failure:
            error = _first_leaf(failure)
            if isinstance(error, RpcError):
                raise UpstreamError(
                    f"it answered with error {error.code}: {one_line(masked(error.message), 500)}"
                ) from error
            if isinstance(error, UpstreamError):
                raise error from None
            raise transport.translate(error) or NoAnswerError(
                await transport.diagnose(error), may_have_run=True
            ) from error


def _first_leaf(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
