"""Commands that search and describe tools, and show what a model would see."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from toolsift import limits
from toolsift.cli import output
from toolsift.cli.common import config_option, json_option
from toolsift.cli.session import perform, session_option

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json


@click.command()
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option("--server", default="", metavar="NAME", help="Only this server's tools.")
@click.option("--category", default="", metavar="NAME", help="Only this category's.")
@click.option("--tag", default="", metavar="NAME", help="Only servers with this tag.")
@click.option("--limit", type=click.IntRange(1, limits.SEARCH_HITS), help="How many hits. Default: 5.")
@click.option("--offset", type=click.IntRange(0), default=0, help="How many to skip.")
@click.option("--explain", is_flag=True, help="Show why each hit ranked where it did.")
@session_option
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
    session: str,
    as_json: bool,
) -> None:
    """Search the tools.

    With no query, browse: the servers, then with --server its categories, then with --category their tools.
    """
    query = " ".join(words).strip()
    if explain and not query:
        raise click.UsageError("--explain needs a query.")
    asked = {"query": query, "server": server, "category": category, "tag": tag, "limit": limit or 0, "offset": offset}
    answer = perform("search", session, {"search": asked})
    if as_json:
        hits = [{key: value for key, value in hit.items() if explain or key != "explain"} for hit in answer["hits"]]
        output.json_data({**answer, "hits": hits})
    elif explain and any("explain" in hit for hit in answer["hits"]):
        _explain(answer["hits"], offset)
        if answer["weak"]:
            output.data("The model would be told that this is a weak match.")
    else:
        output.data(answer["text"])


@click.command()
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@session_option
@json_option
@config_option
def describe(names: tuple[str, ...], session: str, as_json: bool) -> None:
    """Show the whole documentation of tools or servers."""
    found = perform("describe", session, {"names": names})
    if as_json:
        output.json_data(found["details"])
    elif found["details"]:
        output.data(found["text"])
    for error in found["errors"]:
        output.message(f"Error: {error}")
    if found["errors"]:
        raise SystemExit(1)


def _explain(hits: list[Json], offset: int) -> None:
    rows: list[tuple[str, ...]] = [
        ("#", "TOOL", "SCORE", "= MEANING", "+ KEYWORDS", "+ EXAMPLES", "+ SERVER", "+ NAME", "MATCHING WORDS")
    ]
    for place, hit in enumerate(hits, offset + 1):
        why = hit["explain"]
        meaning = "-" if why["cosine"] is None else f"{why['meaning']:.3f}"
        words = ", ".join(f"{word} {part:.3f}" for word, part in list(why["words"].items())[:5])
        parts = (f"{why[part]:.3f}" for part in ("keywords", "examples", "server"))
        rows.append((str(place), hit["id"], f"{hit['score']:.3f}", meaning, *parts, f"{why['name']:g}", words))
    output.table(rows, right=[0, 2, 3, 4, 5, 6, 7])
    output.data(
        "\nMEANING is the embeddings' cosine times search.semanticWeight. KEYWORDS sums the matching word stems."
        "\nEXAMPLES is what the tool's example requests add; it is below 0 if other tools' fit better."
        "\nSERVER is how well the tool's whole server fits. NAME is a bonus for a query that names the tool."
    )
    if lift := hits[0]["explain"]["safety"]:
        output.data(f"The first hit got {lift:.3f} more, to pass a destructive tool that the query did not ask for.")
