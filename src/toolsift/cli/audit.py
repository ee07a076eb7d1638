"""The command that shows where the tokens go."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from toolsift.cli import output
from toolsift.cli.common import check_endpoint_options, config_option, json_option, load_config, with_workspace
from toolsift.errors import ConfigError

if TYPE_CHECKING:
    from toolsift.catalog.tool import Catalog, Json
    from toolsift.config.load import Config
    from toolsift.gateway.workspace import Workspace
    from toolsift.view.view import View

_BAR = 30


def _window(context: click.Context, _: click.Parameter, value: str) -> int:
    size = re.fullmatch(r"([1-9][\d,_]{0,12})([km]?)", value.strip().lower())
    if not size:
        raise click.BadParameter("give a number of tokens, such as 65536 or 64k.")
    return int(re.sub(r"\D", "", size[1])) * {"": 1, "k": 1_000, "m": 1_000_000}[size[2]]


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--context", default="200k", callback=_window, metavar="TOKENS", show_default=True, help="The window.")
@click.option("--tokenizer", metavar="MODEL|FILE", help="A hub model or a tokenizer.json. Default: o200k_base.")
@click.option("--save", type=click.Path(file_okay=False, path_type=Path), help="Keep the catalogs in this folder.")
@click.option("--endpoint", metavar="URL", help="Also measure on an OpenAI-compatible server.")
@click.option("--model", metavar="NAME", help="The model to ask there.")
@json_option
@config_option
def audit(
    files: tuple[Path, ...],
    context: int,
    tokenizer: str | None,
    save: Path | None,
    endpoint: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Show what your tools cost in tokens, and how to spend less.

    With FILEs, audit those saved tools/list answers instead of your servers.
    """
    check_endpoint_options(endpoint, model)

    from toolsift.catalog import token_count
    from toolsift.measure import audit as auditing
    from toolsift.measure.tokenizers import counter_for

    counter = counter_for(tokenizer) if tokenizer else token_count.exact
    view, catalogs, calls = _gather(load_config(), files)
    if save:
        _save(catalogs, save)
    with output.progress() as show:
        show("Counting")
        report = auditing.audit(view, catalogs, calls, counter, context)
    report["tokenizer"] = tokenizer or "o200k_base"
    if endpoint and model:
        report["endpoint"] = _measure(view, endpoint, model)
    if as_json:
        output.json_data(report)
    else:
        _show(report)
    for warning in report.get("endpoint", {}).get("warnings", ()):
        output.message(f"Warning: {warning}")


def _gather(config: Config, files: tuple[Path, ...]) -> tuple[View, dict[str, Catalog], dict[str, int]]:
    from toolsift.measure.catalog_files import read_catalogs
    from toolsift.shell import progress

    if files:
        view, catalogs = read_catalogs(files, config)
        if view.exposure.mode == "auto":
            view = replace(view, exposure=replace(view.exposure, mode=view.mode_that_fits()))
        return view, catalogs, {}

    async def run(workspace: Workspace) -> tuple[View, dict[str, Catalog], dict[str, int]]:
        for failure in await progress.list_unknown(output, workspace, workspace.servers):
            output.message(f"Warning: left out. {failure}")
        if not (catalogs := {name: server.catalog for name, server in workspace.servers.items() if server.catalog}):
            fix = f"Add a server with `{config.command('add')}`, or name a saved catalog."
            raise ConfigError(f"There is nothing to audit. {fix}")
        return workspace.view(), catalogs, workspace.gateway.store.log.calls_by_tool(config.id)

    return with_workspace(config, run)


def _save(catalogs: dict[str, Catalog], folder: Path) -> None:
    from toolsift.config.files import write_atomically

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, catalog in catalogs.items():
            saved = json.dumps({"instructions": catalog.instructions, "tools": catalog.tools}, indent=1)
            write_atomically(folder / f"{quote(name, safe=' ')}.json", saved.encode())
    except OSError as error:
        raise ConfigError(f"Cannot save in {folder}: {error.strerror}. Choose another folder.") from None
    output.message(f"Saved the catalogs in {folder}.")


def _measure(view: View, url: str, model: str) -> Json:
    from toolsift.catalog import token_count
    from toolsift.measure import endpoint

    everything = view.list_for(replace(view.exposure, mode="direct", detail="full"))
    lists = {
        "all": [everything.definitions[name] for name in everything.direct],
        "gateway": list(view.tool_list.definitions.values()),
    }
    expected = {
        label: sum(token_count.estimate(token_count.definition_text(t)) for t in tools)
        for label, tools in lists.items()
    }
    with output.progress() as show:
        return endpoint.measure(url, model, lists, expected, show)


def _show(report: Json) -> None:
    from toolsift.clients.costs import INSTEAD

    def bar(cost: int, most: int) -> str:
        return "█" * max(round(_BAR * cost / max(most, 1)), 1 if cost else 0)

    def figures(row: Json) -> list[str]:
        return [f"{row['tools']:,}", f"{row['characters']:,}", f"{row['tokens']:,}", f"{row['share']:.1%}"]

    servers, heaviest = report["servers"], report["heaviest"]
    output.data(f"Tokens are {report['tokenizer']}, and shares are of a window of {report['context']:,}.\n")
    rows = [[row["name"], *figures(row), bar(row["tokens"], servers[0]["tokens"])] for row in servers]
    header = ["SERVER", "TOOLS", "CHARACTERS", "TOKENS", "SHARE", ""]
    output.table([header, *rows, ["total", *figures(report), ""]], right=[1, 2, 3, 4])

    output.data("")
    rows = [[tool["id"], f"{tool['tokens']:,}", bar(tool["tokens"], heaviest[0]["tokens"])] for tool in heaviest]
    output.table([["HEAVIEST TOOLS", "TOKENS", ""], *rows], right=[1])

    output.data("")
    rows = [
        [
            row["mode"],
            row["detail"] or "-",
            f"{row['tools']:,}",
            f"{row['definitionTokens']:,}",
            f"{row['tokens']:,}",
            f"{row['share']:.1%}",
            "now" * row["current"],
        ]
        for row in report["modes"]
    ]
    output.table([["MODE", "DETAIL", "LISTED", "DEFINITIONS", "WHOLE LIST", "SHARE", ""], *rows], right=[2, 3, 4, 5])
    output.data(
        "DEFINITIONS counts the servers' listed tools as above. WHOLE LIST adds the meta-tools and annotations."
    )
    output.data(f"auto would choose {report['auto']}.")

    output.data("\nThe total above is for a client that sends every definition. These defer tools, and pay about:")
    keys = ("without", "through", "lookUp")
    rows = [[row["client"], *(f"{row[key]:,}" for key in keys)] for row in report["deferring"]]
    output.table([["CLIENT", "WITHOUT TOOLSIFT", "WITH IT", "ITS OWN LOOK-UP"], *rows], right=[1, 2, 3])
    output.data(INSTEAD)

    if measured := report.get("endpoint"):
        labels = {"none": "no tools", "all": "all tools", "gateway": "toolsift's list"}
        rows = [[labels[key], "-" if cost is None else f"{cost:,}"] for key, cost in measured["promptTokens"].items()]
        output.data("")
        output.table([[f"MEASURED ON {measured['model']}", "PROMPT TOKENS"], *rows], right=[1])
    for advice in report["advice"]:
        output.data(f"\n{advice['text']} Merge into the config:\n  {json.dumps(advice['config'], ensure_ascii=False)}")
