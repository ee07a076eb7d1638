"""The command that adds a server."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, config_path, load_config
from toolsift.errors import ConfigError, UpstreamError
from toolsift.text import matches_any, quoted, some

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json

_URL = re.compile(r"\w+://")
_SHOWN_OPERATIONS = 50
"""A longer table would push what the user has to do next off the screen."""


class _TakesCommand(click.Command):
    """A command whose unknown option is probably meant for the server's command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = "If it is the server's, put -- before the command."
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


@click.command(cls=_TakesCommand)
@click.argument("name")
@click.argument("target", metavar="[URL | -- COMMAND...]", nargs=-1)
@click.option("--openapi", metavar="SPEC", help="The URL or file of an HTTP API's OpenAPI or Swagger spec.")
@click.option("--base-url", metavar="URL", help="Where that API is, if not where its spec says.")
@click.option("--description", metavar="TEXT", help="One line that tells the model what the server is for.")
@click.option("--env", "-e", multiple=True, metavar="NAME=VALUE", help="A variable for the command. Repeatable.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="A header for the URL. Repeatable.")
@config_option
def add(
    name: str,
    target: tuple[str, ...],
    openapi: str | None,
    base_url: str | None,
    description: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
) -> None:
    """Add a server, and list its tools.

    \b
    toolsift add time -- uvx mcp-server-time
    toolsift add notes https://notes.example.com/mcp
    toolsift add gitea --openapi https://git.example.com/swagger.v1.json
    """
    from toolsift.cli import add_api
    from toolsift.cli.refresh import refresh_servers
    from toolsift.clients import origins
    from toolsift.config.address import Command, Variables
    from toolsift.config.edit import editing
    from toolsift.upstream.launch import find_program

    variables = Variables(Path.cwd(), os.environ)
    if openapi is None and len(target) == 1:
        is_file = Path(target[0]).suffix.lower() in (".json", ".yaml", ".yml") and os.path.isfile(target[0])  # noqa: PTH113
        if is_file or (_URL.match(target[0]) and add_api.serves_a_spec(target[0], _headers(header), variables)):
            output.message("That is not an MCP server, so it is added as an HTTP API's spec.")
            openapi, target = target[0], ()
    if openapi:
        if target or env:
            raise click.UsageError("--openapi takes no other URL, no command and no --env. Did you mean --base-url?")
        entry = _api_entry(openapi, base_url, header)
    elif base_url or not target:
        raise click.UsageError("--base-url goes with --openapi." if base_url else "Give a URL, a command or --openapi.")
    else:
        entry = _entry(target, env, header)
    entry |= {"description": description} if description else {}
    tried = add_api.try_out(entry, variables) if openapi else None
    with editing(config_path(), Path.cwd(), os.environ) as draft:
        if name in draft.config().servers:
            raise ConfigError(f"There is already a server {quoted(name)}. Choose another name, or remove it first.")
        origins.remember(draft.config(), {})  # A server that had this name may have been deleted by hand.
        draft.set(name, value=entry)
        added = draft.config().server(name)
        # A variable that is unset here may well be set under the client.
        if added.problem and "${" not in str(entry):
            unsaved_line = rf"^{re.escape(str(draft.config().path))}, line \d+: "
            raise ConfigError(f"Nothing was added: {re.sub(unsaved_line, '', added.problem)}")
        if isinstance(added.address, Command):
            try:
                find_program(added.address)
            except UpstreamError as error:
                raise ConfigError(f"Nothing was added: {error}.") from None
    output.message(
        f"Added {name} to {config_path()}." + (f" It will start in {entry['cwd']}." if "cwd" in entry else "")
    )
    config = load_config()
    if hiding := [label for label, own in config.settings.profiles.items() if matches_any(name, own.exclude_servers)]:
        output.message(f'It is hidden by "excludeServers" in these profiles: {some(hiding)}.')
    if failures := refresh_servers(config, [name], show_tools=not tried or len(tried[1].tools) <= _SHOWN_OPERATIONS):
        if not failures[0].step:
            output.message(f"It stays in the config. Fix it and run `{config.command('refresh', name)}`, or remove it.")
        raise SystemExit(1)
    for line in add_api.advice(name, tried[0], tried[1].api) if tried else ():
        output.message(line)


def _api_entry(spec: str, base_url: str | None, headers: tuple[str, ...]) -> Json:
    # The client will start toolsift somewhere else, where a relative path would find nothing.
    is_fixed = _URL.match(spec) or spec.startswith(("${", "~"))
    entry = {"openapi": spec if is_fixed else str(Path(spec).absolute()), "baseUrl": base_url}
    return {key: value for key, value in (entry | {"headers": _headers(headers)}).items() if value}


def _headers(headers: tuple[str, ...]) -> dict[str, str]:
    return _pairs(headers, ":", "--header 'NAME: VALUE'")


def _entry(target: tuple[str, ...], env: tuple[str, ...], headers: tuple[str, ...]) -> Json:
    from toolsift.config.address import depends_on_folder

    if _URL.match(target[0]):
        if len(target) > 1 or env:
            raise click.UsageError("A URL takes no arguments and no --env. Did you mean --header?")
        entry: Json = {"url": target[0], "headers": _headers(headers)}
    else:
        if re.match(r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+|/mcp|/sse)", target[0]) and not Path(target[0]).exists():
            raise click.UsageError(f"If {quoted(target[0])} is a URL, start it with http:// or https://.")
        if len(target) == 1 and " " in target[0] and not Path(target[0]).exists():
            raise click.UsageError(f"Give the command without quotes around it: toolsift add NAME -- {target[0]}")
        if headers:
            raise click.UsageError("--header goes with a URL. For a command, use --env.")
        # The client will start toolsift somewhere else, where a relative path would find nothing.
        here = depends_on_folder(Path.cwd(), target[0], target[1:])
        entry = {"command": target[0], "args": list(target[1:]), "cwd": str(Path.cwd()) if here else ""}
        entry["env"] = _pairs(env, "=", "--env NAME=VALUE")
    return {key: value for key, value in entry.items() if value}


def _pairs(items: tuple[str, ...], separator: str, usage: str) -> dict[str, str]:
    parts = [item.partition(separator) for item in items]
    if not all(name.strip() and found for name, found, _ in parts):
        raise click.UsageError(f"Write it as {usage}.")
    return {name.strip(): value.strip() if separator == ":" else value for name, _, value in parts}
