"""With no query: the servers, then a server's categories, then a category's tools."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from toolsift.catalog.tool import Tool
from toolsift.gateway import rendering
from toolsift.gateway.pages import Answer, fit
from toolsift.gateway.scope import Search, tools_in_scope
from toolsift.gateway.view import ServerView
from toolsift.text import one_line, some

T = TypeVar("T")

_MOST_ENTRIES = 200


def browse(servers: list[ServerView], request: Search) -> Answer:
    if not request.server and not request.category:
        styles = [partial(rendering.server_line, description_chars=chars) for chars in (100, 40)]
        lines, footer = _page(servers, styles, request, "Pass server to see its tools, or a query.")
        return Answer("\n".join([*lines, footer]), total=len(servers))

    if not request.category and servers[0].has_category_level:
        categories = list(servers[0].categories.items())
        styles_by_examples = [partial(_category_line, examples=examples) for examples in (3, 1, 0)]
        lines, footer = _page(
            categories, styles_by_examples, request, "Pass category too, to list its tools, or a query."
        )
        return Answer("\n".join([rendering.server_line(servers[0]), *lines, footer]), total=len(categories))

    tools = tools_in_scope(servers, request)
    styles_by_length = [partial(rendering.named, sentence_chars=chars) for chars in (140, 90, 60, 40)]
    lines, footer = _page(tools, styles_by_length, request, "describe_tools gives their parameters.")
    return Answer("\n".join([*lines, footer]), tools[request.offset : request.offset + len(lines)], len(tools))


def _page(
    items: Sequence[T], styles: Sequence[Callable[[T], str]], request: Search, step: str
) -> tuple[list[str], str]:
    lines = fit(items[request.offset : request.offset + min(request.limit or _MOST_ENTRIES, _MOST_ENTRIES)], styles)
    end = request.offset + len(lines)
    if not lines:
        return (
            [],
            f"Nothing at offset {request.offset}; there are {len(items)}." if items else "There are no tools here.",
        )
    return lines, step if end >= len(items) else f"{len(items) - end:,} more: pass offset={end}. {step}"


def _category_line(category: tuple[str, list[Tool]], examples: int) -> str:
    label, tools = category
    names = some([one_line(tool.name, 60) for tool in tools[:examples]]) + (", …" if len(tools) > examples else "")
    return f"{one_line(label, 100)} ({len(tools)})" + (f": {names}" if examples else "")
