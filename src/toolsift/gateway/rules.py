"""The user's rules for one server's tools. They are judged on the real tool, however it is reached."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from toolsift.catalog.schema import parameters
from toolsift.catalog.tool import Catalog, Json, Tool, as_object
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ProfileSettings, ServerSettings
from toolsift.text import compact_json, count, matches_any, some

_UP_TO_A_READING_VERB = re.compile(
    r"((?:[A-Za-z]+[_-])??(?:get|list|search|read|find|describe|fetch|show))([_-]|(?=[A-Z])|$)"
)
_WRITING_VERB = re.compile(
    r"_and_|_or_|purge|create|update|delete|remove|replace|write|set(?!tings)|add|edit|modify|send", re.IGNORECASE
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
        pinned=matches_any(definition["name"], settings.pin),
        fixed_arguments=_fixed_arguments(settings, definition) if settings.tools else {},
    )


def has_server(profile: ProfileSettings, name: str) -> bool:
    return matches_any(name, profile.servers) and not matches_any(name, profile.exclude_servers)


def within_profile(tool: Tool, profile: ProfileSettings) -> Tool | None:
    """The tool as a profile offers it, if it does. A profile can only take away, or ask for more confirmations."""

    def fits(globs: Sequence[str]) -> bool:
        return matches_any(tool.id, globs) or matches_any(tool.name, globs)

    if not fits(profile.include) or fits(profile.exclude) or (profile.read_only and not tool.read_only):
        return None
    if not (fits(profile.confirm) or fits(profile.pin)):
        return tool
    return replace(
        tool,
        needs_confirmation=tool.needs_confirmation or fits(profile.confirm),
        pinned=tool.pinned or fits(profile.pin),
    )


def _fixed_arguments(settings: ServerSettings, definition: Json) -> Json:
    """Under a glob, a value goes only to the tools that have such a parameter."""
    name = definition["name"]
    fixed: Json = {}
    for pattern in sorted((pattern for pattern, own in settings.tools.items() if own.arguments), key=name.__eq__):
        if matches_any(name, [pattern]):
            schema = as_object(definition.get("inputSchema"))
            declared = {parameter.name for parameter in parameters(schema, schema)}
            fixed |= {
                key: value
                for key, value in settings.tools[pattern].arguments.items()
                if key in declared or pattern == name
            }
    return fixed


def is_included(name: str, settings: ServerSettings) -> bool:
    return matches_any(name, settings.include) and not matches_any(name, settings.exclude)


def is_allowed(tool: Tool, settings: ServerSettings) -> bool:
    return is_included(tool.definition["name"], settings) and (not settings.read_only or tool.read_only)


def fixed_argument_advice(entry: ServerEntry, catalog: Catalog) -> list[str]:
    """For the user: a misspelt name would leave the real parameter to the model, and a wrong value fails every call."""
    if not any(own.arguments for own in entry.settings.tools.values()):
        return []
    from toolsift.catalog.validation import Checker

    tools, notes = [tool_of(entry, definition) for definition in catalog.tools], []
    for pattern, own in entry.settings.tools.items():
        schemas = [tool.own_input_schema for tool in tools if matches_any(tool.name, [pattern])]
        for key, value in own.arguments.items():
            found = [(schema, p.schema) for schema in schemas for p in parameters(schema, schema) if p.name == key]
            if not found:
                notes.append(f'No tool that fits "{pattern}" has a parameter "{key}". Check its "arguments".')
            elif not all(Checker(schema).accepts(value, part) for schema, part in found):
                notes.append(f'The fixed value of "{key}" under "{pattern}" does not fit that parameter\'s schema.')
    return notes


def effect_advice(entry: ServerEntry, catalog: Catalog, profiles: Mapping[str, ProfileSettings]) -> list[str]:
    """For the user, if `readOnly` hides tools only because their server does not say what they do."""
    tools = [tool_of(entry, d) for d in catalog.tools if is_included(d["name"], entry.settings)]
    unknown = [tool.name for tool in tools if not tool.effect and "readOnlyHint" not in tool.annotations]
    reading_only = [name for name, own in profiles.items() if own.read_only and has_server(own, entry.name)]
    if not (unknown and (entry.settings.read_only or reading_only)):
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
    where = "" if entry.settings.read_only else f" in the profile {some(reading_only)}"
    hidden = f'"readOnly"{where} hides {count(len(unknown), "tool")} with no read-only hint: {some(unknown, 5)}.'
    return [f'{hidden} To offer those that only read, check and add "tools": {setting}']
