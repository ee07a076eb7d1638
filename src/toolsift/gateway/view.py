"""The one view: which servers and tools a caller may see. Every route to a tool starts here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property

from toolsift.catalog.identifiers import server_identifiers, tool_identifiers
from toolsift.catalog.names import NameTable, may_belong_to
from toolsift.catalog.pinning import INSTRUCTIONS, Review
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.load import Config, ServerEntry
from toolsift.config.settings import ProfileSettings
from toolsift.errors import RequestError
from toolsift.gateway.meta_tools import META_TOOLS
from toolsift.gateway.rules import has_server, is_allowed, is_included, tool_of, within_profile
from toolsift.search.categories import categorise
from toolsift.text import compact_json, count, some

_SMALL_SERVER_TOOLS = 20
_NOTHING = ProfileSettings.model_construct(servers=())
"""What a profile that does not exist grants."""


@dataclass(frozen=True, eq=False)
class ServerView:
    name: str
    description: str
    tags: tuple[str, ...]
    instructions: str
    tools: tuple[Tool, ...]
    held_names: frozenset[str]
    """Of its tools in quarantine. A model may know only how many there are."""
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

    @property
    def held(self) -> int:
        return len(self.held_names)

    @cached_property
    def categories(self) -> dict[str, list[Tool]]:
        return categorise(self.tools)

    @property
    def has_category_level(self) -> bool:
        """A small server's tools fit one page, so browsing goes straight to them."""
        return len(self.tools) > _SMALL_SERVER_TOOLS and len(self.categories) > 1


@dataclass(frozen=True)
class Exposure:
    """How a view's tools are put to the model."""

    mode: str = "search"
    detail: str = "full"
    budget: int = 0
    defer_over: int = 0


@dataclass(frozen=True, eq=False)
class View:
    servers: Mapping[str, ServerView]
    config: Config
    disabled: tuple[str, ...] = ()
    exposure: Exposure = field(default_factory=Exposure)

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        return tuple(tool for server in self.servers.values() for tool in server.tools)

    @cached_property
    def names(self) -> NameTable:
        return NameTable(self.tools, reserved=META_TOOLS)

    @cached_property
    def script_names(self) -> dict[str, dict[str, str]]:
        """For scripts: each server's global, and under it each function's name with the name to call it by."""
        spelt = {}
        for server, identifier in server_identifiers(self.servers).items():
            tools = {tool.name: tool for tool in self.servers[server].tools}
            spelt[identifier] = {
                own: self.names.unambiguous(tools[name]) for name, own in tool_identifiers(tools).items()
            }
        return spelt

    def script_spelling(self, tool: Tool) -> str | None:
        """How a script calls the tool, if scripts are on and that is not simply by its id."""
        server = server_identifiers(self.servers).get(tool.server)
        name = tool_identifiers(other.name for other in self.servers[tool.server].tools).get(tool.name)
        spelling = f"{server}.{name}" if server and name else f"call({compact_json(tool.id)}, arguments)"
        return spelling if self.config.settings.scripts and spelling != tool.id else None

    def server_named(self, name: str) -> ServerView | None:
        """In any case, if that leaves no doubt."""
        alike = [server for server in self.servers.values() if server.name.casefold() == name.casefold()]
        return self.servers.get(name) or (alike[0] if len(alike) == 1 else None)

    def refuse_if_disabled(self, name: str) -> None:
        """For a name that was not found: if it is a disabled server's, or one of its tools', say so."""
        for server in self.disabled:
            if name == server or may_belong_to(name, server):
                enable = self.config.command("enable", server)
                raise RequestError(f"The server {server} is disabled. The user can run `{enable}`.")

    def held_note(self, servers: Iterable[ServerView]) -> str:
        counts = [f"{count(server.held, 'tool')} on {server.name}" for server in servers if server.held]
        ask = f"The user can review them with `{self.config.command('pending')}`."
        return f"Held until the user approves: {some(counts)}. {ask}" if counts else ""


def view_of(
    config: Config, reviews: Mapping[str, Review | None], profile_name: str | None, previous: View | None = None
) -> View:
    """Sorted by name, so that nothing depends on the order of the file or of who connected first."""
    profile = ProfileSettings() if profile_name is None else config.settings.profiles.get(profile_name, _NOTHING)
    servers, disabled = {}, []
    for name, entry in sorted(config.servers.items()):
        if not has_server(profile, name):
            continue
        known, review = previous.servers.get(name) if previous else None, reviews.get(name)
        if entry.settings.disabled:
            disabled.append(name)
        else:
            unchanged = known and known.made_from == (entry, review, profile)
            servers[name] = known if known and unchanged else _server_view(entry, review, profile)
    chosen = {key.name: getattr(profile, key.name) for key in fields(Exposure)}
    exposure = Exposure(**{key: getattr(config.settings, key) if own is None else own for key, own in chosen.items()})
    return View(servers, config, tuple(disabled), exposure)


def _server_view(entry: ServerEntry, review: Review | None, profile: ProfileSettings) -> ServerView:
    settings, known = entry.settings, review.catalog if review else Catalog()
    tools: Iterable[Tool] = (tool_of(entry, definition) for definition in known.tools)
    if profile.model_fields_set - {"servers", "exclude_servers"}:
        tools = filter(None, (within_profile(tool, profile) for tool in tools))
    held = (item for item in (review.pending if review else ()) if item.held and item.name != INSTRUCTIONS)
    return ServerView(
        name=entry.name,
        description=settings.description,
        tags=settings.tags,
        instructions=known.instructions,
        tools=tuple(tool for tool in tools if is_allowed(tool, settings)),
        held_names=frozenset(item.name for item in held if is_included(item.name, settings)),
        prompts=known.prompts,
        resources=known.resources,
        templates=known.templates,
        capabilities=known.capabilities,
        prefix=settings.prefix,
        usable=not entry.problem,
        listed=review is not None,
        made_from=(entry, review, profile),
    )
