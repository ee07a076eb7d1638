"""Tasks that run beside a block of code and end with it, and a way for them to wait for one another."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVarTuple

import anyio
from anyio.abc import TaskGroup

logger = logging.getLogger(__name__)

Arguments = TypeVarTuple("Arguments")

_RETRY_SECONDS = 1


class Tasks:
    """Background work. A task that fails is logged, and takes nothing else down with it."""

    def __init__(self, group: TaskGroup) -> None:
        self._group = group

    def start(self, function: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments) -> None:
        self._group.start_soon(_succeeds, function, *arguments)

    def repeat(self, step: Callable[[], Awaitable[object]]) -> None:
        """Run `step` over and over, after a failure too. It has to wait for something each time."""

        async def loop() -> None:
            while True:
                if not await _succeeds(step):
                    await anyio.sleep(_RETRY_SECONDS)

        self._group.start_soon(loop)

    def cancel(self) -> None:
        self._group.cancel_scope.cancel()


class Signal:
    """Counts the times that something has happened, so that a task which was busy misses none."""

    def __init__(self) -> None:
        self.count = 0
        self._event = anyio.Event()

    def notify(self) -> None:
        self.count += 1
        self._event.set()
        self._event = anyio.Event()

    async def wait(self, since: int | None = None) -> None:
        """Until the count is past `since`, which by default is the present one."""
        if since in (None, self.count):
            await self._event.wait()


@asynccontextmanager
async def background_tasks() -> AsyncIterator[Tasks]:
    """An error of the block comes out as itself, not wrapped in an exception group."""
    failure: Exception | None = None
    async with anyio.create_task_group() as group:
        try:
            yield Tasks(group)
        except Exception as error:
            failure = error
        finally:
            group.cancel_scope.cancel()
    if failure:
        raise failure


async def _succeeds(function: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments) -> bool:
    try:
        await function(*arguments)
    except Exception:
        logger.exception("A background task failed. toolsift carries on; please report this.")
        return False
    return True
