"""Commands that run the gateway."""

import logging
import sys
from contextlib import suppress
from pathlib import Path

import click

from toolsift import memory
from toolsift.cli import output
from toolsift.cli.common import config_option, has_browser, load_config, with_workspace
from toolsift.cli.completion import profile_names
from toolsift.cli.log import entry_as_json

_FIRST_PAGE_SECONDS = 2


def _address(context: click.Context, _: click.Parameter, value: str | None) -> tuple[str, int] | None:
    if value is None:
        return None
    host, _colon, port = value.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65_536):
        raise click.BadParameter("give a port, or a host and a port, such as 8765 or 127.0.0.1:8765.")
    return host.strip("[]") or "127.0.0.1", int(port)


def _workspace(context: click.Context, parameter: click.Parameter, value: str | None) -> object:
    if not value or value.startswith("${"):  # An editor with no folder open leaves its variable empty, or as it is.
        return None
    return click.Path(exists=True, file_okay=False, path_type=Path).convert(
        Path(value).expanduser(), parameter, context
    )


@click.command()
@click.option(
    "--workspace",
    "folder",
    metavar="DIR",
    callback=_workspace,
    help="Where servers start, and what ${workspaceFolder} means. Default: this folder.",
)
@click.option("--http", "address", metavar="[HOST:]PORT", callback=_address, help="Serve many clients, at /mcp.")
@click.option("--profile", metavar="NAME", shell_complete=profile_names, help="Offer only what this profile allows.")
@click.option("--mode", type=click.Choice(["search", "direct", "auto", "code"]), help="In place of the config's.")
@click.option("--no-ui", is_flag=True, help="With --http: serve no dashboard.")
@click.option(
    "--drain",
    metavar="SECONDS",
    type=click.IntRange(0, 86_400),
    default=25,
    show_default=True,
    help="With --http: how long calls may take to finish after SIGTERM.",
)
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json: an object a line on stderr, calls included.",
)
@config_option
def serve(
    folder: Path | None,
    address: tuple[str, int] | None,
    profile: str | None,
    mode: str | None,
    no_ui: bool,
    drain: int,
    log_format: str,
) -> None:
    """Run the gateway. This is the command for your MCP client."""
    if log_format == "json":
        output.use_json_lines()
    config = load_config(folder)
    config.check_served(profile, mode)

    import anyio

    from toolsift.cli.signals import Signalled
    from toolsift.gateway.client import Client
    from toolsift.gateway.workspace import Workspace

    logging.getLogger("toolsift").setLevel(logging.INFO)
    for entry in config.servers.values():
        if entry.problem:
            output.message(f"Warning: {entry.problem}")
    if not address and sys.stdin.isatty():
        by_hand = f"To try toolsift by hand, use `{config.command('search')}` instead."
        output.message(f"Waiting for an MCP client on stdin. {by_hand}")

    terminated = anyio.Event()

    async def run(workspace: Workspace) -> None:
        client, gateway = Client(workspace, profile=profile, mode=mode), workspace.gateway
        if log_format == "json":
            gateway.recorder.observers.append(
                lambda entry: output.json_line("info", entry.kind, entry_as_json(entry, gateway.sync.tokens))
            )
        if address:
            from toolsift.server.http import Options, serve_http

            await serve_http(client, Options(*address, dashboard=not no_ui, drain_seconds=drain), terminated)
        else:
            from toolsift.server.stdio import serve_stdio

            await serve_stdio(client)

    with suppress(Signalled):  # That is how a server is meant to end.
        with_workspace(config, run, watch=True, terminated=terminated if address else None)


@click.command()
@click.option("--port", type=click.IntRange(0, 65_535), default=0, help="On 127.0.0.1. Default: any that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@config_option
def ui(port: int, no_browser: bool) -> None:
    """Open the dashboard: see the context, try a search, review a change."""
    import threading
    import webbrowser

    import anyio

    from toolsift.cli.signals import Signalled
    from toolsift.gateway.client import Client
    from toolsift.gateway.workspace import Workspace
    from toolsift.web.auth import Dashboard
    from toolsift.web.listening import WebServer, listening_socket

    async def load_search(client: Client) -> None:
        """Here memory matters less than the wait for the first search."""
        await anyio.sleep(_FIRST_PAGE_SECONDS)
        await anyio.to_thread.run_sync(client.workspace.index.compare, client.view, "", abandon_on_cancel=True)

    async def run(workspace: Workspace) -> None:
        with listening_socket("127.0.0.1", port) as listener:
            dashboard = Dashboard(client := Client(workspace), listener)
            client.keep_ready()
            memory.done_loading()
            workspace.tasks.start(load_search, client)
            output.data(dashboard.address)
            output.message("That address holds the dashboard's secret, so keep it to yourself. Ctrl-C stops it.")
            if not no_browser and has_browser():
                threading.Thread(target=webbrowser.open, args=[dashboard.single_use_address], daemon=True).start()
            await WebServer(dashboard).serve_until_cancelled(listener)

    with suppress(Signalled):
        with_workspace(load_config(), run, watch=True, stop_after_listing=True)


@click.command()
def demo() -> None:
    """See toolsift work on a few example servers. Needs no set-up."""
    import anyio

    from toolsift.demo.tour import tour

    anyio.run(tour, output.data)
