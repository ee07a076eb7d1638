"""Commands for the bearer tokens of `serve --http`."""

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, json_option, open_store
from toolsift.errors import RequestError
from toolsift.text import did_you_mean, quoted, timestamp


@click.group()
def token() -> None:
    """Manage the tokens that HTTP clients need."""


@token.command()
@click.argument("name")
@config_option
def create(name: str) -> None:
    """Print a new token, once. From then on every HTTP client needs one."""
    from toolsift.gateway import tokens

    with open_store() as store:
        output.data(tokens.create(store, name))
    output.message("Keep it now: only its hash is stored. Clients send it as `Authorization: Bearer TOKEN`.")


@token.command("list")
@json_option
@config_option
def list_tokens(as_json: bool) -> None:
    """Show the tokens' names, never the tokens."""
    with open_store() as store:
        found = [
            {
                "name": t.name,
                "createdAt": timestamp(t.created_at),
                "revokedAt": t.revoked_at and timestamp(t.revoked_at),
            }
            for t in store.tokens.all()
        ]
    if as_json:
        output.json_data(found)
    elif found:
        output.table([("NAME", "CREATED", "REVOKED"), *([str(cell or "-") for cell in row.values()] for row in found)])
    else:
        output.message("No tokens. Create one: toolsift token create NAME")


@token.command()
@click.argument("name")
@config_option
def revoke(name: str) -> None:
    """End a token. Running gateways refuse it from the next request."""
    with open_store() as store:
        if not store.tokens.revoke(name):
            hint = did_you_mean(name, [known.name for known in store.tokens.all() if not known.revoked_at])
            raise RequestError(f"No token {quoted(name)} is in force.{hint or ' `toolsift token list` shows them.'}")
    output.message(f"Revoked {name}.")
