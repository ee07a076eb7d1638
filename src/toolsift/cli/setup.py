"""The command that puts toolsift in the place of clients' servers."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.client_options import client_option, dry_run_option
from toolsift.cli.common import config_option, config_path, with_workspace
from toolsift.clients.known import CLIENTS
from toolsift.errors import ConfigError
from toolsift.text import count, some

if TYPE_CHECKING:
    from toolsift.cli.trial import Costs
    from toolsift.clients.plan import Move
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

    Starts each server to see that it works, and asks before it changes a file. `toolsift restore` undoes it.
    """
    from toolsift.cli import diffs, trial
    from toolsift.clients import origins, plan
    from toolsift.config.edit import Draft, editing
    from toolsift.config.files import read_exactly

    if not (yes or dry_run or sys.stdin.isatty()):
        raise ConfigError("There is no terminal to ask on. Look at the changes with --dry-run, then pass --yes.")
    everyone, complete = _read_clients(chosen)
    files = [file for file in everyone if not chosen or file.place.client.id in chosen]
    if not any(file.entries for file in files):
        raise ConfigError(f"Found no client with servers. To start from nothing, give yours this entry:\n{_by_hand()}")

    path = config_path()
    if any(file.place.path.resolve() == path.resolve() for file in files):
        raise ConfigError(f"{path} is a client's own file, so servers cannot move into it. Name another config.")
    original = read_exactly(path)[0] if path.exists() else ""
    draft = Draft(original, path, Path.cwd(), os.environ)
    moves, new, came_from = plan.import_into(draft, files)
    for move in moves:
        already = " It has toolsift already." if move.entry_name in move.file.entries else ""
        output.message(f"Found {count(len(move.names), 'server')} in {move.file.place}.{already}")
    problems, costs = trial.try_servers(draft.config(), {name for move in moves for name in move.moved.values()})
    for move in moves:
        move.keep(problems)
        move.keep_restricted(costs)

    def drafted(taken: Sequence[Move]) -> Draft:
        """Our config as it would be with only these clients' servers."""
        own = Draft(draft.text, path, Path.cwd(), os.environ)
        used = {name for move in taken for name in move.names.values()}
        for name in new - used:
            own.remove(name)
        plan.write_profiles(own, [move for move in taken if move.moved], new & used, everyone)
        return own

    # A server that stays is copied too, so that it can be given its login.
    candidates = [move for move in moves if move.moved or new & set(move.names.values())]
    config = drafted(candidates).config()
    moving = [move for move in moves if move.moved]
    _show(moves, costs, trial.list_costs(config, {move.file.place.profile for move in moving}))
    if dry_run:
        diffs.show(path, original, drafted(candidates).text if candidates else original)
        for move in moving:
            diffs.show(move.file.place.path, move.file.text, move.text_after(config))
    elif agreed := [move for move in candidates if yes or _agrees(move)]:
        # Our config comes first: whenever this is killed, each server is in at least one of the two places.
        with editing(path, Path.cwd(), os.environ) as saved:
            if saved.text != Draft(original, path, Path.cwd(), os.environ).text:
                raise ConfigError(f"{path} changed meanwhile, so nothing was done. Run setup again.")
            saved.text = drafted(agreed).text
        for name in {name for move in agreed for name in move.moved.values()}:
            came_from[name].placed = True
        origins.remember(saved.config(), came_from)
        output.data(f"\nSaved {path}.")
        complete &= _switch([move for move in agreed if move.moved], saved.config())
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


def _show(moves: Sequence[Move], costs: Costs, lists: dict[str, int]) -> None:
    for move in (move for move in moves if move.moved or move.stays):
        output.data(f"\n{move.file.place}", bold=True)
        for theirs, ours in move.moved.items():
            line = f"  {theirs} moves{f' as {ours}' if ours != theirs else ''}: {count(len(costs[ours]), 'tool')}."
            output.data(" ".join([line, *move.servers[theirs].notes]))
        for name, reason in move.stays.items():
            output.data(f"  {name} stays: {reason.rstrip('.')}.")
        if namesakes := sorted(move.namesakes - set(move.names.values())):
            output.data(
                f"  toolsift has another {some(namesakes)}. If that is an old copy, `toolsift remove` drops it."
            )
        if move.moved:
            before = sum(sum(costs[name].values()) for name in set(move.moved.values()))
            after = lists[move.file.place.profile]
            remark = " So few tools are cheaper without toolsift." if after > before else ""
            output.data(f"  Tokens: {before:,} before, {after:,} after.{remark}")
    if lists:
        output.message(
            "\nWarning: a client's approvals and denials of single tools will no longer match, since it sees only "
            'toolsift\'s tools. Use "confirm" and "exclude" in toolsift\'s config for those.'
        )


def _agrees(move: Move) -> bool:
    question = f"Replace {count(len(move.moved), 'server')} in {move.file.place} with toolsift?"
    if not move.moved:
        question = f"Nothing in {move.file.place} can move yet. Copy its servers into toolsift, to mend them there?"
    return click.confirm(output.harmless(question), default=True, err=True)


def _switch(moves: Sequence[Move], config: Config) -> bool:
    """Returns whether every file was changed."""
    from toolsift.cli import progress
    from toolsift.clients import journal
    from toolsift.gateway import status

    done = []
    for move in moves:
        try:
            backup = journal.apply(move.file, move.entry_name, move.entry(config), move.moved)
        except ConfigError as error:
            output.message(f"Error: {error}")
        else:
            done.append(move)
            output.data(f"\nChanged {move.file.place}. Restart it.\nIts backup is {backup}.")

    async def get_ready(workspace: Workspace) -> None:
        # The trial pinned nothing, and a gateway does not start from a catalog that has no baseline.
        names = sorted({name for move in done for name in move.moved.values()})
        await progress.list_servers(workspace.list_unknown(names))
        for report in status.of_servers(workspace):
            for warning in report["warnings"]:
                output.message(f"{report['name']}: {warning}")
        await progress.prepare_search(workspace.index.embeddings, workspace.view().tools)

    if done:
        with_workspace(config, get_ready)
        output.data("\n`toolsift doctor` checks it all, and `toolsift restore` undoes it.")
    return len(done) == len(moves)


def _by_hand() -> str:
    from toolsift.clients.entry import NAME, program

    command, *args = program()
    return json.dumps({"mcpServers": {NAME: {"command": command, "args": [*args, "serve"]}}})
