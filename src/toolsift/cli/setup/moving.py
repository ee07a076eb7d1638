"""The command that puts toolsift in the place of clients' servers."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import command_for_user, config_option, config_path, config_words, with_workspace
from toolsift.cli.setup.options import client_option, dry_run_option
from toolsift.clients.known import CLIENTS
from toolsift.errors import ConfigError
from toolsift.text import count, harmless, some

if TYPE_CHECKING:
    from toolsift.catalog.tool import Catalog
    from toolsift.clients.move import Move, Trial
    from toolsift.clients.reading import ClientFile
    from toolsift.config.load import Config
    from toolsift.gateway.workspace import Workspace


@click.command()
@client_option
@dry_run_option
@click.option("--yes", is_flag=True, help="Do not ask.")
@config_option
def setup(chosen: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Move your clients' servers behind toolsift.

    Starts each server to see that it works, and asks before it changes a file. Run again, it also mends what it
    set up earlier. `toolsift restore` undoes it.
    """
    from toolsift.cli.setup import diffs, trial
    from toolsift.clients import origins
    from toolsift.clients.plan import Plan, withdraw
    from toolsift.config.edit import Draft, editing
    from toolsift.config.files import read_exactly

    if not (yes or dry_run or sys.stdin.isatty()):
        raise ConfigError("There is no terminal to ask on. Look at the changes with --dry-run, then pass --yes.")
    everyone, complete = _read_clients(chosen)
    files = [file for file in everyone if not chosen or file.place.client.id in chosen]
    if not any(file.entries for file in files):
        raise ConfigError(f"Found no client with servers. {_by_hand(chosen)}")

    path = config_path()
    if any(file.place.path.resolve() == path.resolve() for file in files):
        raise ConfigError(f"{path} is a client's own file, so servers cannot move into it. Name another config.")
    original = read_exactly(path)[0] if path.exists() else ""
    plan = Plan(Draft(original, path, Path.cwd(), os.environ), files, everyone)
    for move in plan.moves:
        already = " It has toolsift already." if move.existing else ""
        output.message(f"Found {count(len(move.names), 'server')} in {move.file.place}.{already}")
    config = plan.drafted(plan.moves).config()
    plan.judge(config, trials := trial.try_servers(config, plan.to_try))

    candidates = plan.with_work()
    config = (draft := plan.drafted(candidates)).config()
    lists = trial.own_lists(config, {move.file.place.profile for move in plan.moves if move.moved})
    for move in plan.moves:
        _show(move, plan.repairs(move), trials, lists.get(move.file.place.profile))
    if lists:
        output.message(
            "\nWarning: approvals that you gave in a client's window or on its command line no longer match, since it "
            'sees only toolsift\'s tools. "Always allow" for call_tool covers every tool behind it, so use "confirm" '
            "in toolsift's config for those that should still ask."
        )
    if dry_run:
        withdraw(draft, candidates)
        diffs.show(path, original, draft.text if candidates else original)
        for move in (move for move in candidates if move.edits(config)):
            diffs.show(move.file.place.path, move.file.text, move.file.edited(move.edits(config)))
    elif agreed := [move for move in candidates if yes or _agrees(move)]:
        # Our config comes first: whenever this is killed, each server is in at least one of the two places.
        with editing(path, Path.cwd(), os.environ) as saved:
            if saved.text != Draft(original, path, Path.cwd(), os.environ).text:
                raise ConfigError(f"{path} changed meanwhile, so nothing was done. Run setup again.")
            saved.text = plan.drafted(agreed).text
        for name in {name for move in agreed for name in move.moved.values()}:
            plan.origins[name].placed = True
        origins.remember(saved.config(), plan.origins)
        output.data(f"\nSaved {path}.")
        done = [move for move in agreed if _switch(move, saved.config())]
        complete &= len(done) == len(agreed)
        with editing(path, Path.cwd(), os.environ) as saved:
            withdraw(saved, done)
        if names := {name for move in done for name in move.served.values()}:
            _get_ready(saved.config(), names)
    else:
        output.data("\nNothing was changed.")
    if not complete:
        raise SystemExit(1)


