"""MCP Apps: a tool may name a page that the client shows with its result, and that page may call tools itself."""

from toolsift.catalog.tool import Json, Tool, as_object, as_text

APPS_EXTENSION = "io.modelcontextprotocol/ui"


def shows_apps(capabilities: Json) -> bool:
    return APPS_EXTENSION in as_object(capabilities.get("extensions"))


def resource_of(tool: Tool) -> str:
    """The URI of its page, if it has one."""
    meta = as_object(tool.definition.get("_meta"))
    return as_text(as_object(meta.get("ui")).get("resourceUri")) or as_text(meta.get("ui/resourceUri"))


def is_visible_to(audience: str, tool: Tool) -> bool:
    """The audience is "model" or "app". A tool that does not say is for both."""
    visibility = as_object(as_object(tool.definition.get("_meta")).get("ui")).get("visibility")
    return audience in visibility if isinstance(visibility, list | str) else True
