"""One configured server as the gateway knows it: its catalog, what of that is approved, its health and connection."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from toolsift.catalog.pinning import Review
from toolsift.catalog.tool import Catalog, Json
from toolsift.config.load import ServerEntry
from toolsift.errors import StoreError, UpstreamError
from toolsift.gateway.hub import Hub
from toolsift.gateway.own_connections import OwnConnection, closing_when_idle
from toolsift.gateway.quarantine import judge, judge_without_store
from toolsift.gateway.workflows import catalog_of
from toolsift.masking import masked
from toolsift.store.store import Store
from toolsift.upstream.upstream import Upstream

if TYPE_CHECKING:
    from toolsift.upstream.session import Session

logger = logging.getLogger(__name__)

_STALE_SECONDS = 86_400
_SAVE_SECONDS = 1
"""How long a start waits for a locked store. The write goes on trying after that."""


class Server:
    def __init__(self, config_id: str, entry: ServerEntry, store: Store, tasks: TaskGroup, hub: Hub) -> None:
        self.name = entry.name
        self.entry = entry
        self.whose = (config_id, entry.name)
        self.catalog: Catalog | None = None
        """As the server listed it. Only `review` may be shown to a model."""
        self.review: Review | None = None
        self.listed_at = 0.0
        self.failure = entry.problem
        """Why it cannot be used, or why its last start failed."""
        self._key = entry.address.key if entry.address else ""
        self._store = store
        self._hub = hub
        self._tasks = tasks
        self.own_connections: dict[str, OwnConnection] = {}
        self._rumour_at = 0.0
        """When the last listing by another process was made that we have acted on while the server ran."""
        self._unsaved: Callable[[], None] | None = None
        """A write that the store did not take."""
        self._upstream = Upstream(self.name, entry.address, entry.settings, tasks, self) if entry.address else None
        if entry.workflows:
            self._publish(catalog := catalog_of(entry.workflows), Review(catalog))
            self.listed_at = time.time()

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
        return self.usable and time.time() - self.listed_at > _STALE_SECONDS

    @property
    def upstreams(self) -> list[Upstream]:
        return [self._upstream, *(own.upstream for own in self.own_connections.values())] if self._upstream else []

    def upstream_of(self, owner: str) -> Upstream:
        """The connection that a token uses."""
        if not owner or self.entry.settings.shared or not self.usable:
            return self.upstream
        if owner not in self.own_connections:
            self.own_connections[owner] = OwnConnection(self, owner, self._tasks, self._hub)
        return self.own_connections[owner].upstream

    async def start(self, owner: str) -> "Session":
        """When it returns, `review` is about what that session has listed."""
        session = await self.upstream_of(owner).start()
        if own := self.own_connections.get(owner):
            await own.put_in_force()
        return session

    def close_connection_of(self, owner: str) -> None:
        if own := self.own_connections.get(owner):
            own.upstream.stop()
            own.tools = {}

    def read_news(self, listing_times: Mapping[str, float]) -> Callable[[], bool]:
        """Read what other processes have stored: a newer listing, or approvals. This blocks, and changes nothing.

        What it returns puts the news in force, unless the server has moved on meanwhile, and says whether it did.
        """
        entry, known, review, listed_at = self.entry, self.catalog, self.review, self.listed_at
        session = self._upstream and self._upstream.session
        seen_at = max(listed_at, self._rumour_at) if session else listed_at
        newer = self._store.catalog(self._key) if listing_times.get(self._key, 0) > seen_at else None
        cached = newer if newer and not session and self._may_start_from(newer.catalog) else None
        catalog = cached.catalog if cached else known
        if catalog and (catalog != known or (review and review.pending)):
            review = judge(self._store.approvals, self.whose, entry.approval, catalog)

        def put_in_force() -> bool:
            if write := self._unsaved:
                self._unsaved = None
                self._tasks.start_soon(self._save, write)
            if self.entry is not entry or self.catalog is not known or self.listed_at != listed_at:
                return False
            if newer and session:  # only its own listing counts for a running server, so ask for one
                self._rumour_at = newer.listed_at
                if newer.catalog != known:
                    session.watch.hear_of_change()
            if cached:
                self.listed_at, self.upstream.probe = cached.listed_at, cached.catalog.modern
            if catalog and review:
                self._publish(catalog, review)
            return True

        return put_in_force

    def adopt(self, entry: ServerEntry) -> bool:
        """Take new settings, if they need no new connection."""
        old, new = ((e.address, e.settings.protocol, e.settings.shared, e.workflows) for e in (self.entry, entry))
        if old != new:
            return False
        policy, self.entry, self.failure = self.entry.approval, entry, entry.problem or self.failure
        if self.catalog and entry.approval != policy:
            self._publish(self.catalog, self._judge(self.catalog))
        for upstream in self.upstreams:
            upstream.settings = entry.settings if upstream is self._upstream else closing_when_idle(entry.settings)
            if session := upstream.session:
                session.reconsider()
        return True

    def retire(self, successor: "Server | None") -> None:
        for upstream in self.upstreams:
            upstream.retire(successor._upstream if successor and upstream is self._upstream else None)

    def stop(self) -> None:
        for upstream in self.upstreams:
            upstream.stop()

    async def notified(self, method: str, params: Json) -> None:
        await self._hub.notify(self.name, None if self.entry.settings.shared else "", method, params)

    async def roots(self) -> Json:
        return await self._hub.roots()

    async def listed(self, catalog: Catalog, *, on_hearsay: bool = False) -> None:
        def save() -> None:
            # The store's is just as fresh, and if a list never repeats, two gateways would answer each other for ever.
            if not on_hearsay:
                self._store.save_catalog(self._key, catalog, listed_at)
            self._store.approvals.note_listing(self.whose, self._key)

        listed_at = self.listed_at = time.time()
        if catalog != self.catalog or (self.review and self.review.pending):
            review = await anyio.to_thread.run_sync(self._judge, catalog)
            await self._save(save)  # first, so that `toolsift pending` has whatever the model is told is held
            self._publish(catalog, review)
        else:
            await self._save(save)
        self.failure = ""

    async def failed(self, message: str) -> None:
        if (message := masked(message)) != self.failure:
            logger.info("%s", message)
        self.failure = message
        await self._save(lambda: self._store.save_failure(self._key, message))

    def _may_start_from(self, cached: Catalog) -> bool:
        """A baseline has to come from a listing of this server, not from what another with its command once had."""
        return self.entry.approval == "off" or not cached.tools or self._store.approvals.has_baseline(self.whose)

    def _judge(self, catalog: Catalog) -> Review:
        try:
            return judge(self._store.approvals, self.whose, self.entry.approval, catalog)
        except StoreError as error:
            logger.warning("The approvals of %s could not be read, so nothing new is offered. %s", self.name, error)
            return judge_without_store(self._store.approvals, self.whose, self.entry.approval, catalog, self.review)

    def _publish(self, catalog: Catalog, review: Review) -> None:
        self.catalog = catalog
        if review is not self.review and review != self.review:
            self.review = review
            self._hub.changed()

    async def _save(self, write: Callable[[], None]) -> None:
        def attempt() -> None:
            try:
                write()
                self._unsaved = None
            except StoreError as error:
                self._unsaved = write
                logger.warning("The state of %s was not saved. %s", self.name, error)

        with anyio.move_on_after(_SAVE_SECONDS):
            await anyio.to_thread.run_sync(attempt, abandon_on_cancel=True)
