"""Commands for the values of `${secret:NAME}`."""

import json
import sys

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, json_option

_MOST_BYTES = 1_000_000


@click.group()
def secret() -> None:
    """Keep keys out of the config, as ${secret:NAME}."""


@secret.command("set", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
@click.argument("name")
@config_option
@click.pass_context
def set_secret(context: click.Context, name: str) -> None:
    """Store a secret. Its value is asked for, or read from stdin."""
    from toolsift.config import secrets

    if context.args or "=" in name:  # Click's own error would repeat the value.
        raise click.UsageError("Give only the name. A value on the command line would stay in your shell's history.")
    place = secrets.put(name, click.prompt("Value", hide_input=True, err=True) if sys.stdin.isatty() else _piped())
    where = (
        "the system's keyring" if place == "keyring" else f"{secrets.file()}, readable only by you (no keyring took it)"
    )
    output.message(f"Stored in {where}. Use it as ${{secret:{name}}}.")


@secret.command("list")
@json_option
@config_option
def list_secrets(as_json: bool) -> None:
    """Show the secrets' names, never their values."""
    from toolsift.config import secrets

    places = secrets.places()
    if as_json:
        output.json_data([{"name": name, "storedIn": place} for name, place in places.items()])
    elif places:
        output.table([("NAME", "STORED IN"), *places.items()])
    else:
        output.message("No secrets. Store one: toolsift secret set NAME")


@secret.command("remove")
@click.argument("name")
@config_option
def remove_secret(name: str) -> None:
    """Delete a secret."""
    from toolsift.config import secrets

    secrets.remove(name)
    output.message(f"Removed {name}.")


def _piped() -> str:
    data = sys.stdin.buffer.read(_MOST_BYTES)
    try:
        return data.decode(json.detect_encoding(data)).rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.UsageError("The value is not text. Encode it, with base64 for example.") from None
