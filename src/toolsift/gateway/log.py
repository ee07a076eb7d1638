"""Record searches and calls without ever making one wait, or fail, for the log's sake."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import anyio

from toolsift import large_json, limits
from toolsift.catalog.results import apart_from_notes, text_of
from toolsift.catalog.tool import Json
from toolsift.config.load import Config
from toolsift.errors import RequestError, StoreError, ToolsiftError
from toolsift.masking import masked, masked_json
from toolsift.store.log import Entry, Log
from toolsift.tasks import Tasks
from toolsift.text import clip, compact_json, one_line, storable
from toolsift.wording import FOR_MODEL, NextStep

logger = logging.getLogger(__name__)

_GATHER_SECONDS = 0.1
_RETRY_SECONDS = 2
_MOST_UNWRITTEN = 10_000
_LOGGED_HITS = 10
_MASKED_CHARS = 100_000
"""So much of an error's text is read. It is far more than is kept, so that a secret is whole when it is masked."""


class Author(NamedTuple):
    """Whose request an entry is about."""

    config: Config
    owner: str
    name: str


@dataclass
class Record:
    """Filled in as a request goes on."""

    kind: str
    tool: str = ""
    server: str = ""
    query: str = ""
    outcome: str = "ok"
    """Empty for a round of a call that will be repeated, which is recorded when it ends."""
    size: int = 0
    arguments: object = None
    hits: Sequence[str] = ()
    reason: str = ""
    """Why it went wrong, in words that quote neither its arguments nor the server."""
    full_reason: str = ""
    """The same with what they leave out, for a log that keeps arguments."""
    step: NextStep | None = None

    def erred(self, result: Json, reason: str) -> None:
        own_words = text_of(apart_from_notes(result)[0])[:_MASKED_CHARS]
        self.outcome, self.reason, self.full_reason = "error", reason, f"{reason} {own_words}"

    def failed_with(self, error: BaseException) -> None:
        self.outcome = "refused" if isinstance(error, RequestError) else "failed"
        if isinstance(error, anyio.get_cancelled_exc_class()):
            self.outcome = "cancelled"
        elif not isinstance(error, ToolsiftError):
            self.reason = f"An unexpected {type(error).__name__} in toolsift."
        else:
            # The further lines hold a signature or suggestions, and the other steps are for the caller too.
            message = error.message.partition("\n")[0]
            message += error.step.worded(FOR_MODEL) if error.step and error.step.action == "confirm" else ""
            message = message.removesuffix(" Did you mean:")
            self.step = error.step if error.step and error.step.action in ("login", "run") else None
            self.reason, self.full_reason = error.summary or message, message + error.details


class Recorder:
    """Gathers the entries of all workspaces, and writes them in batches."""

    def __init__(self, log: Log, tasks: Tasks) -> None:
        self.observers: list[Callable[[Entry], None]] = []
        """Told of each entry, even if the log is off."""
        self._log = log
        self._unwritten: deque[tuple[Entry, float]] = deque(maxlen=_MOST_UNWRITTEN)
        """Each entry comes with the days for which its config keeps entries."""
        self._arrived = anyio.Event()
        self._writing = anyio.Lock()
        self._failing = False
        tasks.repeat(self._write_next_batch)

    @contextmanager
    def recording(self, author: Author, record: Record) -> Iterator[Record]:
        started, clock = time.time(), time.perf_counter()
        try:
            yield record
        except BaseException as error:
            record.failed_with(error)
            raise
        finally:
            if record.outcome and (author.config.settings.log.days or self.observers):
                self._add(author, record, started, (time.perf_counter() - clock) * 1_000)

    async def flush(self) -> None:
        async with self._writing:
            batch = list(self._unwritten)
            self._unwritten.clear()
            try:
                for config, days in {entry.config: days for entry, days in batch}.items():
                    entries = [entry for entry, _ in batch if entry.config == config]
                    await anyio.to_thread.run_sync(self._log.append, entries, config, days, abandon_on_cancel=True)
                    batch = [pair for pair in batch if pair[0].config != config]
                self._failing = False
            except StoreError as error:
                if not self._failing:
                    logger.warning("The log cannot be written just now. %s", error)
                self._failing, self._unwritten = True, deque([*batch, *self._unwritten], _MOST_UNWRITTEN)
                self._arrived.set()

    async def _write_next_batch(self) -> None:
        await self._arrived.wait()
        await anyio.sleep(_RETRY_SECONDS if self._failing else _GATHER_SECONDS)
        self._arrived = anyio.Event()
        await self.flush()

    def _add(self, author: Author, record: Record, started: float, milliseconds: float) -> None:
        settings, arguments = author.config.settings.log, None
        if record.arguments is not None and settings.arguments:
            # A string is cut only once it is masked, or half of a secret could be left.
            shown = masked_json(large_json.beginning(record.arguments, most := limits.LOGGED_ARGUMENT_CHARS))
            arguments = clip(compact_json(large_json.beginning(shown, most, chars=most)), most)
        client, tool, query = (_storable(text) for text in (author.name, record.tool, record.query))
        who, what = (author.config.id, author.owner, client), (record.kind, record.server, tool, query)
        reason = (settings.arguments and record.full_reason) or record.reason
        why = _short(reason) if reason else "", record.step.packed if record.step else ""
        hits = "\n".join(map(_storable, record.hits[:_LOGGED_HITS]))
        entry = Entry(started, *who, *what, record.outcome, round(milliseconds, 1), record.size, *why, hits, arguments)
        for observe in self.observers:
            observe(entry)
        if settings.days:
            self._unwritten.append((entry, settings.days))
            self._arrived.set()


def _storable(text: str) -> str:
    return storable(clip(masked(text), 300))


def _short(reason: str) -> str:
    """It is masked before it is cut, or half of a secret could be left."""
    return storable(one_line(masked(reason)[: 4 * limits.LOGGED_REASON_CHARS], limits.LOGGED_REASON_CHARS))
