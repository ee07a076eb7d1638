"""Keep up with what other processes write to the store, without making a request wait on a network."""

import time
from typing import NamedTuple

import anyio

from toolsift import limits
from toolsift.errors import StoreError
from toolsift.gateway.servers import Server, Update
from toolsift.store.access_tokens import Token
from toolsift.store.store import Store
from toolsift.tasks import Signal, Tasks

_POLL_SECONDS = 0.5


class _Snapshot(NamedTuple):
    revision: int
    tokens: list[Token]
    updates: dict[Server, Update]


class StoreSync:
    """Each write that matters to others raises the store's revision. When it has risen, all is read again.

    A local store is checked before each request. A remote one is polled, in a thread.
    """

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self.tokens: dict[str, Token] = {}
        """The access tokens by digest, as of the last check. Revoked ones too."""
        self.problem = ""
        """Why the last check failed, if it did."""
        self.changes = Signal()
        self._store = store
        self._servers: set[Server] = set()
        self._revision: int | None = None
        self._asked_at = self._answered_at = -float(limits.STORE_GRACE_SECONDS)
        self._checking = anyio.Lock()
        if store.is_remote:
            tasks.repeat(self._poll)

    @property
    def is_too_old(self) -> bool:
        """A token may have been revoked since."""
        return bool(self.problem) and time.monotonic() - self._answered_at > limits.STORE_GRACE_SECONDS

    def replace_servers(self, old: set[Server], new: set[Server]) -> None:
        """The next check reads everything."""
        self._servers, self._revision = self._servers - old | new, None
        self.changes.notify()

    def check(self) -> None:
        self._apply(self._read())

    def check_if_local(self) -> None:
        if not self._store.is_remote:
            self.check()

    async def check_if_remote(self) -> None:
        """What was not found may have been stored a moment ago. While the store is away, nobody waits for it."""
        if self._store.is_remote and not self.problem:
            await self._check_in_thread()

    async def _poll(self) -> None:
        await anyio.sleep(_POLL_SECONDS)
        await self._check_in_thread()

    async def _check_in_thread(self) -> None:
        """Those who ask at the same time share one check, begun after they asked."""
        wanted_at = time.monotonic()
        async with self._checking:
            if self._asked_at < wanted_at:
                self._asked_at = time.monotonic()
                self._apply(await anyio.to_thread.run_sync(self._read, abandon_on_cancel=True))

    def _read(self) -> _Snapshot | StoreError | None:
        try:
            if (revision := self._store.revision()) == self._revision:
                return None
            times = self._store.listing_times()
            updates = {server: server.read_update(times) for server in self._servers}
            return _Snapshot(revision, self._store.tokens.all(), updates)
        except StoreError as error:
            return error

    def _apply(self, snapshot: _Snapshot | StoreError | None) -> None:
        if isinstance(snapshot, StoreError):
            self.problem, self._revision = str(snapshot), None
            return
        self.problem, self._answered_at = "", time.monotonic()
        if snapshot:
            self.tokens = {token.digest: token for token in snapshot.tokens}
            applied = [
                server in snapshot.updates and server.apply(snapshot.updates[server]) for server in self._servers
            ]
            self._revision = snapshot.revision if all(applied) else None
            self.changes.notify()
