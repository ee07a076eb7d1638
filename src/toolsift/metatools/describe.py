"""The whole documentation of tools and servers."""

from collections.abc import Sequence
from copy import copy

from toolsift import limits
from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError, ToolsiftError, UpstreamError
from toolsift.gateway.client import Client
from toolsift.gateway.resolve import resolve
from toolsift.view import rendering
from toolsift.view.servers import ServerView

Described = Tool | ServerView | ToolsiftError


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


def as_text(found: Sequence[Described]) -> str:
    return "\n\n".join(map(_text, found))


async def _server(client: Client, name: str) -> list[Described]:
    await client.wait_for_catalogs([name])
    failure, server = client.workspace.server(name).failure, client.view.servers[name]
    if not server.listed:
        raise copy(failure) if failure else UpstreamError(f"The server {name} is still starting. Try again shortly.")
    # A server often has a tool of its own name, as fetch does, and either may be meant.
    return [server, *(tool for tool in server.tools if tool.name == name)]


def _text(item: Described) -> str:
    if isinstance(item, Tool):
        return rendering.whole(item)
    return rendering.server_page(item) if isinstance(item, ServerView) else str(item)
