"""One process serves many clients, so each gets only its share of the threads and of whatever else is scarce."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

import anyio

from toolsift.large_json import is_large

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

current_client: ContextVar[Hashable] = ContextVar("client", default=None)
"""Stands for the window, shell session or token that this task works for. The tasks that it starts inherit it."""


class Turns:
    """Room for `each` jobs of a client, and `total` in all. A client's further jobs wait in a queue of its own."""

    def __init__(self, each: int, total: int | None = None) -> None:
        self._each = each
        self._own: WeakValueDictionary[Hashable, anyio.Semaphore] = WeakValueDictionary()
        self._all = anyio.Semaphore(total) if total else nullcontext()

    @property
    def in_use(self) -> bool:
        return bool(self._own)

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        key = asyncio.get_running_loop(), current_client.get()  # A program that embeds toolsift may run several loops.
        async with self._own.setdefault(key, anyio.Semaphore(self._each, fast_acquire=True)), self._all:
            yield

    async def in_thread(
        self, function: Callable[[*Arguments], T], *arguments: *Arguments, abandon_on_cancel: bool = False
    ) -> T:
        """The thread is not one of anyio's usual forty, which are left to the store and the log."""
        async with self.taken():
            return await anyio.to_thread.run_sync(
                function, *arguments, abandon_on_cancel=abandon_on_cancel, limiter=anyio.CapacityLimiter(1)
            )


heavy_jobs = Turns(each=2)
in_thread = heavy_jobs.in_thread
"""For work whose cost a client decides. More threads would be no faster, and would take the interpreter more often."""


async def by_size(value: object, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run what takes time in proportion to `value`: in a thread if that is large, and else at once."""
    return await in_thread(function, *arguments) if is_large(value) else function(*arguments)
