"""The overview: where the tokens go, and how each server is."""

import anyio

from toolsift.catalog import tokens
from toolsift.catalog.tool import Json
from toolsift.gateway import status
from toolsift.gateway.tool_list import tool_list
from toolsift.web import treemap
from toolsift.web.visit import Visit


async def page(visit: Visit) -> Json:
    return await anyio.to_thread.run_sync(_values, visit)


def _values(visit: Visit) -> Json:
    costs = {name: visit.costs.of(server) for name, server in visit.servers.items()}
    totals = {name: sum(own.values()) for name, own in costs.items()}
    zoomed = visit.server().name if visit.asked.get("server") else None
    regions = [
        (region, treemap.cells(costs[region.name], region.width, region.height) if region.name else [])
        for region in treemap.cells({zoomed: totals[zoomed]} if zoomed else totals)
    ]
    servers = [
        report | {"tokens": totals.get(report["name"], 0), "starting": visit.gateway.is_starting(report["name"])}
        for report in status.of_servers(visit.gateway, visit.view)
    ]
    listed = tool_list(visit.view)
    return {
        "without": sum(totals.values()),
        "tools": sum(map(len, costs.values())),
        "through": sum(tokens.exact(listed.texts)),
        "listed": listed,
        "mode": visit.view.exposure.mode,
        "zoomed": zoomed,
        "regions": regions,
        "colours": {name: rank % 8 for rank, name in enumerate(sorted(totals, key=lambda name: -totals[name]))},
        "servers": sorted(servers, key=lambda server: (not server["error"], -server["tokens"])),
    }
