"""The overview: where the tokens go, and how each server is."""

from dataclasses import replace

import anyio

from toolsift.catalog import token_count
from toolsift.catalog.tool import Json
from toolsift.clients.costs import DEFERRING, INSTEAD, compare_counted
from toolsift.clients.known import CLIENTS
from toolsift.gateway import status
from toolsift.gateway.workspace import open_workspace
from toolsift.relay.status import daemons
from toolsift.web import treemap
from toolsift.web.context import PageContext


async def page(context: PageContext) -> Json:
    return await anyio.to_thread.run_sync(_values, context)


async def try_again(context: PageContext, _: object) -> None:
    """As `toolsift refresh` does: on a new connection, which need not wait out earlier failures or disturb calls."""
    entry = context.server().entry
    alone = replace(context.workspace.config, servers={entry.name: entry})
    async with open_workspace(context.workspace.gateway, alone) as workspace:
        if (server := workspace.server(entry.name)).usable:
            await server.list_soon().done.wait()


def _values(context: PageContext) -> Json:
    costs = {name: context.costs.of(server) for name, server in context.servers.items()}
    totals = {name: sum(own.values()) for name, own in costs.items()}
    zoomed = context.server().name if context.asked.get("server") else None
    regions = [
        (region, treemap.cells(costs[region.name], region.width, region.height) if region.name else [])
        for region in treemap.cells({zoomed: totals[zoomed]} if zoomed else totals)
    ]
    servers = status.in_view(context.workspace, context.view)
    listed = context.view.tool_list
    through = sum(token_count.exact(listed.texts))
    catalogs = {name: server.catalog for name, server in context.servers.items() if server.catalog}
    definitions = [cost for own in costs.values() for cost in own.values()]
    deferring = {
        CLIENTS[client].title: compare_counted(client, catalogs, definitions, through, token_count.exact)
        for client in DEFERRING
    }
    # `setup` names a client's profile after the client.
    client = CLIENTS[context.profile].title if context.profile and context.profile in DEFERRING else None
    return {
        "total": sum(definitions),
        "without": deferring[client].without if client else sum(definitions),
        "through": through,
        "client": client,
        "deferring": deferring,
        "instead": INSTEAD,
        "tools": len(definitions),
        "listed": listed,
        "mode": context.view.exposure.mode,
        "daemons": daemons(),
        "zoomed": zoomed,
        "regions": regions,
        "colours": {name: rank % 8 for rank, name in enumerate(sorted(totals, key=lambda name: -totals[name]))},
        "servers": sorted(
            servers, key=lambda server: (server.state != "error", not server.failure, -totals.get(server.entry.name, 0))
        ),
        "starting": {name for name, server in context.servers.items() if server.starting},
        "costs": costs,
        "totals": totals,
    }
