"""Record searches and calls without ever making one wait, or fail, for the log's sake."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import anyio

from toolsift import limits
from toolsift.config.load import Config
from toolsift.errors import RequestError, StoreError
from toolsift.masking import masked, masked_json
from toolsift.store.log import Entry, Log
from toolsift.text import clip, compact_json
from toolsift.upstream.caller import Caller

logger = logging.getLogger(__name__)

_GATHER_SECONDS = 0.1
_RETRY_SECONDS = 2
_MOST_UNWRITTEN = 10_000


@dataclass
class Record:
    """Filled in as a request goes on."""

    tool: str = ""
    server: str = ""
    query: str = ""
    outcome: str = "ok"
    """Empty for a round of a call that will be repeated, which is recorded when it ends."""
    size: int = 0
    arguments: object = None


class Recorder:
    def __init__(self, log: Log, config: Config) -> None:
        self.config = config
        self.observers: list[Callable[[Entry], None]] = []
        """Told of each entry, even if the log is off."""
        self._log = log
        self._unwritten: deque[Entry] = deque(maxlen=_MOST_UNWRITTEN)
        self._arrived = anyio.Event()
        self._failing = False

    @contextmanager
    def recording(self, caller: Caller, kind: str, record: Record) -> Iterator[Record]:
        started, clock = time.time(), time.perf_counter()
        try:
            yield record
        except BaseException as error:
            cancelled = isinstance(error, anyio.get_cancelled_exc_class())
            record.outcome = "cancelled" if cancelled else "refused" if isinstance(error, RequestError) else "failed"
            raise
        finally:
            if record.outcome and (self.config.settings.log.days or self.observers):
                self._add(caller, kind, record, started, (time.perf_counter() - clock) * 1_000)

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            await anyio.sleep(_RETRY_SECONDS if self._failing else _GATHER_SECONDS)
            self._arrived = anyio.Event()
            await self.flush()

    async def flush(self) -> None:
        entries, days = list(self._unwritten), self.config.settings.log.days
        if not entries:
            return
        self._unwritten.clear()
        try:
            await anyio.to_thread.run_sync(self._log.append, entries, self.config.id, days, abandon_on_cancel=True)
            self._failing = False
        except StoreError as error:
            if not self._failing:
                logger.warning("The log cannot be written just now. %s", error)
            self._failing, self._unwritten = True, deque([*entries, *self._unwritten], _MOST_UNWRITTEN)
            self._arrived.set()

    def _add(self, caller: Caller, kind: str, record: Record, started: float, milliseconds: float) -> None:
        arguments = None
        if record.arguments is not None and self.config.settings.log.arguments:
            arguments = clip(compact_json(masked_json(record.arguments)), limits.LOGGED_ARGUMENT_CHARS)
        client, tool, query = (_storable(text) for text in (caller.name, record.tool, record.query))
        who, what = (self.config.id, caller.owner, client), (kind, record.server, tool, query)
        entry = Entry(started, *who, *what, record.outcome, round(milliseconds, 1), record.size, arguments)
        for observe in self.observers:
            observe(entry)
        if self.config.settings.log.days:
            self._unwritten.append(entry)
            self._arrived.set()


def _storable(text: str) -> str:
    return clip(masked(text), 300).encode(errors="replace").decode()
