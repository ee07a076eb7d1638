"""Tools as the text that a model reads. Every token here is paid for on every search."""

from toolsift.catalog.schema import description_of, parameters
from toolsift.catalog.signature import OMITTED, display_name, signature
from toolsift.catalog.tool import Tool
from toolsift.gateway.view import ServerView
from toolsift.text import clip, compact_json, count, first_sentence, one_line

_PARAMETER_NOTES_CHARS = 480
_INSTRUCTIONS_CHARS = 3_000


def brief(tool: Tool) -> str:
    return _headline(tool, signature(tool.input_schema, 150), 110)


def detailed(tool: Tool) -> str:
    """Enough to call the tool: a fuller signature, and what its parameters mean."""
    lines, room = [_headline(tool, signature(tool.input_schema, 520), 200)], _PARAMETER_NOTES_CHARS
    for parameter in parameters(tool.input_schema, tool.input_schema):
        description = description_of(parameter.schema, tool.input_schema)
        # A required parameter's later sentences often hold its format.
        note = one_line(description, 130) if parameter.required else first_sentence(description, 80)
        if note and room <= 0:
            return "\n".join([*lines, f"  {OMITTED}"])
        if note:
            lines.append(f"  {display_name(parameter.name)}: {note}")
            room -= len(lines[-1])
    return "\n".join(lines)


def named(tool: Tool) -> str:
    return _headline(tool, "", 90)


def whole(tool: Tool) -> str:
    parts = [tool.id + _mark(tool), tool.description.strip(), f"Input schema: {compact_json(tool.input_schema)}"]
    if tool.output_schema:
        parts.append(f"Output schema: {compact_json(tool.output_schema)}")
    if tool.annotations.get("destructiveHint") is True and not tool.read_only:
        parts.append("Its server marks it as destructive.")
    return "\n".join(filter(None, parts))


def server_line(server: ServerView, state: str = "") -> str:
    description = f": {one_line(server.description, 100)}" if server.description else ""
    return f"{server.name} ({state or count(len(server.tools), 'tool')}){description}"


def server_page(server: ServerView) -> str:
    parts = [server_line(server)]
    if server.instructions.strip():
        parts.append(f"Its instructions:\n{clip(server.instructions.strip(), _INSTRUCTIONS_CHARS)}")
    return "\n".join([*parts, f"search_tools(server={compact_json(server.name)}) lists its tools."])


def _headline(tool: Tool, parameters: str, sentence_chars: int) -> str:
    return f"{tool.id}{parameters}{_mark(tool)} {first_sentence(tool.description, sentence_chars)}".rstrip()


def _mark(tool: Tool) -> str:
    return " [read-only]" if tool.read_only else ""
