"""The definitions of toolsift's own tools. Every token here is paid for in every conversation."""

from toolsift.catalog.tool import Json

_TEXT = {"type": "string"}
_WHOLE_NUMBER = {"type": "integer"}
# One plain type each, and no limits: clients and local models' grammars break on anything more.
_CALL = {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": True}, "arguments_json": _TEXT}


def _tool(name: str, description: str, properties: Json, required: str = "", *, reads: bool = True) -> Json:
    schema = {"type": "object", "properties": properties} | ({"required": [required]} if required else {})
    # Claude Code would otherwise hide these behind a tool search of its own.
    extras: Json = {"_meta": {"anthropic/alwaysLoad": True}}
    extras |= {"annotations": {"readOnlyHint": True}} if reads else {}
    return {"name": name, "description": description, "inputSchema": schema, **extras}


META_TOOLS: dict[str, Json] = {
    tool["name"]: tool
    for tool in (
        _tool(
            "search_tools",
            "Find tools by short English query: action + object. Omit to browse.",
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
            "describe_tools", "Full docs of tools or servers.", {"names": {"type": "array", "items": _TEXT}}, "names"
        ),
        _tool("call_readonly_tool", "call_tool for [read-only] tools. Prefer it.", _CALL, "name"),
        _tool("call_tool", "Call a tool by id.", _CALL, "name", reads=False),
        _tool(
            "read_result",
            "Read a stored result or resource URI.",
            {
                "id": _TEXT,
                "path": _TEXT,
                "grep": _TEXT,
                "offset": _WHOLE_NUMBER,
                "limit": _WHOLE_NUMBER,
                "context": _WHOLE_NUMBER,
            },
            "id",
        ),
        _tool(
            "execute_code",
            "Run a sandboxed script; returns prints and last value. "
            "Python: await server.tool(a=1), call(id, args), load_result(id). Lua: server.tool{a=1}:await().",
            {"code": _TEXT, "language": {**_TEXT, "enum": ["python", "lua"]}, "timeout": {"type": "number"}},
            "code",
            reads=False,
        ),
    )
}
