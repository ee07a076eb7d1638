"""Turn a signal into an orderly end, in which the servers are stopped first."""

import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from toolsift.tasks import background_tasks

T = TypeVar("T")


class Signalled(SystemExit):
    """A signal ended the work, and the servers have been stopped."""


async def until_signalled(work: Callable[[], Awaitable[T]], terminated: anyio.Event | None = None) -> T:
    """With `terminated`, a first SIGTERM only sets that, so that the work can wind down by itself."""
    if sys.platform == "win32":  # Ctrl-C cancels the task there, and a job object ends the servers.
        return await work()

    ending = Signalled(1)
    ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN  # It is ignored under nohup.
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *([] if ignored else [signal.SIGHUP])) as signals:

        async def cancel_on_signal() -> None:
            nonlocal ending
            number = await anext(signals)
            if number == signal.SIGTERM and terminated:
                terminated.set()
                number = await anext(signals)
            ending = Signalled(128 + number)
            tasks.cancel()

        async with background_tasks() as tasks:
            tasks.start(cancel_on_signal)
            return await work()
    raise ending
