"""The running gateway: its servers, and the background work that keeps their catalogs fresh."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import anyio
from anyio.abc import TaskGroup

from toolsift.config.load import Config
from toolsift.errors import UpstreamError
from toolsift.gateway.embeddings import Embeddings
from toolsift.gateway.finder import Finder
from toolsift.gateway.servers import Server
from toolsift.gateway.view import View, view_of
from toolsift.store.store import Store

_PATIENCE_SECONDS = 5
"""How long replies wait, in all, for one server's first listing."""
_PARALLEL_STARTS = 16
_START_SLOT_SECONDS = 2
_SETTLE_SECONDS = 0.5


@dataclass
class _Listing:
    done: anyio.Event = field(default_factory=anyio.Event)
    patience_ends: float | None = None


class Gateway:
    def __init__(self, config: Config, store: Store, tasks: TaskGroup) -> None:
        self.config = config
        self.store = store
        self.tasks = tasks
        search = config.settings.search
        self.finder = Finder(Embeddings(config.model, store) if search.semantic else None, search.semantic_weight)
        self.patience: float = _PATIENCE_SECONDS
        self._view = View({})
        self._view_is_current = False
        self._changed = anyio.Event()
        self._listings: dict[Server, _Listing] = {}
        self._start_slots = anyio.Semaphore(_PARALLEL_STARTS)
        self._stale_tried: dict[Server, float] = {}
        self.servers = {
            name: Server(entry, store, tasks, self._on_change)
            for name, entry in config.servers.items()
            if not entry.settings.disabled
        }

    def view(self) -> View:
        if not self._view_is_current:
            catalogs = {name: server.catalog for name, server in self.servers.items()}
            self._view, self._view_is_current = view_of(self.config, catalogs, self._view), True
        return self._view

    def is_starting(self, name: str) -> bool:
        return self.servers[name] in self._listings

    def start_background_work(self) -> None:
        """For a gateway that will run for a while."""
        self.list_unknown(self.servers)
        if self.finder.embeddings:
            self.tasks.start_soon(self._keep_embedding, self.finder.embeddings)

    def list_unknown(self, names: Iterable[str]) -> list[Server]:
        """Begin listing the servers that have no catalog. Returns those worth waiting for."""
        unknown = [server for server in map(self.servers.__getitem__, names) if server.usable and not server.catalog]
        for server in unknown:
            server.load_cached()  # another process may have listed it since
            if not server.catalog:
                self._list_soon(server)
        return [server for server in unknown if not server.catalog and not server.failure]

    async def wait_for_catalogs(self, names: Iterable[str]) -> None:
        """Wait briefly for first listings. A server that hangs uses up its patience once, not on every search."""
        listings = [self._listings[server] for server in self.list_unknown(names)]
        for listing in listings:
            listing.patience_ends = listing.patience_ends or anyio.current_time() + self.patience
        for listing in listings:
            with anyio.CancelScope(deadline=listing.patience_ends or 0):
                await listing.done.wait()

    async def refresh(self, server: Server) -> None:
        """List a server again, and wait for the outcome, which is left on `server`."""
        await self._list_soon(server).done.wait()

    def refresh_stale_soon(self) -> None:
        for server in self.servers.values():
            if server.catalog and server.stale and self._stale_tried.get(server) != server.listed_at:
                self._stale_tried[server] = server.listed_at
                self._list_soon(server)

    async def close(self) -> None:
        for server in self.servers.values():
            server.stop()
        if self.finder.embeddings:
            await anyio.to_thread.run_sync(self.finder.embeddings.close)

    def _on_change(self) -> None:
        self._view_is_current = False
        self._changed.set()

    def _list_soon(self, server: Server) -> _Listing:
        if server not in self._listings:
            self._listings[server] = _Listing()
            self.tasks.start_soon(self._list, server)
        return self._listings[server]

    async def _list(self, server: Server) -> None:
        try:
            with suppress(UpstreamError):  # the server keeps its own failure
                if not server.upstream.running:
                    # Hundreds of starts at once would swamp the machine, but a slow one must not hold up the rest.
                    async with self._start_slots:
                        with anyio.move_on_after(_START_SLOT_SECONDS):
                            await server.upstream.start()
                            return
                with anyio.move_on_after(server.entry.settings.start_timeout):
                    await server.upstream.relist()
        finally:
            self._listings.pop(server).done.set()

    async def _keep_embedding(self, embeddings: Embeddings) -> None:
        while True:
            await anyio.sleep(_SETTLE_SECONDS)  # the first reply goes first, and catalogs tend to arrive together
            self._changed = changed = anyio.Event()
            await anyio.to_thread.run_sync(partial(embeddings.prepare, self.view().tools, load=False))
            await changed.wait()


@asynccontextmanager
async def open_gateway(config: Config, store: Store) -> AsyncIterator[Gateway]:
    """On leaving, every server has been stopped. No server is started on entering."""
    failure: Exception | None = None
    async with anyio.create_task_group() as tasks:
        gateway = Gateway(config, store, tasks)
        try:
            yield gateway
        except Exception as error:  # raised again below, where no task group wraps it
            failure = error
        finally:
            with anyio.CancelScope(shield=True):
                await gateway.close()
            tasks.cancel_scope.cancel()
    if failure:
        raise failure
