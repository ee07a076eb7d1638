"""Tell the user of rules that probably do not do what was meant."""

import re
from collections.abc import Mapping

from toolsift.catalog.schema import parameters
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.config.load import ServerEntry
from toolsift.config.settings import ProfileSettings
from toolsift.text import compact_json, count, matches_any, some
from toolsift.view.rules import has_server, is_included, tool_of

_UP_TO_A_READING_VERB = re.compile(
    r"((?:[A-Za-z]+[_-])??(?:get|list|search|read|find|describe|fetch|show))([_-]|(?=[A-Z])|$)"
)
_WRITING_VERB = re.compile(
    r"_and_|_or_|purge|create|update|delete|remove|replace|write|set(?!tings)|add|edit|modify|send", re.IGNORECASE
)


def fixed_argument_advice(entry: ServerEntry, catalog: Catalog) -> list[str]:
    """A misspelt name would leave the real parameter to the model, and a wrong value fails every call."""
    if not any(own.arguments for own in entry.settings.tools.values()):
        return []
    from toolsift.catalog.validation import Checker

    tools, notes = [tool_of(entry, definition) for definition in catalog.tools], []
    for pattern, own in entry.settings.tools.items():
        schemas = [tool.own_input_schema for tool in tools if matches_any(tool.name, [pattern])]
        if not schemas and pattern.startswith((f"{entry.name}.", f"{entry.name}__")):
            continue  # It is an id, and the config holds the same settings under the tool's name.
        for key, value in own.arguments.items():
            found = [(schema, p.schema) for schema in schemas for p in parameters(schema, schema) if p.name == key]
            if not found:
                notes.append(f'No tool that fits "{pattern}" has a parameter "{key}". Check its "arguments".')
            elif not all(Checker(schema).accepts(value, part) for schema, part in found):
                notes.append(f'The fixed value of "{key}" under "{pattern}" does not fit that parameter\'s schema.')
    return notes


def effect_advice(entry: ServerEntry, catalog: Catalog, profiles: Mapping[str, ProfileSettings]) -> list[str]:
    """It has advice if `readOnly` hides tools only because their server does not say what they do."""
    unknown = _without_hints(_included(entry, catalog))
    reading_only = [name for name, own in profiles.items() if own.read_only and has_server(own, entry.name)]
    if not (unknown and (entry.settings.read_only or reading_only)):
        return []
    setting = compact_json(reading_rules(entry, catalog) or {"NAME": {"effect": "read"}})
    where = "" if entry.settings.read_only else f" in the profile {some(reading_only)}"
    hidden = f'"readOnly"{where} hides {count(len(unknown), "tool")} with no read-only hint: {some(unknown, 5)}.'
    return [f'{hidden} To offer those that only read, check and add "tools": {setting}']


def reading_rules(entry: ServerEntry, catalog: Catalog) -> Json:
    """Settings for the server's "tools" that mark those with no hint whose names suggest reading, and no others."""
    tools = _included(entry, catalog)
    reading = {
        name: verb
        for name in _without_hints(tools)
        if (verb := _UP_TO_A_READING_VERB.match(name)) and not _WRITING_VERB.search(name)
    }
    rules = {}
    for name, verb in reading.items():
        glob = verb[0] + "*" if verb[0] != name else name
        too_wide = any(matches_any(t.name, [glob]) and t.name not in reading and not t.read_only for t in tools)
        rules[name if too_wide else glob] = {"effect": "read"}
    return rules


def _included(entry: ServerEntry, catalog: Catalog) -> list[Tool]:
    return [tool_of(entry, own) for own in catalog.tools if is_included(own["name"], entry.settings)]


def _without_hints(tools: list[Tool]) -> list[str]:
    return [tool.name for tool in tools if not tool.effect and "readOnlyHint" not in tool.annotations]
