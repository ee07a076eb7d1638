"""The command that scores search, or a model's choice of tools, on the user's own queries."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import (
    check_endpoint_options,
    command_for_user,
    config_option,
    json_option,
    load_config,
    with_workspace,
)
from toolsift.text import count, quoted

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json
    from toolsift.gateway.workspace import Workspace
    from toolsift.measure.evaluation import Case, Report, Score
    from toolsift.view.view import View

_FILE = click.Path(dir_okay=False, path_type=Path)
_MISSES_SHOWN = 30


@click.command("eval")
@click.argument("queries", type=_FILE)
@click.option("--catalog", "catalogs", type=_FILE, multiple=True, help="Saved tools to use instead of your servers.")
@click.option("--endpoint", metavar="URL", help="Let a model on an OpenAI-compatible server choose. No tool is run.")
@click.option("--model", metavar="NAME", help="The model to ask there.")
@json_option
@config_option
def evaluate(queries: Path, catalogs: tuple[Path, ...], endpoint: str | None, model: str | None, as_json: bool) -> None:
    """Score search, or your model, on your own queries.

    QUERIES is JSON Lines or CSV, with a "query" and the "expected" tool ids for each.
    """
    check_endpoint_options(endpoint, model)

    import anyio

    from toolsift.measure import catalog_files, evaluation, query_files
    from toolsift.shell import progress

    questions, config = query_files.read_questions(queries), load_config()
    saved = catalog_files.read_catalogs(catalogs, config)[0] if catalogs else None
    config = replace(config, servers={}) if saved else config

    async def prepared(workspace: Workspace) -> tuple[View, list[Case]]:
        for failure in await progress.list_unknown(output, workspace, workspace.servers):
            output.message(f"Warning: {failure}")
        view = saved or workspace.view()
        answerable = evaluation.right_tools(view, questions, queries)
        await progress.prepare_search(output, workspace.index, view)
        return view, answerable

    async def score_search(workspace: Workspace) -> Report:
        (view, answerable), done = await prepared(workspace), [0]
        scoring = anyio.to_thread.run_sync(evaluation.evaluate, workspace.index, view, answerable, done.append)
        return await progress.showing(output, lambda: f"Searching: {done[-1]} of {len(answerable)}", scoring)

    if endpoint and model:
        from toolsift.cli.evaluate_model import score_model

        score_model(config, prepared, endpoint, model, len(questions), as_json)
        return
    report = with_workspace(config, score_search)
    if as_json:
        output.json_data(_as_json(report, len(questions)))
    else:
        _show(report, len(questions))


def _methods(report: Report) -> dict[str, Score | None]:
    hybrid = report.by_weight[report.weight] if 1 in report.by_weight else None
    return {"keyword": report.by_weight[0], "semantic": report.by_weight.get(1), "hybrid": hybrid}


def _as_json(report: Report, asked: int) -> Json:
    return {
        "queries": report.scored,
        "skipped": asked - report.scored,
        **{method: score and asdict(score) for method, score in _methods(report).items()},
        "semanticWeight": report.weight,
        "betterSemanticWeight": report.better_weight,
        "misses": [
            {
                "line": miss.question.line,
                "query": miss.question.query,
                "expected": [tool.id for tool in miss.expected],
                "rank": miss.rank,
                "outrankedBy": [tool.id for tool in miss.above],
            }
            for miss in report.misses
        ],
    }


def _show(report: Report, asked: int) -> None:
    skipped = f", and {asked - report.scored} with no expected tool left out" if asked > report.scored else ""
    output.data(f"Queries: {report.scored}{skipped}\n")
    scores = {method: score for method, score in _methods(report).items() if score}
    rows = [(method, f"{s.top1:.1%}", f"{s.top5:.1%}", f"{s.mrr:.3f}") for method, s in scores.items()]
    output.table([("RANKING", "TOP-1", "TOP-5", "MRR"), *rows], right=[1, 2, 3])
    if (better := report.better_weight) is not None:
        output.data(
            f'\n"search": {{"semanticWeight": {better:g}}} would give an MRR of {report.by_weight[better].mrr:.3f} '
            f"on these queries. It is now {report.weight:g}."
        )
    if report.misses:
        output.data(f"\nNot first, worst first: {len(report.misses)}")
    for miss in report.misses[:_MISSES_SHOWN]:
        place = f"is at {miss.rank}" if miss.rank else "was not found"
        output.data(f"  line {miss.question.line}: {quoted(miss.question.query, 100)}")
        output.data(f"    {' or '.join(tool.id for tool in miss.expected[:3])} {place}")
        if miss.above:
            output.data(f"    outranked by {', '.join(tool.id for tool in miss.above[:3])}")
    if len(report.misses) > _MISSES_SHOWN:
        output.data(f"  {count(len(report.misses) - _MISSES_SHOWN, 'other')}: --json lists them all.")
    if report.misses:
        output.data(
            '\nTo fix a miss, give the tool "keywords" in its server\'s "tools". '
            f"`{command_for_user('search', '--explain')}` shows why."
        )
