"""Copy clients' servers into our config."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift import masking
from toolsift.cli import output
from toolsift.cli.common import command_for_user, config_option, config_path, json_option
from toolsift.cli.setup.options import client_choice
from toolsift.clients.known import CLIENTS
from toolsift.errors import ConfigError
from toolsift.text import compact_json, count, harmless, quoted

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json
    from toolsift.clients.places import Place
    from toolsift.clients.reading import ClientFile
    from toolsift.clients.translate import Found


@click.command("import")
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--from", "source", type=client_choice, metavar="CLIENT", help=f"One of {', '.join(CLIENTS)}.")
@click.option("--yes", is_flag=True, help="Also take the servers in this project's files, without asking.")
@json_option
@config_option
def import_servers(file: Path | None, source: str | None, yes: bool, as_json: bool) -> None:
    """Copy your clients' servers into toolsift. Starts nothing.

    Without FILE, looks for each client's files, yours and this project's.
    """
    from toolsift.clients import origins, reading
    from toolsift.clients.merging import Merger
    from toolsift.clients.places import place_of
    from toolsift.clients.variables import unresolved
    from toolsift.config.edit import editing

    project, failed = Path.cwd(), False
    if file:
        client = CLIENTS[source] if source else reading.recognise(file.absolute())
        place = place_of(client, file.absolute())
        if not (named := reading.read(place)).document:
            raise ConfigError(f"{file} is empty. Check that it is the right file.")
        found = [(place, server) for server in _servers_in(named, project)]
        if not found:
            raise ConfigError(f"{file} has no servers in the place where {client.title} keeps them. Check --from.")
        reading.apply_precedence([server for _, server in found])
    else:
        found, failed = _discover([source] if source else list(CLIENTS), project, yes)

    reports: list[Json] = []
    with editing(config_path(), project, os.environ) as draft:
        merger = Merger(draft)
        for place, server in found:
            merged = merger.add(place.client, server)
            reports.append(
                {
                    "client": place.client.id,
                    "file": str(place.path),
                    "name": server.name,
                    "outcome": "skipped" if not merged else "added" if merged.is_new else "duplicate",
                    "as": merged and merged.name,
                    "notes": server.notes + unresolved(server.entry or {}),
                }
            )
    origins.remember(draft.config(), merger.origins)
    if as_json:
        output.json_data({"servers": reports})
    else:
        _show(reports)
    if failed:
        raise SystemExit(1)


def _servers_in(file: ClientFile, project: Path) -> list[Found]:
    """With what the client's other files say about each."""
    from toolsift.clients import entry, reading, rules

    servers, policy = reading.servers_in(file, project), rules.policy_of(file, project)
    for server in servers:
        if not server.entry:
            continue
        server.notes += [f"toolsift has no place for {quoted(key)}." for key in server.approvals]
        verdict = policy.judge(server.name, [], entry.NAME)
        carried = {*server.entry.get("exclude", ()), *server.entry.get("confirm", ())}
        if policy.is_off(server.name) or server.entry.get("disabled"):
            server.entry["disabled"] = True
            server.notes.insert(0, "It is switched off, as in the client.")
        elif verdict.stays or {*verdict.exclude, *verdict.confirm} - carried:
            server.notes.append(
                f"The client has rules on it that only `{command_for_user('setup')}` takes into account."
            )
    return servers


def _discover(clients: list[str], project: Path, yes: bool) -> tuple[list[tuple[Place, Found]], bool]:
    """The servers, and whether some file could not be read."""
    from toolsift.clients import reading
    from toolsift.clients.places import project_places, user_places

    found, failed = [], False
    for client in map(CLIENTS.__getitem__, clients):
        own: list[tuple[Place, Found]] = []
        for place in (*user_places(client), *project_places(client, project)):
            try:
                servers = _servers_in(reading.read(place), project)
            except ConfigError as error:
                output.message(f"Error: {error}")
                failed = True
                continue
            if place.project and not yes and not _is_trusted(place, servers):
                note = "a project's file may be anyone's work. Read it, then pass --yes"
                for server in servers:
                    server.entry, server.notes, server.scope = None, [note], "elsewhere"
            own += [(place, server) for server in servers]
        reading.apply_precedence([server for _, server in own])
        found += own
    return found, failed


def _is_trusted(place: Place, servers: list[Found]) -> bool:
    """Clients ask before they run what came with a repository, so we do too."""
    if not (entries := [server for server in servers if server.entry]):
        return True
    if not sys.stdin.isatty():
        return False
    for server in entries:
        masking.remember_likely({**(server.entry or {}).get("env", {}), **(server.entry or {}).get("headers", {})})
        output.message(f"  {server.name}: {compact_json(server.entry)}")
    return click.confirm(harmless(f"Import these from {place.path}?"), err=True)


def _show(reports: list[Json]) -> None:
    shown = None
    for report in reports:
        if report["file"] != shown:
            shown = report["file"]
            output.data(f"{CLIENTS[report['client']].title} ({shown})", bold=True)
        renamed = f" as {report['as']}" if report["as"] != report["name"] else ""
        if report["outcome"] == "skipped":
            output.data(f"  {report['name']}: skipped, {report['notes'][0]}.")
            continue
        outcome = "added" if report["outcome"] == "added" else "already there"
        output.data(" ".join([f"  {report['name']}: {outcome}{renamed}.", *report["notes"]]))
    if not reports:
        output.data(f"Found no client with servers. Name a file, or add a server with `{command_for_user('add')}`.")
    elif added := sum(report["outcome"] == "added" for report in reports):
        refresh = command_for_user("refresh")
        output.data(f"\nAdded {count(added, 'server')} to {config_path()}. `{refresh}` lists their tools.")
