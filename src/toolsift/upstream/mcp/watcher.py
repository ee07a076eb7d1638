"""Keep up with a running server: its lists, and the resources that clients subscribe to."""

import math
from contextlib import suppress

import anyio

from toolsift.catalog.tool import Catalog, as_object
from toolsift.errors import UpstreamError
from toolsift.upstream.interface import Upstream
from toolsift.upstream.mcp.connection import Connection
from toolsift.upstream.mcp.listing import Listing

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_RELIST_SECONDS = 20
_SLOW_LIST_SECONDS = 120
_ACKNOWLEDGE_SECONDS = 2
_LEAST_TTL_SECONDS = 1
_ZERO_TTL_SECONDS = 60
"""Zero is what the SDKs say by default, and taken at its word it would put a listing before every call."""


class Watcher:
    """Lists a server again when it announces a change, and keeps its subscriptions in force."""

    def __init__(self, connection: Connection, upstream: Upstream) -> None:
        self._connection = connection
        self._upstream = upstream
        self._subscriptions = upstream.subscriptions
        self._inherited = list(upstream.subscriptions)
        """The subscriptions of earlier sessions, to be sent again. A newer one is sent by whoever makes it."""
        self._latest = Listing(connection, Catalog())
        self._unfinished = anyio.Event()
        self._read_at, self._expires = 0.0, math.inf
        self._catalog: Catalog | None = None
        self._noticed = anyio.Event()
        self._stale = False
        self._changed_elsewhere = False
        self._listing = anyio.Lock(fast_acquire=True)
        self._listening = anyio.CancelScope()
        self.acknowledged = anyio.Event()

    @property
    def behind(self) -> bool:
        return self._stale or self._noticed.is_set() or self._listing.locked() or self.expired

    @property
    def expired(self) -> bool:
        return self._expires < math.inf and anyio.current_time() > self._expires

    def suspect_change(self) -> None:
        """Something was asked for that is not in the lists, so a time to live of zero now lasts only a second."""
        self._stale |= anyio.current_time() > self._read_at + max(self._latest.ttl, _LEAST_TTL_SECONDS)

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
            self._noticed = anyio.Event()  # A notice from now on needs another listing.
        listing, self._expires = Listing(self._connection, self._upstream.catalog or Catalog()), math.inf
        try:
            catalog, self._latest = await listing.read(), listing
        finally:  # After a failure too, or every call would wait for another try.
            self._read_at = anyio.current_time()
            self._expires = self._read_at + max(self._latest.ttl or _ZERO_TTL_SECONDS, _LEAST_TTL_SECONDS)
        if listing.unfinished:
            self._unfinished.set()
        return await self._report(catalog, already_stored)

    async def _report(self, catalog: Catalog, already_stored: bool) -> bool:
        previous, self._catalog = self._catalog, catalog
        if changed := self._catalog != previous:
            with anyio.CancelScope(shield=True):  # It is now taken as known, so it must be passed on.
                await self._upstream.listed(catalog, already_stored=already_stored)
        return changed

    async def catch_up(self) -> bool:
        """Act on a change notice, if there is one. A listing that fails leaves the last one in force."""
        async with self._listing:
            with anyio.move_on_after(_RELIST_SECONDS), suppress(UpstreamError):
                try:
                    return (self._stale or self._noticed.is_set() or self.expired) and await self.read()
                except anyio.get_cancelled_exc_class():
                    self.notice_change()  # Whoever was waiting gave up, but the change is still to be read.
                    raise
        return False

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._listen if self._connection.modern else self._subscribe_again)
            tasks.start_soon(self._finish_slow_lists)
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

    async def _finish_slow_lists(self) -> None:
        while True:
            await self._unfinished.wait()
            self._unfinished, listing = anyio.Event(), self._latest
            catalog = await listing.finish(_SLOW_LIST_SECONDS)
            async with self._listing:
                if listing is self._latest:
                    await self._report(catalog, False)

    async def _subscribe_again(self) -> None:
        for uri in self._inherited:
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
                self.notice_change()  # Whatever changed meanwhile went unannounced.
