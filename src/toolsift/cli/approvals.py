"""Commands that show what is held, and release it."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, json_option, load_config, open_store, with_workspace
from toolsift.errors import RequestError
from toolsift.text import count, did_you_mean, quoted

if TYPE_CHECKING:
    from toolsift.catalog.quarantine import Pending
    from toolsift.catalog.tool import Json
    from toolsift.config.load import Config
    from toolsift.gateway.workspace import Workspace
    from toolsift.store.store import Store

    Waiting = dict[str, list[Pending]]

_COLOURS = {"+": "green", "-": "red"}


@click.command()
@click.argument("target", metavar="[SERVER[.TOOL]]", required=False)
@json_option
@config_option
def pending(target: str | None, as_json: bool) -> None:
    """Show the new and changed tools that wait for your approval."""
    config = load_config()
    waiting = _waiting(config, target)
    if as_json:
        output.json_data([_as_json(server, item) for server, items in waiting.items() for item in items])
    elif waiting:
        _show(waiting)
        output.message(f"To release what is shown: {config.command('approve', target or '--all')}")
    else:
        output.message("Nothing is waiting for approval.")
    with open_store(config) as store:
        _note_shown(store, config, waiting)


@click.command()
@click.argument("target", metavar="[SERVER[.TOOL]]", required=False)
@click.option("--all", "everything", is_flag=True, help="Everything that is waiting.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. Refuses what has changed since `pending` showed it.")
@config_option
def approve(target: str | None, everything: bool, yes: bool) -> None:
    """Release held tools, exactly as they are shown.

    With no argument, it asks about each in turn.
    """
    if (target and everything) or (yes and not target and not everything):
        raise click.UsageError("Name a server or a tool, or give --all.")
    config = load_config()
    if not (waiting := _waiting(config, target)):
        output.message(f"Nothing is waiting for approval{f' on {target}' if target else ''}.")
        return
    batches = [waiting] if target or everything else [{s: [item]} for s, items in waiting.items() for item in items]
    declined = False
    with open_store(config) as store:
        if yes:
            _refuse_unseen_changes(store, config, waiting, target)
        for batch in batches:
            _show(batch)
            number = count(sum(map(len, batch.values())), "definition")
            if yes or click.confirm(f"Approve {number}?", err=True):
                for server, items in batch.items():
                    store.approvals.approve((config.id, server), [item.definition for item in items])
                output.message(f"Approved {number}. Running gateways need no restart.")
            else:
                _note_shown(store, config, batch)
                declined = True
    if declined:
        raise SystemExit(1)


def _waiting(config: Config, target: str | None) -> Waiting:
    from toolsift.catalog.names import SEPARATORS, may_belong_to

    async def run(workspace: Workspace) -> Waiting:
        return {name: server.pending() for name, server in workspace.servers.items()}

    waiting = with_workspace(config, run)
    if target and target in config.servers:
        waiting = {target: waiting.get(target, [])}
    elif target:
        ids = [_label(server, item) for server, items in waiting.items() for item in items]
        for server, items in waiting.items():
            waiting[server] = [i for i in items if i.name and target in (server + mark + i.name for mark in SEPARATORS)]
        if not any(waiting.values()):
            if not any(may_belong_to(target, server) for server in config.servers):
                config.server(target)  # This raises an error that names the servers.
            hint = did_you_mean(target, ids) or f" `{config.command('pending')}` shows what is."
            raise RequestError(f"{quoted(target)} is not waiting for approval.{hint}")
    return {server: items for server, items in waiting.items() if items}


def _refuse_unseen_changes(store: Store, config: Config, waiting: Waiting, target: str | None) -> None:
    """While something that was shown awaits a decision, `--yes` means that and nothing else."""
    shown = {server: store.approvals.shown((config.id, server)) for server in (waiting if target else config.servers)}
    for server, items in waiting.items():
        for item in items:
            needs_a_look = any(shown.values()) or (item.findings and not target)
            if needs_a_look and item.digest not in shown[server].get(item.name, ()):
                raise RequestError(
                    f"{_label(server, item)} is not what you were last shown, so nothing was approved. "
                    f"Look again: {config.command('pending')}"
                )


def _note_shown(store: Store, config: Config, waiting: Waiting) -> None:
    for server, items in waiting.items():
        digests = defaultdict(list)
        for item in items:
            digests[item.name].append(item.digest)
        store.approvals.note_shown((config.id, server), digests)


def _label(server: str, item: Pending) -> str:
    return f"{server}.{item.name}" if item.name else f"{server} (its instructions)"


def _show(waiting: Waiting) -> None:
    from toolsift.catalog.diff import CHANGES, diff_lines
    from toolsift.catalog.scan import revealed

    for server, items in waiting.items():
        for item in items:
            state = "It is held." if item.held else "The model still sees the approved text."
            output.data(revealed(f"{_label(server, item)}: {CHANGES[item.change]}. {state}"), bold=True)
            for finding in item.findings:
                output.data(revealed(f"  ! It {finding}"), fg="yellow")
            for line in diff_lines(item):
                output.data(f"  {line[0]} {line[1:]}".rstrip(), fg=_COLOURS.get(line[0]))
            output.data("")


def _as_json(server: str, item: Pending) -> Json:
    from toolsift.catalog.diff import diff_lines

    return {
        "server": server,
        "tool": item.name or None,
        "change": item.change,
        "held": item.held,
        "hash": item.digest,
        "findings": item.findings,
        "diff": diff_lines(item),
        "definition": item.definition,
        "approved": item.approved,
    }
