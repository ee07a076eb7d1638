"""Keep up with what other processes write to the store, without making a request wait on a network."""

import time
from collections.abc import Callable

import anyio

from toolsift import limits
from toolsift.errors import StoreError
from toolsift.store.store import Store
from toolsift.store.tokens import Token

_POLL_SECONDS = 0.5


class StoreWatch:
    def __init__(self, store: Store, changed: Callable[[], bool]) -> None:
        """`changed` takes in the news, and says whether it got all of it."""
        self.tokens: dict[str, Token] = {}
        """By digest, as of the last look. Revoked ones too."""
        self.problem = ""
        """Why the last look failed, if it did."""
        self._store = store
        self._changed = changed
        self._revision: int | None = None
        self._asked_at = self._heard_at = -float(limits.STORE_GRACE_SECONDS)
        self._looking = anyio.Lock()
        self._take(self._read(), first=True)

    @property
    def is_too_old(self) -> bool:
        """A token may have been revoked since."""
        return bool(self.problem) and time.monotonic() - self._heard_at > limits.STORE_GRACE_SECONDS

    def look_if_local(self) -> None:
        if not self._store.is_remote:
            self._take(self._read())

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

    def _read(self) -> tuple[int, list[Token] | None] | StoreError:
        try:
            revision = self._store.revision()
            return revision, self._store.tokens.all() if revision != self._revision else None
        except StoreError as error:
            return error

    def _take(self, news: tuple[int, list[Token] | None] | StoreError, *, first: bool = False) -> None:
        if isinstance(news, StoreError):
            self.problem, self._revision = str(news), None
            return
        (revision, tokens), self.problem, self._heard_at = news, "", time.monotonic()
        if tokens is not None:
            self.tokens = {token.digest: token for token in tokens}
            self._revision = revision if first or self._changed() else None
