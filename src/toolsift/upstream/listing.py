"""Read everything that a server offers, page by page."""

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json, as_list, usable_entries
from toolsift.errors import RpcError
from toolsift.upstream.connection import Connection


async def read_catalog(connection: Connection) -> Catalog:
    try:
        tools, warnings = await _read_all(connection, "tools/list", "tools", "tool")
    except RpcError:
        if "tools" in connection.capabilities:  # we ask regardless, since some servers forget to declare it
            raise
        tools, warnings = [], []
    return Catalog(tools, connection.instructions, warnings)


async def _read_all(connection: Connection, method: str, field: str, noun: str) -> tuple[list[Json], list[str]]:
    entries: list[object] = []
    cursors: list[object] = []
    stopped = ""
    while not stopped:
        page = await connection.request(method, {"cursor": cursors[-1]} if cursors else {})
        entries += as_list(page.get(field))
        cursor = page.get("nextCursor")
        if len(entries) > limits.TOOLS_PER_SERVER:
            stopped = f"it has over {limits.TOOLS_PER_SERVER:,}, which is the limit"
        elif cursor is None or cursor == "":
            break
        elif cursor in cursors:
            stopped = "its cursor repeats"
        elif len(cursors) + 1 >= limits.LIST_PAGES:
            stopped = f"it has over {limits.LIST_PAGES:,} pages, which is the limit"
        cursors.append(cursor)
    kept, warnings = usable_entries(entries[: limits.TOOLS_PER_SERVER], noun)
    return kept, [f"Stopped listing {noun}s after {len(kept):,}: {stopped}.", *warnings] if stopped else warnings