def _read_clients(chosen: Sequence[str]) -> tuple[list[ClientFile], bool]:
    """Every client's own files, and whether all of the chosen ones could be read."""
    from toolsift.clients import reading
    from toolsift.clients.places import project_places, user_places

    files, complete = [], True
    for client in CLIENTS.values():
        wanted = not chosen or client.id in chosen
        for place in user_places(client):
            try:
                reading.servers_in(file := reading.read(place), None)
                files.append(file)
            except ConfigError as error:
                if wanted:
                    output.message(f"Error: {error}")
                    complete = False
        for place in project_places(client, Path.cwd()) if wanted else ():
            output.message(f"{place} belongs to this project, so it is left as it is.")
    return files, complete


def _show(move: Move, repairs: Sequence[str], trials: Mapping[str, Trial], own_list: Catalog | None) -> None:
    from toolsift.clients import costs

    catalogs = {theirs: move.visible(theirs, trials[ours].catalog) for theirs, ours in move.served.items()}
    lines = []
    for theirs, ours in move.moved.items():
        line = f"{theirs} moves{f' as {ours}' if ours != theirs else ''}: {count(len(catalogs[theirs].tools), 'tool')}."
        if rule := move.verdicts[theirs].allowed_by:
            line += (
                f' The client will not ask before them, by {rule}. To be asked, give it "confirm": ["*"] in toolsift.'
            )
        lines.append(" ".join([line, *move.servers[theirs].notes]))
    for verb, reasons in {"stays": move.stays, "goes back to the client": move.returns}.items():
        lines += [f"{name} {verb}: {reason.rstrip('.')}." for name, reason in reasons.items()]
    lines += [f"{repair}." for repair in repairs]
    if namesakes := sorted(move.namesakes - set(move.names.values())):
        remove = command_for_user("remove")
        lines.append(f"toolsift has another {some(namesakes)}. If that is an old copy, `{remove}` drops it.")
    if own_list and move.moved:
        lines.append(costs.compare(move.file.place.client.id, catalogs, own_list).summary)
    lines += move.allowance(move.moved) + move.allowance(move.served.keys() - move.moved.keys(), stated_only=True)
    if lines:
        output.data(f"\n{move.file.place}", bold=True)
        output.data("\n".join(f"  {line}" for line in lines))


def _agrees(move: Move) -> bool:
    if move.moved:
        question = f"Replace {count(len(move.moved), 'server')} in {move.file.place} with toolsift?"
    elif move.existing:
        question = f"Make these changes for {move.file.place}?"
    else:
        question = f"Nothing in {move.file.place} can move yet. Copy its servers into toolsift, to mend them there?"
    return click.confirm(harmless(question), default=True, err=True)


def _switch(move: Move, config: Config) -> bool:
    """Returns whether the client's file is now as it should be."""
    from toolsift.clients import journal

    try:
        if edits := move.edits(config):
            backup = journal.apply(move.file, move.entry_name, edits, move.moved)
            output.data(f"\nChanged {move.file.place}. Restart it.\nIts backup is {backup}.")
    except ConfigError as error:
        output.message(f"Error: {error}")
        return False
    return True


def _get_ready(config: Config, names: set[str]) -> None:
    from toolsift.gateway import status
    from toolsift.shell import progress

    async def run(workspace: Workspace) -> None:
        # The trial approved nothing, and a gateway does not start from a catalog that has no baseline.
        await progress.list_servers(output, workspace.list_unknown(sorted(names)))
        for report in status.of_servers(workspace):
            for warning in report["warnings"]:
                output.message(f"{report['name']}: {warning}")
        await progress.prepare_search(output, workspace.index, workspace.view())

    with_workspace(config, run)
    output.data(f"\n`{config.command('doctor')}` checks it all, and `toolsift restore` undoes it.")
    output.data(
        f"For a coding agent with a shell, `{config.command('skill', 'install')}` offers every server "
        "at almost no tokens, but without the client's own rules on tools."
    )


def _by_hand(chosen: Sequence[str]) -> str:
    from toolsift.clients.entry import to_paste

    options = config_words()
    if not chosen:
        usual = to_paste(CLIENTS["claude-desktop"], options)
        return f"Most take this entry, and `--client NAME` gives it in one client's own format:\n{usual}"
    return "\n".join(f"Give {CLIENTS[name].title} this entry:\n{to_paste(CLIENTS[name], options)}" for name in chosen)
