"""For `"shared": false`: a connection to one server for each token."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json
from toolsift.config.settings import ServerSettings
from toolsift.gateway.hub import Hub
from toolsift.upstream.upstream import Upstream

if TYPE_CHECKING:
    from toolsift.gateway.servers import Server


class OwnConnection:
    """Its tools are judged like any listing. Its resources and notices may show its state, so they stay its own."""

    def __init__(self, server: Server, owner: str, tasks: TaskGroup, hub: Hub) -> None:
        assert server.entry.address
        self.upstream = Upstream(
            server.name, server.entry.address, closing_when_idle(server.entry.settings), tasks, self
        )
        self.upstream.probe = server.upstream.probe
        self._server = server
        self._owner = owner
        self._hub = hub
        self.tools: dict[str, Json] = {}
        self._agreed_with: Catalog | None = None

    async def listed(self, catalog: Catalog, *, on_hearsay: bool = False) -> None:
        self.tools, self._agreed_with = {tool["name"]: tool for tool in catalog.tools}, None
        await self.put_in_force()

    async def put_in_force(self) -> None:
        """Before a call, so that it is checked against this connection's definitions. Other copies' tools stay."""
        if (known := self._server.catalog or Catalog()) is self._agreed_with:
            return
        offered = {name for own in self._server.own_connections.values() for name in own.tools}
        merged = list(({tool["name"]: tool for tool in known.tools if tool["name"] in offered} | self.tools).values())
        if merged == known.tools:
            self._agreed_with, self._server.failure = known, ""
        else:
            await self._server.listed(replace(known, tools=merged))

    async def failed(self, message: str) -> None:
        await self._server.failed(message)

    async def notified(self, method: str, params: Json) -> None:
        await self._hub.notify(self._server.name, self._owner, method, params)

    async def roots(self) -> Json:
        return {"roots": []}


def closing_when_idle(settings: ServerSettings) -> ServerSettings:
    return settings.model_copy(update={"idle_timeout": settings.idle_timeout or limits.OWN_CONNECTION_IDLE_SECONDS})
