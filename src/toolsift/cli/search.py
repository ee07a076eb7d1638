"""Commands that search and describe tools, and show what a model would see."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from toolsift import limits
from toolsift.cli import output
from toolsift.cli.common import config_option, json_option, load_config, with_workspace
from toolsift.wording import FOR_TERMINAL

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json, Tool
    from toolsift.gateway.workspace import Workspace
    from toolsift.metatools.describe import Described
    from toolsift.metatools.pages import Answer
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
    from toolsift.cli import progress
    from toolsift.cli.terminal import TerminalRequest
    from toolsift.metatools.filters import Search, servers_in_scope
    from toolsift.metatools.search import search as search_tools

    asked = Search(" ".join(words).strip(), server, category, tag, limit or 0, offset)
    if explain and not asked.query:
        raise click.UsageError("--explain needs a query.")

    async def run(workspace: Workspace) -> Answer:
        wanted = servers_in_scope(workspace.view(), asked)
        await progress.list_servers(workspace.list_unknown(server.name for server in wanted))
        if asked.query:
            await progress.prepare_search(workspace.index, workspace.view(), _DOWNLOAD_SECONDS)
        return await search_tools(TerminalRequest(workspace), asked)

    answer = with_workspace(load_config(), run)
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
    from toolsift.cli import progress
    from toolsift.cli.terminal import TerminalRequest
    from toolsift.metatools.describe import as_text
    from toolsift.metatools.describe import describe as describe_tools

    async def run(workspace: Workspace) -> list[Described]:
        return await progress.showing(
            lambda: "Listing servers", describe_tools(TerminalRequest(workspace).client, names)
        )

    found = with_workspace(load_config(), run)
    described = [item for item in found if not isinstance(item, Exception)]
    if as_json:
        output.json_data(list(map(_details, described)))
    elif described:
        output.data(as_text(described))
    for item in found:
        if isinstance(item, Exception):
            output.message(f"Error: {item.worded(FOR_TERMINAL)}")
    if len(described) < len(found):
        raise SystemExit(1)


def _explain(tools: list[Tool], reasons: list[Reasons], offset: int) -> None:
    rows = [("#", "TOOL", "SCORE", "= MEANING", "+ KEYWORDS", "+ EXAMPLES", "+ SERVER", "+ NAME", "MATCHING WORDS")]
    for place, (tool, why) in enumerate(zip(tools, reasons, strict=True), offset + 1):
        meaning = "-" if why.cosine is None else f"{why.meaning:.3f}"
        words = ", ".join(f"{word} {part:.3f}" for word, part in list(why.words.items())[:5])
        parts = (f"{why.keywords:.3f}", f"{why.examples:.3f}", f"{why.server:.3f}")
        rows.append((str(place), tool.id, f"{why.score:.3f}", meaning, *parts, f"{why.name:g}", words))
    output.table(rows, right=[0, 2, 3, 4, 5, 6, 7])
    output.data(
        "\nMEANING is the embeddings' cosine times search.semanticWeight. KEYWORDS sums the matching word stems."
        "\nEXAMPLES is what the tool's example requests add; it is below 0 if other tools' fit better."
        "\nSERVER is how well the tool's whole server fits. NAME is a bonus for a query that names the tool."
    )
    if lift := reasons[0].safety:
        output.data(f"The first hit got {lift:.3f} more, to pass a destructive tool that the query did not ask for.")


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
    from toolsift.view.servers import ServerView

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
