"""The tool list that a client gets. It depends on no server's health or timing, so prompt caches hold."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from toolsift.catalog import tokens
from toolsift.catalog.listed import listed_definition
from toolsift.catalog.tool import Json, Tool
from toolsift.gateway.meta_tools import META_TOOLS
from toolsift.gateway.view import View
from toolsift.text import one_line

_INSTRUCTIONS = "The user's tools are behind search_tools. Search, then call."
_SERVER_LIST_TOKENS = 220


@dataclass(frozen=True)
class ToolList:
    definitions: dict[str, Json]
    direct: dict[str, Tool]
    """The servers' own tools among them."""


_lists: WeakKeyDictionary[View, ToolList] = WeakKeyDictionary()


def tool_list(view: View) -> ToolList:
    if view not in _lists:
        direct = view.names.listed if view.config.settings.mode == "direct" else {}
        # While a server has no catalog, its tools can be reached only by search.
        incomplete = any(server.usable and not server.listed for server in view.servers.values())
        meta = dict(META_TOOLS) if view.config.settings.mode == "search" or incomplete else {}
        if search := meta.get("search_tools"):
            meta["search_tools"] = {**search, "description": f"{search['description']} Servers: {_server_list(view)}"}
        _lists[view] = ToolList(meta | {name: listed_definition(tool, name) for name, tool in direct.items()}, direct)
    return _lists[view]


def instructions(view: View) -> str | None:
    return _INSTRUCTIONS if view.config.settings.mode == "search" else None


def _server_list(view: View) -> str:
    """Names first, as many as fit; then descriptions, in the room that is left."""
    entries: dict[str, str] = {}
    room = _SERVER_LIST_TOKENS
    for name in view.servers:
        if (cost := tokens.estimate(name) + 1) > room:
            break
        entries[name], room = name, room - cost
    for name in entries:
        description = one_line(view.servers[name].description, 80)
        if description and (cost := tokens.estimate(description) + 1) <= room:
            entries[name], room = f"{name} ({description})", room - cost
    rest = len(view.servers) - len(entries)
    return (", ".join(entries.values()) or "none") + (f" and {rest} more" if rest else "")
