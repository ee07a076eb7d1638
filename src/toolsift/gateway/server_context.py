"""What a server needs of its workspace: the process's shared parts, and the way to its clients."""

from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Protocol

from toolsift.catalog.tool import Json
from toolsift.gateway.catalogs import Catalogs
from toolsift.gateway.health import Health
from toolsift.gateway.pool import Pool
from toolsift.store.store import Store
from toolsift.tasks import Signal, Tasks


class Listener(Protocol):
    """A connected client, as the servers of its workspace see it."""

    capabilities: Json | None

    async def notified(self, server: str, owner: str | None, method: str, params: Json) -> None:
        """`owner` is the token whose own connection the notification came from, or None if it is everyone's."""

    async def roots(self) -> Json: ...


@dataclass(frozen=True, eq=False)
class ServerContext:
    """What the servers of one workspace have in common."""

    config_id: str
    store: Store
    catalogs: Catalogs
    pool: Pool
    health: Health
    tasks: Tasks
    check_store: Callable[[], None]
    stop_after_listing: bool
    """For a workspace that only looks at its servers, as the dashboard's does."""
    changes: Signal = field(default_factory=Signal)
    listeners: list[Listener] = field(default_factory=list)
    logging_context: Context = field(default_factory=copy_context)
    """It decides whose stderr a line reaches. A shared upstream runs in the context of the window that started it."""

    async def notify(self, server: str, owner: str | None, method: str, params: Json) -> None:
        for listener in list(self.listeners):
            await listener.notified(server, owner, method, params)

    async def roots(self) -> Json:
        """Roots are one client's folders, and a workspace's clients share its servers, so only a sole one's count."""
        return await self.listeners[0].roots() if len(self.listeners) == 1 else {"roots": []}

    def client_capabilities(self) -> Json | None:
        return self.listeners[0].capabilities if len(self.listeners) == 1 else None
