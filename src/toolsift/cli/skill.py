"""Commands for the Agent Skill."""

import os

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, load_config


@click.group()
def skill() -> None:
    """Teach coding agents to use your tools from their shell."""


@skill.command()
@config_option
def show() -> None:
    """Print the skill."""
    from toolsift.clients.skill import text_for

    output.export(text_for(load_config()))


@skill.command()
@config_option
def install() -> None:
    """Write the skill where Claude Code, Codex and other agents look for it."""
    from toolsift.clients import skill

    for file in skill.install(load_config()):
        output.data(str(file))
    output.message("Agents see it from their next start. Its description follows your servers from now on.")


@skill.command()
@config_option
def remove() -> None:
    """Delete the skill."""
    from toolsift.clients import skill

    removed = skill.remove(os.environ)
    output.message(f"Removed {' and '.join(map(str, removed))}." if removed else "The skill is not installed.")
