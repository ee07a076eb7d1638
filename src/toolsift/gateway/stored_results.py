"""Keep a large result out of the model's context, and let it read the parts that it wants."""

import json
import logging
import sys
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio

from toolsift import large_json, limits, memory, open_files
from toolsift.catalog.results import NOTE_PREFIX, text_block
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, StoreError
from toolsift.fairness import Turns, by_size, current_client, in_thread
from toolsift.results import document, preview, querying, reading
from toolsift.results.reading import Part
from toolsift.store.results import Results
from toolsift.tasks import Tasks
from toolsift.text import compact_json, quoted
from toolsift.wording import Wording

logger = logging.getLogger(__name__)

T = TypeVar("T")

_DEFAULT_PAGE_TOKENS = 8_000
_OPEN_SECONDS = 20
_QUERY_BYTES = 256 * 2**20


class StoredResults:
    """Results that were over their budget. Each belongs to the config, profile and token that it was stored for."""

    def __init__(self, results: Results, tasks: Tasks) -> None:
        self._results = results
        self._tasks = tasks
        self._open: dict[Hashable, tuple[tuple[str, str], str]] = {}
        """The id, path and text that each client is paging through, so that it is not loaded for every page."""
        self._opening: WeakValueDictionary[tuple[str, str], anyio.Lock] = WeakValueDictionary()
        self._loads = Turns(each=1, total=4)
        self._queries = Turns(each=2, total=6)

    async def fit(self, result: Json, owner: str, budget: int, wording: Wording, *, scripts: bool = True) -> Json:
        """The result itself if it is within the budget, or if the budget is 0."""
        if not budget or not await by_size(result, document.exceeds, result, budget):
            return result
        if result_id := await self.keep(result, owner):
            return await in_thread(
                partial(preview.preview, result, result_id, budget, scripts=scripts, wording=wording)
            )
        return await in_thread(preview.beginning, result, budget)

    async def load(self, result_id: str, owner: str | None) -> Json:
        """With no owner, anyone's."""
        await self._check(result_id, owner)
        if (body := await _look_up(self._results.body, result_id)) is None:
            raise _gone(result_id)
        memory.expect(len(body))
        return dict(await in_thread(partial(json.loads, body, object_hook=large_json.yielding)))

    async def read(self, result_id: str, owner: str | None, budget: int, part: Part) -> Json:
        text = await self._text(result_id, owner, part.path)
        if part.path and not text:
            return {"content": [text_block(f"{NOTE_PREFIX}Nothing matches {quoted(part.path, 200)}.")]}
        room = max(int((budget or _DEFAULT_PAGE_TOKENS) * 0.8) - 60, 50)
        content, note = await self._grep(text, part, room) if part.grep else reading.page(text, part, room)
        return {"content": [text_block(each) for each in (content, f"{NOTE_PREFIX}{note}") if each]}

    async def keep(self, result: Json, owner: str) -> str | None:
        """Its id, or None if it could not be stored."""
        try:
            return await in_thread(lambda: self._results.put(owner, large_json.dumps(result, _as_bytes)))
        except StoreError as error:
            logger.warning("A large result was not stored. %s", error)
            return None

    async def _check(self, result_id: str, owner: str | None) -> None:
        """Someone else's result looks just like one that does not exist."""
        plausible = result_id.isascii() and len(result_id) < 100
        found = await _look_up(self._results.owner, result_id) if plausible else None
        if found is None or owner not in (None, found):
            raise _gone(result_id)

    async def _text(self, result_id: str, owner: str | None, path: str) -> str:
        """Parallel reads of one result wait for the first, and share its copy."""
        await self._check(result_id, owner)
        async with self._opening.setdefault(key := (result_id, path), anyio.Lock()):
            if (text := dict(self._open.values()).get(key)) is None:
                async with self._loads.taken():
                    result = await self.load(result_id, owner)
                    text = await (self._select(result, path) if path else in_thread(document.whole_text, result))
                self._open[client := current_client.get()] = key, text
                self._tasks.start(self._close_later, client, key)
        return text

    async def _select(self, result: Json, path: str) -> str:
        if not (readings := await in_thread(document.readings_of, result)):
            raise RequestError('This result is text, not JSON. Use "grep" or "offset" instead of "path".')
        path = path if path.startswith("$") else f"${path}" if path[0] in ".[" else f"$.{path}"
        query = ["path", path, limits.MESSAGE_BYTES]
        return await self._query(query, lambda: b"\n".join(large_json.dumps(one, _as_bytes) for one in readings), 40)

    async def _grep(self, text: str, part: Part, room: int) -> tuple[str, str]:
        pattern = await in_thread(reading.pattern_for, part.grep)
        start, most = part.start_in(text), limits.COUNTED_MATCHES + 1
        if pattern.is_plain:
            spans, total = await in_thread(querying.matches, pattern.source, text, start, most)
        else:
            query = ["pattern", pattern.source, start, most]
            spans, total = json.loads(await self._query(query, lambda: text.encode(errors="surrogatepass"), 8))
        return await in_thread(reading.shown_matches, text, part, pattern, spans, total, room)

    async def _query(self, query: list[object], make_input: Callable[[], bytes], growth: int) -> str:
        """`growth` is how many times larger than its input the process may get."""
        async with self._queries.taken():
            data = await in_thread(make_input)
            job = json.dumps([limits.READ_SECONDS, _QUERY_BYTES + growth * len(data), *query])
            with anyio.move_on_after(limits.READ_SECONDS):
                command = [sys.executable, "-P", querying.__file__, job]
                try:
                    done = await anyio.run_process(command, input=data, check=False)
                except OSError as error:
                    reason = open_files.shortage(error) or error.strerror
                    raise StoreError(f'That {query[0]} could not be run: {reason}. Use "offset".') from None
                complaint = done.stderr.decode(errors="replace")
                if done.returncode == 0:
                    return done.stdout.decode()
                if done.returncode == querying.REFUSED:
                    raise RequestError(complaint[:1_000])
                if done.returncode > 0:
                    logger.warning("A query of a stored result failed. %s", complaint[-2_000:])
                    raise StoreError(f'That {query[0]} could not be run, through no fault of yours. Use "offset".')
        raise RequestError(
            f"That {query[0]} took over {limits.READ_SECONDS} s or too much memory, which is the limit. Simplify it."
        )

    async def _close_later(self, client: Hashable, key: tuple[str, str]) -> None:
        await anyio.sleep(_OPEN_SECONDS)
        if client in self._open and self._open[client][0] == key:
            del self._open[client]


async def _look_up(read: Callable[[str], T], result_id: str) -> T:
    try:
        return await in_thread(read, result_id)
    except StoreError as error:  # where the store is, is not for a client to know
        logger.warning("%s", error)
        raise StoreError("Stored results cannot be read just now. Try again.") from None


def _as_bytes(value: object) -> bytes:
    return compact_json(value).encode(errors="replace")


def _gone(result_id: str) -> RequestError:
    hours = limits.STORED_RESULT_HOURS
    return RequestError(
        f"There is no stored result {quoted(result_id, 40)}. Results last at most {hours} hours; call again."
    )
