"""Errors with a null id, which name no request. The SDK drops them, and their request would wait until its time-out."""

from collections.abc import Awaitable, Callable
from contextvars import Context
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream
from mcp.shared.message import SessionMessage
from mcp_types import ErrorData, JSONRPCError

from toolsift.masking import masked
from toolsift.text import one_line
from toolsift.upstream.transports.interface import Delivery

_GRACE_SECONDS = 1
"""In case the request's own answer follows after all."""


class StrayErrors:
    """Fails the request that such an error belongs to, once all the others that it could belong to are answered."""

    def __init__(self) -> None:
        self.count = 0
        self.latest = ""
        """The latest such error, worded as a clause."""
        self.summary = ""
        """The same without the server's words."""
        self._in_flight: dict[Delivery, int] = {}
        """Each request has the value that `_unanswerable` had when it was sent."""
        self._suspects: set[Delivery] = set()
        self._unanswerable = 0
        """How many notifications and responses have been sent."""
        self._passed = 0
        """How many of those the server has got past, as its answer to a later request shows."""
        self._answers_everything = False
        """Whether the server seems to meet those with an error too."""

    def sent(self, request: Delivery) -> None:
        self._in_flight[request] = self._unanswerable

    def sent_unanswerable(self) -> None:
        """Many servers meet a notification or a response with such an error, which is then no request's."""
        self._unanswerable += 1

    def ended(self, request: Delivery, *, answered: bool) -> None:
        sent_after = self._in_flight.pop(request, 0)
        if answered:
            self._passed = max(self._passed, sent_after)
        elif self._answers_everything or not request.waiting.cancel_called:
            self.sent_unanswerable()  # The SDK sends a cancellation.
        if request in self._suspects:
            self._blame(self._suspects - {request} if answered else set())

    def received(self, error: ErrorData) -> None:
        self.count += 1
        self.summary = f"it sent error {error.code} without naming the call"
        self.latest = f"{self.summary}: {one_line(masked(error.message), 2_000)}"
        if self._passed == self._unanswerable:
            self._blame(set(self._in_flight))
        else:
            self._answers_everything = True

    def _blame(self, suspects: set[Delivery]) -> None:
        self._suspects = suspects
        if len(suspects) == 1:
            suspects.pop().waiting.deadline = anyio.current_time() + _GRACE_SECONDS


class Incoming(ObjectReceiveStream[SessionMessage | Exception]):
    """A transport's messages on their way to the dispatcher."""

    def __init__(
        self,
        stream: Any,
        on_stray_error: Callable[[ErrorData], None],
        on_close: Callable[[], None],
        room: Callable[[], Awaitable[None]],
    ) -> None:
        self._room = room
        self._stream, self._on_stray_error, self._on_close = stream, on_stray_error, on_close

    @property
    def last_context(self) -> Context | None:
        return getattr(self._stream, "last_context", None)

    async def receive(self) -> SessionMessage | Exception:
        await self._room()
        item: SessionMessage | Exception = await self._stream.receive()
        if isinstance(message := getattr(item, "message", None), JSONRPCError) and message.id is None:
            self._on_stray_error(message.error)
        return item

    async def aclose(self) -> None:
        self._on_close()  # This comes before the waiting calls fail, so that none is tried again on this connection.
        await self._stream.aclose()
