"""The connection that one token has to a server with `"shared": false`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ServerSettings
from toolsift.errors import UpstreamError
from toolsift.gateway.server_context import ServerContext


class Parent(Protocol):
    """What a token's connection needs of the `Server` that it belongs to."""

    name: str
    entry: ServerEntry
    failure: UpstreamError | None

    @property
    def catalog(self) -> Catalog | None: ...

    async def listed(self, catalog: Catalog) -> None: ...

    async def failed(self, error: UpstreamError) -> None: ...


class TokenConnection:
    """Observes one token's upstream.

    Its tools are judged like any listing. Its resources and notifications may show its state, so they stay its own.
    """

    def __init__(
        self, server: Parent, owner: str, context: ServerContext, siblings: Mapping[str, "TokenConnection"]
    ) -> None:
        self._server, self._owner, self._context, self._siblings = server, owner, context, siblings
        self._tools: dict[str, Json] = {}
        self._merged_into: Catalog | None = None
        entry = replace(server.entry, settings=_closing_when_idle(server.entry.settings))
        self.upstream = context.pool.acquire(entry, (context, owner), self)
        if server.catalog:
            self.upstream.catalog_stored(server.catalog)

    def configure(self, settings: ServerSettings) -> None:
        self.upstream.configure(_closing_when_idle(settings))

    async def merge_tools(self) -> None:
        """Before a call, so that it is checked against this connection's definitions. Other tokens' tools stay."""
        if (known := self._server.catalog or Catalog()) is self._merged_into:
            return
        offered = {name for own in self._siblings.values() for name in own._tools}
        merged = list(({tool["name"]: tool for tool in known.tools if tool["name"] in offered} | self._tools).values())
        if merged == known.tools:
            self._merged_into, self._server.failure = known, None
        else:
            await self._server.listed(replace(known, tools=merged))

    async def listed(self, catalog: Catalog, *, already_stored: bool = False) -> None:
        self._tools, self._merged_into = {tool["name"]: tool for tool in catalog.tools}, None
        await self.merge_tools()

    async def failed(self, error: UpstreamError) -> None:
        await self._server.failed(error)

    async def notified(self, method: str, params: Json) -> None:
        await self._context.notify(self._server.name, self._owner, method, params)

    async def roots(self) -> Json:
        return {"roots": []}

    def client_capabilities(self) -> None:
        return None


def _closing_when_idle(settings: ServerSettings) -> ServerSettings:
    return settings.model_copy(update={"idle_timeout": settings.idle_timeout or limits.OWN_CONNECTION_IDLE_SECONDS})
