"""Commands that run the gateway."""

import logging
import sys
from pathlib import Path

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, load_config, with_gateway


@click.command()
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where servers start, and what ${workspaceFolder} means. Default: this folder.",
)
@config_option
def serve(workspace: Path | None) -> None:
    """Run the gateway. This is the command for your MCP client."""
    config = load_config(workspace)

    from toolsift.gateway.gateway import Gateway
    from toolsift.server.stdio import serve_stdio

    logging.getLogger("toolsift").setLevel(logging.INFO)
    for entry in config.servers.values():
        if entry.problem:
            output.message(f"Warning: {entry.problem}")
    if sys.stdin.isatty():
        output.message("Waiting for an MCP client on stdin. To try toolsift by hand, use `toolsift search` instead.")

    async def run(gateway: Gateway) -> None:
        gateway.start_background_work()
        await serve_stdio(gateway)

    with_gateway(config, run, patience=None)


@click.command()
def demo() -> None:
    """See toolsift work on a few example servers. Needs no set-up."""
    import anyio

    from toolsift.demo.tour import tour

    anyio.run(tour, output.data)
