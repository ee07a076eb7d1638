"""Commands that log in to servers that use OAuth, and out again."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import click

from toolsift.cli import output
from toolsift.cli.common import check_enabled, config_option, has_browser, load_config, open_store
from toolsift.cli.completion import server_names
from toolsift.errors import ConfigError, StoreError, UpstreamError
from toolsift.wording import NextStep

if TYPE_CHECKING:
    from toolsift.config.address import Endpoint
    from toolsift.config.load import Config
    from toolsift.upstream.oauth import PendingLogin

T = TypeVar("T")

_WITH_VARIABLES = ("client_id", "client_secret", "issuer", "resource")


@click.command()
@click.argument("name", shell_complete=server_names)
@click.option("--no-browser", is_flag=True, help="Print the address to open, and read the answer from stdin.")
@click.option("--scope", "scopes", multiple=True, metavar="SCOPE", help="Ask for this permission too. Repeatable.")
@config_option
def login(name: str, no_browser: bool, scopes: tuple[str, ...]) -> None:
    """Log in to a server that uses OAuth, and list its tools."""
    import anyio

    from toolsift.cli.refresh import refresh_servers
    from toolsift.upstream import oauth

    config = load_config()
    endpoint = _endpoint(config, name)
    check_enabled(config, [name])
    if oauth.has_own_credentials(endpoint):
        raise ConfigError(
            f'{name} has credentials of its own, in an "Authorization" header or in its "url". Remove them to log in.'
        )
    given, expand = config.server(name).settings.oauth, config.variables(name).expand
    settings = given.model_copy(update={key: expand(getattr(given, key)) for key in _WITH_VARIABLES})
    approve = partial(_approve, browser=not no_browser and has_browser())
    anyio.run(oauth.Login(name, endpoint).make, settings, scopes, approve)
    output.message(f"Logged in to {name}.")
    if refresh_servers(config, [name]):
        raise SystemExit(1)


@click.command()
@click.argument("name", shell_complete=server_names)
@config_option
def logout(name: str) -> None:
    """Revoke and delete the login to a server."""
    import anyio

    from toolsift.gateway import health
    from toolsift.upstream.oauth import Login, command

    endpoint = _endpoint(config := load_config(), name)
    revoked = anyio.run(Login(name, endpoint).forget)
    if revoked is not None:
        failure = UpstreamError("You have logged out.", step=NextStep("run", command("login", name, endpoint)))
        condition = health.event(health.settings_hash(config.server(name)), "start failed", failure)
        with suppress(StoreError), open_store(config) as store:
            store.conditions.update((config.id, name), lambda _: condition)
    if revoked is None:
        output.message(f"You are not logged in to {name}.")
    elif revoked:
        output.message(f"Logged out of {name}.")
    else:
        output.message(f"Logged out of {name} here, but it did not revoke the login. You can do that on its website.")


def _endpoint(config: Config, name: str) -> Endpoint:
    from toolsift.config.address import Endpoint, resolve

    entry = config.server(name)
    if entry.problem:
        raise ConfigError(entry.problem)
    address = entry.address or resolve(entry.settings, config.variables(name))  # A disabled server may have a login.
    if entry.settings.openapi:
        raise ConfigError(f'{name} is an HTTP API, which has no login. Keys go in its "credentials" or "headers".')
    if not isinstance(address, Endpoint):
        raise ConfigError(f'{name} runs as a command, and only a server with a "url" has a login. Keys go in "env".')
    return address


async def _approve(approval: PendingLogin, *, browser: bool) -> None:
    import webbrowser

    output.message("Opening a browser at:" if browser else "Open this address in a browser, on any machine:")
    output.message(f"\n{approval.url}\n")
    if browser:
        if await _in_background(partial(webbrowser.open, approval.local_url)):
            output.message("Waiting for your approval. If no browser opened, stop this and add --no-browser.")
            return
        output.message("No browser could be started. Open the address yourself, on any machine.")
    output.message("After you approve, the browser may end on a page that does not load. Paste its address here:")
    while line := await _in_background(_read_line):
        if line.strip():
            if not (problem := await approval.deliver(line)):
                return
            output.message(f"{problem}\nPaste the whole address:")
    raise UpstreamError("the input ended before the address was pasted. Run this in a terminal")


def _read_line() -> str:
    """It bypasses `sys.stdin`, whose lock would abort Python at exit if a thread were still waiting with it."""
    line = b""
    try:
        while not line.endswith(b"\n") and (byte := os.read(0, 1)):
            line += byte
    except OSError:  # There is no stdin.
        return ""
    return line.decode(errors="replace")


async def _in_background(blocking: Callable[[], T]) -> T:
    """Unlike anyio's worker threads, this one does not keep the process alive once nobody waits for it."""
    import asyncio
    import threading
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(blocking())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
