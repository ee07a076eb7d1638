"""The one view: which servers and tools a client may see. Every route to a tool starts here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from toolsift.catalog import token_count
from toolsift.catalog.identifiers import server_identifiers
from toolsift.catalog.names import NameTable, may_belong_to
from toolsift.catalog.quarantine import Review
from toolsift.catalog.tool import Tool
from toolsift.config.load import Config
from toolsift.config.settings import ProfileSettings
from toolsift.errors import RequestError
from toolsift.text import compact_json, count, some
from toolsift.view.meta_tools import META_TOOLS
from toolsift.view.resources import Resources
from toolsift.view.rules import has_server
from toolsift.view.servers import ServerView, ServerViews, server_view
from toolsift.view.tool_list import Exposure, ToolList, build_list, is_incomplete
from toolsift.wording import NextStep

_NOTHING = ProfileSettings.model_construct(servers=())
"""What a profile that does not exist grants."""


@dataclass(frozen=True, eq=False)
class View:
    """A workspace under one profile, at one moment. It never changes: a change makes a new one."""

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
    def resources(self) -> Resources:
        return Resources(self.servers)

    @cached_property
    def tool_list(self) -> ToolList:
        return self.list_for(self.exposure)

    def list_for(self, exposure: Exposure) -> ToolList:
        return build_list(self.servers, self.names, self.config.settings, exposure)

    def mode_that_fits(self) -> str:
        """What `auto` means for this view."""
        budget = self.exposure.budget
        if is_incomplete(self.servers) or len(self.tools) > budget // 10:  # No definition is that small.
            return "search"
        cost = sum(map(token_count.estimate, self.list_for(replace(self.exposure, mode="direct")).texts))
        return "direct" if cost <= budget else "search"

    @cached_property
    def script_names(self) -> dict[str, dict[str, str]]:
        """For scripts: each server's global, and under it each function's name with the name to call it by."""
        spelt = {}
        for server, identifier in server_identifiers(self.servers).items():
            tools = {tool.name: tool for tool in self.servers[server].tools}
            spelt[identifier] = {
                own: self.names.unambiguous(tools[name]) for name, own in self.servers[server].identifiers.items()
            }
        return spelt

    def script_spelling(self, tool: Tool) -> str | None:
        """How a script calls the tool, if scripts are on and that is not simply by its id."""
        server = server_identifiers(self.servers).get(tool.server)
        name = self.servers[tool.server].identifiers.get(tool.name)
        spelling = f"{server}.{name}" if server and name else f"call({compact_json(tool.id)}, arguments)"
        return spelling if self.config.settings.scripts and spelling != tool.id else None

    def server_named(self, name: str) -> ServerView | None:
        """Upper and lower case count only where two servers' names differ by nothing else."""
        alike = [server for server in self.servers.values() if server.name.casefold() == name.casefold()]
        return self.servers.get(name) or (alike[0] if len(alike) == 1 else None)

    def refuse_if_disabled(self, name: str) -> None:
        """For a name that was not found: if it is a disabled server's, or one of its tools', say so."""
        for server in self.disabled:
            if name == server or may_belong_to(name, server):
                enable = NextStep("run", self.config.command("enable", server))
                raise RequestError(f"The server {server} is disabled.", step=enable)

    def held_note(self, servers: Iterable[ServerView]) -> str:
        counts = [f"{count(server.held, 'tool')} on {server.name}" for server in servers if server.held]
        ask = f"The user can review them with `{self.config.command('pending')}`."
        return f"Held until the user approves: {some(counts)}. {ask}" if counts else ""


def view_of(config: Config, reviews: Mapping[str, Review | None], profile_name: str | None, known: ServerViews) -> View:
    """Servers are sorted by name, so that nothing depends on the order of the file or of who connected first."""
    profile = ProfileSettings() if profile_name is None else config.settings.profiles.get(profile_name, _NOTHING)
    servers, disabled = {}, []
    for name, entry in sorted(config.servers.items()):
        if not has_server(profile, name):
            continue
        if entry.settings.disabled:
            disabled.append(name)
        else:
            servers[name] = server_view(entry, reviews.get(name), profile, known)
    chosen = {key.name: getattr(profile, key.name) for key in fields(Exposure)}
    exposure = Exposure(**{key: getattr(config.settings, key) if own is None else own for key, own in chosen.items()})
    return View(servers, config, tuple(disabled), exposure)
