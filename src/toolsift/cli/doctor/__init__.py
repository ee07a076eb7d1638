"""The command that checks everything, and says how to fix what is wrong."""

import textwrap
from dataclasses import asdict

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, json_option
from toolsift.text import count

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@json_option
@config_option
def doctor(as_json: bool) -> None:
    """Find what is wrong, and say how to fix it.

    Checks the config, the store, the search model, each client's entry, and each enabled server, which it starts and
    lists as `refresh` does. It downloads no model. Exits with 1 if there is a problem; a warning is not one.
    """
    from toolsift.cli.doctor import checks

    findings = checks.run_all()
    problems, warnings = (sum(found.status == status for found in findings) for status in ("problem", "warning"))
    if as_json:
        output.json_data({"ok": not problems, "checks": [asdict(found) for found in findings]})
    else:
        for found in findings:
            label = f"{found.status:<9}"
            text = textwrap.indent(f"{found.subject}: {found.detail}", " " * len(label)).lstrip()
            output.data(label + text, fg=_COLOURS[found.status])
        output.data(f"\n{count(problems, 'problem')}, {count(warnings, 'warning')}.")
    if problems:
        raise SystemExit(1)
