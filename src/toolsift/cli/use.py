"""Commands that do by hand what a model does through the meta-tools."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift import limits
from toolsift.cli import output
from toolsift.cli.common import config_option, json_option, load_config, with_gateway

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json, Tool
    from toolsift.gateway.describing import Described
    from toolsift.gateway.gateway import Gateway
    from toolsift.gateway.pages import Answer
    from toolsift.search.ranking import Reasons

_DOWNLOAD_SECONDS = 15


@click.command()
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option("--server", default="", metavar="NAME", help="Only this server's tools.")
@click.option("--category", default="", metavar="NAME", help="Only this category's.")
@click.option("--tag", default="", metavar="NAME", help="Only servers with this tag.")
@click.option("--limit", type=click.IntRange(1, limits.SEARCH_HITS), help="How many hits. Default: 5.")
@click.option("--offset", type=click.IntRange(0), default=0, help="How many to skip.")
@click.option("--explain", is_flag=True, help="Show why each hit ranked where it did.")
@json_option
@config_option
def search(
    words: tuple[str, ...],
    server: str,
    category: str,
    tag: str,
    limit: int | None,
    offset: int,
    explain: bool,
    as_json: bool,
) -> None:
    """Search the tools, and see what the model would see.

    With no query, browse: the servers, then with --server its categories, then with --category their tools.
    """
    from toolsift.cli import waiting
    from toolsift.cli.terminal_caller import TerminalCaller
    from toolsift.gateway import scope, searching

    request = scope.Search(" ".join(words).strip(), server, category, tag, limit or 0, offset)
    if explain and not request.query:
        raise click.UsageError("--explain needs a query.")

    async def run(gateway: Gateway) -> Answer:
        wanted = scope.servers_in_scope(gateway.view(None), request)
        await waiting.list_servers(gateway, gateway.list_unknown(server.name for server in wanted))
        if request.query:
            await waiting.prepare_search(gateway.finder.embeddings, gateway.view(None).tools, _DOWNLOAD_SECONDS)
        return await searching.search(gateway, TerminalCaller(), request)

    answer = with_gateway(load_config(), run)
    reasons = [answer.ranking.reasons(tool) for tool in answer.tools] if answer.ranking else []
    weak = bool(answer.ranking and answer.ranking.weak)
    if as_json:
        hits = list(map(_summary, answer.tools))
        for hit, why in zip(hits, reasons, strict=False):
            hit |= {"score": why.score} | ({"explain": asdict(why)} if explain else {})
        output.json_data({"hits": hits, "total": answer.total, "weak": weak, "text": answer.text})
    elif explain and reasons:
        _explain(answer.tools, reasons, offset)
        if weak:
            output.data("The model would be told that this is a weak match.")
    else:
        output.data(answer.text)


@click.command()
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@json_option
@config_option
def describe(names: tuple[str, ...], as_json: bool) -> None:
    """Show the whole documentation of tools or servers."""
    from toolsift.cli import waiting
    from toolsift.cli.terminal_caller import TerminalCaller
    from toolsift.gateway import describing

    async def run(gateway: Gateway) -> list[Described]:
        return await waiting.showing(lambda: "Listing servers", describing.describe(gateway, TerminalCaller(), names))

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
    from toolsift.cli.terminal_caller import TerminalCaller
    from toolsift.gateway import calls

    arguments = _arguments(pairs)

    async def run(gateway: Gateway) -> Json:
        return await waiting.showing(lambda: f"Calling {name}", calls.call(gateway, TerminalCaller(), name, arguments))

    _print_result(with_gateway(load_config(), run), as_json)


@click.command("run")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--timeout", type=float, default=limits.SCRIPT_SECONDS, show_default=True, metavar="SECONDS")
@json_option
@config_option
def run_script(file: Path, timeout: float, as_json: bool) -> None:
    """Run a .py or .lua script that calls tools, in the sandbox."""
    from toolsift.cli import waiting
    from toolsift.cli.terminal_caller import TerminalCaller
    from toolsift.config.workflows import LANGUAGES, read_code
    from toolsift.gateway import calls
    from toolsift.sandbox.host import Script

    if not (language := LANGUAGES.get(file.suffix.lower())):
        raise click.UsageError("The file's name must end in .py or .lua.")
    script = Script(read_code(file), timeout)

    async def run(gateway: Gateway) -> Json:
        return await waiting.showing(
            lambda: f"Running {file.name}", calls.execute(gateway, TerminalCaller(), language, script)
        )

    _print_result(with_gateway(load_config(), run), as_json)


@click.command("result")
@click.argument("result_id", metavar="ID")
@json_option
@config_option
def export_result(result_id: str, as_json: bool) -> None:
    """Print a stored result, whole."""
    from dataclasses import replace

    from toolsift.results.document import text_of

    stored = with_gateway(replace(load_config(), servers={}), lambda gateway: gateway.shelf.load(result_id, None))
    if as_json:
        output.json_data(stored)
    else:
        output.export(text_of(stored))


def _print_result(result: Json, as_json: bool) -> None:
    if as_json:
        output.json_data(result)
    else:
        (output.message if result.get("isError") else output.data)(_readable(result))
    if result.get("isError"):
        raise SystemExit(1)


def _explain(tools: list[Tool], reasons: list[Reasons], offset: int) -> None:
    rows = [("#", "TOOL", "SCORE", "= MEANING", "+ KEYWORDS", "+ SERVER", "+ NAME", "MATCHING WORDS")]
    for place, (tool, why) in enumerate(zip(tools, reasons, strict=True), offset + 1):
        meaning = "-" if why.cosine is None else f"{why.meaning:.3f}"
        words = ", ".join(f"{word} {part:.3f}" for word, part in list(why.words.items())[:5])
        parts = (f"{why.score:.3f}", meaning, f"{why.keywords:.3f}", f"{why.server:.3f}", f"{why.name:g}")
        rows.append((str(place), tool.id, *parts, words))
    output.table(rows, right=[0, 2, 3, 4, 5, 6])
    output.data(
        "\nMEANING is the embeddings' cosine times search.semanticWeight. KEYWORDS sums the matching word stems."
        "\nSERVER is how well the tool's whole server fits. NAME is a bonus for a query that names the tool."
    )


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
        return {
            "server": item.name,
            "description": item.description,
            "instructions": item.instructions,
            "tools": [tool.id for tool in item.tools],
            "categories": {label: [tool.id for tool in tools] for label, tools in item.categories.items()},
            "resources": item.resources,
        }
    assert isinstance(item, Tool)
    return {**item.definition, **_summary(item)}
