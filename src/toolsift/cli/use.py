"""Commands that do by hand what a model does through the meta-tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from toolsift import limits
from toolsift.cli import output
from toolsift.cli.common import config_option, json_option, load_config, with_gateway

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json, Tool
    from toolsift.gateway.describing import Described
    from toolsift.gateway.gateway import Gateway

_LISTING_SECONDS = 30
_DOWNLOAD_SECONDS = 15


@click.command()
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option("--server", default="", metavar="NAME", help="Only this server's tools.")
@click.option("--limit", type=click.IntRange(1, limits.SEARCH_HITS), help="How many hits. Default: 5.")
@click.option("--offset", type=click.IntRange(0), default=0, help="How many to skip.")
@json_option
@config_option
def search(words: tuple[str, ...], server: str, limit: int | None, offset: int, as_json: bool) -> None:
    """Search the tools, and see what the model would see.

    With no query, browse.
    """
    from toolsift.cli import waiting
    from toolsift.gateway import searching

    request = searching.Search(" ".join(words), server, limit, offset)

    async def run(gateway: Gateway) -> searching.Answer:
        unknown = gateway.list_unknown(name for name in gateway.servers if server in ("", name))
        await waiting.list_servers(gateway, unknown, _LISTING_SECONDS)
        if request.query:
            await waiting.prepare_search(gateway, _DOWNLOAD_SECONDS)
        return await searching.search(gateway, request)

    answer = with_gateway(load_config(), run)
    if as_json:
        output.json_data({"hits": list(map(_summary, answer.tools)), "total": answer.total, "text": answer.text})
    else:
        output.data(answer.text)


@click.command()
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@json_option
@config_option
def describe(names: tuple[str, ...], as_json: bool) -> None:
    """Show the whole documentation of tools or servers."""
    from toolsift.cli import waiting
    from toolsift.gateway import describing

    async def run(gateway: Gateway) -> list[Described]:
        return await waiting.showing(lambda: "Listing servers", describing.describe(gateway, names))

    found = with_gateway(load_config(), run)
    described = [item for item in found if not isinstance(item, Exception)]
    if as_json:
        output.json_data(list(map(_details, described)))
    elif described:
        output.data(describing.as_text(described))
    for item in found:
        if isinstance(item, Exception):
            output.message(f"Error: {output.for_people(str(item))}")
    if len(described) < len(found):
        raise SystemExit(1)


@click.command()
@click.argument("name", metavar="ID")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@json_option
@config_option
def call(name: str, pairs: tuple[str, ...], as_json: bool) -> None:
    """Call a tool.

    Each value is read as the type that the tool expects, so count=3 and tags='["a","b"]' work. A whole JSON object
    may be given instead of the pairs.
    """
    from toolsift.cli import waiting
    from toolsift.gateway import calls

    arguments = _arguments(pairs)

    async def run(gateway: Gateway) -> Json:
        return await waiting.showing(lambda: f"Calling {name}", calls.call(gateway, name, arguments))

    result = with_gateway(load_config(), run)
    if as_json:
        output.json_data(result)
    else:
        (output.message if result.get("isError") else output.data)(_readable(result))
    if result.get("isError"):
        raise SystemExit(1)


def _arguments(pairs: tuple[str, ...]) -> Json:
    from toolsift.catalog.arguments import from_envelope
    from toolsift.text import quoted

    if any(pair.encode(errors="replace").decode() != pair for pair in pairs):
        raise click.UsageError("An argument is not valid text. Set your terminal to UTF-8.")
    if len(pairs) == 1 and pairs[0].lstrip().startswith("{"):
        return from_envelope({"arguments": pairs[0]})
    arguments: Json = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.UsageError(f"Write each argument as KEY=VALUE, not {quoted(pair)}.")
        if key in arguments:
            raise click.UsageError(f"""{quoted(key)} is given twice. Write a list as {key}='["a","b"]'.""")
        arguments[key] = value
    return arguments


def _readable(result: Json) -> str:
    from toolsift.text import compact_json

    lines = []
    for block in result["content"]:
        inner = block.get("resource", block)
        what = " ".join(str(inner[key]) for key in ("mimeType", "uri") if key in inner)
        lines.append(inner.get("text", f"[{block['type']} {what}: --json shows it whole]"))
    if not lines and "structuredContent" in result:
        return compact_json(result["structuredContent"])
    return "\n".join(lines)


def _summary(tool: Tool) -> Json:
    from toolsift.catalog.signature import signature

    return {
        "id": tool.id,
        "server": tool.server,
        "name": tool.name,
        "readOnly": tool.read_only,
        "signature": signature(tool.input_schema, 520),
        "description": tool.description,
    }


def _details(item: Described) -> Json:
    from toolsift.catalog.tool import Tool
    from toolsift.gateway.view import ServerView

    if isinstance(item, ServerView):
        tools = [tool.id for tool in item.tools]
        return {"server": item.name, "description": item.description, "instructions": item.instructions, "tools": tools}
    assert isinstance(item, Tool)
    return {**item.definition, **_summary(item)}
