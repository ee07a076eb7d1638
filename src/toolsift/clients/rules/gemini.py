"""Gemini CLI: the policy engine's files, the older keys in its settings, hooks and subagents."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolsift.catalog.tool import Tool, as_list, as_object
from toolsift.clients import places
from toolsift.clients.formats import at
from toolsift.clients.rules.policy import Effect, Policy, Rule, server_is, switched_off, texts
from toolsift.text import compact_json, matches_any, quoted

_SYSTEM = "<system:gemini-cli|GeminiCli|%PROGRAMDATA%/gemini-cli>"
_DECISIONS = {"allow": Effect.ALLOW, "ask_user": Effect.ASK, "deny": Effect.DENY}
_PLAIN = {"toolName", "mcpName", "toolAnnotations", "decision", "priority", "denyMessage", "deny_message", "name"}
_WHEN = ("modes", "interactive", "subagent")
# A rule's rank is its tier plus a thousandth of its priority. The settings' keys have fixed ranks in the user's tier.
_PROJECT, _USER, _ADMIN = 3, 4, 5
_TOOL_LISTS = {
    ("excludeTools",): (Effect.DENY, 4.4),
    ("tools", "exclude"): (Effect.DENY, 4.4),
    ("tools", "confirmationRequired"): (Effect.ASK, 4.35),
    ("tools", "allowed"): (Effect.ALLOW, 4.3),
}
_TRUST, _SWITCH = 4.2, 9

Ranked = tuple[float, str, Rule]
"""A rule's rank, and the modes or subagent to which it is limited."""


def read(policy: Policy) -> None:
    path = policy.file.place.path
    policy.full_name = _full_name
    policy.how_to_allow = lambda _, entry, tools: _how_to_allow(path, entry, tools)
    policy.add_projects(policy.read(path.with_name("trustedFolders.json")))
    policy.add_projects(as_object(policy.read(path.with_name("projects.json")).get("projects")))

    user = _scope(policy, path, _USER)
    system = ("<GEMINI_CLI_SYSTEM_SETTINGS_PATH|>", f"{_SYSTEM}/settings.json", f"{_SYSTEM}/system-defaults.json")
    for file in places.find(*system):
        user += _settings(policy, file)
        policy.overrides(file, as_object(policy.read(file).get("mcpServers")))
    user += _policies(policy, places.find(f"{_SYSTEM}/policies/*.toml"), _ADMIN)
    for name, entry in policy.entries.items():
        if at(entry, ["trust"]) is True:
            user.append((_TRUST, "", Rule(Effect.ALLOW, server_is(name), path, '"trust": true')))
    state = policy.read(switches := path.with_name("mcp-server-enablement.json"))
    off = {name.lower() for name, switch in state.items() if switch is False or at(switch, ["enabled"]) is False}
    switch = Rule(Effect.OFF, lambda tool: tool.server.lower() in off, switches, "the switch", fix="Switch it on")
    user.append((_SWITCH, "", switch))

    projects = filter(
        None, (_scope(policy, project / ".gemini/settings.json", _PROJECT) for project in policy.projects)
    )
    policy.contexts = [
        [rule for _, own, rule in sorted(ranked, key=lambda one: (-one[0], -one[2].effect)) if own in ("", when)]
        for ranked in (user, *([*user, *own] for own in projects))
        for when in sorted({when for _, when, _ in ranked})
    ]


def _scope(policy: Policy, settings: Path, tier: int) -> list[Ranked]:
    folder = settings.parent
    policy.read_agents(places.within(folder, "agents/*.md"))
    rules = _policies(policy, places.within(folder, "policies/*.toml"), tier)
    return rules + _settings(policy, settings)


def _settings(policy: Policy, file: Path) -> list[Ranked]:
    document = policy.read(file)
    policy.read_hooks(file, document)
    switches = switched_off(at(document, ["mcp", "excluded"]), file, '"mcp.excluded"')
    if allowed := texts(at(document, ["mcp", "allowed"])):
        fix = 'Add "NAME" to it'
        switches.append(Rule(Effect.OFF, lambda tool: tool.server not in allowed, file, '"mcp.allowed"', fix=fix))
    rules: list[Ranked] = [(_SWITCH, "", rule) for rule in switches]
    for keys, (effect, rank) in _TOOL_LISTS.items():
        for name in texts(at(document, keys)):
            rule = _rule(effect, None, name.partition("(")[0], file, f'{quoted(name)} under "{".".join(keys)}"')
            rules.append((rank, "", rule))
    for key, tier in {"policyPaths": _USER, "adminPolicyPaths": _ADMIN}.items():
        for named in (Path(name).expanduser() for name in texts(document.get(key))):
            rules += _policies(policy, places.within(named, "*.toml") or [named], tier)
    return rules


def _policies(policy: Policy, files: Sequence[Path], tier: int) -> list[Ranked]:
    return [
        ranked
        for file in files
        for table in as_list(policy.read(file).get("rule"))
        for ranked in _table(policy, file, as_object(table), tier)
    ]


def _table(policy: Policy, file: Path, table: Mapping[str, Any], tier: int) -> Iterator[Ranked]:
    if table.keys() & {"commandPrefix", "commandRegex"}:  # These are for the shell.
        return
    priority, effect = table.get("priority"), _DECISIONS.get(str(table.get("decision")))
    rank = tier + (priority if isinstance(priority, int | float) else 0) / 1000
    when = compact_json([table.get(key) for key in _WHEN]) if table.keys() & set(_WHEN) else ""
    unknown = sorted(table.keys() - _PLAIN - set(_WHEN))
    server = str(table["mcpName"]) if "mcpName" in table else None
    for name in texts(table.get("toolName")) or ["*"]:
        text = f"the {table.get('decision')} rule for {quoted(name)}" + (f" of {quoted(server)}" if server else "")
        rule = _rule(effect or Effect.ALLOW, server, name, file, text, as_object(table.get("toolAnnotations")))
        if effect is None or (unknown and effect != Effect.ALLOW):
            policy.guard(rule.fits, file, text + (f" with its {quoted(unknown[0])}" if unknown else ""))
        else:  # An allowance with a condition holds at some times only, as one for a mode does.
            yield rank, when or " ".join(unknown), replace(rule, fix='Add a higher rule that has mcpName = "NAME"')


def _rule(effect: Effect, server: str | None, name: str, file: Path, text: str, hints: Mapping[str, Any] = {}) -> Rule:
    def fits(tool: Tool) -> bool:
        spellings = (tool.name, _spelt(tool.name), f"{tool.server}__{tool.name}", _full_name(tool.server, tool.name))
        named = server in (None, "*", tool.server) and any(matches_any(spelling, [name]) for spelling in spellings)
        return named and all(tool.annotations.get(key) == value for key, value in hints.items())

    return Rule(effect, fits, file, text, _full_name(server, name) if server else name)


def _full_name(server: str, tool: str) -> str:
    return _spelt(f"mcp_{server}_{tool}")


def _spelt(name: str) -> str:
    """Unlike most clients, Gemini CLI keeps dots and colons. A glob stays a glob."""
    return re.sub(r"[^A-Za-z0-9_.:*-]", "_", name)


def _how_to_allow(path: Path, entry: str, tools: Sequence[str]) -> tuple[str, str]:
    if not tools:
        return f'to the entry "{entry}" in {path}', '"trust": true'
    table = f'mcpName = "{entry}", toolName = {json.dumps(list(tools))}, decision = "allow", priority = 100'
    return f"to a new file {path.parent / 'policies' / 'toolsift.toml'}", f"rule = [{{{table}}}]"
