"""Keeps the answers that a script has asked for, and not yet taken, from piling up in the gateway."""

from collections.abc import Hashable

import anyio

from toolsift.limits import SCRIPT_BACKLOG_BYTES, SCRIPT_PARALLEL_CALLS


class Backlog:
    """Starts a request only while there is room for its answer, going by the largest answer so far."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, tuple[anyio.Event, int]] = {}
        self._sizes: dict[Hashable, int] = {}
        self._total = 0
        self._expected = SCRIPT_BACKLOG_BYTES // SCRIPT_PARALLEL_CALLS

    def __len__(self) -> int:
        return len(self._waiting)

    def join(self, key: Hashable, *, is_large: bool = False) -> anyio.Event:
        """The event is set when the request may start. It has its room until `release`."""
        turn = anyio.Event()
        self._waiting[key] = turn, SCRIPT_BACKLOG_BYTES // 2 * is_large
        self._admit()
        return turn

    def hurry(self, key: Hashable) -> None:
        """Starts a request at once, because the script will take nothing else until it has this answer."""
        if key in self._waiting:
            turn, size = self._waiting.pop(key)
            self._resize(key, max(size, self._expected))
            turn.set()

    def answered(self, key: Hashable, size: int) -> None:
        self._expected = max(self._expected, size)
        self._resize(key, size)
        self._admit()

    def release(self, key: Hashable) -> None:
        self._waiting.pop(key, None)
        self._total -= self._sizes.pop(key, 0)
        self._admit()

    def _resize(self, key: Hashable, size: int) -> None:
        self._total += size - self._sizes.get(key, 0)
        self._sizes[key] = size

    def _admit(self) -> None:
        while self._waiting and self._total < SCRIPT_BACKLOG_BYTES:
            self.hurry(next(iter(self._waiting)))
