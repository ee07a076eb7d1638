"""Have a command carried out in its shell session in the daemon, or failing that in this process."""

from __future__ import annotations

import json
import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import load_config, named_config, with_workspace
from toolsift.errors import ToolsiftError

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json
    from toolsift.gateway.workspace import Workspace
    from toolsift.relay.link import Link

_WILL_NOT_LAST = "Warning: servers' state will not last beyond this command."

session_option = click.option(
    "--session",
    metavar="NAME",
    default="",
    envvar="TOOLSIFT_SESSION",
    help="Use this session's servers, and not this folder's. Also TOOLSIFT_SESSION.",
)


def perform(name: str, session: str, details: Json) -> Json:
    from toolsift.relay.link import RefusedError, UnavailableError, connect, is_wanted

    # Through a pipe, whatever runs the command could answer for the user.
    command = {"name": name, "canAsk": sys.stdin is not None and sys.stdin.isatty(), **details}
    has_state = name in ("call", "run")
    if is_wanted(config := named_config()):
        hello = {"kind": "shell", "session": session, "config": config and str(config), "folder": str(Path.cwd())}
        try:
            link = connect(hello | {"environment": dict(os.environ)})[0]
        except UnavailableError as error:
            if has_state and not isinstance(error, RefusedError):
                output.message(f"{_WILL_NOT_LAST} There is no daemon: {error}")
        else:
            with closing(link):
                return _in_daemon(link, command)
    elif has_state and session:
        output.message(f"{_WILL_NOT_LAST} A session needs the daemon, which these settings do not use.")
    return _here(command)


def _in_daemon(link: Link, command: Json) -> Json:
    """Closing the link cancels the command."""
    from toolsift.relay.link import STDERR, show

    try:
        with output.progress() as show_progress, suppress(ConnectionError):
            link.send(json.dumps(command).encode() + b"\n")
            for line in link.lines:
                if not line.endswith(b"\n"):
                    break
                if line.startswith(STDERR):
                    show(line)
                    continue
                match json.loads(line):
                    case {"progress": text}:
                        show_progress(text)
                    case {"message": text}:
                        output.message(text)
                    case {"question": text}:
                        link.send(b"true\n" if _confirm(text) else b"false\n")
                    case {"error": text}:
                        raise ToolsiftError(text)
                    case {"outcome": dict(outcome)}:
                        return outcome
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    doubt = "It may have run, so check before repeating it." if command["name"] in ("call", "run") else "Try again."
    raise ToolsiftError(f"The daemon gave no answer to this command. {doubt}")


def _here(command: Json) -> Json:
    from toolsift.shell import commands
    from toolsift.shell.terminal import shell_client

    async def run(workspace: Workspace) -> Json:
        return await commands.perform(shell_client(workspace), _OwnTerminal(), command)

    return with_workspace(load_config(), run)


class _OwnTerminal:
    """The `Terminal` of a command that runs in its own process."""

    progress = staticmethod(output.progress)
    message = staticmethod(output.message)

    async def confirm(self, question: str) -> bool:
        return _confirm(question)


def _confirm(question: str) -> bool:
    with output.uninterrupted(), suppress(click.Abort):
        output.message(question)
        return click.confirm("Allow?", err=True)
    return False
