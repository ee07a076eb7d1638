"""Carry out a command. It comes and goes as JSON, with secrets masked, since it may have come over a socket."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict

import anyio

from toolsift.catalog.arguments import from_envelope
from toolsift.catalog.signature import signature
from toolsift.catalog.tool import Json, Tool
from toolsift.clients import skill
from toolsift.errors import ToolsiftError
from toolsift.fairness import by_size
from toolsift.gateway.calls import call, without_secrets
from toolsift.gateway.client import Client
from toolsift.masking import masked, masked_json
from toolsift.metatools.describe import as_text, describe
from toolsift.metatools.dispatch import dispatch
from toolsift.metatools.filters import Search, servers_in_scope
from toolsift.metatools.search import search
from toolsift.results.document import whole_text
from toolsift.sandbox.host import Script
from toolsift.scripting.run import execute
from toolsift.shell.progress import list_servers, prepare_search, showing
from toolsift.shell.terminal import Terminal, TerminalRequest
from toolsift.view.servers import ServerView

_DOWNLOAD_SECONDS = 15


async def perform(client: Client, terminal: Terminal, command: Json) -> Json:
    request = TerminalRequest(
        client,
        terminal=terminal,
        name="cli",
        max_tokens=command.get("maxTokens", 0),
        capabilities={"elicitation": {}} if command["canAsk"] else {},
    )
    await anyio.to_thread.run_sync(skill.keep_current, client.workspace.config)
    return await _COMMANDS[command["name"]](request, command)


async def _search(request: TerminalRequest, command: Json) -> Json:
    asked, workspace = Search(**command["search"]), request.workspace
    wanted = servers_in_scope(request.view, asked)
    await list_servers(request.terminal, workspace.list_unknown(server.name for server in wanted))
    if asked.query:
        await prepare_search(request.terminal, workspace.index, request.view, _DOWNLOAD_SECONDS)
    answer = await search(request, asked)
    hits = list(map(_summary, answer.tools))
    if ranking := answer.ranking:
        for hit, why in zip(hits, map(ranking.reasons, answer.tools), strict=True):
            hit |= {"score": why.score, "explain": asdict(why)}
    outcome = {"hits": hits, "total": answer.total, "weak": bool(ranking and ranking.weak), "text": answer.text}
    return dict(masked_json(outcome))


async def _describe(request: TerminalRequest, command: Json) -> Json:
    found = await showing(request.terminal, lambda: "Listing servers", describe(request.client, command["names"]))
    described, wording = [item for item in found if not isinstance(item, ToolsiftError)], request.client.wording
    outcome = {
        "details": list(map(_details, described)),
        "text": as_text(described, wording),
        "errors": [item.worded(wording) for item in found if isinstance(item, ToolsiftError)],
    }
    return dict(masked_json(outcome))


async def _call(request: TerminalRequest, command: Json) -> Json:
    given, name = command["arguments"], command["tool"]
    arguments = from_envelope({"arguments": given}) if isinstance(given, str) else given
    return await _masked(await showing(request.terminal, lambda: f"Calling {name}", call(request, name, arguments)))


async def _run(request: TerminalRequest, command: Json) -> Json:
    running = execute(request, command["language"], Script(command["code"], command["timeout"]))
    return await _masked(await showing(request.terminal, lambda: f"Running {command['file']}", running))


async def _result(request: TerminalRequest, command: Json) -> Json:
    if command["part"] or command["maxTokens"] or ":" in command["id"]:  # Only a resource's URI has a colon.
        return {"part": await _masked(await dispatch(request, "read_result", {"id": command["id"], **command["part"]}))}
    stored = await request.gateway.results.load(command["id"], None)
    text = await by_size(stored, whole_text, stored)
    if (shown := await by_size(text, masked, text)) != text:
        request.terminal.message("Warning: this result holds a secret of your config, which is written as ***.")
    return {"whole": await _masked(stored), "text": shown}


async def _masked(result: Json) -> Json:
    return await by_size(result, without_secrets, result)


def _summary(tool: Tool) -> Json:
    return {
        "id": tool.id,
        "server": tool.server,
        "name": tool.name,
        "readOnly": tool.read_only,
        "signature": signature(tool.input_schema, 520),
        "description": tool.description,
    }


def _details(item: Tool | ServerView) -> Json:
    if isinstance(item, Tool):
        return {**item.definition, **_summary(item)}
    return {
        "server": item.name,
        "description": item.description,
        "instructions": item.instructions,
        "tools": [tool.id for tool in item.tools],
        "categories": {label: [tool.id for tool in tools] for label, tools in item.categories.items()},
        "resources": item.resources,
    }


_COMMANDS: dict[str, Callable[[TerminalRequest, Json], Awaitable[Json]]] = {
    "search": _search,
    "describe": _describe,
    "call": _call,
    "run": _run,
    "result": _result,
}
