"""The options of the commands that work on clients' files."""

import click

from toolsift.clients.known import CLIENTS

client_choice = click.Choice(list(CLIENTS), case_sensitive=False)
client_option = click.option(
    "--client",
    "chosen",
    type=client_choice,
    metavar="CLIENT",
    multiple=True,
    help=f"Only this one; may be repeated. One of {', '.join(CLIENTS)}.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes as a diff, and make none.")
