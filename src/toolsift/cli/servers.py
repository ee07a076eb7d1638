"""Commands that manage the configured servers."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import (
    check_enabled,
    command_for_user,
    config_option,
    config_path,
    json_option,
    load_config,
    with_workspace,
)
from toolsift.cli.completion import server_names
from toolsift.text import one_line

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json
    from toolsift.gateway.workspace import Workspace


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=server_names)
@config_option
def remove(names: tuple[str, ...]) -> None:
    """Remove servers from the config."""
    from toolsift.clients import origins
    from toolsift.config.edit import editing

    with editing(config_path(), Path.cwd(), os.environ) as draft:
        for name in dict.fromkeys(names):
            draft.remove(draft.config().server(name).name)
    origins.remember(draft.config(), {})
    output.message(f"Removed {', '.join(names)}.")


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=server_names)
@config_option
def enable(names: tuple[str, ...]) -> None:
    """Switch disabled servers on again."""
    from toolsift.config.edit import editing

    with editing(config_path(), Path.cwd(), os.environ) as draft:
        for name in names:
            if draft.config().server(name).settings.disabled:
                draft.remove(name, "disabled")
                draft.remove(name, "enabled")  # Some clients' entries spell it this way.
    output.message(f"Enabled {', '.join(names)}.")


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=server_names)
@config_option
def disable(names: tuple[str, ...]) -> None:
    """Switch servers off, keeping their settings."""
    from toolsift.config.edit import editing

    with editing(config_path(), Path.cwd(), os.environ) as draft:
        for name in names:
            if not draft.config().server(name).settings.disabled:
                draft.set(name, "disabled", value=True)
    output.message(f"Disabled {', '.join(names)}.")


@click.command("list")
@json_option
@config_option
def list_servers(as_json: bool) -> None:
    """Show the servers and the state of search. Starts nothing."""
    from toolsift.gateway import status

    async def run(workspace: Workspace) -> tuple[list[Json], Json]:
        return status.of_servers(workspace), status.of_search(workspace)

    servers, search = with_workspace(config := load_config(), run)
    if as_json:
        output.json_data({"config": str(config.path), "servers": servers, "search": search})
    elif not servers:
        output.message(f"No servers in {config.path}. Add one: {config.command('add')} NAME -- COMMAND...")
    else:
        _show(servers)
        output.data(f"\nSearch: {search['detail']}")


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=server_names)
@json_option
@config_option
def refresh(names: tuple[str, ...], as_json: bool) -> None:
    """Start servers and read their tools again. Default: all."""
    from toolsift.cli.refresh import refresh_servers

    config = load_config()
    check_enabled(config, names)
    enabled = [name for name, entry in config.servers.items() if not entry.settings.disabled]
    if not enabled:
        output.message(f"No enabled servers in {config.path}. Add one: {config.command('add')} NAME -- COMMAND...")
    if refresh_servers(config, list(dict.fromkeys(names)) or enabled, as_json=as_json):
        raise SystemExit(1)


def _show(servers: list[Json]) -> None:
    rows = [
        (s["name"], s["state"], "-" if s["tools"] is None else f"{s['tools']:,}", one_line(s["description"], 60))
        for s in servers
    ]
    output.table([("SERVER", "STATE", "TOOLS", "DESCRIPTION"), *rows], right=[2])
    for server in servers:
        for note in filter(None, [server["error"], *server["warnings"]]):
            output.data(f"\n{server['name']}: {note}")
    if any(server["state"] == "not listed" for server in servers):
        output.data(f"\n`{command_for_user('refresh')}` lists the servers that are not listed yet.")
