"""What every page starts from: a client to look through, what was asked for, and what the tools cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from toolsift.catalog import token_count
from toolsift.catalog.tool import Catalog
from toolsift.errors import RequestError
from toolsift.gateway.client import Client
from toolsift.gateway.servers import Server
from toolsift.text import quoted

T = TypeVar("T")


class Costs:
    """Exact tokens, counted once for each catalog."""

    def __init__(self) -> None:
        self._counted: dict[str, tuple[Catalog, dict[str, int]]] = {}

    def of(self, server: Server) -> dict[str, int]:
        """By tool name, for all that the server lists."""
        if (catalog := server.catalog) is None:
            return {}
        if server.name not in self._counted or self._counted[server.name][0] is not catalog:
            counts = token_count.exact(map(token_count.definition_text, catalog.tools))
            self._counted[server.name] = catalog, {d["name"]: n for d, n in zip(catalog.tools, counts, strict=True)}
        return self._counted[server.name][1]


@dataclass(frozen=True)
class Part(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    last: int
    total: int
    key: str
    """The parameter that holds its number."""


class PageContext:
    """Made on the event loop, so that a page can be worked out in a thread from one consistent state."""

    def __init__(self, served: Client, asked: Mapping[str, str], costs: Costs) -> None:
        self.workspace, self.asked, self.costs = served.workspace, asked, costs
        self.profile = asked.get("profile") or served.profile
        if self.profile and self.profile not in self.workspace.config.settings.profiles:
            raise RequestError(f"The config has no profile {quoted(self.profile)}.")
        self.client = replace(served, profile=self.profile)
        self.view = self.client.view
        self.servers = {name: self.workspace.servers[name] for name in self.view.servers}

    def server(self) -> Server:
        if (name := self.asked.get("server", "")) not in self.servers:
            if name in self.workspace.servers:
                raise RequestError(f"The profile {quoted(self.profile)} leaves out the server {quoted(name)}.")
            raise RequestError(f"There is no server {quoted(name)} here. It may have been removed or disabled.")
        return self.servers[name]

    def part(self, items: Sequence[T], size: int, key: str = "page") -> Part[T]:
        asked, last = self.asked.get(key, ""), max((len(items) - 1) // size + 1, 1)
        number = min(max(int(asked), 1), last) if asked.isdecimal() and len(asked) < 9 else 1
        return Part(items[(number - 1) * size : number * size], number, last, len(items), key)
