"""Tool definitions in the formats of providers and frameworks: read as MCP ones, and written from those."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Literal

from toolsift.catalog.tool import Json
from toolsift.text import clip

Api = Literal["openai", "openai-responses", "anthropic", "mcp"]

_SPELLINGS = {"inputSchema": ("input_schema", "parameters"), "outputSchema": ("output_schema",)}
_SCHEMA_ATTRIBUTES = ("parameters_json_schema", "params_json_schema", "tool_call_schema")
"""Where pydantic-ai, the OpenAI Agents SDK and LangChain keep a tool's parameters."""


def as_mcp(definition: Any) -> Json:
    """From MCP, OpenAI's or Anthropic's format, as a mapping or a pydantic model; a framework's tool; or a function."""
    fields = _fields_of(definition)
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


def for_api(definition: Json, api: Api) -> Json:
    """A listed MCP definition as that API takes it. It is a copy, which the caller may change."""
    return deepcopy(WRITERS[api](definition))


def _fields_of(definition: Any) -> object:
    if isinstance(definition, Mapping):
        return definition
    tool = getattr(definition, "tool_def", definition)  # pydantic-ai's Tool holds a ToolDefinition.
    for attribute in _SCHEMA_ATTRIBUTES:
        if (schema := getattr(tool, attribute, None)) is not None:
            return {"name": tool.name, "description": tool.description, "inputSchema": _as_json_schema(schema)}
    if hasattr(definition, "model_dump"):
        return definition.model_dump(by_alias=True, exclude_none=True)
    if callable(definition):
        from toolsift.catalog.functions import FunctionTool  # It loads pydantic, which dicts do not need.

        return FunctionTool(definition, lenient=True).definition
    return definition


def _as_json_schema(schema: Any) -> object:
    """LangChain's may be a pydantic class. If JSON cannot express that, the tool is still found by its words."""
    if not hasattr(schema, "model_json_schema"):
        return schema
    from pydantic import PydanticUserError

    try:
        return schema.model_json_schema()
    except PydanticUserError:
        return {}


def _plain(definition: Json, schema_key: str) -> Json:
    return {"name": definition["name"], "description": definition["description"], schema_key: definition["inputSchema"]}


WRITERS: dict[Api, Callable[[Json], Json]] = {
    "openai": lambda definition: {"type": "function", "function": _plain(definition, "parameters")},
    # This API is strict unless told otherwise, and a strict schema has no optional parameters or open objects.
    "openai-responses": lambda definition: {"type": "function", **_plain(definition, "parameters"), "strict": False},
    "anthropic": lambda definition: _plain(definition, "input_schema"),
    "mcp": dict,
}
