"""Answer a search, or a request to browse."""

from dataclasses import dataclass, field

import anyio

from toolsift import limits
from toolsift.catalog.signature import OMITTED
from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError
from toolsift.gateway import rendering
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.view import View
from toolsift.text import did_you_mean, quoted, some

_BROWSE_PAGE = 30


@dataclass(frozen=True)
class Search:
    query: str = ""
    server: str = ""
    limit: int | None = None
    offset: int = 0


@dataclass(frozen=True)
class Answer:
    text: str
    """What the model reads."""
    tools: list[Tool] = field(default_factory=list)
    total: int = 0


async def search(gateway: Gateway, request: Search) -> Answer:
    if len(request.query) > limits.QUERY_CHARS:
        raise RequestError(
            f"The query has {len(request.query):,} characters, and the limit is {limits.QUERY_CHARS:,}. "
            'Send a few words, such as "create issue".'
        )
    server = _server_named(gateway.view(), request.server)
    await gateway.wait_for_catalogs([server] if server else gateway.view().servers)
    view = gateway.view()
    if not view.servers:
        return Answer("No servers are enabled. The user can add one with `toolsift add NAME -- COMMAND`.")

    if request.query.strip():
        answer = await _ranked(gateway, view, request, server)
    else:
        answer = _browsed(gateway, view, request, server)
    notes = _missing_servers(gateway, view, server)
    return Answer("\n".join(filter(None, [answer.text, *notes])), answer.tools, answer.total)


def _server_named(view: View, name: str) -> str | None:
    if not (name := name.strip()) or name in view.servers:
        return name or None
    if len(alike := [known for known in view.servers if known.casefold() == name.casefold()]) == 1:
        return alike[0]
    hint = did_you_mean(name, view.servers) or f" The servers are: {some(list(view.servers), 40) or 'none'}."
    raise RequestError(f"There is no server {quoted(name)}.{hint}")


async def _ranked(gateway: Gateway, view: View, request: Search, server: str | None) -> Answer:
    end = request.offset + min(request.limit or 5, limits.SEARCH_HITS)
    ranking = await anyio.to_thread.run_sync(gateway.finder.rank, view, request.query, end, server)
    tools = ranking.tools[request.offset :]
    if not tools:
        advice = f"Try other English words, or browse a server: {some(list(view.servers), 40)}."
        return Answer(f"No {'more ' if ranking.total else ''}tools match. {advice}", [], ranking.total)
    lines = [rendering.detailed(tools[0]), *map(rendering.brief, tools[1:])]
    if any(OMITTED in line for line in lines):
        lines.append(f"({OMITTED} = more in describe_tools)")
    return Answer("\n".join(lines), tools, ranking.total)


def _browsed(gateway: Gateway, view: View, request: Search, server: str | None) -> Answer:
    page = slice(request.offset, request.offset + min(request.limit or _BROWSE_PAGE, limits.SEARCH_HITS))
    tools = list(view.servers[server].tools[page]) if server else []
    if server:
        total, lines = len(view.servers[server].tools), list(map(rendering.named, tools))
    else:
        shown = list(view.servers.values())[page]
        total, lines = len(view.servers), [rendering.server_line(s, "" if s.listed else "not listed") for s in shown]
    if page.stop < total:
        lines.append(f"{total - page.stop} more: pass offset={page.stop}.")
    return Answer("\n".join(lines) or "Nothing to list here.", tools, total)


def _missing_servers(gateway: Gateway, view: View, only: str | None) -> list[str]:
    """Say whose tools the answer lacks, or the model would conclude that they do not exist."""
    missing = [gateway.servers[name] for name, seen in view.servers.items() if not seen.listed and only in (None, name)]
    notes = []
    if starting := [server.name for server in missing if not server.failure]:
        notes.append(f"Still starting, so not included: {some(starting)}. Search again shortly.")
    if failed := [server for server in missing if server.failure]:
        names = some([server.name for server in failed])
        notes.append(failed[0].failure if only else f"Unavailable: {names}. describe_tools says why.")
    return notes
