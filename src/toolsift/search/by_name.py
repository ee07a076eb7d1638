"""Queries that name their tools, by an identifier or by a glob, instead of describing them."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog.names import SEPARATORS, squashed
from toolsift.catalog.tool import Tool
from toolsift.search.query import Query
from toolsift.search.words import split_identifier, terms

_NAMED, _NEARLY_NAMED = 100.0, 50.0
"""Bonuses that no other score can make up for."""


class NameIndex:
    """The rows of a catalog's tools, by their names and ids."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._by_letters: dict[str, list[int]] = defaultdict(list)
        self._by_words: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for row, tool in enumerate(tools):
            for name in filter(None, (tool.name, tool.id)):
                self._by_letters[_letters(name)].append(row)
                if words := terms(name):
                    self._by_words[_in_any_order(words)].append(row)

    def bonuses(self, query: Query) -> dict[int, float]:
        """For each tool that the query names. Among look-alikes, the very same spelling gets the most."""
        if not (rows := self._by_letters.get(_letters(query.text))):
            return dict.fromkeys(self._nearly_named(query), _NEARLY_NAMED)
        return {row: _NAMED * (2 if query.text in (self._tools[row].id, self._tools[row].name) else 1) for row in rows}

    def _nearly_named(self, query: Query) -> list[int]:
        """An identifier with a wrong plural, its words in another order or a slip still names a tool."""
        if " " in query.text:
            return []
        rows = self._by_words.get(_in_any_order(query.words), [])
        if rows or " " not in split_identifier(query.text):
            return rows
        wanted = squashed(query.text)
        return [row for name, named in self._by_letters.items() if _one_slip_apart(name, wanted) for row in named]


def glob_matches(text: str, tools: Sequence[Tool]) -> NDArray[np.intp] | None:
    """None unless the query is a pattern."""
    if "*" not in text or " " in text:
        return None
    # A closing ".*" after another star is a regular expression's way to say "*".
    pattern = text[:-2] + "*" if text.endswith(".*") and text.count("*") > 1 else text
    fits = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
    marks = [mark for mark in SEPARATORS[:-1] if mark in pattern]
    spellings = ((tool.name, tool.id, *(tool.server + mark + tool.name for mark in marks)) for tool in tools)
    return np.array([row for row, names in enumerate(spellings) if any(map(fits, names))], np.intp)


def _letters(name: str) -> str:
    """Without case or separators, unless it has nothing else."""
    return squashed(name) or name


def _in_any_order(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(words)))


def _one_slip_apart(a: str, b: str) -> bool:
    """One letter added, dropped or changed, or two swapped."""
    if abs(len(a) - len(b)) > 1:
        return False
    at = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[at:], b[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]
