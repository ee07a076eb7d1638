"""The command that gives the user's own tools example requests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import (
    check_enabled,
    check_endpoint_options,
    config_option,
    load_config,
    open_store,
    with_workspace,
)
from toolsift.errors import RequestError
from toolsift.text import count, some

if TYPE_CHECKING:
    from toolsift.catalog.tool import Tool
    from toolsift.config.load import Config
    from toolsift.gateway.workspace import Workspace


@click.command()
@click.argument("names", metavar="[SERVER]...", nargs=-1)
@click.option("--endpoint", metavar="URL", help="The OpenAI-compatible server whose model writes them.")
@click.option("--model", metavar="NAME", help="The model to ask there.")
@click.option("--export", is_flag=True, help="Print the tools that need them, for an agent to write them.")
@click.option("--import", "file", type=click.Path(dir_okay=False, path_type=Path), help="Read them from this file.")
@click.option("--forget", is_flag=True, help="Erase what was taught.")
@config_option
def teach(
    names: tuple[str, ...], endpoint: str | None, model: str | None, export: bool, file: Path | None, forget: bool
) -> None:
    """Give your tools example requests, for better search.

    Only tools that have none, or have changed since, are asked about or exported. Default: all servers.
    """
    check_endpoint_options(endpoint, model)
    if sum(map(bool, (endpoint, export, file, forget))) != 1:
        raise click.UsageError("Give one of --endpoint, --export, --import and --forget.")
    config = load_config()
    if forget:
        _forget(config, names)
    elif file:
        _import(config, _tools_of(config, names), file)
    elif endpoint and model:
        _ask(config, names, endpoint, model)
    else:
        from toolsift.teach.files import exported

        output.json_data(
            exported(_untaught(config, _tools_of(config, names)), config.command("teach", "--import", "FILE"))
        )


def _tools_of(config: Config, names: Sequence[str]) -> list[Tool]:
    """No server is left running, since teaching can take hours."""
    from toolsift.shell import progress

    check_enabled(config, names)

    async def run(workspace: Workspace) -> list[Tool]:
        chosen = names or list(workspace.servers)
        for failure in await progress.list_unknown(output, workspace, chosen):
            output.message(f"Warning: {failure}")
        return [tool for tool in workspace.view().tools if tool.server in chosen]

    if not (tools := with_workspace(config, run)):
        raise RequestError(
            f"There are no tools to teach. `{config.command('list')}` shows your servers and their state."
        )
    return tools


def _untaught(config: Config, tools: Sequence[Tool]) -> list[Tool]:
    from toolsift.search.examples import built_in_for, digest_of

    built_in = built_in_for(tools) if config.settings.search.examples else {}
    with open_store(config) as store:
        taught = store.examples.taught(config.id)
    return [tool for tool in tools if tool not in built_in and taught.get((tool.server, tool.name)) != digest_of(tool)]


def _ask(config: Config, names: Sequence[str], url: str, model: str) -> None:
    from toolsift.measure.endpoint import ChatEndpoint
    from toolsift.teach.asking import ask_for_each

    taught: list[Tool] = []
    with ChatEndpoint(url, model) as endpoint:
        if not (tools := _untaught(config, _tools_of(config, names))):
            output.data("Every tool has example requests already.")
            return
        try:
            with output.progress() as show:
                show(f"Asking {model} about {count(len(tools), 'tool')}")
                for done, (tool, requests) in enumerate(ask_for_each(endpoint, tools), 1):
                    if requests:
                        _save(config, [(tool, requests)])
                        taught.append(tool)
                    show(f"Asking {model} ({done:,} of {len(tools):,} done)")
        finally:
            rest = " The same command goes on with the rest." if len(taught) < len(tools) else ""
            output.data(f"Taught {len(taught):,} of {count(len(tools), 'tool')}.{rest}")
    if taught:
        _prepare_search(config)
    if missed := [tool.id for tool in tools if tool not in taught]:
        raise RequestError(f"The model wrote nothing usable for {some(missed, 5)}. Try again, or another --model.")


def _import(config: Config, tools: Sequence[Tool], file: Path) -> None:
    from toolsift.teach.files import read_requests

    found = read_requests(file, tools)
    _save(config, found.items())
    left = _untaught(config, tools)
    rest = f" `{config.command('teach', '--export')}` has {len(left):,} more." if left else ""
    output.data(f"Taught {count(len(found), 'tool')} with {count(sum(map(len, found.values())), 'request')}.{rest}")
    _prepare_search(config)


def _save(config: Config, found: Iterable[tuple[Tool, list[str]]]) -> None:
    from toolsift.search.examples import digest_of

    with open_store(config) as store:
        for tool, requests in found:
            store.examples.teach(config.id, tool.server, tool.name, digest_of(tool), requests)


def _prepare_search(config: Config) -> None:
    from toolsift.shell import progress

    async def run(workspace: Workspace) -> None:
        await progress.prepare_search(output, workspace.index, workspace.view())

    with_workspace(config, run)


def _forget(config: Config, names: Sequence[str]) -> None:
    with open_store(config) as store:
        erased = store.examples.forget(config.id, names)
    if not erased:  # A server may have been removed since it was taught, so only now is a name known to be wrong.
        for name in names:
            config.server(name)
    output.data(f"Forgot the example requests of {count(erased, 'tool')}.")
