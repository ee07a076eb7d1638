"""Turn a signal into an orderly end, in which the servers are stopped first."""

import signal
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import anyio

from toolsift.tasks import background_tasks

T = TypeVar("T")


class Signalled(SystemExit):
    pass


async def until_signalled(
    work: Callable[[], Awaitable[T]], drain: Callable[[], Callable[[], Awaitable[None]] | None] = lambda: None
) -> T:
    """On SIGTERM, what `drain` gives runs first, unless a second signal comes."""
    if sys.platform == "win32":  # Ctrl-C cancels the task there, and a job object ends the servers
        return await work()

    ending = Signalled(1)
    ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN  # as under nohup
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *([] if ignored else [signal.SIGHUP])) as signals:

        async def cancel_on_signal() -> None:
            nonlocal ending
            ending = Signalled(128 + (number := await anext(signals)))
            if number == signal.SIGTERM and (finish := drain()):
                tasks.start_soon(cancel_after, partial(anext, signals))
                await finish()
            tasks.cancel_scope.cancel()

        async def cancel_after(wait: Callable[[], Awaitable[object]]) -> None:
            await wait()
            tasks.cancel_scope.cancel()

        async with background_tasks() as tasks:
            tasks.start_soon(cancel_on_signal)
            return await work()
    raise ending
