"""Claude Code: permissions and hooks in its settings, subagents, and each project's part of `.claude.json`."""

import glob
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolsift.catalog.tool import Tool, as_list, as_object
from toolsift.clients import places
from toolsift.clients.formats import at, by_name
from toolsift.clients.rules.policy import Effect, Policy, Rule, identifier, strictest_first, switched_off, texts
from toolsift.text import quoted

_MANAGED = "<system:claude-code|ClaudeCode|%PROGRAMFILES%/ClaudeCode>"
_PLUGINS = "<CLAUDE_CONFIG_DIR|~/.claude>/plugins/cache"
_EFFECTS = {"deny": Effect.DENY, "ask": Effect.ASK, "allow": Effect.ALLOW}


def read(policy: Policy) -> None:
    path, projects = policy.file.place.path, as_object(policy.file.document.get("projects"))
    policy.full_name = lambda server, tool: f"mcp__{identifier(server)}__{identifier(tool)}"
    policy.how_to_allow = _how_to_allow
    policy.add_projects(projects)

    files = places.find(f"{_MANAGED}/managed-settings.json", f"{_MANAGED}/managed-settings.d/*.json")
    files += places.find("<CLAUDE_CONFIG_DIR|~/.claude>/settings.json")
    user = [rule for file in files for rule in _settings(policy, file)]
    user.append(Rule(Effect.ASK, _always_asks, text='the server\'s "anthropic/requiresUserInteraction"'))
    policy.contexts = [strictest_first(user)]
    policy.read_agents(places.find("<CLAUDE_CONFIG_DIR|~/.claude>/agents/**/*.md"))

    for folder, own in projects.items():
        policy.overrides(path, by_name(at(own, ["mcpServers"])), f"the project {folder} in ")
    for project in policy.projects:
        rules = [
            rule
            for file in places.within(project, ".claude/settings.json", ".claude/settings.local.json")
            for rule in _settings(policy, file)
        ]
        own = projects.get(str(project)) or projects.get(project.as_posix())
        rules += switched_off(at(own, ["disabledMcpServers"]), path, f'"disabledMcpServers" of the project {project}')
        policy.contexts += [strictest_first([*user, *rules])] if rules else []
        policy.read_agents(places.within(project, ".claude/agents/**/*.md"))


def _always_asks(tool: Tool) -> bool:
    return at(tool.definition.get("_meta"), ["anthropic/requiresUserInteraction"]) is True


def _settings(policy: Policy, file: Path) -> list[Rule]:
    document, rules = policy.read(file), []
    policy.read_hooks(file, document)
    for plugin in (plugin for plugin, is_on in as_object(document.get("enabledPlugins")).items() if is_on):
        name, _, marketplace = map(glob.escape, plugin.partition("@"))
        for hooks in places.find(f"{_PLUGINS}/{marketplace}/{name}/*/hooks/hooks.json"):
            policy.read_hooks(hooks, policy.read(hooks))
    for key, effect in _EFFECTS.items():
        for written in texts(at(document, ["permissions", key])):
            name, has_condition, _ = written.strip().partition("(")
            if not name.startswith(("mcp_", "*")):
                continue
            pattern = f"{name}__*" if name.count("__") == 1 and "*" not in name else name
            rule = policy.named(effect, pattern, file, f"the {key} rule {quoted(written)}")
            if has_condition and effect != Effect.ALLOW:
                policy.guard(rule.fits, file, rule.text)
            else:
                rules.append(rule)
    return rules + _server_lists(policy, file, document)


def _server_lists(policy: Policy, file: Path, document: Mapping[str, Any]) -> list[Rule]:
    """These go by a server's name, command or URL, and toolsift would be a way round them."""
    denied = list(map(as_object, as_list(document.get("deniedMcpServers"))))
    if document.get("allowedMcpServers") is not None:
        policy.guard(lambda _: True, file, '"allowedMcpServers"')
    if any(set(item) != {"serverName"} for item in denied):
        policy.guard(lambda _: True, file, '"deniedMcpServers"')
    return switched_off([item["serverName"] for item in denied if "serverName" in item], file, '"deniedMcpServers"')


def _how_to_allow(rule: Rule, entry: str, tools: Sequence[str]) -> tuple[str, str]:
    server = f"mcp__{identifier(entry)}"
    names = [f"{server}__{tool}" for tool in tools] or [server]
    return f'to "permissions.allow" in {rule.file}', ", ".join(map(json.dumps, names))
