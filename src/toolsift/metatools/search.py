"""Answer a search, or a request to browse."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from toolsift import limits
from toolsift.catalog.signature import OMITTED
from toolsift.catalog.tool import Tool, as_text
from toolsift.errors import RequestError
from toolsift.fairness import Turns
from toolsift.gateway.client import Client, Request
from toolsift.gateway.index import SearchIndex
from toolsift.gateway.log import Record
from toolsift.metatools.browse import browse
from toolsift.metatools.filters import Search, servers_in_scope, tools_in_scope
from toolsift.metatools.pages import Answer, fit
from toolsift.search.documentation import best_texts
from toolsift.text import clip, one_line, sentences, some
from toolsift.view import rendering
from toolsift.view.servers import ServerView
from toolsift.view.view import View
from toolsift.wording import Wording

if TYPE_CHECKING:
    from toolsift.search.ranking import Ranking

NOT_READY = "By keywords alone: search by meaning is not ready yet."
_DEFAULT_HITS = 5
_NEAR_MISS = "Check that a hit does what you need."
_CUT_SHORT = re.compile(rf"{OMITTED}[)}}\[,\]1-9]|\n {OMITTED}$")
"""It finds the mark of a parameter or a note that was left out, and not that of a shortened sentence."""
_SEARCHES = Turns(each=2)


async def search(request: Request, asked: Search) -> Answer:
    with request.gateway.recorder.recording(request.author, Record("search", query=asked.query)) as record:
        answer = await answer_to(request.client, asked)
        record.size = len(answer.text)
        if answer.ranking:
            record.outcome = "empty" if not answer.tools else "weak" if answer.ranking.weak else "ok"
            record.hits = [tool.id for tool in answer.tools]
            record.server, record.tool = next(((tool.server, tool.id) for tool in answer.tools), ("", ""))
        return answer


async def answer_to(client: Client, asked: Search) -> Answer:
    """A search that leaves no trace in the log."""
    if len(asked.query) > limits.QUERY_CHARS:
        raise RequestError(
            f"The query has {len(asked.query):,} characters, and the limit is {limits.QUERY_CHARS:,}. "
            'Send a few words, such as "create issue".'
        )
    await client.wait_for_catalogs(server.name for server in servers_in_scope(client.view, asked))
    view = client.view
    if not view.servers:
        return Answer(
            f"No servers are enabled. The user can add one with `{view.config.command('add')} NAME -- COMMAND`."
        )

    servers = servers_in_scope(view, asked)
    notes = _missing_servers(client, servers, in_detail=bool(asked.server))
    notes += filter(None, [view.held_note(servers)])
    if asked.server and not servers[0].listed:
        return Answer("\n".join(notes))
    if asked.query in ("", "*"):
        answer = await _SEARCHES.in_thread(browse, servers, asked, client.wording)
    else:
        answer = await _SEARCHES.in_thread(_ranked, client.workspace.index, view, servers, asked, client.wording)
    return replace(answer, text="\n".join([answer.text, *notes]))


def _ranked(index: SearchIndex, view: View, servers: list[ServerView], asked: Search, wording: Wording) -> Answer:
    advice = f"Try other English words, or browse: {wording['search_tools']} with no query."
    among = tools_in_scope(servers, asked) if asked.server or asked.category or asked.tag else None
    wanted = asked.offset + min(asked.limit or _DEFAULT_HITS, limits.SEARCH_HITS)
    ranking = index.rank(view, asked.query, wanted, among)
    from_server = _from_documentation(servers[0], asked.query) if asked.server and not asked.offset else []
    keywords_only = _keywords_only(index, view, ranking)
    if not (tools := ranking.tools[asked.offset :]):
        nothing = f"No {'more ' if ranking.total else ''}tools match. {advice}"
        servers_line = [] if asked.server else [f"Servers: {clip(some(list(view.servers), 40), 800)}"]
        return Answer(
            "\n".join([" ".join([nothing, *keywords_only]), *servers_line, *from_server]),
            total=ranking.total,
            ranking=ranking,
        )

    def spelt(render: Callable[[Tool], str], always: bool = False) -> Callable[[Tool], str]:
        """Where scripts are the only way to call, every hit says how. Elsewhere the best one is example enough."""
        shown = always or view.exposure.mode == "code"
        return lambda tool: rendering.with_spelling(render(tool), view.script_spelling(tool) if shown else None)

    best = spelt(rendering.detailed, always=True)(tools[0])
    # Where the best hit is not the one, the second mostly is. A pattern's matches are all equally likely.
    likely = tools if "*" in asked.query else tools[:2]
    lesser = spelt(lambda tool: rendering.brief(tool) if tool in likely else rendering.least(tool))
    lines = [best, *fit(tools[1:], [lesser, rendering.terse], "\n".join([best, *from_server]))]
    end = asked.offset + len(lines)
    footer = [f"Weak match. {advice if ranking.unrelated else _NEAR_MISS}"] if ranking.weak else []
    footer += keywords_only
    # By meaning every tool matches a little, so that there are more is news only to someone who may need them.
    may_need_more = ranking.weak or asked.offset or asked.limit or "*" in asked.query or not ranking.by_meaning
    footer += [f"More: {wording['offset'].format(end)}."] if may_need_more and end < ranking.total else []
    if _CUT_SHORT.search(best):
        footer.append(f"{OMITTED} = see {wording['describe_tools']}.")
    text = "\n".join(filter(None, [*lines, *from_server, " ".join(footer)]))
    return Answer(text, tools[: len(lines)], ranking.total, ranking)


def _keywords_only(index: SearchIndex, view: View, ranking: Ranking) -> list[str]:
    """Without this, a model would take a poor answer for the best that there is."""
    if not index.embeddings or ranking.by_meaning or ranking.by_name or not view.tools:
        return []
    if not view.config.settings.search.semantic_weight:
        return []
    return ["By keywords alone: search by meaning is unavailable." if index.embeddings.problem else NOT_READY]


def _from_documentation(server: ServerView, query: str) -> list[str]:
    """Some servers explain themselves only in their instructions, or in resources."""
    passages = sentences(server.instructions[:200_000])
    titles = [" ".join(as_text(resource.get(key))[:200] for key in ("title", "name")) for resource in server.resources]
    lines = [f"Its instructions say: {one_line(passages[at], 240)}" for at in sorted(best_texts(query, passages, 2))]
    return lines + [f"Resource: {rendering.resource_line(server.resources[at])}" for at in best_texts(query, titles, 3)]


def _missing_servers(client: Client, servers: list[ServerView], *, in_detail: bool) -> list[str]:
    """Say whose tools the answer lacks, or the model would conclude that they do not exist."""
    missing = [client.workspace.server(server.name) for server in servers if not server.listed]
    notes = []
    if starting := [server.name for server in missing if not server.failure]:
        notes.append(f"Still starting, so not included: {some(starting)}. Search again shortly.")
    if failed := {server.name: server.failure for server in missing if server.failure}:
        why = next(iter(failed.values())).worded(client.wording)
        notes.append(
            why if in_detail else f"Unavailable: {some(list(failed))}. {client.wording['describe_tools']} says why."
        )
    return notes
