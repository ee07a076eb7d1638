"""The tools: a search as the model would get it, a page for each tool, and the switches that pin or hide one."""

import glob
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio
from pydantic import TypeAdapter, ValidationError

from toolsift.catalog import token_count
from toolsift.catalog.names import listed_names
from toolsift.catalog.schema import description_of, parameters
from toolsift.catalog.signature import type_name
from toolsift.catalog.tool import Json, Tool
from toolsift.config.edit import editing
from toolsift.errors import RequestError
from toolsift.gateway.servers import Server
from toolsift.metatools.filters import Search
from toolsift.metatools.search import answer_to
from toolsift.text import compact_json, matches_any, quoted
from toolsift.view import rendering
from toolsift.view.rules import tool_of
from toolsift.view.tool_list import as_listed
from toolsift.web.context import PageContext

_ROWS = 50
_RULES = ("pin", "exclude")
_KEPT = TypeAdapter(list[tuple[int, str, str]])


@dataclass(frozen=True)
class Switch:
    on: bool
    fixed_by: str = ""
    """The setting that keeps it on, if that is more than this tool's name on the server's list."""


@dataclass(frozen=True)
class Row:
    tool: Tool
    cost: int
    held: bool
    pin: Switch
    hide: Switch
    kept: str = ""
    """As JSON, the rows that keep their places on the next page if one of this row's switches is turned."""


async def listing(context: PageContext) -> Json:
    query, server = (context.asked.get(key, "").strip() for key in ("query", "server"))
    if server in context.workspace.servers and server not in context.servers:
        server = ""  # The profile has just been changed, to one that leaves it out.
    values: Json = {"servers": list(context.servers), "query": query, "answer": None, "server": server}
    values["mode"] = context.view.exposure.mode
    if not query:
        return values | await anyio.to_thread.run_sync(_table, context, server)
    answer = await answer_to(context.client, Search(query, server))
    context = PageContext(context.client, context.asked, context.costs)  # The search may have listed a server.
    cost = (await anyio.to_thread.run_sync(token_count.exact, [answer.text]))[0]
    embeddings = context.workspace.index.embeddings
    return values | {
        "answer": answer,
        "cost": cost,
        "rows": await anyio.to_thread.run_sync(_hits, context, answer.tools),
        "note": embeddings and (embeddings.problem or (embeddings.busy and f"{embeddings.activity}.")),
    }


async def one(context: PageContext) -> Json:
    return await anyio.to_thread.run_sync(_page_of, context)


def switch(context: PageContext, _: object) -> None:
    """The only way that the dashboard edits the config: a known tool's name goes on one of two lists, or comes off."""
    row, rule = _row(context, context.server().name, context.asked.get("name", "")), context.asked.get("rule")
    if rule not in _RULES:
        raise RequestError("A tool can be pinned or hidden here, and nothing else.")
    config = context.view.config
    with editing(config.path, config.workspace, config.environment) as draft:
        draft.set_listed(row.tool.server, rule, row.tool.name, context.asked.get("to") == "on")


def _hits(context: PageContext, tools: list[Tool]) -> list[Row]:
    return _rows(context, [(tool.server, tool.name) for tool in tools])


def _table(context: PageContext, server_name: str) -> Json:
    only = context.asked.get("only", "")
    found = []
    for server in [context.server()] if server_name else context.servers.values():
        costs = context.costs.of(server)
        found += [(-costs.get(name, 0), server.name, name) for name in _names(context, server, only)]
    part = context.part(sorted(found), _ROWS)
    return {"part": part, "rows": _rows(context, [(server, name) for _, server, name in part.items])}


def _rows(context: PageContext, found: list[tuple[str, str]]) -> list[Row]:
    """A row whose switch has been turned stays in its place, so that a second click there turns it back."""
    kept: dict[tuple[str, str], int] = {}
    with suppress(ValidationError):
        for place, server, name in _KEPT.validate_json(context.asked.get("kept", "[]")):
            if server in context.servers and name in context.costs.of(context.servers[server]):
                kept[server, name] = min(max(place, 0), _ROWS)
    found = [pair for pair in found if pair not in kept]
    for pair in sorted(kept, key=kept.__getitem__):
        found.insert(kept[pair], pair)
    return [
        replace(_row(context, *pair), kept=compact_json([(at, *own) for own, at in (kept | {pair: place}).items()]))
        for place, pair in enumerate(found)
    ]


def _names(context: PageContext, server: Server, only: str) -> set[str]:
    view, everything = context.view.servers[server.name], set(context.costs.of(server))
    if only == "pinned":
        return {tool.name for tool in view.tools if tool.pinned}
    return everything - {tool.name for tool in view.tools} - view.held_names if only == "hidden" else everything


def _page_of(context: PageContext) -> Json:
    server = context.server()
    row = _row(context, server.name, context.asked.get("name", ""))
    schema, hit = row.tool.input_schema, rendering.detailed(row.tool)
    name = listed_names([(server.name, row.tool.name, row.tool.prefix)])[0]
    pinned = as_listed(context.view.config.settings, context.view.exposure, name, replace(row.tool, pinned=True))
    waiting = server.pending()  # This leaves out what the server's own settings hide.
    changes = [*waiting, *(server.review.pending if server.review else ())]
    return {
        "row": row,
        "pin_cost": token_count.exact([compact_json(pinned)])[0],
        "parameters": [
            (parameter, type_name(parameter.schema, schema), description_of(parameter.schema, schema))
            for parameter in parameters(schema, schema)
        ],
        "hit": hit,
        "hit_cost": token_count.exact([hit])[0],
        "mode": context.view.exposure.mode,
        "change": next((item for item in changes if item.name == row.tool.name), None),
        "in_review": any(item.name == row.tool.name for item in waiting),
    }


def _row(context: PageContext, server_name: str, name: str) -> Row:
    server, view = context.servers[server_name], context.view.servers[server_name]
    settings, offered = server.entry.settings, next((tool for tool in view.tools if tool.name == name), None)
    definition = next((d for d in (server.catalog.tools if server.catalog else ()) if d["name"] == name), None)
    if definition is None:
        raise RequestError(f"The server {server_name} has no tool {quoted(name)}.")
    tool, held = offered or tool_of(server.entry, definition), name in view.held_names
    pinned_by = _wider_rule(tool, "pin", settings.pin)
    profile = context.view.config.settings.profiles.get(context.profile or "")
    if profile and any(matches_any(form, profile.pin) for form in (name, tool.id)):
        pinned_by = "the profile"
    hidden_by = _wider_rule(tool, "exclude", settings.exclude)
    if not matches_any(name, settings.include):
        hidden_by = '"include"'
    elif settings.read_only and not tool.read_only:
        hidden_by = '"readOnly"'
    elif not (offered or held or matches_any(name, settings.exclude)):
        hidden_by = "the profile"
    hide = Switch(bool(hidden_by) or matches_any(name, settings.exclude), hidden_by)
    pin = Switch(tool.pinned and not hide.on, pinned_by)
    return Row(tool, context.costs.of(server).get(name, 0), held, pin, hide)


def _wider_rule(tool: Tool, key: str, globs: tuple[str, ...]) -> str:
    own = (tool.name, glob.escape(tool.name))
    fitting = [rule for rule in globs if rule not in own and matches_any(tool.name, [rule])]
    # The loader adds the short form of a rule that is written with the server's name.
    written = [f"{tool.server}.{rule}" if f"{tool.server}.{rule}" in globs else rule for rule in fitting]
    return f'"{key}": {quoted(written[0])}' if written else ""
