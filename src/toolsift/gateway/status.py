"""The state of the servers and of search, found without starting anything."""

from dataclasses import dataclass, replace
from pathlib import Path

from toolsift.catalog.quarantine import Pending
from toolsift.catalog.tool import Json
from toolsift.config.address import Command
from toolsift.config.load import Config, ServerEntry
from toolsift.errors import UpstreamError
from toolsift.gateway.workspace import Workspace
from toolsift.search import model
from toolsift.store.health import Condition
from toolsift.text import count, timestamp
from toolsift.upstream.launch import find_program
from toolsift.view.advice import effect_advice, fixed_argument_advice
from toolsift.view.view import View
from toolsift.wording import FOR_TERMINAL, NextStep


@dataclass(frozen=True)
class ServerStatus:
    """What `toolsift list` and the dashboard show of one server."""

    entry: ServerEntry
    state: str
    tools: int | None
    """How many are offered."""
    listed_at: float | None
    failure: UpstreamError | None
    """Why its latest start or call failed. A server that is "ready" has listed its tools since."""
    failed_at: float | None
    notes: list[str]
    waiting: list[Pending]

    @property
    def held(self) -> int:
        return sum(item.held for item in self.waiting)


def of_servers(workspace: Workspace) -> list[Json]:
    return [_as_json(workspace.config, status) for status in in_view(workspace, workspace.view())]


def in_view(workspace: Workspace, view: View) -> list[ServerStatus]:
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
        why = f"with {count(missing, 'tool')} left to embed. `{workspace.config.command('refresh')}` does it now."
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


def _of_server(workspace: Workspace, view: View, entry: ServerEntry) -> ServerStatus:
    server = workspace.servers.get(entry.name)
    catalog, waiting = server and server.catalog, server.pending() if server else []
    condition = workspace.gateway.health.of((view.config.id, entry.name), entry) if server else None
    failure = UpstreamError(problem) if (problem := _problem_here(entry)) else None
    notes = []
    if failure and catalog and condition and _client_can_start(entry, condition):
        notes.append(f"These are its tools in your clients. It cannot be started from here: {problem}")
        failure = None
    if catalog:
        notes += [*catalog.warnings, *effect_advice(entry, catalog, view.config.settings.profiles)]
        notes += fixed_argument_advice(entry, catalog)
    if failure:
        condition = condition if condition and condition.state == "start failed" else None
    elif condition and condition.message:
        failure = UpstreamError(condition.message, step=NextStep.unpacked(condition.step), details=condition.details)
    elif entry.address and not condition and (message := workspace.gateway.store.failure(entry.address.key)):
        failure = UpstreamError(message)
    failing = failure and not (condition and condition.state == "listed again")
    return ServerStatus(
        entry,
        state="disabled" if not server else "error" if failing else "ready" if catalog else "not listed",
        tools=len(view.servers[entry.name].tools) if catalog and entry.name in view.servers else None,
        listed_at=server.listed_at if server and catalog else None,
        failure=failure,
        failed_at=condition.since if condition and failure else None,
        notes=notes,
        waiting=waiting,
    )


def _as_json(config: Config, status: ServerStatus) -> Json:
    failure = status.failure if status.state != "ready" else None
    return {
        "name": status.entry.name,
        "state": status.state,
        "description": status.entry.settings.description,
        "tools": status.tools,
        "held": status.held,
        "listedAt": timestamp(status.listed_at) if status.listed_at else None,
        "error": failure.worded(FOR_TERMINAL) if failure else None,
        "failedAt": timestamp(status.failed_at) if failure and status.failed_at else None,
        "warnings": status.notes + ([waiting_note(config, status.waiting)] if status.waiting else []),
    }


def _client_can_start(entry: ServerEntry, condition: Condition) -> bool:
    """The window that used it may have variables that are not set here, or another PATH."""
    if isinstance(command := entry.address, Command):
        theirs = replace(command, inherited={**command.inherited, "PATH": condition.search_path})
        return not _problem_here(replace(entry, address=theirs))
    return not entry.address


def _problem_here(entry: ServerEntry) -> str:
    """What would keep this process from starting it."""
    if isinstance(entry.address, Command):
        try:
            find_program(entry.address)
        except UpstreamError as error:
            return f"{error}."
    return entry.problem
