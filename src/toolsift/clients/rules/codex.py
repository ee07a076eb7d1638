"""Codex: approval modes, and the projects, profiles and agents whose tables adjust the user's entries."""

from collections.abc import Sequence
from pathlib import Path

from toolsift.catalog.tool import Tool, as_object
from toolsift.clients import places
from toolsift.clients.formats import at, by_name
from toolsift.clients.rules.policy import Effect, Policy, Rule, identifier

_SYSTEM = "<system:codex|/etc/codex|%PROGRAMDATA%/OpenAI/Codex>"
_DEFAULT_MODE = "default_tools_approval_mode"


def read(policy: Policy) -> None:
    path, document = policy.file.place.path, policy.file.document
    policy.full_name = lambda server, tool: f"mcp__{identifier(server)}__{identifier(tool)}"
    policy.how_to_allow = lambda _, entry, tools: _how_to_allow(path, entry, tools)
    policy.add_projects(as_object(document.get("projects")))

    rules = policy.contexts[0]
    for server, entry in policy.entries.items():
        modes = {tool: at(own, ["approval_mode"]) for tool, own in as_object(at(entry, ["tools"])).items()}
        for tool, mode in (*modes.items(), (None, at(entry, [_DEFAULT_MODE]))):
            rules += _approval(path, server, tool, mode)
    rules.append(Rule(Effect.ALLOW, _seems_harmless))

    folders = [path.parent, *(project / ".codex" for project in policy.projects)]
    for file in (file for folder in folders for file in places.within(folder, "config.toml", "hooks.json")):
        policy.read_hooks(file, policy.read(file))
    for name, profile in as_object(document.get("profiles")).items():
        policy.overrides(path, by_name(at(profile, ["mcp_servers"])), f"the profile {name} in ")
    layers = [file for folder in folders for file in places.within(folder, "*.config.toml", "agents/*.toml")]
    for file in (*layers, *places.find(f"{_SYSTEM}/config.toml", f"{_SYSTEM}/managed_config.toml")):
        policy.overrides(file, by_name(policy.read(file).get("mcp_servers")))
    for file in places.find(f"{_SYSTEM}/requirements.toml"):
        if "mcp_servers" in policy.read(file):
            policy.guard(lambda _: True, file, "the list of allowed servers")


def _approval(path: Path, server: str, name: str | None, mode: object) -> list[Rule]:
    def named(tool: Tool) -> bool:
        return tool.server == server and name in (None, tool.name)

    text = f'{"approval_mode" if name else _DEFAULT_MODE} = "{mode}"'
    unasked = {"approve": lambda _: True, "writes": lambda tool: tool.read_only, "auto": _seems_harmless}.get(str(mode))
    allow = [Rule(Effect.ALLOW, lambda tool: named(tool) and unasked(tool), path, text)] if unasked else []
    rest = Effect.ASK if mode in ("prompt", "writes") else Effect.DEFAULT
    return [*allow, Rule(rest, named, path, text)] if mode else []


def _seems_harmless(tool: Tool) -> bool:
    """Codex runs such a tool without a question."""
    return tool.read_only or tool.annotations.get("destructiveHint") is tool.annotations.get("openWorldHint") is False


def _how_to_allow(path: Path, entry: str, tools: Sequence[str]) -> tuple[str, str]:
    return f"under [mcp_servers.{entry}] in {path}", f'{_DEFAULT_MODE} = "{"auto" if tools else "approve"}"'
