"""One entry of a workspace's config: its catalog, what of that is approved, and its health.

A catalog comes from one of two places. The server's upstream reports each listing to `listed`, which judges it, stores
it and publishes it. Or another process has stored one: `read_update` reads and judges that in a thread, and `apply`
publishes it. A stored catalog stands in only while the server is not running here; a running one is listed again.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

import anyio

from toolsift import limits
from toolsift.catalog.pinning import Pending, Review
from toolsift.catalog.tool import Catalog, Json
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ServerSettings
from toolsift.errors import StoreError, UpstreamError
from toolsift.gateway import approvals
from toolsift.gateway.pool import Pool, launch_of
from toolsift.masking import masked
from toolsift.store.store import CachedCatalog, Store
from toolsift.tasks import Signal, Tasks
from toolsift.upstream.interface import Upstream
from toolsift.wording import FOR_TERMINAL

logger = logging.getLogger(__name__)

_STALE_SECONDS = 86_400
_SAVE_SECONDS = 1
"""How long a start waits for a locked store. The write goes on trying after that."""


class Listener(Protocol):
    """A connected client, as the servers of its workspace see it."""

    async def notified(self, server: str, owner: str | None, method: str, params: Json) -> None:
        """`owner` is the token whose own connection the notification came from, or None if it is everyone's."""

    async def roots(self) -> Json: ...


@dataclass(frozen=True, eq=False)
class ServerContext:
    """What the servers of one workspace have in common."""

    config_id: str
    store: Store
    pool: Pool
    tasks: Tasks
    stop_after_listing: bool
    changes: Signal = field(default_factory=Signal)
    listeners: list[Listener] = field(default_factory=list)

    async def notify(self, server: str, owner: str | None, method: str, params: Json) -> None:
        for listener in list(self.listeners):
            await listener.notified(server, owner, method, params)


@dataclass
class Listing:
    """One that is under way."""

    done: anyio.Event = field(default_factory=anyio.Event)
    deadline: float | None = None
    """When replies stop waiting for it. The first to wait sets it, so a server that hangs delays only that one."""


@dataclass(frozen=True)
class Update:
    """What the store holds for one server."""

    based_on: tuple[ServerEntry, Catalog | None, float]
    newer: CachedCatalog | None
    usable: bool
    """Whether `newer` may stand in for a listing of our own."""
    review: Review | None


