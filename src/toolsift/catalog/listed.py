"""A server's tool as it appears in a client's own list."""

from toolsift.catalog.safe_schema import safe_input_schema, safe_schema, with_sorted_keys
from toolsift.catalog.tool import Json, Tool, as_list, as_object, as_text

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


def listed_definition(tool: Tool, name: str, *, with_output: bool) -> Json:
    """Only well-formed fields, since a client rejects the whole list for one bad one."""
    annotations = {hint: tool.annotations[hint] for hint in _HINTS if isinstance(tool.annotations.get(hint), bool)}
    if tool.effect:
        annotations["readOnlyHint"] = tool.read_only
    if title := as_text(tool.annotations.get("title")):
        annotations["title"] = title
    icons = [icon for icon in map(as_object, as_list(tool.definition.get("icons"))) if as_text(icon.get("src"))]
    optional = {
        "title": as_text(tool.definition.get("title")),
        "outputSchema": with_output and tool.output_schema.get("type") == "object" and _output(tool.output_schema),
        "annotations": annotations,
        "icons": [{key: icon[key] for key in ("src", "mimeType") if as_text(icon.get(key))} for icon in icons],
        "_meta": with_sorted_keys(as_object(tool.definition.get("_meta"))),
    }
    definition = {"name": name, "description": tool.description, "inputSchema": safe_input_schema(tool.input_schema)}
    return definition | {key: value for key, value in optional.items() if value}


def _output(schema: Json) -> Json:
    """It allows further members, since toolsift may add a note to a result."""
    return {
        key: value for key, value in safe_schema(schema).items() if key not in ("additionalProperties", "maxProperties")
    }
