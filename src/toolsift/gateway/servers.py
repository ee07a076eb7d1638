"""One entry of a workspace's config: its catalog, what of that is approved, and its health.

A catalog comes from one of two places. The server's upstream reports each listing to `listed`, which judges it, stores
it and publishes it. Or another process has stored one: `read_update` reads and judges that in a thread, and `apply`
publishes it. A stored catalog stands in only while the server is not running here; a running one is listed again.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partial

import anyio

from toolsift.catalog.quarantine import Pending, Review
from toolsift.catalog.tool import Catalog, Json
from toolsift.config.address import Command
from toolsift.config.load import ServerEntry
from toolsift.errors import StoreError, UpstreamError
from toolsift.gateway import approvals
from toolsift.gateway.catalogs import Listing, SharedCatalog
from toolsift.gateway.health import event, settings_hash
from toolsift.gateway.pool import launch_of
from toolsift.gateway.server_context import ServerContext
from toolsift.gateway.token_connection import TokenConnection
from toolsift.masking import masked
from toolsift.store.health import State
from toolsift.text import compact_json
from toolsift.upstream.interface import Upstream
from toolsift.wording import FOR_TERMINAL

logger = logging.getLogger(__name__)

_STALE_SECONDS = 86_400
_OTHER_LISTING_SECONDS = 30
"""How long a listing waits for the same one in another workspace, which may hang for reasons of its own."""
_SAVE_SECONDS = 1
"""How long a start waits for a locked store. The write goes on trying after that."""


@dataclass(frozen=True)
class Update:
    """What the store holds for one server."""

    based_on: tuple[ServerEntry, SharedCatalog | None, float]
    """The server's entry, catalog and time of listing when this was read."""
    newer: SharedCatalog | None
    stored_at: float
    usable: bool
    """Whether `newer` may stand in for a listing of our own."""
    review: Review | None


