"""The requests in flight: each token's share of them, and ending them early with an answer."""

from collections import defaultdict
from collections.abc import Awaitable, Callable

import anyio

from toolsift import limits
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, UpstreamError
from toolsift.fairness import current_client


class Traffic:
    """The requests of one workspace, by the token that made them."""

    def __init__(self) -> None:
        self._in_flight: defaultdict[str, set[anyio.CancelScope]] = defaultdict(set)
        self._reasons: dict[anyio.CancelScope, str] = {}

    def in_flight(self) -> set[anyio.CancelScope]:
        return set().union(*self._in_flight.values())

    async def run(self, owner: str, work: Callable[[], Awaitable[Json]]) -> Json:
        own = self._in_flight[owner]
        if owner and len(own) >= limits.CALLS_PER_TOKEN:
            raise RequestError(
                f"This token has {limits.CALLS_PER_TOKEN} calls in flight, which is the limit, so nothing was run. "
                "Wait for some to finish, or answer those that wait for a confirmation. "
                "A call whose client has gone without cancelling it counts until it ends or times out."
            )
        if owner:
            current_client.set(owner)  # Every request has a task of its own.
        with anyio.CancelScope() as scope:
            own.add(scope)
            try:
                return await work()
            finally:
                own.discard(scope)
                reason = self._reasons.pop(scope, "")
        raise UpstreamError(f"{reason} The call may have run, so check before repeating it.")

    def end(self, reason: str, owner: str | None = None) -> None:
        """End the owner's requests, or with no owner everyone's."""
        for scope in self.in_flight() if owner is None else self._in_flight[owner]:
            self._reasons[scope] = reason
            scope.cancel()
