"""Hand out upstreams, so that those who would launch the very same thing in one scope share it."""

from collections.abc import Callable, Hashable

import anyio

from toolsift.config.load import ServerEntry
from toolsift.fairness import Turns
from toolsift.tasks import Tasks
from toolsift.upstream.interface import Observer, Upstream

_PARALLEL_STARTS = 16
_START_SLOT_SECONDS = 2

UpstreamFactory = Callable[[ServerEntry, Tasks], Upstream]


def launch_of(entry: ServerEntry) -> Hashable:
    """All that a new process or connection is needed for. None if the entry has a problem, and cannot be launched."""
    source = entry.address.launch if entry.address else entry.workflows or entry.upstream
    return source and (entry.name, source, entry.settings.protocol, entry.settings.sampling)


class Pool:
    """Every upstream of the process. One lasts until its last observer releases it, and starts only when needed."""

    def __init__(self, upstream_for: UpstreamFactory, tasks: Tasks) -> None:
        self._upstream_for = upstream_for
        self._tasks = tasks
        self._by_key: dict[Hashable, Upstream] = {}
        self._keys: dict[Upstream, Hashable] = {}
        self._start_slots = Turns(each=_PARALLEL_STARTS, total=_PARALLEL_STARTS)

    def acquire(self, entry: ServerEntry, scope: Hashable, observer: Observer) -> Upstream:
        """`scope` says who may share it, since a server may hold state such as a browser's page."""
        if (key := (scope, launch_of(entry))) not in self._by_key:
            self._by_key[key] = self._upstream_for(entry, self._tasks)
            self._keys[self._by_key[key]] = key
        self._by_key[key].observers.append(observer)
        return self._by_key[key]

    def release(self, upstream: Upstream, observer: Observer, successor: Upstream | None = None) -> bool:
        """True if nobody else had it, so that it stops once the calls in flight are answered."""
        if len(upstream.observers) > 1:
            upstream.observers.remove(observer)
            return False
        del self._by_key[self._keys.pop(upstream)]
        upstream.retire(successor)
        return True

    async def refresh(self, upstream: Upstream) -> None:
        """Hundreds of starts at once would overload the machine, but a slow one must not hold up the rest."""
        may_start, done = anyio.Event(), anyio.Event()
        try:
            if not upstream.running:
                self._tasks.start(self._hold_slot, may_start, done)
                await may_start.wait()
            await upstream.refresh()
        finally:
            done.set()

    async def _hold_slot(self, may_start: anyio.Event, done: anyio.Event) -> None:
        async with self._start_slots.taken():
            may_start.set()
            with anyio.move_on_after(_START_SLOT_SECONDS):
                await done.wait()
