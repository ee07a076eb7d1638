"""Run a config that is not saved yet, to learn which servers work and what their tools cost."""

from dataclasses import replace

from toolsift.catalog import tokens
from toolsift.cli import progress
from toolsift.cli.common import with_workspace
from toolsift.config.load import Config
from toolsift.gateway.workspace import Workspace
from toolsift.wording import FOR_TERMINAL

Costs = dict[str, dict[str, int]]
"""The tokens of each tool, by server."""


def try_servers(config: Config, names: set[str]) -> tuple[dict[str, str], Costs]:
    """Why each server that failed did, and what the tools of the others cost."""

    async def run(workspace: Workspace) -> tuple[dict[str, str], Costs]:
        servers = [workspace.servers[name] for name in sorted(names)]
        await progress.list_servers(servers)
        listed = {name: view.tools for name, view in workspace.view().servers.items() if name in names}
        costs = {
            name: {tool.name: tokens.exact([tokens.definition_text(tool.definition)])[0] for tool in own}
            for name, own in listed.items()
        }
        return {server.name: server.failure.worded(FOR_TERMINAL) if server.failure else "" for server in servers}, costs

    return with_workspace(_on_trial(config), run) if names else ({}, {})


def list_costs(config: Config, profiles: set[str]) -> dict[str, int]:
    """The tokens of toolsift's own list, for each profile."""

    async def run(workspace: Workspace) -> dict[str, int]:
        return {profile: sum(tokens.exact(workspace.view(profile).tool_list.texts)) for profile in profiles}

    return with_workspace(_on_trial(config), run) if profiles else {}


def _on_trial(config: Config) -> Config:
    """A gateway follows its file and pins tools under its name, and this config is not saved yet."""
    search = config.settings.search.model_copy(update={"semantic": False})
    return replace(
        config,
        path=config.path.with_name(".unsaved") / config.path.name,
        settings=config.settings.model_copy(update={"search": search}),
        servers={name: replace(entry, approval="off") for name, entry in config.servers.items()},
    )
