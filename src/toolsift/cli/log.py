"""The command that shows the log."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

import click

from toolsift.cli import output
from toolsift.cli.common import config_of_store, config_option, json_option, open_store
from toolsift.text import matches_any, quoted, timestamp
from toolsift.wording import FOR_TERMINAL

if TYPE_CHECKING:
    from toolsift.catalog.tool import Json
    from toolsift.store.access_tokens import Token
    from toolsift.store.log import Entry, Log

_POLL_SECONDS = 0.25
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def _moment(context: click.Context, _: click.Parameter, value: str | None) -> float:
    if not value:
        return 0
    if age := re.fullmatch(r"(\d{1,9}) ?([smhd])", value):
        return time.time() - int(age[1]) * _UNITS[age[2]]
    try:
        return datetime.fromisoformat(value).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter("give an age such as 30m, 2h or 7d, or a date such as 2026-12-24.") from None


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Go on printing new entries. With --json, one object a line.")
@click.option("--limit", "-n", type=click.IntRange(0), default=50, show_default=True, help="How many. 0 for all.")
@click.option("--offset", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Skip the newest N that fit.")
@click.option("--server", metavar="GLOB", default="*")
@click.option("--tool", metavar="GLOB", default="*", help="An id or a name.")
@click.option("--client", metavar="GLOB", default="*")
@click.option("--token", metavar="GLOB", default="*", help="The name of an HTTP client's token.")
@click.option("--kind", type=click.Choice(["search", "call"]))
@click.option("--outcome", type=click.Choice(["ok", "error", "refused", "failed", "cancelled", "weak", "empty"]))
@click.option("--errors", is_flag=True, help="Only what went wrong: error, failed and refused.")
@click.option("--grep", metavar="TEXT", default="", help="Part of a reason or a query, in any case.")
@click.option("--since", metavar="WHEN", callback=_moment, help="An age such as 2h, or a date.")
@json_option
@config_option
def log(
    follow: bool,
    limit: int,
    offset: int,
    server: str,
    tool: str,
    client: str,
    token: str,
    kind: str | None,
    outcome: str | None,
    errors: bool,
    grep: str,
    since: float,
    as_json: bool,
) -> None:
    """Show recent searches and calls, from all your clients."""

    def wanted(entry: Entry) -> bool:
        names = (entry.tool, entry.tool.removeprefix(f"{entry.server}."))
        fits = matches_any(entry.server, [server]) and matches_any(entry.client, [client]) and entry.time >= since
        return (
            fits
            and matches_any(_token_name(entry, tokens) or "", [token])
            and kind in (None, entry.kind)
            and outcome in (None, entry.outcome)
            and (entry.went_wrong or not errors)
            and grep.casefold() in (entry.reason + entry.query).casefold()
            and any(matches_any(n, [tool]) for n in names)
        )

    with open_store(config_of_store()) as store:
        last, tokens = store.log.last_id(), {known.digest: known for known in store.tokens.all()}
        newest = (entry for number, entry in store.log.newest_first() if number <= last and wanted(entry))
        entries = list(islice(islice(newest, offset, None), limit or None))[::-1]
        if as_json and not follow:
            output.json_data([entry_as_json(entry, tokens) for entry in entries])
            return
        for entry in entries:
            _print(entry, tokens, as_json)
        if follow:
            with suppress(KeyboardInterrupt):
                for entry in _new_entries(store.log, last):
                    if entry.owner and entry.owner not in tokens:
                        tokens |= {known.digest: known for known in store.tokens.all()}
                    if wanted(entry):
                        _print(entry, tokens, as_json)
        elif not entries:
            output.message("No entries fit." if last else "Nothing has been logged yet.")
        elif limit and next(newest, None):
            output.message(f"There are older entries. Add --offset {offset + limit} for the next.")


def _new_entries(source: Log, last: int) -> Iterator[Entry]:
    while True:
        time.sleep(_POLL_SECONDS)
        for number, entry in reversed(list(source.newest_first(last))):
            last = number
            yield entry


def _token_name(entry: Entry, tokens: Mapping[str, Token]) -> str | None:
    return tokens[entry.owner].name if entry.owner in tokens else None


def _print(entry: Entry, tokens: Mapping[str, Token], as_json: bool) -> None:
    if as_json:
        output.json_data(entry_as_json(entry, tokens), indent=None)
        return
    what = entry.tool if entry.kind == "call" else f"{quoted(entry.query)} -> {entry.tool or '-'}"
    when = datetime.fromtimestamp(entry.time).strftime("%Y-%m-%d %H:%M:%S")
    figures = f"{entry.milliseconds:>7,.0f} ms {entry.size:>9,} chars"
    what += f" {entry.arguments}" if entry.arguments else ""
    line = f"{when}  {entry.client:<16} {entry.kind:<6} {entry.outcome:<9} {figures}  {what}  {entry.why(FOR_TERMINAL)}"
    output.data(line.rstrip().replace("\n", "\\n"))


def entry_as_json(entry: Entry, tokens: Mapping[str, Token]) -> Json:
    fields = {
        "time": timestamp(entry.time),
        "client": entry.client,
        "token": _token_name(entry, tokens),
        "kind": entry.kind,
        "server": entry.server or None,
        "tool": entry.tool or None,
        "outcome": entry.outcome,
        "durationMs": entry.milliseconds,
        "size": entry.size,
    }
    if entry.reason:
        fields["reason"] = entry.why(FOR_TERMINAL)
    if entry.arguments is not None:
        fields["arguments"] = entry.arguments
        with suppress(ValueError):  # Arguments that were cut short stay text.
            fields["arguments"] = json.loads(entry.arguments)
    return fields | ({"query": entry.query} if entry.kind == "search" else {})
