"""The one view: which servers and tools a caller may see. Every route to a tool starts here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from toolsift.catalog.names import NameTable
from toolsift.catalog.tool import Catalog, Tool
from toolsift.config.load import Config, ServerEntry


@dataclass(frozen=True, eq=False)
class ServerView:
    name: str
    description: str
    instructions: str
    tools: tuple[Tool, ...]
    listed: bool
    """False while its tools are not known."""


@dataclass(frozen=True, eq=False)
class View:
    servers: Mapping[str, ServerView]

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        return tuple(tool for server in self.servers.values() for tool in server.tools)

    @cached_property
    def names(self) -> NameTable:
        return NameTable(self.tools)


def view_of(config: Config, catalogs: Mapping[str, Catalog | None]) -> View:
    """Sorted by name, so that nothing depends on the order of the file or of who connected first."""
    entries = sorted((entry for entry in config.servers.values() if not entry.settings.disabled), key=lambda e: e.name)
    return View({entry.name: _server_view(entry, catalogs.get(entry.name)) for entry in entries})


def _server_view(entry: ServerEntry, catalog: Catalog | None) -> ServerView:
    description, known = entry.settings.description, catalog or Catalog()
    tools = tuple(Tool(entry.name, definition, description) for definition in known.tools)
    return ServerView(entry.name, description, known.instructions, tools, listed=catalog is not None)
