"""What all the workspaces of one process share."""

import importlib
from contextlib import suppress
from types import ModuleType
from weakref import WeakValueDictionary

import anyio

from toolsift import memory, open_files
from toolsift.errors import StoreError
from toolsift.fairness import heavy_jobs
from toolsift.gateway.catalogs import Catalogs
from toolsift.gateway.health import Health
from toolsift.gateway.index import Indexes
from toolsift.gateway.log import Recorder
from toolsift.gateway.pool import Pool, UpstreamFactory
from toolsift.gateway.stored_results import StoredResults
from toolsift.gateway.sync import StoreSync
from toolsift.store.store import Store
from toolsift.tasks import Tasks
from toolsift.view.servers import ServerViews

_FLUSH_SECONDS = 1


class Gateway:
    """The process. It knows no config, folder or variables: those belong to a `Workspace`."""

    def __init__(self, store: Store, tasks: Tasks, upstream_for: UpstreamFactory) -> None:
        self.store = store
        self.tasks = tasks
        self.sync = StoreSync(store, tasks)
        self.catalogs = Catalogs(store)
        self.server_views: ServerViews = WeakValueDictionary()
        self.pool = Pool(upstream_for, tasks)
        self.indexes = Indexes(store, self.sync.changes)
        self.recorder = Recorder(store.log, tasks)
        self.health = Health(store.conditions, tasks)
        self.results = StoredResults(store.results, tasks)
        tasks.repeat(self._tidy_store)
        tasks.repeat(self._tidy_process)
        self._engines: dict[str, ModuleType] = {}

    async def engine(self, language: str) -> ModuleType:
        """A script engine, which is loaded on first use."""
        if language not in self._engines:
            name = f"toolsift.sandbox.{language}"
            self._engines[language] = await anyio.to_thread.run_sync(importlib.import_module, name)
        return self._engines[language]

    async def _tidy_store(self) -> None:
        await anyio.sleep(5)
        with suppress(StoreError):
            await anyio.to_thread.run_sync(self.store.tidy, abandon_on_cancel=True)
        await anyio.sleep(3_600)

    async def _tidy_process(self) -> None:
        await anyio.sleep(5)
        open_files.make_room()
        if not heavy_jobs.in_use:
            await anyio.to_thread.run_sync(memory.settle)

    async def close(self) -> None:
        with anyio.move_on_after(_FLUSH_SECONDS):
            await self.recorder.flush()
            await self.health.flush()
