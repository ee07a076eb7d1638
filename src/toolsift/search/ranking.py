"""Blend keyword and embedding scores into one order. Pure: the vectors are handed in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolsift.catalog.names import squashed
from toolsift.catalog.tool import Tool
from toolsift.search.keywords import KeywordIndex, Scores

SEMANTIC_WEIGHT = 0.7
_NAMED_BONUS = 1_000


@dataclass(frozen=True)
class Ranking:
    tools: list[Tool]
    """The best, in order."""
    total: int
    """How many tools matched at all."""


class Ranker:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools
        self._keywords = KeywordIndex(tools)
        self._servers = np.array([tool.server for tool in tools], dtype=object)
        self._named: dict[str, list[int]] = defaultdict(list)
        for row, tool in enumerate(tools):
            for name in {squashed(tool.name), squashed(tool.id)} - {""}:
                self._named[name].append(row)

    def rank(self, query: str, count: int, cosines: Scores | None = None, server: str | None = None) -> Ranking:
        """With no `cosines` (the query's to each tool), keywords alone decide."""
        if not self.tools:
            return Ranking([], 0)
        keywords = self._keywords.scores(query)
        if cosines is None:
            scores, matches = _standardised(keywords), keywords > 0
        else:
            scores = SEMANTIC_WEIGHT * _standardised(cosines) + (1 - SEMANTIC_WEIGHT) * _standardised(keywords)
            matches = np.ones(len(self.tools), bool)
        named = self._named.get(squashed(query), [])
        scores[named] += _NAMED_BONUS
        matches[named] = True
        if server is not None:
            matches &= self._servers == server
        rows = np.flatnonzero(matches)
        best = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        return Ranking([self.tools[row] for row in best], len(rows))


def _standardised(scores: Scores) -> Scores:
    return (scores - float(scores.mean())) / max(float(scores.std()), 1e-6)
