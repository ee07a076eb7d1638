"""opencode: `tools` and `permission`, in each config file and for each agent. The last rule that fits wins."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from toolsift.catalog.tool import as_list, as_object
from toolsift.clients import formats, places
from toolsift.clients.formats import at
from toolsift.clients.rules.policy import Effect, Policy, Rule, front_matter, identifier
from toolsift.config.files import read_text
from toolsift.errors import ConfigError
from toolsift.text import compact_json, quoted

_EFFECTS = {"allow": Effect.ALLOW, "ask": Effect.ASK, "deny": Effect.DENY, "True": Effect.ALLOW, "False": Effect.DENY}
_AGENT_FILES = ("agent/**/*.md", "agents/**/*.md", "mode/*.md", "modes/*.md")
_EVERYONE = ""

Layers = dict[str, list[Rule]]
"""Each agent's own rules, and everyone's, in the order in which they are written."""


def read(policy: Policy) -> None:
    path, client = policy.file.place.path, policy.file.place.client
    policy.full_name = lambda server, tool: f"{identifier(server)}_{identifier(tool)}"
    policy.how_to_allow = lambda _, entry, tools: _how_to_allow(path, entry, tools)
    policy.add_projects(_projects())

    files = places.within(path.parent, "config.json", "opencode.json", "opencode.jsonc")
    files += [] if path in files else [path]
    files += places.find("<OPENCODE_CONFIG|>", "<system:opencode|opencode|%PROGRAMDATA%/opencode>/opencode.json*")
    for file in files:
        document = policy.read(file)
        if file != path:
            policy.overrides(file, as_object(document.get("mcp")))
        if isinstance(milliseconds := at(document, ["experimental", "mcp_timeout"]), int | float):
            policy.timeout = milliseconds / 1000
    user = _layers(policy, files, path.parent)
    projects = [
        _layers(policy, places.within(project, *client.project_files), project / ".opencode")
        for project in policy.projects
    ]
    policy.contexts = []
    for own in ({}, *filter(None, projects)):
        for agent in dict.fromkeys([_EVERYONE, *user, *own]):
            rules = [rule for who in (_EVERYONE, agent) for layers in (user, own) for rule in layers.get(who, ())]
            policy.contexts.append([*reversed(rules), Rule(Effect.ALLOW, lambda _: True)])


def _projects() -> Iterator[str]:
    """The folders in which opencode has been used."""
    for file in places.find("<XDG_DATA_HOME|~/.local/share>/opencode/opencode.db"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            for query in ("SELECT worktree FROM project", "SELECT DISTINCT directory FROM session"):
                yield from (folder for (folder,) in database.execute(query))


def _layers(policy: Policy, files: Sequence[Path], folder: Path) -> Layers:
    sections: list[tuple[str, Path, object]] = []
    for file in files:
        sections.append((_EVERYONE, file, document := policy.read(file)))
        for key in ("mode", "agent", "agents"):
            sections += [(name, file, own) for name, own in as_object(document.get(key)).items()]
    for file in places.within(folder, *_AGENT_FILES):
        try:
            sections.append((file.stem, file, formats.parse(front_matter(read_text(file)), file.with_suffix(".yaml"))))
        except ConfigError:
            policy.read_agents([file])
    layers: Layers = defaultdict(list)
    for agent, file, section in sections:
        for rule in _rules(policy, agent, file, section):
            layers[agent].append(rule)
    return layers


def _rules(policy: Policy, agent: str, file: Path, section: object) -> Iterator[Rule]:
    permission = at(section, ["permission"])
    tables = {
        "tools": list(as_object(at(section, ["tools"])).items()),
        "permission": [("*", permission)] if isinstance(permission, str) else list(as_object(permission).items()),
        "permissions": [
            (rule.get("action"), {rule.get("resource", "*"): rule.get("effect")})
            for rule in map(as_object, as_list(at(section, ["permissions"])))
        ],
    }
    for key, table in tables.items():
        for pattern, written in table:
            # A table goes by what a tool acts on, which for an MCP tool is always "*".
            if (value := written.get("*") if isinstance(written, dict) else written) is None:
                continue
            text = f'{quoted(pattern)}: {quoted(value)} under "{key}"' + f" of the agent {agent}" * bool(agent)
            fix = f'Add "NAME_*": {compact_json(key == "tools" or "allow")} after it'
            rule = policy.named(_EFFECTS.get(str(value), Effect.DENY), str(pattern), file, text, fix)
            if str(value) in _EFFECTS:
                yield rule
            else:
                policy.guard(rule.fits, file, text)


def _how_to_allow(path: Path, entry: str, tools: Sequence[str]) -> tuple[str, str]:
    lines = (f'"{identifier(entry)}_{tool}": "allow"' for tool in tools or ["*"])
    return f'at the end of "permission" in {path}', ", ".join(lines)
