"""A config as resolved for one folder and one set of variables, with its servers and its views."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio

from toolsift.config.load import Config
from toolsift.config.reload import ConfigWatcher
from toolsift.errors import UpstreamError
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.server_context import ServerContext
from toolsift.gateway.servers import Server
from toolsift.gateway.traffic import Traffic
from toolsift.tasks import Tasks, background_tasks
from toolsift.view.view import View, view_of

_WATCH_SECONDS = 1
_CATCH_UP_SECONDS = 2
_STOP_SECONDS = 3


class Workspace:
    """The servers and views of one window, or of all clients of `serve --http`. None reaches another workspace."""

    def __init__(self, gateway: Gateway, config: Config, tasks: Tasks, watch: bool, stop_after_listing: bool) -> None:
        self.gateway = gateway
        self.config = config
        self.tasks = tasks
        """These end with the workspace."""
        self.servers: dict[str, Server] = {}
        self.index = gateway.indexes.acquire(config)
        self.traffic = Traffic()
        self.scripts_by_owner: Counter[str] = Counter()
        """How many scripts each token has running."""
        self._context = ServerContext(
            config.id,
            gateway.store,
            gateway.catalogs,
            gateway.pool,
            gateway.health,
            tasks,
            gateway.sync.check_if_local,
            stop_after_listing,
        )
        self.changes = self._context.changes
        """Notified whenever what a client may see could have changed."""
        self.listeners = self._context.listeners
        self._watcher = ConfigWatcher(config) if watch else None
        self._reloaded: anyio.Event | None = None
        """It exists only while the config is being read, and is set when that ends."""
        self._views: dict[tuple[str | None, str | None], tuple[View, int]] = {}
        self._auto_modes: dict[str | None, str] = {}
        self._adopt_servers()
        gateway.sync.check()
        if watch:
            tasks.repeat(self._watch)

    @property
    def problem(self) -> str:
        """Why the config or the store on disk is not what is in force, if it is not."""
        return (self._watcher and self._watcher.problem) or self.gateway.sync.problem

    def view(self, profile: str | None = None, mode: str | None = None) -> View:
        """`mode` is in place of the config's."""
        view, made_at = self._views.get((profile, mode), (None, -1))
        if view is None or made_at != self.changes.count:
            reviews = {name: server.review for name, server in self.servers.items()}
            view = view_of(self.config, reviews, profile, self.gateway.server_views)
            chosen = mode or view.exposure.mode
            if chosen == "auto":  # It is decided once, or the list would change mid-chat.
                chosen = self._auto_modes[profile] = self._auto_modes.get(profile) or view.mode_that_fits()
            view = replace(view, exposure=replace(view.exposure, mode=chosen))
            self._views[profile, mode] = view, self.changes.count
        return view

    def server(self, name: str) -> Server:
        if name not in self.servers:
            raise UpstreamError(f"The server {name} has just been removed from the config.")
        return self.servers[name]

    async def reload(self) -> None:
        """Take in what has changed on disk. It is cheap enough to do before every request."""
        if self._reloaded:  # That reading may have begun before the latest edit, so it does not count.
            await self._reloaded.wait()
        if self._watcher and not self._reloaded and self._watcher.has_changed():
            self._reloaded = anyio.Event()
            self.tasks.start(self._read_config, self._watcher, self._reloaded)
        if self._reloaded:
            await self._reloaded.wait()
        self.gateway.sync.check_if_local()

    def use(self, config: Config) -> list[str]:
        """Take another config. Returns the running servers that it restarts."""
        before, self.config = self.config, config
        if replace(config, environment=before.environment) == before:
            return []
        running = [server for server in self.servers.values() if server.usable and server.upstream().running]
        index, self.index = self.index, self.gateway.indexes.acquire(config)
        self.gateway.tasks.start(self.gateway.indexes.release, index)
        self._adopt_servers()
        return [server.name for server in running if self.servers.get(server.name, server) is not server]

    def list_unknown(self, names: Iterable[str]) -> list[Server]:
        """Begin listing the servers that have no catalog. Returns those worth waiting for."""
        unknown = [server for server in map(self.server, names) if server.usable and not server.catalog]
        if unknown:
            self.gateway.sync.check_if_local()  # Another process may have listed them since.
        for server in unknown:
            if not server.catalog:
                server.list_soon()
        return [server for server in unknown if not server.catalog and not server.failure]

    async def wait_for_catalogs(self, names: Iterable[str], seconds: float, at_most: float = math.inf) -> None:
        """All waits for one server's first listing take `seconds` together, and this one `at_most`."""
        listings, now = [server.list_soon() for server in self.list_unknown(names)], anyio.current_time()
        for listing in listings:
            listing.deadline = listing.deadline or now + seconds
        for listing in listings:
            with anyio.CancelScope(deadline=min(listing.deadline or 0, now + at_most)):
                await listing.done.wait()

    async def catch_up(self, names: Iterable[str]) -> None:
        """A tool may have been announced a moment ago, and not be listed yet."""
        with anyio.move_on_after(_CATCH_UP_SECONDS):
            for upstream in [server.upstream() for server in map(self.server, names) if server.usable]:
                await upstream.catch_up()

    async def close(self) -> None:
        self.gateway.sync.replace_servers(set(self.servers.values()), set())
        ending = [upstream for server in self.servers.values() for upstream in server.release()]
        for upstream in ending:
            upstream.stop()
        await self.gateway.indexes.release(self.index)
        with anyio.move_on_after(_STOP_SECONDS):
            for upstream in ending:
                await upstream.wait_until_stopped()

    async def _read_config(self, watcher: ConfigWatcher, done: anyio.Event) -> None:
        """It reads in a thread that no other work needs, since a keyring may wait for the user."""
        try:
            own_thread = anyio.CapacityLimiter(1)
            if config := await anyio.to_thread.run_sync(
                watcher.newer_config, abandon_on_cancel=True, limiter=own_thread
            ):
                self.use(config)
        finally:
            self._reloaded = None
            done.set()

    def _adopt_servers(self) -> None:
        """Only a server whose launch has changed gets a new connection."""
        before, self.servers = self.servers, {}
        for name, entry in self.config.servers.items():
            if not entry.settings.disabled:
                kept = name in before and before[name].adopt(entry)
                self.servers[name] = before.pop(name) if kept else Server(entry, self._context)
        for name, server in before.items():
            server.release(self.servers.get(name))
        self.gateway.sync.replace_servers(set(before.values()), set(self.servers.values()))
        self._views = {
            key: made for key, made in self._views.items() if key[0] in (None, *self.config.settings.profiles)
        }
        self.changes.notify()

    async def _watch(self) -> None:
        """So that clients hear of a change even while they ask nothing."""
        await anyio.sleep(_WATCH_SECONDS)
        await self.reload()


@asynccontextmanager
async def open_workspace(
    gateway: Gateway, config: Config, *, watch: bool = False, stop_after_listing: bool = False
) -> AsyncIterator[Workspace]:
    """No server is started on entering, and all have stopped on leaving. With `watch`, it follows its config's file."""
    async with background_tasks() as tasks:
        workspace = Workspace(gateway, config, tasks, watch, stop_after_listing)
        try:
            yield workspace
        finally:
            tasks.cancel()
            with anyio.CancelScope(shield=True):
                await workspace.close()
