"""Keep a large result out of the model's context, and let it read the parts that it wants."""

import json
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import anyio

from toolsift import limits
from toolsift.catalog.results import text_block
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, StoreError
from toolsift.results import document, preview, selecting
from toolsift.store.results import Results
from toolsift.tasks import Tasks
from toolsift.text import compact_json, quoted

logger = logging.getLogger(__name__)

T = TypeVar("T")

_DEFAULT_PAGE_TOKENS = 8_000
_OPEN_SECONDS = 60


class StoredResults:
    """Results that were over their budget. Each belongs to the config, profile and token that it was stored for."""

    def __init__(self, results: Results, tasks: Tasks) -> None:
        self._results = results
        self._tasks = tasks
        self._open: dict[tuple[str, str], str] = {}
        """The text that is being paged through, by id and path, so that it is not loaded again for every page."""
        self._selections = anyio.CapacityLimiter(2)
        tasks.repeat(self._drop_expired)

    async def fit(self, result: Json, owner: str, budget: int) -> Json:
        """The result itself if it is within the budget, or if the budget is 0."""
        if not budget or not document.exceeds(result, budget):
            return result
        return await anyio.to_thread.run_sync(self._store, result, owner, budget)

    async def load(self, result_id: str, owner: str | None) -> Json:
        """With no owner, anyone's."""
        await self._check(result_id, owner)
        if (body := await _look_up(self._results.body, result_id)) is None:
            raise _gone(result_id)
        return dict(await anyio.to_thread.run_sync(json.loads, body))

    async def read(self, result_id: str, owner: str, budget: int, path: str, grep: str, offset: int) -> Json:
        from toolsift.results import reading

        if max(len(path), len(grep)) > limits.QUERY_CHARS:
            raise RequestError(f'"path" and "grep" may have {limits.QUERY_CHARS:,} characters each. Shorten it.')
        if (text := self._open.get((result_id, path))) is not None:
            await self._check(result_id, owner)
        else:
            result = await self.load(result_id, owner)
            text = await (self._select(result, path) if path else anyio.to_thread.run_sync(document.whole_text, result))
            self._open = {(result_id, path): text}
            self._tasks.start(self._close_later, (result_id, path))
        if path and not text:
            return {"content": [text_block(f"[toolsift] Nothing matches {quoted(path, 200)}.")]}
        room = max(int((budget or _DEFAULT_PAGE_TOKENS) * 0.8) - 40, 50)
        if grep:
            content, note = await anyio.to_thread.run_sync(reading.grep, text, grep, offset, room)
        else:
            content, note = reading.page(text, offset, room)
        return {"content": [text_block(part) for part in (content, f"[toolsift] {note}") if part]}

    async def _drop_expired(self) -> None:
        await anyio.sleep(5)
        with suppress(StoreError):
            await anyio.to_thread.run_sync(self._results.drop_expired, abandon_on_cancel=True)
        await anyio.sleep(3_600)

    def _store(self, result: Json, owner: str, budget: int) -> Json:
        try:
            result_id = self._results.put(owner, compact_json(result).encode(errors="replace"))
        except StoreError as error:
            logger.warning("A large result was not stored. %s", error)
            return preview.beginning(result, budget)
        return preview.preview(result, result_id, budget)

    async def _check(self, result_id: str, owner: str | None) -> None:
        """Someone else's result looks just like one that does not exist."""
        plausible = result_id.isascii() and len(result_id) < 100
        found = await _look_up(self._results.owner, result_id) if plausible else None
        if found is None or owner not in (None, found):
            raise _gone(result_id)

    async def _select(self, result: Json, path: str) -> str:
        value = await anyio.to_thread.run_sync(document.json_of, result)
        if isinstance(value, str):
            raise RequestError('This result is text, not JSON. Use "grep" or "offset" instead of "path".')
        path = path if path.startswith("$") else f"${path}" if path[0] in ".[" else f"$.{path}"
        command = [
            sys.executable,
            "-P",
            selecting.__file__,
            json.dumps(path),
            str(limits.READ_SECONDS),
            str(limits.MESSAGE_BYTES),
        ]
        data = await anyio.to_thread.run_sync(lambda: json.dumps(value).encode())
        async with self._selections:
            with anyio.move_on_after(limits.READ_SECONDS):
                done = await anyio.run_process(command, input=data, check=False)
                if done.returncode == 0:
                    return done.stdout.decode()
                if done.returncode == selecting.REFUSED:
                    raise RequestError(done.stderr.decode(errors="replace")[:1_000])
        raise RequestError(
            f"That path took over {limits.READ_SECONDS} s or too much memory, which is the limit. Simplify it."
        )

    async def _close_later(self, key: tuple[str, str]) -> None:
        await anyio.sleep(_OPEN_SECONDS)
        self._open.pop(key, None)


async def _look_up(read: Callable[[str], T], result_id: str) -> T:
    try:
        return await anyio.to_thread.run_sync(read, result_id)
    except StoreError as error:  # where the store is, is not for a client to know
        logger.warning("%s", error)
        raise StoreError("Stored results cannot be read just now. Try again.") from None


def _gone(result_id: str) -> RequestError:
    hours = limits.STORED_RESULT_HOURS
    return RequestError(
        f"There is no stored result {quoted(result_id, 40)}. Results last at most {hours} hours; call again."
    )
