"""The tool list that a client gets. It depends on no server's health or timing, so prompt caches hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from toolsift.catalog import tokens, trimming
from toolsift.catalog.listed import listed_definition
from toolsift.catalog.names import NameTable
from toolsift.catalog.tool import Json, Tool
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

    @property
    def texts(self) -> list[str]:
        """All that it puts into a model's context."""
        return [compact_json(list(self.definitions.values())), self.instructions or ""]


def build_list(servers: Mapping[str, ServerView], table: NameTable, settings: Settings, exposure: Exposure) -> ToolList:
    chosen = {tool for server in servers.values() for tool in server.tools if _is_listed(tool, exposure)}
    direct = {name: tool for name, tool in table.listed.items() if tool in chosen} if chosen else {}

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
    return ToolList(definitions, direct, None if exposure.mode == "direct" else _INSTRUCTIONS)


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
        exposure.defer_over > 0 and len(tokens.definition_text(tool.definition)) <= exposure.defer_over
    )


def is_incomplete(servers: Mapping[str, ServerView]) -> bool:
    return any(server.usable and not server.listed for server in servers.values())


def _server_list(servers: Mapping[str, ServerView]) -> str:
    """Names first, as many as fit; then descriptions, in the room that is left."""
    entries: dict[str, str] = {}
    room = _SERVER_LIST_TOKENS
    for name in servers:
        if (cost := tokens.estimate(name) + 1) > room:
            break
        entries[name], room = name, room - cost
    for name in entries:
        description = one_line(servers[name].description, 80)
        if description and (cost := tokens.estimate(description) + 1) <= room:
            entries[name], room = f"{name} ({description})", room - cost
    rest = len(servers) - len(entries)
    return (", ".join(entries.values()) or "none") + (f" and {rest} more" if rest else "")
