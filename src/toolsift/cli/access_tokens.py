"""Commands for the bearer tokens of `serve --http`."""

import click

from toolsift.cli import output
from toolsift.cli.common import command_for_user, config_of_store, config_option, json_option, load_config, open_store
from toolsift.cli.completion import profile_names
from toolsift.errors import RequestError
from toolsift.text import did_you_mean, quoted, timestamp


@click.group()
def token() -> None:
    """Manage the tokens that HTTP clients need."""


@token.command()
@click.argument("name")
@click.option("--profile", metavar="NAME", shell_complete=profile_names, help="Hold it to this profile.")
@click.option("--expires", metavar="DAYS", type=float, help="End it after this many days. Default: never.")
@config_option
def create(name: str, profile: str | None, expires: float | None) -> None:
    """Print a new token, once. From then on every HTTP client needs one."""
    from toolsift.gateway import access_tokens

    if expires is not None and not 0 < expires <= 36_500:
        raise click.BadParameter("give a number of days over 0, and at most 36500.", param_hint="--expires")
    config = load_config()
    config.check_profile(profile)
    with open_store(config) as store:
        output.data(access_tokens.create(store, name, profile, expires))
    output.message("Keep it now: only its hash is stored. Clients send it as `Authorization: Bearer TOKEN`.")


@token.command("list")
@json_option
@config_option
def list_tokens(as_json: bool) -> None:
    """Show the tokens' names, never the tokens."""
    with open_store(config_of_store()) as store:
        found = [
            {
                "name": t.name,
                "profile": t.profile,
                "createdAt": timestamp(t.created_at),
                "expiresAt": t.expires_at and timestamp(t.expires_at),
                "revokedAt": t.revoked_at and timestamp(t.revoked_at),
            }
            for t in store.tokens.all()
        ]
    if as_json:
        output.json_data(found)
    elif found:
        output.table(
            [
                ("NAME", "PROFILE", "CREATED", "EXPIRES", "REVOKED"),
                *([str(cell or "-") for cell in row.values()] for row in found),
            ]
        )
    else:
        output.message(f"No tokens. Create one: {command_for_user('token', 'create', 'NAME')}")


@token.command()
@click.argument("name")
@config_option
def revoke(name: str) -> None:
    """End a token. Running gateways refuse it, and end what it has under way."""
    with open_store(config_of_store()) as store:
        if not store.tokens.revoke(name):
            hint = did_you_mean(name, [known.name for known in store.tokens.all() if known.in_force])
            hint = hint or f" `{command_for_user('token', 'list')}` shows them."
            raise RequestError(f"No token {quoted(name)} is in force.{hint}")
    output.message(f"Revoked {name}.")
