"""A time limit that does not count a pause of toolsift's own against the server."""

import asyncio
import math

import anyio

_LATE_SECONDS = 0.1


class Deadline:
    """After toolsift was stopped or starved, an answer may be waiting in the pipe, and it has to be read first."""

    def __init__(self, longest_grace: float) -> None:
        self.scope = anyio.CancelScope()
        self._longest_grace = longest_grace
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None

    def move_to(self, when: float) -> None:
        """At `math.inf` it holds no timer."""
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(when, self._reached, when) if when < math.inf else None

    def _reached(self, when: float) -> None:
        if (late := self._loop.time() - when) < _LATE_SECONDS:
            self.scope.cancel()
        else:
            self._timer = self._loop.call_later(min(late, self._longest_grace), self.scope.cancel)
