"""The tool list that a client gets. It depends on no server's health or timing, so prompt caches hold."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from toolsift.catalog import token_count, trimming
from toolsift.catalog.apps import resource_of, shows_apps
from toolsift.catalog.listed import listed_definition
from toolsift.catalog.names import NameTable
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.config.settings import Settings
from toolsift.text import compact_json, one_line
from toolsift.view.meta_tools import META_TOOLS
from toolsift.view.servers import ServerView

_INSTRUCTIONS = "The user's tools are behind search_tools."
_SERVER_LIST_TOKENS = 200
_SEARCH_AND_CALL = ("search_tools", "describe_tools", "call_readonly_tool", "call_tool")
_TRIMS: dict[str, Callable[[Json], Json]] = {"full": dict, "lean": trimming.lean, "lite": trimming.lite}
MANY_TOOLS = 80
"""Windsurf takes 100 tools in all and VS Code 128, their own included."""


@dataclass(frozen=True)
class Exposure:
    """How a view's tools are put to the model."""

    mode: str = "search"
    detail: str = "full"
    budget: int = 0
    defer_over: int = 0


@dataclass(frozen=True)
class ToolList:
    definitions: dict[str, Json]
    direct: dict[str, Tool]
    """The servers' own tools among them."""
    instructions: str | None
    for_apps: dict[str, Tool]
    """What the Apps of listed tools may call, under the tools' own names, which are all that an App knows."""

    def for_client(self, capabilities: Json) -> list[Json]:
        """A client that shows Apps is told who may call what.

        To it toolsift is one server, so it would let any App call every tool that is not marked as the model's.
        """
        if not shows_apps(capabilities) or not (with_apps := _servers_with_apps(self.direct)):
            return list(self.definitions.values())
        # These keep their own marks. An App may take its tool's listed name from the client, and call it again.
        shared = {name for name, tool in self.direct.items() if tool.server in with_apps}
        for_apps = (listed_definition(tool, name, with_output=False) for name, tool in self.for_apps.items())
        return [
            *(entry if name in shared else _only_for("model", entry) for name, entry in self.definitions.items()),
            *(_only_for("app", entry) for entry in for_apps),
        ]

    @property
    def texts(self) -> list[str]:
        """All that it puts into a model's context."""
        return [compact_json(list(self.definitions.values())), self.instructions or ""]


def build_list(servers: Mapping[str, ServerView], table: NameTable, settings: Settings, exposure: Exposure) -> ToolList:
    chosen = {tool for server in servers.values() for tool in server.tools if _is_listed(tool, exposure)}
    # By name, because a server's own order may change with every start.
    direct = {name: tool for name, tool in sorted(table.listed.items(), key=_place) if tool in chosen} if chosen else {}

    # While a server has no catalog, its tools can be reached only by search.
    names = set(_SEARCH_AND_CALL) if exposure.mode == "search" or is_incomplete(servers) else set()
    names |= {"describe_tools"} if exposure.detail == "lite" and direct else set()
    names |= {"search_tools", "describe_tools"} if exposure.mode == "code" else set()
    names |= {"execute_code"} if exposure.mode != "direct" and settings.scripts else set()
    names |= {"read_result"} if settings.results.max_tokens else set()
    definitions = {name: definition for name, definition in META_TOOLS.items() if name in names}
    if search := definitions.get("search_tools"):
        definitions["search_tools"] = {
            **search,
            "description": f"{search['description']} Servers: {_server_list(servers)}",
        }

    definitions |= {name: as_listed(settings, exposure, name, tool) for name, tool in direct.items()}
    instructions = _own_instructions(servers) if exposure.mode == "direct" else _INSTRUCTIONS
    return ToolList(definitions, direct, instructions, _app_tools(servers, direct))


def _place(entry: tuple[str, Tool]) -> tuple[str, str]:
    return entry[1].server, entry[1].name


def _own_instructions(servers: Mapping[str, ServerView]) -> str | None:
    """The shortest come first, since a client may cut what it takes for one server's."""
    told = [server for server in servers.values() if server.tools and server.instructions.strip()]
    parts = [f"# The server {server.name}\n{server.instructions.strip()}" for server in told]
    return "\n\n".join(sorted(parts, key=len)) or None


def _servers_with_apps(direct: Mapping[str, Tool]) -> set[str]:
    return {tool.server for tool in direct.values() if resource_of(tool)}


def _app_tools(servers: Mapping[str, ServerView], direct: Mapping[str, Tool]) -> dict[str, Tool]:
    """A name that two servers' Apps share is left out, since a call by it could reach the wrong one."""
    tools = [tool for name in _servers_with_apps(direct) for tool in servers[name].app_tools]
    uses = Counter([*(tool.name for tool in tools), *direct, *META_TOOLS])
    return dict(sorted(((tool.name, tool) for tool in tools if uses[tool.name] == 1), key=_place))


def _only_for(audience: str, definition: Json) -> Json:
    meta = definition.get("_meta", {})
    return definition | {"_meta": meta | {"ui": as_object(meta.get("ui")) | {"visibility": [audience]}}}


def as_listed(settings: Settings, exposure: Exposure, name: str, tool: Tool) -> Json:
    # A client checks results against an output schema, which a result that was cut would break.
    with_output = not settings.results.max_tokens
    definition = _TRIMS[exposure.detail](listed_definition(tool, name, with_output=with_output))
    if tool.pinned:
        definition["_meta"] = {**definition.get("_meta", {}), "anthropic/alwaysLoad": True}
    return definition


def _is_listed(tool: Tool, exposure: Exposure) -> bool:
    if exposure.mode != "search":
        return exposure.mode == "direct"
    return tool.pinned or (
        exposure.defer_over > 0 and len(token_count.definition_text(tool.definition)) <= exposure.defer_over
    )


def is_incomplete(servers: Mapping[str, ServerView]) -> bool:
    return any(server.usable and not server.listed for server in servers.values())


def _server_list(servers: Mapping[str, ServerView]) -> str:
    """Names first, as many as fit; then descriptions, in the room that is left."""
    entries: dict[str, str] = {}
    room = _SERVER_LIST_TOKENS
    for name in servers:
        if (cost := token_count.estimate(name) + 1) > room:
            break
        entries[name], room = name, room - cost
    for name in entries:
        description = one_line(servers[name].description, 80)
        if description and (cost := token_count.estimate(description) + 1) <= room:
            entries[name], room = f"{name} ({description})", room - cost
    rest = len(servers) - len(entries)
    # A comma is a token, and only entries of several words need one.
    separator = ", " if any(" " in entry for entry in entries.values()) else " "
    return (separator.join(entries.values()) or "none") + (f" and {rest} more" if rest else "")
