"""The `toolsift` command. Modules here import anything heavy inside the command that needs it, so `--help` is quick."""

import click

from toolsift.cli import (
    access_tokens,
    add,
    approvals,
    audit,
    call,
    completion,
    daemon,
    doctor,
    evaluate,
    log,
    logins,
    schema,
    search,
    secrets,
    serve,
    servers,
    skill,
    teach,
)
from toolsift.cli.common import Toolsift, config_option
from toolsift.cli.setup import importing, moving, restore
from toolsift.version import __version__

_SECTIONS: dict[str, list[click.Command]] = {
    "Set up": [
        moving.setup,
        importing.import_servers,
        restore.restore,
        doctor.doctor,
        skill.skill,
        schema.schema,
        completion.completion,
    ],
    "Run": [serve.serve, daemon.status, daemon.stop, serve.ui, serve.demo],
    "Servers": [add.add, servers.remove, servers.enable, servers.disable, servers.list_servers, servers.refresh],
    "Logins": [logins.login, logins.logout],
    "Use by hand": [search.search, search.describe, call.call, call.run_script, call.export_result],
    "Measure and tune": [audit.audit, evaluate.evaluate, teach.teach],
    "Trust": [approvals.pending, approvals.approve, log.log, secrets.secret, access_tokens.token],
}


@click.group(cls=Toolsift, sections=_SECTIONS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="toolsift")
@config_option
def main() -> None:
    """One MCP gateway that stands in for all your servers.

    New here? Try `toolsift demo`.
    """
