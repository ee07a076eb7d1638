"""The running gateway: its servers, and the background work that keeps their catalogs fresh."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType

import anyio
from anyio.abc import TaskGroup

from toolsift import memory
from toolsift.config.load import Config
from toolsift.config.reload import ConfigWatcher
from toolsift.errors import UpstreamError
from toolsift.gateway.embeddings import Embeddings
from toolsift.gateway.finder import Finder
from toolsift.gateway.hub import Hub
from toolsift.gateway.recorder import Recorder
from toolsift.gateway.servers import Server
from toolsift.gateway.shelf import Shelf
from toolsift.gateway.store_watch import StoreWatch
from toolsift.gateway.tool_list import mode_that_fits
from toolsift.gateway.view import View, view_of
from toolsift.store.store import Store
from toolsift.tasks import background_tasks
from toolsift.text import compact_json
from toolsift.upstream.caller import Caller

_PATIENCE_SECONDS = 5
"""How long replies wait, in all, for one server's first listing."""
_PARALLEL_STARTS = 16
_START_SLOT_SECONDS = 2
_SETTLE_SECONDS = 0.5
_FOLLOW_SECONDS = 1
_STOP_SECONDS = 3


@dataclass
class _Listing:
    done: anyio.Event = field(default_factory=anyio.Event)
    patience_ends: float | None = None


