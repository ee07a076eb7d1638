"""One server as a view offers it: what is approved, less what the rules hide."""

from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass
from functools import cached_property

from toolsift.catalog.apps import is_visible_to
from toolsift.catalog.identifiers import tool_identifiers
from toolsift.catalog.quarantine import INSTRUCTIONS, Review
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ProfileSettings
from toolsift.search.categories import categorise
from toolsift.view.rules import is_allowed, is_included, tool_of, within_profile

_SMALL_SERVER_TOOLS = 20


@dataclass(frozen=True, eq=False)
class ServerView:
    """What one server offers under one profile. Views with the same review and settings share it."""

    name: str
    description: str
    tags: tuple[str, ...]
    instructions: str
    tools: tuple[Tool, ...]
    """Those that a model may find and call."""
    app_tools: tuple[Tool, ...]
    """Those that the server's MCP Apps may call."""
    held_names: frozenset[str]
    """The names of its tools in quarantine. A model may know only how many there are."""
    prompts: list[Json]
    resources: list[Json]
    templates: list[Json]
    capabilities: Json
    prefix: bool
    usable: bool
    """False if its entry in the config has a problem."""
    review: Review | None

    @property
    def listed(self) -> bool:
        """False while its tools are not known."""
        return self.review is not None

    @property
    def held(self) -> int:
        return len(self.held_names)

    @cached_property
    def categories(self) -> dict[str, list[Tool]]:
        return categorise(self.tools)

    @cached_property
    def identifiers(self) -> dict[str, str]:
        """How scripts spell its tools, by their names."""
        return tool_identifiers(tool.name for tool in self.tools)

    @property
    def has_category_level(self) -> bool:
        """A small server's tools fit one page, so browsing goes straight to them."""
        return len(self.tools) > _SMALL_SERVER_TOOLS and len(self.categories) > 1


ServerViews = MutableMapping[object, ServerView]
"""Those that are in use. Windows with the same servers share them, and so their tools, categories and rankers."""


def server_view(entry: ServerEntry, review: Review | None, profile: ProfileSettings, known: ServerViews) -> ServerView:
    # The id is safe in a key, because the view keeps its review alive.
    key = entry.name, id(review), bool(entry.problem), entry.settings.model_dump_json(), profile.model_dump_json()
    return known.get(key) or known.setdefault(key, _made_from(entry, review, profile))


def _made_from(entry: ServerEntry, review: Review | None, profile: ProfileSettings) -> ServerView:
    settings, known = entry.settings, review.catalog if review else Catalog()
    tools: Iterable[Tool] = (tool_of(entry, definition) for definition in known.tools)
    if profile.model_fields_set - {"servers", "exclude_servers"}:
        tools = filter(None, (within_profile(tool, profile) for tool in tools))
    allowed = [tool for tool in tools if is_allowed(tool, settings)]
    held = (item for item in (review.pending if review else ()) if item.held and item.name != INSTRUCTIONS)
    return ServerView(
        name=entry.name,
        description=settings.description,
        tags=settings.tags,
        instructions=known.instructions,
        tools=tuple(tool for tool in allowed if is_visible_to("model", tool)),
        app_tools=tuple(tool for tool in allowed if is_visible_to("app", tool)),
        held_names=frozenset(item.name for item in held if is_included(item.name, settings)),
        prompts=known.prompts,
        resources=known.resources,
        templates=known.templates,
        capabilities=known.capabilities,
        prefix=settings.prefix,
        usable=not entry.problem,
        review=review,
    )