class Server:
    """A configured server as one workspace knows it. It observes the upstream that the pool hands it."""

    def __init__(self, entry: ServerEntry, context: ServerContext) -> None:
        self.name = entry.name
        self.entry = entry
        self.catalog: Catalog | None = None
        """As the server listed it. Only `review` may be shown to a model."""
        self.review: Review | None = None
        self.listed_at = 0.0
        self.listing: Listing | None = None
        self.failure = UpstreamError(entry.problem) if entry.problem else None
        """Why it cannot be used, or why its last start failed."""
        self._context = context
        self._store = context.store
        self._whose = (context.config_id, entry.name)
        self._key = entry.address.key if entry.address else ""
        self._own: dict[str, _TokenConnection] = {}
        self._stored_at = 0.0
        """The time of the last stored listing that made us list the running server again."""
        self._stale_at: float | None = None
        """The `listed_at` that was found stale. A refresh is tried once for each."""
        self._unsaved: Callable[[], None] | None = None
        """A write that the store did not take."""
        self._upstream = context.pool.acquire(entry, context, self) if launch_of(entry) else None
        if self._upstream and (catalog := self._upstream.fixed_catalog):
            self.listed_at = time.time()
            self._publish(catalog, Review(catalog))

    @property
    def usable(self) -> bool:
        return self._upstream is not None

    @property
    def starting(self) -> bool:
        return bool(self.listing) and not self.failure

    def upstream(self, owner: str = "") -> Upstream:
        """The one that a token uses, or that everyone else does."""
        if self._upstream is None:
            raise UpstreamError(f"The server {self.name} is not set up correctly. {self.entry.problem}")
        if not owner or self.entry.settings.shared or self._upstream.fixed_catalog:
            return self._upstream
        if owner not in self._own:
            self._own[owner] = _TokenConnection(self, owner, self._context, self._own)
        return self._own[owner].upstream

    async def start(self, owner: str = "") -> Upstream:
        """When it returns, `review` is about what that upstream has listed."""
        await (upstream := self.upstream(owner)).start()
        if own := self._own.get(owner):
            await own.merge_tools()
        return upstream

    def stop(self) -> None:
        for upstream in (self._upstream, *(own.upstream for own in self._own.values())):
            if upstream:
                upstream.stop()

    def disconnect(self, owner: str) -> None:
        """End the connection that a token has to itself."""
        if own := self._own.pop(owner, None):
            self._context.pool.release(own.upstream, own)
            own.upstream.stop()

    def adopt(self, entry: ServerEntry) -> bool:
        """Take new settings, if they need no new connection."""
        if (launch_of(entry), entry.settings.shared) != (launch_of(self.entry), self.entry.settings.shared):
            return False
        policy, self.entry = self.entry.approval, entry
        if self.catalog and entry.approval != policy:
            self._publish(self.catalog, self._judge(self.catalog))
        if self._upstream:
            self._upstream.configure(entry.settings)
        else:
            self.failure = UpstreamError(entry.problem)
        for own in self._own.values():
            own.upstream.configure(_closing_when_idle(entry.settings))
        return True

    def release(self, successor: "Server | None" = None) -> list[Upstream]:
        """Give its upstreams back to the pool. Returns those that nobody else has, which are now ending."""
        pool = self._context.pool
        ending = [own.upstream for own in self._own.values() if pool.release(own.upstream, own)]
        if self._upstream and pool.release(self._upstream, self, successor._upstream if successor else None):
            ending.append(self._upstream)
        return ending

    def list_soon(self) -> Listing:
        """Its outcome is left in `catalog` or `failure`."""
        if not self.listing:
            self.listing = Listing()
            self._context.tasks.start(self._list, self.listing)
        return self.listing

    def list_if_stale(self) -> None:
        if self.catalog and time.time() - self.listed_at > _STALE_SECONDS and self._stale_at != self.listed_at:
            self._stale_at = self.listed_at
            self.list_soon()

    def pending(self) -> list[Pending]:
        """What waits for approval. It blocks, and is for people only: none of it may reach a model."""
        return approvals.pending(self._store, self._whose, self.entry, self.catalog, self.review, self.listed_at)

    def read_update(self, listing_times: Mapping[str, float]) -> Update:
        """Read what other processes have stored: a newer listing, or approvals. This blocks, and changes nothing."""
        entry, known, review, listed_at = self.entry, self.catalog, self.review, self.listed_at
        running = bool(self._upstream and self._upstream.running)
        seen_at = max(listed_at, self._stored_at) if running else listed_at
        newer = self._store.catalog(self._key) if listing_times.get(self._key, 0) > seen_at else None
        usable = newer is not None and not running and self._may_start_from(newer.catalog)
        catalog = newer.catalog if newer and usable else known
        if catalog and (catalog != known or (review and review.pending)):
            review = approvals.judge(self._store.approvals, self._whose, entry.approval, catalog)
        return Update((entry, known, listed_at), newer, usable, review)

    def apply(self, update: Update) -> bool:
        """False if the server has moved on since the update was read, so that it has to be read again."""
        if write := self._unsaved:
            self._unsaved = None
            self._context.tasks.start(self._save, write)
        entry, catalog, listed_at = update.based_on
        if self.entry is not entry or self.catalog is not catalog or self.listed_at != listed_at:
            return False
        if (newer := update.newer) and self.upstream().running:
            self._stored_at = newer.listed_at
            if newer.catalog != catalog:
                self.upstream().catalog_stored(newer.catalog)
        if newer and update.usable:
            catalog, self.listed_at = newer.catalog, newer.listed_at
            self.upstream().catalog_stored(catalog)
        if catalog and update.review:
            self._publish(catalog, update.review)
        return True

    async def listed(self, catalog: Catalog, *, already_stored: bool = False) -> None:
        def save() -> None:
            # If a server never lists the same twice, two processes would otherwise set each other off for ever.
            if not already_stored:
                self._store.save_catalog(self._key, catalog, listed_at)
            self._store.approvals.note_listing(self._whose, self._key)

        listed_at = self.listed_at = time.time()
        if catalog != self.catalog or (self.review and self.review.pending):
            review = await anyio.to_thread.run_sync(self._judge, catalog)
            await self._save(save)  # This goes first, so that `toolsift pending` has all that the model hears is held.
            self._publish(catalog, review)
        else:
            await self._save(save)
        self.failure = None

    async def failed(self, error: UpstreamError) -> None:
        failure = UpstreamError(masked(error.message), step=error.step, details=masked(error.details))
        message = failure.worded(FOR_TERMINAL)  # Only people read the log and the store.
        if str(failure) != str(self.failure):
            logger.info("%s", message)
        self.failure = failure
        await self._save(lambda: self._store.save_failure(self._key, message))

    async def notified(self, method: str, params: Json) -> None:
        await self._context.notify(self.name, None if self.entry.settings.shared else "", method, params)

    async def roots(self) -> Json:
        """Roots are one client's folders, and a workspace's clients share its servers, so only a sole one's count."""
        listeners = self._context.listeners
        return await listeners[0].roots() if len(listeners) == 1 else {"roots": []}

    async def _list(self, listing: Listing) -> None:
        try:
            with suppress(UpstreamError):  # The upstream has reported it to `failed`.
                await self._context.pool.refresh(self.upstream())
        finally:
            if self._context.stop_after_listing:
                self.stop()
            self.listing = None
            listing.done.set()

    def _may_start_from(self, cached: Catalog) -> bool:
        """A baseline has to come from a listing of this server, not from what another with its command once had."""
        return self.entry.approval == "off" or not cached.tools or self._store.approvals.has_baseline(self._whose)

    def _judge(self, catalog: Catalog) -> Review:
        stored, policy = self._store.approvals, self.entry.approval
        try:
            return approvals.judge(stored, self._whose, policy, catalog)
        except StoreError as error:
            logger.warning("The approvals of %s could not be read, so nothing new is offered. %s", self.name, error)
            return approvals.judge_without_store(stored, self._whose, policy, catalog, self.review)

    def _publish(self, catalog: Catalog, review: Review) -> None:
        self.catalog = catalog
        if review is not self.review and review != self.review:
            self.review = review
            self._context.changes.notify()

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


