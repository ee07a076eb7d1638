"""The user's rules for one server's tools. They are judged on the real tool, however it is reached."""

from collections.abc import Sequence
from dataclasses import replace

from toolsift.catalog.schema import parameters, without_parameters
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ProfileSettings, ServerSettings
from toolsift.text import matches_any


def tool_of(entry: ServerEntry, definition: Json) -> Tool:
    settings, own = entry.settings, entry.settings.for_tool(definition["name"])
    fixed = _fixed_arguments(settings, definition) if settings.tools else {}
    return Tool(
        entry.name,
        definition,
        server_description=settings.description,
        user_description=own.description,
        keywords=own.keywords,
        examples=own.examples,
        tags=settings.tags,
        category=" ".join(own.category.split()),
        prefix=settings.prefix,
        effect=own.effect,
        needs_confirmation=matches_any(definition["name"], settings.confirm) or _needs_a_person(definition),
        pinned=matches_any(definition["name"], settings.pin),
        fixed_arguments=fixed,
        reduced_schema=without_parameters(as_object(definition.get("inputSchema")), fixed) if fixed else None,
    )


def _needs_a_person(definition: Json) -> bool:
    """Claude Code asks before each call of such a tool, but behind `call_tool` it cannot see the flag."""
    return as_object(definition.get("_meta")).get("anthropic/requiresUserInteraction") is True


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
