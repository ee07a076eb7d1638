"""Read a tool definition in any of the common formats as an MCP one."""

from collections.abc import Mapping
from typing import Any

from toolsift.catalog.tool import Json
from toolsift.text import clip

_SPELLINGS = {"inputSchema": ("input_schema", "parameters"), "outputSchema": ("output_schema",)}


def as_mcp(definition: Any) -> Json:
    """From MCP, OpenAI's chat or responses format, or Anthropic's; as a mapping or as an SDK's pydantic model."""
    fields = (
        definition.model_dump(by_alias=True, exclude_none=True) if hasattr(definition, "model_dump") else definition
    )
    if isinstance(fields, Mapping) and "name" not in fields:
        fields = fields.get("function") or fields.get("custom")
    if not (isinstance(fields, Mapping) and isinstance(fields.get("name"), str) and fields["name"].strip()):
        raise ValueError(f'A tool definition should be an object with a "name", not {clip(repr(definition), 80)}.')
    mcp = dict(fields)
    for key, others in _SPELLINGS.items():
        for other in others:
            if other in mcp and key not in mcp:
                mcp[key] = mcp.pop(other)
    return mcp
