"""Fit a list into one page of a bounded size, giving up detail before giving up entries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from toolsift import limits
from toolsift.catalog import token_count
from toolsift.catalog.tool import Tool

if TYPE_CHECKING:
    from toolsift.search.ranking import Ranking

T = TypeVar("T")

_ROOM_FOR_NOTES = 100


@dataclass(frozen=True)
class Answer:
    text: str
    """What the model reads."""
    tools: list[Tool] = field(default_factory=list)
    total: int = 0
    """Entries on all pages."""
    ranking: Ranking | None = None


def fit(items: Sequence[T], styles: Sequence[Callable[[T], str]], beside: str = "") -> list[str]:
    """A line for each item, in the first style that fits; or as many as fit in the last. `beside` shares the page."""
    room = limits.PAGE_TOKENS - _ROOM_FOR_NOTES - token_count.estimate(beside)
    lines: list[str] = []
    for style in styles:
        lines, left = [], room
        for line in map(style, items):
            left -= token_count.estimate(line) + 1
            if left < 0 and (lines or beside):
                break
            lines.append(line)
        else:
            break
    return lines
