"""The state of the servers and of search, from the config and the store alone."""

from pathlib import Path

from toolsift.catalog.tool import Json
from toolsift.cli import output
from toolsift.config.address import Command
from toolsift.config.load import Config, ServerEntry
from toolsift.errors import UpstreamError
from toolsift.gateway.embeddings import Embeddings
from toolsift.gateway.view import view_of
from toolsift.search import model
from toolsift.store.store import CachedCatalog, Store
from toolsift.text import count, one_line, timestamp
from toolsift.upstream.launch import find_program


def of_servers(config: Config, store: Store) -> list[Json]:
    return [_of_server(entry, store) for entry in config.servers.values()]


def of_search(config: Config, store: Store) -> Json:
    if not config.settings.search.semantic:
        return {"mode": "keywords", "detail": 'keywords only, because "search.semantic" is false.'}
    if not model.find(config.model):
        detail = f"keywords only, until the model {config.model} is downloaded. `toolsift refresh` fetches it."
        if isinstance(config.model, Path):
            detail = f'keywords only, because there is no ONNX model in {config.model}. Correct "search.model".'
        return {"mode": "keywords", "detail": detail}
    cached = {name: _cached(entry, store) for name, entry in config.servers.items()}
    view = view_of(config, {name: found.catalog for name, found in cached.items() if found})
    if missing := Embeddings(config.model, store).left_to_embed(view.tools):
        detail = f"keywords only, with {count(missing, 'tool')} left to embed. `toolsift refresh` does it now."
        return {"mode": "keywords", "detail": detail}
    return {"mode": "hybrid", "detail": f"hybrid, by keywords and meaning ({config.model})."}


def show(servers: list[Json]) -> None:
    rows = [
        (s["name"], s["state"], "-" if s["tools"] is None else f"{s['tools']:,}", one_line(s["description"], 60))
        for s in servers
    ]
    output.table([("SERVER", "STATE", "TOOLS", "DESCRIPTION"), *rows], right=[2])
    for server in servers:
        for note in filter(None, [server["error"], *server["warnings"]]):
            output.data(f"\n{server['name']}: {note}")
    if any(server["state"] == "not listed" for server in servers):
        output.data("\n`toolsift refresh` lists the servers that are not listed yet.")


def _of_server(entry: ServerEntry, store: Store) -> Json:
    cached, error = _cached(entry, store), _error(entry, store)
    state = "disabled" if entry.settings.disabled else "error" if error else "ready" if cached else "not listed"
    return {
        "name": entry.name,
        "state": state,
        "description": entry.settings.description,
        "tools": len(cached.catalog.tools) if cached else None,
        "listedAt": timestamp(cached.listed_at) if cached else None,
        "error": error or None,
        "warnings": cached.catalog.warnings if cached else [],
    }


def _cached(entry: ServerEntry, store: Store) -> CachedCatalog | None:
    return store.catalog(entry.address.key) if entry.address else None


def _error(entry: ServerEntry, store: Store) -> str:
    if isinstance(entry.address, Command):
        try:
            find_program(entry.address)
        except UpstreamError as error:
            return f"{error}."
    return store.failure(entry.address.key) if entry.address else entry.problem