class Gateway:
    def __init__(self, config: Config, store: Store, tasks: TaskGroup) -> None:
        self.config = config
        self.store = store
        self.tasks = tasks
        self.hub = Hub()
        self.finder = _finder(config, store)
        self.recorder = Recorder(store.log, config)
        self.patience: float = _PATIENCE_SECONDS
        self.servers: dict[str, Server] = {}
        self.shelf = Shelf(store.results, tasks)
        self.engines: dict[str, ModuleType] = {}
        """The script engines that have been loaded, by language."""
        self.scripts_running: Counter[str] = Counter()
        """By token."""
        self.drain: Callable[[], Awaitable[None]] | None = None
        """Lets the calls in flight finish, for a face that can."""
        self.only_lists = False
        """True if it makes no calls, so that a server is stopped once it has been listed."""
        self.mode: str | None = None
        """From the command line, which wins over the config."""
        self._views: dict[str | None, tuple[View, int]] = {}
        self._auto_modes: dict[str | None, str] = {}
        self.store_watch = StoreWatch(store, self._read_news)
        self._listings: dict[Server, _Listing] = {}
        self._start_slots = anyio.Semaphore(_PARALLEL_STARTS)
        self._stale_tried: dict[Server, float] = {}
        self.follower: ConfigWatcher | None = None
        self.profile: str | None = None
        """The one that it was started for."""
        self._adopt_servers()
        self.store_watch.look_now()

    def view(self, profile: str | None) -> View:
        view, made_at = self._views.get(profile, (None, -1))
        if view is None or made_at != self.hub.changes:
            view = view_of(self.config, {name: server.review for name, server in self.servers.items()}, profile, view)
            if (mode := self.mode or view.exposure.mode) == "auto":  # decided once, or the list would change mid-chat
                mode = self._auto_modes[profile] = self._auto_modes.get(profile) or mode_that_fits(view)
            view = replace(view, exposure=replace(view.exposure, mode=mode))
            self._views[profile] = view, self.hub.changes
        return view

    def owner_of(self, caller: Caller) -> str:
        """Whose a stored result is."""
        return compact_json([self.config.id, caller.profile, caller.owner])

    def server(self, name: str) -> Server:
        if name not in self.servers:
            raise UpstreamError(f"The server {name} has just been removed from the config.")
        return self.servers[name]

    def is_starting(self, name: str) -> bool:
        return self.servers.get(name) in self._listings and not self.servers[name].failure

    def start_background_work(self, profile: str | None) -> None:
        """For a gateway that will serve that profile for a while."""
        self.profile = profile
        self.tasks.start_soon(self.shelf.keep_tidy)
        self.follower = ConfigWatcher(self.config)
        self.tasks.start_soon(self.recorder.run)
        self.list_unknown(self.view(self.profile).servers)
        self.tasks.start_soon(self._keep_embedding)
        self.tasks.start_soon(self._keep_following)
        self.tasks.start_soon(self.store_watch.keep_looking)
        memory.done_loading()

    async def get_ready_to_search(self) -> None:
        """Where memory matters less than the wait for the first search."""
        await anyio.sleep(_SETTLE_SECONDS * 4)  # the first page goes first
        await anyio.to_thread.run_sync(self.finder.compare, self.view(self.profile), "", abandon_on_cancel=True)

    def catch_up(self) -> None:
        """Take in what has changed on disk. It is cheap enough to do before every request."""
        if self.follower and (config := self.follower.newer_config()):
            before, self.config, self.recorder.config = self.config, config, config
            if (config.settings.search, config.model) != (before.settings.search, before.model):
                self.tasks.start_soon(_close, self.finder)
                self.finder = _finder(config, self.store)
            self._adopt_servers()
            self.store_watch.forget()
            self.list_unknown(self.view(self.profile).servers)
        self.store_watch.look_if_local()

    def close_connections_of(self, owner: str) -> None:
        for server in self.servers.values():
            server.close_connection_of(owner)

    def list_unknown(self, names: Iterable[str]) -> list[Server]:
        """Begin listing the servers that have no catalog. Returns those worth waiting for."""
        unknown = [server for server in map(self.server, names) if server.usable and not server.catalog]
        if unknown:
            self.store_watch.look_if_local()  # another process may have listed them since
        for server in unknown:
            if not server.catalog:
                self._list_soon(server)
        return [server for server in unknown if not server.catalog and not server.failure]

    async def wait_for_catalogs(self, names: Iterable[str], at_most: float = math.inf) -> None:
        """Wait briefly for first listings. A server that hangs uses up its patience once, not on every search."""
        listings = [self._listings[server] for server in self.list_unknown(names)]
        for listing in listings:
            listing.patience_ends = listing.patience_ends or anyio.current_time() + self.patience
        latest = anyio.current_time() + at_most
        for listing in listings:
            with anyio.CancelScope(deadline=min(listing.patience_ends or 0, latest)):
                await listing.done.wait()

    async def act_on_notices(self, names: Iterable[str]) -> None:
        """A tool may have been announced a moment ago, and not be listed yet."""
        running = [server.upstream.session for server in map(self.server, names) if server.usable]
        with anyio.move_on_after(_SETTLE_SECONDS * 4):
            for session in running:
                if session and session.watch.behind:
                    await session.watch.catch_up()

    async def refresh(self, server: Server) -> None:
        """List a server again, and wait for the outcome, which is left on `server`."""
        await self._list_soon(server).done.wait()

    def refresh_stale_soon(self, profile: str | None) -> None:
        for server in map(self.server, self.view(profile).servers):
            if server.catalog and server.stale and self._stale_tried.get(server) != server.listed_at:
                self._stale_tried[server] = server.listed_at
                self._list_soon(server)

    async def close(self) -> None:
        for server in self.servers.values():
            server.retire(None)  # or a listing or a second try that is under way would start it again
            server.stop()
        await _close(self.finder)
        with anyio.move_on_after(_STOP_SECONDS / 3):
            await self.recorder.flush()
        if python := self.engines.get("python"):
            await python.close()
        with anyio.move_on_after(_STOP_SECONDS):
            for server in self.servers.values():
                for upstream in server.upstreams:
                    await upstream.wait_until_stopped()

    def _read_news(self) -> Callable[[], bool]:
        times = self.store.listing_times()
        news = [server.read_news(times) for server in list(self.servers.values())]

        def put_in_force() -> bool:
            self.hub.stir()
            return all([one() for one in news])  # noqa: C419 - each has to run

        return put_in_force

    def _adopt_servers(self) -> None:
        """Only a server whose address has changed gets a new connection."""
        before, self.servers = self.servers, {}
        for name, entry in self.config.servers.items():
            if not entry.settings.disabled:
                kept = name in before and before[name].adopt(entry)
                self.servers[name] = (
                    before.pop(name) if kept else Server(self.config.id, entry, self.store, self.tasks, self.hub)
                )
        for name, server in before.items():
            server.retire(self.servers.get(name))
        self.hub.changed()

    def _list_soon(self, server: Server) -> _Listing:
        if server not in self._listings:
            self._listings[server] = _Listing()
            self.tasks.start_soon(self._list, server)
        return self._listings[server]

    async def _list(self, server: Server) -> None:
        try:
            with suppress(UpstreamError):  # the server keeps its own failure
                if session := server.upstream.session:
                    session.watch.notice_change()
                    await session.watch.catch_up()
                    return
                # Hundreds of starts at once would swamp the machine, but a slow one must not hold up the rest.
                async with self._start_slots:
                    with anyio.move_on_after(_START_SLOT_SECONDS):
                        await server.upstream.start()
                        return
                await server.upstream.start()
        finally:
            if self.only_lists:
                server.stop()
            self._listings.pop(server).done.set()

    async def _keep_embedding(self) -> None:
        while True:
            await anyio.sleep(_SETTLE_SECONDS)  # the first reply goes first, and catalogs tend to arrive together
            seen = self.hub.changes
            view = self.view(self.profile)
            if view.exposure.mode != "direct" and (embeddings := self.finder.embeddings):
                await anyio.to_thread.run_sync(partial(embeddings.prepare, view.tools, load=False))
            await self.hub.wait_for_change(seen)

    async def _keep_following(self) -> None:
        """So that clients hear of a change even while they ask nothing."""
        while True:
            await anyio.sleep(_FOLLOW_SECONDS)
            self.catch_up()


def _finder(config: Config, store: Store) -> Finder:
    search = config.settings.search
    return Finder(Embeddings(config.model, store) if search.semantic else None, search.semantic_weight)


async def _close(finder: Finder) -> None:
    if finder.embeddings:
        await anyio.to_thread.run_sync(finder.embeddings.close)


@asynccontextmanager
async def open_gateway(config: Config, store: Store) -> AsyncIterator[Gateway]:
    """On leaving, every server has been stopped. No server is started on entering."""
    async with background_tasks() as tasks:
        gateway = Gateway(config, store, tasks)
        try:
            yield gateway
        finally:
            with anyio.CancelScope(shield=True):
                await gateway.close()
