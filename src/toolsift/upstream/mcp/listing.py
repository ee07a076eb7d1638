"""Read everything that a server offers, page by page."""

import math

import anyio
from mcp_types import METHOD_NOT_FOUND

from toolsift import limits
from toolsift.catalog.tool import Catalog, Json, as_list, as_object, usable_entries
from toolsift.errors import RpcError, UpstreamError
from toolsift.masking import masked
from toolsift.text import one_line
from toolsift.upstream.mcp.connection import Connection

_EXTRAS_SECONDS = 5
"""For the lists other than tools, which must not keep a call waiting."""


class _List:
    """One of a server's lists, with the reason if it could not be read to its end."""

    def __init__(self, method: str, field: str, noun: str, key: str = "name") -> None:
        self.capability = method.partition("/")[0]
        self.ttl = math.inf
        """In seconds, if the server gave one and announces no changes."""
        self.timed_out = False
        self._method, self._field, self._noun, self._key = method, field, noun, key
        self._entries: list[object] = []
        self._stopped = self._failed = ""

    async def read(self, connection: Connection) -> None:
        announces = as_object(connection.capabilities.get(self.capability)).get("listChanged")
        cursors: list[object] = []
        while not self._stopped:
            page = await connection.request(self._method, {"cursor": cursors[-1]} if cursors else {})
            self._entries += as_list(page.get(self._field))
            if isinstance(ttl := page.get("ttlMs"), int) and abs(ttl) < 2**53 and not announces:
                self.ttl = min(self.ttl, max(ttl, 0) / 1000)
            cursor = page.get("nextCursor")
            if len(self._entries) > limits.TOOLS_PER_SERVER:
                self._stopped = f"it has over {limits.TOOLS_PER_SERVER:,}, which is the limit"
            # Older servers end a list with an empty cursor. In the newer era it is a cursor like any other.
            elif cursor is None or (cursor == "" and (not connection.modern or cursor in cursors)):
                return
            elif cursor in cursors:
                self._stopped = "its cursor repeats"
            elif len(cursors) + 1 >= limits.LIST_PAGES:
                self._stopped = f"it has over {limits.LIST_PAGES:,} pages, which is the limit"
            cursors.append(cursor)

    async def read_or_keep(self, connection: Connection, last: list[Json], seconds: float) -> None:
        self._entries, self._stopped, self._failed = [], "", ""
        with anyio.move_on_after(seconds) as waited:
            try:
                await self.read(connection)
            except UpstreamError as error:
                if not (isinstance(error, RpcError) and error.code == METHOD_NOT_FOUND):
                    self._failed = one_line(masked(error.message), 200)
        self.timed_out = waited.cancelled_caught
        self._failed = f"it took over {seconds:g} s" if self.timed_out else self._failed
        if self._failed and last:
            self._entries = list(last)

    def usable(self, warnings: list[str]) -> list[Json]:
        kept, odd = usable_entries(self._entries[: limits.TOOLS_PER_SERVER], self._noun, self._key)
        warnings += [f"Stopped listing {self._noun}s after {len(kept):,}: {self._stopped}."] if self._stopped else []
        warnings += (
            [f"Its {self._noun}s may be out of date, as listing failed: {self._failed}."] if self._failed else []
        )
        warnings += odd
        return kept


class Listing:
    """One reading of a server's lists. Where any but that of the tools fails, the one in `last` stands."""

    def __init__(self, connection: Connection, last: Catalog) -> None:
        self._connection, self._last = connection, last
        self._tools = _List("tools/list", "tools", "tool")
        self._extras = {
            "prompts": _List("prompts/list", "prompts", "prompt"),
            "resources": _List("resources/list", "resources", "resource", "uri"),
            "templates": _List("resources/templates/list", "resourceTemplates", "resource template", "uriTemplate"),
        }

    @property
    def ttl(self) -> float:
        return min(one.ttl for one in (self._tools, *self._extras.values()))

    @property
    def unfinished(self) -> bool:
        return any(extra.timed_out for extra in self._extras.values())

    async def read(self) -> Catalog:
        try:
            await self._tools.read(self._connection)
        except RpcError:
            if "tools" in self._connection.capabilities:  # We ask regardless, since some servers forget to declare it.
                raise
        offered = [name for name, extra in self._extras.items() if extra.capability in self._connection.capabilities]
        return await self._with_extras(offered, _EXTRAS_SECONDS)

    async def finish(self, seconds: float) -> Catalog:
        """Ask again for the lists that were too slow."""
        return await self._with_extras([name for name, extra in self._extras.items() if extra.timed_out], seconds)

    async def _with_extras(self, names: list[str], seconds: float) -> Catalog:
        connection, extras = self._connection, self._extras
        async with anyio.create_task_group() as tasks:
            for name in names:
                tasks.start_soon(extras[name].read_or_keep, connection, getattr(self._last, name), seconds)
        warnings: list[str] = []
        return Catalog(
            tools=self._tools.usable(warnings),
            instructions=connection.instructions,
            prompts=extras["prompts"].usable(warnings),
            resources=extras["resources"].usable(warnings),
            templates=extras["templates"].usable(warnings),
            capabilities=connection.capabilities,
            modern=connection.modern,
            warnings=warnings,
        )
