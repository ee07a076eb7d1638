"""Reach a server by whichever way works, and hold the connection while it is in use."""

from collections.abc import Awaitable, Callable

import anyio

from toolsift.config.address import Address, Command
from toolsift.errors import LoginRequiredError, NoAnswerError, RpcError, UpstreamError
from toolsift.masking import masked
from toolsift.text import one_line
from toolsift.upstream.connection import Connection
from toolsift.upstream.handshake import open_conversation
from toolsift.upstream.link import Link
from toolsift.upstream.remote import RemoteLink
from toolsift.upstream.session import Session
from toolsift.upstream.stdio import StdioLink

_WRONG_TRANSPORT = (400, 404, 405, 406)


class Dialer:
    """The SDK's transports must be opened and closed by one task, so this calls `use` rather than returning."""

    def __init__(self, server: str, address: Address, session_for: Callable[[Connection], Session]) -> None:
        self._session_for = session_for
        self._server = server
        self._address = address
        self._link: Link | None = None
        self._opened = False

    def last_words(self) -> str:
        return self._link.last_words() if self._link else ""

    async def hold(self, use: Callable[[Session], Awaitable[None]], *, probe: bool) -> None:
        if isinstance(self._address, Command):
            try:
                await self._attempt(StdioLink(self._server, self._address), use, probe)
            except NoAnswerError:
                if self._opened or not probe:
                    raise
                await self._attempt(StdioLink(self._server, self._address), use, False)  # the probe may have killed it
            return

        link = RemoteLink(self._server, self._address, self._address.transport or "http")
        try:
            await self._attempt(link, use, probe and self._address.transport != "sse")
        except UpstreamError as error:
            if self._opened or self._address.transport or link.status not in _WRONG_TRANSPORT:
                raise
            try:
                await self._attempt(RemoteLink(self._server, self._address, "sse"), use, False)
            except UpstreamError as second:
                if self._opened or isinstance(second, LoginRequiredError):
                    raise
                raise error from None

    async def _attempt(self, link: Link, use: Callable[[Session], Awaitable[None]], probe: bool) -> None:
        self._link = link
        try:
            async with link.open() as streams, anyio.create_task_group() as tasks:
                session = self._session_for(connection := Connection(link, streams))
                await tasks.start(connection.run)
                await open_conversation(connection, probe=probe)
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
            raise link.translate(error) or NoAnswerError(await link.diagnose(error), may_have_run=True) from error


def _first_leaf(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
