"""One configured server as the gateway knows it: its cached catalog, its health and its connection."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from toolsift.catalog.tool import Catalog, Json
from toolsift.config.load import ServerEntry
from toolsift.errors import StoreError, UpstreamError
from toolsift.gateway.hub import Hub
from toolsift.store.store import Store
from toolsift.upstream.upstream import Upstream

logger = logging.getLogger(__name__)

_STALE_SECONDS = 86_400


class Server:
    def __init__(self, entry: ServerEntry, store: Store, tasks: TaskGroup, hub: Hub) -> None:
        self.name = entry.name
        self.entry = entry
        self.catalog: Catalog | None = None
        self.listed_at = 0.0
        self.failure = entry.problem
        """Why it cannot be used, or why its last start failed."""
        self._key = entry.address.key if entry.address else ""
        self._store = store
        self._hub = hub
        self._upstream = Upstream(self.name, entry.address, entry.settings, tasks, self) if entry.address else None
        self.load_cached()

    @property
    def upstream(self) -> Upstream:
        if self._upstream is None:
            raise UpstreamError(f"The server {self.name} is not set up correctly. {self.failure}")
        return self._upstream

    @property
    def usable(self) -> bool:
        return self._upstream is not None

    @property
    def stale(self) -> bool:
        return time.time() - self.listed_at > _STALE_SECONDS

    def load_cached(self) -> None:
        with suppress(StoreError):  # it is only a cache: the server can be listed again
            if self.usable and (cached := self._store.catalog(self._key)):
                self.catalog, self.listed_at = cached.catalog, cached.listed_at
                self.upstream.probe = cached.catalog.modern
                self._hub.changed()

    def adopt(self, entry: ServerEntry) -> bool:
        """Take new settings, if they need no new connection."""
        if (entry.address, entry.settings.protocol) != (self.entry.address, self.entry.settings.protocol):
            return False
        self.entry, self.failure = entry, entry.problem or self.failure
        if self._upstream:
            self._upstream.settings = entry.settings
            if session := self._upstream.session:
                session.reconsider()
        return True

    def retire(self, successor: "Server | None") -> None:
        if self._upstream:
            self._upstream.retire(successor._upstream if successor else None)

    def stop(self) -> None:
        if self._upstream:
            self._upstream.stop()

    async def notified(self, method: str, params: Json) -> None:
        await self._hub.notify(self.name, method, params)

    async def roots(self) -> Json:
        return await self._hub.roots()

    async def listed(self, catalog: Catalog) -> None:
        self.listed_at, self.failure = time.time(), ""
        if catalog != self.catalog:
            self.catalog = catalog
            self._hub.changed()
        await self._save(lambda: self._store.save_catalog(self._key, catalog))

    async def failed(self, message: str) -> None:
        if message != self.failure:
            logger.info("%s", message)
        self.failure = message
        await self._save(lambda: self._store.save_failure(self._key, message))

    async def _save(self, write: Callable[[], None]) -> None:
        try:
            await anyio.to_thread.run_sync(write)
        except StoreError as error:
            logger.warning("The state of %s was not saved. %s", self.name, error)
