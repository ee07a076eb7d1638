"""The command that prints the config file's JSON Schema."""

import click

from toolsift.cli import output


@click.command()
def schema() -> None:
    """Print the config's JSON Schema, for your editor.

    Save it beside the config, and add "$schema": "./config.schema.json" to the config.
    """
    from toolsift.config.schema import config_schema

    output.json_data(config_schema())
