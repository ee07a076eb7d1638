"""The whole documentation of tools and servers."""

from collections.abc import Sequence
from itertools import accumulate

from toolsift import limits
from toolsift.catalog import token_count
from toolsift.catalog.results import NOTE_PREFIX, text_result
from toolsift.catalog.signature import OMITTED
from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError, ToolsiftError
from toolsift.gateway.client import Client, Request
from toolsift.gateway.resolve import resolve
from toolsift.view import rendering
from toolsift.view.servers import ServerView
from toolsift.wording import Wording

Described = Tool | ServerView | ToolsiftError
_MARGIN = 0.85
"""The estimate of tokens can be this far under the true count of a schema."""
_POINTER_TOKENS = 35


async def describe(client: Client, names: Sequence[str]) -> list[Described]:
    """A wrong name gives its error in its place, so that it does not cost the others."""
    if not 0 < len(names) <= limits.DESCRIBED_NAMES:
        raise RequestError(f"Give 1 to {limits.DESCRIBED_NAMES} tool ids or server names at a time.")
    found: list[Described] = []
    for name in dict.fromkeys(map(str.strip, names)):
        try:
            server = client.view.server_named(name)
            found += await _server(client, server.name) if server else [await resolve(client, name)]
        except ToolsiftError as error:
            found.append(error)
    return found


def as_text(found: Sequence[Described], wording: Wording) -> str:
    return "\n\n".join(_text(item, wording) for item in found)


async def within_budget(request: Request, found: Sequence[Described]) -> str:
    """If all of it is too long, the shortest stay whole. The others share what is left, and are stored."""
    wording = request.client.wording
    texts = [_text(item, wording) for item in found]
    if not request.budget or not token_count.exceeds(whole := "\n\n".join(texts), int(request.budget * _MARGIN)):
        return "\n\n".join(texts)
    result_id = await request.gateway.results.keep(text_result(whole), request.client.results_owner)
    starts, room = [0, *accumulate(len(text) + 2 for text in texts)], int(request.budget * _MARGIN)
    for done, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
        if token_count.exceeds(texts[at], share := max(room // (len(texts) - done), 0)):
            texts[at] = _beginning(found[at], texts[at], share, result_id, starts[at], wording)
        room -= token_count.estimate(texts[at])
    return "\n\n".join(texts)


def _beginning(item: Described, text: str, budget: int, result_id: str | None, start: int, wording: Wording) -> str:
    """A tool's signature comes first, since a long description could leave no room for its schema."""
    budget = max(budget - _POINTER_TOKENS, 10)
    head = token_count.prefix(rendering.detailed(item), budget) if isinstance(item, Tool) else ""
    kept = token_count.prefix(text, max(budget - token_count.estimate(head), 0))
    rest = wording["read_from"].format(result_id, start + len(kept)) if result_id else "`toolsift describe`"
    return "\n".join(filter(None, [head, kept + OMITTED, f"{NOTE_PREFIX}The rest: {rest}"]))


async def _server(client: Client, name: str) -> list[Described]:
    await client.wait_for_catalogs([name])
    if not (server := client.view.servers[name]).listed:
        raise client.workspace.server(name).why_not_listed()
    # A server often has a tool of its own name, as fetch does, and either may be meant.
    return [server, *(tool for tool in server.tools if tool.name == name)]


def _text(item: Described, wording: Wording) -> str:
    if isinstance(item, Tool):
        return rendering.whole(item)
    return rendering.server_page(item, wording) if isinstance(item, ServerView) else item.worded(wording)
