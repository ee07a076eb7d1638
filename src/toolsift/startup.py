"""Put a gateway together. This is the only place that knows every kind of upstream."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from toolsift.config.address import ApiAddress
from toolsift.config.load import ServerEntry
from toolsift.gateway.gateway import Gateway
from toolsift.store.store import Store
from toolsift.tasks import Tasks, background_tasks
from toolsift.upstream.interface import Upstream
from toolsift.upstream.mcp.upstream import McpUpstream
from toolsift.upstream.openapi.upstream import ApiUpstream


@asynccontextmanager
async def open_gateway(store: Store) -> AsyncIterator[Gateway]:
    async with background_tasks() as tasks:
        gateway = Gateway(store, tasks, _upstream_for)
        try:
            yield gateway
        finally:
            with anyio.CancelScope(shield=True):
                await gateway.close()


def _upstream_for(entry: ServerEntry, tasks: Tasks) -> Upstream:
    if isinstance(entry.upstream, Upstream):
        return entry.upstream
    if isinstance(entry.address, ApiAddress):
        return ApiUpstream(entry.name, entry.settings, entry.address, tasks)
    if entry.address:
        return McpUpstream(entry.name, entry.settings, entry.address, tasks)
    from toolsift.scripting.workflows import Workflows  # It loads the call path, which a first list need not wait for.

    return Workflows(entry.name, entry.settings, entry.workflows or ())
