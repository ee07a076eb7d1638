"""The progress and log lines that a server has sent, and that their clients have not read yet."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable

import anyio

from toolsift import limits
from toolsift.tasks import Signal

logger = logging.getLogger(__name__)

_TASK_BYTES = 5_000
"""Each notice waits in a task of the SDK's, which takes more memory than most notices do."""
_PAUSE_BYTES = 2**18


class NoticeBacklog:
    """A slow client slows its server, as it would if connected directly. That must not cost another client anything.

    So the server is read on while others wait for it, or once the client has stopped reading altogether. What that
    client has no room for is then dropped. Results never are.
    """

    def __init__(self, server: str, has_one_client: Callable[[], bool]) -> None:
        self._server = server
        self._has_one_client = has_one_client
        self._unread: Counter[object] = Counter()
        self._changes = Signal()
        self._stalled_at = -1
        self._warned = False

    async def room(self) -> None:
        """Returns when the server's next message may be read."""
        while (
            self._unread.total() > _PAUSE_BYTES and self._changes.count != self._stalled_at and self._has_one_client()
        ):
            seen = self._changes.count
            with anyio.move_on_after(limits.UNREAD_NOTICE_SECONDS) as waited:
                await self._changes.wait(seen)
            if waited.cancelled_caught:
                self._stalled_at = seen

    def callers_changed(self) -> None:
        self._changes.notify()

    async def deliver(self, reader: object, size: int, send: Callable[[], Awaitable[None]]) -> None:
        if self._unread[reader] > limits.UNREAD_NOTICE_BYTES:
            if not self._warned:
                logger.warning("Dropping progress and log lines of %s that a client is not reading.", self._server)
            self._warned = True
            return
        self._unread[reader] += (size := size + _TASK_BYTES)
        try:
            await send()
        finally:
            self._unread -= Counter({reader: size})
            self._changes.notify()
