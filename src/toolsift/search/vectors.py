"""The vectors of a catalog's tools and of their example requests, and a query's cosines to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolsift.catalog.tool import Tool
from toolsift.search.examples import Requests, trust
from toolsift.search.keywords import Scores

_EXAMPLE_MARGIN = 0.15
"""Requests resemble each other more than they resemble definitions, so this is taken off a cosine to one."""


@dataclass(frozen=True)
class Cosines:
    """A query's cosines, in arrays with an entry for each tool."""

    own: Scores
    """To the tool's own text."""
    blended: Scores
    """To its own text and its examples together."""
    closest_example: Scores
    """Less the margin, so that it compares with `own`. It is -1 for a tool that has none."""
    query: Scores
    """The query's own vector."""
    tuned: bool
    """Whether they are the default model's, whose range is known."""

    def best(self, row: int) -> float:
        """To the tool, or to one of its examples."""
        return float(max(self.own[row], self.closest_example[row]))


class Vectors:
    """A catalog's vectors, ready to be compared with queries."""

    def __init__(self, tools: Sequence[Tool], requests: Requests, vectors: Scores, *, tuned: bool) -> None:
        """`vectors` has a row for each tool, and then one for each request, in the order of the tools."""
        self._vectors, self._size, self._tuned = vectors, len(tools), tuned
        self._with_examples = np.flatnonzero([tool in requests for tool in tools])
        examples = [requests[tool] for tool in tools if tool in requests]
        self._starts = np.cumsum([0, *map(len, examples)], dtype=np.intp)[:-1]
        # In full trust, a tool's examples together weigh as much as its own text.
        sums = np.add.reduceat(vectors[self._size :], self._starts)
        self._weights = np.array([*map(trust, examples)], np.float32) / _lengths(sums)
        self._blend_lengths = _lengths(vectors[self._with_examples] + self._weights[:, None] * sums)

    def compare(self, query: Scores) -> Cosines:
        # Unlike a matrix product, this stays on one core, so it does not slow down when another program wants one.
        cosines = np.vecdot(self._vectors, query)
        own, to_examples = cosines[: self._size], cosines[self._size :]
        rows, blended, closest = self._with_examples, own.copy(), np.full_like(own, -1)
        blended[rows] = (own[rows] + self._weights * np.add.reduceat(to_examples, self._starts)) / self._blend_lengths
        closest[rows] = np.maximum.reduceat(to_examples, self._starts) - _EXAMPLE_MARGIN
        return Cosines(own, blended, closest, query, self._tuned)


def _lengths(vectors: Scores) -> Scores:
    lengths: Scores = np.maximum(np.linalg.norm(vectors, axis=1), 1e-9)
    return lengths
