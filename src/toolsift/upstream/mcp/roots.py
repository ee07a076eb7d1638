"""Roots for a server of the handshake era, which asks for them apart from any call and then takes them in."""

from contextlib import suppress

import anyio

from toolsift.catalog.tool import Json
from toolsift.errors import UpstreamError
from toolsift.upstream.interface import Upstream
from toolsift.upstream.mcp.connection import Connection

_ASKING_SECONDS = 1
"""How long a server that has asked before gets to ask again."""
_ANSWER_SECONDS = 6
_TAKING_IN_SECONDS = 1
_PAUSE_SECONDS = 0.05


class Roots:
    """Keeps a call from overtaking the roots that are on their way to its server."""

    def __init__(self, upstream: Upstream, connection: Connection) -> None:
        self.outdated = False
        """Whether they have changed since the server last asked."""
        self.under_way: anyio.Event | None = None
        """While this is not None, a call has to `settle` first. It is set once the server has been answered."""
        self._upstream, self._connection = upstream, connection
        self._asked = False
        self._until = 0.0

    async def answer(self, *, during_call: bool) -> Json:
        """A server that asks during a call wants them for that call, and the next one need not wait."""
        self._asked, self.outdated = True, False
        if during_call and not self.under_way:
            return await self._upstream.roots()
        answered = self._expect(_ANSWER_SECONDS)
        try:
            return await self._upstream.roots()
        finally:
            answered.set()
            self._until = anyio.current_time() + _TAKING_IN_SECONDS

    def changed(self) -> None:
        if self._asked:
            self.outdated = True
            self._expect(_ASKING_SECONDS)

    async def announce_change(self) -> None:
        if not self._connection.modern and "roots" in self._connection.offered:
            with anyio.move_on_after(_ASKING_SECONDS):
                await self._connection.notify("notifications/roots/list_changed")

    async def settle(self) -> None:
        """No message says that a server has taken them in. A ping shows that it has read them, and gives it time."""
        while (answered := self.under_way) and not answered.is_set() and anyio.current_time() < self._until:
            with anyio.CancelScope(deadline=self._until):
                await answered.wait()
        with anyio.CancelScope(deadline=self._until):
            for _ in range(2):
                await anyio.sleep(_PAUSE_SECONDS)
                with suppress(UpstreamError):
                    await self._connection.request("ping", {})
        if self.under_way is answered:
            self.under_way = None

    def _expect(self, seconds: float) -> anyio.Event:
        if not self.under_way or self.under_way.is_set():
            self.under_way = anyio.Event()
        self._until = anyio.current_time() + seconds
        return self.under_way
