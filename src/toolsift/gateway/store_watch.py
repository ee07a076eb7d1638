"""Keep up with what other processes write to the store, without making a request wait on a network."""

import time
from collections.abc import Callable
from typing import NamedTuple

import anyio

from toolsift import limits
from toolsift.errors import StoreError
from toolsift.store.access_tokens import Token
from toolsift.store.store import Store

_POLL_SECONDS = 0.5


class _News(NamedTuple):
    revision: int
    tokens: list[Token]
    put_in_force: Callable[[], bool]


class StoreWatch:
    def __init__(self, store: Store, read_news: Callable[[], Callable[[], bool]]) -> None:
        """`read_news` may run in a thread. What it returns runs on the event loop, and says whether all is in force."""
        self.tokens: dict[str, Token] = {}
        """By digest, as of the last look. Revoked ones too."""
        self.problem = ""
        """Why the last look failed, if it did."""
        self._store = store
        self._read_news = read_news
        self._revision: int | None = None
        self._asked_at = self._heard_at = -float(limits.STORE_GRACE_SECONDS)
        self._looking = anyio.Lock()

    @property
    def is_too_old(self) -> bool:
        """A token may have been revoked since."""
        return bool(self.problem) and time.monotonic() - self._heard_at > limits.STORE_GRACE_SECONDS

    def forget(self) -> None:
        """Have the next look read everything."""
        self._revision = None

    def look_now(self) -> None:
        self._take(self._read())

    def look_if_local(self) -> None:
        if not self._store.is_remote:
            self.look_now()

    async def look_if_remote(self) -> None:
        """For what was not found, and may be a moment old. While the store is away, nobody waits for it."""
        if self._store.is_remote and not self.problem:
            await self._look()

    async def _look(self) -> None:
        """Those who ask at the same time share one look, begun after they asked."""
        wanted_at = time.monotonic()
        async with self._looking:
            if self._asked_at < wanted_at:
                self._asked_at = time.monotonic()
                self._take(await anyio.to_thread.run_sync(self._read, abandon_on_cancel=True))

    async def keep_looking(self) -> None:
        while self._store.is_remote:
            await anyio.sleep(_POLL_SECONDS)
            await self._look()

    def _read(self) -> _News | StoreError | None:
        try:
            revision = self._store.revision()
            return None if revision == self._revision else _News(revision, self._store.tokens.all(), self._read_news())
        except StoreError as error:
            return error

    def _take(self, news: _News | StoreError | None) -> None:
        if isinstance(news, StoreError):
            self.problem, self._revision = str(news), None
            return
        self.problem, self._heard_at = "", time.monotonic()
        if news:
            self.tokens = {token.digest: token for token in news.tokens}
            self._revision = news.revision if news.put_in_force() else None
