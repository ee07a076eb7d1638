"""The command that undoes `setup`."""

import click

from toolsift.cli import output
from toolsift.cli.setup.options import client_option, dry_run_option
from toolsift.errors import ConfigError


@click.command()
@client_option
@dry_run_option
def restore(chosen: tuple[str, ...], dry_run: bool) -> None:
    """Put back the servers that setup took out of your clients."""
    from toolsift.cli.setup import diffs
    from toolsift.clients import journal

    places = {step.path: step.place for step in journal.steps() if not chosen or step.client in chosen}
    failed = False
    for place in places.values():
        try:
            before, after, notes = journal.restore(place, dry_run=dry_run)
        except ConfigError as error:
            output.message(f"Error: {error} The file as it was before setup is in {journal.folder()}.")
            failed = True
            continue
        if dry_run:
            diffs.show(place.path, before, after)
        else:
            output.data(" ".join([f"Restored {place}. Restart it.", *notes]))
    if not places:
        output.data("There is nothing to restore.")
    if failed:
        raise SystemExit(1)
