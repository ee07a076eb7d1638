"""The tools that may fit a user's message, as text to append to it, so that a model need not search."""

from collections.abc import Callable
from itertools import chain, zip_longest

import anyio

from toolsift import limits
from toolsift.catalog.results import NOTE_PREFIX
from toolsift.catalog.tool import Tool
from toolsift.gateway.client import Client
from toolsift.gateway.index import SearchIndex
from toolsift.metatools.pages import fit
from toolsift.search.small_talk import is_small_talk
from toolsift.view import rendering
from toolsift.view.view import View

_HITS = 5
_HEADING = f"\n\n{NOTE_PREFIX}Tools that may fit. Call one with {{}}, or use search_tools if none does:"


async def suggest(client: Client, message: str) -> str:
    """Empty if no tool is on the subject. Unlike a search, it leaves no trace in the log: the words are a user's."""
    if (view := client.view).exposure.mode == "direct":
        return ""
    tools = await anyio.to_thread.run_sync(_fitting, client.workspace.index, view, message.strip())
    return _worded(view, tools) if tools else ""


def _fitting(index: SearchIndex, view: View, message: str) -> list[Tool]:
    """Scores do not compare between queries, so the parts of a long message take turns."""
    rankings = [index.rank(view, part, _HITS) for part in _parts(message) if not is_small_talk(part)]
    if index.embeddings and index.embeddings.tuned:  # Another model may put every text close to small talk.
        rankings = [ranking for ranking in rankings if not ranking.is_closer_to(index.embeddings.small_talk)]
    in_turn = chain.from_iterable(zip_longest(*(ranking.tools for ranking in rankings if not ranking.unrelated)))
    return list(dict.fromkeys(filter(None, in_turn)))[:_HITS]


def _parts(message: str) -> list[str]:
    """In a long message the request comes before what was pasted or after it, and would be drowned by it."""
    if len(message) <= limits.SUGGESTED_FROM_CHARS:
        return [message]
    half = limits.SUGGESTED_FROM_CHARS // 2
    start, end = message[:half], message[-half:]
    return [start.splitlines()[0], end.splitlines()[-1], f"{start} {end}"]


def _worded(view: View, tools: list[Tool]) -> str:
    in_scripts = view.exposure.mode == "code"

    def line(tool: Tool, render: Callable[[Tool], str] = rendering.brief) -> str:
        return rendering.with_spelling(render(tool), view.script_spelling(tool) if in_scripts else None)

    best = line(tools[0], rendering.detailed)
    heading = _HEADING.format("execute_code" if in_scripts else "call_tool")
    return "\n".join([heading, best, *fit(tools[1:], [line], best)])
