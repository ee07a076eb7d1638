"""The tools: a search as the model would get it, a page for each tool, and the switches that pin or hide one."""

import glob
from dataclasses import dataclass, replace

import anyio

from toolsift.catalog import tokens
from toolsift.catalog.names import listed_names
from toolsift.catalog.schema import description_of, parameters
from toolsift.catalog.signature import type_name
from toolsift.catalog.tool import Json, Tool
from toolsift.config.edit import editing
from toolsift.errors import RequestError
from toolsift.gateway import rendering
from toolsift.gateway.rules import tool_of
from toolsift.gateway.scope import Search
from toolsift.gateway.searching import answer_to
from toolsift.gateway.servers import Server
from toolsift.gateway.tool_list import as_listed
from toolsift.text import compact_json, matches_any, quoted
from toolsift.upstream.caller import Caller
from toolsift.web.visit import Visit

_ROWS = 50
_RULES = ("pin", "exclude")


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


async def listing(visit: Visit) -> Json:
    query, server = (visit.asked.get(key, "").strip() for key in ("query", "server"))
    values: Json = {"servers": list(visit.servers), "query": query, "answer": None}
    if not query:
        return values | await anyio.to_thread.run_sync(_table, visit)
    answer = await answer_to(visit.gateway, Caller(profile=visit.profile), Search(query, server))
    cost = (await anyio.to_thread.run_sync(tokens.exact, [answer.text]))[0]
    embeddings = visit.gateway.finder.embeddings
    return values | {
        "answer": answer,
        "cost": cost,
        "rows": await anyio.to_thread.run_sync(_hits, visit, answer.tools),
        "note": embeddings and (embeddings.problem or (embeddings.busy and f"{embeddings.activity}.")),
    }


async def one(visit: Visit) -> Json:
    return await anyio.to_thread.run_sync(_page_of, visit)


def switch(visit: Visit, _: object) -> None:
    """The only way that the dashboard edits the config: a known tool's name goes on one of two lists, or comes off."""
    row, rule = _row(visit, visit.server().name, visit.asked.get("name", "")), visit.asked.get("rule")
    if rule not in _RULES:
        raise RequestError("A tool can be pinned or hidden here, and nothing else.")
    config = visit.view.config
    with editing(config.path, config.workspace, config.environment) as draft:
        draft.set_listed(row.tool.server, rule, row.tool.name, visit.asked.get("to") == "on")


def _hits(visit: Visit, tools: list[Tool]) -> list[Row]:
    """A hit that has just been hidden stays on the page, so that the switch can be turned back."""
    found, hidden = [(tool.server, tool.name) for tool in tools], visit.asked.get("hid", "")
    for name, server in visit.servers.items():
        if hidden.startswith(f"{name}.") and (own := hidden.removeprefix(f"{name}.")) in visit.costs.of(server):
            found = list(dict.fromkeys([(name, own), *found]))
    return [_row(visit, *pair) for pair in found]


def _table(visit: Visit) -> Json:
    servers = [visit.server()] if visit.asked.get("server") else visit.servers.values()
    only = visit.asked.get("only", "")
    found = []
    for server in servers:
        costs = visit.costs.of(server)
        found += [(-costs.get(name, 0), server.name, name) for name in _names(visit, server, only)]
    part = visit.part(sorted(found), _ROWS)
    return {"part": part, "rows": [_row(visit, server, name) for _, server, name in part.items]}


def _names(visit: Visit, server: Server, only: str) -> set[str]:
    view, everything = visit.view.servers[server.name], set(visit.costs.of(server))
    if only == "pinned":
        return {tool.name for tool in view.tools if tool.pinned}
    return everything - {tool.name for tool in view.tools} - view.held_names if only == "hidden" else everything


def _page_of(visit: Visit) -> Json:
    server = visit.server()
    row = _row(visit, server.name, visit.asked.get("name", ""))
    schema, hit = row.tool.input_schema, rendering.detailed(row.tool)
    name = listed_names([(server.name, row.tool.name, row.tool.prefix)])[0]
    pinned = as_listed(visit.view, visit.view.exposure, name, replace(row.tool, pinned=True))
    return {
        "row": row,
        "pin_cost": tokens.exact([compact_json(pinned)])[0],
        "parameters": [
            (parameter, type_name(parameter.schema, schema), description_of(parameter.schema, schema))
            for parameter in parameters(schema, schema)
        ],
        "hit": hit,
        "hit_cost": tokens.exact([hit])[0],
        "changed": any(item.name == row.tool.name for item in (server.review.pending if server.review else ())),
    }


def _row(visit: Visit, server_name: str, name: str) -> Row:
    server, view = visit.servers[server_name], visit.view.servers[server_name]
    settings, offered = server.entry.settings, next((tool for tool in view.tools if tool.name == name), None)
    definition = next((d for d in (server.catalog.tools if server.catalog else ()) if d["name"] == name), None)
    if definition is None:
        raise RequestError(f"The server {server_name} has no tool {quoted(name)}.")
    tool, held = offered or tool_of(server.entry, definition), name in view.held_names
    pinned_by = _wider_rule(tool, "pin", settings.pin)
    profile = visit.view.config.settings.profiles.get(visit.profile or "")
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
    return Row(tool, visit.costs.of(server).get(name, 0), held, Switch(tool.pinned, pinned_by), hide)


def _wider_rule(tool: Tool, key: str, globs: tuple[str, ...]) -> str:
    own = (tool.name, glob.escape(tool.name))
    fitting = [rule for rule in globs if rule not in own and matches_any(tool.name, [rule])]
    # The loader adds the short form of a rule that is written with the server's name.
    written = [f"{tool.server}.{rule}" if f"{tool.server}.{rule}" in globs else rule for rule in fitting]
    return f'"{key}": {quoted(written[0])}' if written else ""
