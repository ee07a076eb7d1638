"""With no query: the servers, then a server's categories, then a category's tools."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from toolsift.catalog.tool import Tool
from toolsift.metatools.filters import Search, tools_in_scope
from toolsift.metatools.pages import Answer, fit
from toolsift.text import one_line, some
from toolsift.view import rendering
from toolsift.view.servers import ServerView
from toolsift.wording import Wording

T = TypeVar("T")

_MOST_ENTRIES = 200


def browse(servers: list[ServerView], asked: Search, wording: Wording) -> Answer:
    page, argument = partial(_page, asked=asked, wording=wording), wording["argument"].format
    if not asked.server and not asked.category:
        styles = [partial(rendering.server_line, description_chars=chars) for chars in (100, 40)]
        lines, footer = page(servers, styles, f"Pass {argument('server')} to see its tools, or a query.")
        return Answer("\n".join([*lines, footer]), total=len(servers))

    if not asked.category and servers[0].has_category_level:
        categories = list(servers[0].categories.items())
        styles_by_examples = [partial(_category_line, examples=examples) for examples in (3, 1, 0)]
        lines, footer = page(
            categories, styles_by_examples, f"Pass {argument('category')} too, to list its tools, or a query."
        )
        return Answer("\n".join([rendering.server_line(servers[0]), *lines, footer]), total=len(categories))

    tools = tools_in_scope(servers, asked)
    styles_by_length = [partial(rendering.named, sentence_chars=chars) for chars in (140, 90, 60, 40, 0)]
    lines, footer = page(
        tools, styles_by_length, f"Required parameters are shown. {wording['describe_tools']} gives the rest."
    )
    return Answer("\n".join([*lines, footer]), tools[asked.offset : asked.offset + len(lines)], len(tools))


def _page(
    items: Sequence[T], styles: Sequence[Callable[[T], str]], step: str, asked: Search, wording: Wording
) -> tuple[list[str], str]:
    lines = fit(items[asked.offset : asked.offset + min(asked.limit or _MOST_ENTRIES, _MOST_ENTRIES)], styles)
    end = asked.offset + len(lines)
    if not lines:
        return (
            [],
            f"Nothing at offset {asked.offset}; there are {len(items)}." if items else "There are no tools here.",
        )
    if end >= len(items):
        return lines, step
    return lines, f"{len(items) - end:,} more: pass {wording['offset'].format(end)}. {step}"


def _category_line(category: tuple[str, list[Tool]], examples: int) -> str:
    label, tools = category
    names = some([one_line(tool.name, 60) for tool in tools[:examples]]) + (", …" if len(tools) > examples else "")
    return f"{one_line(label, 100)} ({len(tools)})" + (f": {names}" if examples else "")
