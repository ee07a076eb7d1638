"""The tool list that a client gets. It depends on nothing that changes while running, so prompt caches hold."""

from toolsift.catalog import tokens
from toolsift.catalog.tool import Json
from toolsift.gateway.view import View
from toolsift.text import one_line

INSTRUCTIONS = "The user's tools are behind search_tools. Search, then call."
_SERVER_LIST_TOKENS = 220
_TEXT = {"type": "string"}
_WHOLE_NUMBER = {"type": "integer"}
# One plain type each, and no limits: clients and local models' grammars break on anything more.
_CALL = {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": True}, "arguments_json": _TEXT}


def _tool(name: str, description: str, properties: Json, required: str = "", *, reads: bool = True) -> Json:
    schema = {"type": "object", "properties": properties} | ({"required": [required]} if required else {})
    # Claude Code would otherwise hide these behind a tool search of its own.
    extras = {"_meta": {"anthropic/alwaysLoad": True}} | ({"annotations": {"readOnlyHint": True}} if reads else {})
    return {"name": name, "description": description, "inputSchema": schema, **extras}


META_TOOLS: dict[str, Json] = {
    tool["name"]: tool
    for tool in (
        _tool(
            "search_tools",
            'Find tools by a short English "action + object" query. Omit query to browse.',
            {
                "query": _TEXT,
                "server": _TEXT,
                "category": _TEXT,
                "tag": _TEXT,
                "limit": _WHOLE_NUMBER,
                "offset": _WHOLE_NUMBER,
            },
        ),
        _tool(
            "describe_tools",
            "Full docs and schemas for tool ids or server names.",
            {"names": {"type": "array", "items": _TEXT}},
            "names",
        ),
        _tool("call_readonly_tool", "Like call_tool, for tools marked read-only. Prefer it for those.", _CALL, "name"),
        _tool(
            "call_tool",
            "Call a tool by its id from search_tools. Pass arguments, or arguments_json as a string.",
            _CALL,
            "name",
            reads=False,
        ),
    )
}


def tool_list(view: View) -> list[Json]:
    search, *others = META_TOOLS.values()
    return [{**search, "description": f"{search['description']} Servers: {_server_list(view)}"}, *others]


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
