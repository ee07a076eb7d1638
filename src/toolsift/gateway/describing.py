"""The whole documentation of tools and servers."""

from collections.abc import Sequence

from toolsift import limits
from toolsift.catalog.tool import Tool
from toolsift.errors import RequestError, ToolsiftError, UpstreamError
from toolsift.gateway import rendering
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.resolve import resolve
from toolsift.gateway.view import ServerView
from toolsift.upstream.caller import Caller

Described = Tool | ServerView | ToolsiftError


async def describe(gateway: Gateway, caller: Caller, names: Sequence[str]) -> list[Described]:
    """A wrong name gives its error in its place, so that it does not cost the others."""
    if not 0 < len(names) <= limits.DESCRIBED_NAMES:
        raise RequestError(f"Give 1 to {limits.DESCRIBED_NAMES} tool ids or server names at a time.")
    found: list[Described] = []
    for name in dict.fromkeys(map(str.strip, names)):
        try:
            server = gateway.view(caller.profile).server_named(name)
            found += await _server(gateway, caller, server.name) if server else [await resolve(gateway, caller, name)]
        except ToolsiftError as error:
            found.append(error)
    return found


def as_text(found: Sequence[Described]) -> str:
    return "\n\n".join(map(_text, found))


async def _server(gateway: Gateway, caller: Caller, name: str) -> list[Described]:
    await gateway.wait_for_catalogs([name])
    failure, server = gateway.server(name).failure, gateway.view(caller.profile).servers[name]
    if not server.listed:
        raise UpstreamError(failure or f"The server {name} is still starting. Try again shortly.")
    # A server often has a tool of its own name, as fetch does, and either may be meant.
    return [server, *(tool for tool in server.tools if tool.name == name)]


def _text(item: Described) -> str:
    if isinstance(item, Tool):
        return rendering.whole(item)
    return rendering.server_page(item) if isinstance(item, ServerView) else str(item)
