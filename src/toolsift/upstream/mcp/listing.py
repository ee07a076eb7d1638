"""Read everything that a server offers, page by page."""

from contextlib import suppress

import anyio

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json, as_list, usable_entries
from toolsift.errors import RpcError, UpstreamError
from toolsift.upstream.mcp.connection import Connection

_EXTRAS_SECONDS = 5
"""For the lists other than tools, which must not keep a call waiting."""


class _List:
    def __init__(self, method: str, field: str, noun: str, key: str = "name") -> None:
        self._method, self._field, self._noun, self._key = method, field, noun, key
        self._entries: list[object] = []
        self._stopped = ""

    async def read(self, connection: Connection) -> None:
        cursors: list[object] = []
        while not self._stopped:
            page = await connection.request(self._method, {"cursor": cursors[-1]} if cursors else {})
            self._entries += as_list(page.get(self._field))
            cursor = page.get("nextCursor")
            if len(self._entries) > limits.TOOLS_PER_SERVER:
                self._stopped = f"it has over {limits.TOOLS_PER_SERVER:,}, which is the limit"
            elif cursor is None or cursor == "":
                return
            elif cursor in cursors:
                self._stopped = "its cursor repeats"
            elif len(cursors) + 1 >= limits.LIST_PAGES:
                self._stopped = f"it has over {limits.LIST_PAGES:,} pages, which is the limit"
            cursors.append(cursor)

    async def read_if_possible(self, connection: Connection) -> None:
        with anyio.move_on_after(_EXTRAS_SECONDS), suppress(UpstreamError):
            await self.read(connection)

    def usable(self, warnings: list[str]) -> list[Json]:
        kept, odd = usable_entries(self._entries[: limits.TOOLS_PER_SERVER], self._noun, self._key)
        warnings += [f"Stopped listing {self._noun}s after {len(kept):,}: {self._stopped}."] if self._stopped else []
        warnings += odd
        return kept


async def read_catalog(connection: Connection) -> Catalog:
    tools = _List("tools/list", "tools", "tool")
    prompts = _List("prompts/list", "prompts", "prompt")
    resources = _List("resources/list", "resources", "resource", "uri")
    templates = _List("resources/templates/list", "resourceTemplates", "resource template", "uriTemplate")
    try:
        await tools.read(connection)
    except RpcError:
        if "tools" in connection.capabilities:  # we ask regardless, since some servers forget to declare it
            raise
    async with anyio.create_task_group() as tasks:
        for capability, extra in (("prompts", prompts), ("resources", resources), ("resources", templates)):
            if capability in connection.capabilities:
                tasks.start_soon(extra.read_if_possible, connection)
    warnings: list[str] = []
    return Catalog(
        tools=tools.usable(warnings),
        instructions=connection.instructions,
        prompts=prompts.usable(warnings),
        resources=resources.usable(warnings),
        templates=templates.usable(warnings),
        capabilities=connection.capabilities,
        modern=connection.modern,
        warnings=warnings,
    )