class Server:
    """A configured server as one workspace knows it. It observes the upstream that the pool hands it."""

    def __init__(self, entry: ServerEntry, context: ServerContext) -> None:
        self.name = entry.name
        self.entry = entry
        self.review: Review | None = None
        self.listed_at = 0.0
        self.listing: Listing | None = None
        self.failure = UpstreamError(entry.problem) if entry.problem else None
        """Why it cannot be used, or why its last start failed."""
        self._context = context
        self._store = context.store
        self._whose = (context.config_id, entry.name)
        self._key = entry.address.key if entry.address else ""
        self._settings_hash = settings_hash(entry)
        self._shared: SharedCatalog | None = None
        self._roots: Json | None = None
        """Under `"perWindow": false`, these are the roots of all who share its upstream."""
        self._roots_are_current = self._released = False
        self._by_token: dict[str, TokenConnection] = {}
        self._stored_at = 0.0
        """The time of the last stored listing that made us list the running server again."""
        self._refreshed_at = 0.0
        """A refresh that fails, or finds no change, leaves `listed_at` as it was."""
        self._unsaved: dict[str, Callable[[], None]] = {}
        """The writes that the store did not take: the latest of each kind."""
        self._upstream = context.pool.acquire(entry, context, self) if launch_of(entry) else None
        if self._upstream and (catalog := self._upstream.fixed_catalog):
            self.listed_at = time.time()
            self._publish(SharedCatalog(catalog, self.listed_at), Review(catalog))

    @property
    def catalog(self) -> Catalog | None:
        """As the server listed it. Only `review` may be shown to a model."""
        return self._shared.catalog if self._shared else None

    @property
    def usable(self) -> bool:
        return self._upstream is not None

    @property
    def starting(self) -> bool:
        return bool(self.listing) and not self.failure

    def why_not_listed(self) -> UpstreamError:
        """The error for a caller that needs its tools while they are not known."""
        return copy(self.failure) or UpstreamError(f"The server {self.name} is still starting. Try again shortly.")

    def upstream(self, owner: str = "") -> Upstream:
        """The one that a token uses, or that everyone else does."""
        if self._upstream is None:
            raise UpstreamError(f"The server {self.name} is not set up correctly. {self.entry.problem}")
        if not owner or self.entry.settings.shared or self._upstream.fixed_catalog:
            return self._upstream
        if owner not in self._by_token:
            self._by_token[owner] = TokenConnection(self, owner, self._context, self._by_token)
        return self._by_token[owner].upstream

    async def start(self, owner: str = "") -> Upstream:
        """When it returns, `review` is about what that upstream has listed."""
        if not self.usable:
            self.note("start failed", self.failure)
        if not (self.entry.per_window or self._roots_are_current) and self.upstream(owner) is self._upstream:
            await self._join_other_windows()
        await (upstream := self.upstream(owner)).start()
        if own := self._by_token.get(owner):
            await own.merge_tools()
        return upstream

    def note(self, state: State, error: UpstreamError | None = None) -> None:
        """Record the server's health where every process can read it."""
        path = address.inherited.get("PATH", "") if isinstance(address := self.entry.address, Command) else ""
        self._context.health.note(self._whose, event(self._settings_hash, state, error, path))

    def stop(self) -> None:
        for upstream in (self._upstream, *(own.upstream for own in self._by_token.values())):
            if upstream:
                upstream.stop()

    def roots_changed(self) -> None:
        """A shared upstream keeps its roots, and the next call goes to another."""
        self._roots_are_current = False
        if self._upstream and not self._roots:
            self._upstream.roots_changed()

    def disconnect(self, owner: str) -> None:
        """End the connection that a token has to itself."""
        if own := self._by_token.pop(owner, None):
            self._context.pool.release(own.upstream, own)
            own.upstream.stop()

    def adopt(self, entry: ServerEntry) -> bool:
        """Take new settings, if they need no new connection."""
        new, old = ((launch_of(one), one.settings.shared, one.per_window) for one in (entry, self.entry))
        if new != old:
            return False
        policy, self.entry, self._settings_hash = self.entry.approval, entry, settings_hash(entry)
        if self._shared and entry.approval != policy:
            self._publish(self._shared, self._judge(self._shared))
        if self._upstream:
            self._upstream.configure(entry.settings)
        else:
            self.failure = UpstreamError(entry.problem)
        for own in self._by_token.values():
            own.configure(entry.settings)
        return True

    def release(self, successor: "Server | None" = None) -> list[Upstream]:
        """Give its upstreams back to the pool. Returns those that nobody else has, which are now ending."""
        pool, self._released = self._context.pool, True
        ending = [own.upstream for own in self._by_token.values() if pool.release(own.upstream, own)]
        if self._upstream and pool.release(self._upstream, self, successor._upstream if successor else None):
            ending.append(self._upstream)
        return ending

    def list_soon(self) -> Listing:
        """Its outcome is left in `catalog` or `failure`."""
        if not self.listing:
            self.listing = Listing(self._context)
            self._context.tasks.start(self._list, self.listing)
        return self.listing

    def list_if_stale(self) -> None:
        is_old = time.time() - max(self.listed_at, self._refreshed_at) > _STALE_SECONDS
        if self.catalog and (is_old or (self._upstream and self._upstream.expired)):
            self._refreshed_at = time.time()
            self.list_soon()

    def pending(self) -> list[Pending]:
        """What waits for approval. It blocks, and is for people only: none of it may reach a model."""
        return approvals.pending(self._store, self._whose, self.entry, self.catalog, self.review, self.listed_at)

    def read_update(self, listing_times: Mapping[str, float]) -> Update:
        """Read what other processes have stored: a newer listing, or approvals. This blocks, and changes nothing."""
        entry, known, listed_at = self.entry, self._shared, self.listed_at
        key = self._key
        if not self.usable and self._context.stop_after_listing:  # A client may have the missing variables.
            key = self._store.approvals.last_listing(self._whose) or ""
        running, stored_at = bool(self._upstream and self._upstream.running), listing_times.get(key, 0)
        seen_at = max(listed_at, self._stored_at) if running else listed_at
        newer = self._context.catalogs.stored(key, stored_at) if stored_at > seen_at else None
        usable = newer is not None and not running and self._may_start_from(newer.catalog)
        shared = newer if usable else known
        review = self._context.catalogs.review(shared, self._whose, entry.approval) if shared else None
        return Update((entry, known, listed_at), newer, stored_at, usable, review)

    def apply(self, update: Update) -> bool:
        """False if the server has moved on since the update was read, so that it has to be read again."""
        if unsaved := self._unsaved:
            self._unsaved = {}
            self._context.tasks.start(self._save, unsaved)
        entry, shared, listed_at = update.based_on
        if self.entry is not entry or self._shared is not shared or self.listed_at != listed_at:
            return False
        if (newer := update.newer) and self.usable and self.upstream().running:
            self._stored_at = update.stored_at
            if newer.catalog != self.catalog:
                self.upstream().catalog_stored(newer.catalog)
        elif newer and update.usable and self.usable:
            self.upstream().catalog_stored(newer.catalog)
        if newer and update.usable:
            shared, self.listed_at = newer, update.stored_at
        if shared and update.review:
            self._publish(shared, update.review)
        return True

    async def listed(self, catalog: Catalog, *, already_stored: bool = False) -> None:
        listed_at = self.listed_at = time.time()
        if self._hides_tools_from_client(catalog):
            shared, already_stored = SharedCatalog(catalog, listed_at), True
        else:
            shared = await anyio.to_thread.run_sync(self._context.catalogs.share, self._key, catalog, listed_at)
        review = await anyio.to_thread.run_sync(self._judge, shared)
        # The writes go first, so that `toolsift pending` has all that the model hears is held.
        writes: dict[str, Callable[[], None]] = {
            "listing": partial(self._store.approvals.note_listing, self._whose, self._key)
        }
        # If a server never lists the same twice, two processes would otherwise take turns to list it for ever.
        if not already_stored:
            writes = {"catalog": partial(self._store.save_catalog, self._key, catalog, listed_at), **writes}
        await self._save(writes)
        self._publish(shared, review)
        self.failure = None
        self.note("listed again")

    async def failed(self, error: UpstreamError) -> None:
        failure = UpstreamError(masked(error.message), step=error.step, details=masked(error.details))
        if str(failure) != str(self.failure):
            self._context.logging_context.run(logger.info, "%s", failure.worded(FOR_TERMINAL))
        self.failure = failure
        self.note("start failed", failure)

    async def notified(self, method: str, params: Json) -> None:
        # A stray log line of a shared process may be about any window's business.
        if method != "notifications/message" or len(self.upstream().observers) == 1:
            await self._context.notify(self.name, None if self.entry.settings.shared else "", method, params)

    async def roots(self) -> Json:
        return self._roots or await self._context.roots()

    def client_capabilities(self) -> Json | None:
        return self._context.client_capabilities() if self.entry.per_window else None

    def _hides_tools_from_client(self, catalog: Catalog) -> bool:
        """Some servers list fewer tools for a client that can do less. Other windows must not lose them for that."""
        able, last = self.client_capabilities(), self._shared
        if catalog.modern or self.upstream().running or able is None or able.keys() >= {"elicitation", "roots"}:
            return False
        if not last or time.time() - last.listed_at > _STALE_SECONDS:  # They may be gone for everyone.
            return False
        known = {tool["name"]: tool for tool in last.catalog.tools}
        return len(catalog.tools) < len(known) and all(known.get(tool["name"]) == tool for tool in catalog.tools)

    async def _join_other_windows(self) -> None:
        """Swap its upstream for the one of all windows with this launch and these roots, which are known only now."""
        roots, self._roots_are_current = await self._context.roots(), True
        if roots == self._roots or self._released:
            return
        pool, previous, self._roots = self._context.pool, self.upstream(), roots
        self._upstream = upstream = pool.acquire(self.entry, (self._context.config_id, compact_json(roots)), self)
        pool.release(previous, self, upstream)
        if upstream.running and upstream.catalog:
            await self.listed(upstream.catalog, already_stored=True)
        elif self.catalog:
            upstream.catalog_stored(self.catalog)

    async def _list(self, listing: Listing) -> None:
        under_way, listed_at = self._context.catalogs.listings, self.listed_at
        try:
            other = under_way.setdefault(self._key, listing)
            if other is not listing and other.context is not self._context:
                with anyio.move_on_after(_OTHER_LISTING_SECONDS):
                    await other.done.wait()
                self._context.check_store()
            if self.listed_at == listed_at:
                with suppress(UpstreamError):  # The upstream has reported it to `failed`.
                    await self._context.pool.refresh(self.upstream())
        finally:
            if under_way.get(self._key) is listing:
                del under_way[self._key]
            if self._context.stop_after_listing:
                self.stop()
            self.listing = None
            listing.done.set()

    def _may_start_from(self, cached: Catalog) -> bool:
        """A baseline has to come from a listing of this server, not from what another with its command once had."""
        return self.entry.approval == "off" or not cached.tools or self._store.approvals.has_baseline(self._whose)

    def _judge(self, shared: SharedCatalog) -> Review:
        stored, policy = self._store.approvals, self.entry.approval
        try:
            return self._context.catalogs.review(shared, self._whose, policy)
        except StoreError as error:
            logger.warning("The approvals of %s could not be read, so nothing new is offered. %s", self.name, error)
            return approvals.judge_without_store(stored, self._whose, policy, shared.catalog, self.review)

    def _publish(self, shared: SharedCatalog, review: Review) -> None:
        self._shared = shared
        if review is not self.review and review != self.review:
            self.review = review
            self._context.changes.notify()

    async def _save(self, writes: Mapping[str, Callable[[], None]]) -> None:
        def attempt() -> None:
            left = dict(writes)
            try:
                for kind, write in writes.items():
                    write()
                    self._unsaved.pop(kind, None)
                    del left[kind]
            except StoreError as error:
                self._unsaved |= left
                logger.warning("The state of %s was not saved. %s", self.name, error)

        with anyio.move_on_after(_SAVE_SECONDS):
            await anyio.to_thread.run_sync(attempt, abandon_on_cancel=True)
