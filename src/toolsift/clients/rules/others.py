"""The clients that have few rules outside a server's entry."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from toolsift.catalog.tool import Tool, as_list, as_object
from toolsift.clients import places
from toolsift.clients.formats import at
from toolsift.clients.rules.policy import (
    READING_TOOLS,
    Effect,
    Policy,
    Rule,
    identifier,
    strictest_first,
    switched_off,
    texts,
)
from toolsift.text import quoted

_ALL_TOOLS = (*READING_TOOLS, "call_tool", "execute_code")
_ZED_EFFECTS = {"allow": Effect.ALLOW, "confirm": Effect.ASK, "deny": Effect.DENY}
_GOOSE_EFFECTS = {"never_allow": Effect.DENY, "ask_before": Effect.ASK, "always_allow": Effect.ALLOW}


def read_copilot(policy: Policy) -> None:
    folder = policy.file.place.path.parent
    policy.full_name = "{}/{}".format
    for file in (folder / "settings.json", folder / "config.json"):
        policy.contexts[0] += switched_off(policy.read(file).get("disabledMcpServers"), file, '"disabledMcpServers"')
    policy.read_agents(places.within(folder, "agents/*.md"))
    for project in policy.projects:
        policy.read_agents(places.within(project, ".github/agents/*.md"))
        for file in places.within(project, ".github/copilot/settings*.json"):
            off = switched_off(policy.read(file).get("disabledMcpServers"), file, '"disabledMcpServers"')
            policy.contexts.append([*off, *policy.contexts[0]])


def read_vscode(policy: Policy) -> None:
    policy.full_name = "{}/{}".format
    policy.read_agents(places.within(policy.file.place.path.parent, "prompts/*.md", "prompts/*.toolsets.jsonc"))
    for project in policy.projects:
        policy.read_agents(places.within(project / ".github", "agents/*.md", "chatmodes/*.md", "prompts/*.md"))


def read_cursor(policy: Policy) -> None:
    def rules(file: Path) -> list[Rule]:
        permissions = policy.read(file).get("permissions")
        return [
            policy.named(effect, found[1] if ":" in found[1] else f"{found[1]}:*", file, f"the rule {quoted(written)}")
            for key, effect in {"deny": Effect.DENY, "allow": Effect.ALLOW}.items()
            for written in texts(at(permissions, [key]))
            if (found := re.fullmatch(r"Mcp\((.+)\)", written))
        ]

    def how_to_allow(rule: Rule, entry: str, tools: Sequence[str]) -> tuple[str, str]:
        return f'to "permissions.allow" in {rule.file}', ", ".join(f'"Mcp({entry}:{tool})"' for tool in tools or "*")

    policy.full_name, policy.how_to_allow = "{}:{}".format, how_to_allow
    user = rules(policy.file.place.path.with_name("cli-config.json"))
    projects = (rules(project / ".cursor" / "cli.json") for project in policy.projects)
    policy.contexts = [user, *(strictest_first([*user, *own]) for own in projects if own)]
    _read_mcp_hooks(policy, ".cursor/hooks.json", "<system:cursor|Cursor|%PROGRAMDATA%/Cursor>")


def read_windsurf(policy: Policy) -> None:
    _read_mcp_hooks(policy, ".windsurf/hooks.json", "<system:windsurf|Windsurf|%PROGRAMDATA%/Windsurf>")


def _read_mcp_hooks(policy: Policy, in_project: str, system: str) -> None:
    """These clients give a hook every MCP call to judge, and each would now be one of toolsift's."""
    files = [policy.file.place.path.with_name("hooks.json"), *places.find(f"{system}/hooks.json")]
    for file in (*files, *(project / in_project for project in policy.projects)):
        for event, hooks in as_object(policy.read(file).get("hooks")).items():
            if any("mcp" in f"{event} {at(hook, ['matcher'])}".lower() for hook in as_list(hooks)):
                policy.guard(lambda _: True, file, f"the {event} hook")


def read_cline(policy: Policy) -> None:
    path = policy.file.place.path
    policy.how_to_allow = lambda _, entry, tools: (
        f'to the entry "{entry}" in {path}',
        f'"autoApprove": {json.dumps(list(tools or _ALL_TOOLS))}',
    )
    for server, entry in policy.entries.items():
        for tool in texts(at(entry, ["autoApprove"])):
            policy.contexts[0].append(policy.named(Effect.ALLOW, f"{server}.{tool}", path, '"autoApprove"'))


def read_goose(policy: Policy) -> None:
    file = policy.file.place.path.with_name("permission.yaml")
    policy.full_name = lambda server, tool: f"{identifier(server).lower()}__{tool}"
    policy.how_to_allow = lambda _, entry, tools: (
        f'to "always_allow" in {file}',
        ", ".join(f"{entry}__{tool}" for tool in tools or _ALL_TOOLS),
    )
    user = policy.read(file).get("user")
    for key, effect in _GOOSE_EFFECTS.items():
        policy.contexts[0] += [
            policy.named(effect, name, file, f"{name} under {key}") for name in texts(at(user, [key]))
        ]


def read_zed(policy: Policy) -> None:
    path, agent = policy.file.place.path, policy.file.document.get("agent")
    policy.full_name = "mcp:{}:{}".format
    policy.how_to_allow = lambda _, entry, tools: (
        f'to "agent.tool_permissions.tools" in {path}',
        ", ".join(f'"mcp:{entry}:{tool}": {{"default": "allow"}}' for tool in tools or _ALL_TOOLS),
    )
    rules = policy.contexts[0]
    for name, own in as_object(at(agent, ["tool_permissions", "tools"])).items():
        effect = _ZED_EFFECTS.get(str(at(own, ["default"])))
        rule = policy.named(effect or Effect.ALLOW, name, path, f'{quoted(name)} under "tool_permissions"')
        if any(value for key, value in as_object(own).items() if key != "default"):
            policy.guard(rule.fits, path, f"the patterns of {rule.text}")
        elif effect is not None:
            rules.append(rule)
    if (effect := _ZED_EFFECTS.get(str(at(agent, ["tool_permissions", "default"])))) is not None:
        rules.append(Rule(effect, lambda _: True, path, '"tool_permissions.default"'))
    for name, profile in as_object(at(agent, ["profiles"])).items():
        policy.contexts.append([_zed_profile(path, name, profile), *rules])


def _zed_profile(path: Path, name: str, profile: object) -> Rule:
    """It offers the tools that it names, and the rest only if it says so, as the built-in "write" does."""
    rest = as_object(profile).get("enable_all_context_servers", name == "write")

    def leaves_out(tool: Tool) -> bool:
        return not as_object(at(profile, ["context_servers", tool.server, "tools"])).get(tool.name, rest)

    return Rule(Effect.DENY, leaves_out, path, f"the profile {quoted(name)}")
