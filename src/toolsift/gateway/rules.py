"""The user's rules for one server's tools. They are judged on the real tool, however it is reached."""

import re

from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ServerSettings
from toolsift.text import compact_json, count, matches_any, some

_UP_TO_A_READING_VERB = re.compile(
    r"((?:[A-Za-z]+[_-])??(?:get|list|search|read|find|describe|fetch|show))([_-]|(?=[A-Z])|$)"
)
_WRITING_VERB = re.compile(
    r"create|update|delete|remove|replace|write|set(?!tings)|add|edit|modify|send", re.IGNORECASE
)


def tool_of(entry: ServerEntry, definition: Json) -> Tool:
    settings, own = entry.settings, entry.settings.for_tool(definition["name"])
    return Tool(
        entry.name,
        definition,
        server_description=settings.description,
        user_description=own.description,
        keywords=own.keywords,
        tags=settings.tags,
        category=" ".join(own.category.split()),
        prefix=settings.prefix,
        effect=own.effect,
        needs_confirmation=matches_any(definition["name"], settings.confirm),
    )


def is_included(name: str, settings: ServerSettings) -> bool:
    return matches_any(name, settings.include) and not matches_any(name, settings.exclude)


def is_allowed(tool: Tool, settings: ServerSettings) -> bool:
    return is_included(tool.name, settings) and (tool.read_only or not settings.read_only)


def effect_advice(entry: ServerEntry, catalog: Catalog) -> list[str]:
    """For the user, if `readOnly` hides tools only because their server does not say what they do."""
    tools = [tool_of(entry, d) for d in catalog.tools if is_included(d["name"], entry.settings)]
    unknown = [tool.name for tool in tools if not tool.effect and "readOnlyHint" not in tool.annotations]
    if not (entry.settings.read_only and unknown):
        return []
    reading = {
        name: verb for name in unknown if (verb := _UP_TO_A_READING_VERB.match(name)) and not _WRITING_VERB.search(name)
    }
    globs: dict[str, None] = {}
    for name, verb in reading.items():
        glob = verb[0] + "*" if verb[0] != name else name
        too_wide = any(matches_any(t.name, [glob]) and t.name not in reading and not t.read_only for t in tools)
        globs[name if too_wide else glob] = None
    setting = compact_json({glob: {"effect": "read"} for glob in globs or ["NAME"]})
    hidden = f'"readOnly" hides {count(len(unknown), "tool")} with no read-only hint: {some(unknown, 5)}.'
    return [f'{hidden} To offer those that only read, check and add "tools": {setting}']
