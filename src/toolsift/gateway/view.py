"""The one view: which servers and tools a caller may see. Every route to a tool starts here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from toolsift.catalog.names import NameTable, may_belong_to
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.load import Config, ServerEntry
from toolsift.config.settings import ServerSettings, Settings
from toolsift.errors import RequestError
from toolsift.gateway.meta_tools import META_TOOLS
from toolsift.search.categories import categorise
from toolsift.text import matches_any

_SMALL_SERVER_TOOLS = 20


@dataclass(frozen=True, eq=False)
class ServerView:
    name: str
    description: str
    tags: tuple[str, ...]
    instructions: str
    tools: tuple[Tool, ...]
    prompts: list[Json]
    resources: list[Json]
    templates: list[Json]
    capabilities: Json
    prefix: bool
    usable: bool
    """False if its entry in the config has a problem."""
    listed: bool
    """False while its tools are not known."""
    made_from: object
    """While this is unchanged, so is the view, and all that was worked out from it still holds."""

    @cached_property
    def categories(self) -> dict[str, list[Tool]]:
        return categorise(self.tools)

    @property
    def has_category_level(self) -> bool:
        """A small server's tools fit one page, so browsing goes straight to them."""
        return len(self.tools) > _SMALL_SERVER_TOOLS and len(self.categories) > 1


@dataclass(frozen=True, eq=False)
class View:
    servers: Mapping[str, ServerView]
    disabled: tuple[str, ...] = ()
    settings: Settings = field(default_factory=Settings)

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        return tuple(tool for server in self.servers.values() for tool in server.tools)

    @cached_property
    def names(self) -> NameTable:
        return NameTable(self.tools, reserved=META_TOOLS)

    def server_named(self, name: str) -> ServerView | None:
        """In any case, if that leaves no doubt."""
        alike = [server for server in self.servers.values() if server.name.casefold() == name.casefold()]
        return self.servers.get(name) or (alike[0] if len(alike) == 1 else None)

    def refuse_if_disabled(self, name: str) -> None:
        """For a name that was not found: if it is a disabled server's, or one of its tools', say so."""
        for server in self.disabled:
            if name == server or may_belong_to(name, server):
                raise RequestError(f"The server {server} is disabled. The user can run `toolsift enable {server}`.")


def view_of(config: Config, catalogs: Mapping[str, Catalog | None], previous: View | None = None) -> View:
    """Sorted by name, so that nothing depends on the order of the file or of who connected first."""
    servers = {}
    for name, entry in sorted(config.servers.items()):
        if not entry.settings.disabled:
            known, catalog = previous.servers.get(name) if previous else None, catalogs.get(name)
            servers[name] = known if known and known.made_from == (entry, catalog) else _server_view(entry, catalog)
    return View(servers, tuple(name for name in config.servers if name not in servers), config.settings)


def _server_view(entry: ServerEntry, catalog: Catalog | None) -> ServerView:
    settings, known = entry.settings, catalog or Catalog()
    tools = (_tool(entry, definition) for definition in known.tools)
    return ServerView(
        name=entry.name,
        description=settings.description,
        tags=settings.tags,
        instructions=known.instructions,
        tools=tuple(tool for tool in tools if _allowed(tool, settings)),
        prompts=known.prompts,
        resources=known.resources,
        templates=known.templates,
        capabilities=known.capabilities,
        prefix=settings.prefix,
        usable=not entry.problem,
        listed=catalog is not None,
        made_from=(entry, catalog),
    )


def _tool(entry: ServerEntry, definition: Json) -> Tool:
    own = entry.settings.for_tool(definition["name"])
    return Tool(
        entry.name,
        definition,
        server_description=entry.settings.description,
        user_description=own.description,
        keywords=own.keywords,
        tags=entry.settings.tags,
        category=" ".join(own.category.split()),
        prefix=entry.settings.prefix,
    )


def _allowed(tool: Tool, settings: ServerSettings) -> bool:
    wanted = matches_any(tool.name, settings.include) and not matches_any(tool.name, settings.exclude)
    return wanted and (tool.read_only or not settings.read_only)
