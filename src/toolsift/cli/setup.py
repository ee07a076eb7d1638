"""Put toolsift in the place of clients' servers, and take it out again."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import config_option, config_path, with_gateway
from toolsift.cli.importing import client_choice
from toolsift.clients.known import CLIENTS
from toolsift.errors import ConfigError
from toolsift.text import count, some

if TYPE_CHECKING:
    from toolsift.clients.plan import Move
    from toolsift.clients.reading import ClientFile
    from toolsift.config.edit import Draft
    from toolsift.config.load import Config
    from toolsift.gateway.gateway import Gateway


client_option = click.option(
    "--client",
    "chosen",
    type=client_choice,
    metavar="CLIENT",
    multiple=True,
    help=f"Only this one; may be repeated. One of {', '.join(CLIENTS)}.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes as a diff, and make none.")


@click.command()
@client_option
@dry_run_option
@click.option("--yes", is_flag=True, help="Do not ask.")
@config_option
def setup(chosen: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Move your clients' servers behind toolsift.

    Starts each server to see that it works, and asks before it changes a file. `toolsift restore` undoes it.
    """
    from toolsift.cli import diffs
    from toolsift.clients import plan
    from toolsift.config.edit import Draft, editing
    from toolsift.config.files import read_exactly

    if not (yes or dry_run or sys.stdin.isatty()):
        raise ConfigError("There is no terminal to ask on. Look at the changes with --dry-run, then pass --yes.")
    everyone, complete = _read_clients(chosen)
    files = [file for file in everyone if not chosen or file.place.client.id in chosen]
    if not any(file.entries for file in files):
        raise ConfigError(f"Found no client with servers. To start from nothing, give yours this entry:\n{_by_hand()}")

    path = config_path()
    original = read_exactly(path)[0] if path.exists() else ""
    draft = Draft(original, path, Path.cwd())
    moves, new = plan.import_into(draft, files)
    for move in moves:
        already = " It has toolsift already." if move.entry_name in move.file.entries else ""
        output.message(f"Found {count(len(move.names), 'server')} in {move.file.place}.{already}")
    problems, costs = _try_servers(draft.config(), {name for move in moves for name in move.moved.values()})
    for move in moves:
        move.keep(problems)
        move.keep_restricted(costs)

    def drafted(taken: Sequence[Move]) -> Draft:
        """Our config as it would be with only these clients' servers."""
        own, used = Draft(draft.text, path, Path.cwd()), {name for move in taken for name in move.names.values()}
        for name in new - used:
            own.remove(name)
        plan.write_profiles(own, [move for move in taken if move.moved], new & used, _of_clients(own, everyone))
        return own

    # A server that stays is copied too, so that it can be given its login.
    candidates = [move for move in moves if move.moved or new & set(move.names.values())]
    config = drafted(candidates).config()
    _show(moves, costs, _list_costs(config, [move for move in moves if move.moved]))
    if dry_run:
        diffs.show(path, original, drafted(candidates).text if candidates else original)
        for move in (move for move in moves if move.moved):
            diffs.show(move.file.place.path, move.file.text, move.text_after(config))
    elif agreed := [move for move in candidates if yes or _agrees(move)]:
        # Our config comes first: whenever this is killed, each server is in at least one of the two places.
        with editing(path, Path.cwd()) as saved:
            if saved.text != Draft(original, path, Path.cwd()).text:
                raise ConfigError(f"{path} changed meanwhile, so nothing was done. Run setup again.")
            saved.text = drafted(agreed).text
        output.data(f"\nSaved {path}.")
        complete &= _switch([move for move in agreed if move.moved], saved.config())
    else:
        output.data("\nNothing was changed.")
    if not complete:
        raise SystemExit(1)


@click.command()
@client_option
@dry_run_option
def restore(chosen: tuple[str, ...], dry_run: bool) -> None:
    """Put back the servers that setup took out of your clients."""
    from toolsift.cli import diffs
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


def _of_clients(draft: Draft, files: Sequence[ClientFile]) -> set[str]:
    from toolsift.clients import journal
    from toolsift.clients.merging import Merger
    from toolsift.clients.reading import servers_in

    merger = Merger(draft)
    names = {merger.name_of(server) for file in files for server in servers_in(file, None)}
    names |= {name for step in journal.steps() for name in step.moved.values()}
    return {name for name in draft.config().servers if name in names}


def _on_trial(config: Config) -> Config:
    """A gateway follows its file and pins tools under its name, and this config is not saved yet."""
    search = config.settings.search.model_copy(update={"semantic": False})
    return replace(
        config,
        path=config.path.with_name(".unsaved") / config.path.name,
        settings=config.settings.model_copy(update={"search": search}),
        servers={name: replace(entry, approval="off") for name, entry in config.servers.items()},
    )


def _try_servers(config: Config, names: set[str]) -> tuple[dict[str, str], dict[str, dict[str, int]]]:
    """Why each server that failed did, and the tokens of each tool of the others."""
    from toolsift.catalog import tokens
    from toolsift.cli import waiting

    async def run(gateway: Gateway) -> tuple[dict[str, str], dict[str, dict[str, int]]]:
        servers = [gateway.servers[name] for name in sorted(names)]
        await waiting.list_servers(gateway, servers)
        listed = {name: view.tools for name, view in gateway.view(None).servers.items() if name in names}
        costs = {
            name: {tool.name: tokens.exact([tokens.definition_text(tool.definition)])[0] for tool in own}
            for name, own in listed.items()
        }
        return {server.name: server.failure for server in servers}, costs

    return with_gateway(_on_trial(config), run) if names else ({}, {})


def _list_costs(config: Config, moves: Sequence[Move]) -> dict[str, int]:
    from toolsift.catalog import tokens
    from toolsift.gateway.tool_list import tool_list

    async def run(gateway: Gateway) -> dict[str, int]:
        clients = {move.file.place.profile for move in moves}
        return {client: sum(tokens.exact(tool_list(gateway.view(client)).texts)) for client in clients}

    return with_gateway(_on_trial(config), run) if moves else {}


def _show(moves: Sequence[Move], costs: dict[str, dict[str, int]], lists: dict[str, int]) -> None:
    for move in (move for move in moves if move.moved or move.stays):
        output.data(f"\n{move.file.place}", bold=True)
        for theirs, ours in move.moved.items():
            line = f"  {theirs} moves{f' as {ours}' if ours != theirs else ''}: {count(len(costs[ours]), 'tool')}."
            output.data(" ".join([line, *move.servers[theirs].notes]))
        for name, reason in move.stays.items():
            output.data(f"  {name} stays: {output.for_people(reason).rstrip('.')}.")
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
    from toolsift.cli import waiting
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

    async def get_ready(gateway: Gateway) -> None:
        # The trial pinned nothing, and a gateway does not start from a catalog that has no baseline.
        names = sorted({name for move in done for name in move.moved.values()})
        await waiting.list_servers(gateway, gateway.list_unknown(names))
        for report in status.of_servers(gateway):
            for warning in report["warnings"]:
                output.message(f"{report['name']}: {warning}")
        await waiting.prepare_search(gateway.finder.embeddings, gateway.view(None).tools)

    if done:
        with_gateway(config, get_ready)
        output.data("\n`toolsift doctor` checks it all, and `toolsift restore` undoes it.")
    return len(done) == len(moves)


def _by_hand() -> str:
    import json

    from toolsift.clients.entry import NAME, program

    command, *args = program()
    return json.dumps({"mcpServers": {NAME: {"command": command, "args": [*args, "serve"]}}})
