"""The state of the servers and of search, found without starting anything."""

from pathlib import Path

from toolsift.catalog.pinning import Pending
from toolsift.catalog.tool import Json
from toolsift.config.address import Command
from toolsift.config.load import Config, ServerEntry
from toolsift.errors import UpstreamError
from toolsift.gateway.workspace import Workspace
from toolsift.search import model
from toolsift.text import count, timestamp
from toolsift.upstream.launch import find_program
from toolsift.view.advice import effect_advice, fixed_argument_advice
from toolsift.view.view import View


def of_servers(workspace: Workspace, view: View | None = None) -> list[Json]:
    view = view or workspace.view()
    entries = view.config.servers.items()
    return [
        _of_server(workspace, view, entry) for name, entry in entries if name in view.servers or name in view.disabled
    ]


def of_search(workspace: Workspace) -> Json:
    source, embeddings = workspace.config.model, workspace.index.embeddings
    if not embeddings:
        why = 'because "search.semantic" is false.'
    elif not model.find(source):
        why = f"for now: {why_no_model(workspace.config)}"
    elif missing := workspace.index.left_to_embed(workspace.view()):
        why = f"with {count(missing, 'tool')} left to embed. `toolsift refresh` does it now."
    else:
        return {"mode": "hybrid", "detail": f"hybrid, by keywords and meaning ({source})."}
    return {"mode": "keywords", "detail": f"keywords only, {why}"}


def why_no_model(config: Config) -> str:
    if not model.can_run():
        return model.NO_RUNTIME
    if isinstance(config.model, Path):
        return f'there is no ONNX model in {config.model}. Correct "search.model".'
    return f"{config.model} is not downloaded. `{config.command('refresh')}` fetches it."


def waiting_note(config: Config, waiting: list[Pending]) -> str:
    what = f"{count(len(waiting), 'definition')}, {sum(item.held for item in waiting)} held"
    return f"Waiting for your approval: {what}. Run `{config.command('pending')}`."


def _of_server(workspace: Workspace, view: View, entry: ServerEntry) -> Json:
    server, error = workspace.servers.get(entry.name), _error(workspace, entry)
    catalog, waiting = server and server.catalog, server.pending() if server else []
    held = sum(item.held for item in waiting)
    notes = []
    if catalog:
        notes += [*catalog.warnings, *effect_advice(entry, catalog, view.config.settings.profiles)]
        notes += fixed_argument_advice(entry, catalog)
    notes += [waiting_note(workspace.config, waiting)] if waiting else []
    return {
        "name": entry.name,
        "state": "disabled" if not server else "error" if error else "ready" if catalog else "not listed",
        "description": entry.settings.description,
        "tools": len(view.servers[entry.name].tools) if catalog and entry.name in view.servers else None,
        "held": held,
        "listedAt": timestamp(server.listed_at) if server and catalog else None,
        "error": error or None,
        "warnings": notes,
    }


def _error(workspace: Workspace, entry: ServerEntry) -> str:
    if isinstance(entry.address, Command):
        try:
            find_program(entry.address)
        except UpstreamError as error:
            return f"{error}."
    return workspace.gateway.store.failure(entry.address.key) if entry.address else entry.problem