class _TokenConnection:
    """Under `"shared": false`, observes one token's upstream.

    Its tools are judged like any listing. Its resources and notifications may show its state, so they stay its own.
    """

    def __init__(
        self, server: Server, owner: str, context: ServerContext, siblings: Mapping[str, "_TokenConnection"]
    ) -> None:
        self._server, self._owner, self._context, self._siblings = server, owner, context, siblings
        self._tools: dict[str, Json] = {}
        self._merged_into: Catalog | None = None
        entry = replace(server.entry, settings=_closing_when_idle(server.entry.settings))
        self.upstream = context.pool.acquire(entry, (context, owner), self)
        if server.catalog:
            self.upstream.catalog_stored(server.catalog)

    async def merge_tools(self) -> None:
        """Before a call, so that it is checked against this connection's definitions. Other tokens' tools stay."""
        if (known := self._server.catalog or Catalog()) is self._merged_into:
            return
        offered = {name for own in self._siblings.values() for name in own._tools}
        merged = list(({tool["name"]: tool for tool in known.tools if tool["name"] in offered} | self._tools).values())
        if merged == known.tools:
            self._merged_into, self._server.failure = known, None
        else:
            await self._server.listed(replace(known, tools=merged))

    async def listed(self, catalog: Catalog, *, already_stored: bool = False) -> None:
        self._tools, self._merged_into = {tool["name"]: tool for tool in catalog.tools}, None
        await self.merge_tools()

    async def failed(self, error: UpstreamError) -> None:
        await self._server.failed(error)

    async def notified(self, method: str, params: Json) -> None:
        await self._context.notify(self._server.name, self._owner, method, params)

    async def roots(self) -> Json:
        return {"roots": []}


def _closing_when_idle(settings: ServerSettings) -> ServerSettings:
    return settings.model_copy(update={"idle_timeout": settings.idle_timeout or limits.OWN_CONNECTION_IDLE_SECONDS})
