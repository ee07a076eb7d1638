"""Keep up with a running server: its lists, and the resources that clients subscribe to."""

from collections.abc import Collection
from contextlib import suppress
from typing import Protocol

import anyio

from toolsift.catalog.tool import Catalog, as_object
from toolsift.errors import UpstreamError
from toolsift.upstream.mcp.connection import Connection
from toolsift.upstream.mcp.listing import read_catalog

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_RELIST_SECONDS = 20
_ACKNOWLEDGE_SECONDS = 2


class Listed(Protocol):
    async def __call__(self, catalog: Catalog, *, already_stored: bool) -> None: ...


class Watcher:
    """Lists a server again when it announces a change, and keeps its subscriptions in force."""

    def __init__(self, connection: Connection, listed: Listed, subscriptions: Collection[str]) -> None:
        self._connection = connection
        self._listed = listed
        self._subscriptions = subscriptions
        self._catalog: Catalog | None = None
        self._noticed = anyio.Event()
        self._stale = False
        self._changed_elsewhere = False
        self._listing = anyio.Lock(fast_acquire=True)
        self._listening = anyio.CancelScope()
        self.acknowledged = anyio.Event()

    @property
    def behind(self) -> bool:
        return self._stale or self._noticed.is_set() or self._listing.locked()

    def mark_stale(self) -> None:
        """List it before the next call."""
        self._stale = True

    def changed_elsewhere(self) -> None:
        """Another process has stored a different listing."""
        self._changed_elsewhere = True
        self.notice_change()

    def notice_change(self) -> None:
        self._noticed.set()

    async def read(self) -> bool:
        """List the server. True if anything had changed."""
        already_stored, self._changed_elsewhere, self._stale = self._changed_elsewhere, False, False
        if self._noticed.is_set():
            self._noticed = anyio.Event()  # a notice from now on needs another listing
        previous, self._catalog = self._catalog, await read_catalog(self._connection)
        if changed := self._catalog != previous:
            with anyio.CancelScope(shield=True):  # it is now taken as known, so it must be passed on
                await self._listed(self._catalog, already_stored=already_stored)
        return changed

    async def catch_up(self) -> bool:
        """Act on a change notice, if there is one. A listing that fails leaves the last one in force."""
        async with self._listing:
            with anyio.move_on_after(_RELIST_SECONDS), suppress(UpstreamError):
                try:
                    return (self._stale or self._noticed.is_set()) and await self.read()
                except anyio.get_cancelled_exc_class():
                    self.notice_change()  # whoever was waiting gave up, but the change is still to be read
                    raise
        return False

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._listen if self._connection.modern else self._subscribe_again)
            pause = _SHORTEST_PAUSE
            while True:
                await self._noticed.wait()
                # Some servers send a notice after every listing, so pause for longer while nothing changes.
                pause = _SHORTEST_PAUSE if await self.catch_up() else min(pause * 2, _LONGEST_PAUSE)
                await anyio.sleep(pause)

    async def subscription_changed(self, uri: str) -> None:
        if not self._connection.modern:
            method = "resources/subscribe" if uri in self._subscriptions else "resources/unsubscribe"
            await self._connection.request(method, {"uri": uri})
            return
        self.acknowledged = anyio.Event()
        self._listening.cancel()
        with anyio.move_on_after(_ACKNOWLEDGE_SECONDS):
            await self.acknowledged.wait()

    async def _subscribe_again(self) -> None:
        for uri in list(self._subscriptions):
            with suppress(UpstreamError):
                await self.subscription_changed(uri)

    async def _listen(self) -> None:
        """In the newer era, notices come only while a request for them is open."""
        offers = {
            kind: as_object(self._connection.capabilities.get(kind)) for kind in ("tools", "prompts", "resources")
        }
        lists = {f"{kind}ListChanged": True for kind, offer in offers.items() if offer.get("listChanged")}
        pause = 1.0
        while True:
            wanted = lists | ({"resourceSubscriptions": sorted(self._subscriptions)} if self._subscriptions else {})
            with anyio.CancelScope() as self._listening:
                if not wanted:
                    await anyio.sleep_forever()
                with suppress(UpstreamError):
                    await self._connection.request("subscriptions/listen", {"notifications": wanted})
                await anyio.sleep(pause := min(pause * 2, 300))
                self.notice_change()  # whatever changed meanwhile went unannounced
