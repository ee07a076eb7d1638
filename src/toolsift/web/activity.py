"""The activity page: calls, errors and latency over time, and the searches that led to no call."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import anyio

from toolsift.catalog.tool import Json
from toolsift.store.log import Entry
from toolsift.web.context import PageContext

K = TypeVar("K")

_SPANS = {"hour": (60, 60), "day": (48, 1_800), "week": (56, 10_800), "month": (30, 86_400)}
"""How many bars, and the seconds in each."""
_FOLLOW_UP_SECONDS = 300
_ROWS = 15


@dataclass(frozen=True)
class Tally:
    """The figures of a group of calls. Its times are in milliseconds."""

    calls: int
    errors: int
    median: float
    slow: float
    """The 95th percentile. Neither counts calls that were refused or cancelled."""

    @classmethod
    def of(cls, calls: Sequence[Entry]) -> "Tally":
        times = sorted(call.milliseconds for call in calls if call.outcome not in ("refused", "cancelled")) or [0.0]
        median, slow = (times[math.ceil(len(times) * share) - 1] for share in (0.5, 0.95))
        return cls(len(calls), sum(call.went_wrong for call in calls), median, slow)


async def page(context: PageContext) -> Json:
    return await anyio.to_thread.run_sync(_values, context)


def _values(context: PageContext) -> Json:
    span = context.asked["span"] if context.asked.get("span") in _SPANS else "day"
    (bars, step), zone = _SPANS[span], time.localtime().tm_gmtoff
    start = ((time.time() + zone) // step + 1 - bars) * step - zone
    entries = context.workspace.gateway.store.log.since(context.view.config.id, start)
    calls = [entry for entry in entries if entry.kind == "call"]
    by_bar = _grouped(calls, lambda call: min(int((call.time - start) // step), bars - 1))
    series = [(start + bar * step, Tally.of(by_bar.get(bar, []))) for bar in range(bars)]
    fruitless = _grouped(_led_to_no_call(entries), lambda search: search.query.casefold()).values()
    return {
        "span": span,
        "spans": list(_SPANS),
        "total": Tally.of(calls),
        "searches": sum(map(_is_search, entries)),
        "series": series,
        "most_calls": _round_up(max(tally.calls for _, tally in series)),
        "slowest": _round_up(max(tally.slow for _, tally in series)),
        "busiest": [
            (own[0], Tally.of(own)) for own in _largest(_grouped(calls, lambda call: call.tool).values())[:_ROWS]
        ],
        "chosen": context.part(_chosen(calls, context.asked), _ROWS, "calls"),
        "servers": sorted({call.server for call in calls} - {""}),
        "clients": sorted({call.client for call in calls} - {""}),
        "tokens": {token.digest: token.name for token in context.workspace.gateway.sync.tokens.values()},
        "fruitless": context.part(_largest(fruitless), _ROWS),
        "fruitless_total": sum(map(len, fruitless)),
    }


def _chosen(calls: Sequence[Entry], asked: Mapping[str, str]) -> list[Entry]:
    """Newest first."""
    outcome, text = asked.get("outcome"), asked.get("text", "").strip().casefold()
    return [
        call
        for call in reversed(calls)
        if (outcome in ("all", call.outcome) if outcome else call.went_wrong)
        and asked.get("server", "") in ("", call.server)
        and asked.get("client", "") in ("", call.client)
        and (not text or text in f"{call.tool} {call.reason}".casefold())
    ]


def _led_to_no_call(entries: Sequence[Entry]) -> list[Entry]:
    """A search led to a call if its client soon called its best hit, or another hit before it searched again."""
    next_search: dict[tuple[str, str], float] = {}
    tried: dict[tuple[str, str, str], float] = {}
    worked: dict[tuple[str, str, str], float] = {}
    found = []
    for entry in reversed(entries):
        who, deadline = (entry.owner, entry.client), entry.time + _FOLLOW_UP_SECONDS
        if entry.kind == "call":
            tried[*who, entry.tool] = entry.time
            if entry.outcome == "ok":
                worked[*who, entry.tool] = entry.time
        elif _is_search(entry):
            # A model tries a weak hit for want of a better one, so that counts only if it works.
            called = tried if entry.outcome == "ok" else worked
            first = min(called.get((*who, hit), math.inf) for hit in entry.hits.split("\n"))
            best, moved_on = called.get((*who, entry.tool), math.inf), next_search.get(who, math.inf)
            if best > deadline and first > min(deadline, moved_on):
                found.append(entry)
            next_search[who] = entry.time
    return found[::-1]


def _is_search(entry: Entry) -> bool:
    """Not browsing, and not refused: only then could keywords have helped."""
    return entry.query not in ("", "*") and entry.outcome != "refused"


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], K]) -> dict[K, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _largest(groups: Iterable[list[Entry]]) -> list[list[Entry]]:
    return sorted(groups, key=lambda group: (-len(group), -group[-1].time))


def _round_up(value: float) -> float:
    """The top of an axis, whose half is a round number too."""
    power: float = 10 ** math.floor(math.log10(max(value, 1)))
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= value)
