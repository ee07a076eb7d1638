"""Where a context window's tokens go, what each way of listing would cost, and what to change."""

from collections.abc import Collection
from dataclasses import replace

from toolsift.catalog.token_count import definition_text
from toolsift.catalog.tool import Catalog, Json, Tool
from toolsift.clients.costs import DEFERRING, TokenCounter, compare_counted
from toolsift.clients.known import CLIENTS
from toolsift.text import count, first_sentence
from toolsift.view.advice import reading_rules
from toolsift.view.tool_list import MANY_TOOLS
from toolsift.view.view import View

_HEAVIEST = 10
_ENOUGH_CALLS = 20
"""With fewer in the log, a tool that was never used says nothing."""
_WORDY_TOKENS = 300
_DETAILS = ("full", "lean", "lite")


def audit(view: View, catalogs: dict[str, Catalog], calls: dict[str, int], tokens: TokenCounter, context: int) -> Json:
    """`catalogs` has all that each server lists, and `calls` how often each tool id was called."""
    tools = [Tool(server, definition) for server, catalog in catalogs.items() for definition in catalog.tools]
    texts = {tool: definition_text(tool.definition) for tool in tools}
    costs = dict(zip(tools, tokens(texts.values()), strict=True))

    def totals(some: Collection[Tool]) -> Json:
        cost = sum(costs[tool] for tool in some)
        return {
            "tools": len(some),
            "characters": sum(len(texts[t]) for t in some),
            "tokens": cost,
            "share": cost / context,
        }

    servers = [{"name": name, **totals([tool for tool in tools if tool.server == name])} for name in catalogs]
    modes = _modes(view, tokens, context)
    return {
        **totals(tools),
        "context": context,
        "servers": sorted(servers, key=lambda server: -server["tokens"]),
        "heaviest": [{"id": t.id, "tokens": costs[t]} for t in sorted(tools, key=lambda t: -costs[t])[:_HEAVIEST]],
        "modes": modes,
        "deferring": _deferring_clients(view, catalogs, costs.values(), tokens),
        "auto": view.mode_that_fits(),
        "advice": [
            *_mode_advice(view, modes),
            *_usage_advice(view, calls),
            *_wording_advice(view, tokens),
            *_effect_advice(view, catalogs),
        ],
    }


def _modes(view: View, tokens: TokenCounter, context: int) -> list[Json]:
    rows = []
    for mode in ("direct", "search", "code") if view.config.settings.scripts else ("direct", "search"):
        for detail in _DETAILS:
            listed = view.list_for(replace(view.exposure, mode=mode, detail=detail))
            cost = sum(tokens(listed.texts))
            # Counted as a catalog is, under the tools' own names, so that the two can be compared.
            own = (
                definition_text({**listed.definitions[name], "name": tool.name}) for name, tool in listed.direct.items()
            )
            current = mode == view.exposure.mode and (detail == view.exposure.detail or not listed.direct)
            rows.append(
                {
                    "mode": mode,
                    "detail": detail if listed.direct else None,
                    "tools": len(listed.definitions),
                    "tokens": cost,
                    "definitionTokens": sum(tokens(own)),
                    "share": cost / context,
                    "current": current,
                }
            )
            if not listed.direct:  # With no tool listed, the detail level makes no difference.
                break
    return rows


def _deferring_clients(
    view: View, catalogs: dict[str, Catalog], definitions: Collection[int], tokens: TokenCounter
) -> list[Json]:
    """These clients send no definition until the model asks, so the total is not what their users pay."""
    through = sum(tokens(view.tool_list.texts))
    compared = {client: compare_counted(client, catalogs, definitions, through, tokens) for client in DEFERRING}
    return [
        {"client": CLIENTS[client].title, "without": own.without, "through": own.through, "lookUp": own.look_up}
        for client, own in compared.items()
    ]


def _advice(text: str, config: Json) -> Json:
    return {"text": text, "config": config}


def _mode_advice(view: View, modes: list[Json]) -> list[Json]:
    direct = [row for row in modes if row["mode"] == "direct"]
    now = next((row for row in direct if row["current"]), None)
    searching = min(row["tokens"] for row in modes if row["mode"] == "search")
    if now and now["tokens"] > 2 * searching and (now["share"] > 0.05 or now["tools"] > MANY_TOOLS):
        reason = (
            f"Listing {count(now['tools'], 'tool')} takes {now['share']:.0%} of the window before the first message."
        )
        return [_advice(f"{reason} Let the model search instead.", {"mode": "search"})]
    fitting = next((row for row in direct if row["tokens"] <= view.exposure.budget and row["detail"]), None)
    if fitting and not now:
        reason = f"All the tools fit in {fitting['tokens']:,} tokens, and listing them saves the model a search."
        config: Json = {"mode": "auto", "detail": fitting["detail"]}
        # Without toolsift these clients send only names, so whole definitions would cost them more than before.
        profiles = view.config.settings.profiles
        if deferring := [client for client in DEFERRING if client in profiles and not profiles[client].mode]:
            config["profiles"] = {client: {"mode": "search"} for client in deferring}
            reason += " Clients that defer tools go on searching."
        return [_advice(reason, config)]
    return []


def _usage_advice(view: View, calls: dict[str, int]) -> list[Json]:
    total = sum(calls.get(tool.id, 0) for tool in view.tools)
    if total < _ENOUGH_CALLS:
        return []
    unused: Json = {}
    favourites: Json = {}
    for server in view.servers.values():
        settings = view.config.servers[server.name].settings
        idle = [tool.name for tool in server.tools if tool.id not in calls]
        if idle:
            unused[server.name] = (
                {"disabled": True}
                if len(idle) == len(server.tools) and not (server.prompts or server.resources)
                else {"exclude": [*settings.exclude, *idle]}
            )
        if busy := [tool.name for tool in server.tools if calls.get(tool.id, 0) >= total / 10 and not tool.pinned]:
            favourites[server.name] = {"pin": [*settings.pin, *busy]}
    advice = []
    if unused:
        idle_tools = count(sum(tool.id not in calls for tool in view.tools), "tool")
        advice.append(_advice(f"Never used in the {total:,} calls of the log: {idle_tools}.", {"mcpServers": unused}))
    if favourites and view.exposure.mode == "search":
        text = "Each of these takes a tenth of the calls. Pinned, they need no search."
        advice.append(_advice(text, {"mcpServers": favourites}))
    return advice


def _wording_advice(view: View, tokens: TokenCounter) -> list[Json]:
    listed = list(view.list_for(view.exposure).direct.values()) if view.exposure.detail != "lite" else []
    costs = dict(zip(listed, tokens(tool.description for tool in listed), strict=True))
    servers: Json = {}
    for tool in sorted(listed, key=lambda tool: -costs[tool])[:3]:
        if costs[tool] > _WORDY_TOKENS:
            shorter = {"description": first_sentence(tool.description, 200)}
            servers.setdefault(tool.server, {"tools": {}})["tools"][tool.name] = shorter
    if not servers:
        return []
    return [_advice("These descriptions are long. Replace them with your own.", {"mcpServers": servers})]


def _effect_advice(view: View, catalogs: dict[str, Catalog]) -> list[Json]:
    rules = {name: reading_rules(view.config.servers[name], catalog) for name, catalog in catalogs.items()}
    if not (servers := {name: {"tools": own} for name, own in rules.items() if own}):
        return []
    text = (
        'Tools with no read-only hint count as writing, so call_readonly_tool refuses them and "readOnly" hides them. '
        "By their names these only read. Check that they do."
    )
    return [_advice(text, {"mcpServers": servers})]
