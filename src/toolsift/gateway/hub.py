"""What passes between the servers and the faces apart from requests: changes, notifications, roots and links."""

from collections.abc import Awaitable, Callable, Iterable

import anyio

from toolsift.catalog.tool import Json

_REMEMBERED_LINKS = 4_096

Listener = Callable[[str, str | None, str, Json], Awaitable[None]]
"""Takes a server's name, whose connection it is (None if everyone's), and a notification's method and parameters."""


async def _no_roots() -> Json:
    return {"roots": []}


class Hub:
    def __init__(self) -> None:
        self.changes = 0
        """Goes up whenever what callers may see could have changed."""
        self.listeners: list[Listener] = []
        self.roots: Callable[[], Awaitable[Json]] = _no_roots
        self.links: dict[str, str] = {}
        """Which server recently linked to each resource. Such a resource need not be in any list."""
        self.stirred = anyio.Event()
        """Set at each change, and also when only the tokens may have changed."""

    def changed(self) -> None:
        self.changes += 1
        self.stir()

    def stir(self) -> None:
        self.stirred.set()
        self.stirred = anyio.Event()

    async def wait_for_change(self, since: int) -> None:
        while self.changes == since:
            await self.stirred.wait()

    async def notify(self, server: str, owner: str | None, method: str, params: Json) -> None:
        for listener in list(self.listeners):
            await listener(server, owner, method, params)

    def remember_links(self, server: str, blocks: Iterable[Json]) -> None:
        for block in blocks:
            if block["type"] == "resource_link" and len(block["uri"]) < 2_000:
                self.links.pop(block["uri"], None)
                self.links[block["uri"]] = server
                if len(self.links) > _REMEMBERED_LINKS:
                    del self.links[next(iter(self.links))]
