"""What a connection needs of its transport."""

from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

import anyio

from toolsift.errors import NoAnswerError, RpcError, UpstreamError


class Transport(Protocol):
    """One way of carrying messages to a server, which can also explain its own failures."""

    pid: int | None

    def open(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        """The SDK's pair of message streams."""

    async def diagnose(self, error: BaseException) -> str:
        """Why the transport failed, as a clause that follows a colon."""

    def translate(self, error: BaseException) -> UpstreamError | None:
        """Our error for one of the transport's own, if it is one that the transport knows."""

    def recent_output(self) -> str:
        """Lines to append to an error, such as the end of the server's stderr."""


@dataclass(eq=False)
class Delivery:
    """What became of one request on its way out. The transport fills it in; the SDK's errors do not say."""

    sent: bool = False
    status: int | None = None
    bare_401: bool = False
    """Whether it was refused with no request for a login."""
    error: NoAnswerError | RpcError | None = None
    """It counts in place of whatever the SDK makes of the response."""
    waiting: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    """For ending the wait with `error`, where the SDK would wait for ever."""


delivery: ContextVar[Delivery | None] = ContextVar("delivery", default=None)
