"""`eval --endpoint`: run the trials, and print them."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable

from toolsift.catalog.tool import Json
from toolsift.cli import output
from toolsift.cli.common import with_workspace
from toolsift.config.load import Config
from toolsift.gateway.workspace import Workspace
from toolsift.measure.choices import Run, Trial, recommended
from toolsift.measure.endpoint import ChatEndpoint
from toolsift.measure.evaluation import Case
from toolsift.measure.trials import Examiner
from toolsift.shell import progress
from toolsift.text import count, quoted
from toolsift.view.view import View

_FEW_QUERIES = 30
_MISSES_SHOWN = 5

Prepare = Callable[[Workspace], Awaitable[tuple[View, list[Case]]]]


def score_model(config: Config, prepare: Prepare, url: str, model: str, asked: int, as_json: bool) -> None:
    """`asked` is the number of queries in the file, which includes those that no tool fits."""

    async def examine(workspace: Workspace) -> tuple[list[Run], int]:
        (view, cases), status = await prepare(workspace), [""]
        examiner = Examiner(workspace.gateway, view, endpoint, status.append)
        return await progress.showing(output, lambda: status[-1], examiner.run(cases)), len(cases)

    with ChatEndpoint(url, model) as endpoint:
        runs, queries = with_workspace(config, examine, stop_after_listing=True)
    if as_json:
        best = recommended(runs)
        advice = best and {"setup": best.setup.label, "config": best.setup.config, "suggest": best.setup.suggests}
        counts = {"queries": queries, "skipped": asked - queries}
        output.json_data({"model": model, **counts, "setups": list(map(_as_json, runs)), "recommended": advice})
    else:
        skipped = f", and {asked - queries} with no expected tool left out" if asked > queries else ""
        output.data(f"Queries put to {model}: {queries}{skipped}. No tool was run.\n")
        _show(runs, queries)
    for run in runs:
        if run.seems_cut:
            output.message(
                f'Warning: for "{run.setup.label}" the server counted far fewer tokens than the list has, about '
                f"{run.list_tokens:,}. It may cut what does not fit its window, ignore tools or skip cached tokens."
            )
    if all(run.status != "scored" for run in runs):
        raise SystemExit(1)


def _as_json(run: Run) -> Json:
    about = {"setup": run.setup.label, "status": run.status, "listTokens": run.list_tokens}
    trials = [
        {key: getattr(trial, key) for key in ("line", "query", "expected", "outcome", "called", "detail", "turns")}
        | {"promptTokens": trial.prompt_tokens, "seconds": trial.seconds}
        for trial in run.trials
    ]
    if run.status != "scored":
        return about | {"reason": run.reason, "trials": trials}
    means = {"turns": run.turns, "promptTokens": run.prompt_tokens, "seconds": run.seconds}
    return about | {"right": run.right, "share": run.share, **means, "trials": trials}


def _show(runs: list[Run], queries: int) -> None:
    header = ["SETUP", "RIGHT", "TURNS", "PROMPT TOKENS", "SECONDS", "MISSES"]
    output.table([header, *map(_row, runs)], right=[1, 2, 3, 4])
    output.data("RIGHT is an expected tool with valid arguments. The next three are means for one query.")
    for run in runs:
        if run.status == "overflow":
            output.data(f'\nThe list of "{run.setup.label}", about {run.list_tokens:,} tokens, overflows the window.')
            output.data(f"  {run.reason}")
        elif run.status == "failed":
            output.data(f'\n"{run.setup.label}" was given up. {run.reason}')

    if best := recommended(runs):
        _recommend(best, runs, queries)
    elif scored := [run for run in runs if run.status == "scored"]:
        output.data(
            "\nThe model never called an expected tool, so there is nothing to recommend. Check that its server "
            "passes tools on (llama-server needs --jinja), and that the queries hold the values that the tools need."
        )
        best = scored[-1]
    if best and (misses := [trial for trial in best.trials if trial.outcome != "right"]):
        output.data(f'\nMisses in "{best.setup.label}" (--json has every query):')
        for trial in misses[:_MISSES_SHOWN]:
            output.data(f"  line {trial.line}: {quoted(trial.query, 100)}\n    {_what_happened(trial)}")


def _row(run: Run) -> list[str]:
    if run.status != "scored":
        return [run.setup.label, "-", "-", "-", "-", "does not fit" if run.status == "overflow" else "given up"]
    misses = Counter(trial.outcome for trial in run.trials if trial.outcome != "right")
    return [
        run.setup.label,
        f"{run.right}/{len(run.trials)} {run.share:4.0%}",
        f"{run.turns:.1f}",
        f"{run.prompt_tokens:,.0f}" if run.prompt_tokens else "-",
        f"{run.seconds:.1f}",
        ", ".join(f"{times} {outcome}" for outcome, times in misses.most_common()),
    ]


def _recommend(best: Run, runs: list[Run], queries: int) -> None:
    output.data(f'\n"{best.setup.label}" takes the fewest tokens of those that do about as well as the best.')
    output.data(f"Merge into the config:\n  {json.dumps(best.setup.config)}")
    if best.setup.suggests:
        output.data("Suggestions need an agent of your own, which appends `Toolbox.suggest` to each message.")
        if other := recommended([run for run in runs if not run.setup.suggests]):
            output.data(f"In any other client, use:\n  {json.dumps(other.setup.config)}")
    if queries < _FEW_QUERIES:
        output.data(f"With fewer than {_FEW_QUERIES} queries, a difference may well be chance.")


def _what_happened(trial: Trial) -> str:
    if trial.called:
        return f"called {', '.join(trial.called[:3])}, not {' or '.join(trial.expected[:3])}"
    return f"{trial.outcome} after {count(trial.turns, 'turn')}" + (f": {trial.detail}" if trial.detail else "")
