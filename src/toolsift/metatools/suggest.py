"""The tools that may fit a user's message, as text to append to it, so that a model need not search."""

import anyio

from toolsift import limits
from toolsift.catalog.tool import Tool
from toolsift.gateway.client import Client
from toolsift.metatools.pages import fit
from toolsift.search.small_talk import is_small_talk
from toolsift.view import rendering
from toolsift.view.view import View

_HITS = 5
_HEADING = "\n\n[toolsift] Tools that may fit. Call one with {}, or use search_tools if none does:"


async def suggest(client: Client, message: str) -> str:
    """Empty if no tool is on the subject. Unlike a search, it leaves no trace in the log: the words are a user's."""
    view, query = client.view, _both_ends(message.strip())
    if view.exposure.mode == "direct" or is_small_talk(query):
        return ""
    ranking = await anyio.to_thread.run_sync(client.workspace.index.rank, view, query, _HITS)
    return "" if ranking.unrelated or not ranking.tools else _worded(view, ranking.tools)


def _both_ends(message: str) -> str:
    """In a long message the request comes before what was pasted, or after it, and embeddings read little."""
    if len(message) <= limits.SUGGESTED_FROM_CHARS:
        return message
    half = limits.SUGGESTED_FROM_CHARS // 2
    return f"{message[:half]} {message[-half:]}"


def _worded(view: View, tools: list[Tool]) -> str:
    in_scripts = view.exposure.mode == "code"

    def brief(tool: Tool) -> str:
        return rendering.with_spelling(rendering.brief(tool), view.script_spelling(tool) if in_scripts else None)

    best = rendering.with_spelling(rendering.detailed(tools[0]), view.script_spelling(tools[0]) if in_scripts else None)
    heading = _HEADING.format("execute_code" if in_scripts else "call_tool")
    return "\n".join([heading, best, *fit(tools[1:], [brief], best)])
