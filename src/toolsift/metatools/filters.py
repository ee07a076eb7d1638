"""A request to search or browse, and the part of the view that its filters leave."""

from dataclasses import dataclass

from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError
from toolsift.search.words import terms
from toolsift.text import did_you_mean, quoted, some
from toolsift.view.servers import ServerView
from toolsift.view.view import View


@dataclass(frozen=True)
class Search:
    query: str = ""
    server: str = ""
    category: str = ""
    tag: str = ""
    limit: int = 0
    """0 for the default."""
    offset: int = 0


def servers_in_scope(view: View, search: Search) -> list[ServerView]:
    servers = [_server_named(view, search.server)] if search.server else list(view.servers.values())
    if not search.tag:
        return servers
    if tagged := [server for server in servers if search.tag.casefold() in map(str.casefold, server.tags)]:
        return tagged
    tags = sorted({tag for server in servers for tag in server.tags})
    known = f"The tags are: {some(tags, 40)}." if tags else 'There are none, so leave "tag" out.'
    raise RequestError(f"There is no tag {quoted(search.tag)}{_on(search)}. {known}")


def tools_in_scope(servers: list[ServerView], search: Search) -> list[Tool]:
    if not search.category:
        return [tool for server in servers for tool in server.tools]
    if tools := [tool for server in servers for tool in _in_category(server, search.category)]:
        # A tool is listed under one category, but a search in "reviews" should also find review_pull_search.
        asked = set(terms(search.category[:200])) if search.query else set()
        named = (
            tool
            for server in servers
            for tool in server.tools
            if not tool.category and asked and asked <= set(terms(tool.name))
        )
        return list(dict.fromkeys((*tools, *named)))
    labels = list(dict.fromkeys(label for server in servers for label in server.categories))
    known = f" The categories are: {some(labels, 40)}." if search.server else " Browse a server to see its categories."
    hint = did_you_mean(search.category, labels)
    raise RequestError(f"There is no category {quoted(search.category)}{_on(search)}.{hint}{known}")


def _server_named(view: View, name: str) -> ServerView:
    if server := view.server_named(name):
        return server
    view.refuse_if_disabled(name)
    hint = did_you_mean(name, view.servers) or f" The servers are: {some(list(view.servers), 40) or 'none'}."
    raise RequestError(f"There is no server {quoted(name)}.{hint}")


def _in_category(server: ServerView, wanted: str) -> list[Tool]:
    """By its label; else in any case or number; else by part of it, so that "issues" finds "jira issues"."""
    if exact := [tools for label, tools in server.categories.items() if label.casefold() == wanted.casefold()]:
        return exact[0]
    asked = set(terms(wanted[:200]))
    labels = {label: set(terms(label)) for label in server.categories}
    same = [label for label, words in labels.items() if asked == words]
    wider = [label for label, words in labels.items() if asked < words]
    return [tool for label in (same or wider) if asked for tool in server.categories[label]]


def _on(search: Search) -> str:
    return f" on {search.server}" if search.server else ""
