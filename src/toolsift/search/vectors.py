"""The vectors of a catalog's tools and of their example requests, and a query's cosines to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolsift.catalog.tool import Tool
from toolsift.search.examples import Requests
from toolsift.search.keywords import Scores

_ENOUGH_EXAMPLES = 3
_EXAMPLES_WEIGHT = 1.0
"""A tool's examples together have this weight, beside 1 for its own text."""


@dataclass(frozen=True)
class Cosines:
    own: Scores
    """To each tool."""
    blended: Scores
    """For each tool that has examples, to its own vector blended with theirs."""
    closest: Scores
    """For each tool that has examples, to the closest of them."""
    tuned: bool
    """Whether they are the default model's, whose range is known."""


def trust(counts: Sequence[int]) -> Scores:
    """One request says little about the others that a tool gets, so examples count in full only from three."""
    return np.minimum(np.array(counts, np.float32) / _ENOUGH_EXAMPLES, 1)


class Vectors:
    """A catalog's vectors, ready to be compared with queries."""

    def __init__(self, tools: Sequence[Tool], requests: Requests, vectors: Scores, *, tuned: bool) -> None:
        """`vectors` has a row for each tool, and then one for each request, in the order of the tools."""
        self._vectors, self._size, self._tuned = vectors, len(tools), tuned
        self._taught = np.array([row for row, tool in enumerate(tools) if tool in requests], np.intp)
        counts = [len(requests[tools[row]]) for row in self._taught]
        self._starts = np.cumsum([0, *counts], dtype=np.intp)[:-1]
        sums = np.add.reduceat(vectors[self._size :], self._starts)
        self._weights = _EXAMPLES_WEIGHT * trust(counts) / _lengths(sums)
        self._blend_lengths = _lengths(vectors[self._taught] + self._weights[:, None] * sums)

    def compare(self, query: Scores) -> Cosines:
        # Unlike a matrix product, this stays on one core, so it does not slow down when another program wants one.
        cosines = np.vecdot(self._vectors, query)
        own, to_requests = cosines[: self._size], cosines[self._size :]
        blended = own[self._taught] + self._weights * np.add.reduceat(to_requests, self._starts)
        closest = np.maximum.reduceat(to_requests, self._starts)
        return Cosines(own, blended / self._blend_lengths, closest, self._tuned)


def _lengths(vectors: Scores) -> Scores:
    lengths: Scores = np.maximum(np.linalg.norm(vectors, axis=1), 1e-9)
    return lengths
